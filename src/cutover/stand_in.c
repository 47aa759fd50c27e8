/*
 * stand_in.c
 *		Temporary tables that hold the result of a query on the source.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "cutover/stand_in.h"
#include "target/owner.h"

#define MAX_DECIMAL_DIGITS 65
#define MAX_FRACTION_DIGITS 6

char *
mysql_identifier(const char *name)
{
	StringInfo sql = makeStringInfo();

	append_mysql_identifier(sql, name);
	return sql->data;
}

char *
mysql_table_name(TableName name)
{
	return psprintf("%s.%s", mysql_identifier(name.database),
					mysql_identifier(name.table));
}

StandIn *
stand_in_begin(Oid owner)
{
	static uint32 counter = 0;
	StandIn *stand_in = palloc(sizeof(StandIn));

	*stand_in = (StandIn){owner, psprintf("pg_temp.mysql_cdc_proof_%u", ++counter),
						  makeStringInfo(), makeStringInfo(), NIL};
	return stand_in;
}

void
stand_in_add(StandIn *stand_in, const char *name, const TableColumn *column,
			 const char *expression, const char *collation)
{
	append_item(stand_in->definition,
				psprintf("%s %s%s%s", name, type_sql(mapped_type(column)),
						 collation ? " COLLATE " : "",
						 collation ? collation : ""));
	append_item(stand_in->select_list, expression ? expression : "");
	if (expression == NULL)
		append_column_expression(stand_in->select_list, column);
	stand_in->columns = lappend(stand_in->columns, (void *) column);
}

void
stand_in_add_result(StandIn *stand_in, const char *name, SqlValue value,
					const char *expression)
{
	TableColumn *column = palloc(sizeof(TableColumn));

	*column = (TableColumn){.name = name, .type = COLUMN_TEXT, .nullable = true};
	switch (value.kind)
	{
		case VALUE_BOOLEAN:
		case VALUE_INTEGER:
		case VALUE_DECIMAL:
			column->type = COLUMN_DECIMAL;
			column->length = MAX_DECIMAL_DIGITS;
			column->scale = (uint8) value.scale;
			break;
		case VALUE_DOUBLE:
			column->type = COLUMN_DOUBLE;
			expression = psprintf("(%s) * 1e0", expression);
			break;
		case VALUE_DATE:
			column->type = COLUMN_DATE;
			break;
		case VALUE_DATETIME:
		case VALUE_TIMESTAMP:
			column->type = COLUMN_DATETIME;
			column->scale = MAX_FRACTION_DIGITS;
			break;
		case VALUE_JSON:
			column->type = COLUMN_JSON;
			break;
		case VALUE_BYTES:
			column->charset = "binary";
			break;
		case VALUE_OTHER:
			*column = *value.column;
			break;
		default:
			column->charset = "utf8mb4";
			expression = psprintf("CONVERT(%s USING utf8mb4)", expression);
			break;
	}
	stand_in_add(stand_in, name, column, expression, NULL);
}

static void
load_rows(const StandIn *stand_in, Source *source, Connection *connection,
		  Relation relation)
{
	int count = list_length(stand_in->columns);
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	ConvertContext values = {.source = source};
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stand-in", ALLOCSET_DEFAULT_SIZES);
	List *converters = NIL;
	const Cell *row;

	foreach_ptr(TableColumn, column, stand_in->columns)
		converters =
			lappend(converters, converter_create(&values, column, FORMAT_RESULT,
												 NULL, mapped_type(column), false));
	while ((row = connection_fetch(connection, count)) != NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
			slot->tts_values[i] =
				convert(list_nth(converters, i), &row[i], &slot->tts_isnull[i]);
		simple_table_tuple_insert(relation, ExecStoreVirtualTuple(slot));
		ExecClearTuple(slot);
		MemoryContextSwitchTo(old);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	ExecDropSingleTupleTableSlot(slot);
}

void
stand_in_fill(StandIn *stand_in, Source *source, Connection *connection,
			  List *tables)
{
	const char *list = stand_in->columns ? stand_in->select_list->data : "1";
	StringInfo query = makeStringInfo();
	Relation relation;

	create_temporary_table(psprintf(
		"CREATE TABLE %s (%s) USING heap; ALTER TABLE %s OWNER TO %s",
		stand_in->name, stand_in->definition->data, stand_in->name,
		quote_identifier(GetUserNameFromId(stand_in->owner, false))));
	relation = table_open(DatumGetObjectId(DirectFunctionCall1(
							  regclassin, CStringGetDatum(stand_in->name))),
						  RowExclusiveLock);
	for (int i = 0; i < Max(list_length(tables), 1); i++)
	{
		resetStringInfo(query);
		appendStringInfo(query, "SELECT %s", list);
		if (tables != NIL)
			appendStringInfo(query, " FROM %s",
							 mysql_table_name(*(TableName *) list_nth(tables, i)));
		connection_query(connection, query->data);
		load_rows(stand_in, source, connection, relation);
	}
	table_close(relation, NoLock);
	CommandCounterIncrement();
}

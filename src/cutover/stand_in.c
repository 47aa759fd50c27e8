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

#include "client/spooled_rows.h"
#include "cutover/stand_in.h"
#include "snapshot/locks.h"
#include "snapshot/snapshot.h"
#include "target/owner.h"

#define MAX_DECIMAL_DIGITS 65
#define MAX_FRACTION_DIGITS 6

StandIn *
stand_in_begin(Oid owner)
{
	static uint32 counter = 0;
	StandIn *stand_in = palloc(sizeof(StandIn));

	*stand_in = (StandIn){owner,
						  psprintf("pg_temp.mysql_cdc_proof_%u", ++counter),
						  makeStringInfo(),
						  makeStringInfo(),
						  NIL,
						  InvalidOid};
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

	*column =
		(TableColumn){.name = name, .type = COLUMN_TEXT, .nullable = true};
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
load_rows(const StandIn *stand_in, Source *source, Connection *connection)
{
	Relation relation = table_open(stand_in->relid, RowExclusiveLock);
	int count = list_length(stand_in->columns);
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	ConvertContext values = {.source = source};
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc stand-in", ALLOCSET_DEFAULT_SIZES);
	List *converters = NIL;
	const Cell *row;

	foreach_ptr(TableColumn, column, stand_in->columns)
		converters = lappend(
			converters, converter_create(&values, column, FORMAT_RESULT, NULL,
										 mapped_type(column), false));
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
	table_close(relation, NoLock);
	CommandCounterIncrement();
}

void
stand_in_create(StandIn *stand_in)
{
	create_temporary_table(
		psprintf("CREATE TABLE %s (%s) USING heap; ALTER TABLE %s OWNER TO %s",
				 stand_in->name, stand_in->definition->data, stand_in->name,
				 quote_identifier(GetUserNameFromId(stand_in->owner, false))));
	stand_in->relid = DatumGetObjectId(
		DirectFunctionCall1(regclassin, CStringGetDatum(stand_in->name)));
}

void
stand_in_query(const StandIn *stand_in, Source *source, Connection *connection,
			   const TableDef *from, bool locks)
{
	const char *query =
		psprintf("SELECT %s FROM %s",
				 stand_in->columns ? stand_in->select_list->data : "1",
				 from ? mysql_table_name(from->name) : "DUAL");
	int error;

	if (from != NULL)
		give_way_to_ddl(connection, from, true);
	error = connection_try_query(
		connection, locks ? time_limited(source, query, 0) : query);
	if (error == 0 && locks)
		error = connection_spool_rows(connection);
	if (locks && ran_out_of_time(error))
		refuse_long_lock(source, from, "A proof must read it in one query.",
						 "");
	if (error != 0)
		connection_raise(connection);
	load_rows(stand_in, source, connection);
}

void
stand_in_scan(const StandIn *stand_in, Source *source, Connection *connection,
			  const TableDef *table)
{
	/* A snapshot's query forces the primary key, which rules out MATCH. */
	if (!table_reads_lock(source, table))
	{
		stand_in_query(stand_in, source, connection, table, false);
		return;
	}
	if (!snapshot_begin_query(source, connection, table,
							  stand_in->select_list->data, &(KeyRange){0},
							  NULL))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("table %s was altered or locked during a proof",
					   table_name_label(table->name)),
				errhint("Try again when the schema is at rest."));
	load_rows(stand_in, source, connection);
	snapshot_end(connection);
}

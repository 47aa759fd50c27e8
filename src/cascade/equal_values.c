/*
 * equal_values.c
 *		The values of a local column that MySQL's collation takes for equal.
 *
 * Deleting the parent 'ABC' removes the child 'abc'.  No collation here equals
 * MySQL's, so the source is asked for the sort key of each distinct value in
 * the child's column, and a temporary table leads from a key to its spellings.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "target/owner.h"
#include "cascade/equal_values.h"
#include "target/target.h"
#include "catalog/access.h"
#include "common/glue.h"

#define VALUES_PER_QUERY 250

struct Spellings
{
	char *id;
	Source *source;
	const TableColumn *column;
	AttrNumber attribute;
	MemoryContext pending_context;
	List *pending;
};

static bool table_exists = false;
static int64 last_id = 0;

bool
has_spellings(const TableColumn *column, PgType type)
{
	return (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR) &&
		   column->charset != NULL && strcmp(column->charset, "binary") != 0 &&
		   (type.oid == TEXTOID || type.oid == VARCHAROID);
}

static void
append_collated(StringInfo sql, const TableColumn *column, const char *value)
{
	char *utf8 = to_utf8(value);

	appendStringInfoString(sql, "CONVERT(");
	append_mysql_string(sql, "utf8mb4", utf8, strlen(utf8));
	appendStringInfoString(sql, " USING ");
	append_mysql_identifier(sql, column->charset);
	appendStringInfoChar(sql, ')');
	if (column->collation != NULL)
	{
		appendStringInfoString(sql, " COLLATE ");
		append_mysql_identifier(sql, column->collation);
	}
}

/* Without padding, so that equal strings always share one. */
static List *
ask_for_weights(const Spellings *spellings, List *values)
{
	Connection *connection = source_connection(spellings->source);
	List *weights = NIL;
	StringInfoData sql;
	const Cell *row;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, values)
	{
		appendStringInfoString(&sql, sql.len ? ", " : "SELECT ");
		appendStringInfoString(&sql, "TRIM(TRAILING WEIGHT_STRING(");
		append_collated(&sql, spellings->column, " ");
		appendStringInfoString(&sql, ") FROM WEIGHT_STRING(RTRIM(");
		append_collated(&sql, spellings->column, lfirst(cell));
		appendStringInfoString(&sql, ")))");
	}
	connection_query(connection, sql.data);
	while ((row = connection_fetch(connection, list_length(values))) != NULL)
	{
		for (int i = 0; i < list_length(values); i++)
			weights = lappend(
				weights,
				int64_text((int64) hash_bytes_extended(
					row[i].data,
					row[i].state == CELL_VALUE ? (int) row[i].length : 0, 0)));
	}
	return weights;
}

static void
store_pending(Spellings *spellings)
{
	MemoryContext old;

	if (spellings->pending == NIL)
		return;
	old = MemoryContextSwitchTo(spellings->pending_context);
	catalog_run(
		"INSERT INTO pg_temp.mysql_cdc_spellings "
		"SELECT $1, weight, hashtextextended(spelling, 0), spelling "
		"FROM unnest($2::bigint[], $3::text[]) u (weight, spelling) ON CONFLICT DO NOTHING",
		3, spellings->id,
		strings_to_array_text(ask_for_weights(spellings, spellings->pending)),
		strings_to_array_text(spellings->pending));
	MemoryContextSwitchTo(old);
	MemoryContextReset(spellings->pending_context);
	spellings->pending = NIL;
}

static void
note(Spellings *spellings, const char *value)
{
	MemoryContext old;
	ListCell *cell;

	foreach(cell, spellings->pending)
	{
		if (strcmp(lfirst(cell), value) == 0)
			return;
	}
	old = MemoryContextSwitchTo(spellings->pending_context);
	spellings->pending = lappend(spellings->pending, pstrdup(value));
	MemoryContextSwitchTo(old);
	if (list_length(spellings->pending) == VALUES_PER_QUERY)
		store_pending(spellings);
}

static void
note_datum(Spellings *spellings, TupleTableSlot *row, AttrNumber attribute)
{
	bool isnull;
	Datum datum = slot_getattr(row, attribute, &isnull);
	char *value = isnull ? NULL : TextDatumGetCString(datum);

	if (value == NULL)
		return;
	note(spellings, value);
	pfree(value);
}

void
spellings_note_row(Writer *writer)
{
	ListCell *cell;

	foreach(cell, writer->table->spellings)
	{
		Spellings *spellings = lfirst(cell);

		note_datum(spellings, writer->row, spellings->attribute);
	}
}

void
spellings_note_value(SyncTable *table, AttrNumber attribute, const char *value)
{
	ListCell *cell;

	foreach(cell, table->spellings)
	{
		if (((Spellings *) lfirst(cell))->attribute == attribute)
			note(lfirst(cell), value);
	}
}

Spellings *
spellings_collect(Writer *writer, const TableColumn *column,
				  AttrNumber attribute)
{
	Spellings *spellings = palloc0(sizeof(Spellings));
	Form_pg_attribute form =
		TupleDescAttr(RelationGetDescr(writer->relation), attribute - 1);
	SPIPlanPtr plan = prepare_as(
		writer->owner,
		psprintf("SELECT DISTINCT %s::text COLLATE \"C\" FROM %s",
				 quote_identifier(NameStr(form->attname)),
				 target_describe(RelationGetRelid(writer->relation)).name),
		0, NULL);
	TextRows *rows = run_as(writer->owner, plan, NULL, 1);

	if (!table_exists)
		create_temporary_table(
			"CREATE TEMP TABLE mysql_cdc_spellings "
			"(id bigint, weight bigint, digest bigint, spelling text, "
			"PRIMARY KEY (id, weight, digest))");
	table_exists = true;
	spellings->id = int64_text(++last_id);
	spellings->source = writer->sync->source;
	spellings->column = column;
	spellings->attribute = attribute;
	spellings->pending_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc spellings", ALLOCSET_DEFAULT_SIZES);
	while (text_rows_next(rows))
		note_datum(spellings, rows->slot, 1);
	SPI_freeplan(plan);
	writer->table->spellings = lappend(writer->table->spellings, spellings);
	return spellings;
}

static bool
source_finds_equal(const Spellings *spellings, const char *a, const char *b)
{
	StringInfoData sql;
	char *answer;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT ");
	append_collated(&sql, spellings->column, a);
	appendStringInfoString(&sql, " = ");
	append_collated(&sql, spellings->column, b);
	answer = connection_value(source_connection(spellings->source), sql.data);
	return answer != NULL && strcmp(answer, "1") == 0;
}

List *
spellings_of(Spellings *spellings, const char *value)
{
	List *equal = list_make1(pstrdup(value));
	char *weight = linitial(ask_for_weights(spellings, equal));
	ListCell *cell;

	store_pending(spellings);
	foreach(cell,
			catalog_run("SELECT spelling FROM pg_temp.mysql_cdc_spellings "
						"WHERE id = $1 AND weight = $2 AND spelling <> $3",
						3, spellings->id, weight, value))
	{
		char *other = ((char **) lfirst(cell))[0];

		if (source_finds_equal(spellings, value, other))
			equal = lappend(equal, other);
	}
	return equal;
}

void
spellings_forget_all(Sync *sync)
{
	ListCell *cell;

	foreach(cell, sync->tables)
		((SyncTable *) lfirst(cell))->spellings = NIL;
	if (table_exists)
		catalog_run("TRUNCATE pg_temp.mysql_cdc_spellings", 0);
}

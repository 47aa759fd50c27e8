/*
 * equal_values.c
 *		The values of a local column that MySQL's collation takes for equal.
 *
 * Deleting the parent 'ABC' removes the child 'abc'.  No collation here equals
 * MySQL's, so the source is asked for the sort key of each distinct value in
 * the child's column, and a temporary table leads from a key to its values.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "cascade/equal_values.h"
#include "catalog/access.h"
#include "common/glue.h"
#include "target/owner.h"
#include "target/target.h"

#define VALUES_PER_QUERY 250

struct EqualValues
{
	RowObserver observer;
	char *id;
	Source *source;
	const TableColumn *column;
	AttrNumber attribute;
	MemoryContext pending_context;
	List *pending;
};

static bool table_exists = false;
static int64 last_id = 0;

/* Whether different strings of the column can be equal on the source. */
static bool
is_collated(const TableColumn *column, PgType type)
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

/*
 * Hashes of the strings' sort keys, less padding, so that equal ones share one.
 */
static List *
ask_for_weights(const EqualValues *values, List *strings)
{
	Connection *connection = source_connection(values->source);
	List *weights = NIL;
	StringInfoData sql;
	const Cell *row;

	initStringInfo(&sql);
	foreach_ptr(char, string, strings)
	{
		appendStringInfoString(&sql, sql.len ? ", " : "SELECT ");
		appendStringInfoString(&sql, "TRIM(TRAILING WEIGHT_STRING(");
		append_collated(&sql, values->column, " ");
		appendStringInfoString(&sql, ") FROM WEIGHT_STRING(RTRIM(");
		append_collated(&sql, values->column, string);
		appendStringInfoString(&sql, ")))");
	}
	connection_query(connection, sql.data);
	while ((row = connection_fetch(connection, list_length(strings))) != NULL)
	{
		for (int i = 0; i < list_length(strings); i++)
			weights = lappend(
				weights,
				int64_text((int64) hash_bytes_extended(
					row[i].data,
					row[i].state == CELL_VALUE ? (int) row[i].length : 0, 0)));
	}
	return weights;
}

static void
store_pending(EqualValues *values)
{
	MemoryContext old;

	if (values->pending == NIL)
		return;
	old = MemoryContextSwitchTo(values->pending_context);
	catalog_run(
		"INSERT INTO pg_temp.mysql_cdc_equal_values "
		"SELECT $1, weight, hashtextextended(value, 0), value "
		"FROM unnest($2::bigint[], $3::text[]) u (weight, value) ON CONFLICT DO NOTHING",
		3, values->id,
		strings_to_array_text(ask_for_weights(values, values->pending)),
		strings_to_array_text(values->pending));
	MemoryContextSwitchTo(old);
	MemoryContextReset(values->pending_context);
	values->pending = NIL;
}

static void
note(EqualValues *values, Datum datum)
{
	MemoryContext old = MemoryContextSwitchTo(values->pending_context);
	char *value = TextDatumGetCString(datum);
	bool known = false;

	foreach_ptr(char, pending, values->pending)
		known = known || strcmp(pending, value) == 0;
	if (known)
		pfree(value);
	else
		values->pending = lappend(values->pending, value);
	MemoryContextSwitchTo(old);
	if (list_length(values->pending) == VALUES_PER_QUERY)
		store_pending(values);
}

static void
note_row(RowObserver *observer, TupleTableSlot *row)
{
	EqualValues *values = (EqualValues *) observer;

	if (!slot_attisnull(row, values->attribute))
		note(values, row->tts_values[values->attribute - 1]);
}

void
equal_values_note(SyncTable *table, AttrNumber attribute, Datum value)
{
	foreach_ptr(EqualValues, values, table->observers)
	{
		if (values->attribute == attribute)
			note(values, value);
	}
}

EqualValues *
equal_values_collect(Writer *writer, int i)
{
	const TableColumn *column = &writer->binding->def->columns[i];
	const Attribute *local = writer->binding->columns[i].local;
	EqualValues *values;
	SPIPlanPtr plan;
	ResultRows *rows;

	if (!is_collated(column, local->type))
		return NULL;
	plan = prepare_as(
		writer->owner,
		psprintf(
			"SELECT DISTINCT %s::text COLLATE \"C\" FROM %s WHERE %s IS NOT NULL",
			local->quoted,
			target_describe(RelationGetRelid(writer->relation)).name,
			local->quoted),
		0, NULL);
	rows = run_as(writer->owner, plan, NULL);
	if (!table_exists)
		create_temporary_table(
			"CREATE TEMP TABLE mysql_cdc_equal_values "
			"(id bigint, weight bigint, digest bigint, value text, "
			"PRIMARY KEY (id, weight, digest))");
	table_exists = true;
	values = palloc0(sizeof(EqualValues));
	values->observer.note_row = note_row;
	values->id = int64_text(++last_id);
	values->source = writer->table->set->source;
	values->column = column;
	values->attribute = local->number;
	values->pending_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc equal values", ALLOCSET_DEFAULT_SIZES);
	while (result_rows_next(rows) && !slot_attisnull(rows->slot, 1))
		note(values, rows->slot->tts_values[0]);
	SPI_freeplan(plan);
	writer->table->observers = lappend(writer->table->observers, values);
	return values;
}

static bool
source_finds_equal(const EqualValues *values, const char *a, const char *b)
{
	StringInfoData sql;
	char *answer;

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SELECT ");
	append_collated(&sql, values->column, a);
	appendStringInfoString(&sql, " = ");
	append_collated(&sql, values->column, b);
	answer = connection_value(source_connection(values->source), sql.data);
	return answer != NULL && strcmp(answer, "1") == 0;
}

Datum
equal_values_of(EqualValues *values, Datum datum)
{
	char *value = TextDatumGetCString(datum);
	List *equal = list_make1(value);
	char *weight = linitial(ask_for_weights(values, equal));
	ListCell *cell;

	store_pending(values);
	foreach(cell,
			catalog_run("SELECT value FROM pg_temp.mysql_cdc_equal_values "
						"WHERE id = $1 AND weight = $2 AND value <> $3",
						3, values->id, weight, value))
	{
		char *other = ((char **) lfirst(cell))[0];

		if (source_finds_equal(values, value, other))
			equal = lappend(equal, other);
	}
	return PointerGetDatum(strlist_to_textarray(equal));
}

void
equal_values_forget(EqualValues *values)
{
	catalog_run("DELETE FROM pg_temp.mysql_cdc_equal_values WHERE id = $1", 1,
				values->id);
}

/*
 * equal_values.c
 *		The values of a local column that MySQL's collation takes for equal.
 *
 * Deleting the parent 'ABC' removes the child 'abc'.  So a temporary table
 * leads from the hash of a sort key (value/sort_key.c) to the strings that have
 * it.  It holds every value of the child's column.  Further strings do no harm,
 * so all columns of one collation share theirs, and none is ever removed: the
 * source is asked about a string once at most.
 *
 * Rejecting a row rolls back a subtransaction, and with it any strings that
 * were stored there.  Each column is then read again before its next use.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cascade/equal_values.h"
#include "catalog/access.h"
#include "common/glue.h"
#include "target/owner.h"
#include "target/target.h"
#include "value/sort_key.h"

#define VALUES_PER_QUERY 250

struct EqualValues
{
	RowObserver observer;
	Source *source;
	Collator *collator;
	AttrNumber attribute;
	MemoryContext pending_context;
	List *pending;
	uint64 losses; /* as of when the column was read */
};

/* Where the table was last written, and how often that was rolled back. */
static SubTransactionId written_in = InvalidSubTransactionId;
static uint64 losses = 0;

static void
count_loss(SubXactEvent event, SubTransactionId aborted,
		   SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB || written_in < aborted)
		return;
	written_in = InvalidSubTransactionId;
	losses++;
}

/* Whether different strings of the column can be equal on the source. */
static bool
is_collated(const TableColumn *column, PgType type)
{
	return (column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR) &&
		   column->charset != NULL && strcmp(column->charset, "binary") != 0 &&
		   (type.oid == TEXTOID || type.oid == VARCHAROID);
}

/* Those of the strings that the table lacks. */
static List *
unknown_strings(const EqualValues *values, List *strings)
{
	if (strings == NIL)
		return NIL;
	return first_column(catalog_run(
		"SELECT value FROM unnest($2::text[]) u (value) WHERE NOT EXISTS "
		"(SELECT FROM pg_temp.mysql_cdc_equal_values e WHERE e.collator = $1 "
		"AND e.digest = hashtextextended(u.value, 0) AND e.value = u.value OFFSET 0)",
		2, collator_name(values->collator), strings_to_array_text(strings)));
}

static void
store_pending(EqualValues *values)
{
	List *strings = NIL;
	List *weights = NIL;
	List *to_ask = NIL;
	MemoryContext old;
	int64 weight;

	if (values->pending == NIL)
		return;
	written_in = GetCurrentSubTransactionId();
	old = MemoryContextSwitchTo(values->pending_context);
	foreach_ptr(char, string, values->pending)
	{
		if (sort_key_hash(values->collator, values->source, string, &weight))
		{
			strings = lappend(strings, string);
			weights = lappend(weights, int64_text(weight));
		}
		else
			to_ask = lappend(to_ask, string);
	}
	if ((to_ask = unknown_strings(values, to_ask)) != NIL)
	{
		int64 *answers =
			ask_for_sort_key_hashes(values->collator, values->source, to_ask);

		for (int i = 0; i < list_length(to_ask); i++)
			weights = lappend(weights, int64_text(answers[i]));
		strings = list_concat(strings, to_ask);
	}
	catalog_run(
		"INSERT INTO pg_temp.mysql_cdc_equal_values "
		"SELECT $1, weight, hashtextextended(value, 0), value "
		"FROM unnest($2::bigint[], $3::text[]) u (weight, value) ON CONFLICT DO NOTHING",
		3, collator_name(values->collator), strings_to_array_text(weights),
		strings_to_array_text(strings));
	MemoryContextSwitchTo(old);
	MemoryContextReset(values->pending_context);
	values->pending = NIL;
}

static void
note(EqualValues *values, Datum datum)
{
	MemoryContext old;
	char *value;
	bool known = false;

	if (values->losses != losses)
		return;
	old = MemoryContextSwitchTo(values->pending_context);
	value = TextDatumGetCString(datum);
	foreach_ptr(char, pending, values->pending)
		known = known || strcmp(pending, value) == 0;
	if (known)
		pfree(value);
	else
		values->pending = lappend(values->pending, value);
	MemoryContextSwitchTo(old);
	if (list_length(values->pending) >= VALUES_PER_QUERY)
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

static void
read_column(EqualValues *values, Writer *writer)
{
	static bool registered = false;
	Oid relid = RelationGetRelid(writer->relation);
	const char *quoted =
		quote_identifier(get_attname(relid, values->attribute, false));
	SPIPlanPtr plan;
	ResultRows *rows;

	if (!registered)
		RegisterSubXactCallback(count_loss, NULL);
	registered = true;

	/* Citus gets the type of a bare cast wrong here; hence the || ''. */
	plan = prepare_as(
		writer->owner,
		psprintf(
			"SELECT DISTINCT (%s::text || '') COLLATE \"C\" FROM %s WHERE %s IS NOT NULL",
			quoted, target_describe(relid).name, quoted),
		0, NULL);
	rows = run_as(writer->owner, plan, NULL);
	if (!OidIsValid(RangeVarGetRelid(
			makeRangeVar("pg_temp", "mysql_cdc_equal_values", -1), NoLock,
			true)))
		create_temporary_table(
			"CREATE TEMP TABLE mysql_cdc_equal_values "
			"(collator text COLLATE \"C\", weight bigint, digest bigint, value text, "
			"PRIMARY KEY (digest, weight, collator)); "
			"CREATE INDEX ON mysql_cdc_equal_values (weight)");
	written_in = GetCurrentSubTransactionId();
	values->losses = losses;
	while (result_rows_next(rows) && !slot_attisnull(rows->slot, 1))
		note(values, rows->slot->tts_values[0]);
	SPI_freeplan(plan);
}

EqualValues *
equal_values_collect(Writer *writer, int i)
{
	const TableColumn *column = &writer->binding->def->columns[i];
	const Attribute *local = writer->binding->columns[i].local;
	EqualValues *values;

	if (!is_collated(column, local->type))
		return NULL;
	values = palloc0(sizeof(EqualValues));
	values->observer.note_row = note_row;
	values->source = writer->table->set->source;
	values->collator = collator_lookup(values->source, column);
	values->attribute = local->number;
	values->pending_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc equal values", ALLOCSET_DEFAULT_SIZES);
	read_column(values, writer);
	writer->table->observers = lappend(writer->table->observers, values);
	return values;
}

/* Its weight comes from the table if the source has been asked before. */
static char *
weight_of(EqualValues *values, Datum datum)
{
	char *value = TextDatumGetCString(datum);
	int64 weight;

	if (sort_key_hash(values->collator, values->source, value, &weight))
		return int64_text(weight);
	note(values, datum);
	store_pending(values);
	return catalog_row(
		"SELECT weight FROM pg_temp.mysql_cdc_equal_values "
		"WHERE collator = $1 AND digest = hashtextextended($2, 0)",
		2, collator_name(values->collator), value)[0];
}

Datum
equal_values_of(EqualValues *values, Writer *writer, Datum datum)
{
	char *value = TextDatumGetCString(datum);
	List *equal = list_make1(value);
	char *weight;

	if (values->losses != losses)
		read_column(values, writer);
	weight = weight_of(values, datum);
	store_pending(values);
	foreach_ptr(char, other,
				first_column(catalog_run(
					"SELECT value FROM pg_temp.mysql_cdc_equal_values "
					"WHERE collator = $1 AND weight = $2 AND value <> $3",
					3, collator_name(values->collator), weight, value)))
	{
		if (collator_equal(values->collator, values->source, value, other))
			equal = lappend(equal, other);
	}
	return PointerGetDatum(strlist_to_textarray(equal));
}

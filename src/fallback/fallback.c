/*
 * fallback.c
 *		Finds the rows in which a source table differs from its target, and
 *		writes the statements for them.
 *
 * verify()'s checksums find the ranges that differ.  Their source rows go
 * through the copy's converters, and only a column that then differs is
 * written.  So a value that the copy replaced stays as it is, unless the
 * application changed it.
 *
 * Deletes come first, then updates, then inserts, with foreign keys off.  MySQL
 * checks a unique key at each row, so two rows could not swap their values.
 * Such rows wait in a temporary table, with their new values, and are put back
 * together.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "catalog/created_targets.h"
#include "common/glue.h"
#include "cutover/sequences.h"
#include "fallback/fallback.h"
#include "fallback/value.h"
#include "snapshot/statistics.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "verify/search.h"

#define SHOWN_KEY_BYTES 100
#define HAS_REPLACED_VALUES '!'

/* "row" finds a source row on MySQL, and is NULL for a local one. */
#define SCRATCH_COLUMNS "\"row\" text, vals text[], meets_filter boolean"

/* The columns of differences_sql(). */
enum
{
	DIFFERENCE_ROW,
	DIFFERENCE_SOURCE,
	DIFFERENCE_LOCAL,
	DIFFERENCE_IS_HELD,
	DIFFERENCE_IS_FILTERED
};

typedef struct TableFallback
{
	Fallback *fallback;
	SyncTable *table;
	const TableDef *def;
	SourceRows *source;
	List *identity;	   /* the source columns by which MySQL finds a row */
	List *ways;		   /* a WayBack for each element of "vals" */
	TableDef *holding; /* the temporary table on MySQL, once it is needed */
	int writes;
	bool updates_key;	  /* a value that a foreign key may refer to */
	bool may_lose_values; /* a deleted row has some that the target lacks */
	uint64
		replaced;  /* the count of replaced values, as of the last source row */
	char **values; /* of the row at hand, for the context of an error */
} TableFallback;

static void
refuse_table(const SyncTable *table, const char *reason)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("table %s cannot go back to MySQL",
			   table_name_label(table->state.name)),
		errdetail("%s", reason),
		errhint(
			"Leave it out with the argument \"tables\", and bring it back in another way."));
}

static void
require_read(const SyncTable *table, bool was_read)
{
	if (!was_read)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("could not read table %s on MySQL",
				   table_name_label(table->state.name)),
			errdetail(
				"It is locked, or has been altered or dropped since the cutover."),
			errhint("Try again, or give it back the columns that it had."));
}

static bool
holds_the_same(const TableColumn *a, const TableColumn *b)
{
	return a->type == b->type && a->length == b->length &&
		   a->scale == b->scale && a->is_unsigned == b->is_unsigned &&
		   a->nlabels == b->nlabels && a->generated == b->generated &&
		   same_string(a->charset, b->charset);
}

/* Nothing has followed the source's DDL since the cutover. */
static bool
has_kept_columns(const SyncTable *table)
{
	const TableDef *then = table->state.shape;
	const TableDef *now =
		current_definition(table->set->source, table->state.name);

	for (int i = 0; now != NULL && i < then->ncolumns; i++)
	{
		int found = table_find_column(now, then->columns[i].name);

		if (!then->columns[i].hidden &&
			(found < 0 ||
			 !holds_the_same(&then->columns[i], &now->columns[found])))
			return false;
	}
	return now != NULL;
}

/*
 * A RowNote: HAS_REPLACED_VALUES or a space, and then the condition by which
 * MySQL finds the row.  The row has just been converted.
 */
static char *
print_row_condition(void *arg, const Cell *cells)
{
	TableFallback *t = arg;
	const char **literals = palloc0(t->def->ncolumns * sizeof(char *));
	StringInfo sql = makeStringInfo();

	foreach_int(i, t->identity)
	{
		append_literal(sql, source_info(t->table->set->source),
					   &t->def->columns[i], NULL,
					   &cells[foreach_current_index(i)]);
		literals[i] = pstrdup(sql->data);
		resetStringInfo(sql);
	}
	appendStringInfoChar(sql, t->table->convert.replaced != t->replaced
								  ? HAS_REPLACED_VALUES
								  : ' ');
	t->replaced = t->table->convert.replaced;
	append_row_condition(sql, t->def, literals, table_row_key(t->def) != NULL);
	return from_utf8(sql->data);
}

static void
open_source_rows(TableFallback *t)
{
	const KeyDef *key = table_row_key(t->def);
	RowNote *note = palloc0(sizeof(RowNote));

	for (int part = 0; key != NULL && part < key->nparts; part++)
		t->identity = lappend_int(t->identity, key->parts[part].column);
	for (int i = 0; key == NULL && i < t->def->ncolumns; i++)
	{
		const TableColumn *column = &t->def->columns[i];

		if (!column->generated && !column->hidden &&
			!table_options_exclude(&t->table->options, column->name))
			t->identity = lappend_int(t->identity, i);
	}
	*note = (RowNote){
		.columns = t->identity, .print = print_row_condition, .arg = t};
	t->source = source_rows_create(t->table, false, note);
}

static void
plan_columns(TableFallback *t)
{
	const Binding *binding = t->source->binding;
	const char *deleted_at = t->table->kind.added[ADDED_DELETED_AT];
	Bitmapset *ours = bms_copy(binding->written);
	OwnerScope scope;

	become_owner(t->source->target.owner, &scope);
	for (int i = 0; i < t->def->ncolumns; i++)
	{
		const BoundColumn *bound = &binding->columns[i];

		if (bound->local == NULL ||
			(t->def->columns[i].generated && !bound->in_key))
			continue;
		if (bound->number == 0)
			refuse_table(
				t->table,
				psprintf("Column \"%s\" is generated here, but not there.",
						 bound->local->name));
		t->ways =
			lappend(t->ways, way_back_create(binding, i, &t->table->convert,
											 t->fallback->round_times));
	}
	leave_owner(&scope);
	if (deleted_at != NULL)
		ours = bms_add_member(
			ours, attribute_get(t->source->target.relid, deleted_at)->number);
	if (target_was_created(t->source->target.relid) &&
		has_extra_columns(t->source->target.relid, ours))
		ereport(
			WARNING,
			errmsg(
				"table %s has columns that MySQL lacks, whose values do not go back",
				t->source->target.name));
}

/* An empty table with SCRATCH_COLUMNS. */
static const char *
scratch_table(const TableFallback *t)
{
	Oid owner = t->source->target.owner;
	MemoryContext old;
	Target *scratch;

	foreach_ptr(Target, known, t->fallback->scratch_tables)
	{
		if (known->owner != owner)
			continue;
		execute_as(owner, "TRUNCATE %s", known->name);
		return known->name;
	}
	old = MemoryContextSwitchTo(t->table->set->context);
	scratch = palloc(sizeof(Target));
	*scratch = source_rows_scratch_table(t->source, SCRATCH_COLUMNS, false);
	t->fallback->scratch_tables = lappend(t->fallback->scratch_tables, scratch);
	MemoryContextSwitchTo(old);
	return scratch->name;
}

static void
load_suspects(const TableFallback *t, const Search *search, const char *scratch)
{
	const SourceRows *source = t->source;
	LiveRows live = live_rows(t->table, source->target, source->binding);
	StringInfo values = makeStringInfo();

	foreach_ptr(WayBack, way, t->ways)
		append_item(values, way_back_sql(way));
	foreach_ptr(Range, range, search->suspects)
	{
		KeyRange keys = source_range(range);

		require_read(t->table,
					 source_rows_read(
						 source, &t->fallback->session, &keys, 0, NULL,
						 psprintf("INSERT INTO %s SELECT t." NOTE_COLUMN
								  ", ARRAY[%s]::text[], t." MEETS_FILTER_COLUMN
								  " FROM %s",
								  scratch, values->data, source->whole_batch)));
	}
	foreach_ptr(Range, range,
				search->key
					? search->suspects
					: list_make1(unconstify(Range *, &search->searched)))
		execute_as(
			source->target.owner,
			"INSERT INTO %s SELECT NULL, ARRAY[%s]::text[] FROM %s", scratch,
			values->data,
			live_rows_sql(&live, local_key_condition(search->key, range)));
	execute_as(source->target.owner, "ANALYZE %s (\"row\")", scratch);
}

/* Whether a change of the column can change a value of a unique key. */
static bool
feeds_unique_key(const TableDef *def, int column)
{
	for (int i = 0; i < def->nkeys; i++)
	{
		const KeyDef *key = &def->keys[i];

		for (int part = 0; key->kind <= KEY_UNIQUE && part < key->nparts;
			 part++)
		{
			int used = key->parts[part].column;

			if (used == column || used < 0 || def->columns[used].generated)
				return true;
		}
	}
	return false;
}

/*
 * Equal rows of a table without a key are paired by their numbers.  A source
 * row outside the filter counts only if it is here too: an earlier round may
 * have written it.
 */
static char *
differences_sql(const TableFallback *t, const char *scratch)
{
	StringInfo id = makeStringInfo();
	StringInfo moves = makeStringInfo();
	char *numbered;

	appendStringInfoString(moves, "false");
	foreach_ptr(WayBack, way, t->ways)
	{
		int element = foreach_current_index(way) + 1;

		if (way->bound->in_identity)
			append_item(id, psprintf("vals[%d]", element));
		else if (feeds_unique_key(t->def, way->number))
			appendStringInfo(moves,
							 " OR s.vals[%d] IS DISTINCT FROM l.vals[%d]",
							 element, element);
	}
	numbered = psprintf(
		"SELECT *, row_number() OVER (PARTITION BY id) AS n FROM %s, %s id WHERE \"row\" IS",
		scratch, digest_sql(id->data));
	return psprintf(
		"SELECT \"row\", source, local, moves AND count(*) FILTER (WHERE moves) OVER () > 1, filtered "
		"FROM (SELECT s.meets_filter IS FALSE AS filtered, s.row, s.vals AS source, l.vals AS local, s.n = l.n AND (%s) AS moves "
		"FROM (%s NOT NULL) s FULL JOIN (%s NULL) l USING (id, n) WHERE s.vals IS DISTINCT FROM l.vals) d "
		"WHERE NOT (filtered AND local IS NULL) "
		"ORDER BY local IS NOT NULL, source IS NULL, coalesce(source, local) COLLATE \"C\"",
		moves->data, numbered, numbered);
}

static char **
read_values(TupleTableSlot *slot, int column)
{
	Datum *elements;
	bool *nulls;
	int count;
	char **values;

	if (slot->tts_isnull[column])
		return NULL;
	deconstruct_array(DatumGetArrayTypeP(slot->tts_values[column]), TEXTOID, -1,
					  false, TYPALIGN_INT, &elements, &nulls, &count);
	values = palloc(count * sizeof(char *));
	for (int i = 0; i < count; i++)
		values[i] = nulls[i] ? NULL : TextDatumGetCString(elements[i]);
	return values;
}

static void
name_row(void *arg)
{
	const TableFallback *t = arg;
	StringInfo key = makeStringInfo();

	foreach_ptr(WayBack, way, t->values ? t->ways : NIL)
	{
		const char *value = t->values[foreach_current_index(way)];

		if (way->bound->in_identity)
			append_item(key, value ? value : "NULL");
	}
	errcontext("row (%s) of table %s", abbreviate(key->data, SHOWN_KEY_BYTES),
			   t->source->target.name);
}

/* By source column, of those that differ from "old", which may be NULL; or NULL
 * if none does. */
static const char **
literals_of(const TableFallback *t, char **values, char **old)
{
	const char **literals = palloc0(t->def->ncolumns * sizeof(char *));
	bool differs = old == NULL;

	foreach_ptr(WayBack, way, t->ways)
	{
		int i = foreach_current_index(way);

		if (way->column->generated ||
			(old != NULL && same_local_value(way, old[i], values[i])))
			continue;
		literals[way->number] = literal_of_local_value(way, values[i]);
		differs = true;
	}
	return differs ? literals : NULL;
}

static void
insert_row(TableFallback *t, const char **literals)
{
	for (int i = 0; i < t->def->ncolumns; i++)
	{
		const TableColumn *column = &t->def->columns[i];

		if (literals[i] == NULL && !column->nullable &&
			column->default_kind == DEFAULT_NONE && !column->auto_increment &&
			!column->generated && !column->hidden)
			refuse_table(
				t->table,
				psprintf(
					"A new row needs a value for column \"%s\", which was left out.",
					printable(column->name)));
	}
	if (t->may_lose_values)
		ereport(
			WARNING,
			errmsg(
				"the statements both delete and insert rows of %s, and a deleted one has excluded or replaced values",
				table_name_label(t->def->name)),
			errdetail(
				"If one row is both, since its key has changed or the table has none, it loses those values."));
	t->may_lose_values = false;
	script_insert(t->fallback->script, t->def, literals);
	t->writes |= SCRIPT_INSERTS;
}

/*
 * The stored columns, and with "to_hold" also the generated ones of the key.
 * One that has a literal is replaced by it.
 */
static char *
column_list(const TableFallback *t, bool to_hold, const char **literals)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < t->def->ncolumns; i++)
	{
		const TableColumn *column = &t->def->columns[i];

		if (column->hidden || (column->generated &&
							   !(to_hold && list_member_int(t->identity, i))))
			continue;
		append_item(list, "");
		if (literals != NULL && literals[i] != NULL)
			appendStringInfoString(list, literals[i]);
		else
			append_mysql_identifier(list, column->name);
	}
	return list->data;
}

/* MySQL 5.7 with GTIDs refuses to create or drop it inside a transaction. */
static void
create_holding_table(TableFallback *t)
{
	MemoryContext old = MemoryContextSwitchTo(GetMemoryChunkContext(t->source));
	const KeyDef *key = table_row_key(t->def);
	StringInfo parts = makeStringInfo();
	char *name;

	t->holding = memcpy(palloc(sizeof(TableDef)), t->def, sizeof(TableDef));
	t->holding->name.table =
		psprintf("mysql_cdc_held_%d", ++t->fallback->holding_tables);
	name = mysql_table_name(t->holding->name);
	for (int part = 0; key != NULL && part < key->nparts; part++)
	{
		append_item(parts, "");
		append_mysql_identifier(parts,
								t->def->columns[key->parts[part].column].name);
		if (key->parts[part].prefix > 0)
			appendStringInfo(parts, "(%u)", key->parts[part].prefix);
	}
	script_add_before(
		t->fallback->script,
		psprintf("CREATE TEMPORARY TABLE %s %sSELECT %s FROM %s LIMIT 0", name,
				 key ? psprintf("(PRIMARY KEY (%s)) ", parts->data) : "",
				 column_list(t, true, NULL), mysql_table_name(t->def->name)));
	script_add_after(t->fallback->script,
					 psprintf("DROP TEMPORARY TABLE %s", name));
	MemoryContextSwitchTo(old);
}

/*
 * The row takes its new values on the way.  Under the option "key" those may
 * include the source's key, so the old one could not find it afterwards.
 */
static void
hold_row(TableFallback *t, const char **literals, const char *row)
{
	Script *script = t->fallback->script;

	if (t->holding == NULL)
		create_holding_table(t);
	script_add(script,
			   psprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s",
						mysql_table_name(t->holding->name),
						column_list(t, true, NULL),
						column_list(t, true, literals),
						mysql_table_name(t->def->name), row));
	script_delete(script, t->def, row);
	t->writes |= SCRIPT_DELETES | SCRIPT_INSERTS;
}

/*
 * No statement may show an excluded value.  So it cannot tell apart two rows
 * without a key that differ here only in what a transform makes of one.
 */
static void
require_row_is_found(const TableFallback *t)
{
	const Layout *layout = t->source->binding->layout;

	for (int i = 0; layout->key == NIL && i < t->def->ncolumns; i++)
	{
		if (layout->columns[i].name == NULL && layout_computes_from(layout, i))
			refuse_table(
				t->table,
				psprintf(
					"It has no key, and its rows may differ only in the excluded column \"%s\", which a transform reads.",
					printable(t->def->columns[i].name)));
	}
}

static void
write_difference(TableFallback *t, TupleTableSlot *slot)
{
	char **old = read_values(slot, DIFFERENCE_SOURCE);
	char **new = read_values(slot, DIFFERENCE_LOCAL);
	const char *note =
		old ? TextDatumGetCString(slot->tts_values[DIFFERENCE_ROW]) : " ";
	const char *row = to_utf8(note + 1);
	const char **literals;

	t->values = new ? new : old;
	if (new == NULL)
	{
		require_row_is_found(t);
		script_delete(t->fallback->script, t->def, row);
		t->writes |= SCRIPT_DELETES;
		t->may_lose_values |= note[0] == HAS_REPLACED_VALUES ||
							  t->table->options.excluded_columns != NIL ||
							  t->table->options.included_columns != NIL;
	}
	else if ((literals = literals_of(t, new, old)) == NULL)
		return;
	else if (old == NULL)
		insert_row(t, literals);
	else if (DatumGetBool(slot->tts_values[DIFFERENCE_IS_FILTERED]))
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg(
				"MySQL has another row with this key, which the table's filter leaves out"),
			errhint("Delete that row there, or give this one another key."));
	else if (DatumGetBool(slot->tts_values[DIFFERENCE_IS_HELD]))
		hold_row(t, literals, row);
	else
	{
		script_update(t->fallback->script, t->def, literals, row);
		t->writes |= SCRIPT_UPDATES;
		for (int i = 0; i < t->def->ncolumns; i++)
			t->updates_key |=
				literals[i] != NULL && feeds_unique_key(t->def, i);
	}
}

static void
write_differences(TableFallback *t, const char *scratch)
{
	Oid owner = t->source->target.owner;
	SPIPlanPtr plan = prepare_as(owner, differences_sql(t, scratch), 0, NULL);
	ResultRows *rows = run_as(owner, plan, NULL);
	MemoryContext outer = CurrentMemoryContext;
	MemoryContext context = AllocSetContextCreate(
		outer, "mysql_cdc fallback row", ALLOCSET_DEFAULT_SIZES);
	ErrorContextCallback callback = {error_context_stack, name_row, t};
	OwnerScope scope;

	SPI_freeplan(plan);
	become_owner(owner, &scope);
	while (result_rows_next(rows))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(rows->slot);
		MemoryContextSwitchTo(context);
		t->values = NULL;
		error_context_stack = &callback;
		write_difference(t, rows->slot);
		error_context_stack = callback.previous;
		MemoryContextSwitchTo(outer);
		MemoryContextReset(context);
	}
	leave_owner(&scope);
	if (t->holding != NULL)
		script_add(t->fallback->script,
				   psprintf("INSERT INTO %s (%s) SELECT %s FROM %s",
							mysql_table_name(t->def->name),
							column_list(t, false, NULL),
							column_list(t, false, NULL),
							mysql_table_name(t->holding->name)));
}

/* The ids of rows that came and went here must not be given out again there. */
static void
move_counter(const TableFallback *t, const WayBack *way)
{
	Oid sequence = column_sequence(t->source->target, way->bound->local);
	char *next;

	if (!OidIsValid(sequence))
		return;
	next = value_as(
		t->source->target.owner,
		psprintf(
			"SELECT (last_value::numeric + is_called::integer)::text FROM %s WHERE last_value > 0",
			target_describe(sequence).name));
	if (next != NULL &&
		strtou64(next, NULL, 10) >
			Max(table_next_auto_increment(t->table->set->source, t->def->name),
				1))
		script_add_after(t->fallback->script,
						 psprintf("ALTER TABLE %s AUTO_INCREMENT = %s",
								  mysql_table_name(t->def->name), next));
}

static void
note_writes(const TableFallback *t)
{
	MemoryContext old = MemoryContextSwitchTo(t->table->set->context);
	Fallback *fallback = t->fallback;
	WrittenTable *written = palloc(sizeof(WrittenTable));

	*written = (WrittenTable){table_name_copy(t->def->name), t->writes};
	if (t->writes != 0)
		fallback->written = lappend(fallback->written, written);
	if (t->table->options.filter == NULL)
		fallback->unfiltered = lappend(fallback->unfiltered, &written->name);
	if ((t->writes & SCRIPT_DELETES) || t->updates_key)
		fallback->losing_keys = lappend(fallback->losing_keys, &written->name);
	MemoryContextSwitchTo(old);
}

void
fallback_table(Fallback *fallback, SyncTable *table)
{
	TableFallback t = {
		.fallback = fallback, .table = table, .def = table->state.shape};
	Search *search;

	if (table->state.copy.state != COPY_DONE)
		refuse_table(table, "It was not copied in full.");
	if (table->kind.is_shared || table->kind.is_journal)
		refuse_table(table,
					 table->kind.is_shared
						 ? "Its target holds the rows of other shards too."
						 : "Its target is a history.");
	require_read(table, has_kept_columns(table));
	open_source_rows(&t);
	plan_columns(&t);
	search = search_create(&fallback->session, t.source);
	require_read(table, search_table(search));
	if (search->suspects != NIL)
	{
		const char *scratch = scratch_table(&t);

		t.replaced = table->convert.replaced;
		load_suspects(&t, search, scratch);
		write_differences(&t, scratch);
	}
	foreach_ptr(WayBack, way, t.ways)
		if (way->column->auto_increment)
			move_counter(&t, way);
	note_writes(&t);
	if (t.writes != 0)
		warn_if_irrevocable(t.def);
}

/* No local foreign key has acted on the children that only MySQL has. */
void
warn_of_orphans(const Fallback *fallback)
{
	HTAB *parents = table_name_set(fallback->losing_keys);
	HTAB *whole = table_name_set(fallback->unfiltered);
	Connection *connection;
	const Cell *row;

	if (fallback->losing_keys == NIL)
		return;
	connection = source_connection(fallback->session.tables->source);
	connection_query(
		connection,
		"SELECT referenced_table_schema, referenced_table_name, table_schema, table_name, constraint_name "
		"FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND ordinal_position = 1");
	while ((row = connection_fetch(connection, 5)) != NULL)
	{
		TableName parent = {cell_to_string(&row[0]), cell_to_string(&row[1])};
		TableName child = {cell_to_string(&row[2]), cell_to_string(&row[3])};

		if (hash_search(parents, &parent, HASH_FIND, NULL) &&
			!hash_search(whole, &child, HASH_FIND, NULL))
			ereport(
				WARNING,
				errmsg(
					"the statements on %s may leave orphans in %s, through the foreign key \"%s\"",
					table_name_label(parent), table_name_label(child),
					printable(cell_to_string(&row[4]))),
				errdetail(
					"Foreign keys are off while they run, and that table is filtered or left out."),
				errhint("Look for such rows on MySQL afterwards."));
	}
}

/*
 * history.c
 *		The schema history: table definitions at a reader's position in the log.
 *
 * A definition is learned when a reader first asks for it (learn.c).  From then
 * on it is tracked here: each statement that the reader passes is applied to it
 * (follow.c), and each table map is validated against it.
 *
 * Learning relies on the DDL in the log, which ddl_log.c scans and caches as
 * steps (step.c).  The functions of trace.h work from those steps, either
 * backward from the server's catalog (current.c, rewind.c) or forward from a
 * CREATE TABLE or a schema file (replay.c).  Following and replaying both go
 * through apply.c.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "codec/definition.h"
#include "history/internal.h"

const OptionSpec history_option_specs[] = {
	{.name = "table_definitions", .type = OPTION_TEXT},
	{.name = "assume_no_ddl", .type = OPTION_BOOLEAN},
	{0}};

SchemaHistory *
history_create(Source *source, List *options, TableFilter wants, void *arg)
{
	SchemaHistory *history = palloc0(sizeof(SchemaHistory));
	const char *supplied = option_text(options, "table_definitions");

	history->context = CurrentMemoryContext;
	history->source = history->log.source = source;
	history->wants = wants;
	history->wants_arg = arg;
	history->assume_no_ddl = option_boolean(options, "assume_no_ddl", false);
	history->supplied = supplied ? supplied_parse(source, supplied) : NULL;
	history->tables =
		table_hash_create("mysql_cdc definitions", sizeof(TrackedTable));
	history->databases =
		table_hash_create("mysql_cdc databases", sizeof(TrackedDatabase));
	history->statement_context = AllocSetContextCreate(
		history->context, "mysql_cdc statement", ALLOCSET_DEFAULT_SIZES);
	return history;
}

void
history_keep_entries(SchemaHistory *history)
{
	history->keeps_entries = true;
}

void
history_number_unknown(SchemaHistory *history)
{
	history->numbers_unknown = true;
}

void
history_use_outlines(SchemaHistory *history)
{
	Assert(!history->keeps_entries);
	history->uses_outlines = true;
}

List *
history_take_entries(SchemaHistory *history)
{
	List *entries = history->entries;

	Assert(history->keeps_entries);
	if (entries != NIL)
		MemoryContextSetParent(history->entries_context, CurrentMemoryContext);
	history->entries = NIL;
	return entries;
}

uint64
history_generation(const SchemaHistory *history)
{
	return history->generation;
}

/* Scans the DDL from the reader's position on, and returns its point there. */
LogPoint
history_visit(SchemaHistory *history, const Position *at)
{
	LogPoint point = {.at = *at};

	ddl_log_visit(&history->log, at);
	point.at.pos += history_is_after_ddl(history, at);
	return point;
}

static TrackedTable *
find_tracked(SchemaHistory *history, TableName name)
{
	return hash_search(history->tables, &name, HASH_FIND, NULL);
}

/*
 * Tracks a copy of "table" under the name, with all flags clear.  The old
 * definition stays valid until the next statement.
 */
static TrackedTable *
replace_tracked(SchemaHistory *history, TableName name, const TableDef *table)
{
	TrackedTable *tracked = find_tracked(history, name);
	TrackedTable fresh = {0};
	MemoryContext old;

	if (tracked != NULL)
	{
		children_remove(history, tracked);
		MemoryContextSetParent(tracked->context, history->statement_context);
		history->generation += tracked->table != NULL;
		hash_search(history->tables, &name, HASH_REMOVE, NULL);
	}
	if (table == NULL && supplied_statement(history, name) == NULL)
		return NULL;

	fresh.context = AllocSetContextCreate(
		history->context, "mysql_cdc definition", ALLOCSET_SMALL_SIZES);
	old = MemoryContextSwitchTo(fresh.context);
	fresh.name = table_name_copy(name);
	if (table != NULL)
	{
		TableDef *copy = table_copy(current_arena(), table);

		copy->name = fresh.name;
		fresh.table = copy;
	}
	MemoryContextSwitchTo(old);

	tracked = hash_search(history->tables, &fresh.name, HASH_ENTER, NULL);
	*tracked = fresh;
	children_add(history, tracked);
	return tracked;
}

static void
queue_entry(SchemaHistory *history, TableName name, const TableDef *table,
			const Position *at, HistoryOrigin origin)
{
	HistoryEntry *entry;
	MemoryContext old;

	if (history->entries == NIL)
		history->entries_context = AllocSetContextCreate(
			history->context, "mysql_cdc entries", ALLOCSET_SMALL_SIZES);
	old = MemoryContextSwitchTo(history->entries_context);
	entry = palloc0(sizeof(HistoryEntry));
	entry->name = table_name_copy(name);
	entry->table = table ? table_copy(current_arena(), table) : NULL;
	entry->identity = source_info(history->source)->identity;
	entry->position = arena_copy(current_arena(), at, sizeof(Position));
	entry->origin = origin;
	if (history_is_after_ddl(history, at))
		entry->ddl = pstrdup(history->followed_ddl);
	history->entries = lappend(history->entries, entry);
	MemoryContextSwitchTo(old);
}

/*
 * Makes a copy of "table" the definition of that name, queues an entry for it
 * and returns the copy.  A NULL table ends the tracking.
 */
const TableDef *
history_track(SchemaHistory *history, TableName name, const TableDef *table,
			  const Position *at, HistoryOrigin origin)
{
	TrackedTable *tracked = find_tracked(history, name);
	TrackedTable old = tracked ? *tracked : (TrackedTable){0};

	tracked = replace_tracked(history, name, table);
	if (table != NULL)
	{
		table = tracked->table;
		tracked->supplied = old.supplied;
		tracked->keys_lost = old.keys_lost;
		tracked->is_outline = old.is_outline;
		if (old.assumed_until != NULL)
			tracked->assumed_until =
				arena_copy(context_arena(tracked->context), old.assumed_until,
						   sizeof(Position));
	}
	if (history->keeps_entries &&
		(table ? history_wants(history, name) : old.table != NULL))
		queue_entry(history, name, table, at, origin);
	return table;
}

void
history_seed(SchemaHistory *history, const TableDef *table)
{
	replace_tracked(history, table->name, table)->seeded = true;
}

void
history_forget(SchemaHistory *history, TableName name)
{
	replace_tracked(history, name, NULL);
}

static bool
has_same_names(const TableDef *table, const TableDef *other)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (!table->columns[i].hidden &&
			table_find_column(other, table->columns[i].name) < 0)
			return false;
	return true;
}

/*
 * Returns the tracked table of that name, or NULL.  A definition from the
 * option table_definitions is taken up here, on first use.  It also replaces a
 * stored one that has unknown facts, which is how a user gets past a refusal.
 */
TrackedTable *
history_tracked(SchemaHistory *history, TableName name, const Position *at)
{
	TrackedTable *tracked = find_tracked(history, name);

	if (supplied_statement(history, name) != NULL &&
		(tracked == NULL ||
		 (tracked->seeded && !table_is_readable(tracked->table))))
	{
		TableDef *table = supplied_definition(history, name, at);

		if (tracked != NULL && !has_same_names(tracked->table, table))
			return tracked;
		history_track(history, name, table, at, ORIGIN_SUPPLIED);
		tracked = find_tracked(history, name);
		tracked->supplied = true;
	}
	return tracked != NULL && tracked->table != NULL ? tracked : NULL;
}

/* Whether two definitions differ only in the hidden columns of indexes. */
static bool
differ_in_hidden(const MapReader *reader, const TableDef *old,
				 const TableDef *table)
{
	for (int i = 0; i < Max(old->ncolumns, table->ncolumns); i++)
	{
		bool in_old = i < old->ncolumns && !old->columns[i].hidden;
		bool in_new = i < table->ncolumns && !table->columns[i].hidden;

		if (in_old != in_new ||
			(in_old &&
			 (!name_equal(old->columns[i].name, table->columns[i].name) ||
			  !column_fits(reader, i, &old->columns[i]))))
			return false;
	}
	return true;
}

/*
 * Learns a definition and tracks it.  "disproved" is the one that was tracked
 * until the table map failed to fit it, or NULL.
 */
static const TableDef *
learn_and_track(SchemaHistory *history, TableName name, const Position *at,
				const TableMap *map, const TableDef *disproved)
{
	LearnedTable learned = learn_definition(history, name, at, map);
	MapReader reader = map_reader(history->source, map);
	TrackedTable *tracked;

	if (learned.table == NULL && map == NULL && history->uses_outlines)
		learned = learn_outline(history, name, at);
	if (learned.table == NULL)
		return NULL;
	if (disproved && !differ_in_hidden(&reader, disproved, learned.table))
		learned.origin = ORIGIN_UNLOGGED;
	history_track(history, name, learned.table, at, learned.origin);
	tracked = find_tracked(history, name);
	tracked->keys_lost = learned.keys_lost;
	tracked->is_outline = learned.is_outline;
	if (learned.origin == ORIGIN_ASSUMED)
	{
		Position end = source_log_end(history->source, NULL);

		tracked->assumed_until =
			arena_copy(context_arena(tracked->context), &end, sizeof(end));
	}
	return tracked->table;
}

/* Validates a tracked definition against a table map. */
static const TableDef *
fit_tracked(SchemaHistory *history, TrackedTable *tracked, const Position *at,
			const TableMap *map)
{
	MapReader reader = map_reader(history->source, map);
	Failure failure;
	const TableDef *table = table_fit(&reader, tracked->table, &failure);

	tracked->supplied &= table == NULL;
	if (table == tracked->table)
		return table;
	if (table != NULL)
		return history_track(history, tracked->name, table, at,
							 ORIGIN_TABLE_MAP);
	if (tracked->supplied)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION),
			errmsg(
				"the definition of table %s in option "
				"\"table_definitions\" does not fit its rows at " POSITION_FORMAT,
				table_name_label(tracked->name), POSITION_ARGS(at)),
			errdetail("The difference: %s.", printable(failure.message)),
			errhint("Give the CREATE TABLE that held where reading starts."));
	return learn_and_track(history, tracked->name, at, map, tracked->table);
}

static const TableDef *
look_up(SchemaHistory *history, TableName name, const Position *at,
		const TableMap *map)
{
	TrackedTable *tracked = history_tracked(history, name, at);

	if (tracked == NULL || (tracked->is_outline && map != NULL))
		return learn_and_track(history, name, at, map, NULL);
	if (map == NULL)
		return tracked->table;

	/* The server may know more by now, such as a label from a new row. */
	if ((tracked->seeded && !table_is_readable(tracked->table)) ||
		((tracked->seeded || tracked->supplied) &&
		 table_lacks_expressions(tracked->table)))
	{
		const TableDef *table = learn_more(history, tracked->table, at);

		tracked->seeded = false;
		if (strcmp(definition_to_json(table),
				   definition_to_json(tracked->table)) != 0)
			history_track(history, name, table, at, ORIGIN_REWOUND);
	}
	return fit_tracked(history, find_tracked(history, name), at, map);
}

const TableDef *
history_lookup(SchemaHistory *history, TableName name, const Position *at,
			   const TableMap *map)
{
	TrackedTable *tracked = find_tracked(history, name);
	const TableDef *table;
	MemoryContext scratch;
	MemoryContext old;

	if (tracked != NULL && tracked->table != NULL && map == NULL &&
		history->supplied == NULL)
		return tracked->table;

	scratch = AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc lookup",
									ALLOCSET_DEFAULT_SIZES);
	old = MemoryContextSwitchTo(scratch);
	table = look_up(history, name, at, map);
	if (table == NULL && map != NULL)
	{
		MapReader reader = map_reader(history->source, map);

		reader.arena = context_arena(history->statement_context);
		table = table_numbered(&reader);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
	Assert(map == NULL || table->ncolumns == map->ncolumns);
	return table;
}

const char *
history_engine(SchemaHistory *history, TableName name, const Position *at)
{
	TrackedTable *tracked = history_tracked(history, name, at);

	if (tracked != NULL && tracked->table->engine != NULL)
		return tracked->table->engine;
	return current_table_field(history->source, name, "LOWER(engine)");
}

List *
history_current_tables(SchemaHistory *history)
{
	List *names = NIL;

	foreach_ptr(TableName, name, current_tables(history->source))
		if (history_wants(history, *name))
			names = lappend(names, name);
	return names;
}

List *
history_list_tables(SchemaHistory *history, const Position *at)
{
	LogPoint point;

	if (history->assume_no_ddl)
		return history_current_tables(history);
	point = history_visit(history, at);
	if (!source_has_server(history->source))
		return files_tables(&history->log, &point, history->wants,
							history->wants_arg);
	return trace_tables(&history->log, &point, history->wants,
						history->wants_arg);
}

List *
history_tables_with_later_ddl(SchemaHistory *history, const Position *at)
{
	HTAB *seen = table_hash_create("mysql_cdc names", sizeof(TableName));
	DdlLog *log = &history->log;
	List *names = NIL;
	LogPoint point;

	if (history->assume_no_ddl)
		return NIL;
	point = history_visit(history, at);
	ddl_log_extend(log);
	for (const DdlStep *step = step_after(log, &point); step != NULL;
		 step = ddl_log_next(log, step))
	{
		TableName name;
		bool found;

		if (step->name.table == NULL || step->kind == DDL_STEP_TRUNCATE ||
			step->kind == DDL_STEP_CREATE_TEMPORARY ||
			!history_wants(history, step->name))
			continue;
		hash_search(seen, &step->name, HASH_ENTER, &found);
		if (found || (step_creates_table(step) && !step->conditional))
			continue;
		name = table_name_copy(step->name);
		names =
			lappend(names, arena_copy(current_arena(), &name, sizeof(name)));
	}
	hash_destroy(seen);
	return names;
}

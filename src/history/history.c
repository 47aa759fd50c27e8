/*
 * history.c
 *		The definitions of tables at a reader's place in the log.
 *
 * A definition is learned when a reader first asks for it (learn.c).
 * From then on it is held here, and each statement that the reader passes is
 * applied to it (follow.c).  Every table map is held against it.
 *
 * Learning rests on the DDL in the log: scan.c finds it, step.c
 * splits it by name, and log.c remembers it.  The files behind
 * trace.h then work from it, backward from what present.c reads
 * in the server's catalog, or forward from a CREATE TABLE.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "codec/definition.h"
#include "common/glue.h"
#include "history/internal.h"
#include "history/present.h"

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
	history->supplied = supplied ? supplied_parse(source, supplied) : NIL;
	history->tables =
		table_hash_create("mysql_cdc definitions", sizeof(HeldTable));
	history->databases =
		table_hash_create("mysql_cdc databases", sizeof(KnownDatabase));
	history->statement_context = AllocSetContextCreate(
		history->context, "mysql_cdc statement", ALLOCSET_DEFAULT_SIZES);
	return history;
}

void
history_keep_entries(SchemaHistory *history)
{
	history->keeps_entries = true;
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

bool
history_wants(const SchemaHistory *history, TableName name)
{
	return history->wants(history->wants_arg, name);
}

Place
history_place(const SchemaHistory *history, const Position *at)
{
	return (Place){.at = *at,
				   .passed = history->followed_ddl != NULL &&
							 position_compare(at, &history->followed) == 0};
}

static HeldTable *
find_held(SchemaHistory *history, TableName name)
{
	return hash_search(history->tables, &name, HASH_FIND, NULL);
}

/* The old definition lasts until the next statement. */
static HeldTable *
replace_held(SchemaHistory *history, TableName name, const TableDef *table)
{
	HeldTable *held = find_held(history, name);
	HeldTable fresh = {0};
	MemoryContext old;

	if (held != NULL)
	{
		MemoryContextSetParent(held->context, history->statement_context);
		history->generation += held->table != NULL;
		hash_search(history->tables, &name, HASH_REMOVE, NULL);
	}
	if (table == NULL && !supplied_covers(history, name))
		return NULL;

	fresh.context = AllocSetContextCreate(
		history->context, "mysql_cdc definition", ALLOCSET_SMALL_SIZES);
	old = MemoryContextSwitchTo(fresh.context);
	fresh.name = table_name_copy(name);
	if (table != NULL)
	{
		TableDef *copy = table_copy(context_arena(fresh.context), table);

		copy->name = fresh.name;
		fresh.table = copy;
	}
	MemoryContextSwitchTo(old);

	held = hash_search(history->tables, &fresh.name, HASH_ENTER, NULL);
	*held = fresh;
	return held;
}

static void
queue_entry(SchemaHistory *history, TableName name, const TableDef *table,
			const Position *at, HistoryOrigin origin)
{
	HistoryEntry entry = {.identity = source_info(history->source)->identity,
						  .origin = origin};
	MemoryContext old;
	Arena arena;

	if (history->entries == NIL)
		history->entries_context =
			AllocSetContextCreate(history->context, "mysql_cdc history entries",
								  ALLOCSET_SMALL_SIZES);
	old = MemoryContextSwitchTo(history->entries_context);
	arena = context_arena(history->entries_context);
	entry.name = table_name_copy(name);
	entry.table = table ? table_copy(arena, table) : NULL;
	entry.position = arena_copy(arena, at, sizeof(Position));
	if (history_place(history, at).passed)
		entry.ddl = pstrdup(history->followed_ddl);
	history->entries =
		lappend(history->entries, arena_copy(arena, &entry, sizeof(entry)));
	MemoryContextSwitchTo(old);
}

const TableDef *
history_hold(SchemaHistory *history, TableName name, const TableDef *table,
			 const Position *at, HistoryOrigin origin)
{
	HeldTable *held = find_held(history, name);
	bool is_news = table != NULL || (held != NULL && held->table != NULL);
	HeldTable old = held ? *held : (HeldTable){0};

	held = replace_held(history, name, table);
	table = held ? held->table : NULL;
	if (table != NULL)
	{
		held->supplied = old.supplied;
		held->keys_lost = old.keys_lost;
	}
	if (table != NULL && old.assumed_until != NULL)
		held->assumed_until = arena_copy(context_arena(held->context),
										 old.assumed_until, sizeof(Position));
	if (is_news && history->keeps_entries &&
		(table == NULL || history_wants(history, name)))
		queue_entry(history, name, table, at, origin);
	return table;
}

void
history_seed(SchemaHistory *history, const TableDef *table)
{
	replace_held(history, table->name, table)->seeded = true;
}

void
history_forget(SchemaHistory *history, TableName name)
{
	replace_held(history, name, NULL);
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

HeldTable *
history_held(SchemaHistory *history, TableName name, const Position *at)
{
	HeldTable *held = find_held(history, name);

	/* The option is also the way out for a stored definition with gaps. */
	if (supplied_covers(history, name) &&
		(held == NULL ||
		 (held->seeded && table_has_unknown(held->table, UNKNOWN_TO_READ))))
	{
		TableDef *table = supplied_definition(history, name, at);

		if (held != NULL && !has_same_names(held->table, table))
			return held;
		history_hold(history, name, table, at, ORIGIN_SUPPLIED);
		held = find_held(history, name);
		held->supplied = true;
	}
	return held != NULL && held->table != NULL ? held : NULL;
}

static const TableDef *
hold_finding(SchemaHistory *history, TableName name, const Finding *finding,
			 const Position *at)
{
	const TableDef *table =
		history_hold(history, name, finding->table, at, finding->origin);
	HeldTable *held = find_held(history, name);

	held->keys_lost = finding->keys_lost;
	if (finding->origin == ORIGIN_ASSUMED)
	{
		Position end = source_log_end(history->source, NULL);

		held->assumed_until =
			arena_copy(context_arena(held->context), &end, sizeof(end));
	}
	return table;
}

/* Whether two definitions differ in no more than the columns of indexes. */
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

static const TableDef *
fit_held(SchemaHistory *history, HeldTable *held, const Position *at,
		 const TableMap *map)
{
	MapReader reader = map_reader(history->source, map);
	TableName name = held->name;
	Failure failure;
	const TableDef *table = table_fit(&reader, held->table, &failure);
	Finding finding;

	held->supplied &= table == NULL;
	if (table == held->table)
		return table;
	if (table != NULL)
		return history_hold(history, name, table, at, ORIGIN_TABLE_MAP);
	if (held->supplied)
		ereport(
			ERROR, errcode(ERRCODE_FDW_INCONSISTENT_DESCRIPTOR_INFORMATION),
			errmsg(
				"the definition of table %s in option "
				"\"table_definitions\" does not fit its rows at " POSITION_FORMAT,
				table_name_label(name), POSITION_ARGS(at)),
			errdetail("The difference: %s.", printable(failure.message)),
			errhint("Give the CREATE TABLE that held where reading starts."));

	finding = learn_definition(history, name, at, map);
	if (finding.table == NULL)
		refuse_table(history, name, at, &finding.obstacle);
	if (!differ_in_hidden(&reader, held->table, finding.table))
		finding.origin = ORIGIN_UNLOGGED;
	return hold_finding(history, name, &finding, at);
}

/* The server may know more by now, such as a label from a new row. */
static HeldTable *
review_seed(SchemaHistory *history, HeldTable *held, const Position *at)
{
	TableName name = held->name;
	const TableDef *table = learn_more(history, held->table, at);

	held->seeded = false;
	if (strcmp(definition_to_json(table), definition_to_json(held->table)) != 0)
		history_hold(history, name, table, at, ORIGIN_REWOUND);
	return find_held(history, name);
}

static const TableDef *
look_up(SchemaHistory *history, TableName name, const Position *at,
		const TableMap *map)
{
	HeldTable *held = history_held(history, name, at);
	Finding finding;

	if (held != NULL && held->seeded && map != NULL &&
		table_has_unknown(held->table, UNKNOWN_TO_READ))
		held = review_seed(history, held, at);
	if (held != NULL)
		return map ? fit_held(history, held, at, map) : held->table;

	finding = learn_definition(history, name, at, map);
	if (finding.table != NULL)
		return hold_finding(history, name, &finding, at);
	if (map != NULL)
		refuse_table(history, name, at, &finding.obstacle);
	return NULL;
}

const TableDef *
history_lookup(SchemaHistory *history, TableName name, const Position *at,
			   const TableMap *map)
{
	HeldTable *held = find_held(history, name);
	const TableDef *table;
	MemoryContext scratch;
	MemoryContext old;

	if (held != NULL && held->table != NULL && map == NULL &&
		history->supplied == NIL)
		return held->table;

	scratch = AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc lookup",
									ALLOCSET_DEFAULT_SIZES);
	old = MemoryContextSwitchTo(scratch);
	table = look_up(history, name, at, map);
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
	return table;
}

/* The TableNames of the wanted tables that the server has now. */
List *
history_present_tables(SchemaHistory *history)
{
	List *names = present_tables(history->source);
	ListCell *cell;

	foreach(cell, names)
		if (!history_wants(history, *(TableName *) lfirst(cell)))
			names = foreach_delete_current(names, cell);
	return names;
}

List *
history_list_tables(SchemaHistory *history, const Position *at)
{
	Place place = history_place(history, at);

	if (history->assume_no_ddl)
		return history_present_tables(history);
	ddl_log_visit(&history->log, at);
	return trace_tables(&history->log, &place, history->wants,
						history->wants_arg);
}

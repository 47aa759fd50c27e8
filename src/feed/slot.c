/*
 * slot.c
 *		A position that commits with the transaction that reads from it.
 *
 * A slot is a row of mysql_cdc.slots, an offset, and the table definitions
 * that hold there.  It also remembers the names that columns used to have, for
 * foreign tables that still declare them.  Consumers take turns by locking the
 * slot's row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/timestamp.h"

#include "catalog/secrets.h"
#include "common/compat.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/read_options.h"
#include "feed/slot.h"
#include "logread/cursor.h"

typedef struct Claim
{
	dlist_node node;
	const char *name;
	MemoryContextCallback release;
} Claim;

/* The slots that this backend is consuming. */
static dlist_head claims = DLIST_STATIC_INIT(claims);

static ReaderId
reader_id(const Slot *slot)
{
	return (ReaderId){"slot", slot->stored.name};
}

static void
release_claim(void *claim)
{
	dlist_delete(&((Claim *) claim)->node);
}

/*
 * Keeps this backend from consuming the slot twice at once, which the row lock
 * does not.  The claim lasts as long as the current memory context.
 */
static void
claim_in_backend(const char *name)
{
	Claim *claim = palloc0(sizeof(Claim));
	dlist_iter iterator;

	dlist_foreach(iterator, &claims)
	{
		if (strcmp(dlist_container(Claim, node, iterator.cur)->name, name) == 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("slot \"%s\" is already being read", name),
				errdetail("A statement may scan a slot only once."),
				errhint(
					"Read it in a WITH query, and close any cursor that reads it."));
	}
	claim->name = name;
	claim->release.func = release_claim;
	claim->release.arg = claim;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &claim->release);
	dlist_push_head(&claims, &claim->node);
}

static Slot *
load_slot(const char *name, Oid user)
{
	Slot *slot = palloc0(sizeof(Slot));

	slot->stored = *stored_slot_get_owned(name, user);
	slot->tables = patterns_from_array(slot->stored.tables);
	slot->options = stored_slot_options(slot->stored.options);
	slot->offset = offset_load(reader_id(slot));
	slot->definitions = schema_history_current(reader_id(slot));
	return slot;
}

Slot *
slot_peek(const char *name, Oid user)
{
	Slot *slot;

	/* Without the lock, a consumer may commit while the slot is loaded. */
	do
		slot = load_slot(name, user);
	while (slot->stored.batches != stored_slot_get_owned(name, user)->batches ||
		   position_compare(&slot->offset->position,
							&offset_load(reader_id(slot))->position) != 0);
	return slot;
}

void
slot_claim(const char *name, Oid user)
{
	/* Check ownership first, so that only the owner can block its consumers. */
	claim_in_backend(stored_slot_get_owned(name, user)->name);
	if (XactReadOnly)
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot change slot \"%s\" in a read-only transaction",
				   name),
			errhint("mysql_cdc.peek_changes() reads it without moving it."));
	stored_slot_lock(name);

	/* It may have been dropped and made again while we waited. */
	stored_slot_get_owned(name, user);
}

Slot *
slot_lock(const char *name, Oid user)
{
	Slot *slot;

	slot_claim(name, user);
	slot = load_slot(name, user);
	slot->consuming = true;
	return slot;
}

static bool
log_has_offset(const Slot *slot, const Selection *selection)
{
	return log_match(source_log(selection->source), slot->offset) == LOG_SAME;
}

/* Brings the aliases to another position, by the DDL that lies in between. */
static void
move_aliases_to(Slot *slot, const Selection *selection, const Position *at)
{
	SchemaHistory *history =
		key_graph_history(key_graph_create(selection, false));
	const Position *from = &slot->offset->position;
	List *tables = NIL;
	List *aliases = NIL;

	foreach_ptr(TableDef, table, slot->definitions)
		if (patterns_match(slot->tables, table->name))
			tables = lappend(tables, &table->name);
	foreach_ptr(ColumnAlias, alias, slot->stored.aliases)
		if (!table_name_is_among(alias->table, tables))
			tables = lappend(tables, &alias->table);
	foreach_ptr(TableName, name, tables)
		aliases = list_concat(
			aliases, position_compare(at, from) < 0
						 ? history_rewind_aliases(history, *name, at, from,
												  slot->stored.aliases)
						 : history_column_aliases(history, *name, at, from,
												  slot->stored.aliases));
	slot->stored.aliases = aliases;
}

/* Has the lists of columns follow the DDL from the slot's offset to "until". */
static void
follow_skipped_ddl(const Slot *slot, const Selection *selection,
				   const Position *until)
{
	/* The caller's table_definitions do not hold at the old offset. */
	Selection skipped = {.source = selection->source,
						 .tables = selection->tables,
						 .uses_outlines = true};
	KeyGraph *graph = key_graph_create(&skipped, false);
	SchemaHistory *history = key_graph_history(graph);
	Boundary from = {.position = slot->offset->position};
	const CursorEvent *current;
	Cursor *cursor;

	if (slot->definitions != NIL)
		key_graph_seed(graph, slot->definitions);
	key_graph_start(graph, &from.position);

	/* Not a stream, which would stop at what the slot is being moved past. */
	cursor = cursor_open(source_log(selection->source), &from, until);
	while ((current = cursor_next(cursor)) != NULL)
	{
		const Position *at = &cursor_boundary(cursor)->position;
		const StatementOutcome *outcome;

		if (current->kind != ROLE_STATEMENT)
			continue;
		outcome = history_follow(history, &current->query.statement, at);
		key_graph_follow(graph, outcome, at);
		column_lists_follow(selection->columns, selection->tables, history,
							outcome, at);
	}
	cursor_close(cursor);
}

/* Brings the lists of columns to another position. */
static void
move_lists_to(const Slot *slot, const Selection *selection, const Position *at)
{
	int order = position_compare(at, &slot->offset->position);
	List *tables;

	if (selection->columns == NULL)
		return;
	if (order >= 0 && log_has_offset(slot, selection))
	{
		if (order > 0)
			follow_skipped_ddl(slot, selection, at);
		return;
	}
	tables = history_list_tables(
		key_graph_history(key_graph_create(selection, false)), at);
	foreach_ptr(TableName, name, column_lists_tables(selection->columns))
	{
		bool was_there = slot->stored.starts_initial;

		foreach_ptr(TableDef, def, slot->definitions)
			was_there |= table_name_equal(def->name, *name);
		if (was_there && tables != NIL && patterns_match(slot->tables, *name) &&
			!table_name_is_among(*name, tables))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"table %s may have been renamed in a part of the log that slot \"%s\" does not read",
					table_name_label(*name), slot->stored.name),
				errdetail("Its list of columns would no longer apply."),
				errhint(
					"Drop the slot, and create it again with the present names."));
	}
}

void
slot_begin_snapshot(Slot *slot, const Selection *selection, const Position *at)
{
	move_lists_to(slot, selection, at);
	if (slot->stored.aliases != NIL)
		move_aliases_to(slot, selection, at);
}

void
slot_configure(Slot *slot, Selection *selection)
{
	/* Where two options have the same name, the first counts. */
	selection->options = list_concat_copy(selection->options, slot->options);
	selection->read_ahead_key = slot->stored.name;
	source_reuse_connection(selection->source);
	selection_prepare(selection);
	selection->columns = column_lists_create(selection->source, slot->options,
											 slot->stored.name);

	/* A snapshot that begins after a purge may have missed a rename. */
	if (slot->stored.starts_initial && slot->stored.snapshot.unread == NIL &&
		slot->stored.aliases != NIL && !log_has_offset(slot, selection))
		slot->stored.aliases = NIL;
}

Start
slot_start(const Slot *slot)
{
	return slot->stored.starts_initial ? (Start){.kind = START_INITIAL}
									   : stored_start(slot->offset);
}

KeyGraph *
slot_key_graph(const Slot *slot, const Selection *selection, bool with_parents)
{
	KeyGraph *graph = key_graph_create(selection, with_parents);

	key_graph_seed(graph, slot->definitions);
	if (slot->consuming)
		history_keep_entries(key_graph_history(graph));
	return graph;
}

List *
slot_learn_tables(KeyGraph *graph, const Selection *selection,
				  const Position *at)
{
	List *names = NIL;

	foreach_ptr(TableName, name,
				history_list_tables(key_graph_history(graph), at))
	{
		if (!patterns_match(selection->tables, *name))
			continue;
		key_graph_add_table(graph, *name, at);
		names = lappend(names, name);
	}
	return names;
}

/* Stores what the slot has learned about its tables. */
static void
store_entries(const Slot *slot, const Selection *selection, List *entries)
{
	List *options = column_lists_to_store(selection->columns, slot->options);

	if (options != NIL)
		stored_slot_set_options(slot->stored.name, options_to_jsonb(options));
	foreach_ptr(HistoryEntry, entry, entries)
		schema_history_add_discreetly(reader_id(slot), entry,
									  column_lists_entries(selection->columns));
}

static void
prune_definitions(const Slot *slot, const Selection *selection)
{
	LogSource *log = source_log(selection->source);

	schema_history_prune(reader_id(slot), log_writer(log).identity,
						 retained_log(log).files[0].name);
}

/*
 * Keeps what the slot knows of its tables only where that is sure to hold at
 * the new offset.  Without its alias, a former name is an error, never a NULL.
 */
static void
leave_position(Slot *slot, const Selection *selection,
			   const SourceOffset *offset)
{
	bool is_same_log = log_has_offset(slot, selection);
	int order = position_compare(&offset->position, &slot->offset->position);

	if (is_same_log && (order >= 0 || slot->stored.aliases != NIL))
		move_aliases_to(slot, selection, &offset->position);
	else
		slot->stored.aliases = NIL;
	if (is_same_log && order <= 0 && !slot->stored.starts_initial)
		schema_history_rewind(reader_id(slot), offset->identity,
							  &offset->position);
	else
		schema_history_delete(reader_id(slot));

	/*
	 * An old definition vouches for a name only while the log can explain it.
	 */
	prune_definitions(slot, selection);
	slot->definitions = schema_history_current(reader_id(slot));
}

void
slot_place(Slot *slot, const Selection *selection, const Start *start,
		   const SourceOffset *offset)
{
	LogSource *log = source_log(selection->source);
	bool at_end = start->kind == START_UNSPECIFIED ||
				  start->kind == START_INITIAL || start->kind == START_LATEST;
	List *entries = NIL;

	Assert(slot->consuming);
	if (slot->offset != NULL)
		move_lists_to(slot, selection, &offset->position);
	slot->stored.starts_initial = start->kind == START_INITIAL;
	if (slot->offset != NULL)
		leave_position(slot, selection, offset);
	slot->stored.snapshot = (SnapshotProgress){0};
	stored_slot_set_snapshot(&slot->stored);
	stored_slot_set_aliases(&slot->stored);
	if (!slot->stored.starts_initial)
	{
		KeyGraph *graph = slot_key_graph(
			slot, selection,
			on_cascade_option(selection->options, ON_CASCADE_MARK) !=
				ON_CASCADE_IGNORE);

		slot_learn_tables(graph, selection, &offset->position);
		entries = history_take_entries(key_graph_history(graph));
	}
	store_entries(slot, selection, entries);
	offset_store(reader_id(slot), offset, slot->stored.server,
				 at_end ? GetCurrentTimestamp()
						: binlog_started_at(log, offset->position.file));
}

static bool
lacks_a_column_of(const TableDef *table, const TableDef *older)
{
	for (int i = 0; i < older->ncolumns; i++)
		if (!older->columns[i].hidden &&
			find_visible_column(table, older->columns[i].name) < 0)
			return true;
	return false;
}

/* The last definition that a table had during a read. */
typedef struct LastDefinition
{
	TableName name;
	const TableDef *table;
	bool is_new;
} LastDefinition;

/* The TableNames whose aliases may be out of date after those entries. */
static List *
tables_with_stale_aliases(const Slot *slot, List *entries)
{
	HTAB *tables =
		table_hash_create("mysql_cdc definitions", sizeof(LastDefinition));
	bool matters = slot->stored.aliases != NIL;
	List *names = NIL;

	foreach_ptr(TableDef, table, slot->definitions)
		*(LastDefinition *) hash_search(tables, &table->name, HASH_ENTER,
										NULL) =
			(LastDefinition){table->name, table, false};
	foreach_ptr(HistoryEntry, entry, entries)
	{
		LastDefinition *last;
		bool found;

		if (entry->table == NULL || !patterns_match(slot->tables, entry->name))
			continue;
		last = hash_search(tables, &entry->name, HASH_ENTER, &found);
		matters |= found && lacks_a_column_of(entry->table, last->table);
		if (!found || !last->is_new)
			names = lappend(names, &entry->name);
		*last = (LastDefinition){entry->name, entry->table, true};
	}
	return matters ? names : NIL;
}

/*
 * Does this now, since the DDL may be purged before a foreign table needs it.
 */
static void
update_aliases(Slot *slot, const SlotRead *read, List *entries)
{
	List *names = tables_with_stale_aliases(slot, entries);
	List *aliases = NIL;

	if (names == NIL)
		return;
	foreach_ptr(ColumnAlias, alias, slot->stored.aliases)
		if (!table_name_is_among(alias->table, names))
			aliases = lappend(aliases, alias);
	foreach_ptr(TableName, name, names)
		aliases = list_concat(
			aliases,
			history_column_aliases(read->history, *name, &read->to->position,
								   &read->from, slot->stored.aliases));
	slot->stored.aliases = aliases;
}

void
slot_advance(Slot *slot, const Selection *selection, const SlotRead *read)
{
	List *entries = history_take_entries(read->history);

	Assert(slot->consuming);
	if (entries != NIL)
		update_aliases(slot, read, entries);
	if (entries != NIL || slot->stored.starts_initial)
		stored_slot_set_aliases(&slot->stored);
	store_entries(slot, selection, entries);
	if (slot->stored.starts_initial)
	{
		SnapshotProgress *snapshot = &slot->stored.snapshot;

		if (snapshot->table != NULL)
		{
			TableOptions options =
				column_lists_options(selection->columns, snapshot->table->name);

			snapshot->table =
				without_secret_defaults(snapshot->table, &options);
		}
		slot->stored.starts_initial = snapshot->unread != NIL;
		stored_slot_set_snapshot(&slot->stored);
	}
	stored_slot_note_read(slot->stored.name, read->had_changes);
	offset_store(reader_id(slot), read->to, slot->stored.server, read->as_of);
	if (strcmp(slot->offset->position.file, read->to->position.file) != 0)
		prune_definitions(slot, selection);
}

List *
slot_past_definitions(const Slot *slot)
{
	return schema_history_all(reader_id(slot));
}

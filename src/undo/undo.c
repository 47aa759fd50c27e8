/*
 * undo.c
 *		Reads the range that is to be undone, and the log after it.
 *
 * Each change in the range becomes a step (steps.c).  The rest of the log tells
 * what has become of those rows (rows.c) and of their tables (tables.c).  Only
 * then are the steps written, newest first.  No table is ever read.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "feed/metadata.h"
#include "undo/internal.h"

#define SHOWN_STATEMENT_BYTES 200

static const char *const conflict_actions[] = {[ON_CONFLICT_ERROR] = "error",
											   [ON_CONFLICT_SKIP] = "skip",
											   [ON_CONFLICT_OVERWRITE] =
												   "overwrite",
											   NULL};
static const char *const cascade_actions[] = {"error", "ignore", NULL};

const OptionSpec undo_option_specs[] = {
	{"on_conflict", OPTION_CHOICE, .choices = conflict_actions},
	{"on_cascade", OPTION_CHOICE, .choices = cascade_actions},
	{0}};

typedef struct UndoReader
{
	Undo undo;
	Stream *stream;
	const Patterns *followed; /* the tables whose DDL the history shows */
	Position until;
	bool in_range;
	bool has_children; /* a foreign key can change a table of the range */
} UndoReader;

/* What is kept for a StreamTable.  They are all dropped when the range ends. */
typedef struct TablePlan
{
	UndoTable *table; /* NULL if it is read only as a parent */
	int cells[FLEXIBLE_ARRAY_MEMBER];
} TablePlan;

void
refuse_undo(const Undo *undo, TableName table, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"cannot undo the changes to %s, because of the transaction at %s",
			table_name_label(table), position_label(undo->at)),
		errdetail("%s", detail),
		errhint(
			"Leave that table out with the argument \"tables\", or choose another range."));
}

void
doubt_later_changes(const Undo *undo, UndoTable *table, const char *detail)
{
	bool goes_on = undo->on_conflict == ON_CONFLICT_OVERWRITE;

	if (table->was_doubted)
		return;
	table->was_doubted = true;
	ereport(
		goes_on ? WARNING : ERROR,
		errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"cannot tell which rows of %s the later transaction at %s has changed",
			table_name_label(table->today->name), position_label(undo->at)),
		errdetail("%s", detail),
		goes_on
			? errhint(
				  "If it has changed a row's key, that row's statement finds no row, or another one.")
			: errhint(
				  "To undo the range whatever came later, set the option \"on_conflict\" to \"overwrite\"."));
}

static bool
is_selected(const UndoReader *reader, TableName name)
{
	return reader->in_range ? patterns_match(reader->undo.request->tables, name)
							: undo_table_find(&reader->undo, name) != NULL;
}

static bool
wants_parents(const UndoReader *reader)
{
	return reader->in_range || reader->has_children;
}

static bool
is_wanted(void *arg, TableName name)
{
	UndoReader *reader = arg;

	return is_selected(reader, name) ||
		   (wants_parents(reader) &&
			key_graph_is_parent(reader->undo.graph, name));
}

static TablePlan *
plan_table(UndoReader *reader, StreamTable *logged)
{
	Undo *undo = &reader->undo;
	const TableDef *def = logged->def;
	UndoTable *table = undo_table_find(undo, def->name);
	TablePlan *plan;
	int count;

	if (def->nforeign_keys > 0)
		key_graph_add_table(undo->graph, def->name, undo->at);
	if (table == NULL && is_selected(reader, def->name))
	{
		if (!patterns_match(reader->followed, def->name))
			refuse_undo(undo, def->name,
						"The table is one of the server's own.");
		table = undo_table_add(undo, def);
		reader->has_children |= def->nforeign_keys > 0;
	}
	count = table ? table->then->ncolumns : 0;
	plan = MemoryContextAlloc(logged->context,
							  offsetof(TablePlan, cells) + count * sizeof(int));
	plan->table = table;
	for (int i = 0; i < count; i++)
	{
		int place = table->places[i];

		plan->cells[i] =
			place < 0
				? -1
				: table_find_column(def, table->today->columns[place].name);
		if (place >= 0 && plan->cells[i] < 0)
			refuse_undo(
				undo, def->name,
				"The table got other columns, by a statement that the log lacks.");
	}
	return plan;
}

static char *
describe_cascade(const Change *change, const Cascade *cascade)
{
	return psprintf(
		"A change to %s may have %s rows through the foreign key \"%s\", and the log lacks those rows.",
		table_name_label(change->table->def->name),
		cascade->deletes ? "deleted" : "changed",
		printable(cascade->key->name));
}

/* Whether the key has one of those columns, or one by which rows are found. */
static bool
key_touches(const UndoTable *table, const Cascade *cascade,
			const Bitmapset *columns)
{
	for (int part = 0; part < cascade->key->ncolumns; part++)
	{
		int place = table_find_column(
			table->today,
			cascade->child->columns[cascade->key->columns[part]].name);

		for (int i = 0; i < table->then->ncolumns; i++)
			if (table->places[i] == place &&
				(bms_is_member(i, columns) ||
				 list_member_int(table->identity, i)))
				return true;
	}
	return false;
}

/* ON UPDATE CASCADE needs no rows: it acts again when the key is put back. */
static void
take_cascade(UndoReader *reader, const Change *change, const Cascade *cascade)
{
	Undo *undo = &reader->undo;
	UndoTable *child = undo_table_find(undo, cascade->child->name);

	if (child != NULL && !cascade->deletes && !change->cascades_logged)
		child->lost_track |= key_touches(child, cascade, NULL);
	if (change->cascades_logged)
		undo->restores_cascades |= is_selected(reader, cascade->child->name);
	else if ((cascade->deletes || cascade->sets_null) &&
			 is_selected(reader, cascade->child->name) &&
			 option_choice(undo->request->options, "on_cascade",
						   cascade_actions) == 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot undo what the transaction at %s did to %s",
				   position_label(undo->at),
				   table_name_label(cascade->child->name)),
			errdetail("%s", describe_cascade(change, cascade)),
			errhint(
				"To undo only what the log shows, set the option \"on_cascade\" to \"ignore\"."));
}

/* A step on a row that a foreign key has deleted overwrites nothing. */
static void
take_later_cascade(Undo *undo, const Change *change, const Cascade *cascade)
{
	UndoTable *table = undo_table_find(undo, cascade->child->name);

	if (table == NULL || change->cascades_logged)
		return;
	if (!cascade->deletes && key_touches(table, cascade, table->updated))
		doubt_later_changes(undo, table, describe_cascade(change, cascade));
	if (!cascade->deletes || table->was_warned_of_cascade)
		return;
	table->was_warned_of_cascade = true;
	ereport(
		WARNING,
		errmsg(
			"rows of %s may have been deleted later, at %s, and would stay deleted",
			table_name_label(table->today->name), position_label(undo->at)),
		errdetail("%s", describe_cascade(change, cascade)));
}

static void
take_row(UndoReader *reader, const Change *change)
{
	Undo *undo = &reader->undo;
	TablePlan *plan = change->table->plan;
	RowChange row;

	if (plan == NULL)
		plan = change->table->plan = plan_table(reader, change->table);
	if (change->before != NULL && change->foreign_key_checks &&
		key_graph_is_parent(undo->graph, change->table->def->name))
	{
		foreach_ptr(Cascade, cascade,
					cascades_of_row(undo->graph, change, undo->at))
		{
			if (reader->in_range)
				take_cascade(reader, change, cascade);
			else
				take_later_cascade(undo, change, cascade);
		}
	}
	if (plan->table != NULL && plan->table->lost_track && !reader->in_range)
		doubt_later_changes(
			undo, plan->table,
			"A foreign key may have changed the keys of its rows within the range, and the log lacks those rows.");
	row = (RowChange){change, plan->table, plan->cells};
	if (plan->table != NULL && reader->in_range)
		track_change(undo, &row);
	else if (plan->table != NULL)
		track_later_change(undo, &row);
}

static char *
describe_statement(const char *what, const StatementOutcome *statement)
{
	return psprintf(
		"It is %s: %s", what,
		abbreviate(statement_text(statement), SHOWN_STATEMENT_BYTES));
}

/* An ALTER TABLE after the range may give one of its tables a foreign key. */
static void
watch_new_parents(UndoReader *reader, const StatementOutcome *statement)
{
	Undo *undo = &reader->undo;

	foreach_ptr(TableChange, change, statement->changes)
	{
		const UndoTable *table = undo_table_find(undo, change->name);

		reader->has_children |= table && table->today->nforeign_keys > 0;
	}
}

static void
take_statement(UndoReader *reader, const StatementOutcome *statement)
{
	static const char write[] = "a write that was logged without its rows";
	Undo *undo = &reader->undo;
	const Patterns *tables = undo->request->tables;

	key_graph_follow(undo->graph, statement, undo->at);
	if (!reader->in_range)
	{
		foreach_ptr(UndoTable, table,
					statement->effect == EFFECT_WRITE ? undo->tables : NIL)
			if (statement_may_write_table(statement, table->today->name))
				doubt_later_changes(undo, table,
									describe_statement(write, statement));
		follow_later_ddl(undo, statement);
		watch_new_parents(reader, statement);
		return;
	}
	foreach_ptr(TableChange, change, statement->changes)
	{
		if (patterns_match(tables, change->name) ||
			(change->kind == TABLE_RENAMED &&
			 patterns_match(tables, change->new_name)))
			refuse_undo(undo, change->name,
						describe_statement("DDL", statement));
	}
	if (statement->dropped_database &&
		patterns_match_database(tables, statement->dropped_database))
		refuse_undo(undo, (TableName){statement->dropped_database, "*"},
					describe_statement("DDL", statement));
	if (statement_may_write(statement, tables))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot undo the transaction at %s",
					   position_label(undo->at)),
				errdetail("%s", describe_statement(write, statement)),
				errhint("Undo the ranges after and before it, one by one."));
}

static void
take_gap(UndoReader *reader, const Gap *gap)
{
	Undo *undo = &reader->undo;
	char *detail;

	/* A missing column is a virtual one, which no statement writes. */
	if (gap->column != NULL || !is_selected(reader, gap->table))
		return;
	detail =
		psprintf("The log does not show all that it did: %s.", gap->reason);
	if (reader->in_range)
		refuse_undo(undo, gap->table, detail);
	doubt_later_changes(undo, undo_table_find(undo, gap->table), detail);
}

static void
raise_no_transaction(const Position *at)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("no transaction on these tables begins at %s",
			   position_label(at)),
		errhint(
			"Give \"file\" and \"pos\" as mysql_cdc.changes() shows them."));
}

/* Returns whether there is a reason to read on. */
static bool
reach_boundary(UndoReader *reader, int *known_parents)
{
	int parents =
		wants_parents(reader) ? key_graph_parent_count(reader->undo.graph) : 0;
	bool leaves_range =
		reader->in_range &&
		position_compare(stream_position(reader->stream), &reader->until) >= 0;

	if (leaves_range)
		reader->in_range = false;
	if (leaves_range || parents != *known_parents)
		stream_forget_tables(reader->stream);
	*known_parents = parents;
	return reader->in_range || reader->undo.tables != NIL;
}

static void
read_log(UndoReader *reader)
{
	Undo *undo = &reader->undo;
	MemoryContext scratch = AllocSetContextCreate(
		undo->context, "mysql_cdc undo row", ALLOCSET_DEFAULT_SIZES);
	int known_parents = key_graph_parent_count(undo->graph);
	bool goes_on = reach_boundary(reader, &known_parents);
	Change change;

	while (goes_on)
	{
		StreamItem item = stream_next(reader->stream, PG_INT32_MAX, &change);

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		if (item == STREAM_BEGIN)
			undo->at = &stream_transaction(reader->stream)->start;
		else if (item == STREAM_ROW && !change.undecided)
			take_row(reader, &change);
		else if (item == STREAM_STATEMENT)
			take_statement(reader, change.statement);
		else if (item == STREAM_GAP)
			take_gap(reader, change.gap);
		else if (item != STREAM_ROW)
			goes_on =
				item != STREAM_END && reach_boundary(reader, &known_parents);
		MemoryContextSwitchTo(undo->context);
		MemoryContextReset(scratch);
	}
	undo->at = stream_position(reader->stream);
}

static void
open_log(UndoReader *reader)
{
	const UndoRequest *request = reader->undo.request;
	const Position *from = &request->from;
	Start start = {
		.kind = START_POSITION, .offset.position = *from, .quiet = true};
	StreamOptions options = {.wants = is_wanted, .wants_arg = reader};
	Selection *all = palloc0(sizeof(Selection));

	/* The foreign keys of any table can bear on the selected ones. */
	*all = (Selection){.source = request->source,
					   .tables = patterns_from_array(NULL),
					   .options = request->options};
	selection_prepare(all);
	reader->followed = all->tables;
	reader->undo.graph = key_graph_create(all, true);
	options.history = key_graph_history(reader->undo.graph);

	/* Old keys matter here, as they do to a reader that stores definitions. */
	history_keep_entries(options.history);
	reader->stream = stream_open(request->source, &start, &options);

	/* Going on to the next boundary would undo what nobody has asked for. */
	if (from->pos > BINLOG_FIRST_EVENT &&
		position_compare(stream_position(reader->stream), from) != 0)
		raise_no_transaction(from);
	key_graph_start(reader->undo.graph, stream_position(reader->stream));
}

List *
undo_write(const UndoRequest *request, Script *script)
{
	bool is_single = request->until.file[0] == '\0';
	UndoReader reader = {
		.undo = {.request = request,
				 .context = CurrentMemoryContext,
				 .on_conflict = option_choice(request->options, "on_conflict",
											  conflict_actions)},
		.until = is_single ? request->from : request->until,
		.in_range = true};
	Undo *undo = &reader.undo;
	List *written = NIL;

	reader.until.pos += is_single;
	tables_begin(undo);
	rows_begin(undo);
	steps_begin(undo);
	open_log(&reader);
	read_log(&reader);
	if (undo->tables == NIL && is_single)
		raise_no_transaction(&request->from);

	settle_conflicts(undo, script);
	write_steps(undo, script);
	warn_of_side_effects(undo);
	stream_close(reader.stream);
	foreach_ptr(UndoTable, table, undo->tables)
	{
		WrittenTable *entry = palloc(sizeof(WrittenTable));

		*entry = (WrittenTable){table->today->name, table->writes};
		written = lappend(written, entry);
	}
	return written;
}

/*
 * follow.c
 *		Applies a statement that the reader passes to the tracked definitions,
 *		and reports what it did to each table.
 *
 * No statement stops the reader.  If one is not understood, or cannot have run
 * on the tracked definition, that definition is learned again as it is after
 * the statement, and the table's rows are reported as unknown.
 */
#include "postgres.h"

#include "utils/formatting.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "history/internal.h"

/* A write's text is only shown in messages, and may be a gigabyte long. */
#define WRITE_TEXT_LIMIT 1000

typedef struct FollowState
{
	SchemaHistory *history;
	const Position *at;
	DdlStatement statement;
	const char *label; /* the statement and its position, for messages */
	StatementOutcome *outcome;
	List *renames; /* TableChanges that are not reported yet */
} FollowState;

/* Adds a change to the outcome, if the reader wants the table. */
static TableChange *
report(FollowState *state, TableChange change)
{
	TableChange *copy = arena_copy(current_arena(), &change, sizeof(change));

	copy->name = table_name_copy(change.name);
	if (state->statement.partner == PARTNER_EXCHANGED &&
		table_name_equal(change.name, state->statement.tables[1]))
		copy->model = table_name_copy(state->statement.tables[0]);
	if (history_wants(state->history, change.name))
		state->outcome->changes = lappend(state->outcome->changes, copy);
	return copy;
}

static const TableDef *
tracked_table(FollowState *state, TableName name)
{
	TrackedTable *tracked = history_tracked(state->history, name, state->at);

	return tracked ? tracked->table : NULL;
}

/* A list of all tracked TableDefs, which outlives their replacement. */
static List *
tracked_tables(FollowState *state)
{
	HASH_SEQ_STATUS status;
	TrackedTable *tracked;
	List *tables = NIL;

	hash_seq_init(&status, state->history->tables);
	while ((tracked = hash_seq_search(&status)) != NULL)
		if (tracked->table != NULL)
			tables = lappend(tables, unconstify(TableDef *, tracked->table));
	return tables;
}

static const TableDef *
track(FollowState *state, TableName name, const TableDef *table)
{
	return history_track(state->history, name, table, state->at, ORIGIN_DDL);
}

/*
 * Discards a definition and learns the new one.  A reader that stores none can
 * put that off until the table's next row.
 */
static const TableDef *
relearn(FollowState *state, TableName name)
{
	track(state, name, NULL);
	if (!state->history->keeps_entries || !history_wants(state->history, name))
		return NULL;
	return history_lookup(state->history, name, state->at, NULL);
}

static const TableDef *
find_model(void *arg, const DdlStep *step)
{
	FollowState *state = arg;
	bool was_tracked = tracked_table(state, step->other) != NULL;
	const TableDef *model =
		history_lookup(state->history, step->other, state->at, NULL);

	if (model != NULL &&
		history_tracked(state->history, step->other, state->at)->is_outline)
		model = NULL;
	if (!was_tracked && !history_wants(state->history, step->other))
		history_forget(state->history, step->other);
	return model;
}

static CharsetSpec
find_database_charset(void *arg, const DdlStep *step)
{
	FollowState *state = arg;

	return learn_database_charset(state->history, step->name.database,
								  state->at);
}

/* Applies a step, and tracks the result under its new name. */
static bool
apply(FollowState *state, const DdlStep *step, const TableDef *before,
	  TableChange *change, Failure *failure)
{
	SchemaHistory *history = state->history;
	StepContext context = {history->source, find_model, find_database_charset,
						   state};

	if (!step_apply(&context, step, before, change, failure))
		return false;
	if ((step->kind == DDL_STEP_CREATE || step->kind == DDL_STEP_ALTER) &&
		session_disproves(history, &state->statement, change->after, state->at))
		return fail(failure, FAILURE_MISMATCH,
					"its session gave it another engine or character set");

	/*
	 * Facts that could not be rewound past this statement are known after it.
	 */
	if ((step->kind == DDL_STEP_CREATE || step->kind == DDL_STEP_ALTER) &&
		(!table_is_readable(change->after) ||
		 table_lacks_expressions(change->after) ||
		 (before != NULL && history->keeps_entries &&
		  table_has_unknown(before, UNKNOWN_ANY))))
		change->after = learn_more(history, change->after, state->at);
	change->after = track(state, change->after->name, change->after);
	return true;
}

static void
follow_create(FollowState *state, const DdlStep *step)
{
	DdlKind kind = state->statement.kind;
	TableChange change;
	Failure failure;

	if (step->conditional && tracked_table(state, step->name) != NULL)
		return;
	if (!history_wants(state->history, step->name) ||
		kind == DDL_CREATE_SEQUENCE)
	{
		track(state, step->name, NULL);
		return;
	}

	if (step->conditional || !apply(state, step, NULL, &change, &failure))
		change = (TableChange){.kind = TABLE_CREATED,
							   .name = step->name,
							   .after = relearn(state, step->name)};
	if (step->kind == DDL_STEP_CREATE_LIKE)
		change.model = table_name_copy(step->other);
	if (kind == DDL_CREATE_SELECT)
		change.rows_unknown = "its rows were logged as a statement";
	else if (kind == DDL_ALTER_TABLE)
	{
		change.rows_unknown = "it was made of a partition";
		change.replaces_rows = true;
	}
	else if (step->conditional)
	{
		change.rows_unknown = "the log does not say whether it was new";
		change.keeps_rows = true;
	}
	report(state, change);
}

/* Reports that the statement changed the table in an unknown way. */
static void
follow_unknown_change(FollowState *state, TableName name, const char *why)
{
	TableChange change = {.kind = TABLE_ALTERED,
						  .name = name,
						  .before = tracked_table(state, name)};

	change.after = relearn(state, name);
	change.rows_unknown = psprintf("%s %s", state->label, why);
	report(state, change);
}

/*
 * Whether the statement may drop a foreign key that the definition lacks.  Most
 * servers do not log cascades, so that key's were never applied.
 */
static bool
drops_unknown_foreign_key(const DdlStatement *statement, const TableDef *table,
						  bool keys_lost)
{
	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];
		bool surely_drops =
			clause->kind == CLAUSE_DROP_FOREIGN_KEY && !clause->conditional;
		bool may_drop = clause->kind == CLAUSE_DROP_FOREIGN_KEY ||
						clause->kind == CLAUSE_DROP_CONSTRAINT;

		if ((surely_drops || (may_drop && keys_lost)) &&
			!table_has_foreign_key(table, clause->name))
			return true;
	}
	return false;
}

/*
 * When an ALTER copies the table, MariaDB ignores a DROP CONSTRAINT that names
 * a foreign key.  The log does not say whether it was copied.
 */
static bool
may_keep_foreign_key(FollowState *state, const TableDef *table)
{
	const DdlStatement *statement = &state->statement;

	for (int i = 0; statement->nclauses > 1 && i < statement->nclauses; i++)
	{
		if (statement->clauses[i].kind == CLAUSE_DROP_CONSTRAINT &&
			table_has_foreign_key(table, statement->clauses[i].name))
			return source_info(state->history->source)->is_mariadb;
	}
	return false;
}

static void
follow_alter(FollowState *state, const DdlStep *step)
{
	TrackedTable *tracked =
		history_tracked(state->history, step->name, state->at);
	bool keys_lost = tracked != NULL && tracked->keys_lost;
	TableChange change = {.kind = TABLE_ALTERED, .name = step->name};
	Failure failure;

	if (tracked == NULL)
	{
		const AlterClause *replace =
			find_clause(&state->statement, CLAUSE_REPLACE_ROWS);

		change.rows_unknown = replace ? replace->name : NULL;
		change.replaces_rows = replace != NULL;
	}
	else if (may_keep_foreign_key(state, tracked->table))
	{
		follow_unknown_change(state, step->name, "may have kept a foreign key");
		return;
	}
	else if (!apply(state, step, tracked->table, &change, &failure))
	{
		follow_unknown_change(
			state, step->name,
			psprintf("could not be followed: %s", failure.message));
		return;
	}
	else if (drops_unknown_foreign_key(&state->statement, change.before,
									   keys_lost))
	{
		change.dropped_unknown_key = true;
		if (change.rows_unknown == NULL)
			change.rows_unknown =
				"it had a foreign key that the log no longer shows";
	}
	change.discarded = state->statement.discards_tablespace;
	report(state, change);
}

static void
follow_drop(FollowState *state, TableName name)
{
	report(state, (TableChange){.kind = TABLE_DROPPED,
								.name = name,
								.before = tracked_table(state, name)});
	track(state, name, NULL);
}

/* Whether a statement that failed part-way got as far as dropping the table. */
static bool
was_dropped(FollowState *state, const DdlStep *step)
{
	LearnedTable learned;

	if (step->ddl->statement.error_code == 0 ||
		!history_wants(state->history, step->name))
		return false;
	learned = learn_definition(state->history, step->name, state->at, NULL);
	return learned.table == NULL && learned.obstacle.absent;
}

static void
follow_opaque(FollowState *state, const DdlStep *step, const char *why)
{
	if (step->name.table == NULL)
		foreach_ptr(TableDef, table, tracked_tables(state))
			follow_unknown_change(state, table->name, why);
	else if (was_dropped(state, step))
		follow_drop(state, step->name);
	else
		follow_unknown_change(state, step->name, why);
}

/* A chain of renames, as in a swap through a spare name, makes one change. */
static void
follow_rename(FollowState *state, const DdlStep *step)
{
	const TableDef *table = tracked_table(state, step->name);
	bool is_outline =
		table != NULL &&
		history_tracked(state->history, step->name, state->at)->is_outline;
	TableChange *change = NULL;
	TableChange applied;
	Failure failure;

	/* The new name is taken, so RENAME IF EXISTS found nothing to rename. */
	if (step->conditional && table == NULL &&
		tracked_table(state, step->other) != NULL)
		return;

	foreach_ptr(TableChange, earlier, state->renames)
		if (table_name_equal(earlier->new_name, step->name))
			change = earlier;
	if (change == NULL)
	{
		change = palloc(sizeof(TableChange));
		*change = (TableChange){
			.kind = TABLE_RENAMED, .name = step->name, .before = table};
		state->renames = lappend(state->renames, change);
	}
	change->new_name = step->other;

	track(state, step->name, NULL);
	if (table == NULL || !apply(state, step, table, &applied, &failure))
		track(state, step->other, NULL);
	else
		history_tracked(state->history, step->other, state->at)->is_outline =
			is_outline;
}

static const ColumnOrigin *
unchanged_origins(const TableDef *table)
{
	ColumnOrigin *origins = palloc0(table->ncolumns * sizeof(ColumnOrigin));

	for (int i = 0; i < table->ncolumns; i++)
		origins[i].old_column = i;
	return origins;
}

/*
 * RENAME TABLE renames views too.  A reader that stores definitions must not
 * wait for one of those to turn up as a table.
 */
static bool
renamed_no_table(FollowState *state, const TableChange *change)
{
	SchemaHistory *history = state->history;
	LearnedTable learned;

	if (!history->keeps_entries || !history_wants(history, change->new_name) ||
		current_is_base_table(history->source, change->new_name))
		return false;
	learned = learn_definition(history, change->new_name, state->at, NULL);
	return learned.table == NULL && learned.obstacle.absent;
}

static void
report_renames(FollowState *state)
{
	SchemaHistory *history = state->history;

	foreach_ptr(TableChange, change, state->renames)
	{
		if (table_name_equal(change->name, change->new_name) ||
			(!history_wants(history, change->name) &&
			 !history_wants(history, change->new_name)))
			continue;
		change->after = tracked_table(state, change->new_name);
		if (change->before == NULL && renamed_no_table(state, change))
			continue;
		if (change->before != NULL && change->after != NULL)
			change->origins = unchanged_origins(change->after);
		state->outcome->changes = lappend(state->outcome->changes, change);

		/*
		 * Store a definition for the new name.  Else the next worker would use
		 * the supplied one, which is of the table that had the name before.
		 */
		if (change->after == NULL &&
			supplied_statement(history, change->new_name) != NULL)
			relearn(state, change->new_name);
	}
	state->renames = NIL;
}

/* Updates the foreign keys that refer to the step's table. */
static void
follow_in_children(FollowState *state, const DdlStep *step)
{
	foreach_ptr(TableDef, table, children_of(state->history, step->name))
	{
		TableDef child = *table;

		child.foreign_keys =
			step_apply_to_child(state->history->source, step, table, false);
		if (child.foreign_keys != NULL)
			track(state, child.name, &child);
	}
}

/* A change that leaves the definition as it is. */
static TableChange
change_of_rows(TableChangeKind kind, TableName name, const TableDef *table)
{
	return (TableChange){.kind = kind,
						 .name = name,
						 .before = table,
						 .after = table,
						 .origins = table ? unchanged_origins(table) : NULL};
}

/*
 * TRUNCATE of a MERGE table empties its parts.  Definitions do not list those,
 * so any MyISAM table may be one, if it has as many columns.
 */
static void
follow_truncate(FollowState *state, TableName name)
{
	const TableDef *table = tracked_table(state, name);
	List *parts = NIL;

	report(state, change_of_rows(TABLE_TRUNCATED, name, table));
	if (table != NULL && !table_has_engine(table, "mrg_myisam"))
		return;
	foreach_ptr(TableDef, part, tracked_tables(state))
		if (table_has_engine(part, "myisam") &&
			(table == NULL || table->ncolumns == part->ncolumns))
			parts = lappend(parts, part);
	if (parts == NIL ||
		!same_string(history_engine(state->history, name, state->at),
					 "mrg_myisam"))
		return;
	foreach_ptr(TableDef, part, parts)
		report(state, change_of_rows(TABLE_ALTERED, part->name, part))
			->rows_unknown = "a MERGE table was truncated";
}

/* REPAIR TABLE drops the rows that it cannot save.  InnoDB does not have it. */
static void
follow_repair(FollowState *state, TableName name)
{
	const TableDef *table = tracked_table(state, name);

	if (table != NULL && !table_has_engine(table, "innodb"))
		report(state, change_of_rows(TABLE_ALTERED, name, table))
			->rows_unknown = "it was repaired";
}

static void
follow_database(FollowState *state, const DdlStep *step)
{
	if (step->kind == DDL_STEP_CREATE_DATABASE && step->conditional)
		return;
	track_database_charset(state->history, step->name.database,
						   step_database_charset(state->history->source, step));
	if (step->kind != DDL_STEP_DROP_DATABASE)
		return;
	state->outcome->dropped_database = step->name.database;
	foreach_ptr(TableDef, table, tracked_tables(state))
		if (step_touches(step, table->name))
			follow_drop(state, table->name);
}

static void
follow_step(FollowState *state, const DdlStep *step, const char *why_opaque)
{
	if (step->kind != DDL_STEP_RENAME)
		report_renames(state);
	switch (step->kind)
	{
		case DDL_STEP_CREATE:
		case DDL_STEP_CREATE_LIKE:
		case DDL_STEP_CREATE_UNSEEN:
			follow_create(state, step);
			break;
		case DDL_STEP_CREATE_TEMPORARY:
			break;
		case DDL_STEP_ALTER:
			follow_alter(state, step);
			follow_in_children(state, step);
			break;
		case DDL_STEP_RENAME:
			follow_rename(state, step);
			follow_in_children(state, step);
			break;
		case DDL_STEP_TRUNCATE:
			follow_truncate(state, step->name);
			break;
		case DDL_STEP_REPAIR:
			follow_repair(state, step->name);
			break;
		case DDL_STEP_DROP:
			follow_drop(state, step->name);
			break;
		case DDL_STEP_OPAQUE:
			follow_opaque(state, step, why_opaque);
			break;
		case DDL_STEP_CREATE_DATABASE:
		case DDL_STEP_ALTER_DATABASE:
		case DDL_STEP_DROP_DATABASE:
			follow_database(state, step);
			break;
	}
}

/* Raises an error if the step disproves the option assume_no_ddl. */
static void
check_assumption(FollowState *state, const DdlStep *step)
{
	foreach_ptr(TableDef, table, tracked_tables(state))
	{
		const Position *until =
			history_tracked(state->history, table->name, state->at)
				->assumed_until;

		if (until != NULL && step_touches(step, table->name) &&
			position_compare(state->at, until) < 0)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("option \"assume_no_ddl\" is set, but the log has "
						   "DDL on table %s",
						   table_name_label(table->name)),
					errdetail("The statement is %s.", printable(state->label)),
					errhint("Leave the option out."));
	}
}

/* A server that ignores case logs rows under the name in lower case. */
static void
check_letter_case(FollowState *state, const DdlStep *step)
{
	SchemaHistory *history = state->history;
	TableName lower = {
		asc_tolower(step->name.database, strlen(step->name.database)),
		asc_tolower(step->name.table, strlen(step->name.table))};

	if (table_name_equal(lower, step->name) ||
		tracked_table(state, lower) == NULL)
		return;
	ddl_log_visit(&history->log, state->at);
	files_check_case(&history->log, step, lower,
					 ddl_log_seek(&history->log, state->at));
}

/*
 * Returns false for a step on a temporary table.  This runs for all steps
 * before any is applied, since it also takes up supplied definitions, and those
 * describe tables as they were before the statement.
 */
static bool
prepare_step(FollowState *state, const DdlStep *step)
{
	SchemaHistory *history = state->history;
	bool matters =
		step->name.table == NULL || history_wants(history, step->name) ||
		(step->kind == DDL_STEP_RENAME && history_wants(history, step->other));

	if (step->kind == DDL_STEP_CREATE_TEMPORARY)
		return false;
	if (step->name.table != NULL && !source_has_server(history->source))
		check_letter_case(state, step);
	if (step->name.table != NULL && !step_creates_table(step))
		matters |= tracked_table(state, step->name) != NULL;
	if (matters && step->ddl->statement.thread_specific &&
		step->kind != DDL_STEP_DROP)
	{
		ddl_log_visit(&history->log, state->at);
		if (ddl_log_is_temporary(&history->log, step))
			return false;
	}
	if (matters && state->statement.kind == DDL_RENAME_TABLES &&
		session_renamed_temporary(history, step, state->at))
		return false;
	if (history->assume_no_ddl)
		check_assumption(state, step);
	return true;
}

/* "failure" is NULL if the statement was parsed whole. */
static void
follow_ddl(FollowState *state, const LoggedDdl *ddl, const Failure *failure)
{
	SchemaHistory *history = state->history;
	const char *why_opaque =
		failure ? psprintf("is not understood: %s", failure->message)
				: "failed part-way";
	List *steps = NIL;

	state->label = logged_ddl_label(history->source, ddl);
	foreach_ptr(DdlStep, step,
				logged_ddl_steps(history->source, ddl, &state->statement,
								 failure == NULL))
		if (prepare_step(state, step))
			steps = lappend(steps, step);
	if (steps == NIL)
		return;

	state->outcome->effect =
		state->statement.kind == DDL_CREATE_SELECT ? EFFECT_WRITE : EFFECT_DDL;
	state->outcome->text =
		logged_ddl_text(history->source, &ddl->statement, SIZE_MAX);
	history->followed = *state->at;
	history->followed_ddl = state->outcome->text;
	foreach_ptr(DdlStep, step, steps)
		follow_step(state, step, why_opaque);
	report_renames(state);
}

const StatementOutcome *
history_follow(SchemaHistory *history, const LoggedStatement *logged,
			   const Position *at)
{
	LoggedDdl ddl = {*logged, at->file, at->pos};
	FollowState state = {.history = history, .at = at};
	Failure failure;
	MemoryContext old;
	bool parsed;

	/* The previous statement's text is about to be freed. */
	history->followed_ddl = history_is_after_ddl(history, at) ? "" : NULL;
	MemoryContextReset(history->statement_context);
	old = MemoryContextSwitchTo(history->statement_context);
	state.outcome = palloc0(sizeof(StatementOutcome));
	state.outcome->text = "";

	parsed =
		logged_ddl_parse(history->source, logged, &state.statement, &failure);
	if (state.statement.kind == DDL_WRITE)
	{
		state.outcome->effect = EFFECT_WRITE;
		state.outcome->written_databases = statement_databases(logged);
		state.outcome->text =
			logged_ddl_text(history->source, logged, WRITE_TEXT_LIMIT);
	}
	else if (state.statement.kind != DDL_NONE)
		follow_ddl(&state, &ddl, parsed ? NULL : &failure);
	MemoryContextSwitchTo(old);
	return state.outcome;
}

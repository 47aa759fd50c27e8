/*
 * follow.c
 *		Applies a statement that the reader passes to the definitions it holds.
 *
 * No statement stops the reader.  One that is not understood, or that cannot
 * have run on the definition held, costs only that definition: it is learned
 * again as it is after the statement, and the table's rows count as unknown.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/glue.h"
#include "history/internal.h"

/* A write is only ever shown in a message, and may be a gigabyte long. */
#define WRITE_TEXT_LIMIT 1000

typedef struct Following
{
	SchemaHistory *history;
	const Position *at;
	const char *blame;
	StatementOutcome *outcome;
	List *renames; /* TableChanges, net of one another, not yet reported */
} Following;

static TableChange *
report(Following *following, TableChangeKind kind, TableName name,
	   const TableDef *before, const TableDef *after)
{
	TableChange *change = palloc(sizeof(TableChange));

	*change = (TableChange){.kind = kind,
							.name = table_name_copy(name),
							.before = before,
							.after = after};
	if (history_wants(following->history, name))
		following->outcome->changes =
			lappend(following->outcome->changes, change);
	return change;
}

static const TableDef *
held_table(Following *following, TableName name)
{
	HeldTable *held = history_held(following->history, name, following->at);

	return held ? held->table : NULL;
}

static const TableDef *
hold(Following *following, TableName name, const TableDef *table)
{
	return history_hold(following->history, name, table, following->at,
						ORIGIN_DDL);
}

/* A scan can wait with this until the table's next row. */
static const TableDef *
relearn(Following *following, TableName name)
{
	SchemaHistory *history = following->history;

	hold(following, name, NULL);
	if (!history->keeps_entries || !history_wants(history, name))
		return NULL;
	return history_lookup(history, name, following->at, NULL);
}

static CharsetSpec
database_charset(Following *following, const DdlStep *step,
				 const DdlStatement *statement)
{
	if (!inherits_charset(statement))
		return (CharsetSpec){NULL, NULL};
	return learn_database_charset(following->history, step->name.database,
								  following->at);
}

/* What a rewind lost before this statement, it may know after it. */
static const TableDef *
completed(Following *following, const TableDef *before, const TableDef *after)
{
	after = table_blamed(after, following->blame);
	if (table_has_unknown(after, UNKNOWN_TO_READ) ||
		(before != NULL && following->history->keeps_entries &&
		 table_has_unknown(before, UNKNOWN_ANY)))
		return learn_more(following->history, after, following->at);
	return after;
}

static const TableDef *
created_table(Following *following, const DdlStep *step)
{
	const TableDef *table = NULL;
	DdlStatement statement;
	Failure failure;

	if (step->kind == DDL_STEP_CREATE_LIKE)
	{
		SchemaHistory *history = following->history;
		bool was_held = held_table(following, step->other) != NULL;

		table = history_lookup(history, step->other, following->at, NULL);
		if (!was_held && !history_wants(history, step->other))
			history_forget(history, step->other);
		return table ? table_create_like(context_arena(CurrentMemoryContext),
										 step->name, table)
					 : NULL;
	}
	if (step->kind == DDL_STEP_CREATE &&
		step_parse(following->history->source, step, &statement, &failure))
		table = table_create(&statement,
							 database_charset(following, step, &statement),
							 &failure);
	return table ? completed(following, NULL, table) : NULL;
}

static void
follow_create(Following *following, const DdlStep *step,
			  const DdlStatement *statement)
{
	const TableDef *table = NULL;
	TableChange *change;

	if (step->conditional && held_table(following, step->name) != NULL)
		return;
	if (!history_wants(following->history, step->name) ||
		statement->kind == DDL_CREATE_SEQUENCE)
	{
		hold(following, step->name, NULL);
		return;
	}

	if (!step->conditional)
		table = created_table(following, step);
	table = table ? hold(following, step->name, table)
				  : relearn(following, step->name);
	change = report(following, TABLE_CREATED, step->name, NULL, table);
	if (statement->kind == DDL_CREATE_SELECT)
		change->rows_unknown = "its rows were logged as a statement";
	else if (statement->kind == DDL_ALTER_TABLE)
		change->rows_unknown = "it was made of a partition";
	else if (step->conditional)
		change->rows_unknown = "the log does not say whether it was new";
}

static void
follow_opaque(Following *following, TableName name, const char *why)
{
	const TableDef *before = held_table(following, name);

	report(following, TABLE_ALTERED, name, before, relearn(following, name))
		->rows_unknown = psprintf("%s %s", following->blame, why);
}

static const char *
rows_replaced(const DdlStatement *statement)
{
	for (int i = 0; i < statement->nclauses; i++)
		if (statement->clauses[i].kind == CLAUSE_REPLACE_ROWS)
			return statement->clauses[i].name;
	return NULL;
}

/* Then its cascades, which most servers do not log, were not applied. */
static bool
drops_unknown_foreign_key(const DdlStatement *statement, const HeldTable *held)
{
	const TableDef *table = held->table;

	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];
		bool surely_drops =
			clause->kind == CLAUSE_DROP_FOREIGN_KEY && !clause->conditional;
		bool may_drop = clause->kind == CLAUSE_DROP_FOREIGN_KEY ||
						clause->kind == CLAUSE_DROP_CONSTRAINT;
		int k = 0;

		if (!surely_drops && !(may_drop && held->keys_lost))
			continue;
		while (k < table->nforeign_keys &&
			   !name_equal(table->foreign_keys[k].name, clause->name))
			k++;
		if (k == table->nforeign_keys)
			return true;
	}
	return false;
}

static void
follow_alter(Following *following, const DdlStep *step)
{
	const TableDef *before = held_table(following, step->name);
	TableChange applied = {0};
	TableChange *change;
	DdlStatement statement;
	Failure failure;

	if (before == NULL && !history_wants(following->history, step->name))
		return;
	if (!step_parse(following->history->source, step, &statement, &failure))
		raise_failure(&failure);
	if (before == NULL)
	{
		report(following, TABLE_ALTERED, step->name, NULL, NULL)->rows_unknown =
			rows_replaced(&statement);
		return;
	}

	if (!table_alter(&statement, before,
					 database_charset(following, step, &statement), &applied,
					 &failure))
	{
		follow_opaque(following, step->name,
					  psprintf("could not be followed: %s", failure.message));
		return;
	}
	if (applied.rows_unknown == NULL && following->history->keeps_entries &&
		drops_unknown_foreign_key(
			&statement,
			history_held(following->history, step->name, following->at)))
		applied.rows_unknown =
			"it had a foreign key that the log no longer shows";
	change = report(following, TABLE_ALTERED, step->name, before,
					hold(following, step->name,
						 completed(following, before, applied.after)));
	change->origins = applied.origins;
	change->rows_unknown = applied.rows_unknown;
}

/* The names of the held tables; with a database, only of those in it. */
static List *
held_names(SchemaHistory *history, const char *database)
{
	HASH_SEQ_STATUS status;
	List *names = NIL;
	HeldTable *held;

	hash_seq_init(&status, history->tables);
	while ((held = hash_seq_search(&status)) != NULL)
	{
		TableName *name;

		if (held->table == NULL ||
			(database != NULL && strcmp(held->name.database, database) != 0))
			continue;
		name = palloc(sizeof(TableName));
		*name = table_name_copy(held->name);
		names = lappend(names, name);
	}
	return names;
}

static void
follow_drop(Following *following, TableName name)
{
	const TableDef *before = held_table(following, name);

	hold(following, name, NULL);
	report(following, TABLE_DROPPED, name, before, NULL);
}

/* A statement that failed on some of its tables may have removed this one. */
static bool
is_gone(Following *following, const DdlStep *step)
{
	SchemaHistory *history = following->history;
	Finding finding;

	if (step->ddl->statement.error_code == 0 ||
		!history_wants(history, step->name))
		return false;
	finding = learn_definition(history, step->name, following->at, NULL);
	return finding.table == NULL && finding.obstacle.absent;
}

static void
follow_opaque_step(Following *following, const DdlStep *step, const char *why)
{
	ListCell *cell;

	if (step->name.table == NULL)
		foreach(cell, held_names(following->history, NULL))
			follow_opaque(following, *(TableName *) lfirst(cell), why);
	else if (is_gone(following, step))
		follow_drop(following, step->name);
	else
		follow_opaque(following, step->name, why);
}

static void
follow_rename(Following *following, const DdlStep *step)
{
	const TableDef *table = held_table(following, step->name);
	TableChange *change = NULL;
	ListCell *cell;

	/* It would have failed if there had been a table to rename. */
	if (step->conditional && table == NULL &&
		held_table(following, step->other) != NULL)
		return;

	foreach(cell, following->renames)
		if (table_name_equal(((TableChange *) lfirst(cell))->new_name,
							 step->name))
			change = lfirst(cell);
	if (change == NULL)
	{
		change = palloc(sizeof(TableChange));
		*change = (TableChange){
			.kind = TABLE_RENAMED, .name = step->name, .before = table};
		following->renames = lappend(following->renames, change);
	}
	change->new_name = step->other;

	hold(following, step->name, NULL);
	hold(following, step->other,
		 table ? table_rename(context_arena(CurrentMemoryContext), table,
							  step->other)
			   : NULL);
}

static const ColumnOrigin *
unchanged_origins(const TableDef *table)
{
	ColumnOrigin *origins = palloc0(table->ncolumns * sizeof(ColumnOrigin));

	for (int i = 0; i < table->ncolumns; i++)
		origins[i].old_column = i;
	return origins;
}

static void
report_renames(Following *following)
{
	SchemaHistory *history = following->history;
	ListCell *cell;

	foreach(cell, following->renames)
	{
		TableChange *change = lfirst(cell);

		if (table_name_equal(change->name, change->new_name) ||
			(!history_wants(history, change->name) &&
			 !history_wants(history, change->new_name)))
			continue;
		change->after = held_table(following, change->new_name);
		if (change->before != NULL && change->after != NULL)
			change->origins = unchanged_origins(change->after);
		following->outcome->changes =
			lappend(following->outcome->changes, change);

		/* With nothing stored, the next reader would take the supplied one. */
		if (change->after == NULL && supplied_covers(history, change->new_name))
			relearn(following, change->new_name);
	}
	following->renames = NIL;
}

/* The server keeps foreign keys pointing at a parent that is renamed. */
static void
follow_parent(Following *following, const DdlStep *step)
{
	SchemaHistory *history = following->history;
	HASH_SEQ_STATUS status;
	List *children = NIL;
	HeldTable *held;
	ListCell *cell;

	hash_seq_init(&status, history->tables);
	while ((held = hash_seq_search(&status)) != NULL)
		if (held->table != NULL && held->table->nforeign_keys > 0)
			children = lappend(children, unconstify(TableDef *, held->table));

	foreach(cell, children)
	{
		TableDef child = *(TableDef *) lfirst(cell);

		child.foreign_keys =
			foreign_keys_after(history->source, &child, step, false);
		if (child.foreign_keys != NULL)
			hold(following, child.name, &child);
	}
}

static void
follow_database(Following *following, const DdlStep *step)
{
	SchemaHistory *history = following->history;
	const char *database = step->name.database;
	ListCell *cell;

	if (step->kind == DDL_STEP_CREATE_DATABASE && step->conditional)
		return;
	note_database_charset(history, database,
						  charset_set_by(history->source, step));
	if (step->kind == DDL_STEP_DROP_DATABASE)
		foreach(cell, held_names(history, database))
			follow_drop(following, *(TableName *) lfirst(cell));
}

static void
follow_step(Following *following, const DdlStep *step,
			const DdlStatement *statement, const char *why_opaque)
{
	const TableDef *table;

	if (step->kind != DDL_STEP_RENAME)
		report_renames(following);
	switch (step->kind)
	{
		case DDL_STEP_CREATE:
		case DDL_STEP_CREATE_LIKE:
		case DDL_STEP_CREATE_UNSEEN:
			follow_create(following, step, statement);
			break;
		case DDL_STEP_CREATE_TEMPORARY:
			break;
		case DDL_STEP_ALTER:
			follow_alter(following, step);
			follow_parent(following, step);
			break;
		case DDL_STEP_RENAME:
			follow_rename(following, step);
			follow_parent(following, step);
			break;
		case DDL_STEP_TRUNCATE:
			table = held_table(following, step->name);
			report(following, TABLE_TRUNCATED, step->name, table, table)
				->origins = table ? unchanged_origins(table) : NULL;
			break;
		case DDL_STEP_DROP:
			follow_drop(following, step->name);
			break;
		case DDL_STEP_OPAQUE:
			follow_opaque_step(following, step, why_opaque);
			break;
		case DDL_STEP_CREATE_DATABASE:
		case DDL_STEP_ALTER_DATABASE:
			follow_database(following, step);
			break;
		case DDL_STEP_DROP_DATABASE:
			follow_database(following, step);
			following->outcome->dropped_database = step->name.database;
			break;
	}
}

static void
check_assumption(Following *following, const DdlStep *step)
{
	ListCell *cell;

	foreach(cell, held_names(following->history, NULL))
	{
		TableName name = *(TableName *) lfirst(cell);
		HeldTable *held = history_held(following->history, name, following->at);

		if (held->assumed_until != NULL && step_touches(step, name) &&
			position_compare(following->at, held->assumed_until) < 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("option \"assume_no_ddl\" is set, but the log has "
					   "DDL on table %s",
					   table_name_label(name)),
				errdetail("The statement is %s.", printable(following->blame)),
				errhint("Leave the option out."));
	}
}

/*
 * Prepares for a step while the reader is still before its statement, which is
 * where supplied definitions hold.  False if the step is to be ignored.
 */
static bool
prepare_step(Following *following, const DdlStep *step)
{
	SchemaHistory *history = following->history;
	bool matters =
		step->name.table == NULL || history_wants(history, step->name) ||
		(step->kind == DDL_STEP_RENAME && history_wants(history, step->other));

	if (step->kind == DDL_STEP_CREATE_TEMPORARY)
		return false;
	if (step->name.table != NULL && !step_creates_table(step))
		matters |= held_table(following, step->name) != NULL;
	if (matters && step->ddl->statement.thread_specific &&
		step->kind != DDL_STEP_DROP)
	{
		ddl_log_visit(&history->log, following->at);
		if (ddl_log_is_temporary(&history->log, step))
			return false;
	}
	if (history->assume_no_ddl)
		check_assumption(following, step);
	return true;
}

static void
follow_ddl(Following *following, const LoggedDdl *ddl,
		   const DdlStatement *statement, const Failure *failure)
{
	SchemaHistory *history = following->history;
	List *steps =
		logged_ddl_steps(history->source, ddl, statement, failure == NULL);
	const char *why_opaque =
		failure ? psprintf("is not understood: %s", failure->message)
				: "failed part-way";
	ListCell *cell;

	following->blame = logged_ddl_blame(history->source, ddl);
	foreach(cell, steps)
		if (!prepare_step(following, lfirst(cell)))
			steps = foreach_delete_current(steps, cell);
	if (steps == NIL)
		return;

	following->outcome->effect =
		statement->kind == DDL_CREATE_SELECT ? EFFECT_WRITE : EFFECT_DDL;
	following->outcome->text =
		logged_ddl_text(history->source, &ddl->statement, SIZE_MAX);
	history->followed = *following->at;
	history->followed_ddl = following->outcome->text;
	foreach(cell, steps)
		follow_step(following, lfirst(cell), statement, why_opaque);
	report_renames(following);
}

const StatementOutcome *
history_follow(SchemaHistory *history, const LoggedStatement *logged,
			   const Position *at)
{
	LoggedDdl ddl = {*logged, at->file, at->pos};
	Following following = {.history = history, .at = at};
	bool same_transaction = history_place(history, at).passed;
	DdlStatement statement;
	Failure failure;
	MemoryContext old;
	bool parsed;

	history->followed_ddl = same_transaction ? "" : NULL;
	MemoryContextReset(history->statement_context);
	old = MemoryContextSwitchTo(history->statement_context);
	following.outcome = palloc0(sizeof(StatementOutcome));
	following.outcome->text = "";

	parsed = logged_ddl_parse(history->source, logged, &statement, &failure);
	if (statement.kind == DDL_WRITE)
	{
		following.outcome->effect = EFFECT_WRITE;
		following.outcome->text =
			logged_ddl_text(history->source, logged, WRITE_TEXT_LIMIT);
	}
	else if (statement.kind != DDL_NONE)
		follow_ddl(&following, &ddl, &statement, parsed ? NULL : &failure);
	MemoryContextSwitchTo(old);
	return following.outcome;
}

/*
 * column_names.c
 *		Follows the names of columns through ALTER TABLE, forward and backward.
 *
 * An online schema change renames a column in a second table, which then takes
 * the first one's name.  So the statements that count for a table are those on
 * its name, and those on any table that was renamed to it.
 */
#include "postgres.h"

#include "history/internal.h"

/* What one clause does to a name.  NULL stands for no column. */
typedef struct NameChange
{
	const char *from;
	const char *to;
} NameChange;

/* The NameChanges of an ALTER TABLE, which all take effect at once. */
static List *
name_changes(Source *source, const DdlStep *step)
{
	List *changes = NIL;
	DdlStatement statement;
	Failure failure;

	if (step->kind != DDL_STEP_ALTER ||
		!step_parse(source, step, &statement, &failure))
		return NIL;
	for (int i = 0; i < statement.nclauses; i++)
	{
		const AlterClause *clause = &statement.clauses[i];
		NameChange change = {clause->name, NULL};

		if (clause->kind == CLAUSE_ADD_COLUMN)
			change = (NameChange){NULL, clause->column->column.name};
		else if (clause->kind == CLAUSE_CHANGE_COLUMN)
			change.to = clause->column->column.name;
		else if (clause->kind == CLAUSE_RENAME_COLUMN)
			change.to = clause->new_name;
		else if (clause->kind != CLAUSE_DROP_COLUMN)
			continue;
		change.from = change.from ? pstrdup(change.from) : NULL;
		change.to = change.to ? pstrdup(change.to) : NULL;
		changes = lappend(changes,
						  arena_copy(current_arena(), &change, sizeof(change)));
	}
	return changes;
}

static bool
is_name(const char *name, const char *other)
{
	return name != NULL && other != NULL && name_equal(name, other);
}

/* The change that takes the name from a column, or NULL. */
static const NameChange *
change_from(List *changes, const char *name)
{
	foreach_ptr(NameChange, change, changes)
		if (is_name(change->from, name))
			return change;
	return NULL;
}

/* The change that gives the name to a column, or NULL. */
static const NameChange *
change_to(List *changes, const char *name)
{
	foreach_ptr(NameChange, change, changes)
		if (is_name(change->to, name))
			return change;
	return NULL;
}

/*
 * Walks back from the step "next" to "since", and returns the ALTER steps that
 * shaped the table, newest first.  Sets *table to its name at "since".
 *
 * A table that the reader does not want may have been altered before "since"
 * and swapped in after it.  Such a table is followed back to its creation.
 */
static List *
earlier_alters(SchemaHistory *history, TableName *table, const DdlStep *next,
			   const Position *since)
{
	DdlLog *log = &history->log;
	TableName name = *table;
	List *steps = NIL;

	for (;;)
	{
		bool is_bounded = since != NULL && table_name_equal(name, *table);

		next = is_bounded ? ddl_log_previous_on(log, name, next)
						  : ddl_log_search_previous(log, name, next);
		if (next == NULL || (is_bounded && step_precedes(next, since)))
			return steps;
		if (next->name.table == NULL || !step_touches(next, name) ||
			ddl_log_is_temporary(log, next))
			continue;

		if (next->kind == DDL_STEP_ALTER)
			steps = lappend(steps, unconstify(DdlStep *, next));
		else if (step_creates_table(next) && !next->conditional)
			name = *table;
		else if (next->kind == DDL_STEP_RENAME &&
				 table_name_equal(next->other, name))
		{
			name = next->name;
			if (history_wants(history, name))
				*table = name;
		}
	}
}

static List *
add_alias(List *aliases, TableName table, const char *former,
		  const char *current)
{
	ColumnAlias alias = {table, former, current};

	return lappend(aliases, arena_copy(current_arena(), &alias, sizeof(alias)));
}

/* A name is an alias from when a column loses it until another is given it. */
static List *
aliases_after(List *aliases, TableName table, List *changes)
{
	List *after = NIL;

	foreach_ptr(ColumnAlias, alias, aliases)
	{
		const NameChange *change = change_from(changes, alias->current);

		if (change_to(changes, alias->former) == NULL)
			after = add_alias(after, table, alias->former,
							  change ? change->to : alias->current);
	}
	foreach_ptr(NameChange, change, changes)
		if (change->from != NULL && change_to(changes, change->from) == NULL)
			after = add_alias(after, table, change->from, change->to);
	return after;
}

static List *
aliases_at(SchemaHistory *history, TableName table, LogPoint point,
		   const Position *since, List *aliases)
{
	TableName old_name = table;
	List *result = NIL;
	List *steps;

	if (since != NULL)
		ddl_log_visit(&history->log, since);
	steps = earlier_alters(history, &old_name,
						   step_after(&history->log, &point), since);

	foreach_ptr(ColumnAlias, alias, aliases)
		if (table_name_equal(alias->table, old_name))
			result = add_alias(result, table, alias->former, alias->current);
	for (int i = list_length(steps) - 1; i >= 0; i--)
		result = aliases_after(
			result, table, name_changes(history->source, list_nth(steps, i)));
	return result;
}

List *
history_column_aliases(SchemaHistory *history, TableName table,
					   const Position *at, const Position *since, List *aliases)
{
	return aliases_at(history, table, history_visit(history, at), since,
					  aliases);
}

List *
history_aliases_before_ddl(SchemaHistory *history, TableName table,
						   const Position *at, const Position *since,
						   List *aliases)
{
	ddl_log_visit(&history->log, at);
	return aliases_at(history, table, (LogPoint){.at = *at}, since, aliases);
}

static bool
drops_a_column(List *changes)
{
	foreach_ptr(NameChange, change, changes)
		if (change->to == NULL)
			return true;
	return false;
}

/* Undoes aliases_after(), for the aliases that surely held before. */
static List *
aliases_before(List *aliases, TableName table, List *changes)
{
	List *before = NIL;

	foreach_ptr(ColumnAlias, alias, aliases)
	{
		const NameChange *change = change_to(changes, alias->current);

		if (change_from(changes, alias->former) == NULL &&
			(alias->current != NULL || !drops_a_column(changes)))
			before = add_alias(before, table, alias->former,
							   change ? change->from : alias->current);
	}
	return before;
}

List *
history_rewind_aliases(SchemaHistory *history, TableName table,
					   const Position *at, const Position *since, List *aliases)
{
	LogPoint point = history_visit(history, since);
	TableName old_name = table;
	List *result = NIL;
	List *steps;

	ddl_log_visit(&history->log, at);
	steps = earlier_alters(history, &old_name,
						   step_after(&history->log, &point), at);

	foreach_ptr(ColumnAlias, alias, aliases)
		if (table_name_equal(alias->table, table))
			result = add_alias(result, old_name, alias->former, alias->current);
	foreach_ptr(DdlStep, step, steps)
		result = aliases_before(result, old_name,
								name_changes(history->source, step));
	return result;
}

/*
 * Undoes the steps, given newest first, for the column that the oldest of them
 * names "column".  Returns NULL if that column was added, or if there is none.
 */
static const char *
undo_renames(Source *source, List *steps, const char *column)
{
	const char *name = NULL;

	foreach_ptr(DdlStep, step, steps)
	{
		List *changes = name_changes(source, step);
		const NameChange *change = change_to(changes, column);

		if (change != NULL || (change = change_to(changes, name)) != NULL)
			name = change->from;
	}
	return name;
}

const char *
history_earlier_column_name(SchemaHistory *history, TableName table,
							const char *column, const Position *at)
{
	DdlLog *log = &history->log;
	LogPoint point = history_visit(history, at);
	List *newest_first = NIL;
	const char *name;

	/* First follow this very table, whatever it is renamed to. */
	ddl_log_extend(log);
	foreach_ptr(DdlStep, step,
				trace_later_ddl(log, table, step_after(log, &point)).steps)
		newest_first = lcons(step, newest_first);
	name = undo_renames(history->source, newest_first, column);
	if (name != NULL)
		return name;

	/* Then try the table that has its name in the end. */
	return undo_renames(history->source,
						earlier_alters(history, &table, NULL, &point.at),
						column);
}

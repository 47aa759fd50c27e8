/*
 * apply.c
 *		The forward interpreter of DDL: what one step makes of a definition.
 *
 * A reader that follows the log and a replay of older DDL both come here.  They
 * differ only in how they look up the state before the step.
 */
#include "postgres.h"

#include "history/step.h"
#include "schema/charsets.h"

bool
step_apply(const StepContext *context, const DdlStep *step,
		   const TableDef *before, TableChange *change, Failure *failure)
{
	CharsetSpec database = {NULL, NULL};
	DdlStatement statement;

	Assert(step_creates_table(step) == (before == NULL));
	*change = (TableChange){.kind = before ? TABLE_RENAMED : TABLE_CREATED,
							.name = step->name};
	if (step->kind == DDL_STEP_RENAME)
		change->after = table_rename(current_arena(), before, step->other);
	else if (step->kind == DDL_STEP_CREATE_LIKE)
	{
		const TableDef *model = context->find_model(context->arg, step);

		if (model == NULL)
			return fail(failure, FAILURE_UNSUPPORTED, "its model is not known");
		change->after = table_create_like(current_arena(), step->name, model);
	}
	else if (step->kind == DDL_STEP_CREATE_UNSEEN)
		return fail(failure, FAILURE_UNSUPPORTED, "it lists no columns");
	else
	{
		if (!step_parse(context->source, step, &statement, failure))
			return false;
		if (inherits_charset(&statement))
			database = context->find_database_charset(context->arg, step);
		if (before == NULL)
			change->after = table_create(&statement, database, failure);
		else if (!table_alter(&statement, before, database, change, failure))
			return false;
		if (change->after != NULL)
			change->after = table_blame_unknown(
				change->after, logged_ddl_label(context->source, step->ddl));
	}
	return change->after != NULL;
}

/* A column's name after an ALTER TABLE, or with "undo" its name before. */
static const char *
renamed_column(const DdlStatement *statement, const char *name, bool undo)
{
	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];
		const char *new_name = clause->new_name;

		if (clause->kind == CLAUSE_CHANGE_COLUMN)
			new_name = clause->column->column.name;
		else if (clause->kind != CLAUSE_RENAME_COLUMN)
			continue;
		if (name_equal(name, undo ? new_name : clause->name))
			return undo ? clause->name : new_name;
	}
	return name;
}

/* Returns whether the step renamed any column that the key refers to. */
static bool
rename_parent_columns(Source *source, ForeignKeyDef *key, const DdlStep *step,
					  bool undo)
{
	const char **names = palloc(key->ncolumns * sizeof(char *));
	bool changed = false;
	DdlStatement statement;
	Failure failure;

	if (key->parent_columns == NULL ||
		!step_parse(source, step, &statement, &failure))
		return false;
	for (int i = 0; i < key->ncolumns; i++)
	{
		names[i] = renamed_column(&statement, key->parent_columns[i], undo);
		changed |= strcmp(names[i], key->parent_columns[i]) != 0;
	}
	key->parent_columns = names;
	return changed;
}

ForeignKeyDef *
step_apply_to_child(Source *source, const DdlStep *step, const TableDef *child,
					bool undo)
{
	bool renames = step->kind == DDL_STEP_RENAME;
	TableName parent = renames && undo ? step->other : step->name;
	ForeignKeyDef *keys = NULL;
	bool changed = false;

	/* table_alter() has already updated a table's references to itself. */
	if (!renames && (step->kind != DDL_STEP_ALTER ||
					 (!undo && table_name_equal(child->name, step->name))))
		return NULL;
	for (int k = 0; k < child->nforeign_keys; k++)
	{
		if (!table_name_equal(child->foreign_keys[k].parent, parent))
			continue;
		if (keys == NULL)
			keys = arena_copy(current_arena(), child->foreign_keys,
							  child->nforeign_keys * sizeof(ForeignKeyDef));
		if (renames)
			keys[k].parent = undo ? step->name : step->other;
		changed |=
			renames || rename_parent_columns(source, &keys[k], step, undo);
	}
	return changed ? keys : NULL;
}

CharsetSpec
step_database_charset(Source *source, const DdlStep *step)
{
	CharsetSpec inherited = {NULL, NULL};
	DdlStatement statement;
	Failure failure;

	if (step->kind == DDL_STEP_DROP_DATABASE ||
		!step_parse(source, step, &statement, &failure))
		return inherited;
	if (step->kind == DDL_STEP_CREATE_DATABASE)
		inherited =
			collation_spec(source, step->ddl->statement.server_collation);
	return charset_resolve(&statement.context, statement.charset, inherited);
}

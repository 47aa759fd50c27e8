/*
 * parent.c
 *		What DDL on a parent table does to the foreign keys of its children.
 *
 * When a table or a column is renamed, the server rewrites the foreign keys
 *that refer to it.  The log has no statement on the children for that.
 */
#include "postgres.h"

#include "common/glue.h"
#include "history/step.h"

/* The name that an ALTER TABLE gave a column, or with "undo" took from it. */
static const char *
column_renamed(const DdlStatement *statement, const char *name, bool undo)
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

static bool
follow_parent_columns(Source *source, ForeignKeyDef *key, const DdlStep *step,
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
		names[i] = column_renamed(&statement, key->parent_columns[i], undo);
		changed |= strcmp(names[i], key->parent_columns[i]) != 0;
	}
	key->parent_columns = names;
	return changed;
}

ForeignKeyDef *
foreign_keys_after(Source *source, const TableDef *table, const DdlStep *step,
				   bool undo)
{
	bool renames = step->kind == DDL_STEP_RENAME;
	TableName parent = renames && undo ? step->other : step->name;
	ForeignKeyDef *keys = NULL;
	bool changed = false;

	/* An ALTER TABLE of the table itself sees to its own references. */
	if (!renames && (step->kind != DDL_STEP_ALTER ||
					 (!undo && table_name_equal(table->name, step->name))))
		return NULL;
	for (int k = 0; k < table->nforeign_keys; k++)
	{
		if (!table_name_equal(table->foreign_keys[k].parent, parent))
			continue;
		if (keys == NULL)
			keys = arena_copy(context_arena(CurrentMemoryContext),
							  table->foreign_keys,
							  table->nforeign_keys * sizeof(ForeignKeyDef));
		if (renames)
			keys[k].parent = undo ? step->name : step->other;
		changed |=
			renames || follow_parent_columns(source, &keys[k], step, undo);
	}
	return changed ? keys : NULL;
}

/*
 * alter_rows.c
 *		What an ALTER TABLE did to the rows, as far as its text tells.
 */
#include "schema/edit.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "schema/column.h"
#include "schema/expression.h"

/* Not BLACKHOLE, MERGE or FEDERATED, whose rows are nowhere or elsewhere. */
static bool
engine_stores_rows(const char *engine)
{
	static const char *const engines[] = {"innodb", "myisam",  "aria",
										  "memory", "archive", "rocksdb"};

	for (size_t i = 0; i < COUNT_OF(engines); i++)
		if (engine != NULL && strcmp(engine, engines[i]) == 0)
			return true;
	return false;
}

static const char *
table_reason(const TableEdit *edit)
{
	const AlterClause *replace =
		find_clause(edit->statement, CLAUSE_REPLACE_ROWS);
	const char *old_engine = edit->before->engine;

	if (replace != NULL)
		return replace->name;
	if (edit->statement->ignore)
		return "ALTER IGNORE may have deleted or changed rows";
	if (find_clause(edit->statement, CLAUSE_ENGINE) &&
		!(engine_stores_rows(old_engine) &&
		  engine_stores_rows(edit->after->engine)))
		return "the storage engine was changed";
	return NULL;
}

/* Whether the server would have failed rather than change a value. */
static bool
is_strict(const TableEdit *edit)
{
	uint64_t mode = edit->statement->context.sql_mode;

	return (mode & SQL_MODE_STRICT_ALL_TABLES) ||
		   ((mode & SQL_MODE_STRICT_TRANS_TABLES) &&
			table_has_engine(edit->after, "innodb"));
}

static bool
same_collation(const TableColumn *a, const TableColumn *b)
{
	return a->collation == b->collation ||
		   (a->collation && b->collation &&
			strcmp(a->collation, b->collation) == 0);
}

static bool
was_touched(const TableEdit *edit, int index)
{
	const TableColumn *to = &edit->columns[index];
	const TableColumn *from =
		&edit->before->columns[edit->edited[index].old_column];

	if (edit->edited[index].spec != NULL || from->nullable != to->nullable)
		return true;
	return find_clause(edit->statement, CLAUSE_CONVERT_CHARSET) &&
		   (!same_collation(from, to) || (from->unknown & UNKNOWN_CHARSET));
}

/* Whether any expression gives the same result for both types. */
static bool
computes_alike(const TableColumn *from, const TableColumn *to)
{
	if (from->zerofill || to->zerofill)
		return false;
	if (column_is_integer(from) && column_is_integer(to))
		return from->is_unsigned == to->is_unsigned;
	if (column_is_string(from) && column_is_string(to))
		return same_collation(from, to);
	return from->type == to->type && from->scale == to->scale &&
		   same_collation(from, to) && from->nlabels == to->nlabels &&
		   (from->nlabels == 0 || from->labels == to->labels);
}

static const char *
column_reason(Arena arena, const TableColumn *column, const char *problem)
{
	size_t size = strlen(column->name) + strlen(problem) + 16;
	char *reason = arena_alloc(arena, size);

	(void) snprintf(reason, size, "column \"%s\" %s", column->name, problem);
	return reason;
}

static bool
same_default(const TableColumn *a, const TableColumn *b)
{
	return a->default_kind == b->default_kind &&
		   (a->default_kind != DEFAULT_CONSTANT ||
			same_cell(&a->default_value, &b->default_value));
}

static const char *
trace_column(const TableEdit *edit, int index, ColumnOrigin *origin)
{
	const DdlContext *context = &edit->statement->context;
	const TableColumn *to = &edit->columns[index];
	const TableColumn *from;

	origin->old_column = edit->edited[index].old_column;
	if (origin->old_column < 0)
	{
		origin->fill = column_fill(context, to);
		if (origin->fill.state != CELL_ABSENT || to->hidden)
			return NULL;
		return column_reason(
			edit->arena, to,
			"was added with values that the log does not hold");
	}
	if (to->hidden || !was_touched(edit, index))
		return NULL;
	from = &edit->before->columns[origin->old_column];
	origin->narrows = !retype_keeps_values(context, from, to, false);
	if (!retype_keeps_values(context, from, to, is_strict(edit)))
		return column_reason(
			edit->arena, to,
			"was changed in a way that can rewrite its values");
	return NULL;
}

/* Whether the statement changed what a generated column is computed from. */
static bool
base_has_changed(const TableEdit *edit, const ColumnOrigin *origins,
				 const TableColumn *generated)
{
	bool reads_defaults = generated->expression == NULL ||
						  expression_has_word(generated, "DEFAULT");

	for (int i = 0; i < edit->nedited; i++)
	{
		const TableColumn *to = &edit->columns[i];
		int old = origins[i].old_column;
		bool changed;

		/* A new column may take the place of one that the statement drops. */
		if (old < 0)
			changed = table_find_column(edit->before, to->name) >= 0;
		else
			changed = origins[i].rewritten ||
					  (was_touched(edit, i) &&
					   !computes_alike(&edit->before->columns[old], to)) ||
					  (reads_defaults &&
					   !same_default(&edit->before->columns[old], to));
		if (changed && !to->hidden && expression_may_use(generated, to->name))
			return true;
	}
	return false;
}

void
edit_trace_rows(const TableEdit *edit, TableChange *change)
{
	ColumnOrigin *origins =
		arena_alloc(edit->arena, edit->nedited * sizeof(ColumnOrigin));

	change->origins = origins;
	change->rows_unknown = table_reason(edit);
	change->replaces_rows =
		find_clause(edit->statement, CLAUSE_REPLACE_ROWS) != NULL;
	change->keeps_rows = change->rows_unknown == NULL;
	for (int i = 0; i < edit->nedited; i++)
	{
		const char *reason = trace_column(edit, i, &origins[i]);

		origins[i].rewritten = reason != NULL && origins[i].old_column >= 0;
		if (change->rows_unknown == NULL)
			change->rows_unknown = reason;
	}
	for (int i = 0; i < edit->nedited; i++)
	{
		const TableColumn *column = &edit->columns[i];

		if (!column->generated || origins[i].old_column < 0 ||
			!base_has_changed(edit, origins, column))
			continue;
		origins[i].rewritten = true;
		if (change->rows_unknown == NULL)
			change->rows_unknown = column_reason(
				edit->arena, column, "may be computed from a changed column");
	}
}

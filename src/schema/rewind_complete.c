/*
 * rewind_complete.c
 *		Holds a sketch against a definition from another source.
 *
 * A stored or replayed definition has what the sketch lost, but may have gaps
 * of its own, such as a label, that the sketch can fill.
 */
#include "schema/rewind.h"

static bool
has_same_columns(const TableDef *a, const TableDef *b)
{
	if (a->ncolumns != b->ncolumns)
		return false;
	for (int i = 0; i < a->ncolumns; i++)
		if (table_find_column(b, a->columns[i].name) != i)
			return false;
	return true;
}

bool
sketch_allows(const Sketch *sketch, const TableDef *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (!table->columns[i].hidden &&
			sketch_find_column(sketch, table->columns[i].name) < 0)
			return false;
	for (int i = 0; i < sketch->table.ncolumns; i++)
		if (!sketch->doubts[i].absent && !sketch->doubts[i].optional &&
			table_find_column(table, sketch->columns[i].name) < 0 &&
			!sketch->columns[i].hidden)
			return false;
	return true;
}

static void
complete_column(Arena arena, TableColumn *column, const TableColumn *known)
{
	if ((column->unknown & ~known->unknown) != 0 &&
		(known->unknown & ~UNKNOWN_DEFAULT) == 0)
	{
		TableColumn old = *column;

		*column = *known;
		column->nullable = old.nullable;
		if (old.nlabels != known->nlabels || (old.unknown & UNKNOWN_LABELS))
			return;
		known = arena_copy(arena, &old, sizeof(old));
	}
	if (column->nlabels > 0 && column->nlabels == known->nlabels &&
		!(known->unknown & UNKNOWN_LABELS))
	{
		Label *labels =
			arena_copy(arena, column->labels, column->nlabels * sizeof(Label));

		for (int i = 0; i < column->nlabels; i++)
			if (labels[i].text == NULL)
				labels[i] = known->labels[i];
		column->labels = labels;
	}
}

TableDef *
sketch_complete(const Sketch *sketch, const TableDef *table)
{
	const TableDef *rewound = sketch_table(sketch);
	TableDef *result = arena_copy(sketch->arena, table, sizeof(TableDef));
	TableColumn *columns = arena_copy(sketch->arena, table->columns,
									  table->ncolumns * sizeof(TableColumn));

	if (rewound != NULL && !sketch->keys_lost &&
		has_same_columns(rewound, table))
	{
		result->nkeys = rewound->nkeys;
		result->keys = rewound->keys;
		result->nforeign_keys = rewound->nforeign_keys;
		result->foreign_keys = rewound->foreign_keys;
	}
	if (table->charset == NULL)
	{
		result->charset = sketch->table.charset;
		result->collation = sketch->table.collation;
	}
	if (table->engine == NULL)
		result->engine = sketch->table.engine;

	for (int i = 0; i < table->ncolumns; i++)
	{
		int found = sketch_find_column(sketch, columns[i].name);

		if (found >= 0 && !sketch->doubts[found].type_lost &&
			!(columns[i].unknown & UNKNOWN_PLACE))
			complete_column(sketch->arena, &columns[i],
							&sketch->columns[found]);
	}
	result->columns = columns;
	return result;
}

/*
 * rewind_complete.c
 *		Validates and completes a definition with a PartialTable.
 *
 * A stored or replayed definition has the facts that rewinding lost.  It may
 * have gaps of its own, such as a label, that the rewound table can fill.
 */
#include <string.h>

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

static bool
are_known_to_differ(const char *a, const char *b)
{
	return a != NULL && b != NULL && strcmp(a, b) != 0;
}

bool
partial_agrees(const PartialTable *partial, const TableDef *table)
{
	if (are_known_to_differ(partial->table.engine, table->engine) ||
		are_known_to_differ(partial->table.charset, table->charset))
		return false;
	for (int i = 0; i < table->ncolumns; i++)
	{
		const TableColumn *column = &table->columns[i];
		int found = partial_find_column(partial, column->name);

		/* CONVERT TO leaves the type of an ENUM known, but not its charset. */
		if (found >= 0 && !partial->doubts[found].type_lost &&
			(column->nlabels == 0 || partial->table.charset != NULL) &&
			are_known_to_differ(partial->columns[found].charset,
								column->charset))
			return false;
	}
	return true;
}

bool
partial_allows(const PartialTable *partial, const TableDef *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (!table->columns[i].hidden &&
			partial_find_column(partial, table->columns[i].name) < 0)
			return false;
	for (int i = 0; i < partial->table.ncolumns; i++)
		if (!partial->doubts[i].absent && !partial->doubts[i].optional &&
			table_find_column(table, partial->columns[i].name) < 0 &&
			!partial->columns[i].hidden)
			return false;
	return partial_agrees(partial, table);
}

static void
complete_column(Arena arena, TableColumn *column, const TableColumn *known)
{
	if (column->expression == NULL)
	{
		column->expression = known->expression;
		column->expression_exact = known->expression_exact;
		column->stored |= known->stored;
	}
	column->zerofill |= known->zerofill;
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
partial_complete(const PartialTable *partial, const TableDef *table)
{
	const TableDef *rewound = partial_to_table(partial);
	TableDef *result = arena_copy(partial->arena, table, sizeof(TableDef));
	TableColumn *columns = arena_copy(partial->arena, table->columns,
									  table->ncolumns * sizeof(TableColumn));

	if (rewound != NULL && !partial->keys_lost &&
		has_same_columns(rewound, table))
	{
		result->nkeys = rewound->nkeys;
		result->keys = rewound->keys;
		result->nforeign_keys = rewound->nforeign_keys;
		result->foreign_keys = rewound->foreign_keys;
	}
	if (table->charset == NULL)
	{
		result->charset = partial->table.charset;
		result->collation = partial->table.collation;
	}
	if (table->engine == NULL)
		result->engine = partial->table.engine;

	for (int i = 0; i < table->ncolumns; i++)
	{
		int found = partial_find_column(partial, columns[i].name);

		if (found >= 0 && !partial->doubts[found].type_lost &&
			!(columns[i].unknown & UNKNOWN_PLACE))
			complete_column(partial->arena, &columns[i],
							&partial->columns[found]);
	}
	result->columns = columns;
	return result;
}

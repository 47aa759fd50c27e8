/*
 * selection.c
 *		Which tables of which server a reader wants.
 */
#include "postgres.h"

#include "feed/selection.h"

bool
is_selected(void *tables, TableName name)
{
	return patterns_match(tables, name);
}

void
selection_prepare(const Selection *selection)
{
	if (source_info(selection->source)->lower_case_table_names != 0)
		patterns_ignore_case(selection->tables);
}

SchemaHistory *
selection_history(const Selection *selection)
{
	return history_create(selection->source, selection->options, is_selected,
						  selection->tables);
}

List *
selection_current_tables(const Selection *selection)
{
	return history_current_tables(selection_history(selection));
}

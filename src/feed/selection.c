/*
 * selection.c
 *		Which tables of which server a reader wants.
 */
#include "postgres.h"

#include "feed/selection.h"

static bool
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

List *
selection_current_tables(const Selection *selection)
{
	return history_current_tables(
		history_create(selection->source, NIL, is_selected, selection->tables));
}

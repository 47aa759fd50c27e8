/*
 * scope.c
 *		Finding what a name in an expression stands for.
 */
#include "translate/translator.h"

void
scope_add_range(Translator *t, const char *alias, const char *qualifier,
				Input *input)
{
	Scope *scope = t->scope;

	scope->ranges = arena_extend(t->context->ddl.arena, scope->ranges,
								 scope->nranges, sizeof(Range));
	scope->ranges[scope->nranges++] = (Range){
		alias, qualifier, input, translator_alloc(t, input->ncolumns + 1)};
}

/* In this scope alone; NULL if the term is no column of it. */
InputColumn *
scope_find_column(const Scope *scope, const Term *term, Range **range)
{
	for (int i = 0; term->kind == TERM_COLUMN && i < scope->nranges; i++)
	{
		Input *input = scope->ranges[i].input;

		*range = &scope->ranges[i];
		if (term->table.table != NULL &&
			strcmp(term->table.table, (*range)->alias) != 0)
			continue;
		for (int j = 0; j < input->ncolumns; j++)
			if (name_equal(input->columns[j].name, term->name))
				return &input->columns[j];
	}
	return NULL;
}

/* In a view the servers qualify every column, so a bare name is an alias. */
const Term *
scope_find_alias(const Scope *scope, const Term *term)
{
	if (term->kind != TERM_COLUMN || term->table.table != NULL ||
		!scope->sees_aliases)
		return NULL;
	for (int i = 0; i < scope->select->items.count; i++)
	{
		const Term *item = scope->select->items.items[i];

		if (item->alias != NULL && name_equal(item->alias, term->name))
			return item;
	}
	return NULL;
}

static SqlValue
translate_alias(Translator *t, const Term *item)
{
	SqlValue value;

	t->scope->sees_aliases = false;
	value = translate_term(t, item);
	t->scope->sees_aliases = true;
	return value;
}

SqlValue
translate_column(Translator *t, const Term *term, bool is_item)
{
	const Term *item = scope_find_alias(t->scope, term);

	if (item != NULL)
		return translate_alias(t, item);
	for (Scope *scope = t->scope; scope != NULL; scope = scope->outer)
	{
		Range *range;
		InputColumn *column = scope_find_column(scope, term, &range);
		SqlValue value;

		if (column == NULL)
			continue;
		if (column->obstacle != NULL)
			return refuse(t, "column %s %s", column->name, column->obstacle);
		if (column->only_selectable && !is_item)
			return refuse(t, "it computes with %s, a quotient of another query",
						  column->name);
		column->is_used = true;
		value = column->value;
		value.sql = sql_format(t, "%s%s", range->qualifier, value.sql);
		if (!scope->sees_groups)
			return value;
		if (!range->is_determined[column - range->input->columns])
			return refuse(t, "MySQL may take column %s from any row of a group",
						  column->name);
		return one_of_group(t, scope, value);
	}
	return refuse(t, "it reads %s, which is not a column there", term->name);
}

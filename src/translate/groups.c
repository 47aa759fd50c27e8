/*
 * groups.c
 *		GROUP BY.
 *
 * MySQL lets a query select any column that has one value in each group.
 * PostgreSQL sees that only of a table whose primary key is grouped by.  So the
 * columns that the groups determine are found here, through keys and joins,
 * and added to GROUP BY as they are used.
 */
#include "translate/translator.h"

bool
has_aggregate(const Term *term)
{
	if (term->kind != TERM_CALL)
		return false;
	if (term->window != NULL || find_function(aggregate_functions, term->name))
		return true;
	for (int i = 0; i < term->arguments.count; i++)
		if (has_aggregate(term->arguments.items[i]))
			return true;
	return false;
}

/* The flag of a column of this scope, or NULL. */
static bool *
determined_flag(const Scope *scope, const Term *term, SqlValue *value)
{
	Range *range;
	InputColumn *column = scope_find_column(scope, term, &range);

	if (column == NULL)
		return NULL;
	*value = column->value;
	return &range->is_determined[column - range->input->columns];
}

static bool
is_in(const TableRef *ref, const Term *column)
{
	return ref->left != NULL
			   ? is_in(ref->left, column) || is_in(ref->right, column)
			   : same_string(ref->alias, column->table.table);
}

/* These return whether they found more.  "only" limits what they may find. */
static bool
follow_condition(const Scope *scope, const Term *term, const TableRef *only)
{
	bool found = false;
	SqlValue values[2];
	bool *flags[2];

	if (term != NULL && term_is_call(term, "and") && only == NULL)
		for (int i = 0; i < term->arguments.count; i++)
			found |= follow_condition(scope, term->arguments.items[i], NULL);
	if (term == NULL || !term_is_call(term, "=") || term->arguments.count != 2)
		return found;
	for (int i = 0; i < 2; i++)
		if (!(flags[i] =
				  determined_flag(scope, term->arguments.items[i], &values[i])))
			return false;
	if (*flags[0] == *flags[1] || values[0].kind != values[1].kind ||
		!same_string(values[0].collation, values[1].collation) ||
		(only != NULL && !is_in(only, term->arguments.items[*flags[0]])))
		return false;
	*flags[0] = *flags[1] = true;
	return true;
}

/* An outer join's condition says nothing of the side that is kept whole. */
static bool
follow_joins(const Scope *scope, const TableRef *ref)
{
	bool found;

	if (ref == NULL || ref->left == NULL)
		return false;
	found = follow_condition(scope, ref->on,
							 ref->join == JOINED_LEFT	 ? ref->right
							 : ref->join == JOINED_RIGHT ? ref->left
														 : NULL);
	found |= follow_joins(scope, ref->left);
	return follow_joins(scope, ref->right) || found;
}

static bool
follow_keys(const Range *range)
{
	const TableDef *def = range->input->def;
	bool found = false;

	for (int i = 0; def != NULL && i < def->nkeys; i++)
	{
		const KeyDef *key = &def->keys[i];
		bool whole = key->kind <= KEY_UNIQUE;

		for (int j = 0; whole && j < key->nparts; j++)
			whole = key->parts[j].column >= 0 &&
					range->is_determined[key->parts[j].column] &&
					!def->columns[key->parts[j].column].nullable;
		for (int j = 0; whole && j < def->ncolumns; j++)
		{
			found |= !range->is_determined[j];
			range->is_determined[j] = true;
		}
	}
	return found;
}

static void
add_to_group_by(Translator *t, Scope *scope, const char *sql)
{
	for (int i = 0; i < scope->group_by.count; i++)
		if (strcmp(scope->group_by.items[i], sql) == 0)
			return;
	sql_append(t, &scope->group_by, sql);
}

void
begin_groups(Translator *t, TermList keys)
{
	Scope *scope = t->scope;
	bool found = true;

	for (int i = 0; i < keys.count; i++)
	{
		SqlValue value = translate_term(t, keys.items[i]);
		bool *flag;

		/* PostgreSQL would take a number for a place in the select list. */
		add_to_group_by(t, scope,
						value.literal ? "0::int"
									  : comparison_key(t, value, false));
		if ((flag = determined_flag(scope, keys.items[i], &value)) != NULL)
			*flag = true;
	}
	while (found && !t->failed)
	{
		found = follow_condition(scope, scope->select->where, NULL);
		found |= follow_joins(scope, scope->select->from);
		for (int i = 0; i < scope->nranges; i++)
			found |= follow_keys(&scope->ranges[i]);
	}
	scope->keys = keys;
	scope->sees_groups = true;
}

/* Texts in one group may be spelled differently, and MySQL shows any. */
SqlValue
one_of_group(Translator *t, Scope *scope, SqlValue value)
{
	if (value.kind == VALUE_TEXT)
		value.sql = sql_format(t, "min(%s COLLATE \"C\")", value.sql);
	else
		add_to_group_by(t, scope, value.sql);
	return value;
}

/* False unless the term is one that the query is grouped by. */
bool
translate_group_key(Translator *t, const Term *term, SqlValue *value)
{
	Scope *scope = t->scope;

	for (int i = 0; scope->sees_groups && i < scope->keys.count; i++)
	{
		if (!term_equal(term, scope->keys.items[i]))
			continue;
		scope->sees_groups = false;
		*value = translate_term(t, term);
		scope->sees_groups = true;
		if (is_quotient(*value))
			*value = as_shown(t, *value);
		if (value->kind != VALUE_NULL)
			*value = one_of_group(t, scope, *value);
		value->any_spelling = value->kind == VALUE_TEXT;
		return true;
	}
	return false;
}

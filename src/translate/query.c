/*
 * query.c
 *		Views, and the queries in them.
 */
#include <stdlib.h>

#include "translate/translator.h"

/* The servers allow 61 tables in a join. */
#define MAX_RANGES 64

static Input *translate_query(Translator *t, const Select *select,
							  TermList names);

static const char *
identifier(Translator *t, const char *name)
{
	return t->context->identifier(t->context->arg, name);
}

static Input *
new_input(Translator *t, int ncolumns)
{
	Input *input = translator_alloc(t, sizeof(Input));

	input->sql = "";
	input->ncolumns = ncolumns;
	input->columns = translator_alloc(t, (ncolumns + 1) * sizeof(InputColumn));
	return input;
}

static Input *
find_input(Translator *t, TableName name)
{
	const char *obstacle = "is not known";
	Input *input = NULL;

	for (Scope *scope = t->scope; scope && !name.database; scope = scope->outer)
		for (int i = 0; i < scope->select->nwith && scope->with[i]; i++)
			if (name_equal(scope->select->with[i].alias, name.table))
				return scope->with[i];
	if (name.database == NULL)
		name.database = t->context->ddl.database;
	if (!t->failed)
		input = t->context->find_input(t->context->arg, name, &obstacle);
	if (input != NULL)
		return input;
	refuse(t, "it reads %s.%s, which %s", name.database, name.table, obstacle);
	return new_input(t, 0);
}

/*
 * Where it is exact, text columns are joined under their own collation, so that
 * their indexes serve.  Returns NULL for any other condition.
 */
static const char *
join_on_text(Translator *t, const Term *term)
{
	SqlValue sides[2];

	if (!term_is_call(term, "=") || term->arguments.count != 2)
		return NULL;
	for (int i = 0; i < 2; i++)
	{
		if (term->arguments.items[i]->kind != TERM_COLUMN)
			return NULL;
		sides[i] = translate_term(t, term->arguments.items[i]);
		if (sides[i].kind != VALUE_TEXT || sides[i].collation == NULL)
			return NULL;
	}
	if (strcmp(sides[0].collation, sides[1].collation) != 0 ||
		needs_comparison_key(t, sides[0]))
		return NULL;
	if (collation_traits(sides[0].collation).ignores_case)
		need_helper(t, HELPER_COLLATION, sides[0].collation);
	return sql_format(t, "%s = %s", collated(t, sides[0]),
					  collated(t, sides[1]));
}

/* ON or WHERE. */
static const char *
translate_filter(Translator *t, const Term *term)
{
	SqlList conditions = {0};
	const char *join;

	if (!term_is_call(term, "and") || term->arguments.count == 0)
		return (join = join_on_text(t, term)) != NULL
				   ? join
				   : as_condition(t, translate_term(t, term));
	for (int i = 0; i < term->arguments.count; i++)
		sql_append(t, &conditions,
				   translate_filter(t, term->arguments.items[i]));
	return sql_join(t, conditions, " AND ");
}

static const char *
translate_from(Translator *t, const TableRef *ref)
{
	static const char *const joins[] = {[JOINED_INNER] = "JOIN",
										[JOINED_LEFT] = "LEFT JOIN",
										[JOINED_RIGHT] = "RIGHT JOIN"};
	Input *input;

	if (ref->left != NULL)
	{
		const char *left = translate_from(t, ref->left);
		const char *right = translate_from(t, ref->right);

		return sql_format(
			t, ref->right->left ? "%s %s (%s) ON %s" : "%s %s %s ON %s", left,
			joins[ref->join], right,
			ref->on ? translate_filter(t, ref->on) : "true");
	}
	if (t->scope->nranges == MAX_RANGES)
		return refuse(t, "it joins more than %d tables", MAX_RANGES).sql;
	input = ref->query != NULL ? translate_query(t, ref->query, ref->columns)
							   : find_input(t, ref->name);
	scope_add_range(t, ref->alias,
					sql_format(t, "%s.", identifier(t, ref->alias)), input);
	return sql_format(t, ref->query ? "(%s) AS %s" : "%s AS %s", input->sql,
					  identifier(t, ref->alias));
}

/* In GROUP BY and ORDER BY, a number or an alias means an item. */
static TermList
resolve_items(Translator *t, TermList terms)
{
	TermList items = t->scope->select->items;
	TermList resolved = {
		terms.count, translator_alloc(t, (terms.count + 1) * sizeof(Term *))};

	for (int i = 0; i < terms.count; i++)
	{
		const Term *term = terms.items[i];
		long place =
			term->kind == TERM_NUMBER ? strtol(term->name, NULL, 10) : 0;
		const Term *item = place >= 1 && place <= items.count
							   ? items.items[place - 1]
							   : scope_find_alias(t->scope, term);

		resolved.items[i] =
			arena_copy(t->context->ddl.arena, item ? item : term, sizeof(Term));
		resolved.items[i]->descending = term->descending;
	}
	return resolved;
}

/* Makes a value the column of a result, and returns its item. */
static const char *
add_output(Translator *t, InputColumn *column, const char *name, SqlValue value)
{
	const char *sql;

	if (value.is_random)
		refuse(t, "it selects a random value");
	column->name = name;
	column->value = as_shown(t, value);
	sql = column->value.sql;

	/* As a varchar, for which LIKE knows collations that ignore case. */
	if (value.kind == VALUE_TEXT)
		sql = collated(t, with_sql(value, sql_format(t, "%s::varchar", sql)));
	column->value.sql = identifier(t, name);
	column->value.literal = NULL;
	return sql_format(t, "%s AS %s", sql, column->value.sql);
}

static const char *
output_name(Translator *t, TermList names, int i, const char *own)
{
	return i < names.count ? names.items[i]->name
		   : own != NULL   ? own
						   : sql_format(t, "column%d", i + 1);
}

/* DISTINCT is GROUP BY of all items, which knows how to compare text. */
static Input *
translate_block(Translator *t, const Select *select, TermList names)
{
	Scope *scope = t->scope;
	Input *result = new_input(t, select->items.count);
	const char *from = select->from ? translate_from(t, select->from) : NULL;
	const char *where =
		select->where ? translate_filter(t, select->where) : NULL;
	bool aggregates = select->group.count > 0;
	SqlList items = {0};
	SqlList clauses = {0};
	const char *having = NULL;
	const char *order;

	for (int i = 0; i < select->items.count; i++)
		aggregates |= has_aggregate(select->items.items[i]);
	scope->sees_aliases = true;
	if (select->group.count > 0)
		begin_groups(t, resolve_items(t, select->group));
	else if (select->distinct && !aggregates)
		begin_groups(t, select->items);
	if (select->having != NULL)
		having = as_condition(t, translate_term(t, select->having));
	order = translate_ordering(t, resolve_items(t, select->order));

	scope->sees_aliases = false;
	for (int i = 0; i < select->items.count; i++)
	{
		const Term *item = select->items.items[i];
		SqlValue value = translate_item(t, item);
		Range *range;
		InputColumn *source = scope_find_column(scope, item, &range);

		/* MySQL may merge this query into the one that reads it. */
		result->columns[i].only_selectable =
			!aggregates &&
			(is_quotient(value) || (source != NULL && source->only_selectable));
		if (select->distinct && aggregates && needs_comparison_key(t, value))
			refuse(t, "it has DISTINCT on text beside an aggregate");
		value.any_spelling |= select->distinct;
		sql_append(t, &items,
				   add_output(t, &result->columns[i],
							  output_name(t, names, i, item->alias), value));
	}

	sql_append(t, &clauses,
			   select->distinct && aggregates ? "SELECT DISTINCT" : "SELECT");
	sql_append(t, &clauses, sql_join(t, items, ", "));
	if (from != NULL)
		sql_append(t, &clauses, sql_format(t, "FROM %s", from));
	if (where != NULL)
		sql_append(t, &clauses, sql_format(t, "WHERE %s", where));
	if (scope->group_by.count > 0)
		sql_append(
			t, &clauses,
			sql_format(t, "GROUP BY %s", sql_join(t, scope->group_by, ", ")));
	if (having != NULL)
		sql_append(t, &clauses, sql_format(t, "HAVING %s", having));
	result->sql = sql_format(t, "%s%s", sql_join(t, clauses, " "), order);
	return result;
}

/* Keeps one of each set of rows that MySQL takes for equal. */
static const char *
distinct_rows(Translator *t, const Input *rows)
{
	SqlList keys = {0};

	for (int i = 0; i < rows->ncolumns; i++)
	{
		SqlValue value = rows->columns[i].value;

		sql_append(t, &keys,
				   value.kind == VALUE_TEXT ? comparison_key(t, value, false)
											: value.sql);
	}
	return sql_format(t, "SELECT DISTINCT ON (%s) * FROM (%s) AS sides",
					  sql_join(t, keys, ", "), rows->sql);
}

/* Each side is wrapped in a query that converts it to the common types. */
static Input *
translate_combination(Translator *t, const Select *select, TermList names)
{
	Input *sides[] = {translate_query(t, select->left, names),
					  translate_query(t, select->right, (TermList){0})};
	Input *result = new_input(t, sides[0]->ncolumns);
	SqlList items[2] = {{0}, {0}};
	bool needs_keys = false;

	if (t->failed || sides[1]->ncolumns != result->ncolumns)
	{
		refuse(t, "the sides of a UNION do not match");
		return new_input(t, 0);
	}
	for (int i = 0; i < result->ncolumns; i++)
	{
		SqlValue values[] = {sides[0]->columns[i].value,
							 sides[1]->columns[i].value};
		SqlValue type = unify(t, values, 2);

		type.any_spelling = strcmp(select->combination, "UNION ALL") != 0;
		needs_keys |= type.any_spelling && needs_comparison_key(t, type);
		for (int side = 0; side < 2; side++)
			sql_append(t, &items[side],
					   add_output(t, &result->columns[i],
								  sides[0]->columns[i].name,
								  with_sql(type, values[side].kind == VALUE_NULL
													 ? "NULL"
													 : values[side].sql)));
	}
	if (needs_keys && strcmp(select->combination, "UNION") != 0)
		refuse(t, "it has %s on text", select->combination);
	result->sql = sql_format(
		t, "SELECT %s FROM (%s) AS side %s SELECT %s FROM (%s) AS side",
		sql_join(t, items[0], ", "), sides[0]->sql,
		needs_keys ? "UNION ALL" : select->combination,
		sql_join(t, items[1], ", "), sides[1]->sql);
	if (needs_keys)
		result->sql = distinct_rows(t, result);
	if (select->order.count == 0)
		return result;
	scope_add_range(t, "", "sides.", result);
	for (int i = 0; i < select->order.count; i++)
		if (select->order.items[i]->kind == TERM_NUMBER)
			refuse(t, "a UNION is ordered by a position");
	result->sql = sql_format(t, "SELECT * FROM (%s) AS sides%s", result->sql,
							 translate_ordering(t, select->order));
	return result;
}

static const char *
translate_with(Translator *t, const Select *select)
{
	SqlList queries = {0};

	t->scope->with = translator_alloc(t, (select->nwith + 1) * sizeof(Input *));
	for (int i = 0; i < select->nwith; i++)
	{
		const TableRef *ref = &select->with[i];
		Input *query = translate_query(t, ref->query, ref->columns);
		const char *name = identifier(t, ref->alias);

		sql_append(t, &queries, sql_format(t, "%s AS (%s)", name, query->sql));
		query->sql = name;
		t->scope->with[i] = query;
	}
	return queries.count ? sql_format(t, "WITH %s ", sql_join(t, queries, ", "))
						 : "";
}

/* "names" replace those that the query gives to its columns. */
static Input *
translate_query(Translator *t, const Select *select, TermList names)
{
	Scope scope = {.outer = t->scope, .select = select};
	const char *with;
	Input *result;

	t->scope = &scope;
	t->depth++;
	with = translate_with(t, select);
	result = select->combination ? translate_combination(t, select, names)
								 : translate_block(t, select, names);
	result->sql = sql_format(t, "%s%s", with, result->sql);

	/* The largest LIMIT is MySQL's way to have none, and no bigint. */
	if (select->limit != NULL && strlen(select->limit) < 19)
		result->sql = sql_format(t, "%s LIMIT %s", result->sql, select->limit);
	if (select->offset != NULL)
		result->sql =
			sql_format(t, "%s OFFSET %s", result->sql, select->offset);
	t->depth--;
	t->scope = scope.outer;
	return result;
}

SqlValue
translate_subquery(Translator *t, const Term *term)
{
	Input *query;
	SqlValue sides[2];

	if (!t->in_view)
		return refuse(t, "it holds a query");
	query = translate_query(t, term->query, (TermList){0});
	if (term_is_call(term, "exists"))
		return boolean_value(sql_format(t, "EXISTS (%s)", query->sql));
	if (t->failed || query->ncolumns != 1 || query->columns[0].only_selectable)
		return refuse(t, "a subquery gives a row or a quotient");
	sides[1] = query->columns[0].value;
	if (term_is_call(term, "subquery"))
	{
		sides[1].sql = sql_format(t, "(%s)", query->sql);
		if (sides[1].kind != VALUE_OTHER)
			sides[1].column = NULL;
		return sides[1];
	}
	sides[0] = translate_term(t, term->arguments.items[0]);
	sides[1].sql = sql_format(t, "candidates.%s", sides[1].sql);
	make_comparable(t, sides, 2,
					strcmp(term->word, "=") != 0 &&
						strcmp(term->word, "<>") != 0);
	return boolean_value(sql_format(
		t, "(%s %s %s (SELECT %s FROM (%s) AS candidates))", sides[0].sql,
		term->word, term->name, sides[1].sql, query->sql));
}

Input *
translate_view(const TranslateContext *context, const ViewDef *view,
			   Failure *failure)
{
	Translator t = {.context = context, .in_view = true, .failure = failure};
	Input *result = translate_query(&t, view->query, view->columns);

	return t.failed ? NULL : result;
}

/*
 * parse_select.c
 *		Queries, and the views that hold them.
 */
#include <string.h>

#include "schema/parser.h"

#define FRAME_WORDS                                                            \
	"ROWS|RANGE|BETWEEN|AND|UNBOUNDED|PRECEDING|FOLLOWING|CURRENT|ROW"
#define MAX_FRAME_BYTES 100

#define new_node(parser, type)                                                 \
	((type *) arena_alloc((parser)->context->arena, sizeof(type)))

static TableRef *parse_joins(Parser *parser);

TermList
parse_ordering(Parser *parser)
{
	TermList list = {0};

	do
	{
		Term *term = parse_term(parser);

		term->descending = parser_at(parser, "DESC");
		parser_take(parser, "ASC|DESC");
		parser_append_term(parser, &list, term);
	} while (parser_take(parser, ","));
	return list;
}

static const char *
parse_frame(Parser *parser)
{
	char frame[MAX_FRAME_BYTES] = "";
	const Token *token = &parser->lexer.token;
	size_t length = 0;

	while ((token->kind == TOKEN_NUMBER || parser_at(parser, FRAME_WORDS)) &&
		   length + token->length + 1 < sizeof(frame))
	{
		frame[length++] = ' ';
		length += lexer_decode(&parser->lexer, frame + length);
		lexer_advance(&parser->lexer);
	}
	return arena_copy(parser->context->arena, frame, length);
}

WindowSpec *
parse_window(Parser *parser)
{
	WindowSpec *window = new_node(parser, WindowSpec);

	window->frame = "";
	if (!parser_take(parser, "("))
	{
		window->name = parse_name(parser);
		return window;
	}
	if (parser_take(parser, "PARTITION BY"))
		window->partition = parse_ordering(parser);
	if (parser_take(parser, "ORDER BY"))
		window->order = parse_ordering(parser);
	window->frame = parse_frame(parser);
	parser_need(parser, ")");
	return window;
}

static TermList
parse_column_names(Parser *parser)
{
	TermList names = {0};

	if (!parser_take(parser, "("))
		return names;
	do
		parser_append_term(parser, &names, parse_column_term(parser));
	while (parser_take(parser, ","));
	parser_need(parser, ")");
	return names;
}

/* A query in parentheses has a name after it, and a join has none. */
static bool
at_derived_table(const Parser *parser)
{
	Parser ahead = *parser;
	Failure ignored;

	if (!parser_at(parser, "("))
		return false;
	ahead.failure = &ignored;
	parser_skip(&ahead);
	return parser_at_kind(&ahead, TOKEN_QUOTED_NAME);
}

static TableRef *
parse_table_ref(Parser *parser)
{
	TableRef *ref = new_node(parser, TableRef);

	if (at_derived_table(parser))
	{
		parser_need(parser, "(");
		ref->query = parse_select(parser);
		parser_need(parser, ")");
		ref->alias = parse_name(parser);
		ref->columns = parse_column_names(parser);
		return ref;
	}
	if (parser_take(parser, "("))
	{
		ref = parse_joins(parser);
		parser_need(parser, ")");
		return ref;
	}
	ref->name = parse_table_name(parser, NULL);
	ref->alias = parser_at_kind(parser, TOKEN_QUOTED_NAME) ? parse_name(parser)
														   : ref->name.table;

	/* Hints change no result. */
	while (parser_take(parser, "USE|FORCE|IGNORE INDEX"))
	{
		if (!parser_take(parser, "FOR JOIN"))
			parser_take(parser, "FOR ORDER|GROUP BY");
		parser_skip(parser);
	}
	return ref;
}

static TableRef *
parse_joins(Parser *parser)
{
	int depth = parser->depth;
	TableRef *ref;

	parser_descend(parser);
	ref = parse_table_ref(parser);
	while (parser_at(parser, "JOIN|STRAIGHT_JOIN|LEFT|RIGHT"))
	{
		TableRef *join = new_node(parser, TableRef);

		join->join = parser_take(parser, "LEFT")	? JOINED_LEFT
					 : parser_take(parser, "RIGHT") ? JOINED_RIGHT
													: JOINED_INNER;
		parser_need(parser, "JOIN|STRAIGHT_JOIN");
		parser_descend(parser);
		join->left = ref;
		join->right = parse_table_ref(parser);
		if (parser_take(parser, "ON"))
			join->on = parse_parenthesized(parser);
		ref = join;
	}
	parser->depth = depth;
	return ref;
}

static void
parse_named_windows(Parser *parser, Select *select)
{
	do
	{
		const char *name = parse_name(parser);
		WindowSpec window;

		parser_need(parser, "AS");
		if (!parser_at(parser, "("))
			parser_unexpected(parser);
		window = *parse_window(parser);
		window.name = name;
		select->windows = arena_extend(parser->context->arena, select->windows,
									   select->nwindows, sizeof(WindowSpec));
		select->windows[select->nwindows++] = window;
	} while (parser_take(parser, ","));
}

static Select *
parse_block(Parser *parser)
{
	Select *select;

	if (parser_take(parser, "("))
	{
		select = parse_select(parser);
		parser_need(parser, ")");
		return select;
	}
	select = new_node(parser, Select);
	parser_need(parser, "SELECT");
	parser_take(parser, "STRAIGHT_JOIN");
	select->distinct = parser_take(parser, "DISTINCT");
	do
	{
		Term *item = parse_term(parser);

		item->alias = parser_take(parser, "AS") ? parse_name(parser) : NULL;
		parser_append_term(parser, &select->items, item);
	} while (parser_take(parser, ","));
	if (!parser_take(parser, "FROM DUAL") && parser_take(parser, "FROM"))
		select->from = parse_joins(parser);
	if (parser_take(parser, "WHERE"))
		select->where = parse_term(parser);
	if (parser_take(parser, "GROUP BY"))
		select->group = parse_ordering(parser);
	if (parser_take(parser, "HAVING"))
		select->having = parse_term(parser);
	if (parser_take(parser, "WINDOW"))
		parse_named_windows(parser, select);
	return select;
}

static Select *
parse_combinations(Parser *parser)
{
	Select *select = parse_block(parser);

	while (parser_at(parser, "UNION|INTERSECT|EXCEPT"))
	{
		Select *both = new_node(parser, Select);

		both->combination = parser_take(parser, "UNION ALL") ? "UNION ALL"
							: parser_take(parser, "UNION")	 ? "UNION"
							: parser_take(parser, "EXCEPT")	 ? "EXCEPT"
															 : "INTERSECT";

		/* It binds more tightly than the others, which this loop cannot say. */
		if (parser_take(parser, "INTERSECT") && select->combination != NULL)
			parser_fail(parser, FAILURE_UNSUPPORTED,
						"INTERSECT after another set operation");
		parser_descend(parser);
		both->left = select;
		both->right = parse_block(parser);
		select = both;
	}
	return select;
}

static int
parse_with(Parser *parser, TableRef **queries)
{
	int count = 0;

	if (parser_at(parser, "RECURSIVE"))
		parser_fail(parser, FAILURE_UNSUPPORTED, "recursive query");
	do
	{
		TableRef ref = {.alias = parse_name(parser)};

		ref.columns = parse_column_names(parser);
		parser_need(parser, "AS (");
		ref.query = parse_select(parser);
		parser_need(parser, ")");
		*queries = arena_extend(parser->context->arena, *queries, count,
								sizeof(TableRef));
		(*queries)[count++] = ref;
	} while (parser_take(parser, ","));
	return count;
}

Select *
parse_select(Parser *parser)
{
	int depth = parser->depth;
	TableRef *with = NULL;
	int nwith;
	Select *select;

	parser_descend(parser);
	nwith = parser_take(parser, "WITH") ? parse_with(parser, &with) : 0;
	select = parse_combinations(parser);
	if ((nwith > 0 && select->nwith > 0) ||
		(select->limit != NULL && parser_at(parser, "ORDER|LIMIT")))
		parser_fail(parser, FAILURE_UNSUPPORTED, "second WITH or LIMIT");
	if (nwith > 0)
	{
		select->nwith = nwith;
		select->with = with;
	}
	if (parser_take(parser, "ORDER BY"))
		select->order = parse_ordering(parser);
	if (parser_take(parser, "LIMIT"))
	{
		select->limit = parse_digits(parser);
		if (parser_take(parser, ","))
		{
			select->offset = select->limit;
			select->limit = parse_digits(parser);
		}
	}
	parser->depth = depth;
	return select;
}

ViewDef *
syntax_parse_view(const DdlContext *context, Bytes text, Failure *failure)
{
	Parser parser = parser_on_catalog_text(context, text, failure);
	ViewDef *view = new_node(&parser, ViewDef);

	parser_need(&parser, "CREATE");
	while (!parser.failed && !parser_take(&parser, "VIEW"))
	{
		view->runs_as_invoker |= parser_at(&parser, "SECURITY INVOKER");
		parser_skip(&parser);
	}
	parse_table_name(&parser, NULL);
	view->columns = parse_column_names(&parser);
	parser_need(&parser, "AS");
	view->query = parse_select(&parser);
	if (parser_take(&parser, "WITH LOCAL CHECK OPTION"))
		view->check_option = "LOCAL";
	else if (parser_take(&parser, "WITH CASCADED CHECK OPTION"))
		view->check_option = "CASCADED";
	if (!parser_at_kind(&parser, TOKEN_END))
		parser_unexpected(&parser);
	return parser.failed ? NULL : view;
}

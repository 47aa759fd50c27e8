/*
 * row_filter.c
 *		The text of a table's row filter, or of a column's transform.
 *
 * A filter is kept as the user wrote it.  When the source renames a column,
 * only the references to that column are replaced.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/nodeFuncs.h"
#include "nodes/parsenodes.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "common/row_filter.h"

static Node *
parse_expression(const char *text, const char *option, const char *example)
{
	List *statements = raw_parser(text, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *select =
		castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
	SelectStmt bare = {.type = T_SelectStmt,
					   .targetList = select->targetList,
					   .limitOption = select->limitOption};

	/* That grammar also takes all that may follow SELECT. */
	if (list_length(select->targetList) != 1 || !equal(select, &bare) ||
		linitial_node(ResTarget, select->targetList)->name != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("malformed value for option \"%s\"", option),
				errhint("Write it like %s.", example));
	return linitial_node(ResTarget, select->targetList)->val;
}

Node *
row_filter_parse(const char *filter)
{
	return parse_expression(filter, "filter",
							"\"total > 0\", as one condition");
}

Node *
row_transform_parse(const char *transform)
{
	return parse_expression(
		transform, "transform",
		"{\"email\": \"md5(email)\"}, with one expression for each column");
}

static bool
collect_references(Node *node, void *references)
{
	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef) &&
		IsA(llast(((ColumnRef *) node)->fields), String))
		*(List **) references = lappend(*(List **) references, node);
	return raw_expression_tree_walker(node, collect_references, references);
}

static int
compare_locations(const ListCell *a, const ListCell *b)
{
	return ((ColumnRef *) lfirst(a))->location -
		   ((ColumnRef *) lfirst(b))->location;
}

/* The filter's ColumnRefs, in the order of its text. */
static List *
column_references(const char *filter)
{
	List *references = NIL;

	if (filter != NULL)
		collect_references(row_filter_parse(filter), &references);
	list_sort(references, compare_locations);
	return references;
}

List *
row_filter_columns(const char *filter)
{
	List *names = NIL;

	foreach_ptr(ColumnRef, reference, column_references(filter))
		names = lappend(names, strVal(llast(reference->fields)));
	return names;
}

/* The length of the names and dots that the text begins with. */
static size_t
reference_length(const char *text, int names)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner =
		scanner_init(text, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE start = 0;
	size_t length;

	for (int i = 0; i < 2 * names - 1; i++)
		core_yylex(&value, &start, scanner);

	/* The scanner keeps a NUL after the token that it returned last. */
	length = start + strlen(extra.scanbuf + start);
	scanner_finish(scanner);
	return length;
}

const char *
row_filter_rename(const char *filter, List *names)
{
	StringInfo text = makeStringInfo();
	const char *rest = filter;

	foreach_ptr(ColumnRef, reference, column_references(filter))
	{
		const char *start = filter + reference->location;
		const char *old = strVal(llast(reference->fields));
		const char *new = old;

		for (int i = 0; i + 1 < list_length(names); i += 2)
		{
			if (strcmp(list_nth(names, i), old) == 0)
				new = list_nth(names, i + 1);
		}
		if (new == old && list_length(reference->fields) == 1)
			continue;
		appendStringInfo(text, "%.*s%s ", (int) (start - rest), rest,
						 quote_identifier(new));
		rest = start + reference_length(start, list_length(reference->fields));
		rest += *rest == ' ';
	}
	return rest == filter ? filter : psprintf("%s%s", text->data, rest);
}

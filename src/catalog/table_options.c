/*
 * table_options.c
 *		How a subscription shapes single tables.
 *
 * The option table_options is an object from table patterns to options.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "base/text.h"
#include "catalog/table_options.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/options.h"
#include "common/patterns.h"

typedef struct Entry
{
	Patterns *pattern;
	List *options;
} Entry;

static const char *const modes[] = {"mirror", "soft_delete", "history", NULL};

static const OptionSpec specs[] = {
	{.name = "target", .type = OPTION_TEXT},
	{.name = "exclude_columns", .type = OPTION_JSON},
	{.name = "column_types", .type = OPTION_JSON},
	{.name = "filter", .type = OPTION_TEXT},
	{.name = "mode", .type = OPTION_CHOICE, .choices = modes},
	{.name = "origin_column", .type = OPTION_TEXT},
	{.name = NULL}};

static void __attribute__((noreturn))
malformed(const char *option, const char *example)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("malformed value for option \"%s\"", option),
			errhint("Write it like %s.", example));
}

/* The values of an array, or the keys and values of an object in turn. */
static List *
json_members(const char *json, bool object, const char *option,
			 const char *example)
{
	Jsonb *jsonb;
	JsonbIterator *iterator;
	JsonbValue value;
	JsonbIteratorToken token;
	List *members = NIL;

	if (json[strspn(json, " \t\r\n")] != (object ? '{' : '['))
		malformed(option, example);
	jsonb =
		DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	iterator = JsonbIteratorInit(&jsonb->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY || token == WJB_VALUE || token == WJB_ELEM)
			members = lappend(
				members, memcpy(palloc(sizeof(value)), &value, sizeof(value)));
	}
	return members;
}

static char *
member_string(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

/* The same members, all of which must be strings, as UTF-8. */
static List *
json_strings(const char *json, bool object, const char *option,
			 const char *example)
{
	List *members = json_members(json, object, option, example);
	ListCell *cell;

	foreach(cell, members)
	{
		JsonbValue *value = lfirst(cell);

		if (value->type != jbvString)
			malformed(option, example);
		lfirst(cell) = to_utf8(member_string(value));
	}
	return members;
}

static void
set_target(TableOptions *result, const char *target)
{
	List *names;

	if (!SplitIdentifierString(pstrdup(target), '.', &names) || names == NIL ||
		list_length(names) > 2)
		malformed("target",
				  "\"orders\" or \"archive.orders\", as a name in SQL");
	result->target_table = llast(names);
	result->target_schema = list_length(names) == 2 ? linitial(names) : NULL;
}

Node *
parse_row_filter(const char *filter)
{
	List *statements = raw_parser(filter, RAW_PARSE_PLPGSQL_EXPR);
	SelectStmt *select =
		castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
	SelectStmt bare = {.type = T_SelectStmt,
					   .targetList = select->targetList,
					   .limitOption = select->limitOption};

	/* That grammar also takes all that may follow SELECT. */
	if (list_length(select->targetList) != 1 || !equal(select, &bare) ||
		linitial_node(ResTarget, select->targetList)->name != NULL)
		malformed("filter", "\"total > 0\", as one condition");
	return linitial_node(ResTarget, select->targetList)->val;
}

static void
merge_entry(TableOptions *result, List *options)
{
	const char *text;

	if ((text = option_text(options, "target")) != NULL)
		set_target(result, text);
	if ((text = option_text(options, "exclude_columns")) != NULL)
		result->excluded_columns =
			list_concat(result->excluded_columns,
						json_strings(text, false, "exclude_columns",
									 "[\"password\", \"notes\"]"));
	if ((text = option_text(options, "column_types")) != NULL)
	{
		List *pairs =
			json_strings(text, true, "column_types", "{\"id\": \"bigint\"}");

		for (int i = 0; i < list_length(pairs); i += 2)
			result->column_types =
				lappend(result->column_types,
						makeDefElem(list_nth(pairs, i),
									(Node *) makeString(
										from_utf8(list_nth(pairs, i + 1))),
									-1));
	}
	if ((text = option_text(options, "filter")) != NULL)
		result->filter = text;
	if (option_text(options, "mode") != NULL)
		result->mode = option_choice(options, "mode", modes);
	if ((text = option_text(options, "origin_column")) != NULL)
	{
		if (text[0] == '\0' || strlen(text) >= NAMEDATALEN)
			malformed("origin_column", "\"origin\", in at most 63 bytes");
		result->origin_column = text;
	}
}

List *
table_options_parse(const char *json)
{
	static const OptionSpec *const groups[] = {specs, NULL};
	const char *example = "{\"shop.orders\": {\"filter\": \"total > 0\"}}";
	List *members =
		json ? json_members(json, true, "table_options", example) : NIL;
	List *with_wildcard = NIL;
	List *exact = NIL;

	for (int i = 0; i < list_length(members); i += 2)
	{
		JsonbValue *value = list_nth(members, i + 1);
		Entry *entry = palloc(sizeof(Entry));
		TableOptions trial = {0};

		if (value->type != jbvBinary ||
			!JsonContainerIsObject(value->val.binary.data))
			malformed("table_options", example);
		entry->pattern =
			patterns_from_string(member_string(list_nth(members, i)));
		entry->options =
			options_check(options_from_jsonb(JsonbValueToJsonb(value)), groups);
		merge_entry(&trial, entry->options);
		if (trial.filter != NULL)
			parse_row_filter(trial.filter);
		if (patterns_exact_names(entry->pattern) != NIL)
			exact = lappend(exact, entry);
		else
			with_wildcard = lappend(with_wildcard, entry);
	}
	return list_concat(with_wildcard, exact);
}

void
table_options_ignore_case(List *entries)
{
	foreach_ptr(Entry, entry, entries)
		patterns_ignore_case(entry->pattern);
}

TableOptions
table_options_for(List *entries, TableName name)
{
	TableOptions result = {0};

	foreach_ptr(Entry, entry, entries)
	{
		if (patterns_match(entry->pattern, name))
			merge_entry(&result, entry->options);
	}
	return result;
}

bool
table_options_use_mode(List *entries, TableMode mode)
{
	foreach_ptr(Entry, entry, entries)
	{
		if (option_choice(entry->options, "mode", modes) == (int) mode)
			return true;
	}
	return false;
}

List *
table_options_exact_names(List *entries)
{
	List *names = NIL;

	foreach_ptr(Entry, entry, entries)
		names = list_concat(names, patterns_exact_names(entry->pattern));
	return names;
}

bool
table_options_same_target(const TableOptions *a, const TableOptions *b)
{
	return same_string(a->target_schema, b->target_schema) &&
		   same_string(a->target_table, b->target_table) &&
		   same_string(a->origin_column, b->origin_column) &&
		   a->mode == b->mode;
}

bool
table_options_same_content(const TableOptions *a, const TableOptions *b)
{
	ListCell *in_a;
	ListCell *in_b;

	if (list_length(a->excluded_columns) != list_length(b->excluded_columns))
		return false;
	forboth(in_a, a->excluded_columns, in_b, b->excluded_columns)
	{
		if (!same_string(lfirst(in_a), lfirst(in_b)))
			return false;
	}
	return same_string(a->filter, b->filter) &&
		   equal(a->column_types, b->column_types);
}

/*
 * table_options.c
 *		How a subscription shapes single tables.
 *
 * The option table_options is an object from table patterns to options.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/varlena.h"

#include "base/text.h"
#include "catalog/table_options.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/options.h"
#include "common/row_filter.h"

typedef struct Entry
{
	const char *key;
	Patterns *pattern;
	bool is_own; /* it names one table, without a wildcard */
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
	{.name = "inherited", .type = OPTION_BOOLEAN},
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
	result->inherited |= option_boolean(options, "inherited", false);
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

static Entry *
find_entry(List *entries, const Entry *wanted)
{
	Entry *found = NULL;

	foreach_ptr(Entry, entry, entries)
	{
		if (entry->is_own && wanted->is_own
				? patterns_match(entry->pattern,
								 *(TableName *) linitial(
									 patterns_exact_names(wanted->pattern)))
				: patterns_equal(entry->pattern, wanted->pattern))
			found = entry;
	}
	return found;
}

/* An entry that a user has changed is no longer the worker's. */
static void
set_options(Entry *entry, List *given, List *stored)
{
	static const OptionSpec *const groups[] = {specs, NULL};
	TableOptions trial = {0};

	entry->options = options_check(given, groups);
	foreach_ptr(DefElem, option, stored)
	{
		if (!options_mention(given, option->defname, groups) &&
			strcmp(option->defname, "inherited") != 0)
			entry->options = lappend(entry->options, option);
	}
	merge_entry(&trial, entry->options);
	if (trial.filter != NULL)
		row_filter_parse(trial.filter);
}

List *
table_options_merge(List *entries, const char *json)
{
	const char *example = "{\"shop.orders\": {\"filter\": \"total > 0\"}}";
	List *members =
		json ? json_members(json, true, "table_options", example) : NIL;
	List *added = NIL;

	for (int i = 0; i < list_length(members); i += 2)
	{
		JsonbValue *value = list_nth(members, i + 1);
		Entry *entry = palloc(sizeof(Entry));
		Entry *old;

		entry->key = member_string(list_nth(members, i));
		entry->pattern = patterns_from_string(entry->key);
		entry->is_own = patterns_exact_names(entry->pattern) != NIL;
		old = find_entry(entries, entry);
		entries = list_delete_ptr(entries, old);
		if (value->type == jbvNull)
			continue;
		if (value->type != jbvBinary ||
			!JsonContainerIsObject(value->val.binary.data))
			malformed("table_options", example);
		set_options(entry, options_from_jsonb(JsonbValueToJsonb(value)),
					old ? old->options : NIL);
		added = lappend(added, entry);
	}
	return list_concat(entries, added);
}

List *
table_options_parse(const char *json)
{
	return table_options_merge(NIL, json);
}

/* Appends "key": value to an object that has been opened; NULL gives null. */
static void
append_member(StringInfo json, const char *key, const char *value, bool is_json)
{
	if (json->data[json->len - 1] != '{')
		appendStringInfoChar(json, ',');
	escape_json(json, key);
	appendStringInfoChar(json, ':');
	if (value == NULL || is_json)
		appendStringInfoString(json, value ? value : "null");
	else
		escape_json(json, value);
}

char *
table_options_to_json(List *entries)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '{');
	foreach_ptr(Entry, entry, entries)
		append_member(
			json, entry->key,
			JsonbToCString(NULL, &options_to_jsonb(entry->options)->root, 0),
			true);
	appendStringInfoChar(json, '}');
	return json->data;
}

static char *
options_json(const TableOptions *own)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '{');
	append_member(json, "target",
				  own->target_table ? quote_qualified_identifier(
										  own->target_schema, own->target_table)
									: NULL,
				  false);
	append_member(json, "origin_column", own->origin_column, false);
	append_member(json, "mode",
				  own->mode != MODE_MIRROR ? modes[own->mode] : NULL, false);
	append_member(json, "filter", own->filter, false);
	append_member(json, "inherited", own->inherited ? "true" : NULL, true);
	append_member(json, "exclude_columns", own->excluded_columns ? "[" : NULL,
				  true);
	foreach_ptr(char, column, own->excluded_columns)
	{
		escape_json(json, from_utf8(column));
		appendStringInfoChar(
			json, column == llast(own->excluded_columns) ? ']' : ',');
	}
	append_member(json, "column_types", own->column_types ? "{" : NULL, true);
	foreach_ptr(DefElem, type, own->column_types)
		append_member(json, from_utf8(type->defname), defGetString(type),
					  false);
	appendStringInfoString(json, own->column_types ? "}}" : "}");
	return json->data;
}

List *
table_options_put(List *entries, TableName name, const TableOptions *own)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '{');
	append_member(json, pattern_for_name(name), own ? options_json(own) : NULL,
				  true);
	appendStringInfoChar(json, '}');
	return table_options_merge(entries, json->data);
}

void
table_options_ignore_case(List *entries)
{
	foreach_ptr(Entry, entry, entries)
		patterns_ignore_case(entry->pattern);
}

TableOptions
table_options_from(List *entries, TableName name, EntryKinds kinds)
{
	TableOptions result = {0};

	for (EntryKinds kind = ENTRIES_WILDCARD; kind <= ENTRIES_OWN; kind++)
	{
		foreach_ptr(Entry, entry, (kinds & kind) ? entries : NIL)
		{
			if (entry->is_own == (kind == ENTRIES_OWN) &&
				patterns_match(entry->pattern, name))
				merge_entry(&result, entry->options);
		}
	}
	return result;
}

bool
table_options_have_own(List *entries, TableName name)
{
	foreach_ptr(Entry, entry, entries)
	{
		if (entry->is_own && patterns_match(entry->pattern, name))
			return true;
	}
	return false;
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
table_options_patterns(List *entries)
{
	List *patterns = NIL;

	foreach_ptr(Entry, entry, entries)
		patterns = lappend(patterns, entry->pattern);
	return patterns;
}

bool
table_options_exclude(const TableOptions *options, const char *column)
{
	foreach_ptr(char, excluded, options->excluded_columns)
	{
		if (name_equal(excluded, column))
			return true;
	}
	return false;
}

const char *
table_options_type(const TableOptions *options, const char *column)
{
	const char *type = NULL;

	foreach_ptr(DefElem, given, options->column_types)
	{
		if (name_equal(given->defname, column))
			type = defGetString(given);
	}
	return type;
}

bool
table_options_same_target(const TableOptions *a, const TableOptions *b)
{
	return same_string(a->target_schema, b->target_schema) &&
		   same_string(a->target_table, b->target_table) &&
		   same_string(a->origin_column, b->origin_column) &&
		   a->mode == b->mode;
}

/* Whether "b" says the same of each column that "a" names. */
static bool
columns_agree(const TableOptions *a, const TableOptions *b)
{
	bool agree = true;

	foreach_ptr(char, column, a->excluded_columns)
		agree &= table_options_exclude(b, column);
	foreach_ptr(DefElem, type, a->column_types)
		agree &= same_string(table_options_type(a, type->defname),
							 table_options_type(b, type->defname));
	return agree;
}

bool
table_options_same_content(const TableOptions *a, const TableOptions *b)
{
	return same_string(a->filter, b->filter) && columns_agree(a, b) &&
		   columns_agree(b, a);
}

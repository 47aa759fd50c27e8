/*
 * table_options.c
 *		How a subscription shapes single tables.
 *
 * The option table_options is an object from table patterns to options.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "access/transam.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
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
static const char *const origin_forms[] = {"table", "database", NULL};

static const OptionSpec specs[] = {
	{.name = "target", .type = OPTION_TEXT},
	{.name = "include_columns", .type = OPTION_JSON},
	{.name = "exclude_columns", .type = OPTION_JSON},
	{.name = "column_types", .type = OPTION_JSON},
	{.name = "column_names", .type = OPTION_JSON},
	{.name = "transform", .type = OPTION_JSON},
	{.name = "never_computed", .type = OPTION_JSON},
	{.name = "key", .type = OPTION_JSON},
	{.name = "source_charset", .type = OPTION_TEXT},
	{.name = "filter", .type = OPTION_TEXT},
	{.name = "mode", .type = OPTION_CHOICE, .choices = modes},
	{.name = "origin_column", .type = OPTION_TEXT},
	{.name = "origin", .type = OPTION_CHOICE, .choices = origin_forms},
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
List *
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

bool
column_list_has(List *names, const char *column)
{
	foreach_ptr(char, name, names)
	{
		if (name_equal(name, column))
			return true;
	}
	return false;
}

List *
column_list_add(List *names, const char *column)
{
	return column_list_has(names, column) ? names
										  : lappend(names, pstrdup(column));
}

const char *
column_map_get(List *map, const char *column)
{
	const char *value = NULL;

	foreach_ptr(DefElem, item, map)
	{
		if (name_equal(item->defname, column))
			value = defGetString(item);
	}
	return value;
}

List *
column_map_put(List *map, const char *column, const char *value)
{
	List *result = NIL;

	foreach_ptr(DefElem, item, map)
	{
		if (!name_equal(item->defname, column))
			result = lappend(result, item);
	}
	return lappend(
		result,
		makeDefElem(pstrdup(column), (Node *) makeString(pstrdup(value)), -1));
}

/* Adds the names that an option lists, if it is given. */
static void
merge_list(List **names, List *options, const char *option)
{
	const char *text = option_text(options, option);

	if (text != NULL)
		*names = list_concat(
			*names, json_strings(text, false, option, "[\"name\", \"notes\"]"));
}

static void
merge_map(List **map, List *options, const char *option, const char *example)
{
	const char *text = option_text(options, option);
	List *pairs = text ? json_strings(text, true, option, example) : NIL;

	for (int i = 0; i < list_length(pairs); i += 2)
		*map = column_map_put(*map, list_nth(pairs, i),
							  from_utf8(list_nth(pairs, i + 1)));
}

/*
 * A table's own allow list replaces those of wildcards.  Among these there is
 * no order, so a column must be in each.
 */
static void
merge_allow_list(TableOptions *result, const Entry *entry)
{
	List *earlier = entry->is_own ? NIL : result->included_columns;
	List *given = NIL;

	if (option_text(entry->options, "include_columns") == NULL)
		return;
	merge_list(&given, entry->options, "include_columns");
	result->included_columns = NIL;
	foreach_ptr(char, name, given)
	{
		if (earlier == NIL || column_list_has(earlier, name))
			result->included_columns = lappend(result->included_columns, name);
	}
	if (result->included_columns == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("option \"include_columns\" of \"%s\" leaves no column",
				   entry->key),
			errhint(
				"List the columns to keep.  Where several wildcards match a table, a column must be in the list of each."));
}

static void
set_key(TableOptions *result, const char *json)
{
	const char *example =
		"[\"user_id\", \"language\"], with at least one column";

	result->key = NIL;
	foreach_ptr(char, name, json_strings(json, false, "key", example))
		result->key = column_list_add(result->key, name);
	if (result->key == NIL)
		malformed("key", example);
}

/* Only one in which ASCII is itself can have passed for latin1. */
static void
set_source_charset(TableOptions *result, const char *text)
{
	static const char *const refused[] = {"",	   "ascii",	  "binary", "ucs2",
										  "utf16", "utf16le", "utf32"};
	char *name = trim_spaces(text);

	for (char *c = name; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	if (strcmp(name, "utf-8") == 0 || strcmp(name, "utf8") == 0 ||
		strcmp(name, "utf8mb3") == 0)
		name = "utf8mb4";
	for (size_t i = 0; i < lengthof(refused); i++)
	{
		if (strcmp(name, refused[i]) == 0 ||
			name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")] != '\0')
			malformed(
				"source_charset",
				"\"utf8mb4\" or \"cp1251\", a MySQL character set that extends ASCII");
	}
	result->source_charset = name;
}

static void
merge_entry(TableOptions *result, const Entry *entry)
{
	List *options = entry->options;
	const char *text;

	if ((text = option_text(options, "target")) != NULL)
		set_target(result, text);
	merge_allow_list(result, entry);
	merge_list(&result->excluded_columns, options, "exclude_columns");
	merge_list(&result->never_computed, options, "never_computed");
	merge_map(&result->column_types, options, "column_types",
			  "{\"id\": \"bigint\"}");
	merge_map(&result->column_names, options, "column_names",
			  "{\"CustNo\": \"customer_id\"}");
	merge_map(&result->transforms, options, "transform",
			  "{\"email\": \"md5(email)\"}");
	if ((text = option_text(options, "key")) != NULL)
		set_key(result, text);
	if ((text = option_text(options, "source_charset")) != NULL)
		set_source_charset(result, text);
	if (option_text(options, "origin") != NULL)
		result->origin_form = option_choice(options, "origin", origin_forms);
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
	merge_entry(&trial, entry);
	if (trial.filter != NULL)
		row_filter_parse(trial.filter);
	foreach_ptr(DefElem, transform, trial.transforms)
	{
		if (transform->defname[0] == '\0')
			malformed("transform", "{\"email\": \"md5(email)\"}");
		row_transform_parse(defGetString(transform));
	}
	foreach_ptr(DefElem, name, trial.column_names)
	{
		size_t length = strlen(defGetString(name));

		if (length == 0 || length >= NAMEDATALEN)
			malformed(
				"column_names",
				"{\"CustNo\": \"customer_id\"}, with local names of 1 to 63 bytes");
	}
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

const char *
qualified_type(const char *name)
{
	Oid type;
	int32 typmod;

	typenameTypeIdAndMod(NULL, parse_type_name(name), &type, &typmod);
	if (get_typtype(type) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("no column can have type %s", format_type_be(type)));
	if (type < FirstUnpinnedObjectId)
		return name;
	return format_type_extended(
		type, typmod, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

static void
append_list(StringInfo json, const char *option, List *names)
{
	append_member(json, option, names ? "[" : NULL, true);
	foreach_ptr(char, name, names)
	{
		bool is_last = foreach_current_index(name) == list_length(names) - 1;

		escape_json(json, from_utf8(name));
		appendStringInfoChar(json, is_last ? ']' : ',');
	}
}

static void
append_map(StringInfo json, const char *option, List *map)
{
	append_member(json, option, map ? "{" : NULL, true);
	foreach_ptr(DefElem, item, map)
		append_member(json, from_utf8(item->defname), defGetString(item),
					  false);
	if (map != NIL)
		appendStringInfoChar(json, '}');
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
	append_member(json, "source_charset", own->source_charset, false);
	append_list(json, "key", own->key);
	append_member(json, "inherited", own->inherited ? "true" : NULL, true);
	append_member(json, "origin",
				  own->origin_form != ORIGIN_IS_TABLE
					  ? origin_forms[own->origin_form]
					  : NULL,
				  false);
	append_list(json, "include_columns", own->included_columns);
	append_list(json, "exclude_columns", own->excluded_columns);
	append_list(json, "never_computed", own->never_computed);
	append_map(json, "column_types", own->column_types);
	append_map(json, "column_names", own->column_names);
	append_map(json, "transform", own->transforms);
	appendStringInfoChar(json, '}');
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
table_options_qualify_types(List *entries)
{
	foreach_ptr(Entry, entry, entries)
	{
		foreach_ptr(DefElem, option, entry->options)
		{
			StringInfo json;
			List *types = NIL;

			if (strcmp(option->defname, "column_types") != 0)
				continue;
			merge_map(&types, entry->options, "column_types", "");
			json = makeStringInfo();
			appendStringInfoChar(json, '{');
			foreach_ptr(DefElem, item, types)
				append_member(json, from_utf8(item->defname),
							  qualified_type(defGetString(item)), false);
			appendStringInfoChar(json, '}');
			option->arg = (Node *) makeString(json->data);
		}
	}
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
				merge_entry(&result, entry);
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
table_options_have_secrets(List *entries)
{
	foreach_ptr(Entry, entry, entries)
	{
		if (option_text(entry->options, "include_columns") != NULL ||
			option_text(entry->options, "exclude_columns") != NULL ||
			option_text(entry->options, "transform") != NULL)
			return true;
	}
	return false;
}

bool
table_options_exclude(const TableOptions *options, const char *column)
{
	return column_list_has(options->excluded_columns, column) ||
		   (options->included_columns != NIL &&
			!column_list_has(options->included_columns, column));
}

bool
table_options_hide(const TableOptions *options, const char *column)
{
	return table_options_exclude(options, column) ||
		   table_options_transform(options, column) != NULL;
}

bool
table_options_compute(const TableOptions *options, const char *column)
{
	const char *expression = table_options_transform(options, column);

	if (expression == NULL ||
		column_list_has(options->never_computed, column) ||
		column_list_has(options->excluded_columns, column))
		return false;
	foreach_ptr(char, input, row_filter_columns(expression))
	{
		if (name_equal(to_utf8(input), column))
			return false;
	}
	return true;
}

bool
table_options_same_target(const TableOptions *a, const TableOptions *b)
{
	return same_string(a->target_schema, b->target_schema) &&
		   same_string(a->target_table, b->target_table) &&
		   same_string(a->origin_column, b->origin_column) &&
		   a->origin_form == b->origin_form && a->mode == b->mode;
}

static bool
list_is_within(List *a, List *b)
{
	foreach_ptr(char, name, a)
	{
		if (!column_list_has(b, name))
			return false;
	}
	return true;
}

static bool
map_is_within(List *a, List *b)
{
	foreach_ptr(DefElem, item, a)
	{
		if (!same_string(defGetString(item), column_map_get(b, item->defname)))
			return false;
	}
	return true;
}

/*
 * A column must be in both lists.  But where one list was derived from the
 * other, as by following a renamed column, the derived one holds.
 */
List *
allow_list_inherited(List *giver_entries, TableName giver, List *heir_entries,
					 TableName heir, bool began_as_copy)
{
	List *given = table_options_for(giver_entries, giver).included_columns;
	List *has = table_options_for(heir_entries, heir).included_columns;
	List *given_general =
		table_options_from(giver_entries, giver, ENTRIES_WILDCARD)
			.included_columns;
	List *general = table_options_from(heir_entries, heir, ENTRIES_WILDCARD)
						.included_columns;
	List *common = NIL;

	if (given == NIL ||
		(list_is_within(general, given) && list_is_within(given, general)))
		return has;
	if (has == NIL || began_as_copy ||
		(list_is_within(has, given_general) &&
		 list_is_within(given_general, has)))
		return given;
	foreach_ptr(char, name, has)
	{
		if (column_list_has(given, name))
			common = lappend(common, name);
	}

	/* An empty list would let every column in. */
	return common ? common : list_make1("");
}

/* Whether "b" says the same of each column that "a" names. */
static bool
columns_agree(const TableOptions *a, const TableOptions *b)
{
	bool agree = list_is_within(a->included_columns, b->included_columns) &&
				 list_is_within(a->key, b->key) &&
				 list_is_within(a->excluded_columns, b->excluded_columns) &&
				 map_is_within(a->column_types, b->column_types) &&
				 map_is_within(a->transforms, b->transforms);

	foreach_ptr(DefElem, transform, a->transforms)
		agree &= table_options_compute(a, transform->defname) ==
				 table_options_compute(b, transform->defname);
	return agree;
}

bool
table_options_same_content(const TableOptions *a, const TableOptions *b)
{
	return same_string(a->filter, b->filter) &&
		   same_string(a->source_charset, b->source_charset) &&
		   columns_agree(a, b) && columns_agree(b, a);
}

bool
table_options_equal(const TableOptions *a, const TableOptions *b)
{
	return table_options_same_target(a, b) &&
		   table_options_same_content(a, b) &&
		   map_is_within(a->column_names, b->column_names) &&
		   map_is_within(b->column_names, a->column_names) &&
		   list_is_within(a->never_computed, b->never_computed) &&
		   list_is_within(b->never_computed, a->never_computed);
}

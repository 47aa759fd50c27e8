/*
 * type_rules.c
 *		The option type_rules: from a MySQL type to a local one.
 *
 * The MySQL type is read by the DDL parser, so all its spellings work.  A rule
 * without a size covers every size, and yields to one that has the column's.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/json.h"

#include "base/text.h"
#include "catalog/table_options.h"
#include "catalog/type_rules.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/options.h"
#include "schema/parser.h"

typedef struct TypeRule
{
	const char *text;
	TableColumn from;
	bool is_sized;
	const char *to;
} TypeRule;

static bool
covers(const TypeRule *rule, const TableColumn *column)
{
	const TableColumn *from = &rule->from;

	if (from->type != column->type ||
		from->is_unsigned != column->is_unsigned ||
		is_binary_string(from) != is_binary_string(column))
		return false;
	return !rule->is_sized ||
		   (from->length == column->length && from->scale == column->scale &&
			from->is_point == column->is_point);
}

static void
parse_source_type(TypeRule *rule, const char *text)
{
	DdlContext context = {.arena = context_arena(CurrentMemoryContext),
						  .client_charset = "utf8mb4",
						  .connection_charset = "utf8mb4"};
	Failure failure;
	Parser parser = {.context = &context, .failure = &failure};
	ColumnSpec spec = {0};
	bool serial;

	lexer_start(&parser.lexer, &context, text, strlen(text));
	if (parser_take(&parser, "ENUM"))
		spec.column.type = COLUMN_ENUM;
	else if (parser_take(&parser, "SET"))
		spec.column.type = COLUMN_SET;
	else
		parse_type(&parser, &spec, &serial);
	if (parser.failed || spec.sized_text || !parser_at_kind(&parser, TOKEN_END))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("\"%s\" in option \"type_rules\" is not a MySQL type",
				   rule->text),
			errhint(
				"Write just the type, such as \"bigint unsigned\", \"tinyint(1)\", \"mediumblob\" or \"enum\"."));
	rule->from = spec.column;

	/* The name of a TEXT tells its size, and a display width is none. */
	if (column_is_integer(&rule->from))
		rule->is_sized = rule->from.length == 1;
	else
		rule->is_sized = strchr(text, '(') != NULL ||
						 rule->from.type == COLUMN_TEXT || rule->from.is_point;
}

List *
type_rules_parse(const char *json)
{
	List *pairs = json ? json_strings(json, true, "type_rules",
									  "{\"bigint unsigned\": \"bigint\"}")
					   : NIL;
	List *rules = NIL;

	for (int i = 0; i < list_length(pairs); i += 2)
	{
		TypeRule *rule = palloc(sizeof(TypeRule));

		*rule = (TypeRule){.text = from_utf8(list_nth(pairs, i)),
						   .to = from_utf8(list_nth(pairs, i + 1))};
		parse_source_type(rule, list_nth(pairs, i));
		foreach_ptr(TypeRule, other, rules)
		{
			if (other->is_sized == rule->is_sized && covers(other, &rule->from))
				ereport(
					ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg(
						"\"%s\" and \"%s\" in option \"type_rules\" are the same type",
						other->text, rule->text),
					errhint("Remove one of them."));
		}
		rules = lappend(rules, rule);
	}
	return rules;
}

char *
type_rules_qualified(List *rules)
{
	StringInfo json = makeStringInfo();

	appendStringInfoChar(json, '{');
	foreach_ptr(TypeRule, rule, rules)
	{
		if (json->len > 1)
			appendStringInfoChar(json, ',');
		escape_json(json, rule->text);
		appendStringInfoChar(json, ':');
		escape_json(json, qualified_type(rule->to));
	}
	appendStringInfoChar(json, '}');
	return json->data;
}

const char *
type_rules_find(List *rules, const TableColumn *column)
{
	const char *type = NULL;

	foreach_ptr(TypeRule, rule, rules)
	{
		if (covers(rule, column) && (rule->is_sized || type == NULL))
			type = rule->to;
	}
	return type;
}

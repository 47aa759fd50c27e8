/*
 * steer.c
 *		The SQL functions that change one thing about a subscription's tables.
 *
 * Each works out the patterns or options that alter_subscription() would have
 * to be given, and leaves the rest to that.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/json.h"

#include "catalog/access.h"
#include "commands/define.h"
#include "common/glue.h"
#include "control/request.h"
#include "target/copy_state.h"

PG_FUNCTION_INFO_V1(mysql_cdc_add_tables);
PG_FUNCTION_INFO_V1(mysql_cdc_remove_tables);
PG_FUNCTION_INFO_V1(mysql_cdc_set_table_options);
PG_FUNCTION_INFO_V1(mysql_cdc_retry_rejected_rows);

/* The second argument, as a list of single patterns. */
static List *
patterns_argument(FunctionCallInfo fcinfo)
{
	List *patterns;

	if (PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not be null", "tables"));
	patterns = patterns_split(patterns_from_array(PG_GETARG_ARRAYTYPE_P(1)));
	foreach_ptr(Patterns, pattern, patterns)
	{
		if (pattern_excludes(pattern))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("pattern \"%s\" is an exclusion",
					   patterns_text(pattern)),
				errhint(
					"Give it to mysql_cdc.remove_tables(), without the \"!\"."));
	}
	return patterns;
}

/* Makes the given patterns ignore letter case too, if the source does. */
static List *
stored_patterns(Subscription *subscription, List *given)
{
	Source *source = tables_create(subscription, true)->source;

	foreach_ptr(Patterns, pattern, given)
	{
		if (source_info(source)->lower_case_table_names != 0)
			patterns_ignore_case(pattern);
	}
	source_disconnect(source);
	return patterns_split(subscription->tables);
}

static ArrayType *
patterns_to_array(List *patterns)
{
	List *texts = NIL;

	foreach_ptr(Patterns, pattern, patterns)
		texts = lappend(texts, unconstify(char *, patterns_text(pattern)));
	return text_array(strings_to_array_text(texts));
}

/* The option table_options, with the same value for each of the patterns. */
static List *
table_options_of(List *patterns, const char *json)
{
	StringInfoData object;

	initStringInfo(&object);
	foreach_ptr(Patterns, pattern, patterns)
	{
		appendStringInfoChar(&object, object.len == 0 ? '{' : ',');
		escape_json(&object, patterns_text(pattern));
		appendStringInfo(&object, ":%s", json);
	}
	appendStringInfoChar(&object, '}');
	return list_make1(
		makeDefElem("table_options", (Node *) makeString(object.data), -1));
}

/*
 * Lifts the exclusion of just these tables.  A narrower one stays: it may be
 * what keeps a secret out.
 */
static List *
add_pattern(List *patterns, Patterns *added)
{
	List *kept = NIL;
	bool is_included = false;

	foreach_ptr(Patterns, pattern, patterns)
	{
		if (!pattern_covers(pattern, added))
			kept = lappend(kept, pattern);
		else if (!pattern_excludes(pattern))
		{
			kept = lappend(kept, pattern);
			is_included = true;
		}
		else if (!pattern_covers(added, pattern))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"cannot add \"%s\", which the subscription's pattern \"%s\" excludes",
					patterns_text(added), patterns_text(pattern)),
				errhint(
					"Add \"%s\", and in the same transaction remove the tables that are to stay out.",
					patterns_text(pattern) + 1));
	}
	list_free(patterns);
	return is_included ? kept : lappend(kept, added);
}

Datum
mysql_cdc_add_tables(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	List *added = patterns_argument(fcinfo);
	List *patterns = stored_patterns(subscription, added);

	foreach_ptr(Patterns, pattern, added)
		patterns = add_pattern(patterns, pattern);
	alter_subscription(
		subscription, patterns_to_array(patterns),
		PG_ARGISNULL(2)
			? NIL
			: table_options_of(added, jsonb_text(PG_GETARG_JSONB_P(2))));
	PG_RETURN_VOID();
}

/* Drops the patterns that lie within it, and excludes it from the others. */
static List *
remove_pattern(List *patterns, Patterns *removed, const char *subscription)
{
	List *kept = NIL;
	bool found = false;
	bool is_excluded = false;
	bool is_included = false;
	bool others_stay = false;

	foreach_ptr(Patterns, pattern, patterns)
	{
		if (pattern_excludes(pattern))
			is_excluded |= pattern_covers(pattern, removed);
		else if (pattern_covers(removed, pattern))
		{
			found = true;
			continue;
		}
		else
		{
			is_included |= patterns_overlap(pattern, removed);
			others_stay = true;
		}
		kept = lappend(kept, pattern);
	}
	if (is_excluded || !(found || is_included))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("subscription \"%s\" has no table %s", subscription,
					   patterns_text(removed)),
				errhint("The view mysql_cdc.table_status lists its tables."));
	if (!others_stay)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("cannot remove all the tables of subscription \"%s\"",
				   subscription),
			errhint(
				"Use mysql_cdc.drop_subscription(), or add other tables first."));
	list_free(patterns);
	if (!is_included)
		return kept;
	return lappend(kept, linitial(patterns_split(patterns_from_string(
							 psprintf("!%s", patterns_text(removed))))));
}

static bool
matches_any(const Patterns *pattern, List *names)
{
	foreach_ptr(TableName, name, names)
	{
		if (patterns_match(pattern, *name))
			return true;
	}
	return false;
}

/* Under a wildcard a mistyped name would be excluded, and its table stay in. */
static void
check_tables_exist(const Subscription *subscription, List *removed)
{
	List *names = table_state_names(subscription->name);

	foreach_ptr(Patterns, pattern, removed)
	{
		if (!matches_any(pattern, names))
			ereport(
				WARNING, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg(
					"pattern \"%s\" matches none of the tables that subscription \"%s\" has now",
					patterns_text(pattern), subscription->name));
	}
}

Datum
mysql_cdc_remove_tables(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	List *removed = patterns_argument(fcinfo);
	List *patterns = stored_patterns(subscription, removed);

	foreach_ptr(Patterns, pattern, removed)
		patterns = remove_pattern(patterns, pattern, subscription->name);
	check_tables_exist(subscription, removed);
	alter_subscription(subscription, patterns_to_array(patterns), NIL);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_set_table_options(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	List *patterns = patterns_split(
		patterns_from_string(required_text(fcinfo, 1, "source_table")));

	if (PG_ARGISNULL(2))
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("argument \"%s\" must not be null", "options"),
			errhint("The JSON value 'null' removes all of a table's options."));
	alter_subscription(subscription, NULL,
					   table_options_of(list_make1(linitial(patterns)),
										jsonb_text(PG_GETARG_JSONB_P(2))));
	PG_RETURN_VOID();
}

/*
 * The stored images may be partial, or lack what a transform needs, so the rows
 * are read from the source: by a second copy, which rejects what still fails.
 */
Datum
mysql_cdc_retry_rejected_rows(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);
	Patterns *pattern =
		patterns_from_string(required_text(fcinfo, 1, "source_table"));
	TableSet *tables = tables_load(tables_create(subscription, false));
	int64 rows = 0;

	foreach_ptr(SyncTable, table, tables->all)
	{
		if (table->state.rejected_rows == 0 || is_set_aside(table) ||
			!patterns_match(pattern, table->state.name))
			continue;
		rows += table->state.rejected_rows;
		copy_request(table, "its rejected rows are tried again");
	}
	tables_store_progress(tables);
	request_activation(subscription->name, subscription->activation);
	PG_RETURN_INT64(rows);
}

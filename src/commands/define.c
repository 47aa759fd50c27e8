/*
 * define.c
 *		The SQL functions that create, alter and drop a subscription.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/text.h"
#include "catalog/created_targets.h"
#include "catalog/cutovers.h"
#include "catalog/events.h"
#include "catalog/kept_targets.h"
#include "catalog/rejections.h"
#include "catalog/removed_targets.h"
#include "catalog/schema_history.h"
#include "catalog/server.h"
#include "catalog/type_rules.h"
#include "catalog/version.h"
#include "commands/define.h"
#include "commands/readmit.h"
#include "commands/slots.h"
#include "commands/validate.h"
#include "common/compat.h"
#include "common/time_zone.h"
#include "control/jump.h"
#include "control/request.h"
#include "control/shared.h"
#include "reshape/new_options.h"
#include "reshape/excluded.h"
#include "snapshot/replica.h"
#include "target/target.h"
#include "target/prepared.h"
#include "write/rejected.h"

PG_FUNCTION_INFO_V1(mysql_cdc_create_subscription);
PG_FUNCTION_INFO_V1(mysql_cdc_alter_subscription);
PG_FUNCTION_INFO_V1(mysql_cdc_set_position);
PG_FUNCTION_INFO_V1(mysql_cdc_drop_subscription);

static List *
options_argument(FunctionCallInfo fcinfo, int number)
{
	return PG_ARGISNULL(number) ? NIL
								: options_from_jsonb(PG_GETARG_JSONB_P(number));
}

/* The options that say where to start are used once, and not stored. */
static List *
without_start(List *options)
{
	List *kept = NIL;

	foreach_ptr(DefElem, option, options)
	{
		if (!option_is_among(option, start_option_specs))
			kept = lappend(kept, option);
	}
	return kept;
}

/* The worker has no search_path, so types are stored with their schemas. */
static List *
qualify_types(List *options, List *given)
{
	foreach_ptr(DefElem, option, options)
	{
		if (option_text(given, option->defname) == NULL)
			continue;
		if (strcmp(option->defname, "type_rules") == 0)
			option->arg = (Node *) makeString(
				type_rules_qualified(type_rules_parse(defGetString(option))));
		else if (strcmp(option->defname, "table_options") == 0)
		{
			List *entries = table_options_parse(defGetString(option));

			table_options_qualify_types(entries);
			option->arg = (Node *) makeString(table_options_to_json(entries));
		}
	}
	return options;
}

static ArrayType *
tables_argument(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number) || ARR_NDIM(PG_GETARG_ARRAYTYPE_P(number)) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a subscription needs at least one table pattern"),
				errhint("Write them like ARRAY['shop.orders', 'crm.*']."));
	return PG_GETARG_ARRAYTYPE_P(number);
}

static char *
name_argument(FunctionCallInfo fcinfo, int number, const char *what)
{
	char *name = required_text(fcinfo, number, what);

	if (name[0] == '\0' || strlen(name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("argument \"%s\" must have 1 to %d bytes", what,
					   NAMEDATALEN - 1));
	return name;
}

/* Locks only an unused name, so as not to hold up another role's worker. */
static void
claim_name(const char *name)
{
	if (subscription_find(name) == NULL)
		subscription_lock(name, ExclusiveLock);
	if (subscription_find(name) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("subscription \"%s\" already exists", name));
}

/* The worker checks this again whenever it reads from there. */
static void
check_copy_server(const Subscription *subscription)
{
	Source *replica;
	Source *source;

	if (subscription->copy_server == NULL)
		return;
	replica = source_for_server(subscription->copy_server, subscription->owner);
	source = source_for_server(subscription->server, subscription->owner);
	replica_check(replica, source);
	source_disconnect(replica);
	source_disconnect(source);
}

Subscription *
subscription_from_call(FunctionCallInfo fcinfo, int first, List *options)
{
	Subscription *subscription = palloc0(sizeof(Subscription));

	subscription->server = required_text(fcinfo, first, "server");
	subscription->owner = GetUserId();
	subscription->tables =
		patterns_from_array(tables_argument(fcinfo, first + 1));
	if (!PG_ARGISNULL(first + 2))
		subscription->target_schema =
			name_argument(fcinfo, first + 2, "target_schema");
	subscription_set_options(subscription,
							 qualify_types(without_start(options), options));
	return subscription;
}

Datum
mysql_cdc_create_subscription(PG_FUNCTION_ARGS)
{
	static const OptionSpec *const groups[] = {subscription_option_specs,
											   history_option_specs,
											   start_option_specs, NULL};
	Subscription *subscription;
	List *options = options_check(options_argument(fcinfo, 8), groups);
	Start start = start_from_call(fcinfo, 4, options);
	bool copy = start.kind == START_UNSPECIFIED || start.kind == START_INITIAL;
	ArrayType *patterns = tables_argument(fcinfo, 2);
	SourceOffset *offset;
	TableSet *tables;

	catalog_check_version();
	PreventCommandIfReadOnly("create_subscription()");
	subscription = subscription_from_call(fcinfo, 1, options);
	subscription->name = name_argument(fcinfo, 0, "name");
	subscription->reader = (ReaderId){"subscription", subscription->name};
	shared_check_room(subscription->name);
	claim_name(subscription->name);

	tables = tables_create(subscription, true);
	offset = start_resolve(source_log(tables->source), &start);
	validate_source(tables->source);
	check_copy_server(subscription);
	validate_tables(tables, subscription->table_options,
					copy ? NULL : &offset->position, false);

	subscription->new_tables = copy ? NEW_TABLES_COPY : NEW_TABLES_FOLLOW;
	subscription_insert(subscription, patterns);

	/* A namesake's worker may have recorded an error while it was dropped. */
	events_delete_all(subscription->name);
	store_start(subscription, tables->source, offset, &start);
	request_first_activation(subscription->name);
	source_disconnect(tables->source);
	PG_RETURN_VOID();
}

/*
 * A given option replaces the stored one, and a JSON null removes it.  Inside
 * table_options the same holds for each option of each pattern.
 */
static List *
merge_options(List *stored, List *given, const OptionSpec *const *groups)
{
	List *merged = options_check(given, groups);

	foreach_ptr(DefElem, option, stored)
	{
		if (!options_mention(given, option->defname, groups))
			merged = lappend(merged, option);
	}
	foreach_ptr(DefElem, option, merged)
	{
		if (strcmp(option->defname, "table_options") == 0 &&
			options_mention(given, option->defname, groups))
			option->arg =
				(Node *) makeString(table_options_to_json(table_options_merge(
					table_options_parse(option_text(stored, option->defname)),
					defGetString(option))));
	}
	return merged;
}

static void
refuse_to_move_rows(const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot change %s of a table that is subscribed", what),
		errhint(
			"Use mysql_cdc.remove_tables(), drop or rename its local table, and give the new options to mysql_cdc.add_tables()."));
}

static bool
type_rules_differ(const Subscription *before, const SyncTable *table)
{
	const TableDef *shape = table->state.shape;

	for (int i = 0; i < shape->ncolumns; i++)
	{
		if (!same_string(
				type_rules_find(before->type_rules, &shape->columns[i]),
				type_rules_find(table->set->subscription->type_rules,
								&shape->columns[i])))
			return true;
	}
	return false;
}

/* Whether source_time_zone bears on any of its values. */
static bool
uses_time_zone(SyncTable *table)
{
	Layout *layout = layout_build(table, table->state.shape);
	Oid relid = table->state.target_oid;

	for (int i = 0; i < layout->source->ncolumns && get_rel_name(relid) != NULL;
		 i++)
	{
		const TableColumn *column = &layout->source->columns[i];
		const char *name = layout->columns[i].name;
		Attribute *attribute =
			name && is_date(column) ? attribute_find(relid, name) : NULL;

		if ((attribute != NULL &&
			 reading_of(&table->convert, column, attribute->type.oid) ==
				 READ_IN_ZONE) ||
			(layout_computes_from(layout, i) &&
			 reading_of(&table->convert, column,
						default_local_type(table, column).oid) == READ_IN_ZONE))
			return true;
	}
	return false;
}

/* Without the option, any time that was written is in UTC. */
static bool
time_zone_changes(const Subscription *before, const Subscription *after)
{
	return strcmp(before->time_zone ? before->time_zone : ZONE_UTC,
				  after->time_zone ? after->time_zone : ZONE_UTC) != 0;
}

/* Whether all that has changed is to exclude columns that the target lacks. */
static bool
only_excludes_absent_columns(const TableOptions *old, const SyncTable *table)
{
	TableOptions rest = table->options;

	rest.excluded_columns = NIL;
	foreach_ptr(char, name, table->options.excluded_columns)
	{
		if (column_list_has(old->excluded_columns, name) ||
			attribute_find(table->state.target_oid,
						   layout_column_name(table, name)) != NULL)
			rest.excluded_columns = lappend(rest.excluded_columns, name);
	}
	return table_options_same_content(old, &rest);
}

/* Brings a subscribed table in line with the altered patterns and options. */
static void
review_table(TableSet *tables, const Subscription *before, SyncTable *table)
{
	const Subscription *after = tables->subscription;
	TableOptions old =
		table_options_for(before->table_options, table->state.name);

	if (!patterns_match(after->tables, table->state.name))
	{
		dismiss_table(table, before);
		return;
	}
	if (!table_options_same_target(&old, &table->options))
		refuse_to_move_rows("the target, mode or origin_column");
	if (before->lowercase_names != after->lowercase_names ||
		before->tinyint1_as_boolean != after->tinyint1_as_boolean)
		refuse_to_move_rows("lowercase_names or tinyint1_as_boolean");
	if (type_rules_differ(before, table))
		refuse_to_move_rows("the type_rules");
	if (time_zone_changes(before, after) && uses_time_zone(table))
		copy_request(table, "source_time_zone has changed");
	if (table_options_same_content(&old, &table->options))
		return;

	/* The application has dropped them, and the rest may still go back. */
	if (subscription_has_ended(after) &&
		get_rel_name(table->state.target_oid) != NULL &&
		only_excludes_absent_columns(&old, table))
		return;

	/* These may show values that are now to be kept out. */
	if (options_have_secrets(&table->options))
	{
		rejected_clear(table);
		events_delete_of_table(after->name, table->state.name);
	}
	copy_request(table, "its options have changed");
}

/* A change that needs a copy may first empty a column, or the whole target. */
static void
refuse_copies_if_ended(const TableSet *tables)
{
	foreach_ptr(SyncTable, table, tables->all)
	{
		if (table->state.copy.state != COPY_DONE)
			refuse_if_ended(tables->subscription,
							psprintf("make a change that copies table %s again",
									 table_name_label(table->state.name)));
	}
}

static void
review_tables(Subscription *subscription, Subscription *before,
			  List *given_options)
{
	TableSet *tables = tables_create(subscription, true);
	List *staying;

	subscription_match_case(before, tables->source);
	tables_load(tables);
	foreach_ptr(SyncTable, table, list_copy(tables->all))
		review_table(tables, before, table);
	staying = list_copy(tables->all);
	readmit_tables(tables);
	refuse_copies_if_ended(tables);
	tables_store_progress(tables);
	validate_tables(tables, given_options, NULL, true);

	/* Those that have come back have taken the new options already. */
	tables->all = staying;
	targets_take_options(tables, before->table_options);
	refuse_copies_if_ended(tables);
	source_disconnect(tables->source);
}

void
alter_subscription(Subscription *subscription, ArrayType *patterns, List *given)
{
	static const OptionSpec *const groups[] = {subscription_option_specs,
											   history_option_specs, NULL};
	Subscription before = *subscription;

	subscription_set_options(
		subscription,
		qualify_types(merge_options(before.options, given, groups),
					  options_check(given, groups)));
	subscription_update(subscription, patterns);
	if (patterns != NULL)
	{
		subscription->tables = patterns_from_array(patterns);
		subscription_set_new_tables(subscription->name, NEW_TABLES_COPY);
	}

	if (!same_string(before.copy_server, subscription->copy_server))
		check_copy_server(subscription);

	/* Other options can be changed while the source is down. */
	if (patterns != NULL || time_zone_changes(&before, subscription) ||
		!same_string(option_text(before.options, "type_rules"),
					 option_text(subscription->options, "type_rules")) ||
		before.lowercase_names != subscription->lowercase_names ||
		before.tinyint1_as_boolean != subscription->tinyint1_as_boolean ||
		!same_string(option_text(before.options, "table_options"),
					 option_text(subscription->options, "table_options")))
		review_tables(subscription, &before,
					  table_options_parse(option_text(
						  options_check(given, groups), "table_options")));
	request_activation(subscription->name, subscription->activation);
}

Datum
mysql_cdc_alter_subscription(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin(fcinfo);

	alter_subscription(subscription,
					   PG_ARGISNULL(1) ? NULL : tables_argument(fcinfo, 1),
					   options_argument(fcinfo, 2));
	PG_RETURN_VOID();
}

static void
set_subscription_position(FunctionCallInfo fcinfo, List *given)
{
	static const OptionSpec *const groups[] = {history_option_specs,
											   start_option_specs, NULL};
	Subscription *subscription = request_begin(fcinfo);
	List *options = merge_options(subscription->options, given, groups);
	Start start = start_from_call(fcinfo, 1, options);
	Source *source =
		source_for_server(subscription->server, subscription->owner);

	require_start_given(&start);
	refuse_if_ended(subscription, "move the position");
	subscription_set_options(subscription, without_start(options));
	subscription_update(subscription, NULL);
	jump_to(subscription, source, &start);
	request_activation(subscription->name, subscription->activation);
	source_disconnect(source);
}

Datum
mysql_cdc_set_position(PG_FUNCTION_ARGS)
{
	const char *name = required_text(fcinfo, 0, "name");
	List *options = options_argument(fcinfo, 5);

	if (position_is_of_slot(name, &options))
		set_slot_position(fcinfo, name, options);
	else
		set_subscription_position(fcinfo, options);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_drop_subscription(PG_FUNCTION_ARGS)
{
	Subscription *subscription = request_begin_urgent(fcinfo);

	prepared_release_all(subscription->name);
	created_targets_prune();
	table_state_delete_all(subscription->name);
	kept_targets_delete_all(subscription->name);
	removed_targets_delete_all(subscription->name);
	rejections_delete(subscription->name, NULL);
	events_delete_all(subscription->name);
	schema_history_delete(subscription->reader);
	offset_delete(subscription->reader);
	request_activation(subscription->name, ACTIVATION_STOPPED);
	subscription_delete(subscription->name);
	PG_RETURN_VOID();
}

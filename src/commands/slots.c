/*
 * slots.c
 *		Creating, moving and dropping a slot.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"

#include "catalog/server.h"
#include "catalog/subscription.h"
#include "catalog/version.h"
#include "commands/slots.h"
#include "common/compat.h"
#include "control/request.h"
#include "feed/numbered.h"
#include "feed/read_options.h"
#include "feed/slot.h"
#include "feed/validate.h"

PG_FUNCTION_INFO_V1(mysql_cdc_create_slot);
PG_FUNCTION_INFO_V1(mysql_cdc_drop_slot);

static void
place_slot(Slot *slot, Source *source, List *options, const Start *start)
{
	Selection selection = {
		.source = source, .tables = slot->tables, .options = options};
	SourceOffset *offset;
	Start resolved;

	reject_numbering_with_lists(options);
	selection.numbers_unknown = unknown_columns_are_numbered(options);
	selection_prepare(&selection);
	selection.columns = column_lists_create(source, options, slot->stored.name);
	offset = start_resolve(source_log(selection.source), start);
	resolved = stored_start(offset);
	if (slot->offset == NULL)
	{
		validate_names(&selection, &resolved, NIL, NIL);
		validate_column_lists(&selection, start);
	}
	slot_place(slot, &selection, start, offset);
	source_disconnect(selection.source);
}

Datum
mysql_cdc_create_slot(PG_FUNCTION_ARGS)
{
	enum
	{
		NAME,
		SERVER,
		TABLES,
		START,
		OPTIONS = START + 4
	};
	Slot slot = {.stored = {.name = required_text(fcinfo, NAME, "name"),
							.server = required_text(fcinfo, SERVER, "server"),
							.owner = GetUserId(),
							.tables = PG_ARGISNULL(TABLES)
										  ? NULL
										  : PG_GETARG_ARRAYTYPE_P(TABLES)},
				 .consuming = true};
	Source *source = source_for_server(slot.stored.server, GetUserId());
	List *options;
	Start start;

	slot.tables = patterns_from_array(slot.stored.tables);
	options = function_options(
		PG_ARGISNULL(OPTIONS) ? NULL : PG_GETARG_JSONB_P(OPTIONS));
	start = start_from_call(fcinfo, START, options);

	PreventCommandIfReadOnly("create_slot()");
	catalog_check_version();
	slot.stored.options = options_to_jsonb(lasting_options(options));
	stored_slot_insert(&slot.stored);
	place_slot(&slot, source, options, &start);
	PG_RETURN_VOID();
}

static bool
has_role(const char *role)
{
	return has_privs_of_role(GetUserId(), get_role_oid(role, false));
}

bool
position_is_of_slot(const char *name, List **options)
{
	static const char *const kinds[] = {"subscription", "slot", NULL};
	static const OptionSpec specs[] = {
		{"kind", OPTION_CHOICE, .choices = kinds}, {0}};
	List *kind = NIL;
	List *others = NIL;
	StoredSlot *slot;
	Subscription *subscription;
	bool is_slot;

	foreach_ptr(DefElem, option, *options)
		if (pg_strcasecmp(option->defname, "kind") == 0)
			kind = lappend(kind, option);
		else
			others = lappend(others, option);
	*options = others;
	kind = CHECK_OPTIONS(kind, specs);

	catalog_check_version();
	slot = stored_slot_find(name);
	subscription = subscription_find(name);
	if (kind != NIL)
		is_slot = option_choice(kind, "kind", kinds) == 1;
	else if (slot == NULL || subscription == NULL)
		is_slot = slot != NULL;
	else if ((is_slot = has_privs_of_role(GetUserId(), slot->owner)) &&
			 has_privs_of_role(GetUserId(), subscription->owner))
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg("both a slot and a subscription are named \"%s\"", name),
			errhint(
				"Set the option \"kind\" to \"slot\" or \"subscription\"."));

	/* Readers may call the function for the sake of their slots alone. */
	if (!is_slot && subscription != NULL && has_role("mysql_cdc_reader") &&
		!has_role("mysql_cdc_admin"))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for function set_position"),
			errdetail(
				"Only roles with privileges of the \"mysql_cdc_admin\" role may move a subscription."));
	return is_slot;
}

void
set_slot_position(FunctionCallInfo fcinfo, const char *name, List *options)
{
	Slot *slot = slot_lock(name, GetUserId());
	Start start;

	options = CHECK_OPTIONS(options, start_option_specs, history_option_specs);
	start = start_from_call(fcinfo, 1, options);
	require_start_given(&start);
	place_slot(slot, source_for_server(slot->stored.server, GetUserId()),
			   list_concat(options, slot->options), &start);
}

Datum
mysql_cdc_drop_slot(PG_FUNCTION_ARGS)
{
	const char *name = required_text(fcinfo, 0, "name");

	catalog_check_version();
	slot_claim(name, GetUserId());
	stored_slot_delete(name);
	PG_RETURN_VOID();
}

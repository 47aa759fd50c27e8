/*
 * slots.c
 *		create_slot() and drop_slot().
 */
#include "postgres.h"

#include "miscadmin.h"
#include "tcop/utility.h"

#include "catalog/server.h"
#include "catalog/slots.h"
#include "catalog/version.h"
#include "feed/read_options.h"
#include "feed/slot.h"
#include "feed/validate.h"

PG_FUNCTION_INFO_V1(mysql_cdc_create_slot);
PG_FUNCTION_INFO_V1(mysql_cdc_drop_slot);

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
	Slot slot = {.name = required_text_argument(fcinfo, NAME, "name"),
				 .server = required_text_argument(fcinfo, SERVER, "server")};
	ArrayType *tables =
		PG_ARGISNULL(TABLES) ? NULL : PG_GETARG_ARRAYTYPE_P(TABLES);
	Selection selection = {
		.source = source_for_server(slot.server, GetUserId()),
		.tables = patterns_from_array(tables),
		.options = function_options(
			PG_ARGISNULL(OPTIONS) ? NULL : PG_GETARG_JSONB_P(OPTIONS))};
	Start start = start_from_call(fcinfo, START, selection.options);
	SourceOffset *offset;

	PreventCommandIfReadOnly("create_slot()");
	catalog_check_version();
	slot.options = lasting_options(selection.options);
	slot.starts_initial = start.kind == START_INITIAL;
	stored_slot_insert(&(StoredSlot){slot.name, slot.server, GetUserId(),
									 tables, options_to_jsonb(slot.options),
									 slot.starts_initial});

	selection_prepare(&selection);
	offset = start_resolve(source_log(selection.source), &start);
	start = stored_start(offset);
	validate_names(&selection, &start, NIL, NIL);
	slot_place(&slot, &selection, offset);
	source_disconnect(selection.source);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_drop_slot(PG_FUNCTION_ARGS)
{
	Slot *slot;

	catalog_check_version();
	slot = slot_lock(required_text_argument(fcinfo, 0, "name"), GetUserId());
	stored_slot_delete(slot->name);
	PG_RETURN_VOID();
}

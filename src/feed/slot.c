/*
 * slot.c
 *		A position that commits with the transaction that reads from it.
 *
 * A slot is a row of mysql_cdc.slots, an offset, and the table definitions
 * that hold there.  Consumers take turns by locking that row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/schema_history.h"
#include "catalog/server.h"
#include "catalog/version.h"
#include "codec/definition.h"
#include "common/glue.h"
#include "feed/read_options.h"
#include "feed/slot.h"
#include "feed/validate.h"
#include "base/text.h"

typedef struct Claim
{
	dlist_node node;
	const char *name;
	MemoryContextCallback release;
} Claim;

/* The slots that this backend is consuming. */
static dlist_head claims = DLIST_STATIC_INIT(claims);

PG_FUNCTION_INFO_V1(mysql_cdc_create_slot);
PG_FUNCTION_INFO_V1(mysql_cdc_drop_slot);

static ReaderId
reader_id(const Slot *slot)
{
	return (ReaderId){"slot", slot->name};
}

static void
release_claim(void *claim)
{
	dlist_delete(&((Claim *) claim)->node);
}

static void
claim_slot(const char *name)
{
	Claim *claim = palloc0(sizeof(Claim));
	dlist_iter iterator;

	dlist_foreach(iterator, &claims)
	{
		if (strcmp(dlist_container(Claim, node, iterator.cur)->name, name) == 0)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("slot \"%s\" is already being read", name),
				errdetail("A statement may scan a slot only once."),
				errhint(
					"Read it in a WITH query, and close any cursor that reads it."));
	}
	claim->name = name;
	claim->release.func = release_claim;
	claim->release.arg = claim;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &claim->release);
	dlist_push_head(&claims, &claim->node);
}

static Slot *
find_slot(const char *name, Oid user)
{
	enum
	{
		SERVER,
		OWNER,
		TABLES,
		OPTIONS,
		STARTS_INITIAL
	};
	char **row = catalog_row(
		"SELECT server, owner::oid, tables, options, starts_initial "
		"FROM mysql_cdc.slots WHERE name = $1",
		1, name);
	Slot *slot = palloc0(sizeof(Slot));

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("slot \"%s\" does not exist", name),
				errhint("Create it with mysql_cdc.create_slot()."));
	if (!has_privs_of_role(user, atooid(row[OWNER])))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of slot \"%s\"", name));
	slot->name = pstrdup(name);
	slot->server = row[SERVER];
	slot->tables = patterns_from_array(DatumGetArrayTypeP(
		OidInputFunctionCall(F_ARRAY_IN, row[TABLES], TEXTOID, -1)));
	slot->options = function_options(DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(row[OPTIONS]))));
	slot->starts_initial = row[STARTS_INITIAL][0] == 't';
	return slot;
}

static Slot *
lock_slot(const char *name, Oid user)
{
	/* Only its owner may make others wait for it. */
	claim_slot(find_slot(name, user)->name);
	if (XactReadOnly)
		ereport(
			ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
			errmsg("cannot change slot \"%s\" in a read-only transaction",
				   name),
			errhint("mysql_cdc.peek_changes() reads it without moving it."));
	catalog_run("SELECT FROM mysql_cdc.slots WHERE name = $1 FOR UPDATE", 1,
				name);
	return find_slot(name, user);
}

Slot *
slot_open(const char *name, Oid user, bool consume)
{
	Slot *slot = consume ? lock_slot(name, user) : find_slot(name, user);

	slot->consuming = consume;

	/* Without the lock, a consumer may commit between the two reads. */
	do
	{
		slot->offset = offset_load(reader_id(slot));
		slot->definitions = schema_history_current(reader_id(slot));
	} while (!consume &&
			 position_compare(&slot->offset->position,
							  &offset_load(reader_id(slot))->position) != 0);
	return slot;
}

Start
slot_start(const Slot *slot)
{
	return slot->starts_initial ? (Start){.kind = START_INITIAL}
								: stored_start(slot->offset);
}

List *
slot_options(const Slot *slot, List *own)
{
	/* Of two with one name, the first is read. */
	return list_concat_copy(own, slot->options);
}

SchemaHistory *
slot_history(Slot *slot, const Selection *selection)
{
	SchemaHistory *history = selection_history(selection);
	ListCell *cell;

	foreach(cell, slot->definitions)
		history_seed(history, lfirst(cell));
	if (slot->consuming)
		history_keep_entries(history);
	return slot->history = history;
}

/* While that is easy: later DDL may hide what the tables were like. */
static void
learn_definitions(Slot *slot, const Selection *selection, const Position *at)
{
	SchemaHistory *history = selection_history(selection);
	List *names = history_list_tables(history, at);
	ListCell *cell;

	history_keep_entries(history);
	slot->history = history;
	foreach(cell, names)
		history_lookup(history, *(TableName *) lfirst(cell), at, NULL);
}

/* Stores what the slot's history has learned; false if that is nothing. */
static bool
store_definitions(Slot *slot)
{
	List *entries = slot->history ? history_take_entries(slot->history) : NIL;
	ListCell *cell;

	foreach(cell, entries)
		schema_history_add(reader_id(slot), lfirst(cell));
	return entries != NIL;
}

void
slot_advance(Slot *slot, const Selection *selection, const SourceOffset *offset)
{
	Source *source = selection->source;
	const Position *old = &slot->offset->position;

	if (slot->starts_initial)
	{
		learn_definitions(slot, selection, &offset->position);
		catalog_run(
			"UPDATE mysql_cdc.slots SET starts_initial = false WHERE name = $1",
			1, slot->name);
	}
	if (!store_definitions(slot) && !slot->starts_initial &&
		position_compare(old, &offset->position) == 0 &&
		same_string(slot->offset->identity, offset->identity))
		return;
	offset_store(reader_id(slot), offset, slot->server, 0);
	if (strcmp(old->file, offset->position.file) != 0)
	{
		int count;

		schema_history_prune(reader_id(slot), source_info(source)->identity,
							 source_binlogs(source, &count)->name);
	}
}

List *
slot_past_definitions(const Slot *slot)
{
	List *rows = catalog_run(
		"SELECT definition FROM mysql_cdc.schema_history "
		"WHERE kind = 'slot' AND name = $1 AND definition IS NOT NULL",
		1, slot->name);
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, rows)
		tables =
			lappend(tables, definition_from_json(((char **) lfirst(cell))[0]));
	return tables;
}

static void
insert_slot(const Slot *slot, ArrayType *tables)
{
	if (slot->name[0] == '\0' || strlen(slot->name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("the name of a slot must have 1 to %d bytes",
					   NAMEDATALEN - 1));
	if (catalog_row(
			"INSERT INTO mysql_cdc.slots VALUES ($1, $2, $3::oid, $4, $5, $6) "
			"ON CONFLICT DO NOTHING RETURNING name",
			6, slot->name, slot->server, int64_text(GetUserId()),
			tables ? OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(tables))
				   : "{*.*}",
			JsonbToCString(NULL, &options_to_jsonb(slot->options)->root, 0),
			slot->starts_initial ? "true" : "false") == NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("slot \"%s\" already exists", slot->name));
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
	insert_slot(&slot, tables);

	selection_prepare(&selection);
	offset = start_resolve(selection.source, &start);
	start = stored_start(offset);
	validate_names(&selection, &start, NIL, NIL);
	if (!slot.starts_initial)
		learn_definitions(&slot, &selection, &offset->position);
	store_definitions(&slot);
	offset_store(reader_id(&slot), offset, slot.server, 0);
	source_disconnect(selection.source);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_drop_slot(PG_FUNCTION_ARGS)
{
	Slot *slot;

	catalog_check_version();
	slot = lock_slot(required_text_argument(fcinfo, 0, "name"), GetUserId());
	catalog_run("DELETE FROM mysql_cdc.slots WHERE name = $1", 1, slot->name);
	offset_delete(reader_id(slot));
	schema_history_delete(reader_id(slot));
	PG_RETURN_VOID();
}

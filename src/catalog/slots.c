/*
 * slots.c
 *		The stored definition of each slot.
 */
#include "postgres.h"

#include "utils/acl.h"

#include "catalog/access.h"
#include "catalog/schema_history.h"
#include "catalog/slots.h"

void
stored_slot_insert(const StoredSlot *slot)
{
	if (slot->name[0] == '\0' || strlen(slot->name) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("the name of a slot must have 1 to %d bytes",
					   NAMEDATALEN - 1));
	if (catalog_row(
			"INSERT INTO mysql_cdc.slots (name, server, owner, tables, options, starts_initial) "
			"VALUES ($1, $2, $3::oid, $4, $5, $6) ON CONFLICT DO NOTHING RETURNING name",
			6, slot->name, slot->server, int64_text(slot->owner),
			slot->tables ? array_text(slot->tables) : "{*.*}",
			jsonb_text(slot->options),
			slot->starts_initial ? "t" : "f") == NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("slot \"%s\" already exists", slot->name));
}

StoredSlot *
stored_slot_get_owned(const char *name, Oid user)
{
	char **row = catalog_row(
		"SELECT server, owner::oid, tables, options, starts_initial "
		"FROM mysql_cdc.slots WHERE name = $1",
		1, name);
	StoredSlot *slot = palloc(sizeof(StoredSlot));

	if (row == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("slot \"%s\" does not exist", name),
				errhint("Create it with mysql_cdc.create_slot()."));
	*slot = (StoredSlot){.name = pstrdup(name),
						 .server = row[0],
						 .owner = atooid(row[1]),
						 .tables = text_array(row[2]),
						 .options = text_jsonb(row[3]),
						 .starts_initial = row[4][0] == 't'};
	if (!has_privs_of_role(user, slot->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of slot \"%s\"", name));
	return slot;
}

void
stored_slot_lock(const char *name)
{
	catalog_run("SELECT FROM mysql_cdc.slots WHERE name = $1 FOR UPDATE", 1,
				name);
}

void
stored_slot_end_initial(const char *name)
{
	catalog_run(
		"UPDATE mysql_cdc.slots SET starts_initial = false WHERE name = $1", 1,
		name);
}

void
stored_slot_delete(const char *name)
{
	catalog_run("DELETE FROM mysql_cdc.slots WHERE name = $1", 1, name);
	offset_delete((ReaderId){"slot", name});
	schema_history_delete((ReaderId){"slot", name});
}

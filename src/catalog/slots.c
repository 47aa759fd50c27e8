/*
 * slots.c
 *		The stored definition and state of each slot.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/access.h"
#include "catalog/slots.h"
#include "codec/definition.h"
#include "common/compat.h"
#include "common/glue.h"

static List *
append_name(List *strings, const char *name)
{
	return lappend(strings, from_utf8(name));
}

/* TableNames are stored as a flat array: database, table, database, ... */
static char *
names_text(List *names)
{
	List *strings = NIL;

	foreach_ptr(TableName, name, names)
		strings =
			append_name(append_name(strings, name->database), name->table);
	return strings_to_array_text(strings);
}

static TableName
name_at(List *strings, int i)
{
	return (TableName){to_utf8(list_nth(strings, i)),
					   to_utf8(list_nth(strings, i + 1))};
}

static List *
text_names(const char *text)
{
	List *strings = array_text_to_strings(text);
	List *names = NIL;

	for (int i = 0; i + 2 <= list_length(strings); i += 2)
	{
		TableName *name = palloc(sizeof(TableName));

		*name = name_at(strings, i);
		names = lappend(names, name);
	}
	return names;
}

/*
 * An alias takes four elements, of which the last is empty if it was dropped.
 */
static List *
text_aliases(const char *text)
{
	List *strings = array_text_to_strings(text);
	List *aliases = NIL;

	for (int i = 0; i + 4 <= list_length(strings); i += 4)
	{
		ColumnAlias *alias = palloc(sizeof(ColumnAlias));
		const char *current = to_utf8(list_nth(strings, i + 3));

		*alias = (ColumnAlias){name_at(strings, i),
							   to_utf8(list_nth(strings, i + 2)),
							   current[0] ? current : NULL};
		aliases = lappend(aliases, alias);
	}
	return aliases;
}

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
stored_slot_find(const char *name)
{
	char **row = catalog_row(
		"SELECT server, owner::oid, tables, options, starts_initial, batches, column_aliases, "
		"snapshot_unread, snapshot_read, snapshot_table, snapshot_next_seq, snapshot_last_seq "
		"FROM mysql_cdc.slots WHERE name = $1",
		1, name);
	StoredSlot *slot;

	if (row == NULL)
		return NULL;
	slot = palloc(sizeof(StoredSlot));
	*slot =
		(StoredSlot){.name = pstrdup(name),
					 .server = row[0],
					 .owner = atooid(row[1]),
					 .tables = text_array(row[2]),
					 .options = text_jsonb(row[3]),
					 .starts_initial = row[4][0] == 't',
					 .batches = text_int64(row[5]),
					 .aliases = text_aliases(row[6]),
					 .snapshot = {text_names(row[7]), text_names(row[8]),
								  row[9] ? definition_from_json(row[9]) : NULL,
								  text_int64(row[10]), text_int64(row[11])}};
	return slot;
}

StoredSlot *
stored_slot_get_owned(const char *name, Oid user)
{
	StoredSlot *slot = stored_slot_find(name);

	if (slot == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("slot \"%s\" does not exist", name),
				errhint("Create it with mysql_cdc.create_slot()."));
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

bool
stored_slot_consumed_after(const StoredSlot *slot, Snapshot snapshot)
{
	List *seen = first_column(catalog_run_in_snapshot(
		snapshot, "SELECT batches FROM mysql_cdc.slots WHERE name = $1", 1,
		slot->name));
	char **row;

	if ((seen ? text_int64(linitial(seen)) : 0) == slot->batches)
		return false;

	/* A statement does not see its own earlier reads either. */
	row = catalog_row("SELECT xmin FROM mysql_cdc.slots WHERE name = $1", 1,
					  slot->name);
	return !TransactionIdIsCurrentTransactionId(
		(TransactionId) text_int64(row[0]));
}

void
stored_slot_note_read(const char *name, bool consumed_changes)
{
	catalog_run(
		"UPDATE mysql_cdc.slots SET last_read = clock_timestamp(), batches = batches + $2::int WHERE name = $1",
		2, name, consumed_changes ? "1" : "0");
}

void
stored_slot_set_options(const char *name, Jsonb *options)
{
	catalog_run("UPDATE mysql_cdc.slots SET options = $2 WHERE name = $1", 2,
				name, jsonb_text(options));
}

void
stored_slot_set_aliases(const StoredSlot *slot)
{
	List *strings = NIL;

	foreach_ptr(ColumnAlias, alias, slot->aliases)
	{
		strings = append_name(strings, alias->table.database);
		strings = append_name(strings, alias->table.table);
		strings = append_name(strings, alias->former);
		strings = append_name(strings, alias->current ? alias->current : "");
	}
	catalog_run(
		"UPDATE mysql_cdc.slots SET column_aliases = $2 WHERE name = $1", 2,
		slot->name, strings_to_array_text(strings));
}

static void
delete_rows(const char *name, int64 before_seq)
{
	catalog_run(
		"DELETE FROM mysql_cdc.slot_rows WHERE slot = $1 AND last_seq < $2", 2,
		name, int64_text(before_seq));
}

void
stored_slot_set_snapshot(const StoredSlot *slot)
{
	const SnapshotProgress *snapshot = &slot->snapshot;

	catalog_run(
		"UPDATE mysql_cdc.slots SET starts_initial = $2, snapshot_unread = $3, snapshot_read = $4, "
		"snapshot_table = $5, snapshot_next_seq = $6, snapshot_last_seq = $7 WHERE name = $1",
		7, slot->name, slot->starts_initial ? "t" : "f",
		names_text(snapshot->unread), names_text(snapshot->read),
		snapshot->table ? definition_to_json(snapshot->table) : NULL,
		int64_text(snapshot->next_seq), int64_text(snapshot->last_seq));
	delete_rows(slot->name,
				snapshot->table ? snapshot->next_seq : PG_INT64_MAX);
}

void
stored_slot_add_rows(const char *name, int64 first_seq, int64 last_seq,
					 const StringInfoData *cells, bool is_first)
{
	char *hex = palloc(2 * (Size) cells->len + 1);

	hex[hex_encode(cells->data, cells->len, hex)] = '\0';
	if (is_first)
		delete_rows(name, PG_INT64_MAX);
	catalog_run(
		"INSERT INTO mysql_cdc.slot_rows (slot, first_seq, last_seq, cells) VALUES ($1, $2, $3, decode($4, 'hex'))",
		4, name, int64_text(first_seq), int64_text(last_seq), hex);
}

bytea *
stored_slot_get_rows(const char *name, int64 seq, int64 *first_seq)
{
	char **row = catalog_row(
		"SELECT first_seq, cells FROM mysql_cdc.slot_rows "
		"WHERE slot = $1 AND last_seq >= $2 ORDER BY last_seq LIMIT 1",
		2, name, int64_text(seq));

	if (row == NULL || (*first_seq = text_int64(row[0])) > seq)
		return NULL;
	return DatumGetByteaPP(
		DirectFunctionCall1(byteain, CStringGetDatum(row[1])));
}

void
stored_slot_delete(const char *name)
{
	catalog_run("DELETE FROM mysql_cdc.slots WHERE name = $1", 1, name);
	delete_rows(name, PG_INT64_MAX);
	offset_delete((ReaderId){"slot", name});
	schema_history_delete((ReaderId){"slot", name});
}

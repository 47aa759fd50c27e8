/*
 * watch.c
 *		The trigger that notes which writes may have broken a foreign key.
 *
 * The worker's writes pass by local foreign keys, and the source may not have
 * them, or may not check them.  Reading all rows again would make a cutover as
 * slow as the tables are large.  So prepare_cutover() checks each key once, and
 * this trigger notes the only two ways in which an orphan can come about:
 *
 * - A child is written while it has no parent.
 * - A parent is deleted, or gets another key.  Whether it had children is not
 *   looked up, since they may have no index.
 *
 * It fires just where PostgreSQL's own triggers do not: in replica sessions.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "commands/trigger.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/version.h"
#include "catalog/watched_keys.h"
#include "common/compat.h"
#include "target/local_keys.h"
#include "target/owner.h"

PG_FUNCTION_INFO_V1(mysql_cdc_watch_keys);

/* One end of a foreign key, in one row. */
typedef struct KeyValue
{
	Datum values[INDEX_MAX_KEYS];
	Form_pg_attribute columns[INDEX_MAX_KEYS];
} KeyValue;

/* False if there is no row, or a NULL frees it from the key. */
static bool
read_value(TupleTableSlot *row, const AttrNumber *columns, int count,
		   KeyValue *value)
{
	bool is_null = row == NULL;

	for (int i = 0; i < count && !is_null; i++)
	{
		value->values[i] = slot_getattr(row, columns[i], &is_null);
		value->columns[i] =
			TupleDescAttr(row->tts_tupleDescriptor, columns[i] - 1);
	}
	return !is_null;
}

/* Reads the value that a row has, if the other row does not have it too. */
static bool
read_changed_value(TupleTableSlot *row, TupleTableSlot *other,
				   const AttrNumber *columns, int count, KeyValue *value)
{
	KeyValue others;

	if (!read_value(row, columns, count, value))
		return false;
	if (!read_value(other, columns, count, &others))
		return true;
	for (int i = 0; i < count; i++)
	{
		if (!datum_image_eq(value->values[i], others.values[i],
							value->columns[i]->attbyval,
							value->columns[i]->attlen))
			return true;
	}
	return false;
}

/* In the order of the index.  False if a value would need a cast. */
static bool
make_scan_keys(const LocalKey *key, Relation index, const KeyValue *value,
			   ScanKey scan_keys)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		Oid equals = key->parent_equals_child[i];
		int place = 0;
		Oid left;
		Oid right;

		while (index->rd_index->indkey.values[place] != key->parent_columns[i])
			place++;
		op_input_types(equals, &left, &right);
		if (!IsBinaryCoercible(value->columns[i]->atttypid, right))
			return false;
		ScanKeyEntryInitialize(&scan_keys[place], 0, key->parent_columns[i],
							   BTEqualStrategyNumber, right,
							   index->rd_indcollation[place],
							   get_opcode(equals), value->values[i]);
	}
	return true;
}

/* False also if it cannot be told by a look into the index. */
static bool
has_parent(const LocalKey *key, const KeyValue *value)
{
	Relation parent = relation_open(key->parent, AccessShareLock);
	Relation index = relation_open(key->index, AccessShareLock);
	ScanKeyData scan_keys[INDEX_MAX_KEYS];
	bool found = false;

	if (index->rd_rel->relkind == RELKIND_INDEX &&
		index->rd_rel->relam == BTREE_AM_OID &&
		make_scan_keys(key, index, value, scan_keys))
	{
		SysScanDesc scan = systable_beginscan(
			parent, key->index, true, SnapshotSelf, key->ncolumns, scan_keys);

		found = HeapTupleIsValid(systable_getnext(scan));
		systable_endscan(scan);
	}
	relation_close(index, NoLock);
	relation_close(parent, NoLock);
	return found;
}

static void
doubt(const LocalKey *key, bool of_parent, const KeyValue *value)
{
	int settings = NewGUCNestLevel();
	List *texts = NIL;

	catalog_check_version();
	use_worker_settings(GUC_ACTION_SAVE);
	for (int i = 0; i < key->ncolumns; i++)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(value->columns[i]->atttypid, &output, &is_varlena);
		texts = lappend(texts, OidOutputFunctionCall(output, value->values[i]));
	}
	AtEOXact_GUC(false, settings);
	watched_key_doubt(key->oid, of_parent, texts);
}

Datum
mysql_cdc_watch_keys(PG_FUNCTION_ARGS)
{
	TriggerData *data = (TriggerData *) fcinfo->context;
	TupleTableSlot *old_row = NULL;
	TupleTableSlot *new_row = NULL;
	Oid relid;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(data->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("function \"watch_keys\" must be fired AFTER each row"));
	relid = RelationGetRelid(data->tg_relation);
	if (TRIGGER_FIRED_BY_INSERT(data->tg_event))
		new_row = data->tg_trigslot;
	else
		old_row = data->tg_trigslot;
	if (TRIGGER_FIRED_BY_UPDATE(data->tg_event))
		new_row = data->tg_newslot;

	foreach_ptr(LocalKey, key, local_keys_of(relid))
	{
		KeyValue value;

		if (key->child == relid &&
			read_changed_value(new_row, old_row, key->child_columns,
							   key->ncolumns, &value) &&
			!has_parent(key, &value))
			doubt(key, false, &value);
		if (key->parent == relid &&
			read_changed_value(old_row, new_row, key->parent_columns,
							   key->ncolumns, &value))
			doubt(key, true, &value);
	}
	return PointerGetDatum(NULL);
}

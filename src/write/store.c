/*
 * store.c
 *		Choosing how to write a local table.
 *
 * A plain table is written through the executor's lower half.  Whatever needs
 * the rest of it (partitions, foreign tables, triggers) takes prepared
 * statements.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/datum.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "target/owner.h"
#include "write/store.h"

static bool
has_replica_triggers(Relation relation)
{
	const TriggerDesc *triggers = relation->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		char enabled = triggers->triggers[i].tgenabled;

		if (enabled == TRIGGER_FIRES_ALWAYS ||
			enabled == TRIGGER_FIRES_ON_REPLICA)
			return true;
	}
	return false;
}

/* Whether an index could object to rows that differ in their identity. */
static bool
constrains_other_values(Relation index, const Bitmapset *identity)
{
	Form_pg_index form = index->rd_index;
	Bitmapset *columns = NULL;

	for (int i = 0; i < form->indnkeyatts; i++)
		columns = bms_add_member(columns, form->indkey.values[i]);
	return form->indisexclusion ||
		   (form->indisunique && !bms_is_subset(identity, columns));
}

static void
inspect(Store *traits, Oid relid)
{
	Relation relation = relation_open(relid, RowExclusiveLock);

	traits->has_triggers |= has_replica_triggers(relation);
	traits->is_remote |= relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE;
	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, RowExclusiveLock);

		/* A partition's attribute numbers may not be its parent's. */
		if (relation == traits->spec.relation)
			traits->order_shows |=
				constrains_other_values(index, traits->spec.identity);
		else if (!index->rd_rel->relispartition)
			traits->order_shows |= constrains_other_values(
				index, bms_make_singleton(MaxAttrNumber));
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
}

Store *
store_open(const StoreSpec *spec)
{
	Form_pg_class form = spec->relation->rd_rel;
	Store traits = {.spec = *spec};
	Store *store = NULL;

	Assert(acts_as(form->relowner));
	foreach_oid(part, find_all_inheritors(form->oid, RowExclusiveLock, NULL))
		inspect(&traits, part);
	traits.order_shows |= traits.has_triggers;
	if (form->relkind == RELKIND_RELATION && form->relam == HEAP_TABLE_AM_OID &&
		!form->relhassubclass && !traits.has_triggers)
		store = heap_store_open(&traits);
	return store ? store : sql_store_open(&traits);
}

static bool
same_value(Form_pg_attribute attribute, Datum a, Datum b, bool bytewise)
{
	TypeCacheEntry *type;

	if (datum_image_eq(a, b, attribute->attbyval, attribute->attlen))
		return true;
	if (bytewise)
		return false;
	type = lookup_type_cache(attribute->atttypid, TYPECACHE_EQ_OPR_FINFO);
	return OidIsValid(type->eq_opr) &&
		   DatumGetBool(FunctionCall2Coll(&type->eq_opr_finfo,
										  attribute->attcollation, a, b));
}

bool
store_same_identity(const Store *store, TupleTableSlot *a, TupleTableSlot *b,
					bool bytewise)
{
	TupleDesc descriptor = RelationGetDescr(store->spec.relation);

	foreach_attribute(number, store->spec.identity)
	{
		bool a_is_null;
		bool b_is_null;
		Datum a_value = slot_getattr(a, number, &a_is_null);
		Datum b_value = slot_getattr(b, number, &b_is_null);

		if (a_is_null != b_is_null ||
			(!a_is_null && !same_value(TupleDescAttr(descriptor, number - 1),
									   a_value, b_value, bytewise)))
			return false;
	}
	return true;
}

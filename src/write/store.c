/*
 * store.c
 *		Choosing how to write a local table.
 *
 * store_heap.c		a plain table, through the executor's lower half, if that is
 *					all that a statement would do
 * store_routed.c	plain partitions, if a row's key tells which one it is in
 * store_sql.c		one statement a row, for triggers, rules and foreign tables
 * store_set.c		a few statements for many rows, for all the rest: Citus,
 *					TimescaleDB and other partitioned tables
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "rewrite/prs2lock.h"
#include "rewrite/rewriteDefine.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/resowner.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/planner.h"
#include "target/engine.h"
#include "target/owner.h"
#include "target/target.h"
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

static bool
has_replica_rules(Relation relation)
{
	const RuleLock *rules = relation->rd_rules;

	for (int i = 0; rules != NULL && i < rules->numLocks; i++)
	{
		char enabled = rules->rules[i]->enabled;

		if (enabled == RULE_FIRES_ALWAYS || enabled == RULE_FIRES_ON_REPLICA)
			return true;
	}
	return false;
}

void
store_parameter_types(const StoreSpec *spec, Oid *types)
{
	TupleDesc descriptor = RelationGetDescr(spec->relation);

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(descriptor, i);

		types[i] = form->attisdropped ? INT4OID : form->atttypid;
	}
}

char *
store_insert_sql(const StoreSpec *spec)
{
	Oid relid = RelationGetRelid(spec->relation);
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	foreach_attribute(number, spec->written)
	{
		append_item(names, quote_identifier(
							   get_attname(relid, (AttrNumber) number, false)));
		append_item(values, psprintf("$%d", number));
	}
	return psprintf(
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
		target_describe(relid).name, names->data, values->data);
}

static bool
is_ordinary_plan(const PlannedStmt *plan, Oid relid)
{
	return plan->planTree != NULL && IsA(plan->planTree, ModifyTable) &&
		   rt_fetch(linitial_int(plan->resultRelations), plan->rtable)->relid ==
			   relid;
}

/*
 * Whether an extension takes over the writing of this table.  Citus and
 * TimescaleDB keep the rows elsewhere, and leave what the catalogs show as an
 * ordinary heap.  They mark it in no common way, but must step into the plan
 * of an INSERT, so we ask the planner.
 */
static bool
is_intercepted(const StoreSpec *spec)
{
	TupleDesc descriptor = RelationGetDescr(spec->relation);
	Oid *types = palloc(descriptor->natts * sizeof(Oid));
	SPIPlanPtr insert;
	CachedPlan *plan;
	bool intercepted = false;

	if (planner_hook == NULL)
		return false;
	store_parameter_types(spec, types);
	insert = prepare_as(spec->relation->rd_rel->relowner,
						store_insert_sql(spec), descriptor->natts, types);
	SPI_connect();
	plan = SPI_plan_get_cached_plan(insert);
	foreach_ptr(PlannedStmt, statement, plan->stmt_list)
		intercepted |=
			statement->canSetTag &&
			!is_ordinary_plan(statement, RelationGetRelid(spec->relation));
	ReleaseCachedPlan(plan, CurrentResourceOwner);
	SPI_finish();
	SPI_freeplan(insert);
	return intercepted;
}

static Bitmapset *
key_columns(Relation index)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		columns = bms_add_member(columns, index->rd_index->indkey.values[i]);
	return columns;
}

/* Whether an index could object to rows that differ in their identity. */
static bool
constrains_other_values(Relation index, const Bitmapset *identity)
{
	Form_pg_index form = index->rd_index;

	return form->indisexclusion ||
		   (form->indisunique && !bms_is_subset(identity, key_columns(index)));
}

static void
inspect_index(Store *traits, Relation index)
{
	const StoreSpec *spec = &traits->spec;

	/* A partition's attribute numbers may not be its parent's. */
	bool is_own = index->rd_index->indrelid == RelationGetRelid(spec->relation);
	Bitmapset *columns = key_columns(index);

	if (index->rd_rel->relispartition && !is_own)
		return;
	if (is_own && traits->is_intercepted)
		traits->fixed = bms_add_members(traits->fixed, columns);
	if (!constrains_other_values(
			index, is_own ? spec->identity : bms_make_singleton(MaxAttrNumber)))
		return;
	if (!is_own || !bms_is_subset(columns, spec->written) ||
		RelationGetIndexPredicate(index) != NIL)
		columns = spec->written;
	traits->constrained = bms_add_members(traits->constrained, columns);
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

		inspect_index(traits, index);
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
}

/*
 * An extension may place rows by any column, and then refuses to update it.  If
 * we cannot ask it, we assume any that is in the key or in an index.
 */
static void
find_fixed_columns(Store *traits)
{
	const StoreSpec *spec = &traits->spec;
	Oid relid = RelationGetRelid(spec->relation);

	if (traits->is_intercepted)
	{
		Bitmapset *placing = engine_placing_columns(relid);

		traits->fixed = placing != NULL || engine_is_distributed(relid)
							? placing
							: bms_add_members(traits->fixed, spec->identity);
	}
	foreach_attribute(number, spec->written)
	{
		if (traits->is_remote ||
			TupleDescAttr(RelationGetDescr(spec->relation), number - 1)
					->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
			traits->fixed = bms_add_member(traits->fixed, number);
	}
}

Store *
store_open(const StoreSpec *spec)
{
	Form_pg_class form = spec->relation->rd_rel;
	List *parts = find_all_inheritors(form->oid, RowExclusiveLock, NULL);
	Store traits = {.spec = *spec};
	Store *store = NULL;

	Assert(acts_as(form->relowner));
	traits.is_intercepted = spec->written != NULL && is_intercepted(spec);
	foreach_oid(part, parts)
		inspect(&traits, part);
	find_fixed_columns(&traits);
	traits.has_triggers |= has_replica_rules(spec->relation);
	traits.has_extra_columns = has_extra_columns(form->oid, spec->written);
	traits.key_index = key_index_choose(form->oid, spec->identity);
	traits.deferred = deferred_create(form->oid);
	if (traits.has_triggers || traits.is_remote)
		return sql_store_open(&traits);

	if (traits.has_extra_columns)
		traits.defaults = defaults_create(spec->relation, spec->written);
	if (!traits.is_intercepted)
		store = form->relkind == RELKIND_PARTITIONED_TABLE
					? routed_store_open(&traits, parts)
					: heap_store_open(&traits);
	return store ? store : set_store_open(&traits);
}

int
store_plan_lookups(const Store *store)
{
	int level = NewGUCNestLevel();

	if (store->key_index.nkeys == 0)
		return level;
	prefer_index_scans();
	set_config_option("enable_bitmapscan", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);

	/* Or a table that seems small is read whole, again for each key. */
	set_config_option("enable_material", "off", PGC_USERSET, PGC_S_SESSION,
					  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

void
store_raise_lost_row(const Store *store)
{
	ereport(
		ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		errmsg(
			"a row of table \"%s\" was changed or deleted by another session while it was being written",
			RelationGetRelationName(store->spec.relation)));
}

void
check_stored_here(Oid relid, Oid part)
{
	if (!list_member_oid(find_all_inheritors(relid, NoLock, NULL), part))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot find rows of distributed table %s without a key",
				   target_describe(relid).name),
			errdetail("The source table has no key, or has changed it."),
			errhint(
				"Give the source table a key if it has none. Then empty the target, and use mysql_cdc.resync_table()."));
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

Bitmapset *
store_changed_columns(const Store *store, TupleTableSlot *a, TupleTableSlot *b)
{
	TupleDesc descriptor = RelationGetDescr(store->spec.relation);
	Bitmapset *changed = NULL;

	foreach_attribute(number, store->spec.written)
	{
		int i = number - 1;

		if (a->tts_isnull[i] != b->tts_isnull[i] ||
			(!a->tts_isnull[i] && a->tts_values[i] != b->tts_values[i] &&
			 !same_value(TupleDescAttr(descriptor, i), a->tts_values[i],
						 b->tts_values[i], true)))
			changed = bms_add_member(changed, number);
	}
	return changed;
}

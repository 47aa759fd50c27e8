/*
 * local_keys.c
 *		The foreign keys that PostgreSQL has between local tables.
 *
 * They are enforced by triggers, which do not fire for the worker's writes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/pg_constraint.h"
#include "commands/trigger.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "target/local_keys.h"

static LocalKey *
load_key(Oid oid)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(oid));
	Form_pg_constraint form;
	LocalKey *key;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", oid);
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (OidIsValid(form->conparentid))
		key = load_key(form->conparentid);
	else
	{
		key = palloc(sizeof(LocalKey));
		*key = (LocalKey){.oid = oid,
						  .name = pstrdup(NameStr(form->conname)),
						  .child = form->conrelid,
						  .parent = form->confrelid,
						  .index = form->conindid,
						  .validated = form->convalidated,
						  .match_full =
							  form->confmatchtype == FKCONSTR_MATCH_FULL};
		DeconstructFkConstraintRow(tuple, &key->ncolumns, key->child_columns,
								   key->parent_columns,
								   key->parent_equals_child, NULL,
								   key->child_equals_child, NULL, NULL);
	}
	ReleaseSysCache(tuple);
	return key;
}

/* The relation cache has the triggers of both ends, but only a child's keys. */
List *
local_keys_of(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	List *constraints = NIL;
	List *loaded = NIL;
	List *keys = NIL;

	if (relation == NULL)
		return NIL;
	for (int i = 0; relation->trigdesc && i < relation->trigdesc->numtriggers;
		 i++)
	{
		const Trigger *trigger = &relation->trigdesc->triggers[i];

		if (RI_FKey_trigger_type(trigger->tgfoid) != RI_TRIGGER_NONE)
			constraints =
				list_append_unique_oid(constraints, trigger->tgconstraint);
	}
	relation_close(relation, NoLock);
	foreach_oid(constraint, constraints)
	{
		LocalKey *key = load_key(constraint);

		if (!list_member_oid(loaded, key->oid))
			keys = lappend(keys, key);
		loaded = lappend_oid(loaded, key->oid);
	}
	return keys;
}

/*
 * shelf.c
 *		Keeping a dropped table's target for a later table of that name.
 *
 * Upgrade scripts drop a table and create it again.  What the user has built on
 * its target must outlast that, but the log does not say whether the table will
 * come back.  So such a target is emptied and renamed instead of dropped, and
 * goes on when the source uses the name again.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/tablecmds.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "catalog/kept_targets.h"
#include "catalog/replaced_targets.h"
#include "reshape/shelf.h"
#include "target/engine.h"
#include "target/leftover.h"
#include "target/locks.h"
#include "target/owner.h"

/* $2 is the role that would own a new table, and $3 says who makes indexes. */
static const char *const additions_sql =
	"SELECT FROM pg_class c, coalesce(relacl, acldefault('r', relowner)) granted, "
	"array_cat(coalesce((SELECT defaclacl FROM pg_default_acl "
	"WHERE (defaclrole, defaclnamespace, defaclobjtype) = (relowner, 0, 'r')), acldefault('r', relowner)), "
	"(SELECT defaclacl FROM pg_default_acl "
	"WHERE (defaclrole, defaclnamespace, defaclobjtype) = (relowner, relnamespace, 'r'))) by_default "
	"WHERE c.oid = $1 AND (relowner <> $2 OR relkind = 'p' OR relrowsecurity "
	"OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1) "
	"OR NOT (granted @> by_default AND granted <@ by_default) "
	"OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attacl IS NOT NULL) "
	"OR EXISTS (SELECT FROM pg_description WHERE objoid = $1 AND classoid = 'pg_class'::regclass) "
	"OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = $1 "
	"AND (deptype = 'n' OR classid IN ('pg_policy'::regclass, 'pg_publication_rel'::regclass))) "
	"OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass AND refobjid = reltype AND deptype = 'n') "
	"OR NOT $3 AND (SELECT count(*) FROM pg_index WHERE indrelid = $1) > 1)";

/* Whether a column has a type of the user's, or is the user's altogether. */
static bool
has_own_columns(SyncTable *table, Target target, const TableDef *shape)
{
	Layout *layout = layout_build(table, shape);
	Bitmapset *ours = NULL;

	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		Attribute *attribute =
			column->name ? attribute_find(target.relid, column->name) : NULL;

		if (attribute == NULL)
			continue;
		if (!same_type(attribute->type, column->type))
			return true;
		ours = bms_add_member(ours, attribute->number);
	}

	/* In other targets, further columns may be ours. */
	return table->kind.is_plain && !table->kind.keeps_dropped &&
		   has_extra_columns(target.relid, ours);
}

bool
target_is_built_on(SyncTable *table, Target target, const TableDef *shape)
{
	const Subscription *subscription = table->set->subscription;
	bool indexes_are_ours =
		subscription->build_indexes || !table->kind.is_plain;

	return get_rel_relkind(target.relid) != RELKIND_FOREIGN_TABLE &&
		   (catalog_run(additions_sql, 3, int64_text(target.relid),
						int64_text(subscription->owner),
						indexes_are_ours ? "t" : "f") != NIL ||
			has_own_columns(table, target, shape));
}

/*
 * ALTER TABLE needs CREATE on the schema, which the DROP did not.  So we use it
 * only for an engine, which keeps the table's name elsewhere too.
 */
static void
rename_table(Oid relid, const char *name)
{
	lock_with_views(relid);
	if (engine_is_distributed(relid) || engine_placing_columns(relid) != NULL)
		execute_as(relation_owner(relid), "ALTER TABLE %s RENAME TO %s",
				   target_describe(relid).name, quote_identifier(name));
	else
		RenameRelationInternal(relid, name, true, false);
	CommandCounterIncrement();
	replaced_target_note(relid);
}

void
shelf_put(SyncTable *table, Target target)
{
	TableState kept = leftover_beside(target);

	Assert(table->kind.is_plain);
	kept_target_shelve(table->set->subscription->name, &kept,
					   table->state.shape, get_rel_name(target.relid));
	target_empty(table);
	rename_table(target.relid, kept.target_table);
	ereport(
		LOG,
		errmsg("target table %s is now empty, and named \"%s\"", target.name,
			   kept.target_table),
		errdetail(
			"The source has dropped its table.  It is kept for what is built on it."));
}

/* Sets the name that it has on the shelf; InvalidOid if there is none. */
static Oid
find_shelved(const SyncTable *table, TableState *kept)
{
	if (!table->kind.is_plain || OidIsValid(target_find_by_name(table)))
		return InvalidOid;
	*kept = (TableState){.target_schema = table->state.target_schema};
	foreach_ptr(
		char, name,
		kept_targets_shelved(table->set->subscription->name, &table->state))
	{
		Oid relid = get_relname_relid(
			name, get_namespace_oid(kept->target_schema, true));

		/* The user may have dropped it. */
		kept->target_table = name;
		if (OidIsValid(relid) && !table_state_is_target(relid))
			return relid;
	}
	return InvalidOid;
}

void
shelf_take(SyncTable *table)
{
	const char *subscription = table->set->subscription->name;
	TableState kept;
	Oid relid = find_shelved(table, &kept);

	if (!OidIsValid(relid))
		return;
	target_check_writable(table, target_describe(relid));
	rename_table(relid, table->state.target_table);
	kept_target_store(subscription, &table->state,
					  kept_target_take(subscription, &kept));
}

bool
shelf_awaits(SyncTable *table)
{
	Oid relid = target_find_by_name(table);
	const TableDef *shape;
	TableState kept;

	if (!OidIsValid(relid))
		return OidIsValid(find_shelved(table, &kept));
	shape = kept_target_find(table->set->subscription->name, &table->state);
	return shape != NULL && !table_state_is_target(relid) &&
		   target_is_built_on(table, target_describe(relid), shape);
}

/*
 * plan.c
 *		Making the plan of a cutover.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/created_targets.h"
#include "catalog/schema_history.h"
#include "common/glue.h"
#include "cutover/proof.h"

static void
gather_tables(Cutover *cutover)
{
	foreach_ptr(SyncTable, table, cutover->tables->all)
	{
		CutTable *cut = palloc(sizeof(CutTable));

		cut->table = table;
		cut->def = cut->table->state.shape;
		cut->target = target_lock(cut->table);
		cut->binding = binding_create(layout_build(cut->table, cut->def),
									  cut->target.relid);
		cut->is_first_of_target =
			cutover_tables_of(cutover, cut->target.relid) == NIL;
		cut->was_created = target_was_created(cut->target.relid);
		cutover_add_table(cutover, cut);
	}
}

/*
 * DDL that renames a parent, or its columns, leaves the shapes of its children
 * with the old names.  The schema history has the present ones.
 */
static void
follow_renamed_parents(Cutover *cutover)
{
	foreach_ptr(TableDef, now,
				schema_history_current(cutover->tables->subscription->reader))
	{
		CutTable *child =
			unconstify(CutTable *, cutover_find_table(cutover, now->name));
		TableDef *def;

		if (child == NULL || child->def->nforeign_keys == 0)
			continue;
		child->def = def =
			table_copy(context_arena(CurrentMemoryContext), child->def);
		for (int i = 0; i < def->nforeign_keys; i++)
		{
			ForeignKeyDef *key =
				unconstify(ForeignKeyDef *, &def->foreign_keys[i]);

			for (int j = 0; j < now->nforeign_keys; j++)
			{
				if (!name_equal(key->name, now->foreign_keys[j].name) ||
					key->ncolumns != now->foreign_keys[j].ncolumns)
					continue;
				key->parent = now->foreign_keys[j].parent;
				key->parent_columns = now->foreign_keys[j].parent_columns;
			}
		}
	}
}

static void
plan_statistics(Cutover *cutover, const CutTable *table)
{
	if (get_rel_relkind(table->target.relid) != RELKIND_FOREIGN_TABLE &&
		(cutover->mode == CUTOVER_PREPARE ||
		 !cutover_recall(cutover, table, NULL, "statistics")))
		cutover_add(cutover, table, NULL, "statistics",
					psprintf("ANALYZE %s", table->target.name))
			->phase = PHASE_STATISTICS;
}

static void
plan_table(Cutover *cutover, const CutTable *table)
{
	if (table->was_created)
	{
		char *create = show_create_table(cutover->tables->source,
										 table->table->state.name);

		plan_indexes(cutover, table);
		plan_columns(cutover, table);
		plan_type_checks(cutover, table);
		plan_expressions(cutover, table, create);
		list_table_leftovers(cutover, table, create);
	}
	else
		plan_found_table(cutover, table);
	plan_helper_indexes(cutover, table);
	plan_statistics(cutover, table);
}

/* One of each database. */
static List *
first_tables(const Cutover *cutover)
{
	HTAB *seen = table_hash_create("mysql_cdc databases", sizeof(TableName));
	List *firsts = NIL;

	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		bool found;

		hash_search(seen, &(TableName){table->table->state.name.database, ""},
					HASH_ENTER, &found);
		if (!found)
			firsts = lappend(firsts, table);
	}
	return firsts;
}

void
cutover_plan(Cutover *cutover)
{
	gather_tables(cutover);
	follow_renamed_parents(cutover);
	plan_collations(cutover);
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (table->table->kind.is_journal)
			cutover_leave(cutover, table, NULL, "table",
						  "Its target is a history.");
		if (is_to_be_used(table))
			plan_table(cutover, table);
	}
	plan_sequences(cutover);
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (is_to_be_used(table))
			plan_foreign_keys(cutover, table);
	}
	plan_key_checks(cutover);
	plan_views(cutover, first_tables(cutover));
	list_database_leftovers(cutover, first_tables(cutover));
	if (cutover->mode != CUTOVER_PREPARE)
		list_source_dangers(cutover);
}

static void
forecast_table(Cutover *cutover, const CutTable *table)
{
	HelperSet *helpers = proof_helpers(cutover, target_namespace(table));
	char *create =
		show_create_table(cutover->tables->source, table->table->state.name);

	forecast_collations(cutover, table);
	foreach_ptr(Claim, claim,
				claims_of_table(helpers, table->def, table->binding, create))
	{
		if (claim->verdict != NULL)
			claim_report(cutover, table, claim);
	}
	plan_type_checks(cutover, table);
	list_table_leftovers(cutover, table, create);
}

void
cutover_forecast(Cutover *cutover)
{
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (is_to_be_used(table) && table->was_created)
			forecast_table(cutover, table);
		else if (is_to_be_used(table))
			plan_found_table(cutover, table);
		if (is_to_be_used(table))
			plan_foreign_keys(cutover, table);
	}
	forecast_views(cutover, first_tables(cutover));
	list_database_leftovers(cutover, first_tables(cutover));
}

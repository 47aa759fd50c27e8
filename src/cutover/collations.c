/*
 * collations.c
 *		Giving columns a collation that ignores what MySQL's ignores.
 *
 * The proof is that both sides divide a column's values into the same classes
 * of equal ones.  MySQL's classes are those of WEIGHT_STRING().
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/row_filter.h"
#include "cutover/proof.h"
#include "target/key_index.h"
#include "target/owner.h"
#include "target/prepared.h"
#include "translate/collation.h"

/* Of each value.  Longer ones would make the proof a second copy. */
#define PROVED_CHARACTERS 255

static const TableColumn value_type = {
	.name = "value", .type = COLUMN_TEXT, .charset = "utf8mb4"};
static const TableColumn weight_type = {
	.name = "weight", .type = COLUMN_TEXT, .charset = "binary"};

static const char *
collation_of(const Claim *claim)
{
	return ((Helper *) linitial(claim->helpers))->name;
}

static void
add_columns(StandIn *rows, const CutTable *table, List *claims)
{
	foreach_ptr(Claim, claim, claims)
	{
		const TableColumn *column = &table->def->columns[claim->index];
		char *value = psprintf("LEFT(%s, %d)", mysql_identifier(column->name),
							   PROVED_CHARACTERS);

		stand_in_add(rows, psprintf("value%d", claim->index), &value_type,
					 psprintf("CONVERT(%s USING utf8mb4)", value), "\"C\"");
		stand_in_add(rows, psprintf("weight%d", claim->index), &weight_type,
					 psprintf(collation_traits(column->collation).pads
								  ? "WEIGHT_STRING(RTRIM(%s))"
								  : "WEIGHT_STRING(%s)",
							  value),
					 NULL);
	}
}

/* The primary key covers soft-deleted rows too, which the source lacks. */
static char *
find_deleted_twin(const CutTable *table, const Claim *claim)
{
	const BoundColumn *bound = &table->binding->columns[claim->index];

	if (!table->table->kind.soft_deletes || !bound->in_key ||
		claim->sql == NULL)
		return NULL;
	return value_as(
		table->target.owner,
		psprintf(
			"SELECT format('%%L and %%L would be equal here, and one is in the key of a soft-deleted row.', min(value), max(value)) "
			"FROM (SELECT %s COLLATE \"C\", " DELETED_AT_COLUMN
			" FROM %s) t (value, deleted) "
			"GROUP BY value COLLATE %s HAVING count(deleted) > 0 AND min(value) <> max(value) LIMIT 1",
			bound->local->quoted, table->target.name, collation_of(claim)));
}

static void
judge(const StandIn *rows, const CutTable *table, Claim *claim)
{
	const char *collation = collation_of(claim);
	char *difference = value_as(
		rows->owner,
		psprintf(
			"WITH classes AS MATERIALIZED (SELECT weight, min(value) AS one, min(value COLLATE %s) AS first, "
			"max(value COLLATE %s) AS last FROM (SELECT DISTINCT value%d AS value, weight%d AS weight FROM %s) t "
			"GROUP BY weight) "
			"SELECT format('%%L and %%L are equal on MySQL, and would differ here.', first, last) COLLATE \"C\" "
			"FROM classes WHERE first <> last UNION ALL "
			"SELECT format('%%L and %%L differ on MySQL, and would be equal here.', min(one), max(one)) "
			"FROM classes GROUP BY first HAVING count(*) > 1 LIMIT 1",
			collation, collation, claim->index, claim->index, rows->name));

	claim_settle(claim,
				 difference ? difference : find_deleted_twin(table, claim),
				 rows->name, rows->owner);
}

static const ProofMethods collation_proof = {add_columns, judge};

/*
 * What ALTER COLUMN TYPE cannot carry along; NULL if there is nothing.  The two
 * ends of a foreign key could not change at once.
 */
static char *
blocking_dependent(const CutTable *table, const Attribute *local)
{
	return value_as(
		table->target.owner,
		psprintf(
			"SELECT min(pg_describe_object(classid, objid, objsubid)) FROM pg_depend "
			"WHERE (refclassid, refobjid, refobjsubid) = (%u, %u, %d) AND (deptype = 'n' AND classid::regclass::text "
			"IN ('pg_rewrite', 'pg_trigger', 'pg_policy', 'pg_attrdef', 'pg_proc', 'pg_publication_rel') "
			"OR classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'f'))",
			RelationRelationId, table->target.relid, local->number));
}

static const char *
find_obstacle(const CutTable *table, int index)
{
	const BoundColumn *bound = &table->binding->columns[index];
	const char *obstacle = column_obstacle(&table->def->columns[index], bound);

	if (!table->table->set->subscription->carry_collations)
		return "The option carry_collations is off.";
	if (obstacle != NULL)
		return psprintf("The column %s.", obstacle);
	foreach_ptr(char, name, row_filter_columns(table_filter(table->table)))
	{
		if (strcmp(name, bound->local->name) == 0)
			return "The table's filter reads the column, and would pass other rows.";
	}
	if ((obstacle = blocking_dependent(table, bound->local)) != NULL)
		return psprintf("The %s depends on the column.", obstacle);
	return NULL;
}

/* A text becomes a varchar, which is stored alike, for the sake of LIKE. */
static Claim *
draft(Cutover *cutover, const CutTable *table, int index)
{
	const TableColumn *column = &table->def->columns[index];
	const Attribute *local = table->binding->columns[index].local;
	HelperSet *helpers = proof_helpers(cutover, target_namespace(table));
	bool has_it = OidIsValid(table->target.relid) &&
				  attribute_ignores_differences(table->target.relid, local);
	const char *obstacle = has_it ? NULL : find_obstacle(table, index);
	Claim *claim = palloc(sizeof(Claim));

	*claim = (Claim){.part = column->name,
					 .kind = COLLATION_ACTION,
					 .text = psprintf("COLLATE %s", column->collation),
					 .index = index,
					 .phase = PHASE_COLUMNS};
	if (obstacle != NULL)
		claim_leave(claim, obstacle);
	else if (!helper_name(helpers, HELPER_COLLATION, column->collation))
		claim_leave(
			claim,
			"It has no counterpart here.  One needs ICU and a database in UTF8.");
	if (claim->verdict != NULL)
		return claim;
	claim->helpers = helpers->needed;
	if (has_it)
		return claim;
	claim->sql = psprintf("ALTER TABLE %s ALTER %s TYPE %s COLLATE %s",
						  table->target.name, local->quoted,
						  type_sql((PgType){VARCHAROID, local->type.typmod}),
						  collation_of(claim));
	claim->undo = psprintf("ALTER %s TYPE %s COLLATE \"default\"",
						   local->quoted, type_sql(local->type));
	return claim;
}

static bool
needs_collation(const CutTable *table, int i)
{
	const TableColumn *column = &table->def->columns[i];

	return is_to_be_used(table) && table->was_created &&
		   column->collation != NULL && column->type != COLUMN_SET &&
		   collation_traits(column->collation).ignores_case &&
		   table->binding->columns[i].local != NULL &&
		   table->binding->columns[i].transform == NULL;
}

void
forecast_collations(Cutover *cutover, const CutTable *table)
{
	for (int i = 0; i < table->def->ncolumns; i++)
	{
		Claim *claim =
			needs_collation(table, i) ? draft(cutover, table, i) : NULL;

		if (claim != NULL && claim->verdict != NULL)
			claim_report(cutover, table, claim);
	}
}

/* Returns a Claim or NULL for each column. */
static Claim **
prove_table(Cutover *cutover, const CutTable *table)
{
	Claim **claims = palloc0(table->def->ncolumns * sizeof(Claim *));
	List *open = NIL;

	for (int i = 0; i < table->def->ncolumns; i++)
	{
		const TableColumn *column = &table->def->columns[i];

		if (!needs_collation(table, i))
			continue;
		if (cutover_recall(cutover, table, column->name, COLLATION_ACTION))
		{
			claims[i] = palloc0(sizeof(Claim));
			claims[i]->recalled = llast(cutover->actions);
			claims[i]->verdict = claims[i]->recalled->verdict;
			continue;
		}
		claims[i] = draft(cutover, table, i);
		open = lappend(open, claims[i]);
	}
	prove_claims(cutover, table, open, &collation_proof);
	return claims;
}

/* One end of a foreign key. */
typedef struct KeyEnd
{
	const CutTable *table;
	int column;
	Claim *claim;
} KeyEnd;

static bool
will_ignore_case(KeyEnd end)
{
	const Attribute *local = end.table->binding->columns[end.column].local;

	if (end.claim != NULL &&
		(end.claim->recalled || claim_is_proved(end.claim)))
		return claim_is_proved(end.claim);
	return local != NULL &&
		   attribute_ignores_differences(end.table->target.relid, local);
}

/* Turns the action that prepare_cutover() has run into its reverse. */
static void
take_back(KeyEnd end)
{
	const Attribute *local = end.table->binding->columns[end.column].local;
	CutoverAction *action = end.claim->recalled;

	action->carried_over = false;
	action->verdict = end.claim->verdict;
	action->detail = end.claim->finding;
	action->sql =
		psprintf("ALTER TABLE %s ALTER %s TYPE %s COLLATE \"default\"",
				 end.table->target.name, local->quoted, type_sql(local->type));
}

/* Returns whether it took a verdict back. */
static bool
align_end(KeyEnd end, KeyEnd other)
{
	if (end.claim == NULL || (!end.claim->sql && !end.claim->recalled) ||
		!claim_is_proved(end.claim) || will_ignore_case(other))
		return false;
	claim_leave(
		end.claim,
		psprintf(
			"A foreign key ties it to a column of %s that keeps its collation.",
			table_name_label(other.table->table->state.name)));
	if (end.claim->recalled != NULL)
		take_back(end);
	return true;
}

/* Both ends of a foreign key must compare alike.  "claims" are by table. */
static bool
align_foreign_keys(Cutover *cutover, const CutTable *child, Claim **own,
				   List *claims)
{
	bool changed = false;

	for (int i = 0; i < child->def->nforeign_keys; i++)
	{
		const ForeignKeyDef *key = &child->def->foreign_keys[i];
		const CutTable *parent = cutover_find_table(cutover, key->parent);
		Claim **parents = parent ? list_nth(claims, parent->number) : NULL;

		for (int j = 0; parents != NULL && j < key->ncolumns; j++)
		{
			int column = referenced_column(key, j, parent->def);
			KeyEnd from = {child, key->columns[j], own[key->columns[j]]};
			KeyEnd to = {parent, column, column < 0 ? NULL : parents[column]};

			changed |=
				column >= 0 && (align_end(from, to) || align_end(to, from));
		}
	}
	return changed;
}

/*
 * An operator is found by the search_path.  Until PostgreSQL has its own, put
 * ours also where the default path leads.
 */
static void
plan_like(Cutover *cutover, const CutTable *table)
{
	Oid public = get_namespace_oid("public", true);
	Oid schemas[] = {get_rel_namespace(table->target.relid), public};
	bool is_shared =
		!LIKE_IS_NONDETERMINISTIC && OidIsValid(public) &&
		DatumGetBool(DirectFunctionCall3(
			has_schema_privilege_id_id, ObjectIdGetDatum(table->target.owner),
			ObjectIdGetDatum(public), CStringGetTextDatum("CREATE")));

	for (int i = 0; i <= is_shared; i++)
	{
		HelperSet *helpers = proof_helpers(cutover, schemas[i]);

		need_like_operators(helpers);
		plan_helpers(cutover, table, helpers->needed);
	}
}

void
plan_collations(Cutover *cutover)
{
	List *claims = NIL;
	bool changed = true;

	foreach_ptr(CutTable, table, cutover->cut_tables)
		claims = lappend(claims, prove_table(cutover, table));
	while (changed)
	{
		changed = false;
		foreach_ptr(CutTable, table, cutover->cut_tables)
			changed |= align_foreign_keys(
				cutover, table, list_nth(claims, foreach_current_index(table)),
				claims);
	}
	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		Claim **own = list_nth(claims, foreach_current_index(table));

		for (int i = 0; i < table->def->ncolumns; i++)
		{
			if (own[i] != NULL && own[i]->recalled == NULL &&
				claim_report(cutover, table, own[i])->carried_over)
				plan_like(cutover, table);
		}
	}
}

/*
 * engine.c
 *		A stand-in for extensions such as Citus, which keep a table's rows
 *		elsewhere and step in when a statement is planned.
 *
 * Once a table "x_shard" exists, statements on "x" go to it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

void _PG_init(void);

static planner_hook_type next_planner;

static void
redirect_table(Query *query, RangeTblEntry *table)
{
	Oid shard =
		get_relname_relid(psprintf("%s_shard", get_rel_name(table->relid)),
						  get_rel_namespace(table->relid));

	if (!OidIsValid(shard))
		return;
	LockRelationOid(shard, table->rellockmode);
	table->relid = shard;
#if PG_VERSION_NUM >= 160000
	list_nth_node(RTEPermissionInfo, query->rteperminfos,
				  table->perminfoindex - 1)
		->relid = shard;
#endif
}

static bool
redirect(Node *node, void *context)
{
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, redirect, NULL);
	foreach(cell, ((Query *) node)->rtable)
	{
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION)
			redirect_table((Query *) node, lfirst(cell));
	}
	return query_tree_walker((Query *) node, redirect, NULL, 0);
}

static PlannedStmt *
plan(Query *query, const char *text, int options, ParamListInfo parameters)
{
	redirect((Node *) query, NULL);
	return next_planner(query, text, options, parameters);
}

void
_PG_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan;
}

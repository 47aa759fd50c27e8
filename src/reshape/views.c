/*
 * views.c
 *		Giving a view or a materialized view its query anew, in place.
 *
 * Dropping the view and creating it again would take CREATE on its schema,
 * apply default privileges, and leave us to restore all that hangs on it.  Here
 * it keeps its OID instead, and with that its owner, grants, options, comments,
 * labels, triggers and rules.
 *
 * PostgreSQL has no command that changes the type of a view's column.  But
 * ALTER TABLE does just what is needed, down to defaults, indexes and
 * statistics, so for the length of that command the view passes for a table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_type.h"
#include "commands/view.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/replaced_targets.h"
#include "reshape/views.h"
#include "reshape/widen.h"
#include "target/owner.h"
#include "target/target.h"

/* A column of a view that gets another type. */
typedef struct Retyping
{
	const char *quoted;
	PgType from;
	PgType to;
	Oid collation;
} Retyping;

static TupleDesc
view_columns(Oid relid)
{
	Relation view = relation_open(relid, NoLock);
	TupleDesc columns = CreateTupleDescCopy(RelationGetDescr(view));

	relation_close(view, NoLock);
	return columns;
}

static void
store_query(Oid relid, Query *query)
{
	StoreViewQuery(relid, query, true);
	CommandCounterIncrement();
}

void
view_blank(Oid relid)
{
	TupleDesc columns = view_columns(relid);
	Query *query = makeNode(Query);

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->jointree = makeFromExpr(NIL, NULL);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Const *null = makeNullConst(column->atttypid, column->atttypmod,
									column->attcollation);

		query->targetList =
			lappend(query->targetList,
					makeTargetEntry((Expr *) null, column->attnum,
									NameStr(column->attname), false));
	}
	store_query(relid, query);
}

static List *
find_retypings(Oid relid, const Query *query)
{
	TupleDesc columns = view_columns(relid);
	List *retypings = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Node *value =
			(Node *) list_nth_node(TargetEntry, query->targetList, i)->expr;
		Retyping *retyping = palloc(sizeof(Retyping));

		*retyping = (Retyping){quote_identifier(NameStr(column->attname)),
							   {column->atttypid, column->atttypmod},
							   {exprType(value), exprTypmod(value)},
							   exprCollation(value)};
		if (!same_type(retyping->from, retyping->to) ||
			retyping->collation != column->attcollation)
			retypings = lappend(retypings, retyping);
	}
	return retypings;
}

static void
set_relkind(Oid relid, char kind)
{
	Relation classes = relation_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	((Form_pg_class) GETSTRUCT(tuple))->relkind = kind;
	CatalogTupleUpdate(classes, &tuple->t_self, tuple);
	relation_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
}

/* Whether a cast gives each stored value the new type, and loses nothing. */
static bool
values_carry_over(List *retypings)
{
	foreach_ptr(Retyping, retyping, retypings)
	{
		if (!widens(retyping->from, retyping->to) ||
			retyping->from.oid == BOOLOID)
			return false;
	}
	return true;
}

static char *
retyping_clauses(List *retypings, bool is_stored, bool has_rows)
{
	StringInfo clauses = makeStringInfo();

	foreach_ptr(Retyping, retyping, retypings)
	{
		append_item(clauses, psprintf("ALTER %s TYPE %s", retyping->quoted,
									  type_sql(retyping->to)));
		if (OidIsValid(retyping->collation))
			appendStringInfo(clauses, " COLLATE %s",
							 generate_collation_name(retyping->collation));
		if (is_stored)
			appendStringInfo(clauses, " USING %s",
							 has_rows ? cast_sql(retyping->quoted,
												 retyping->from, retyping->to)
									  : "NULL");
	}
	return clauses->data;
}

static void
retype_view(Target view, List *retypings)
{
	/* A foreign table has columns and defaults, but no storage. */
	set_relkind(view.relid, RELKIND_FOREIGN_TABLE);
	execute_as(view.owner, "ALTER TABLE %s %s", view.name,
			   retyping_clauses(retypings, false, false));
	set_relkind(view.relid, RELKIND_VIEW);
}

static bool
is_populated(Oid relid)
{
	Relation view = relation_open(relid, NoLock);
	bool populated = RelationIsPopulated(view);

	relation_close(view, NoLock);
	return populated;
}

/* The rows are those of the owner's last refresh, and stay if they can. */
static bool
retype_materialized(Target view, List *retypings)
{
	TargetStorage before = target_storage(view.relid);
	bool had_rows = is_populated(view.relid);
	bool keeps_rows = had_rows && values_carry_over(retypings);

	if (had_rows && !keeps_rows)
		execute_as(view.owner, "REFRESH MATERIALIZED VIEW %s WITH NO DATA",
				   view.name);
	set_relkind(view.relid, RELKIND_RELATION);
	execute_as(view.owner, "ALTER TABLE %s %s", view.name,
			   retyping_clauses(retypings, true, keeps_rows));
	set_relkind(view.relid, RELKIND_MATVIEW);
	replaced_target_note_if_changed(&before);
	return keeps_rows == had_rows;
}

bool
view_redefine(Oid relid, const char *sql)
{
	Target view = target_describe(relid);
	Query *query;
	List *retypings;
	bool keeps_rows = true;

	Assert(acts_as(view.owner));
	query = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, NULL,
									  0, NULL);
	retypings = find_retypings(relid, query);
	if (retypings != NIL && get_rel_relkind(relid) == RELKIND_VIEW)
		retype_view(view, retypings);
	else if (retypings != NIL)
		keeps_rows = retype_materialized(view, retypings);
	store_query(relid, query);
	return keeps_rows;
}

/*
 * dependents.c
 *		Rebuilding the local objects that depend on a target's columns.
 *
 * PostgreSQL will not retype a column that a view, a policy, a trigger or a
 * rule uses.  And where a column makes room for another of its name, they
 * would go on reading the old one.  So they are detached for the change and
 * then put back, all in the change's transaction.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "catalog/access.h"
#include "catalog/schema_history.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "reshape/dependents.h"
#include "reshape/rebuild.h"
#include "target/locks.h"
#include "target/owner.h"

#define QUOTED_STATEMENT_BYTES 300

struct Dependents
{
	Reshape *r;
	List *columns;
	List *all; /* each view comes after those that it reads */

	/* What the step under way works on */
	Dependent *current;
	const char *clauses;
};

/*
 * Views can form a cycle, hence the limit on the depth.  What would be dropped
 * along with a column, as a check constraint is, is in nobody's way.
 */
static const char *const find_sql =
	"WITH RECURSIVE found (classid, objid, depth) AS ("
	"SELECT classid, objid, 0 FROM unnest($1::oid[]) part, LATERAL ("
	"SELECT classid, objid FROM pg_attribute JOIN pg_depend ON (refobjid, refobjsubid) = (attrelid, attnum) "
	"WHERE attrelid = part AND attname = ANY ($2::name[]) AND refclassid = 'pg_class'::regclass "
	"GROUP BY 1, 2, attnum HAVING every(deptype = 'n')) direct "
	"UNION SELECT further.*, depth + 1 FROM found, LATERAL ("
	"SELECT d.classid, d.objid FROM pg_rewrite w JOIN pg_depend d ON refobjid = ev_class "
	"WHERE w.oid = found.objid AND ev_type = '1' AND refclassid = 'pg_class'::regclass "
	"AND refobjsubid > 0 AND deptype = 'n' OFFSET 0) further "
	"WHERE found.classid = 'pg_rewrite'::regclass AND depth < 1000) "
	"SELECT CASE WHEN ev_type = '1' THEN 'view' ELSE classid::regclass::text END, objid, "
	"coalesce(ev_class, polrelid, tgrelid, 0), "
	"CASE WHEN ev_type = '1' THEN pg_describe_object('pg_class'::regclass, ev_class, 0) "
	"ELSE pg_describe_object(classid, objid, 0) END "
	"FROM (SELECT classid, objid, max(depth) AS depth FROM found GROUP BY 1, 2) f "
	"LEFT JOIN pg_rewrite w ON (w.tableoid, w.oid) = (classid, objid) "
	"LEFT JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid) "
	"LEFT JOIN pg_trigger t ON (t.tableoid, t.oid) = (classid, objid) "
	"WHERE coalesce(tgparentid, 0) = 0 ORDER BY depth, objid";

static List *
find_dependents(Oid relid, List *columns)
{
	List *parts = NIL;
	List *found = NIL;
	ListCell *cell;

	foreach_oid(part, find_all_inheritors(relid, NoLock, NULL))
		parts = lappend(parts, int64_text(part));
	foreach(cell, catalog_run(find_sql, 2, strings_to_array_text(parts),
							  strings_to_array_text(columns)))
	{
		char **row = lfirst(cell);
		Dependent *dependent = palloc(sizeof(Dependent));

		*dependent = (Dependent){row[0], row[1], atooid(row[2]), row[3], NULL};
		found = lappend(found, dependent);
	}
	return found;
}

/* In the order in which queries lock them; see target/locks.c. */
static List *
relations_to_lock(const Dependents *dependents)
{
	List *parts =
		find_all_inheritors(dependents->r->target.relid, NoLock, NULL);
	List *relids = NIL;

	for (int i = list_length(dependents->all) - 1; i >= 0; i--)
	{
		const Dependent *dependent = list_nth(dependents->all, i);

		if (OidIsValid(dependent->relid) &&
			!list_member_oid(parts, dependent->relid))
			relids = lappend_oid(relids, dependent->relid);
	}
	return list_concat(relids, views_and_table(dependents->r->target.relid));
}

Dependents *
dependents_lock(Reshape *r, List *columns)
{
	Dependents *dependents = palloc(sizeof(Dependents));
	List *locked = NIL;
	List *wanted;

	*dependents = (Dependents){.r = r, .columns = columns};

	/* More can be created until we have the locks. */
	while (columns != NIL &&
		   (dependents->all = find_dependents(r->target.relid, columns)) !=
			   NIL &&
		   !equal(wanted = relations_to_lock(dependents), locked))
		lock_together(locked = wanted);
	return dependents;
}

bool
dependents_exist(const Dependents *dependents)
{
	return dependents->all != NIL;
}

/* The source's statement, as a sentence of a detail. */
static const char *
describe_statement(const SyncTable *table)
{
	const char *ddl = schema_history_last_ddl(table->set->subscription->reader,
											  table->state.name);

	return ddl ? psprintf("The last DDL on the source's table is: %s\n",
						  abbreviate(ddl, QUOTED_STATEMENT_BYTES))
			   : "";
}

static char *
describe_dependents(const Dependents *dependents)
{
	StringInfo labels = makeStringInfo();
	StringInfo columns = makeStringInfo();

	foreach_ptr(Dependent, dependent, dependents->all)
		append_item(labels, dependent->label);
	foreach_ptr(char, column, dependents->columns)
		append_item(columns, quote_identifier(column));
	return psprintf("%s%s %s on %s %s.",
					describe_statement(dependents->r->table), labels->data,
					list_length(dependents->all) > 1 ? "depend" : "depends",
					list_length(dependents->columns) > 1 ? "columns" : "column",
					columns->data);
}

/* Runs a step, and returns its error unless that is transient. */
static ErrorData *
attempt_step(bool (*step)(void *arg), void *arg)
{
	ErrorData *error = attempt_work(step, arg);

	if (error != NULL && error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	return error;
}

static void
rebuild_each(Dependents *dependents, bool (*step)(void *dependents))
{
	foreach_ptr(Dependent, dependent, dependents->all)
	{
		ErrorData *error;

		dependents->current = dependent;
		if ((error = attempt_step(step, dependents)) == NULL)
			continue;
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("could not rebuild %s for a change to table %s: %s",
				   dependent->label, dependents->r->target.name,
				   error->message),
			errdetail_internal("%s", describe_dependents(dependents)),
			error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE
				? errhint(
					  "It is rebuilt as its owner, \"%s\". Grant what is missing, or drop it, and the subscription goes on.",
					  GetUserNameFromId(relation_owner(dependent->relid),
										false))
				: errhint(
					  "Drop it, or rewrite it to work with the new type too, and the subscription goes on."));
	}
}

static bool
detach_current(void *dependents)
{
	rebuild_detach(((Dependents *) dependents)->current);
	return true;
}

void
dependents_detach(Dependents *dependents)
{
	rebuild_each(dependents, detach_current);
}

static bool
reattach_current(void *arg)
{
	const Dependents *dependents = arg;
	List **emptied = &dependents->r->emptied_views;
	Oid relid = dependents->current->relid;

	/* One that was emptied earlier must still follow those that it reads. */
	if (!rebuild_reattach(dependents->current) ||
		list_member_oid(*emptied, relid))
		*emptied = lappend_oid(list_delete_oid(*emptied, relid), relid);
	return true;
}

void
dependents_reattach(Dependents *dependents)
{
	rebuild_each(dependents, reattach_current);
}

static bool
alter_target(void *arg)
{
	const Dependents *dependents = arg;
	Target target = dependents->r->target;

	execute_as(target.owner, "ALTER TABLE %s %s", target.name,
			   dependents->clauses);
	return true;
}

void
dependents_alter(Dependents *dependents, const char *clauses)
{
	ErrorData *error = NULL;
	bool is_drop;

	dependents->clauses = clauses;
	if (dependents_exist(dependents))
		error = attempt_step(alter_target, dependents);
	else
		alter_target(dependents);
	if (error == NULL)
		return;
	is_drop = error->sqlerrcode == ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST;
	if (!is_drop && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(error);
	ereport(
		ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
		errmsg_internal("%s", error->message),
		errdetail_internal("%s", describe_dependents(dependents)),
		is_drop
			? errhint(
				  "Drop those objects or rewrite them without the column, and the subscription goes on. To keep the column instead, set on_ddl to \"keep\" with mysql_cdc.alter_subscription().")
			: errhint(
				  "Only views, policies, triggers and rules are rebuilt. Drop the other objects, and create them again once the subscription has gone on."));
}

static bool
refresh_view(void *view)
{
	rebuild_refresh(((Target *) view)->relid);
	return true;
}

void
dependents_refresh(Reshape *r)
{
	Oid user = r->table->set->subscription->owner;

	foreach_oid(relid, r->emptied_views)
	{
		Target view = target_describe(relid);
		const char *problem = NULL;
		ErrorData *error;

		/* A table's owner can plant code in any query that reads the table. */
		if (!can_become_role(user, view.owner))
			problem = psprintf("role \"%s\" cannot act as its owner",
							   GetUserNameFromId(user, false));
		else if ((error = attempt_step(refresh_view, &view)) != NULL)
			problem = error->message;
		if (problem != NULL)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"could not refresh materialized view %s after a change to table %s: %s",
					view.name, r->target.name, problem),
				errdetail("%sThe view's rows cannot be cast to its new types.",
						  describe_statement(r->table)),
				errhint(
					"Empty it with REFRESH MATERIALIZED VIEW ... WITH NO DATA, and refresh it once the subscription has gone on."));
	}
	r->emptied_views = NIL;
}

/*
 * rebuild.c
 *		Taking one local object off its columns, and putting it back.
 *
 * The object is printed as SQL, which is read again after the change, much as
 * pg_dump and pg_restore would do it.  Reading SQL can run its author's code,
 * so that is done as the object's owner.  Such code could look at the other
 * objects meanwhile; hence a detached policy lets no row pass, and a detached
 * view shows only NULLs.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "reshape/rebuild.h"
#include "reshape/views.h"
#include "target/owner.h"
#include "target/target.h"

/* Each of these gives an object's definition, and the SQL that detaches it. */
static const char *const print_view =
	"SELECT pg_get_viewdef(ev_class), NULL FROM pg_rewrite WHERE oid = $1";

static const char *const print_policy =
	"SELECT concat(command, ' USING (' || pg_get_expr(polqual, polrelid) || ')', "
	"' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')'), "
	"concat(command, CASE WHEN polqual IS NOT NULL THEN ' USING (false)' END, "
	"CASE WHEN polwithcheck IS NOT NULL THEN ' WITH CHECK (false)' END) "
	"FROM pg_policy, format('ALTER POLICY %I ON %s', polname, polrelid::regclass) command WHERE oid = $1";

static const char *const print_trigger_or_rule =
	"SELECT concat_ws(';', definition, 'ALTER TABLE ' || relid::regclass || state || format(' %s %I', word, name), "
	"format('COMMENT ON %s IS %L', object, obj_description($1, $2))), 'DROP ' || object "
	"FROM (SELECT 'TRIGGER', tgname, tgrelid, tgenabled, pg_get_triggerdef(oid) FROM pg_trigger "
	"WHERE oid = $1 AND $2::name = 'pg_trigger' "
	"UNION ALL SELECT 'RULE', rulename, ev_class, ev_enabled, pg_get_ruledef(oid) FROM pg_rewrite "
	"WHERE oid = $1 AND $2 = 'pg_rewrite') o (word, name, relid, enabled, definition) "
	"CROSS JOIN format('%s %I ON %s', word, name, relid::regclass) object "
	"LEFT JOIN (VALUES ('D', ' DISABLE'), ('R', ' ENABLE REPLICA'), ('A', ' ENABLE ALWAYS')) s (code, state) "
	"ON code = enabled::text";

static bool
is_of_kind(const Dependent *dependent, const char *kind)
{
	return strcmp(dependent->kind, kind) == 0;
}

/* NULL for an object that cannot be rebuilt. */
static char **
print_dependent(const Dependent *dependent)
{
	if (is_of_kind(dependent, "view"))
		return catalog_row(print_view, 1, dependent->oid);
	if (is_of_kind(dependent, "pg_policy"))
		return catalog_row(print_policy, 1, dependent->oid);
	return catalog_row(print_trigger_or_rule, 2, dependent->oid,
					   dependent->kind);
}

/* A NULL value stands for the database's default. */
static void
set_for_owner(const char *name, const char *value)
{
	set_config_option(name, value, PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

static void
become_owner_of(Oid relid, OwnerScope *scope)
{
	become_owner(relation_owner(relid), scope);
	set_for_owner("search_path", "pg_catalog, pg_temp");

	/* As "replica", its code could write past triggers and foreign keys. */
	set_for_owner("session_replication_role", "origin");
}

void
rebuild_detach(Dependent *dependent)
{
	char **printed = print_dependent(dependent);
	OwnerScope scope;

	if (printed == NULL)
		return;
	dependent->definition = printed[0];
	become_owner_of(dependent->relid, &scope);
	if (is_of_kind(dependent, "view"))
		view_blank(dependent->relid);
	else
		execute_as(GetUserId(), "%s", printed[1]);
	leave_owner(&scope);
}

bool
rebuild_reattach(const Dependent *dependent)
{
	bool keeps_rows = true;
	OwnerScope scope;

	if (dependent->definition == NULL)
		return true;
	become_owner_of(dependent->relid, &scope);
	if (is_of_kind(dependent, "view"))
		keeps_rows = view_redefine(dependent->relid, dependent->definition);
	else
		execute_as(GetUserId(), "%s", dependent->definition);
	leave_owner(&scope);
	return keeps_rows;
}

void
rebuild_refresh(Oid materialized_view)
{
	/* The rows should come out as they do in the owner's own sessions. */
	static const char *const settings[] = {
		"timezone", "datestyle", "intervalstyle", "extra_float_digits",
		"bytea_output"};
	Target view = target_describe(materialized_view);
	OwnerScope scope;

	become_owner_of(view.relid, &scope);
	for (size_t i = 0; i < lengthof(settings); i++)
		set_for_owner(settings[i], NULL);
	execute_as(view.owner, "REFRESH MATERIALIZED VIEW %s", view.name);
	leave_owner(&scope);
}

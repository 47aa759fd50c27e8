/*
 * attach.c
 *		Giving a source table a target, and taking it away.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/created_targets.h"
#include "catalog/kept_targets.h"
#include "catalog/replaced_targets.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "reshape/attach.h"
#include "reshape/excluded.h"
#include "reshape/new_options.h"
#include "reshape/reshape.h"
#include "reshape/shards.h"
#include "reshape/shelf.h"
#include "snapshot/statistics.h"
#include "target/journal_table.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/locks.h"
#include "target/namesakes.h"
#include "target/owner.h"
#include "target/publication.h"
#include "value/names.h"

/* Room on each page lets most updates stay there and spare the indexes. */
#define TARGET_FILLFACTOR 90

static void
set_target_name(SyncTable *table, const char *schema, const char *name)
{
	table->state.target_schema = MemoryContextStrdup(table->context, schema);
	table->state.target_table = MemoryContextStrdup(table->context, name);
}

/* The source may have both "Tickets" and "tickets". */
static bool
is_meant_for_another(const SyncTable *table, Oid relid)
{
	Source *source = table->set->source;
	TableName other = {table->state.name.database,
					   to_utf8(get_rel_name(relid))};

	if (target_was_created(relid) ||
		(!table->kind.is_shared && table_state_is_target(relid)))
		return true;
	return source != NULL && source_info(source)->lower_case_table_names == 0 &&
		   !table_name_equal(other, table->state.name) &&
		   tables_cover(table->set, other) &&
		   table_present_type(source, other) != NULL;
}

/* An existing table whose name differs only by letter case is the target. */
static void
prefer_namesake(SyncTable *table)
{
	const char *schema = table->state.target_schema;
	const char *name = table->state.target_table;
	const char *folded = local_name(to_utf8(name), true);
	Oid found = InvalidOid;

	foreach_oid(relid, find_namesakes(schema, name))
	{
		if (is_meant_for_another(table, relid))
			continue;
		if (OidIsValid(found))
			ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
					errmsg("both %s and %s could be the target of %s",
						   target_describe(found).name,
						   target_describe(relid).name,
						   table_name_label(table->state.name)),
					errhint("Choose one with \"target\" in table_options."));
		found = relid;
	}
	if (OidIsValid(found))
		set_target_name(table, get_namespace_name(get_rel_namespace(found)),
						get_rel_name(found));
	else if (strcmp(folded, name) != 0)
	{
		/* It waits on the shelf, if the source has dropped its table. */
		set_target_name(table, schema, folded);
		if (OidIsValid(target_find_by_name(table)) || !shelf_awaits(table))
			set_target_name(table, schema, name);
	}
}

void
target_choose_name(SyncTable *table)
{
	const Subscription *subscription = table->set->subscription;
	const char *schema = table->options.target_schema
							 ? table->options.target_schema
							 : subscription->target_schema;
	const char *name = table->options.target_table;

	if (schema == NULL)
		schema = local_name(table->state.name.database,
							subscription->lowercase_names);
	if (name == NULL)
		name =
			local_name(table->state.name.table, subscription->lowercase_names);
	if (IsReservedName(schema) || strcmp(schema, "mysql_cdc") == 0 ||
		strcmp(schema, "information_schema") == 0)
		ereport(ERROR, errcode(ERRCODE_RESERVED_NAME),
				errmsg("schema \"%s\" cannot hold the target of %s", schema,
					   table_name_label(table->state.name)),
				errhint("Choose another target_schema."));
	set_target_name(table, schema, name);
	if (!OidIsValid(target_find_by_name(table)))
		prefer_namesake(table);
}

void
target_check_exists(SyncTable *table)
{
	if (!table->set->subscription->create_tables &&
		!OidIsValid(target_find_by_name(table)) && !shelf_awaits(table))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("table %s has no target %s, and create_tables is false",
				   table_name_label(table->state.name),
				   target_chosen_name(table)),
			errhint(
				"Create the target, name another with \"target\" in table_options, or leave the table out with a pattern that starts with \"!\"."));
}

void
target_check_vacant(SyncTable *table)
{
	Oid relid = target_find_by_name(table);
	Target target;

	if (!OidIsValid(relid))
		return;
	target = target_describe(relid);
	target_check_writable(table, target);
	if (!table->kind.is_journal &&
		!table->set->subscription->replace_existing_rows &&
		target_holds_rows(table, target))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("target table %s already holds rows", target.name),
				errhint("Empty it, or set the option replace_existing_rows."));
}

static bool
check_vacant_and_undo(void *table)
{
	target_check_vacant(table);
	return false;
}

void
target_check_vacant_briefly(SyncTable *table)
{
	ErrorData *error;

	if (OidIsValid(target_find_by_name(table)) &&
		(error = attempt_work(check_vacant_and_undo, table)) != NULL)
		ReThrowError(error);
}

/*
 * A renamed table takes its option "target" along.  If another table then gets
 * that target from the user's own entry, the renamed one gives it back.
 */
static void
reclaim_target(SyncTable *table)
{
	TableSet *tables = table->set;

	if (table->options.target_table == NULL || table->kind.is_shared)
		return;
	foreach_ptr(TableState, sibling,
				table_state_siblings(tables->subscription->name, &table->state))
	{
		SyncTable *holder = tables_find(tables, sibling->name);
		TableOptions own = table_options_from(
			tables->subscription->table_options, sibling->name, ENTRIES_OWN);

		if (holder == NULL || holder == table || !own.inherited ||
			own.target_table == NULL ||
			holder->state.target_oid != sibling->target_oid)
			continue;
		own.target_schema = own.target_table = NULL;
		tables_put_options(tables, sibling->name, &own);
		target_choose_name(holder);
		target_rename(holder);
		table_state_store(tables->subscription->name, &holder->state);
	}
}

/* Two shards under one origin would overwrite each other's rows. */
static void
check_origin_is_free(const SyncTable *table)
{
	List *siblings = table_state_siblings_in_database(
		table->set->subscription->name, &table->state);

	if (siblings != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("tables %s and %s would have the same origin in %s",
				   table_name_label(((TableState *) linitial(siblings))->name),
				   table_name_label(table->state.name),
				   target_chosen_name(table)),
			errhint(
				"With \"origin\" set to \"database\", a target takes one table from each database name.  Give the second another target, or set \"origin\" to \"table\" for it."));
}

void
target_check_unshared(SyncTable *table)
{
	List *siblings = table->kind.is_shared
						 ? NIL
						 : table_state_siblings(table->set->subscription->name,
												&table->state);

	if (table->kind.is_shared &&
		table->options.origin_form == ORIGIN_IS_DATABASE)
		check_origin_is_free(table);
	if (siblings != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("table %s is already the target of %s",
				   target_chosen_name(table),
				   table_name_label(((TableState *) linitial(siblings))->name)),
			errhint(
				"Give %s another target, or merge the two with origin_column, in table_options.",
				table_name_label(table->state.name)));
}

static void
ensure_schema(const SyncTable *table)
{
	const char *schema = table->state.target_schema;

	if (!OidIsValid(get_namespace_oid(schema, true)))
		execute_as(table->set->subscription->owner, "CREATE SCHEMA %s",
				   quote_identifier(schema));
}

static void
create_table(SyncTable *table, const Layout *layout)
{
	StringInfo columns = layout_sql(layout, true);

	for (AddedColumn i = 0; i < ADDED_COLUMNS; i++)
	{
		if (table->kind.added[i] != NULL)
			append_item(columns,
						psprintf("%s %s%s",
								 quote_identifier(table->kind.added[i]),
								 format_type_be(added_column_type(i)),
								 i == ADDED_DELETED_AT ? "" : " NOT NULL"));
	}
	ensure_schema(table);
	execute_as(table->set->subscription->owner,
			   "CREATE TABLE %s (%s) WITH (fillfactor = %d)",
			   target_chosen_name(table), columns->data,
			   table->kind.is_journal ? 100 : TARGET_FILLFACTOR);
	replaced_target_note(target_find_by_name(table));
}

/* Leaves out a surrogate id that the target does without. */
static void
exclude_spare_key_columns(SyncTable *table, const Layout *layout)
{
	List *names = layout_spare_key_columns(layout, table->state.target_oid);
	TableOptions own;

	if (names == NIL)
		return;
	own = table_options_from(table->set->subscription->table_options,
							 table->state.name, ENTRIES_OWN);
	own.excluded_columns = list_concat(own.excluded_columns, names);
	tables_put_options(table->set, table->state.name, &own);
	table_load_options(table);
}

static void
find_or_create(SyncTable *table, const TableDef *def)
{
	Layout *layout = layout_build(table, def);
	bool create = !OidIsValid(target_find_by_name(table));
	bool is_new_to_us = !OidIsValid(table->state.target_oid);
	Target target;

	target_check_exists(table);
	if (create)
		create_table(table, layout);
	table->state.target_oid = target_find_by_name(table);
	if (!table->kind.is_shared)
		exclude_spare_key_columns(table, layout);
	target = target_lock(table);
	if (create ||
		(is_new_to_us && !table_state_has_siblings(
							 table->set->subscription->name, &table->state, 1)))
		target_note_creation(target.relid, create);
	journal_table_complete(table, def);

	/* Shards need not all be at the same version. */
	if (!create && table->kind.is_shared)
		reshape_add_missing(table, def);
	key_index_ensure(target, layout_build(table, def), &table->kind, create);
	shards_ensure_index(table, target);
	if (create && !table->kind.is_journal)
		publication_settle_identity(target, true);
}

/*
 * Takes over the target that outlived an earlier table of this name, and
 * returns the definition that it is shaped for; NULL if there is none.
 */
static const TableDef *
claim_kept_target(SyncTable *table, Target *target)
{
	const TableDef *shape =
		kept_target_take(table->set->subscription->name, &table->state);

	if (shape == NULL || !OidIsValid(target_find_by_name(table)))
		return NULL;
	*target = target_describe(target_find_by_name(table));
	target_check_writable(table, *target);
	return shape;
}

/*
 * Deals with a target that outlived an earlier table of this name.  One that
 * keeps past rows or other shards is reshaped and goes on.  One that was kept
 * with its live rows is renamed, to make room; but if it is built on, only the
 * rows move.
 */
static void
succeed_kept_target(SyncTable *table, const TableDef *def, Attachment how)
{
	const TargetKind *kind = &table->kind;
	Target target;
	const TableDef *shape = claim_kept_target(table, &target);

	if (shape == NULL || table_state_has_siblings(
							 table->set->subscription->name, &table->state, 1))
		return;
	if (how != ATTACH_AS_IS && !kind->is_shared &&
		(kind->is_plain || (kind->soft_deletes && kind->keeps_dropped)))
	{
		if (!target_is_built_on(table, target, shape))
		{
			move_table_aside(table, target, shape);
			return;
		}
		move_rows_aside(table, target, shape, "true");
	}
	table->state.target_oid = target.relid;
	table_set_shape(table, shape);
	target_add_lacking_columns(table);
	journal_table_complete(table, shape);
	reshape_if_behind(table, def);
}

SyncTable *
target_attach(TableSet *tables, TableName name, const TableDef *def,
			  Attachment how)
{
	SyncTable *table = tables_new_table(tables, name);
	bool has_stale_rows;

	target_choose_name(table);
	reclaim_target(table);
	target_check_unshared(table);
	move_index_aside(table);
	table->state.attached_as_is = how == ATTACH_AS_IS;
	if (how == ATTACH_AS_IS)
		copy_advance(table, ROWS_SUPPLIED, NULL);
	shelf_take(table);
	succeed_kept_target(table, def, how);
	if (how != ATTACH_AS_IS)
		target_check_vacant(table);
	find_or_create(table, def);

	/* Readers go on seeing such rows until a copy has replaced them. */
	has_stale_rows =
		how != ATTACH_AS_IS && target_holds_rows(table, target_lock(table));
	if (how == ATTACH_AS_EMPTY || has_stale_rows)
		copy_advance(table, ROWS_SUPPLIED, NULL);
	if (has_stale_rows && how == ATTACH_TO_COPY)
		copy_request(table, NULL);
	else if (has_stale_rows)
		target_empty(table);
	copy_check_supported(table, def);
	table_set_shape(table, def);
	tables_add(table);
	return table;
}

void
target_reattach(SyncTable *table)
{
	/* Do not recreate it unless a copy is pending: it would stay empty. */
	if (!OidIsValid(target_find_by_name(table)) && takes_changes(table) &&
		!table->state.copy.again)
		return;
	target_check_unshared(table);
	find_or_create(table, table->state.shape);
	table_state_store(table->set->subscription->name, &table->state);
}

void
target_drop(SyncTable *table)
{
	bool gone = get_rel_name(table->state.target_oid) == NULL;

	if (!gone && (table->kind.keeps_dropped || !table->kind.is_plain))
	{
		drop_excluded_without_copy(table);
		if (table->kind.is_shared && !table->kind.keeps_dropped)
			shards_ensure_index(table, target_lock(table));
		if (table->kind.is_journal ? !is_set_aside(table)
								   : !table->kind.keeps_dropped)
			target_empty(table);
		kept_target_store(table->set->subscription->name, &table->state,
						  table->state.shape);
	}
	else if (!gone)
	{
		Target target = target_lock(table);

		if (target_is_built_on(table, target, table->state.shape))
		{
			drop_excluded_without_copy(table);
			shelf_put(table, target);
		}
		else
			execute_as(target.owner, "DROP %s %s",
					   get_rel_relkind(target.relid) == RELKIND_FOREIGN_TABLE
						   ? "FOREIGN TABLE"
						   : "TABLE",
					   target.name);
	}
	if (get_rel_name(table->state.target_oid) == NULL)
		target_forget_creation(table->state.target_oid);
	tables_remove(table);
}

void
target_rename(SyncTable *table)
{
	Target target = target_lock(table);
	Oid user = table->set->subscription->owner;
	Target kept;
	const TableDef *shape;

	lock_with_views(target.relid);
	reclaim_target(table);

	move_index_aside(table);
	shape = claim_kept_target(table, &kept);
	if (shape != NULL && kept.relid != target.relid)
		move_table_aside(table, kept, shape);
	replaced_target_note(target.relid);

	if (strcmp(get_namespace_name(get_rel_namespace(target.relid)),
			   table->state.target_schema) == 0)
	{
		if (strcmp(get_rel_name(target.relid), table->state.target_table) != 0)
			execute_as(user, "ALTER TABLE %s RENAME TO %s", target.name,
					   quote_identifier(table->state.target_table));
		return;
	}

	/*
	 * Use a temporary name: either schema may have a table of the other name.
	 */
	ensure_schema(table);
	execute_as(user, "ALTER TABLE %s RENAME TO mysql_cdc_%u", target.name,
			   target.relid);
	execute_as(user, "ALTER TABLE %s SET SCHEMA %s",
			   target_describe(target.relid).name,
			   quote_identifier(table->state.target_schema));
	execute_as(user, "ALTER TABLE %s RENAME TO %s",
			   target_describe(target.relid).name,
			   quote_identifier(table->state.target_table));
}

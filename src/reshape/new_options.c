/*
 * new_options.c
 *		What a change of table options does to the rows that are here.
 *
 * Everything else sees a target's old shape through its new options.  Only here
 * are the old ones still known, so here local columns get their new names, and
 * lose the values of another transform.  A second copy then fills them.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "catalog/created_targets.h"
#include "catalog/kept_targets.h"
#include "catalog/replaced_targets.h"
#include "catalog/secrets.h"
#include "common/glue.h"
#include "common/row_filter.h"
#include "history/literals.h"
#include "reshape/attach.h"
#include "reshape/columns.h"
#include "reshape/dependents.h"
#include "reshape/excluded.h"
#include "reshape/new_options.h"
#include "reshape/shards.h"
#include "reshape/shelf.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/prepared.h"
#include "target/publication.h"

typedef struct Renaming
{
	const char *from;
	const char *to;
	List *leftovers;
} Renaming;

/* The table as it was under other options. */
static SyncTable *
with_options(const SyncTable *table, const TableOptions *options)
{
	SyncTable *copy =
		memcpy(palloc(sizeof(SyncTable)), table, sizeof(SyncTable));

	copy->options = *options;
	return copy;
}

static List *
find_renamings(const SyncTable *table, const SyncTable *was, Target target,
			   const TableDef *shape)
{
	List *renamings = NIL;
	List *seen = NIL;

	foreach_ptr(DefElem, item,
				list_concat_copy(was->options.column_names,
								 table->options.column_names))
	{
		const char *name = item->defname;
		const char *from = layout_column_name(was, name);
		const char *to = layout_column_name(table, name);
		Attribute *attribute = attribute_find(target.relid, from);
		Renaming *renaming;

		if (attribute == NULL || strcmp(from, to) == 0 ||
			column_list_has(seen, name) ||
			(table_find_column(shape, name) < 0 &&
			 !table_options_compute(&was->options, name)))
			continue;
		seen = lappend(seen, item->defname);
		renaming = palloc(sizeof(Renaming));
		*renaming = (Renaming){attribute->name, to,
							   leftover_columns(target.relid, from)};
		renamings = lappend(renamings, renaming);
	}
	return renamings;
}

/* Goes through temporary names, since two columns may trade theirs. */
static void
rename_local_columns(Target target, List *renamings)
{
	foreach_ptr(Renaming, renaming, renamings)
		execute_as(target.owner, "ALTER TABLE %s RENAME %s TO mysql_cdc_%d",
				   target.name, quote_identifier(renaming->from),
				   foreach_current_index(renaming));
	foreach_ptr(Renaming, renaming, renamings)
	{
		/* A later exclusion finds the old values by the column's name. */
		foreach_ptr(char, leftover, renaming->leftovers)
		{
			if (attribute_find(target.relid, leftover) != NULL)
				move_column_aside(target, leftover, renaming->to);
		}
		execute_as(target.owner, "ALTER TABLE %s RENAME mysql_cdc_%d TO %s",
				   target.name, foreach_current_index(renaming),
				   quote_identifier(renaming->to));
	}
}

/*
 * The first shard renames a column for all, and the others must find it done.
 */
static void
check_shards_agree(SyncTable *table, Target target, List *renamings)
{
	foreach_ptr(Renaming, renaming, table->kind.is_shared ? renamings : NIL)
	{
		if (another_shard_stores(table, renaming->from) ||
			attribute_find(target.relid, renaming->to) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot rename column \"%s\" of shared table %s to \"%s\"",
					renaming->from, target.name, renaming->to),
				errhint(
					"Change column_names for all its shards at once, and to a name that is free."));
	}
}

/* The filter goes by local names, so it would now read another column. */
static bool
renames_filter_column(const SyncTable *table, List *renamings)
{
	List *columns = row_filter_columns(table->options.filter);

	foreach_ptr(Renaming, renaming, renamings)
	{
		if (column_list_has(columns, renaming->from) ||
			column_list_has(columns, renaming->to))
			return true;
	}
	return false;
}

static bool
values_change(const LocalColumn *old, const LocalColumn *new, bool by_ddl)
{
	if (old->transform == NULL || new->transform == NULL)
		return old->transform != new->transform;

	/* It reads a column by the name that the statement is about to give it. */
	if (by_ddl && new->transform->problem != NULL)
		return false;
	return strcmp(old->transform->text, new->transform->text) != 0;
}

static void
remove_rows_for_new_key(const Reshape *r)
{
	if (!r->table->kind.keeps_past_rows)
	{
		target_empty(r->table);
		target_renew_statistics(r->target);
	}
	else if (execute_as(r->target.owner, "SELECT FROM %s LIMIT 1",
						r->target.name) > 0)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot change the key of %s, or the transform of a key column",
				r->target.name),
			errdetail("Its past rows would keep their old keys."),
			errhint(
				"Take the table out of the subscription, drop or rename the target, and add the table again."));
}

static void
discard_values(Reshape *r, const LocalColumn *old, const LocalColumn *new)
{
	Attribute *attribute = attribute_find(r->target.relid, new->name);
	Dependents *dependents;

	if (attribute == NULL || attribute->generated)
		return;
	if (new->in_key)
		remove_rows_for_new_key(r);
	else
	{
		drop_not_null(r, attribute);
		target_clear_column(r->table, r->target, attribute->name);
	}

	/* Where shards share the column, the last one changes its type. */
	if (same_type(old->type, new->type) ||
		same_type(attribute->type, new->type) ||
		execute_as(r->target.owner,
				   "SELECT FROM %s WHERE %s IS NOT NULL LIMIT 1",
				   r->target.name, attribute->quoted) > 0)
		return;
	dependents =
		dependents_lock(r, list_make1(unconstify(char *, attribute->name)));
	dependents_detach(dependents);
	key_index_drop_hash(r->target);
	dependents_alter(dependents,
					 psprintf("ALTER %s TYPE %s USING NULL", attribute->quoted,
							  type_sql(new->type)));
	dependents_reattach(dependents);
}

void
target_hide_renamed(SyncTable *table, const TableChange *change)
{
	Reshape *r;
	TargetStorage storage;

	if (!options_have_secrets(&table->options))
		return;
	r = compare_shapes(table, change->after, change);
	storage = target_storage(r->target.relid);
	for (int i = 0; i < change->after->ncolumns; i++)
	{
		const LocalColumn *old =
			r->sources[i] >= 0 ? &r->old->columns[r->sources[i]] : NULL;

		if (old == NULL || old->name == NULL || old->transform != NULL ||
			!table_options_hide(&table->options,
								change->after->columns[i].name))
			continue;

		/* The keys of live rows go with the ALTER, or with its copy. */
		if (!old->in_key || table->kind.keeps_past_rows)
		{
			LocalColumn hidden = *old;

			if (r->new->columns[i].name != NULL)
				hidden.type = r->new->columns[i].type;
			discard_values(r, old, &hidden);
		}
		drop_source_column(table, r->target, r->old,
						   r->old->def->columns[r->sources[i]].name);
	}
	dependents_refresh(r);
	replaced_target_note_if_changed(&storage);
}

/* The new layout, less the columns that the target does not have yet. */
static Layout *
present_layout(const Reshape *r)
{
	Layout *layout = layout_build(r->table, r->table->state.shape);

	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		if (layout->columns[i].name != NULL &&
			attribute_find(r->target.relid, layout->columns[i].name) == NULL)
			layout->columns[i].name = NULL;
	}
	return layout;
}

/* Returns whether any column needs new values. */
static bool
follow_transforms(Reshape *r, bool by_ddl)
{
	bool changed = false;

	for (int i = 0; i < r->old->def->ncolumns; i++)
	{
		const char *name = r->old->def->columns[i].name;
		int now = i < r->old->source->ncolumns
					  ? i
					  : table_find_column(r->new->def, name);

		/*
		 * An excluded column goes with the copy; see drop_excluded_columns().
		 */
		if (r->old->columns[i].name == NULL ||
			(now >= 0 && (r->new->columns[now].name == NULL ||
						  !values_change(&r->old->columns[i],
										 &r->new->columns[now], by_ddl))))
			continue;
		if (now >= 0)
			discard_values(r, &r->old->columns[i], &r->new->columns[now]);
		drop_source_column(r->table, r->target, r->new, name);
		changed = true;
	}
	return changed;
}

static void
add_if_lacking(const Reshape *r, const LocalColumn *column)
{
	if (column->name != NULL &&
		attribute_find(r->target.relid, column->name) == NULL)
		alter(r, "ADD %s %s", quote_identifier(column->name),
			  type_sql(column->type));
}

/* Returns whether the option "key" has given the target another key. */
static bool
follow_key(Reshape *r)
{
	const TargetKind *kind = &r->table->kind;
	bool had_primary =
		!key_can_be_primary(r->old) && target_was_created(r->target.relid);

	if (list_difference_int(r->old->key, r->new->key) == NIL &&
		list_difference_int(r->new->key, r->old->key) == NIL)
		return false;
	remove_rows_for_new_key(r);
	if (target_was_created(r->target.relid))
		had_primary |= key_index_drop_primary(r->target, r->old, kind);
	key_index_drop_hash(r->target);
	foreach_int(i, r->new->key)
		add_if_lacking(r, &r->new->columns[i]);

	key_index_ensure(r->target, present_layout(r), kind, had_primary);
	publication_ensure_identity(r->target, false);
	return true;
}

/* The target may have kept a column that the source dropped before its mask. */
static void
mask_dropped_columns(const Reshape *r, const TableOptions *old)
{
	foreach_ptr(DefElem, transform, r->table->options.transforms)
	{
		const char *name = transform->defname;

		if (table_options_transform(old, name) == NULL &&
			table_find_column(r->new->def, name) < 0)
			drop_source_column(r->table, r->target, r->new, name);
	}
}

/*
 * Returns whether there are any.  They cannot wait for the copy that fills
 * them, since from now on the target's shape is taken to have them.
 */
static bool
add_new_columns(const Reshape *r)
{
	bool any = false;

	for (int i = 0; i < r->new->def->ncolumns; i++)
	{
		const LocalColumn *new = &r->new->columns[i];
		int old = table_find_column(r->old->def, r->new->def->columns[i].name);

		if (new->name == NULL ||
			(old >= 0 && r->old->columns[old].name != NULL))
			continue;
		any = true;
		add_if_lacking(r, new);
	}
	return any;
}

void
target_add_lacking_columns(SyncTable *table)
{
	Reshape *r = compare_shapes(table, table->state.shape, NULL);

	for (int i = 0; i < r->new->def->ncolumns; i++)
		add_if_lacking(r, &r->new->columns[i]);
}

static bool
excludes_stored_column(const Reshape *r)
{
	for (int i = 0; i < r->old->source->ncolumns; i++)
	{
		if (r->old->columns[i].name != NULL && r->new->columns[i].name == NULL)
			return true;
	}
	return false;
}

void
target_take_options(SyncTable *table, const TableOptions *old, bool by_ddl)
{
	const TableOptions *new = &table->options;
	Reshape r = {.table = table};
	TargetStorage storage;
	SyncTable *was;
	List *renamings;
	bool needs_copy;

	if (get_rel_name(table->state.target_oid) == NULL ||
		table_options_equal(old, new))
		return;
	r.target = target_lock(table);
	storage = target_storage(r.target.relid);
	was = with_options(table, old);
	r.old = layout_build(was, table->state.shape);
	renamings = find_renamings(table, was, r.target, table->state.shape);
	check_shards_agree(table, r.target, renamings);
	rename_local_columns(r.target, renamings);

	r.new = layout_build(table, table->state.shape);
	if (!by_ddl && table->kind.keeps_dropped)
		mask_dropped_columns(&r, old);
	needs_copy = follow_key(&r);
	needs_copy |= !same_string(old->source_charset, new->source_charset);
	needs_copy |= follow_transforms(&r, by_ddl);
	needs_copy |= add_new_columns(&r);
	needs_copy |= !by_ddl && renames_filter_column(table, renamings);

	/* Only a second copy drops excluded columns by itself. */
	if (is_being_copied(table) && !copy_is_staged(table) &&
		(!by_ddl || excludes_stored_column(&r)))
	{
		drop_excluded_columns(table);
		needs_copy |= by_ddl;
	}

	/* A staging table has the old names, and may have what is now secret. */
	if (needs_copy || (!by_ddl && table->state.copy.staging_table != NULL) ||
		(renamings != NIL && copy_has_started(table) && copy_is_staged(table)))
	{
		table_state_drop_staging(&table->state);
		table_mark_dirty(table);
		copy_request(table, "its options have changed");
	}
	dependents_refresh(&r);
	replaced_target_note_if_changed(&storage);
}

/* The names of all columns that the stored definitions of a table have. */
static List *
past_names(List *definitions, TableName table)
{
	List *names = NIL;

	foreach_ptr(TableDef, def, definitions)
	{
		for (int i = 0; table_name_equal(def->name, table) && i < def->ncolumns;
			 i++)
		{
			if (!column_list_has(names, def->columns[i].name))
				names =
					lappend(names, unconstify(char *, def->columns[i].name));
		}
	}
	return names;
}

/* An allow list also shuts out the columns that the source has dropped. */
static void
drop_unlisted_columns(SyncTable *table, List *definitions)
{
	Target target = target_lock(table);
	Layout *stored = layout_build(table, table->state.shape);

	foreach_ptr(char, name, past_names(definitions, table->state.name))
	{
		if (table_options_exclude(&table->options, name))
			drop_source_column(table, target, stored, name);
	}
}

/* InvalidOid if it is gone, or if shards still use it. */
static Oid
kept_relation(const TableState *kept)
{
	Oid relid = get_relname_relid(kept->target_table,
								  get_namespace_oid(kept->target_schema, true));

	return OidIsValid(relid) && !table_state_is_target(relid) ? relid
															  : InvalidOid;
}

/* One that is on the shelf must go on waiting for its table. */
static void
store_without_secrets(SyncTable *table, const TableState *kept)
{
	const char *subscription = table->set->subscription->name;
	const TableDef *shape =
		without_secret_defaults(kept->shape, &table->options);

	if (table->kind.is_plain && tables_cover(table->set, table->state.name))
	{
		target_choose_name(table);
		if (column_list_has(kept_targets_shelved(subscription, &table->state),
							kept->target_table))
		{
			kept_target_shelve(subscription, kept, shape,
							   table->state.target_table);
			return;
		}
	}
	kept_target_store(subscription, kept, shape);
}

static void
kept_target_take_options(TableSet *tables, const TableState *kept,
						 const TableOptions *old, List *definitions)
{
	TableName name = kept->shape->name;
	Oid relid = kept_relation(kept);
	SyncTable *table;
	Target target;
	List *renamings;

	if (!OidIsValid(relid))
		return;
	table = tables_new_table(tables, name);
	target = target_describe(relid);
	renamings =
		find_renamings(table, with_options(table, old), target, kept->shape);
	if (renamings != NIL)
		target_check_writable(table, target);
	rename_local_columns(target, renamings);
	store_without_secrets(table, kept);
	drop_hidden_from_kept(table, target, kept->shape, old,
						  past_names(definitions, name));
	MemoryContextDelete(table->context);
}

void
awaiting_target_take_options(TableSet *tables, TableName name,
							 const TableOptions *old, bool is_created)
{
	SyncTable *table;

	if (!tables_cover(tables, name) || tables_find(tables, name) != NULL)
		return;
	table = tables_new_table(tables, name);
	foreach_ptr(TableState, kept,
				table_options_equal(old, &table->options)
					? NIL
					: kept_targets_list(tables->subscription->name))
	{
		Oid relid = table_name_equal(kept->shape->name, name)
						? kept_relation(kept)
						: InvalidOid;

		/* Any other makes room for the new table, and keeps what it has. */
		if (OidIsValid(relid) &&
			((is_created && !table->kind.is_plain) ||
			 target_is_built_on(with_options(table, old),
								target_describe(relid), kept->shape)))
			kept_target_take_options(tables, kept, old, NIL);
	}
	MemoryContextDelete(table->context);
}

static char *
without_literals(const char *text)
{
	return hide_literals(text, 0);
}

/* Whether the new options keep out a column that the old ones let in. */
static bool
has_new_secret(const TableOptions *old, const TableOptions *new,
			   const TableDef *def)
{
	for (int i = 0; i < def->ncolumns; i++)
	{
		if (table_options_hide(new, def->columns[i].name) &&
			!table_options_hide(old, def->columns[i].name))
			return true;
	}
	return false;
}

/*
 * Clears the catalog of what it has stored about columns that are now secret.
 */
static void
forget_new_secrets(const Subscription *subscription, List *before,
				   List *definitions)
{
	List *tables = NIL;

	foreach_ptr(TableDef, def, definitions)
	{
		TableOptions old = table_options_for(before, def->name);
		TableOptions new =
			table_options_for(subscription->table_options, def->name);

		if (has_new_secret(&old, &new, def))
			tables = lappend(tables, &def->name);
	}
	if (tables == NIL)
		return;
	schema_history_remove_secrets(
		subscription->reader, subscription->table_options, without_literals);
	reports_remove_secrets(subscription->name, tables);
}

void
targets_take_options(TableSet *tables, List *before)
{
	const Subscription *subscription = tables->subscription;
	int settings = NewGUCNestLevel();
	List *definitions = table_options_have_secrets(subscription->table_options)
							? schema_history_all(subscription->reader)
							: NIL;

	use_worker_settings(GUC_ACTION_SAVE);
	foreach_ptr(SyncTable, table, tables->all)
	{
		TableOptions old = table_options_for(before, table->state.name);

		if (table_options_equal(&old, &table->options))
			continue;
		prepared_withdraw(table, "a table has new options");
		target_take_options(table, &old, false);
		table_set_shape(table, table->state.shape);
		if (table->kind.keeps_dropped && table->options.included_columns &&
			get_rel_name(table->state.target_oid) != NULL)
			drop_unlisted_columns(table, definitions);
	}
	tables_store_progress(tables);
	foreach_ptr(TableState, kept, kept_targets_list(subscription->name))
	{
		TableOptions old = table_options_for(before, kept->shape->name);

		kept_target_take_options(tables, kept, &old, definitions);
	}
	forget_new_secrets(subscription, before, definitions);
	AtEOXact_GUC(false, settings);
}

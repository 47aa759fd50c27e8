/*
 * cascade.c
 *		Foreign key actions, on servers that do not log them.
 *
 * The log has the parent's row; we find its children in the local tables, and
 * theirs in turn.  So the stream also brings the rows of parents that are not
 * subscribed.  Where the way down leads through a table that is not here in
 * full, the tables below it are copied again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cascade/cascade.h"
#include "cascade/link.h"
#include "write/window.h"
#include "common/glue.h"

typedef struct Family
{
	TableName parent;
	List *links;
} Family;

struct Cascades
{
	MemoryContext context;
	MemoryContext row_context;
	HTAB *families;
	List *links;
};

static List *
links_from(const Cascades *cascades, TableName parent)
{
	Family *family = hash_search(cascades->families, &parent, HASH_FIND, NULL);

	return family ? family->links : NIL;
}

static bool
acts(const ForeignKeyDef *key)
{
	return key->on_delete != ACTION_RESTRICT ||
		   key->on_update != ACTION_RESTRICT;
}

static void add_links_to(Sync *sync, Cascades *cascades, TableName name);

/* For a REFERENCES clause without columns; NULL if there is no such parent. */
static const ForeignKeyDef *
with_parent_columns(Sync *sync, const ForeignKeyDef *key)
{
	const TableDef *parent =
		history_lookup(sync->history, key->parent, sync_position(sync), NULL);
	const KeyDef *primary = parent ? table_row_key(parent) : NULL;
	ForeignKeyDef *complete = palloc(sizeof(ForeignKeyDef));
	const char **names = palloc(key->ncolumns * sizeof(char *));

	if (primary == NULL || primary->nparts < key->ncolumns)
		return NULL;
	for (int i = 0; i < key->ncolumns; i++)
		names[i] = pstrdup(parent->columns[primary->parts[i].column].name);
	*complete = *key;
	complete->parent_columns = names;
	return complete;
}

static void
add_link(Sync *sync, Cascades *cascades, const TableDef *child,
		 const ForeignKeyDef *key)
{
	Link *link = palloc0(sizeof(Link));
	bool known;
	Family *family;

	sync_add_ancestor(sync, key->parent);
	if (key->parent_columns == NULL &&
		(key = with_parent_columns(sync, key)) == NULL)
		return;
	family = hash_search(cascades->families, &key->parent, HASH_ENTER, &known);
	*link = (Link){.context = cascades->context,
				   .child = child,
				   .key = key,
				   .table = sync_find_table(sync, child->name)};
	family->links = lappend(known ? family->links : NIL, link);
	cascades->links = lappend(cascades->links, link);
	if (!known && !sync_covers(sync, key->parent))
		add_links_to(sync, cascades, key->parent);
}

static void
add_links_to(Sync *sync, Cascades *cascades, TableName name)
{
	const TableDef *def =
		history_lookup(sync->history, name, sync_position(sync), NULL);
	const TableDef *kept = NULL;

	check_stack_depth();
	for (int i = 0; def != NULL && i < def->nforeign_keys; i++)
	{
		if (!acts(&def->foreign_keys[i]))
			continue;
		if (kept == NULL)
			def = kept = table_copy(context_arena(cascades->context), def);
		add_link(sync, cascades, kept, &kept->foreign_keys[i]);
	}
}

static void
find_onward_links(const Cascades *cascades, Link *link)
{
	ListCell *cell;

	link->onward = links_from(cascades, link->child->name);
	foreach(cell, link->onward)
	{
		const ForeignKeyDef *key = ((Link *) lfirst(cell))->key;

		for (int i = 0; i < key->ncolumns; i++)
		{
			int column = table_find_column(link->child, key->parent_columns[i]);

			if (column >= 0)
				link->returned = list_append_unique_int(link->returned, column);
		}
	}
}

static void
forget_cascades(Sync *sync)
{
	ListCell *cell;

	if (sync->cascades == NULL)
		return;
	foreach(cell, sync->cascades->links)
		link_free_plans(lfirst(cell));
	spellings_forget_all(sync);
	MemoryContextDelete(sync->cascades->context);
	sync->cascades = NULL;
}

void
cascades_refresh(Sync *sync)
{
	MemoryContext old;
	Cascades *cascades;
	ListCell *cell;

	forget_cascades(sync);
	old = MemoryContextSwitchTo(AllocSetContextCreate(
		sync->context, "mysql_cdc cascades", ALLOCSET_DEFAULT_SIZES));
	cascades = palloc0(sizeof(Cascades));
	cascades->context = CurrentMemoryContext;
	cascades->row_context = AllocSetContextCreate(
		cascades->context, "mysql_cdc cascade", ALLOCSET_DEFAULT_SIZES);
	cascades->families = table_hash_create("mysql_cdc parents", sizeof(Family));
	foreach(cell, sync->tables)
		add_links_to(sync, cascades, ((SyncTable *) lfirst(cell))->state.name);
	foreach(cell, cascades->links)
		find_onward_links(cascades, lfirst(cell));
	MemoryContextSwitchTo(old);

	sync->cascades = cascades;
	if (cascades->links == NIL)
		forget_cascades(sync);
}

bool
cascades_start_at(const Sync *sync, TableName parent)
{
	return sync->cascades != NULL && links_from(sync->cascades, parent) != NIL;
}

bool
cascade_awaits_parent(Sync *sync, const SyncTable *table)
{
	const TableDef *shape = table->state.shape;

	for (int i = 0; sync->cascades != NULL && i < shape->nforeign_keys; i++)
	{
		SyncTable *parent =
			sync_find_table(sync, shape->foreign_keys[i].parent);

		if (acts(&shape->foreign_keys[i]) && parent != NULL &&
			parent != table && is_being_copied(parent))
			return true;
	}
	return false;
}

/* False if a parent's delete, or else its update, does nothing by this key. */
static bool
choose_action(const Link *link, bool parent_deleted, LinkAction *action)
{
	ForeignAction declared =
		parent_deleted ? link->key->on_delete : link->key->on_update;

	*action = declared == ACTION_SET_NULL ? LINK_SET_NULL
			  : parent_deleted			  ? LINK_DELETE
										  : LINK_UPDATE;
	return declared != ACTION_RESTRICT;
}

/* The place in the link's key of the column that another key refers to. */
static int
place_in_key(const Link *link, const char *column_name)
{
	int column = table_find_column(link->child, column_name);

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		if (link->key->columns[i] == column)
			return i;
	}
	return -1;
}

static bool
goes_on(const Link *link, LinkAction action, const Link *next,
		LinkAction *next_action)
{
	bool touched = action == LINK_DELETE;

	for (int i = 0; i < next->key->ncolumns; i++)
		touched |= place_in_key(link, next->key->parent_columns[i]) >= 0;
	return touched && choose_action(next, action == LINK_DELETE, next_action);
}

static void
warn_of_history(Link *link)
{
	if (!link->warned)
		ereport(
			WARNING, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"the history of %s lacks what foreign key \"%s\" does to its rows",
				table_name_label(link->child->name),
				printable(link->key->name)),
			errdetail("The source does not log the rows of a cascade."));
	link->warned = true;
}

static void copy_below(Sync *sync, Link *link, LinkAction action, List *path);

static void
copy_instead(Sync *sync, Link *link, LinkAction action, const char *reason,
			 List *path)
{
	if (link->table != NULL && link->table->options.mode == MODE_HISTORY)
		warn_of_history(link);
	else if (link->table != NULL)
		sync_request_copy(sync, link->table, reason);
	copy_below(sync, link, action, path);
}

static void
copy_below(Sync *sync, Link *link, LinkAction action, List *path)
{
	LinkAction next_action;
	ListCell *cell;

	foreach(cell, link->onward)
	{
		Link *next = lfirst(cell);

		if (!list_member_ptr(path, next) &&
			goes_on(link, action, next, &next_action))
			copy_instead(
				sync, next, next_action,
				psprintf(
					"a foreign key has cascaded through %s.%s, which is not here in full",
					link->child->name.database, link->child->name.table),
				lappend(list_copy(path), next));
	}
}

static void follow_link(Sync *sync, Link *link, LinkAction action, char **old,
						char **new);

static char *
returned_value(const Link *link, TextRows *rows, const char *column_name)
{
	int column = table_find_column(link->child, column_name);
	ListCell *cell;

	foreach(cell, link->returned)
	{
		if (lfirst_int(cell) == column)
			return text_rows_value(rows, foreach_current_index(cell));
	}
	return NULL;
}

/* Treats the child row that "rows" stands on as a parent. */
static void
follow_onward(Sync *sync, Link *link, LinkAction action, char **old,
			  TextRows *rows)
{
	LinkAction next_action;
	ListCell *cell;

	foreach(cell, link->onward)
	{
		Link *next = lfirst(cell);
		int count = next->key->ncolumns;
		char **next_old = palloc(count * sizeof(char *));
		char **next_new = palloc(count * sizeof(char *));
		bool changed = action == LINK_DELETE;

		if (!goes_on(link, action, next, &next_action))
			continue;
		for (int i = 0; i < count; i++)
		{
			int place = place_in_key(link, next->key->parent_columns[i]);

			next_new[i] =
				returned_value(link, rows, next->key->parent_columns[i]);
			next_old[i] = place >= 0 ? old[place] : next_new[i];
			changed |= place >= 0 && (next_new[i] == NULL ||
									  strcmp(next_new[i], next_old[i]) != 0);
		}
		if (changed)
			follow_link(sync, next, next_action, next_old, next_new);
	}
}

static void
act_on_children(Sync *sync, Link *link, LinkAction action, char **old,
				char **new)
{
	TextRows *rows = link_apply(sync, link, action, old, new);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc child row", ALLOCSET_DEFAULT_SIZES);

	while (text_rows_next(rows))
	{
		MemoryContext outer = MemoryContextSwitchTo(context);

		follow_onward(sync, link, action, old, rows);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}

static void
follow_link(Sync *sync, Link *link, LinkAction action, char **old, char **new)
{
	SyncTable *table = link->table;
	const char *obstacle;

	check_stack_depth();
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		if (old[i] == NULL)
			return;
	}
	if (table == NULL || !takes_changes(table) ||
		table->options.mode == MODE_HISTORY)
	{
		copy_instead(sync, link, action, "a foreign key has cascaded", NIL);
		return;
	}

	sync->activity = (Activity){.table = table, .verb = "cascade"};
	if ((obstacle = link_obstacle(sync, link, action)) != NULL)
	{
		copy_instead(sync, link, action, obstacle, NIL);
		return;
	}
	if (table->window != NULL)
		window_spoil(table->window);
	act_on_children(sync, link, action, old, new);
	if (link->onward != NIL && takes_changes(table) &&
		!link_sees_all(sync, link))
		copy_below(sync, link, action, NIL);
}

static char *
cell_text(Sync *sync, const StreamTable *table, int i, const Cell *cell)
{
	ConvertContext context = {.source = sync->source};
	const TableColumn *column = &table->def->columns[i];
	PgType type = mapped_type(column);

	return convert_to_text(converter_create(&context, column, FORMAT_LOG,
											&table->map->columns[i], type,
											true),
						   cell, type.oid);
}

static void
follow_parent_row(Sync *sync, Link *link, LinkAction action,
				  const Change *change)
{
	int count = link->key->ncolumns;
	int *columns = palloc(count * sizeof(int));
	char **old = palloc(count * sizeof(char *));
	char **new = palloc0(count * sizeof(char *));
	bool changed = change->after == NULL;
	bool logged = true;

	for (int i = 0; i < count; i++)
	{
		int at =
			table_find_column(change->table->def, link->key->parent_columns[i]);

		if ((columns[i] = at) < 0)
			return;
		logged &= change->before[at].state != CELL_ABSENT;
		changed =
			changed || (change->after[at].state != CELL_ABSENT &&
						!same_cell(&change->before[at], &change->after[at]));
	}
	if (changed && !logged)
		copy_instead(sync, link, action,
					 "the log lacks the old key of a parent row", NIL);
	if (!changed || !logged)
		return;

	for (int i = 0; i < count; i++)
	{
		int at = columns[i];

		new[i] = old[i] =
			cell_text(sync, change->table, at, &change->before[at]);
		if (change->after != NULL && change->after[at].state != CELL_ABSENT)
			new[i] = cell_text(sync, change->table, at, &change->after[at]);
	}
	follow_link(sync, link, action, old, new);
}

void
cascade_change(Sync *sync, const Change *change)
{
	MemoryContext old = MemoryContextSwitchTo(sync->cascades->row_context);
	LinkAction action;
	ListCell *cell;

	foreach(cell, links_from(sync->cascades, change->table->def->name))
	{
		if (choose_action(lfirst(cell), change->kind == CHANGE_DELETE, &action))
			follow_parent_row(sync, lfirst(cell), action, change);
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(sync->cascades->row_context);
}

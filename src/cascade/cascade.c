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
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cascade/cascade.h"
#include "cascade/key.h"
#include "common/glue.h"

typedef struct Family
{
	TableName parent;
	List *links;
} Family;

struct Cascades
{
	TableSet *tables;
	WriterSet *writers;
	HTAB *ancestors; /* TableNames; it only grows */
	MemoryContext row_context;

	/* What cascades_refresh() has found. */
	MemoryContext context;
	HTAB *families;
	List *links;
};

static List *
links_from(const Cascades *cascades, TableName parent)
{
	Family *family = cascades->links ? hash_search(cascades->families, &parent,
												   HASH_FIND, NULL)
									 : NULL;

	return family ? family->links : NIL;
}

static bool
has_action(const ForeignKeyDef *key)
{
	return key->on_delete != ACTION_RESTRICT ||
		   key->on_update != ACTION_RESTRICT;
}

Cascades *
cascades_create(TableSet *tables, WriterSet *writers)
{
	Cascades *cascades = palloc(sizeof(Cascades));

	*cascades = (Cascades){.tables = tables,
						   .writers = writers,
						   .ancestors = table_hash_create("mysql_cdc ancestors",
														  sizeof(TableName))};
	cascades->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc cascade", ALLOCSET_DEFAULT_SIZES);
	cascades->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc cascades", ALLOCSET_DEFAULT_SIZES);
	return cascades;
}

bool
cascades_have_ancestor(const Cascades *cascades, TableName name)
{
	return hash_search(cascades->ancestors, &name, HASH_FIND, NULL) != NULL;
}

static void
add_ancestor(Cascades *cascades, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(cascades->tables->context);

	if (!cascades_have_ancestor(cascades, name))
	{
		name = table_name_copy(name);
		hash_search(cascades->ancestors, &name, HASH_ENTER, NULL);
	}
	MemoryContextSwitchTo(old);
}

static void add_links_to(Cascades *cascades, TableName name,
						 const Position *at);

static void
add_link(Cascades *cascades, const TableDef *child, const ForeignKeyDef *key,
		 const Position *at)
{
	Link *link = palloc0(sizeof(Link));
	bool covered = tables_cover(cascades->tables, key->parent);
	bool known;
	Family *family;

	if (!covered)
		add_ancestor(cascades, key->parent);
	family = hash_search(cascades->families, &key->parent, HASH_ENTER, &known);
	*link = (Link){.context = cascades->context,
				   .writers = cascades->writers,
				   .child = child,
				   .key = key,
				   .table = tables_find(cascades->tables, child->name)};
	family->links = lappend(known ? family->links : NIL, link);
	cascades->links = lappend(cascades->links, link);
	if (!known && !covered)
		add_links_to(cascades, key->parent, at);
}

static void
add_links_to(Cascades *cascades, TableName name, const Position *at)
{
	const TableDef *def =
		history_lookup(cascades->writers->history, name, at, NULL);
	const TableDef *kept = NULL;

	check_stack_depth();
	for (int i = 0; def != NULL && i < def->nforeign_keys; i++)
	{
		if (!has_action(&def->foreign_keys[i]))
			continue;
		if (kept == NULL)
			def = kept = table_copy(context_arena(cascades->context), def);
		add_link(cascades, kept, &kept->foreign_keys[i], at);
	}
}

static void
find_onward_links(const Cascades *cascades, Link *link)
{
	link->onward = links_from(cascades, link->child->name);
	foreach_ptr(Link, next, link->onward)
	{
		const ForeignKeyDef *key = next->key;

		for (int i = 0; i < key->ncolumns; i++)
		{
			int column = referenced_column(key, i, link->child);

			if (column >= 0)
				link->returned = list_append_unique_int(link->returned, column);
		}
	}
}

bool
cascades_refresh(Cascades *cascades, const Position *at)
{
	int64 ancestors = hash_get_num_entries(cascades->ancestors);
	MemoryContext old;

	foreach_ptr(Link, link, cascades->links)
		link_free_plans(link);
	if (cascades->links != NIL)
		equal_values_forget_all(cascades->tables);
	MemoryContextReset(cascades->context);

	old = MemoryContextSwitchTo(cascades->context);
	cascades->links = NIL;
	cascades->families = table_hash_create("mysql_cdc parents", sizeof(Family));
	foreach_ptr(SyncTable, table, cascades->tables->all)
		add_links_to(cascades, table->state.name, at);
	foreach_ptr(Link, link, cascades->links)
		find_onward_links(cascades, link);
	MemoryContextSwitchTo(old);
	return hash_get_num_entries(cascades->ancestors) > ancestors;
}

bool
cascades_start_at(const Cascades *cascades, TableName parent)
{
	return links_from(cascades, parent) != NIL;
}

bool
cascade_awaits_parent(const SyncTable *table)
{
	const TableDef *shape = table->state.shape;

	for (int i = 0; i < shape->nforeign_keys; i++)
	{
		SyncTable *parent =
			tables_find(table->set, shape->foreign_keys[i].parent);

		if (has_action(&shape->foreign_keys[i]) && parent != NULL &&
			parent != table && is_being_copied(parent))
			return true;
	}
	return false;
}

/* Sets what the key does on a parent's delete or update; false if nothing. */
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

/* Whether a link's action sets off the next link, and with which action. */
static bool
reaches(const Link *link, LinkAction action, const Link *next,
		LinkAction *next_action)
{
	bool touched = action == LINK_DELETE;

	for (int i = 0; i < next->key->ncolumns; i++)
		touched |=
			link_place(link, referenced_column(next->key, i, link->child)) >= 0;
	return touched && choose_action(next, action == LINK_DELETE, next_action);
}

static void copy_below(Link *link, LinkAction action, List *path);

/* Has the child, and each table below it, copied in place of the action. */
static void
copy_instead(Link *link, LinkAction action, const char *reason, List *path)
{
	if (link->table != NULL)
		copy_request(link->table, reason);
	copy_below(link, action, path);
}

static void
copy_below(Link *link, LinkAction action, List *path)
{
	LinkAction next_action;

	foreach_ptr(Link, next, link->onward)
	{
		if (!list_member_ptr(path, next) &&
			reaches(link, action, next, &next_action))
			copy_instead(
				next, next_action,
				psprintf(
					"a foreign key has cascaded through %s.%s, which is not here in full",
					link->child->name.database, link->child->name.table),
				lappend(list_copy(path), next));
	}
}

void
cascades_copy_below(Cascades *cascades, TableName parent, const char *reason)
{
	foreach_ptr(Link, link, links_from(cascades, parent))
		for (LinkAction action = 0; action < LINK_ACTIONS; action++)
			copy_instead(link, action, reason, NIL);
}

/* Whether the local table can take the action.  If not, asks for copies. */
static bool
begin_action(Link *link, LinkAction action)
{
	SyncTable *table = link->table;
	const char *obstacle = "a foreign key has cascaded";

	if (table != NULL && takes_changes(table))
	{
		table->set->activity = (Activity){.table = table, .verb = "cascade"};
		writer_flush(link_writer(link));
		obstacle = link_obstacle(link, action);
	}
	if (obstacle != NULL)
		copy_instead(link, action, obstacle, NIL);
	return obstacle == NULL;
}

static void act_on_children(Link *link, LinkAction action, const KeyValue *key);

static void
act_unless(Link *link, LinkAction action, const KeyValue *key,
		   const char *obstacle)
{
	if (obstacle != NULL)
		copy_instead(link, action, obstacle, NIL);
	else
		act_on_children(link, action, key);
}

/* Treats a child row that the link has acted on as a parent. */
static void
follow_onward(Link *link, LinkAction action, const KeyValue *key,
			  TupleTableSlot *child)
{
	LinkAction next_action;

	foreach_ptr(Link, next, link->onward)
	{
		KeyValue *next_key = palloc(next->key->ncolumns * sizeof(KeyValue));

		if (reaches(link, action, next, &next_action) &&
			key_from_child(link, action, key, child, next, next_key) &&
			begin_action(next, next_action))
			act_unless(next, next_action, next_key,
					   key_check_onward(link, next, next_action, next_key));
	}
}

static void
act_on_children(Link *link, LinkAction action, const KeyValue *key)
{
	ResultRows *rows = link_apply(link, action, key);
	bool defers = link_writer(link)->store->deferred != NULL;
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc child row", ALLOCSET_DEFAULT_SIZES);

	check_stack_depth();
	copy_advance(link->table, CHUNK_INVALIDATED, NULL);
	while (result_rows_next(rows))
	{
		MemoryContext outer = MemoryContextSwitchTo(context);

		if (defers)
			deferred_note_returned(link_writer(link)->store->deferred,
								   rows->slot);
		follow_onward(link, action, key, rows->slot);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	if (link->onward != NIL && !link_sees_all(link))
		copy_below(link, action, NIL);
}

static void
follow_parent_row(Link *link, LinkAction action, const Change *change)
{
	int *columns = palloc(link->key->ncolumns * sizeof(int));
	KeyValue *key = palloc(link->key->ncolumns * sizeof(KeyValue));
	bool changed = change->after == NULL;
	bool logged = true;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		columns[i] = referenced_column(link->key, i, change->table->def);
		if (columns[i] < 0 || change->before[columns[i]].state == CELL_NULL)
			return;
		logged &= change->before[columns[i]].state != CELL_ABSENT;
		changed |= cell_changes(change, columns[i]);
	}
	if (changed && !logged)
		copy_instead(link, action, "the log lacks the old key of a parent row",
					 NIL);
	else if (changed && begin_action(link, action))
		act_unless(link, action, key,
				   key_from_parent(link, action, change, columns, key));
}

void
cascade_change(Cascades *cascades, const Change *change)
{
	LinkAction action;

	foreach_ptr(Link, link, links_from(cascades, change->table->def->name))
	{
		MemoryContext old = MemoryContextSwitchTo(cascades->row_context);

		if (choose_action(link, change->kind == CHANGE_DELETE, &action))
			follow_parent_row(link, action, change);
		MemoryContextSwitchTo(old);
		MemoryContextReset(cascades->row_context);
	}
}

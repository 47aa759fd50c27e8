/*
 * cascade.c
 *		Foreign key actions, on servers that do not log them.
 *
 * The log has the parent's row; we find its children in the local tables, and
 * theirs in turn.  So the stream also brings the rows of parents that are not
 * subscribed.  Where the way down leads through a table that is not here in
 * full, the tables below it are copied again.
 *
 * Such cascades may never pause.  If the table on the way is only missing until
 * its copy ends, they make the copies below it start over, which in the end
 * leads to one that the stream waits for.  If it is missing for good, no copy
 * would stay right.  So one that is under way is let finish, and the next is
 * paced like any comparison.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "cascade/cascade.h"
#include "cascade/graph.h"
#include "cascade/key.h"
#include "common/glue.h"
#include "target/indexes.h"
#include "write/rejected.h"

struct Cascades
{
	LinkGraph *graph;
	MemoryContext row_context;
};

typedef struct ParentRow
{
	Link *link;
	LinkAction action;
	const Change *change;
} ParentRow;

Cascades *
cascades_create(TableSet *tables, WriterSet *writers)
{
	Cascades *cascades = palloc(sizeof(Cascades));

	cascades->graph = graph_create(tables, writers);
	cascades->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc cascade", ALLOCSET_DEFAULT_SIZES);
	return cascades;
}

bool
cascades_have_ancestor(const Cascades *cascades, TableName name)
{
	return graph_has_ancestor(cascades->graph, name);
}

bool
cascades_refresh(Cascades *cascades, const Position *at)
{
	return graph_refresh(cascades->graph, at);
}

bool
cascades_start_at(const Cascades *cascades, TableName parent)
{
	return graph_links_from(cascades->graph, parent) != NIL;
}

bool
cascade_awaits_parent(const SyncTable *table)
{
	const TableDef *shape = table->state.shape;

	for (int i = 0; i < shape->nforeign_keys; i++)
	{
		SyncTable *parent =
			tables_find(table->set, shape->foreign_keys[i].parent);

		if (key_has_action(&shape->foreign_keys[i]) && parent != NULL &&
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

/* Whether the table can go on with rows that a cascade should have changed. */
static bool
repair_can_wait(const Link *link)
{
	SyncTable *table = link->table;

	return (copy_has_started(table) || table->state.copy.in_doubt) &&
		   takes_changes(table) && !table->kind.keeps_past_rows &&
		   !link->writers->row_at_a_time && !indexes_constrain_values(table);
}

/* "for_good" says that a table further up will never be here in full. */
static void
copy_below(Link *link, LinkAction action, List *path, bool for_good)
{
	LinkAction next_action;

	graph_find_onward(link);
	foreach_ptr(Link, next, link->onward)
	{
		if (list_member_ptr(path, next) ||
			!reaches(link, action, next, &next_action))
			continue;
		if (next->table != NULL)
			copy_advance(
				next->table,
				for_good && repair_can_wait(next) ? TABLE_DOUBTED
												  : CASCADE_MISSED,
				psprintf(
					"a foreign key has cascaded through %s.%s, which is not here in full",
					link->child->name.database, link->child->name.table));
		copy_below(next, next_action, lappend(list_copy(path), next), for_good);
	}
}

/* For an action of which the child's local table cannot tell the rows. */
static void
copy_onward(Link *link, LinkAction action)
{
	copy_below(link, action, NIL,
			   link->table == NULL || !copy_lacks_rows(link->table));
}

/* Has the child, and each table below it, copied in place of the action. */
static void
copy_instead(Link *link, LinkAction action, const char *reason)
{
	if (link->table != NULL)
		copy_advance(link->table, CASCADE_MISSED, reason);
	copy_onward(link, action);
}

void
cascades_copy_below(Cascades *cascades, TableName parent, const char *reason)
{
	foreach_ptr(Link, link, graph_links_from(cascades->graph, parent))
		for (LinkAction action = 0; action < LINK_ACTIONS; action++)
			copy_instead(link, action, reason);
}

/* Whether the local table can take the action.  If not, asks for copies. */
static bool
begin_action(Link *link, LinkAction action)
{
	SyncTable *table = link->table;
	const char *obstacle = "a foreign key has cascaded";

	graph_find_onward(link);
	if (table != NULL && takes_changes(table))
	{
		table->set->activity = (Activity){.table = table, .verb = "cascade"};
		writer_flush(link_writer(link));
		obstacle = link_obstacle(link, action);
	}
	if (obstacle != NULL)
		copy_instead(link, action, obstacle);
	return obstacle == NULL;
}

static void act_on_children(Link *link, LinkAction action, const KeyValue *key);

static void
act_unless(Link *link, LinkAction action, const KeyValue *key,
		   const char *obstacle)
{
	if (obstacle != NULL)
		copy_instead(link, action, obstacle);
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

		/* The old version of a rejected row may have had another parent. */
		if (link->table->state.rejected_rows == 0)
			follow_onward(link, action, key, rows->slot);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
	if (link->onward != NIL && !link_sees_all(link))
		copy_onward(link, action);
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
		copy_instead(link, action, "the log lacks the old key of a parent row");
	else if (changed && begin_action(link, action))
		act_unless(link, action, key,
				   key_from_parent(link, action, change, columns, key));
}

static void
run_parent_row(void *arg)
{
	ParentRow *row = arg;

	follow_parent_row(row->link, row->action, row->change);
}

/*
 * An action is one statement, which cannot leave out the rows that do not fit.
 * So after an error under on_error "reject_row", a copy sorts them out.
 */
static void
follow_or_reject(Link *link, LinkAction action, const Change *change)
{
	if (link->table == NULL || !link->writers->row_at_a_time ||
		!link->table->set->subscription->reject_failed_rows)
		follow_parent_row(link, action, change);
	else if (attempt_write(link->table, link->writers, run_parent_row,
						   &(ParentRow){link, action, change}) != NULL)
		copy_instead(link, action, "a target has refused a foreign key action");
}

void
cascade_change(Cascades *cascades, const Change *change)
{
	LinkAction action;

	foreach_ptr(Link, link,
				graph_links_from(cascades->graph, change->table->def->name))
	{
		MemoryContext old = MemoryContextSwitchTo(cascades->row_context);

		if (choose_action(link, change->kind == CHANGE_DELETE, &action))
			follow_or_reject(link, action, change);
		MemoryContextSwitchTo(old);
		MemoryContextReset(cascades->row_context);
	}
}

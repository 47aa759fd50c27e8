/*
 * link.h
 *		One foreign key's action, as SQL on the child's local table.
 */
#ifndef CASCADE_LINK_H
#define CASCADE_LINK_H

#include "cascade/equal_values.h"
#include "target/owner.h"

typedef enum LinkAction
{
	LINK_DELETE,
	LINK_SET_NULL,
	LINK_UPDATE,
	LINK_ACTIONS
} LinkAction;

/* A foreign key that has an action. */
typedef struct Link
{
	MemoryContext context;
	WriterSet *writers;
	const TableDef *child;
	const ForeignKeyDef *key;
	SyncTable *table;	   /* NULL if the child is not subscribed */
	struct LinkNode *node; /* the child's */

	/* See graph_find_onward(). */
	bool knows_onward;
	List *onward;	/* the Links whose parent is this child */
	List *returned; /* the child's column numbers that those refer to */

	uint64 epoch; /* of the writers, for the plans */
	SPIPlanPtr plans[LINK_ACTIONS];
	SPIPlanPtr staging_plans[LINK_ACTIONS]; /* for a journal's second copy */
	SPIPlanPtr new_keys_plan;				/* see clear_new_keys() */
	EqualValues **equal_values;				/* by column of the key */
} Link;

/* One column of a parent's key, in the type of the child's local column. */
typedef struct KeyValue
{
	Oid type;
	Datum old;
	bool changed;
	NullableDatum new;
	bool doubtful; /* it may stand for a value that PostgreSQL lacks */
} KeyValue;

/* Where a column of the key is in the child's local table. */
extern const BoundColumn *link_column(const Link *link, int i);
extern Writer *link_writer(const Link *link);

/* Why the local table cannot take the action, or NULL if it can. */
extern const char *link_obstacle(const Link *link, LinkAction action);

/* Whether the local table has all the rows and columns that "onward" needs. */
extern bool link_sees_all(const Link *link);

/* Acts on the children of one parent, and returns their "returned" columns. */
extern ResultRows *link_apply(Link *link, LinkAction action,
							  const KeyValue *key);

extern void link_free_plans(Link *link);

static inline bool
key_has_action(const ForeignKeyDef *key)
{
	return key->on_delete != ACTION_RESTRICT ||
		   key->on_update != ACTION_RESTRICT;
}

#endif

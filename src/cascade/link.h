/*
 * link.h
 *		One foreign key's action, as SQL on the child's local table.
 */
#ifndef CASCADE_LINK_H
#define CASCADE_LINK_H

#include "target/owner.h"
#include "cascade/equal_values.h"

typedef enum LinkAction
{
	LINK_DELETE,
	LINK_SET_NULL,
	LINK_UPDATE,
	LINK_ACTIONS
} LinkAction;

typedef struct Link
{
	MemoryContext context;
	const TableDef *child;
	const ForeignKeyDef *key;
	SyncTable *table; /* NULL if the child is not subscribed */
	List *onward;	  /* the Links whose parent is this child */
	List *returned;	  /* the child's column numbers that those refer to */
	bool warned;

	uint64 epoch; /* of the writers, for the plans */
	SPIPlanPtr plans[LINK_ACTIONS];
	Spellings **spellings; /* by column of the key */
} Link;

/* Why the local table cannot take the action, or NULL if it can. */
extern const char *link_obstacle(Sync *sync, Link *link, LinkAction action);

/* Whether the local table has all the rows and columns that "onward" needs. */
extern bool link_sees_all(Sync *sync, Link *link);

/*
 * Acts on the children of a parent whose key was "old" and is "new".  Returns
 * the "returned" columns of those rows, which the caller must read to the end.
 */
extern TextRows *link_apply(Sync *sync, Link *link, LinkAction action,
							char **old, char **new);

extern void link_free_plans(Link *link);

#endif

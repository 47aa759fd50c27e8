/*
 * rebuild.h
 *		Taking one local object off its columns, and putting it back.
 */
#ifndef RESHAPE_REBUILD_H
#define RESHAPE_REBUILD_H

/* An object that uses a column. */
typedef struct Dependent
{
	const char *kind; /* "view", or else the name of its catalog */
	const char *oid;  /* in that catalog; for a view, of its rule */
	Oid relid;		  /* the view, or the relation that it is on; if any */
	const char *label;
	const char *definition; /* as SQL, once it is detached */
} Dependent;

/* Both leave alone an object that is no view, policy, trigger or rule. */
extern void rebuild_detach(Dependent *dependent);

/* Returns false if a materialized view has lost its rows. */
extern bool rebuild_reattach(const Dependent *dependent);

extern void rebuild_refresh(Oid materialized_view);

#endif

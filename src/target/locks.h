/*
 * locks.h
 *		Taking exclusive locks without holding up readers for long.
 */
#ifndef TARGET_LOCKS_H
#define TARGET_LOCKS_H

#include "nodes/pg_list.h"

/* The views that read a table, outermost first; then it, and its parts. */
extern List *views_and_table(Oid relid);

/* Locks those if there are views.  Call it before DDL that locks the table. */
extern void lock_with_views(Oid relid);

/* Locks the relations in their order, all within one lock_timeout. */
extern void lock_together(List *relids);

/*
 * Repeats a step that takes locks until it does not time out, and lets readers
 * pass in between.  Gives up once the transaction's other locks are in
 * someone's way.
 */
extern void lock_persistently(bool (*step)(void *arg), void *arg);

#endif

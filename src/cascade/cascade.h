/*
 * cascade.h
 *		Foreign key actions, on servers that do not log them.
 */
#ifndef CASCADE_CASCADE_H
#define CASCADE_CASCADE_H

#include "write/writer.h"

typedef struct Cascades Cascades;

/* Lives in the current memory context. */
extern Cascades *cascades_create(TableSet *tables, WriterSet *writers);

/*
 * Finds the foreign keys that lead to the subscription's tables at that place
 * in the log.  Looks only at the tables given to tables_note_change() since the
 * last call.  Says whether it found a new ancestor.
 */
extern bool cascades_refresh(Cascades *cascades, const Position *at);

/* Whether the table is not subscribed, but has cascaded to one that is. */
extern bool cascades_have_ancestor(const Cascades *cascades, TableName name);

extern bool cascades_start_at(const Cascades *cascades, TableName parent);

/* Carries out the actions of an update or a delete. */
extern void cascade_change(Cascades *cascades, const Change *change);

/* Has each table copied that unknown changes to a parent could cascade to. */
extern void cascades_copy_below(Cascades *cascades, TableName parent,
								const char *reason);

/* Whether the table's copy had better wait for that of a table above it. */
extern bool cascade_awaits_parent(const SyncTable *table);

#endif

/*
 * renames.h
 *		Finding the source column that a declared name stands for.
 */
#ifndef FEED_RENAMES_H
#define FEED_RENAMES_H

#include "feed/slot.h"

typedef struct Renames Renames;

/*
 * Renames count from the position "since" on, or in the whole log if that is
 * NULL.  A slot, which may be NULL, knows those that came before.
 */
extern Renames *renames_create(SchemaHistory *history, const Position *since,
							   const Slot *slot);

/*
 * The column of the table, as it is at "at", or -1 if it does not exist then.
 */
extern int renames_find_column(Renames *renames, const TableDef *table,
							   const char *name, const Position *at);

/*
 * Whether the ALTER TABLE at "at" gives a name that one column had to another.
 */
extern bool renames_name_is_reused(const Renames *renames,
								   const TableChange *change, const char *name,
								   const Position *at);

/* Must be called after each statement that changes a table. */
extern void renames_invalidate(Renames *renames);

#endif

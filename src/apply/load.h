/*
 * load.h
 *		Putting the rows that a copy reads into the local table.
 */
#ifndef APPLY_LOAD_H
#define APPLY_LOAD_H

#include "target/sync.h"

/* Readies the target, or a staging table, for a copy from the first row. */
extern void load_prepare(Sync *sync, SyncTable *table, const TableDef *def,
						 const Position *at);

/* By column of "def": whether the copy needs it. */
extern bool *load_wanted_columns(Sync *sync, SyncTable *table,
								 const TableDef *def);

/*
 * Loads rows of a snapshot at "at", while the table's window is open, until
 * the deadline or the most rows.  Says whether that was all of them.
 */
extern bool load_rows(Sync *sync, SyncTable *table, const TableDef *def,
					  Connection *reader, const Position *at,
					  TimestampTz deadline, int64 max_rows);

/* Makes the rows loaded the target's, and lets the table stream. */
extern void load_finish(Sync *sync, SyncTable *table, const TableDef *def);

#endif

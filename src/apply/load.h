/*
 * load.h
 *		Putting the rows that a copy reads into the local table.
 */
#ifndef APPLY_LOAD_H
#define APPLY_LOAD_H

#include "apply/applier.h"

/* Readies the target, or a staging table, for a copy from the first row. */
extern void load_prepare(Applier *applier, SyncTable *table,
						 const TableDef *def);

/* By column of "def": whether the copy needs it. */
extern bool *load_wanted_columns(SyncTable *table, const TableDef *def);

/*
 * Loads the first reader's rows, in the state COPY_LOADING, until the deadline
 * or the most rows.  Says whether that was all of them.  The other Connections
 * have results that will be loaded later.
 */
extern bool load_rows(Applier *applier, SyncTable *table, const TableDef *def,
					  List *readers, TimestampTz deadline, int64 max_rows);

/*
 * For reject_load.c.  The first loads rows that have been read.  The second
 * returns one's local_identity(), or NULL if the stream has superseded the row.
 */
extern void load_group(Applier *applier, SyncTable *table, const TableDef *def,
					   const Cell **rows, int count);
extern char *load_identity(Applier *applier, SyncTable *table,
						   const TableDef *def, const Cell *cells);

/* Makes the rows loaded the target's, and lets the table stream. */
extern void load_finish(Applier *applier, SyncTable *table,
						const TableDef *def);

#endif

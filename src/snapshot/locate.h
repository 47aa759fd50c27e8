/*
 * locate.h
 *		Finding the position of a consistent snapshot on MySQL.
 */
#ifndef SNAPSHOT_LOCATE_H
#define SNAPSHOT_LOCATE_H

#include "snapshot/snapshot.h"

/* A connection in a consistent snapshot that lies between two watermarks. */
typedef struct OpenSnapshot
{
	Connection *connection;
	Watermarks window;
} OpenSnapshot;

/*
 * Finds a position at which the "wanted" columns of the table were exactly as
 * the snapshot has them.  Returns false if the log and the rows do not tell.
 *
 * Without "may_probe", it does not read any table.  For a table without a key,
 * it helps to have an "earlier" snapshot, whose window ends before this one's.
 * Leaks into the current memory context.
 */
extern bool snapshot_locate(Source *source, const TableDef *table,
							const bool *wanted, const OpenSnapshot *snapshot,
							const OpenSnapshot *earlier, bool may_probe,
							Position *position);

#endif

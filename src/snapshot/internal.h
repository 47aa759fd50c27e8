/*
 * internal.h
 *		What the files of snapshot/ share.
 */
#ifndef SNAPSHOT_INTERNAL_H
#define SNAPSHOT_INTERNAL_H

#include "snapshot/snapshot.h"

/*
 * A scan that selects few rows may send nothing until it has passed them all.
 */
#define SILENT_SCAN_TIMEOUT_MS (3600 * 1000)

/*
 * An ALTER can queue behind one of our connections, and a reader behind that
 * ALTER.  MySQL cannot see this deadlock, so end it by a timeout.
 */
#define READER_LOCK_WAIT "lock_wait_timeout = 2"

/* The arguments of snapshot_begin(). */
typedef struct ChunkRead
{
	Source *source;
	Connection *reader;
	const TableDef *table;
	const bool *wanted;
	const KeyRange *range;
	const SourceOffset *since;
	bool is_silent; /* the query may be an aggregate */
	bool at_once;	/* all rows must be of one moment */
} ChunkRead;

/* snapshot.c.  These return false for a transient error, and raise others. */
extern bool query_succeeded(Connection *connection, int error);
extern bool try_query(Connection *connection, const char *sql);
extern bool try_execute(Connection *connection, const char *sql);

extern void nap(void);

/* A select list with an entry for each column; NULL for those not wanted. */
extern char *column_list(const TableDef *table, const bool *wanted);

/* visibility.c */
extern bool wait_until_visible(const ChunkRead *read,
							   const SourceOffset *offset);
extern Position begin_proven_snapshot(const ChunkRead *read, Position *low);

/* locks.c */
extern Connection *open_locker(Source *source);
extern void begin_share_locking(Connection *locker);

/* A query that passes over every row of the range, and returns none. */
extern char *locking_query(const TableDef *table, const KeyRange *range);

/* exact.c */
extern bool begin_exact_snapshot(const ChunkRead *read, Position *position);

#endif

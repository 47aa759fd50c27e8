/*
 * gtid_filter.h
 *		Reading everything that is not in a GTID set.
 */
#ifndef LOGREAD_GTID_FILTER_H
#define LOGREAD_GTID_FILTER_H

#include "logread/boundary.h"

/* Whether the server has committed, or purged, all of the set. */
extern bool server_has_gtids(LogSource *source, const GtidSet *set);

/*
 * For a boundary with a "done" set: whether the transaction that starts there
 * is left out.  An anonymous one, whose GTID is NULL, is an error.
 */
extern bool gtid_filter_excludes(const Boundary *boundary, const Gtid *gtid);

/* Drops the "done" set if all of it lies before the boundary. */
extern void gtid_filter_settle(Boundary *boundary);

/* Whether every transaction of "logged" is one that "done" leaves out. */
extern bool gtid_filter_covers(const GtidSet *done, const GtidSet *logged);

/*
 * After a failover on MariaDB, for each transaction that is left out: raises an
 * error if the one before it was the new server's own.  A replica's own write
 * takes the next number, so the next replicated one repeats that number.
 */
extern void gtid_filter_check_order(LogSource *source, const Boundary *boundary,
									const Gtid *gtid);

#endif

/*
 * replica.h
 *		Whether a replica can be read in place of its source.
 */
#ifndef SNAPSHOT_REPLICA_H
#define SNAPSHOT_REPLICA_H

#include "client/source.h"
#include "codec/offset.h"

/* Raises an error if it is no replica of the source, or may differ from it. */
extern void replica_check(Source *replica, Source *source);

/* Whether that check allows a replica to ignore tables of this database. */
extern bool replica_may_ignore(const char *database);

/*
 * Does that check, and returns NULL if the replica shows every transaction of
 * the source before "since".  Otherwise says what there is to wait for.
 */
extern const char *replica_obstacle(Source *replica, Source *source,
									const SourceOffset *since);

#endif

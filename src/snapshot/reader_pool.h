/*
 * reader_pool.h
 *		The connections on which a copy reads from one server.
 */
#ifndef SNAPSHOT_READER_POOL_H
#define SNAPSHOT_READER_POOL_H

#include "client/source.h"
#include "nodes/pg_list.h"

typedef struct ReaderPool
{
	MemoryContext context;
	Source *source;
	int size; /* the most that may be taken at once */
	int taken;
	List *idle;
} ReaderPool;

/* Lives in the current memory context, as do its connections. */
extern ReaderPool *reader_pool_create(Source *source, int size);

/* NULL if all are taken, but never if none is. */
extern Connection *reader_pool_take(ReaderPool *pool);

/* One whose result has not been read to its end is closed. */
extern void reader_pool_return(ReaderPool *pool, Connection *reader);

#endif

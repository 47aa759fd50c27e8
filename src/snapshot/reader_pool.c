/*
 * reader_pool.c
 *		The connections on which a copy reads from one server.
 *
 * They are opened when first needed, and kept: a login takes several round
 * trips.
 */
#include "postgres.h"

#include "snapshot/reader_pool.h"
#include "snapshot/snapshot.h"

ReaderPool *
reader_pool_create(Source *source, int size)
{
	ReaderPool *pool = palloc(sizeof(ReaderPool));

	*pool = (ReaderPool){
		.context = CurrentMemoryContext, .source = source, .size = size};
	return pool;
}

Connection *
reader_pool_take(ReaderPool *pool)
{
	Connection *reader;

	if (pool->taken >= pool->size)
		return NULL;
	if (pool->idle != NIL)
	{
		reader = llast(pool->idle);
		pool->idle = list_delete_last(pool->idle);
	}
	else
	{
		MemoryContext old = MemoryContextSwitchTo(pool->context);

		reader = snapshot_open_reader(pool->source, pool->taken == 0);
		MemoryContextSwitchTo(old);
	}
	if (reader == NULL)
	{
		/* Do not keep the last ones from whoever else needs a connection. */
		ereport(
			LOG,
			errmsg(
				"server \"%s\" allows no more connections, so the copy will use one",
				source_name(pool->source)));
		pool->size = 1;
		return NULL;
	}
	pool->taken++;
	return reader;
}

void
reader_pool_return(ReaderPool *pool, Connection *reader)
{
	MemoryContext old = MemoryContextSwitchTo(pool->context);

	pool->taken--;
	if (connection_is_busy(reader) ||
		pool->taken + list_length(pool->idle) >= pool->size)
		connection_close(reader);
	else
		pool->idle = lappend(pool->idle, reader);
	MemoryContextSwitchTo(old);
}

/*
 * table_cache.h
 *		What a stream knows of each table map that it has met.
 */
#ifndef STREAM_TABLE_CACHE_H
#define STREAM_TABLE_CACHE_H

#include "stream/stream.h"
#include "stream/virtual.h"

typedef struct TableCache TableCache;

typedef struct MappedTable
{
	bool wanted;

	TableMap *map;			  /* after table_cache_parse() */
	StreamTable table;		  /* after table_cache_define() */
	VirtualColumns *virtuals; /* likewise; NULL if they need no care */
	bool is_not_merge;		  /* so its rows are known to be its own */

	/* private */
	Event event;
	TableMapHead head;
	bool is_sequence;
	uint64 filter_round;
	uint64 generation;
} MappedTable;

/* Lives in the current memory context, as the options must. */
extern TableCache *table_cache_create(Source *source,
									  const StreamOptions *options);

/* Frees every MappedTable. */
extern void table_cache_clear(TableCache *cache);

/* Whether it has outgrown its bound, and should be cleared. */
extern bool table_cache_is_full(const TableCache *cache);

/* Has the filter asked again about each table that comes up. */
extern void table_cache_refilter(TableCache *cache);

/* The entry for a table map event, which is not decoded. */
extern MappedTable *table_cache_find(TableCache *cache, const Event *event,
									 uint64 *table_id, Failure *failure);

extern bool table_cache_parse(TableCache *cache, MappedTable *table,
							  const LogFormat *format, Failure *failure);

/*
 * Whether the reader needs the rows of a table, whose map must be parsed.  A
 * MariaDB sequence is recognized here, and is no longer wanted.
 */
extern bool table_cache_needs_rows(TableCache *cache, MappedTable *mapped,
								   const Position *at);

/*
 * Fills in the StreamTable with the definition that holds at "at".  The map
 * must be parsed.
 */
extern void table_cache_define(TableCache *cache, MappedTable *mapped,
							   const Position *at);

#endif

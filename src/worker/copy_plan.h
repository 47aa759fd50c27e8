/*
 * copy_plan.h
 *		What the next round of a copy reads: which tables, and which ranges.
 */
#ifndef WORKER_COPY_PLAN_H
#define WORKER_COPY_PLAN_H

#include "snapshot/reader_pool.h"
#include "snapshot/snapshot.h"
#include "target/copy_state.h"

/* How long a round may take to load, unless the source is far away. */
#define PIECE_MS 500

/* A range of a chunk, and the connection that reads it. */
typedef struct Part
{
	Connection *reader;
	KeyRange range;
} Part;

/* What is read of one table between one pair of watermarks. */
typedef struct Chunk
{
	const TableDef *def;
	ReaderPool *pool;
	bool is_direct; /* read by snapshot_begin(), and alone in its round */
	bool has_range; /* else it is the whole table */
	bool stream_waits;
	bool is_requested; /* the table's state says so */
	bool is_refused;
	int64 part_rows; /* without a range, the estimate for the table */
	List *parts;	 /* yet to be loaded; adjacent, and in the key's order */
	Watermarks watermarks;
} Chunk;

/* Bounds for a table's next chunk, found while the last one was loaded. */
typedef struct Lookahead
{
	MemoryContext context;
	const TableDef *def; /* NULL if there are none */
	uint64 generation;	 /* of the schema history */
	int64 part_rows;
	List *keys; /* where that chunk starts, and where each part ends */
	ReaderPool *pool;
	Connection *scout; /* has been asked for one more */
} Lookahead;

/* Up to that many tables that can share a round, with their sizes estimated. */
extern List *plan_tables(TableSet *tables, int most);

/* Whether the table is read from the subscription's copy_server. */
extern bool plan_uses_replica(const SyncTable *table, const TableDef *def);

/*
 * A chunk with a reader for each part, or NULL if the round has no room for it.
 * "chunks" are those that the round has so far.
 */
extern Chunk *plan_chunk(SyncTable *table, const TableDef *def,
						 ReaderPool *pool, List *chunks);

/*
 * Sets the ranges of all parts, but only the start of a direct chunk's.  The
 * source may refuse some of the chunks.
 */
extern void plan_ranges(TableSet *tables, List *chunks, Lookahead *ahead,
						uint64 generation);

/* Gives back the readers of all but the first so many parts. */
extern void chunk_keep_parts(Chunk *chunk, int count);

/* How many rows copy_rate_limit allows in a piece, up to "otherwise". */
extern int64 rows_per_piece(const Subscription *subscription, int64 otherwise);

/*
 * Sizes the table's chunks to load in piece_ms, given what so many rows took.
 */
extern void plan_resize(TableCopy *copy, int64 rows, long taken_ms,
						long piece_ms);

/* Starts to look for the bounds that follow this chunk's. */
extern void lookahead_begin(Lookahead *ahead, const Chunk *chunk,
							uint64 generation);

/* Has an idle reader look for one more, and does not wait for it. */
extern void lookahead_step(Lookahead *ahead);

/* Waits for that, and so frees the reader. */
extern void lookahead_collect(Lookahead *ahead);

#endif

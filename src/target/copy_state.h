/*
 * copy_state.h
 *		The state machine of a table's copy.
 */
#ifndef TARGET_COPY_STATE_H
#define TARGET_COPY_STATE_H

#include "target/table_set.h"

typedef enum CopyEvent
{
	/* The worker's steps, in their order */
	CHUNK_REFUSED, /* by the source: the table is locked, or not as defined */
	CHUNK_REQUESTED,
	LOW_WATERMARK_REACHED,
	HIGH_WATERMARK_REACHED,
	CHUNK_LOADED,
	SEARCH_BEGUN, /* see target/differences.h; this and the next are optional */
	SEARCH_ENDED,
	LAST_CHUNK_LOADED,

	/* These can come in any state. */
	CHUNK_INVALIDATED,	/* by a change that the rows read may or may not have */
	DEFINITION_CHANGED, /* so the chunk may have other columns */
	WORKER_STARTED,		/* the last worker's read, if any, is lost */
	COPY_NEEDED,		/* the target may differ from the source */
	CASCADE_MISSED,		/* the same, but a chunk that is read later will do */
	TABLE_DOUBTED,		/* it probably does not, so a comparison can wait */
	COMPARISON_DUE,		/* starts that, if the table is in doubt */
	BLOCKING_COPY_NEEDED, /* only a copy that holds up the stream will do */
	RESYNC_ORDERED,		  /* by the user, also for a table that was set aside */
	ROWS_SUPPLIED,		  /* the target has all its rows without a copy */
	TABLE_FAILED,
	TABLE_UNSUPPORTED, /* it cannot be followed as it is now */
	TABLE_REDEFINED	   /* by DDL, which may have ended that */
} CopyEvent;

/* How the next chunk is read.  Each costs the source more than the last. */
typedef enum CopyMethod
{
	METHOD_PLAIN,	/* between two watermarks */
	METHOD_EXACT,	/* at a single one, which may take a share lock */
	METHOD_BLOCKING /* and all of the table, while the stream waits */
} CopyMethod;

/* The reason, for the log or the status, may be NULL. */
extern void copy_advance(SyncTable *table, CopyEvent event, const char *reason);

#define copy_request(table, reason) copy_advance(table, COPY_NEEDED, reason)

/*
 * Makes the table unsupported if its definition shows that it cannot be
 * followed.  Returns false in that case.
 */
extern bool copy_check_supported(SyncTable *table, const TableDef *def);

extern CopyMethod copy_method(const SyncTable *table);

/* Whether the source has refused so often that our definition may be stale. */
extern bool copy_doubts_definition(const SyncTable *table);

static inline bool
is_being_copied(const SyncTable *table)
{
	return table->state.copy.state < COPY_DONE;
}

/* Whether the table that the stream writes may still lack some rows. */
static inline bool
copy_lacks_rows(const SyncTable *table)
{
	return is_being_copied(table) && table->differences == NULL;
}

/* Whether it is left alone, after an error or as unsupported. */
static inline bool
is_set_aside(const SyncTable *table)
{
	return table->state.copy.state > COPY_DONE;
}

/* Whether a copy has passed its first low watermark, and has not ended. */
static inline bool
copy_has_started(const SyncTable *table)
{
	return table->state.copy.state > COPY_STARTING && is_being_copied(table);
}

/* Whether a chunk has been requested, and is still of use. */
static inline bool
copy_has_chunk(const SyncTable *table)
{
	CopyState state = table->state.copy.state;

	return state == COPY_STARTING ||
		   (state >= COPY_READING && state <= COPY_LOADING);
}

/* Whether the copy fills a staging table, while the target keeps its rows. */
static inline bool
copy_is_staged(const SyncTable *table)
{
	return table->state.copy.again;
}

/* Whether the stream writes there too.  A journal must record it at once. */
static inline bool
changes_are_staged(const SyncTable *table)
{
	return copy_is_staged(table) && !table->kind.is_journal;
}

/*
 * Whether the stream's changes are written.  Those before the start of a copy
 * will be in the copy, but a journal records them all the same.
 */
static inline bool
takes_changes(const SyncTable *table)
{
	return !is_set_aside(table) && !table->is_held &&
		   (table->state.copy.state > COPY_STARTING || table->kind.is_journal);
}

#endif

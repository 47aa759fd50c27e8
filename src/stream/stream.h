/*
 * stream.h
 *		The change iterator that every reader of the log shares.
 *
 * A transaction is received whole before its first change is handed out, in
 * memory or a temporary file.  So rolled-back rows never show, its end and its
 * commit time are known from the start, and a lost connection cannot cut it.
 */
#ifndef STREAM_STREAM_H
#define STREAM_STREAM_H

#include "client/source.h"
#include "history/history.h"
#include "logread/cursor.h"
#include "logread/start.h"

typedef struct Stream Stream;

typedef struct StreamOptions
{
	SchemaHistory *history;
	TableFilter wants; /* asked again after DDL and stream_forget_tables() */
	TableFilter needs_rows; /* if set, asked of a wanted table at each event */
	void *wants_arg;
	bool follow;	 /* wait at the end of the log, instead of STREAM_END */
	bool number_all; /* count unwanted tables' rows in Change.seq */
	const TimestampTz *until; /* ends before the first commit from then on */

	/* For a reader that the session calls again and again; see read_ahead.h. */
	const char *read_ahead_key;
	bool in_batches;
} StreamOptions;

typedef struct Transaction
{
	Position start;
	uint64 next_pos;
	TimestampTz commit_time;
	uint32 server_id; /* where it first ran */
	uint32 thread_id; /* these two are as in EventGroup */
	uint16 client_collation;
} Transaction;

/* That of the group which the cursor has just read up to its event "last". */
extern Transaction transaction_of_group(const Cursor *cursor,
										const CursorEvent *last);

/* A table under one definition and one table map. */
typedef struct StreamTable
{
	const TableDef *def;
	const TableMap *map;   /* its columns match def's one to one */
	MemoryContext context; /* deleted when this goes out of use */
	void *plan;			   /* the reader's own; NULL at first */
} StreamTable;

typedef enum ChangeKind
{
	CHANGE_INSERT,
	CHANGE_UPDATE,
	CHANGE_DELETE
} ChangeKind;

/* A table got changes that the transaction's rows do not show. */
typedef struct Gap
{
	TableName table;
	const char *column; /* NULL unless only this column's values are missing */
	const char *reason;
	bool may_cascade; /* to the tables whose foreign keys refer to it */
} Gap;

/* The start of the statement that wrote a row, in its client's charset. */
typedef struct Annotation
{
	const char *text;
	size_t length; /* 0 if the log lacks it */
	uint64 number; /* differs from one statement of a stream to the next */
} Annotation;

/* Valid until the next stream_next(). */
typedef struct Change
{
	int64 seq;

	/* STREAM_ROW.  Only a system-versioned table's current rows show. */
	ChangeKind kind;
	StreamTable *table;
	const Cell *before; /* by column; NULL for an insert */
	const Cell *after;	/* NULL for a delete */
	bool undecided;		/* it may have been rolled back; a gap follows */
	bool foreign_key_checks;
	bool cascades_logged; /* the rows of its foreign key actions show too */
	const Annotation *annotation;

	/* STREAM_STATEMENT, which the history has followed; never EFFECT_NONE */
	const StatementOutcome *statement;

	/* STREAM_GAP, which takes up no seq */
	const Gap *gap;
} Change;

typedef enum StreamItem
{
	STREAM_BEGIN, /* there may turn out to be no change */
	STREAM_ROW,
	STREAM_STATEMENT,
	STREAM_GAP,
	STREAM_COMMIT,

	/* These come only between transactions. */
	STREAM_PASSED, /* the position moved over what nobody wants */
	STREAM_IDLE,   /* nothing came in time, or the latch was set */
	STREAM_END
} StreamItem;

/*
 * Lives in a child of the current memory context, and may outlive local
 * transactions.  A stored offset whose file is gone raises SOURCE_ERROR_PURGED.
 * An offset from another server is resumed by GTID, or is an error.
 */
extern Stream *stream_open(Source *source, const Start *start,
						   const StreamOptions *options);
extern void stream_close(Stream *stream);

/* With a timeout of 0, STREAM_IDLE means that nothing more has arrived. */
extern StreamItem stream_next(Stream *stream, int timeout_ms, Change *change);

/* Valid from STREAM_BEGIN to STREAM_COMMIT.  The GTID may be NULL. */
extern const Transaction *stream_transaction(const Stream *stream);
extern const char *stream_gtid(Stream *stream);

/*
 * Leaves out the rest of the current transaction's rows, and any error that
 * reading them would raise.  Its statements still come.
 */
extern void stream_skip_transaction(Stream *stream);

/* The boundary after the last STREAM_COMMIT or STREAM_PASSED. */
extern const Position *stream_position(const Stream *stream);

/* The same, complete enough to store; palloc'd. */
extern SourceOffset *stream_offset(Stream *stream);

/* What the stream has read so far, not counting searches of the log. */
extern void stream_counts(const Stream *stream, uint64 *events, uint64 *bytes);

/* Drops every StreamTable.  Only between transactions. */
extern void stream_forget_tables(Stream *stream);

#endif

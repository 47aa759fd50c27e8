/*
 * query.h
 *		The events that hold a statement.
 */
#ifndef BINLOG_QUERY_H
#define BINLOG_QUERY_H

#include "base/arena.h"
#include "base/statement.h"
#include "binlog/transaction.h"

/* The statements that servers write to delimit transactions. */
typedef enum QueryKind
{
	QUERY_OTHER,
	QUERY_BEGIN,
	QUERY_COMMIT,
	QUERY_ROLLBACK,
	QUERY_SAVEPOINT,
	QUERY_ROLLBACK_TO,
	QUERY_XA_START,
	QUERY_XA_END,
	QUERY_XA_COMMIT,
	QUERY_XA_ROLLBACK
} QueryKind;

typedef struct QueryEvent
{
	LoggedStatement statement;
	QueryKind kind;
	uint32_t thread_id;
	const char *argument; /* the savepoint as quoted there, or the XA id */
	size_t argument_length;
	AlterPhase alter_phase;
} QueryEvent;

/*
 * For every event of CLASS_QUERY.  The arena is used only for a compressed
 * statement and a time zone's name.
 */
extern bool query_parse(const Event *event, Arena arena, QueryEvent *query,
						Failure *failure);

/* Whether the event holds the text of the statement whose rows follow it. */
static inline bool
event_is_annotation(const Event *event)
{
	return event->type == EVENT_ANNOTATE_ROWS ||
		   event->type == EVENT_ROWS_QUERY;
}

/* That text.  MySQL puts a length before it, of which it logs only one byte. */
static inline Reader
annotation_text(const Event *event)
{
	Reader body = event_body(event);

	if (event->type == EVENT_ROWS_QUERY && body.left > 0)
		read_u8(&body);
	return body;
}

#endif

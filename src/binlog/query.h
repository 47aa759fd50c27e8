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

#endif

/*
 * watch.h
 *		Doing something at intervals for as long as a query runs.
 */
#ifndef CLIENT_WATCH_H
#define CLIENT_WATCH_H

#include "client/source.h"

/* The query then ends with an error of the server, not as a lost connection. */
#define QUERY_KILLED (-1)

/* Returns the milliseconds until its next call, or that.  It may raise. */
typedef int (*QueryWatcher)(Source *source, void *state);

/*
 * Has the watcher called while the rows of the connection's next query are
 * read, unless they are few.  With "in_silence" it is also called while the
 * first is awaited.  The state is copied.
 */
extern void connection_watch(Connection *connection, QueryWatcher watcher,
							 const void *state, Size size, int first_ms,
							 bool in_silence);

#endif

/*
 * spooled_rows.h
 *		Taking whole results off the server before their rows are wanted.
 */
#ifndef CLIENT_SPOOLED_ROWS_H
#define CLIENT_SPOOLED_ROWS_H

#include "client/source.h"

/*
 * Adds the rows of the current query to the connection's spool.  If the server
 * ends them with an error, adds none and returns its number.
 */
extern int connection_spool_rows(Connection *connection);

/* Makes all that is spooled the result that connection_fetch() returns. */
extern void connection_play_spool(Connection *connection);

extern void connection_drop_spool(Connection *connection);

#endif

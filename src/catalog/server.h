/*
 * server.h
 *		From a foreign server and its user mapping to a source.
 */
#ifndef CATALOG_SERVER_H
#define CATALOG_SERVER_H

#include "client/source.h"

/*
 * Checks that the server is one of ours and that the user may use it.  Does
 * not connect.  The source lives in the current memory context.
 */
extern Source *source_for_server(const char *server_name, Oid user);

#endif

/*
 * server.h
 *		From a foreign server and its user mapping to a source.
 */
#ifndef CATALOG_SERVER_H
#define CATALOG_SERVER_H

#include "common/options.h"
#include "client/source.h"

/* For the validator. */
extern void server_options_validate(List *options);
extern void user_mapping_options_validate(List *options);

/*
 * Checks that the server is one of ours and that the user may use it.  Does
 * not connect.  The source lives in the current memory context.
 */
extern Source *source_for_server(const char *server_name, Oid user);

/* Whether it has only a folder of binlog files. */
extern bool server_is_folder(Oid server);

/* Without the check of USAGE: the right to read a foreign table is enough. */
extern Source *source_for_table(Oid server, Oid user);

#endif

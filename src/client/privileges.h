/*
 * privileges.h
 *		What the account on a MySQL server may see.
 */
#ifndef CLIENT_PRIVILEGES_H
#define CLIENT_PRIVILEGES_H

#include "client/source.h"

/* Whether it has the privilege for the whole database, other than by a role. */
extern bool account_has(Connection *connection, const char *privilege,
						const char *database);

#endif

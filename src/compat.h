/*
 * compat.h
 *		Every difference between the supported PostgreSQL versions.
 */
#ifndef COMPAT_H
#define COMPAT_H

#if PG_VERSION_NUM < 150000
#error "mysql_cdc needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 160000
#define pg_foreign_server_aclcheck(server, role, mode)                         \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#endif

#endif

/*
 * rejections.h
 *		The stored rows that do not fit their targets.
 */
#ifndef CATALOG_REJECTIONS_H
#define CATALOG_REJECTIONS_H

#include "nodes/pg_list.h"

#include "base/position.h"
#include "schema/table.h"

typedef struct Rejection
{
	const char *identity;
	const char *before; /* JSON, or NULL */
	const char *after;
	const Position *position; /* NULL for a row of a copy */
	const char *error;
	int sqlstate;
} Rejection;

extern void rejection_insert(const char *subscription, TableName table,
							 const Rejection *rejection);

/* Removes one with that identity, and says whether there was any. */
extern bool rejection_delete(const char *subscription, TableName table,
							 const char *identity);

/* Removes those of a table, or with NULL of all tables. */
extern void rejections_delete(const char *subscription, const TableName *table);

extern List *rejection_identities(const char *subscription, TableName table);

#endif

/*
 * update.h
 *		SQL that changes rows, also where UPDATE is not allowed to.
 */
#ifndef WRITE_UPDATE_H
#define WRITE_UPDATE_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

/* An UPDATE of a table "t". */
typedef struct Update
{
	Oid relid;
	List *assignments;
	const char *from; /* NULL if it joins nothing */
	const char *where;
	bool reinserts; /* it must be done as a DELETE and an INSERT */
} Update;

/* Sets "reinserts" if the column is GENERATED ALWAYS AS IDENTITY. */
extern void update_assign(Update *update, AttrNumber number, const char *value);

/* The caller may append a RETURNING clause on the table's columns. */
extern char *update_sql(const Update *update);

/*
 * Changes just one of the rows that match, or without assignments deletes it,
 * where they have no TID to tell them apart.  It deletes and inserts them all.
 */
extern char *update_one_sql(const Update *update);

extern bool is_always_identity(Oid relid, AttrNumber number);

#endif

/*
 * window.h
 *		What a short stretch of the log does to a table and its ancestors.
 */
#ifndef SNAPSHOT_WINDOW_H
#define SNAPSHOT_WINDOW_H

#include "nodes/bitmapset.h"
#include "utils/hsearch.h"

#include "client/source.h"
#include "nodes/pg_list.h"
#include "schema/table.h"
#include "value/convert.h"

/* A hash of a value or of a row's identity; 0 if the value is not known. */
typedef uint64 Digest;

/* A transaction that concerns the tables. */
typedef struct Step
{
	Position start;
	bool cascades;	 /* it may have changed rows that the log lacks */
	bool moves_keys; /* and also their keys */
	bool is_unclear; /* the compared columns do not show all that it did */
	Digest balance;	 /* identities that it adds, less those that it removes */
} Step;

/* A change of one identity.  A side on which it does not exist is NULL. */
typedef struct Touch
{
	int step;
	Digest *before; /* by column */
	Digest *after;
} Touch;

/* A key, or without one the compared values of any number of equal rows. */
typedef struct TouchedRow
{
	Digest identity; /* hash key */
	List *touches;
	char **literals; /* by column: SQL for the values to search by, or NULL */

	/* What window_probe() has found last. */
	int64 count;
	Digest *values;
} TouchedRow;

typedef struct WindowTable
{
	const TableDef *def;
	bool keyed;
	bool has_actions;	   /* it is the child of a key that acts on it */
	bool has_moving_key;   /* such a key can change its own */
	bool is_traceable;	   /* the log has the identity of each changed row */
	bool acts_on_delete;   /* as a parent */
	Bitmapset *referenced; /* the columns whose update sets off an action */
	Bitmapset *identity;
	Bitmapset
		*compared;		/* the identity, and the other values that are hashed */
	Bitmapset *ignored; /* wanted, but an action may change them */
	HTAB *rows;			/* TouchedRows */
} WindowTable;

typedef struct Window
{
	Source *source;
	List *tables; /* WindowTables; the ancestors follow the table itself */
	List *steps;
	int64 touches;
	ConvertContext convert;
} Window;

/*
 * Reads the log between two boundaries.  Returns NULL if it holds something
 * whose effect on the tables is unknown, or too many rows.
 */
extern Window *window_read(Source *source, const TableDef *table,
						   const bool *wanted, const Position *from,
						   const Position *until);

/*
 * Looks the table's touched rows up in the connection's snapshot.  Returns
 * false if the server refuses.
 */
extern bool window_probe(Window *window, WindowTable *table,
						 Connection *connection);

#endif

/*
 * stand_in.h
 *		Temporary tables that hold the result of a query on the source.
 *
 * A proof reads inputs and results from MySQL in one statement or one snapshot,
 * and evaluates the translation on those very inputs.  So both sides are at one
 * position, wherever the worker is.
 */
#ifndef CUTOVER_STAND_IN_H
#define CUTOVER_STAND_IN_H

#include "script/script.h"
#include "target/target.h"
#include "translate/translate.h"

typedef struct StandIn
{
	Oid owner;
	const char *name; /* qualified */
	StringInfo definition;
	StringInfo select_list;
	List *columns; /* TableColumns */
	Oid relid;
} StandIn;

/* It has a name from now on, but exists only after stand_in_create(). */
extern StandIn *stand_in_begin(Oid owner);

/*
 * Adds a column under a quoted name, to hold a column of the source or else the
 * result of an expression there.  "collation" is a local one, or NULL.
 */
extern void stand_in_add(StandIn *stand_in, const char *name,
						 const TableColumn *column, const char *expression,
						 const char *collation);

/* Adds a column for what the source computes in place of that value. */
extern void stand_in_add_result(StandIn *stand_in, const char *name,
								SqlValue value, const char *expression);

extern void stand_in_create(StandIn *stand_in);

/*
 * Adds the rows of one query on a table or view, or on none.  It runs in the
 * connection's transaction, if there is one.  If it "locks" writers out, it
 * fails unless it ends within max_lock_time.
 */
extern void stand_in_query(const StandIn *stand_in, Source *source,
						   Connection *connection, const TableDef *from,
						   bool locks);

/* Adds the rows of a table, in several queries if one would lock too long. */
extern void stand_in_scan(const StandIn *stand_in, Source *source,
						  Connection *connection, const TableDef *table);

#endif

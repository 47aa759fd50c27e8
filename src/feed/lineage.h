/*
 * lineage.h
 *		Where the values that a table had at one moment are at a later one.
 */
#ifndef FEED_LINEAGE_H
#define FEED_LINEAGE_H

#include "feed/cascades.h"

typedef struct FollowedColumn
{
	const char *name; /* by now; NULL if the table lacked it at the moment */
	bool in_primary_key;
	bool generated;
} FollowedColumn;

typedef struct Lineage
{
	MemoryContext context;
	TableName name; /* by now */
	bool exists;	/* and is known well enough to be followed */

	/* Those that the reader uses, then those of the key if that is followed. */
	FollowedColumn *columns;
	int nused;
	int ncolumns;

	/* The key no longer tells which of today's rows an old one has become. */
	bool key_lost;
} Lineage;

/*
 * Begins to follow the table that has the name at "at", the history's position.
 * "used" are names of columns.  Lives in the current memory context.
 */
extern Lineage *lineage_begin(SchemaHistory *history, TableName name,
							  List *used, bool with_key, const Position *at);

static inline bool
lineage_has_key(const Lineage *lineage)
{
	return lineage->ncolumns > lineage->nused;
}

/* Whether the statement is DDL on the table. */
extern bool lineage_is_touched(const Lineage *lineage,
							   const StatementOutcome *statement);

/*
 * These take in what happened to some table.  They return what that did to the
 * followed values, as "emptied the table", or NULL if none is lost.
 */
extern const char *lineage_follow(Lineage *lineage,
								  const StatementOutcome *statement);
extern const char *lineage_follow_cascade(Lineage *lineage,
										  const Cascade *cascade);
extern const char *lineage_follow_gap(Lineage *lineage, const Gap *gap);

#endif

/*
 * applier.h
 *		The parts that apply one subscription's stream.
 */
#ifndef APPLY_APPLIER_H
#define APPLY_APPLIER_H

#include "cascade/cascade.h"

/*
 * How many targets one transaction creates or drops.  Each takes several locks,
 * from a pool that holds some thousands for all sessions together.
 */
#define TABLES_PER_TRANSACTION 100

typedef struct Applier
{
	TableSet *tables;
	WriterSet *writers;
	Cascades *cascades;
	SchemaHistory *history;
	Stream *stream;
	bool wants_more;  /* than when the stream last asked applier_wants() */
	int wary_changes; /* see reject_change.c */
} Applier;

/*
 * The TableFilter of the stream and the schema history.  Options follow a table
 * also while it has a name that the patterns do not match.
 */
static inline bool
applier_wants(void *arg, TableName name)
{
	Applier *applier = arg;

	return tables_cover(applier->tables, name) ||
		   cascades_have_ancestor(applier->cascades, name) ||
		   table_options_have_own(applier->tables->subscription->table_options,
								  name);
}

/* The start of the transaction being applied, or else where the stream is. */
static inline const Position *
applier_position(const Applier *applier)
{
	const Transaction *transaction = applier->tables->transaction;

	return transaction ? &transaction->start : stream_position(applier->stream);
}

static inline void
applier_refresh_cascades(Applier *applier)
{
	applier->wants_more |=
		cascades_refresh(applier->cascades, applier_position(applier));
}

#endif

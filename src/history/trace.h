/*
 * trace.h
 *		Works out what a table was at some place in the log.
 *
 * Nothing here depends on what a reader has followed.  Results are in the
 * current memory context.
 */
#ifndef HISTORY_TRACE_H
#define HISTORY_TRACE_H

#include "schema/rewind.h"
#include "history/log.h"

/* Before a step; else before, or with "passed" after, a transaction. */
typedef struct Place
{
	DdlStep *step;
	Position at;
	bool passed;
} Place;

/* Why a table could not be rewound.  Either may be NULL. */
typedef struct Obstacle
{
	const char *blame;
	const char *reason;
	bool absent; /* the log shows that there was no such table */
} Obstacle;

typedef struct Rewound
{
	Sketch *sketch; /* NULL if there is an obstacle */
	Obstacle obstacle;
	bool unchanged; /* no statement had to be undone */
} Rewound;

typedef enum Existence
{
	EXISTENCE_UNKNOWN,
	EXISTED,
	DID_NOT_EXIST
} Existence;

/* What becomes of a table, supposing that it exists at the place. */
typedef struct Fate
{
	TableName name; /* its last one */
	List *steps;	/* that alter or rename it */
	List *copies;	/* the steps that make another table like it */
	DdlStep *end;	/* where its trail ends; NULL if it reaches the present */
	Existence existence;
} Fate;

static inline DdlStep *
place_step(DdlLog *log, const Place *place)
{
	return place->step ? place->step
					   : ddl_log_place(log, &place->at, place->passed);
}

/* All of these need a log that has visited the place. */

/* names.c */
extern Fate trace_fate(DdlLog *log, TableName name, DdlStep *place);

/* The last step before the place that touches the name, or NULL. */
extern DdlStep *trace_previous_step(DdlLog *log, TableName name,
									const DdlStep *place);

/* By the DDL before the place alone. */
extern Existence trace_existence(DdlLog *log, TableName name,
								 const DdlStep *place);

/* The TableNames of the base tables that existed and that the filter wants. */
extern List *trace_tables(DdlLog *log, const Place *place,
						  bool (*wants)(void *arg, TableName name), void *arg);

/* rewind.c: from the present definition and the DDL after the place. */
extern Rewound trace_rewind(DdlLog *log, TableName name, const Place *place);

/* Reads the catalog for these TableNames, so that one scan serves them all. */
extern void trace_in_bulk(DdlLog *log, List *names);

/* replay.c: from an earlier CREATE TABLE; NULL if that is purged. */
extern TableDef *trace_replay(DdlLog *log, TableName name, const Place *place);

/* database.c: both give two NULLs if it cannot be known. */
extern CharsetSpec trace_database_charset(DdlLog *log, const char *database,
										  const Place *place);
extern CharsetSpec charset_set_by(Source *source, const DdlStep *step);

#endif

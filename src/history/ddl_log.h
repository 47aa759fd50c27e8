/*
 * ddl_log.h
 *		A cache of the DDL in one contiguous range of the log.
 *
 * Where a function takes the step "next", it means the point just before that
 * step, and NULL means the end of the range.
 */
#ifndef HISTORY_DDL_LOG_H
#define HISTORY_DDL_LOG_H

#include "history/step.h"

typedef struct DdlRange DdlRange;

/* One reader's handle on the process's cache.  Initialize it as {source}. */
typedef struct DdlLog
{
	Source *source;
	DdlRange *range;
	int scans; /* how often this reader has had to open the log */
} DdlLog;

/*
 * Makes the range include "at" and any transaction that starts there.  Call
 * this before the other functions.  It may free all steps; they only add steps.
 */
extern void ddl_log_visit(DdlLog *log, const Position *at);

/* Scans on to the end of the log.  Returns the first new step, or NULL. */
extern DdlStep *ddl_log_extend(DdlLog *log);

/*
 * Records that a definition is valid at the end of the range, until some step
 * touches its table.  If the catalog gives the same definition again, it needs
 * no further scan to verify it.
 */
extern void ddl_log_set_verified(DdlLog *log, const TableDef *table);
extern bool ddl_log_is_verified(DdlLog *log, const TableDef *table);

/* The first step at or after the position, or NULL. */
extern DdlStep *ddl_log_seek(DdlLog *log, const Position *at);

/* NULL at the end of the range. */
extern DdlStep *ddl_log_next(DdlLog *log, const DdlStep *step);

/*
 * The first step on the table from "first" on, the one after "step", and the
 * last one before "next"; or NULL.  step_index.h says which are on a table.
 */
extern DdlStep *ddl_log_first_on(DdlLog *log, TableName name,
								 const DdlStep *first);
extern DdlStep *ddl_log_next_on(DdlLog *log, TableName name,
								const DdlStep *step);
extern DdlStep *ddl_log_previous_on(DdlLog *log, TableName name,
									const DdlStep *next);

/* Like ddl_log_previous_on(), but scans older files until it finds a step. */
extern DdlStep *ddl_log_search_previous(DdlLog *log, TableName name,
										const DdlStep *next);

/* The same among the steps from "since" on, unless that is NULL. */
extern DdlStep *ddl_log_search_since(DdlLog *log, TableName name,
									 const DdlStep *next,
									 const Position *since);

/* Scans older files until the range reaches the position; for NULL, all. */
extern void ddl_log_reach_back(DdlLog *log, const Position *position);

/* Whether the range begins at or before the position, and ends before it. */
extern bool ddl_log_reaches(const DdlLog *log, const Position *position);
extern bool ddl_log_ends_before(const DdlLog *log, const Position *position);

/* Whether this step or any later one touches the name. */
extern bool ddl_log_touches(DdlLog *log, const DdlStep *step, TableName name);

/* Whether the step was on a temporary table of that name. */
extern bool ddl_log_is_temporary(DdlLog *log, const DdlStep *step);

#endif

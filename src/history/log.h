/*
 * log.h
 *		The DDL in a stretch of the log, scanned once and remembered.
 */
#ifndef HISTORY_LOG_H
#define HISTORY_LOG_H

#include "history/step.h"

typedef struct KnownDdl KnownDdl;

/* One reader's access to what the process has scanned.  Starts as {source}. */
typedef struct DdlLog
{
	Source *source;
	KnownDdl *known;
	int scans; /* how often this reader has had to open the log */
} DdlLog;

/*
 * Makes the stretch include the boundary "at", and any transaction that starts
 * there.  This may drop all steps; the other functions only add to them.
 */
extern void ddl_log_visit(DdlLog *log, const Position *at);

/* Scans on to the end of the log. */
extern void ddl_log_extend(DdlLog *log);

/*
 * Notes that a definition holds at the end of the stretch, for as long as no
 * step touches its table.  If the catalog gives the same one again, that saves
 * a scan to prove it.
 */
extern void ddl_log_vouch(DdlLog *log, const TableDef *table);
extern bool ddl_log_vouches(DdlLog *log, const TableDef *table);

/* Where the stretch ends. */
extern Position ddl_log_end(const DdlLog *log);

/*
 * A place in the stretch is the step after it, and NULL is its end.  With
 * "passed", the place is after the transaction that starts at "at".
 */
extern DdlStep *ddl_log_place(DdlLog *log, const Position *at, bool passed);
extern DdlStep *ddl_log_next(DdlLog *log, const DdlStep *step);

/* The step before a place, within the stretch. */
extern DdlStep *ddl_log_previous(DdlLog *log, const DdlStep *place);

/* The same, but scans older files for one; NULL if they have none. */
extern DdlStep *ddl_log_search_previous(DdlLog *log, const DdlStep *place);

/* Whether any step from this one on touches the name. */
extern bool ddl_log_touches(DdlLog *log, DdlStep *step, TableName name);

/* Whether the step was on a temporary table that hid one of that name. */
extern bool ddl_log_is_temporary(DdlLog *log, const DdlStep *step);

#endif

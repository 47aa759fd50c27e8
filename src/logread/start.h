/*
 * start.h
 *		Where reading begins, as a user says it.
 */
#ifndef LOGREAD_START_H
#define LOGREAD_START_H

#include "datatype/timestamp.h"
#include "fmgr.h"

#include "common/options.h"
#include "logread/boundary.h"

typedef enum StartKind
{
	START_UNSPECIFIED,
	START_INITIAL,
	START_EARLIEST,
	START_LATEST,
	START_POSITION,
	START_GTID_SET,
	START_TIME,
	START_STORED /* our own offset, known to be a boundary */
} StartKind;

typedef struct Start
{
	StartKind kind;
	SourceOffset offset;
	TimestampTz time;
	bool quiet; /* no NOTICE or WARNING about where reading begins */
} Start;

/* source_offset, startup_mode and their like, for functions and tables. */
extern const OptionSpec start_option_specs[];

/*
 * The start that validated options give.  It is an error if they give two.
 * Does not connect.
 */
extern Start start_from_options(List *options);

/*
 * The same from a function's validated options, and its arguments file, pos,
 * gtid_set and since, which begin at number "first".
 */
extern Start start_from_call(FunctionCallInfo fcinfo, int first, List *options);

/* A function's argument "until", checked against its start; NULL if null. */
extern const TimestampTz *until_from_call(FunctionCallInfo fcinfo, int argument,
										  const Start *start);

/* Raises an error if the call gave no start. */
extern void require_start_given(const Start *start);

/*
 * The boundary at which reading would begin, complete enough to store.
 * START_INITIAL and START_UNSPECIFIED give the end of the log.
 */
extern SourceOffset *start_resolve(LogSource *source, const Start *start);

/* The same boundary, in the form that cursor_open() takes. */
extern Boundary start_boundary(LogSource *source, const Start *start);

/* When a retained file was created. */
extern TimestampTz binlog_started_at(LogSource *source, const char *file);

/* How many files came before the oldest retained one, going by its number. */
extern uint64 purged_file_count(const RetainedLog *log);

/* Whether purged files may hold transactions from that time on. */
extern bool time_is_purged(LogSource *source, const RetainedLog *log,
						   TimestampTz time);

/* Raises the error for "what", which is older than the retained log. */
extern void raise_purged(LogSource *source, const RetainedLog *log,
						 const char *what) __attribute__((noreturn));

#endif

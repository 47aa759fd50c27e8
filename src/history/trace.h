/*
 * trace.h
 *		Works out what a table was at some point in the log.
 *
 * These functions use only the server's catalog and the DDL in the log, which
 * must have been visited at that point.  Results are in the current memory
 * context.
 */
#ifndef HISTORY_TRACE_H
#define HISTORY_TRACE_H

#include "history/ddl_log.h"
#include "history/history.h"
#include "history/schema_file.h"
#include "schema/rewind.h"

/*
 * The point just before "step", or if that is NULL, the position "at".  A step
 * has the position at which its transaction starts, so the point after that
 * transaction's steps is one byte further.
 */
typedef struct LogPoint
{
	const DdlStep *step;
	Position at;
} LogPoint;

/* Why a table could not be rewound. */
typedef struct Obstacle
{
	const char *blame; /* the statement in the way, or NULL */
	const char *reason;
	bool absent; /* the log shows that there was no such table */
} Obstacle;

typedef struct Rewound
{
	PartialTable *partial; /* NULL if there is an obstacle */
	Obstacle obstacle;
	bool unchanged; /* no statement had to be undone */
} Rewound;

typedef enum Existence
{
	EXISTENCE_UNKNOWN,
	EXISTED,
	DID_NOT_EXIST
} Existence;

/* The DDL on a table after some point, supposing that it existed there. */
typedef struct LaterDdl
{
	TableName name;		 /* the table's last name */
	List *steps;		 /* the DdlSteps that alter or rename it */
	List *copies;		 /* the DdlSteps that create another table LIKE it */
	const DdlStep *end;	 /* where we lose track of it, or NULL if nowhere */
	Existence existence; /* at the point, as far as the later DDL shows */
} LaterDdl;

/* The first step after the point, or NULL. */
static inline const DdlStep *
step_after(DdlLog *log, const LogPoint *point)
{
	return point->step ? point->step : ddl_log_seek(log, &point->at);
}

/* current.c */
extern TableDef *current_definition_quick(Source *source, TableName name);
extern TableDef *current_definition_if_readable(Source *source, TableName name);
extern char *current_table_field(Source *source, TableName name,
								 const char *field);
extern bool current_is_base_table(Source *source, TableName name);
extern List *current_tables(Source *source);
extern CharsetSpec current_database_charset(Source *source,
											const char *database);

/* files.c */
extern List *files_tables(DdlLog *log, const LogPoint *point, TableFilter wants,
						  void *arg);
extern List *files_last_tables(Source *source);
extern TableDef *files_last_definition(Source *source, TableName name);
extern const char *files_obstacle(Source *source, const Position *at);
extern void files_check_case(DdlLog *log, const DdlStep *step, TableName name,
							 const DdlStep *next);

/* names.c */
extern const SchemaFile *schema_file_before(DdlLog *log, const DdlStep *next);
extern LaterDdl trace_ddl_between(DdlLog *log, TableName name,
								  const DdlStep *first, const DdlStep *stop);
extern LaterDdl trace_later_ddl(DdlLog *log, TableName name,
								const DdlStep *first);
extern DdlStep *trace_previous_step(DdlLog *log, TableName name,
									const DdlStep *next,
									const SchemaFile **dumped);
extern Existence trace_existence(DdlLog *log, TableName name,
								 const DdlStep *next);
extern bool trace_table_existed(DdlLog *log, TableName name,
								const DdlStep *next, bool exists_now);
extern List *trace_tables(DdlLog *log, const LogPoint *point, TableFilter wants,
						  void *arg);

/* rewind.c */
extern Rewound trace_rewind(DdlLog *log, TableName name, const LogPoint *point);
extern void trace_in_bulk(DdlLog *log, List *names);

/* replay.c: returns NULL if the table's CREATE TABLE is not in the log. */
extern const TableDef *trace_replay(DdlLog *log, TableName name,
									const LogPoint *point);

/* database.c: returns an empty spec if the character set cannot be known. */
extern CharsetSpec trace_database_charset(DdlLog *log, const char *database,
										  const LogPoint *point);

#endif

/*
 * read_options.h
 *		The options of the functions that read changes, and of foreign tables.
 */
#ifndef FEED_READ_OPTIONS_H
#define FEED_READ_OPTIONS_H

#include "access/attnum.h"

#include "common/patterns.h"
#include "logread/start.h"

typedef enum Metadata
{
	METADATA_OP,
	METADATA_FILE,
	METADATA_POS,
	METADATA_SEQ,
	METADATA_NEXT_POS,
	METADATA_GTID,
	METADATA_COMMIT_TIME,
	METADATA_DATABASE_NAME,
	METADATA_TABLE_NAME,
	METADATA_NONE /* a column of the MySQL table */
} Metadata;

extern const char *const metadata_names[];
extern Oid metadata_type(Metadata metadata);

typedef struct ForeignTableOptions
{
	List *options; /* checked */
	Patterns *tables;
	Start start;
	const char *slot;
	int wait_ms;
} ForeignTableOptions;

typedef struct ColumnOptions
{
	Metadata metadata;
	const char *name; /* in MySQL, as UTF-8 */
} ColumnOptions;

/* The checked list for the "options" argument of a function. */
extern List *function_options(Jsonb *object);

/* The same for a function that reads a slot, and so takes no start. */
extern List *slot_read_options(Jsonb *object);

/* Those that still mean the same once the reader has left its start. */
extern List *lasting_options(List *options);

/* Checks those of IMPORT FOREIGN SCHEMA, which has some of its own. */
extern List *import_options(List *options, const OptionSpec *own);

extern ForeignTableOptions *foreign_table_options(Oid relid);
extern ColumnOptions foreign_column_options(Oid relid, AttrNumber attnum);

extern bool invalid_values_are_errors(List *options);
extern bool statement_writes_are_errors(List *options);

/* A function's argument that must not be null. */
extern char *required_text_argument(FunctionCallInfo fcinfo, int number,
									const char *name);

extern int wait_milliseconds(const Interval *wait);

#endif

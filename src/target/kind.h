/*
 * kind.h
 *		The kind of a target: how it keeps the rows of a source table.
 */
#ifndef TARGET_KIND_H
#define TARGET_KIND_H

#include "catalog/subscription.h"
#include "catalog/table_options.h"

#define DELETED_AT_COLUMN "_deleted_at"

/* SQL: the records of a journal after which no earlier one counts. */
#define VOIDING_RECORDS "_op IN ('truncate', 'rekey')"

/* The columns that we write besides the source's.  A journal has _id too. */
typedef enum AddedColumn
{
	ADDED_ORIGIN,
	ADDED_DELETED_AT,
	ADDED_OP,
	ADDED_COMMIT_TIME,
	ADDED_FILE,
	ADDED_POS,
	ADDED_SEQ,
	ADDED_FOUND_BY,
	ADDED_COLUMNS
} AddedColumn;

typedef struct TargetKind
{
	bool is_plain;		  /* it holds the table's live rows, and no others */
	bool is_shared;		  /* it holds the rows of other shards too */
	bool is_journal;	  /* each change appends a record: mode "history" */
	bool soft_deletes;	  /* a deleted row stays, with the time */
	bool keeps_past_rows; /* in either of those two ways */
	bool keeps_dropped;	  /* it keeps the columns and tables that are dropped */

	const char *added[ADDED_COLUMNS]; /* their names; NULL if it lacks one */
	const char *origin; /* the value of ADDED_ORIGIN in this table's rows */
	const char *scope;	/* SQL: row "t" is this table's, and not soft-deleted */
} TargetKind;

/* In the current memory context. */
extern TargetKind target_kind(const Subscription *subscription,
							  const TableOptions *options, TableName name);

/* Appends "_" to a source column's local name if a journal needs that name. */
extern const char *kind_column_name(const TargetKind *kind, const char *name);

/* SQL: the row is this table's, even if it is soft-deleted. */
extern const char *kind_origin_sql(const TargetKind *kind);

extern Oid added_column_type(AddedColumn column);

#endif

/*
 * table_state.h
 *		What a subscription stores about each of its tables.
 */
#ifndef CATALOG_TABLE_STATE_H
#define CATALOG_TABLE_STATE_H

#include "nodes/pg_list.h"

#include "schema/table.h"

/* target/copy_state.c describes these, and alone moves a table between them. */
typedef enum CopyState
{
	COPY_PENDING,
	COPY_STARTING,
	COPY_BETWEEN_CHUNKS,
	COPY_READING,
	COPY_IN_WINDOW,
	COPY_LOADING,
	COPY_DONE,
	COPY_SET_ASIDE,
	COPY_UNSUPPORTED
} CopyState;

/* All that is known of one table's copy. */
typedef struct TableCopy
{
	CopyState state;
	bool again;		  /* the target has rows, which the copy will replace */
	List *resume_key; /* the last key copied, as KeyRange.after */
	const char *staging_table; /* in schema mysql_cdc */
	int64 last_record; /* a journal's highest _id when the copy started */
	int64 completed;
	int64 rows_copied;
	int64 rows_estimated; /* -1 if unknown */
	const char *error;	  /* why it is set aside, or unsupported */
	const char *reason; /* for the latest copy or comparison after the first */

	/* The rest is not stored. */
	bool in_doubt; /* a comparison is owed; stored as a copy that is pending */
	bool key_is_secret; /* so resume_key is not stored either */
	bool comparing;		/* this copy counts only if it finds a difference */
	uint64 rows_merged; /* written to the target by set-based statements */
	struct Tombstones *tombstones; /* from the low watermark to the last row */
	bool stream_inserted; /* the stream has added rows that a chunk may bring */
	int64 chunk_rows;
	int refusals; /* reads in a row that the source refused */
	int discards; /* chunks in a row that changes made useless */
	int starts;	  /* from the first row */
} TableCopy;

typedef struct TableState
{
	TableName name;
	const char *target_schema;
	const char *target_table;
	Oid target_oid;		   /* InvalidOid to find it by name, or create it */
	const TableDef *shape; /* the definition that the target is shaped for */
	List *column_aliases;  /* source name, local name, and so on in pairs */
	bool attached_as_is; /* it began without a copy, and may lack older rows */

	TableCopy copy;
	int64 conflicts;
	int64 replaced_values;
	int64 rejected_rows;
	struct HTAB *rejected_identities; /* see write/rejected.c; not stored */

	/* Unix microseconds, which table_state_delete() saves for a new name. */
	int64 stale_since;
} TableState;

/* The TableNames of a subscription's tables. */
extern List *table_state_names(const char *subscription);

/* Those that reshape/hex_text.c has yet to look at. */
extern List *table_state_names_with_hex(const char *subscription);
extern void table_state_note_no_hex(const char *subscription, TableName name);

/* NULL if the subscription has no such table. */
extern TableState *table_state_load(const char *subscription, TableName name);
extern void table_state_store(const char *subscription,
							  const TableState *state);

/*
 * Stores only the fields from "copy" on.  A second copy, and a table that is
 * set aside, are recorded as events.
 */
extern void table_state_store_progress(const char *subscription,
									   const TableState *state);

/* Drops its staging table and its rejected rows too. */
extern void table_state_delete(const char *subscription, TableState *state);

extern void table_state_delete_all(const char *subscription);

/* After a restore: the TableStates whose targets had rows and now have none. */
extern List *table_state_without_rows(const char *subscription);

/* After a restore: stores the OIDs that the targets have in this database. */
extern void table_state_relocate_all(const char *subscription);

/* The TableStates of every other source table with the same target. */
extern List *table_state_siblings(const char *subscription,
								  const TableState *state);

/* Those of them that have this source name, in whichever subscription. */
extern List *table_state_siblings_named(const char *subscription,
										const TableState *state,
										TableName name);

/* Those whose source database has the name of this table's. */
extern List *table_state_siblings_in_database(const char *subscription,
											  const TableState *state);

/* Whether there are at least that many. */
extern bool table_state_has_siblings(const char *subscription,
									 const TableState *state, int count);

/* The different lists of column aliases that they have. */
extern List *table_state_sibling_aliases(const char *subscription,
										 const TableState *state);

/* The table that shards with this target name write to, or InvalidOid. */
extern Oid table_state_shared_target(const TableState *state);

/* Tells those siblings that a column of their target has a new name. */
extern void table_state_alias_column(const char *subscription,
									 const TableState *state,
									 const char *old_name,
									 const char *new_name);

/* Whether the relation is the target of any subscription. */
extern bool table_state_is_target(Oid relid);

extern List *table_state_aliases(const char *subscription, TableName name);

/* InvalidOid if it has none. */
extern Oid table_state_staging(const TableState *state);
extern void table_state_drop_staging(TableState *state);

#endif

/*
 * table_state.h
 *		What a subscription stores about each of its tables.
 */
#ifndef CATALOG_TABLE_STATE_H
#define CATALOG_TABLE_STATE_H

#include "nodes/pg_list.h"

#include "schema/table.h"

typedef enum TablePhase
{
	PHASE_COPYING,	 /* into the target, which was empty */
	PHASE_RECOPYING, /* into a staging table, while the target stands still */
	PHASE_STREAMING,
	PHASE_SET_ASIDE
} TablePhase;

typedef struct TableState
{
	TableName name;
	const char *target_schema;
	const char *target_table;
	Oid target_oid;		   /* InvalidOid to find it by name, or create it */
	const TableDef *shape; /* the definition that the target is shaped for */
	List *column_aliases;  /* source name, local name, and so on in pairs */

	TablePhase phase;
	bool copy_started;
	List *copy_key;			   /* as KeyRange.after */
	const char *staging_table; /* in schema mysql_cdc */
	int64 copies;
	int64 rows_copied;
	int64 rows_estimated; /* -1 if unknown */
	int64 conflicts;
	int64 replaced_values;
} TableState;

/* The TableNames of a subscription's tables. */
extern List *table_state_names(const char *subscription);

/* NULL if the subscription has no such table. */
extern TableState *table_state_load(const char *subscription, TableName name);
extern void table_state_store(const char *subscription,
							  const TableState *state);

/* Stores only the fields from "phase" on. */
extern void table_state_store_progress(const char *subscription,
									   const TableState *state);
extern void table_state_set_aside(const char *subscription, TableName name,
								  const char *error);

/* Drops its staging table too. */
extern void table_state_delete(const char *subscription,
							   const TableState *state);

extern void table_state_delete_all(const char *subscription);

/* Before a stopped subscription runs again, perhaps in another database. */
extern void table_state_relocate_all(const char *subscription);

/* Forgets the progress of a copy and asks for a new one, without storing. */
extern void table_state_request_copy(TableState *state);

/* The TableStates of every other source table with the same target. */
extern List *table_state_siblings(const char *subscription,
								  const TableState *state);

/* Tells those siblings that a column of their target has a new name. */
extern void table_state_alias_column(const char *subscription,
									 const TableState *state,
									 const char *old_name,
									 const char *new_name);

extern List *table_state_aliases(const char *subscription, TableName name);

/* InvalidOid if it has none. */
extern Oid table_state_staging(const TableState *state);
extern void table_state_drop_staging(TableState *state);

#endif

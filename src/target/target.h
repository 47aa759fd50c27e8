/*
 * target.h
 *		The local table of a source table: finding, making and emptying it.
 */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "target/layout.h"

typedef struct Target
{
	Oid relid;
	Oid owner;
	const char *name; /* qualified and quoted */
} Target;

extern Target target_describe(Oid relid);

/* Locks the table's target for writing, and checks that we may write it. */
extern Target target_lock(Sync *sync, SyncTable *table);

/* Sets the name of the target that a new table would get. */
extern void target_choose_name(Sync *sync, SyncTable *table);

/* Raises if a first copy would have to empty an existing table. */
extern void target_check_vacant(Sync *sync, SyncTable *table);

typedef enum Attachment
{
	ATTACH_TO_COPY,	 /* the source has rows that we have not seen */
	ATTACH_AS_EMPTY, /* the source has just been created */
	ATTACH_AS_IS	 /* the user vouches for whatever the target holds */
} Attachment;

/* Adds a table to the subscription, creating its target unless it exists. */
extern SyncTable *target_attach(Sync *sync, TableName name, const TableDef *def,
								Attachment how);

/* Finds by name, or creates, the target of a table that has lost it. */
extern void target_reattach(Sync *sync, SyncTable *table);

/* Takes a table out of the subscription, because the source has dropped it. */
extern void target_drop(Sync *sync, SyncTable *table);

/* Gives the target of "from" the name that "to" has chosen. */
extern void target_rename(Sync *sync, SyncTable *from, SyncTable *to);

/* The value of a shard's origin column. */
extern char *target_origin(Sync *sync, const SyncTable *table);

/* The condition for the live rows of this source table in a target "t". */
extern char *target_scope(Sync *sync, const SyncTable *table);

/* Deletes those rows, or marks them as deleted. */
extern void target_empty(Sync *sync, SyncTable *table);

/* Deletes those for which the condition also holds, or marks them. */
extern void target_delete_where(Sync *sync, SyncTable *table,
								const char *condition);

#endif

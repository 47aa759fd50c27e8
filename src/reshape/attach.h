/*
 * attach.h
 *		Giving a source table a target, and taking it away.
 */
#ifndef RESHAPE_ATTACH_H
#define RESHAPE_ATTACH_H

#include "target/target.h"

typedef enum Attachment
{
	ATTACH_TO_COPY,	 /* the source has rows that we have not seen */
	ATTACH_AS_EMPTY, /* the source table has just been created */
	ATTACH_AS_IS /* the user gave a start, so the target's rows are trusted */
} Attachment;

/* Sets the name that the options give the table's target. */
extern void target_choose_name(SyncTable *table);

/* Raises if the target would have to be created, against create_tables. */
extern void target_check_exists(SyncTable *table);

/* Raises if a subscription has another table with that target. */
extern void target_check_unshared(SyncTable *table);

/* Raises if a first copy would have to empty an existing table. */
extern void target_check_vacant(SyncTable *table);

/* The same, but keeps no locks, which would not suffice for all tables. */
extern void target_check_vacant_briefly(SyncTable *table);

/* Adds a table to the subscription, creating its target unless it exists. */
extern SyncTable *target_attach(TableSet *tables, TableName name,
								const TableDef *def, Attachment how);

/* Finds by name, or creates, the target of a table that has lost it. */
extern void target_reattach(SyncTable *table);

/* Takes a table out of the subscription, because the source has dropped it. */
extern void target_drop(SyncTable *table);

/* Renames the target to the name that has since been chosen for it. */
extern void target_rename(SyncTable *table);

#endif

/*
 * inherit.h
 *		Keeping table options with their table, whatever DDL does to it.
 */
#ifndef RESHAPE_INHERIT_H
#define RESHAPE_INHERIT_H

#include "schema/change.h"
#include "target/table_set.h"

/* Each is called before the change is applied, with the writers closed. */
extern void options_follow_create(TableSet *tables, TableName name,
								  TableName model);
extern void options_follow_renames(TableSet *tables, List *changes);

/*
 * The same for any other change.  Says whether the filter now reads other
 * values, so that a copy is needed.
 */
extern bool options_follow_change(TableSet *tables, const TableChange *change);

/* These come after a table has been renamed away from the name, or dropped. */
extern void options_vacate_name(TableSet *tables, TableName name);
extern void options_follow_drop(TableSet *tables, TableName name);

/* Whether a table of that definition could be "gone" under a new name. */
extern bool options_may_be_lost(const SyncTable *gone, const TableDef *def);

#endif

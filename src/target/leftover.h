/*
 * leftover.h
 *		Moving what was kept out of the way of what the source makes anew.
 */
#ifndef TARGET_LEFTOVER_H
#define TARGET_LEFTOVER_H

#include "target/target.h"

/* Each ends up under a free name like "name_dropped". */
extern void move_table_aside(Target target);
extern void move_column_aside(Target target, const char *name);
extern void move_deleted_rows_aside(Target target);

/* Whether one of those functions could have made that name from the original.
 */
extern bool is_leftover_name(const char *name, const char *original);

/*
 * Renames an index of another target if it has the name chosen for this table's
 * target.  In PostgreSQL tables and indexes share one namespace.
 */
extern void move_index_aside(const SyncTable *table);

#endif

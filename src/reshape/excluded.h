/*
 * excluded.h
 *		Removing what was stored of a column before it was excluded.
 */
#ifndef RESHAPE_EXCLUDED_H
#define RESHAPE_EXCLUDED_H

#include "target/target.h"

/* Removes what the target still holds of columns that are now excluded. */
extern void drop_excluded_columns(SyncTable *table);

/*
 * The same for the kept targets, which no copy will visit.  It goes by the
 * exclusions that are new since the table_options "before".
 */
extern void drop_excluded_from_kept(TableSet *tables, List *before);

#endif

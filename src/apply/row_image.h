/*
 * row_image.h
 *		A source row as JSON, for when it cannot be had in the target's types.
 */
#ifndef APPLY_ROW_IMAGE_H
#define APPLY_ROW_IMAGE_H

#include "target/layout.h"

/*
 * The values are those of changes(), under the local names.  A column that is
 * excluded or transformed is left out.  The map is NULL for a row of a copy.
 * Returns NULL for NULL cells.
 */
extern char *row_image_json(SyncTable *table, const TableDef *def,
							const TableMap *map, const Cell *cells);

/* A digest of the replica identity in that, for write/rejected.h. */
extern char *row_image_identity(SyncTable *table, const TableDef *def,
								const TableMap *map, const Cell *cells);

#endif

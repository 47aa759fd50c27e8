/*
 * compressed.h
 *		MariaDB's compressed columns and events.
 */
#ifndef BINLOG_COMPRESSED_H
#define BINLOG_COMPRESSED_H

#include "base/arena.h"
#include "base/cell.h"
#include "binlog/table_map.h"

/* The most that either may expand to: what PostgreSQL allocates at once. */
#define COMPRESSED_MAX_SIZE 0x3fffff00

/*
 * The value of a CELL_VALUE whose column is "compressed".  It lies in the arena
 * or, where the server found nothing to gain, still in the cell's bytes.
 */
extern bool column_decompress(const LoggedColumn *column, const Cell *cell,
							  Arena arena, Cell *value, Failure *failure);

/* Replaces the rest of an event's body with its expansion, in the arena. */
extern bool event_decompress(Reader *rest, Arena arena, Failure *failure);

#endif

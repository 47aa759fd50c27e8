/*
 * table_map.h
 *		The event that says how a table's row images are laid out.
 */
#ifndef BINLOG_TABLE_MAP_H
#define BINLOG_TABLE_MAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct LoggedColumn LoggedColumn;
typedef struct TableMap TableMap;

#endif

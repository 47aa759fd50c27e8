/*
 * table_metadata.h
 *		What binlog_row_metadata adds to the end of a table map.
 */
#ifndef BINLOG_TABLE_METADATA_H
#define BINLOG_TABLE_METADATA_H

#include "binlog/table_map.h"

/* Adds it to a map that has its columns' types.  False if it is damaged. */
extern bool table_metadata_read(Reader *body, const LogFormat *format,
								Arena arena, TableMap *map);

#endif

/*
 * statistics.h
 *		What the source's information_schema.tables says of a table.
 */
#ifndef SNAPSHOT_STATISTICS_H
#define SNAPSHOT_STATISTICS_H

#include "client/source.h"
#include "schema/table.h"

/* Of several tables in one round trip; -1 where the source has no estimate. */
extern void tables_estimated_rows(Source *source, const TableName *names,
								  int count, int64 *rows);

/* Of its rows, without the indexes; 0 if the source has no estimate. */
extern uint64 table_estimated_bytes(Source *source, TableName name);

/* 0 if the table has no AUTO_INCREMENT column. */
extern uint64 table_next_auto_increment(Source *source, TableName name);

/* Such as "BASE TABLE" or "SEQUENCE"; NULL if the source shows none. */
extern char *table_present_type(Source *source, TableName name);

#endif

/*
 * source.h
 *		Whether the source has stopped writing.
 */
#ifndef CUTOVER_SOURCE_H
#define CUTOVER_SOURCE_H

#include "target/table_set.h"

typedef enum LaterWrite
{
	LATER_WRITE_NONE,
	LATER_WRITE_FOUND,
	LATER_WRITE_UNKNOWN /* the time ran out */
} LaterWrite;

/*
 * Reads the log from the subscription's offset, up to the first transaction
 * that changes one of its tables.  The deadline may be DT_NOEND.
 */
extern LaterWrite find_later_write(TableSet *tables, TimestampTz deadline,
								   Position *found);

#endif

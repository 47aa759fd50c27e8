/*
 * equal_values.h
 *		The values of a local column that MySQL's collation takes for equal.
 */
#ifndef CASCADE_EQUAL_VALUES_H
#define CASCADE_EQUAL_VALUES_H

#include "write/writer.h"

typedef struct EqualValues EqualValues;

/*
 * Reads a column once, and from then on observes the table's new rows.  NULL if
 * the column is no string.  Lives in the current memory context.
 */
extern EqualValues *equal_values_collect(Writer *writer, int i);

/* For a text value that is written other than through the table's writer. */
extern void equal_values_note(SyncTable *table, AttrNumber attribute,
							  Datum value);

/* A text array of the value, and each other in the column that equals it. */
extern Datum equal_values_of(EqualValues *values, Writer *writer, Datum datum);

#endif

/*
 * equal_values.h
 *		The values of a local column that MySQL's collation takes for equal.
 */
#ifndef CASCADE_EQUAL_VALUES_H
#define CASCADE_EQUAL_VALUES_H

#include "write/writer.h"

typedef struct Spellings Spellings;

/* Whether different strings of the column can be equal on the source. */
extern bool has_spellings(const TableColumn *column, PgType type);

/*
 * Reads the column once, and from then on is told of new rows through
 * table->spellings.  Lives in the current memory context.
 */
extern Spellings *spellings_collect(Writer *writer, const TableColumn *column,
									AttrNumber attribute);

/* For writer->row. */
extern void spellings_note_row(Writer *writer);
extern void spellings_note_value(SyncTable *table, AttrNumber attribute,
								 const char *value);

/* The value, and each other string in the column that equals it. */
extern List *spellings_of(Spellings *spellings, const char *value);

extern void spellings_forget_all(Sync *sync);

#endif

/*
 * journal.h
 *		Journals: the append-only targets of the mode "history".
 */
#ifndef WRITE_JOURNAL_H
#define WRITE_JOURNAL_H

#include "write/edit.h"

/* What a record says besides its row. */
typedef struct JournalStamp
{
	const char *op;
	TimestampTz time;
	const Position *position;
	int64 seq;
} JournalStamp;

/* The caller acts as the table's owner. */
extern void journal_edit(Writer *writer, const Edit *edit, int64 seq);
extern void journal_append(Writer *writer, RowValue *values,
						   const JournalStamp *stamp);

/* Records that all rows before this one are void. */
extern void journal_truncate(WriterSet *writers, SyncTable *table,
							 TimestampTz time, const Position *position,
							 int64 seq);

#endif

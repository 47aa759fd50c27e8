/*
 * journal.h
 *		Journals: the append-only targets of the mode "history".
 */
#ifndef WRITE_JOURNAL_H
#define WRITE_JOURNAL_H

#include "write/edit.h"

/* The caller acts as the table's owner. */
extern void journal_edit(Writer *writer, const Edit *edit);

/* Adds a row that a first copy has read, unless the stream has changed it. */
extern void journal_load(Writer *writer, RowValue *values, const Stamp *stamp);

#endif

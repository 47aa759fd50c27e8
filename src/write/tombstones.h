/*
 * tombstones.h
 *		The rows that the stream has deleted while a chunk was open.
 */
#ifndef WRITE_TOMBSTONES_H
#define WRITE_TOMBSTONES_H

#include "write/writer.h"

typedef struct Tombstones Tombstones;

/* Lives in the current memory context. */
extern Tombstones *tombstones_create(void);

/* Keeps the table's open chunk, if it has one, from bringing this row back. */
extern void tombstone_add(const Writer *writer, const RowValue *identity);

/*
 * Whether a row of the chunk has a tombstone.  Without a key, a tombstone
 * stands for just one of the equal rows, so this uses it up.
 */
extern bool tombstone_consume(const Writer *writer, const RowValue *identity);

/* Whether a row without a key was deleted that the chunk never brought. */
extern bool tombstones_are_left(const Tombstones *tombstones);

#endif

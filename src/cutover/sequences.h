/*
 * sequences.h
 *		The sequence that numbers a local column.
 */
#ifndef CUTOVER_SEQUENCES_H
#define CUTOVER_SEQUENCES_H

#include "target/target.h"

/* The one behind the column's default, or else the one that it owns, if any. */
extern Oid column_sequence(Target target, const Attribute *column);

#endif

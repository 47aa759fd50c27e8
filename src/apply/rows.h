/*
 * rows.h
 *		Applying the stream's row changes.
 */
#ifndef APPLY_ROWS_H
#define APPLY_ROWS_H

#include "apply/applier.h"

/*
 * The change may be held back until writers_flush().  Says whether it was one
 * of a subscribed table.
 */
extern bool apply_row(Applier *applier, const Change *change);

/*
 * For reject_change.c.  The first only writes the change to its target; a row
 * that was rejected may be missing there, or be an older version.  The second
 * returns the local_identity() of an image of the change's table.
 */
extern void apply_to_target(Applier *applier, const Change *change,
							bool was_rejected);
extern char *apply_identity(Applier *applier, const Change *change,
							const Cell *image);

/*
 * The stream's needs_rows.  Rows that a copy will bring need no decoding, and
 * so no definition, which the log may be unable to tell.
 */
extern bool apply_needs_rows(void *arg, TableName name);

/* Puts the table in doubt, unless the gap is in an excluded column. */
extern void apply_gap(Applier *applier, const Gap *gap);

#endif

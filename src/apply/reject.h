/*
 * reject.h
 *		Going on after a row that does not fit, in the stream and in a copy.
 */
#ifndef APPLY_REJECT_H
#define APPLY_REJECT_H

#include "apply/applier.h"

/* Whether the table's rows must be offered to these functions. */
static inline bool
may_reject(const Applier *applier, const SyncTable *table)
{
	return table->state.rejected_rows > 0 ||
		   (applier->writers->row_at_a_time &&
			applier->tables->subscription->reject_failed_rows);
}

/*
 * Writes or rejects the change.  Returns false, with nothing done, if it can be
 * written like any other.
 */
extern bool reject_or_apply(Applier *applier, SyncTable *table,
							const Change *change);

/* Does the work of load_rows(). */
extern bool reject_or_load(Applier *applier, SyncTable *table,
						   const TableDef *def, Connection *reader,
						   TimestampTz deadline, int64 max_rows);

#endif

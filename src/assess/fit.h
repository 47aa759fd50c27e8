/*
 * fit.h
 *		Whether a source table fits the target that it would get.
 */
#ifndef ASSESS_FIT_H
#define ASSESS_FIT_H

#include "assess/report.h"
#include "cutover/action.h"
#include "write/writer.h"

/*
 * Reports every mismatch.  Returns the table as a cutover would find it, less
 * the columns that do not fit; or NULL if it could not be taken up at all.
 */
extern CutTable *assess_fit(Report *report, WriterSet *writers,
							SyncTable *table);

#endif

/*
 * check.h
 *		The background check of one table.
 */
#ifndef VERIFY_CHECK_H
#define VERIFY_CHECK_H

#include "verify/session.h"

/*
 * Goes on with the table's check until it is complete, or has to be put off, or
 * can be left at the deadline without a loss.
 */
extern void check_table(CompareSession *session, SyncTable *table,
						TimestampTz deadline);

#endif

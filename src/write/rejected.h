/*
 * rejected.h
 *		The source rows that a target has refused, under on_error "reject_row".
 */
#ifndef WRITE_REJECTED_H
#define WRITE_REJECTED_H

#include "catalog/rejections.h"
#include "write/writer.h"

/* Whether it is of the kind that the values of a single row cause. */
extern bool error_is_of_row(const ErrorData *error);

/*
 * Runs "work", which writes to that table, in a subtransaction.  Returns NULL,
 * or its error if leaving a row out would avoid it.  Any other is raised.
 * "writers" are closed before and after; NULL if "work" opens none.
 */
extern ErrorData *attempt_write(SyncTable *table, WriterSet *writers,
								void (*work)(void *arg), void *arg);

/*
 * A digest of a row's replica identity.  The caller acts as the table's owner.
 */
extern char *local_identity(const Binding *binding, const RowValue *values);

/* For a row whose identity cannot be converted, from any text that tells it. */
extern char *source_identity(const char *text);

/* Completes the rejection from the error, and stores it. */
extern void rejected_add(SyncTable *table, Rejection *rejection,
						 const ErrorData *error);

extern bool rejected_has(SyncTable *table, const char *identity);

/* Forgets one row with that identity, and says whether there was any. */
extern bool rejected_take(SyncTable *table, const char *identity);
extern void rejected_clear(SyncTable *table);

#endif

/*
 * attempt.h
 *		Work that may fail without failing the transaction.
 */
#ifndef COMMON_ATTEMPT_H
#define COMMON_ATTEMPT_H

/*
 * Runs "work" in a subtransaction, which is kept if it returns true.  Returns
 * its error, or NULL.  A query cancel is not caught.
 */
extern ErrorData *attempt_work(bool (*work)(void *arg), void *arg);

/* Whether a local error of that code may pass by itself. */
extern bool error_is_transient(int sqlstate);

#endif

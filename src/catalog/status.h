/*
 * status.h
 *		What the status views say of a subscription, for messages.
 */
#ifndef CATALOG_STATUS_H
#define CATALOG_STATUS_H

typedef struct SyncStatus
{
	const char *state;
	const char *last_error;		 /* or NULL */
	const char *blocked_by;		 /* a list of process IDs, or NULL */
	const char *first_set_aside; /* a table's name, or NULL */
	const char *percent_copied;
	const char *position;
} SyncStatus;

/* NULL if there is no such subscription.  Does not ask the source. */
extern SyncStatus *sync_status(const char *subscription);

#endif

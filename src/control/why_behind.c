/*
 * why_behind.c
 *		Telling a session what its wait for a subscription has been held up by.
 */
#include "postgres.h"

#include "catalog/cutovers.h"
#include "catalog/status.h"
#include "common/glue.h"
#include "control/why_behind.h"

typedef struct Cause
{
	const char *detail;
	const char *hint;
} Cause;

/* The first that applies, starting with those that waiting cannot end. */
static Cause
find_cause(const char *name, const SyncStatus *status, const Position *end)
{
	if (strcmp(status->state, "stopped") == 0 &&
		subscription_cut_over_at(name) != NULL)
		return (Cause){"It has been cut over, and applies nothing more.", NULL};
	if (strcmp(status->state, "paused") == 0 ||
		strcmp(status->state, "stopped") == 0)
		return (Cause){psprintf("It is %s.", status->state),
					   "Use mysql_cdc.resume_subscription()."};
	if (strcmp(status->state, "error") == 0)
		return (Cause){
			psprintf("It has stopped on an error: %s", status->last_error),
			NULL};
	if (status->first_set_aside != NULL)
		return (Cause){
			psprintf("Table %s has been set aside.", status->first_set_aside),
			"Its last_error in mysql_cdc.table_status tells why.  Bring it back with mysql_cdc.resync_table(), or use mysql_cdc.remove_tables()."};
	if (status->blocked_by != NULL)
		return (Cause){
			psprintf("Its worker is waiting for the locks of process %s.",
					 status->blocked_by),
			"End the transaction that holds them."};
	if (status->last_error != NULL)
		return (Cause){
			psprintf("It is retrying after an error: %s", status->last_error),
			NULL};
	if (strcmp(status->state, "copying") == 0)
		return (Cause){
			psprintf("It is still copying, and %s%% done.",
					 status->percent_copied),
			"Wait with a longer timeout.  mysql_cdc.table_status shows the progress."};
	return (Cause){
		psprintf("It has applied the log up to %s, and the source was at %s.",
				 status->position, position_label(end)),
		"Wait with a longer timeout."};
}

void
report_why_behind(const char *subscription, const Position *end)
{
	SyncStatus *status = sync_status(subscription);
	Cause cause = status ? find_cause(subscription, status, end)
						 : (Cause){"It has been dropped.", NULL};

	ereport(NOTICE, errmsg("subscription \"%s\" is not in sync", subscription),
			errdetail_internal("%s", cause.detail),
			cause.hint ? errhint("%s", cause.hint) : 0);
}

/*
 * cutovers.c
 *		Whether a subscription has been cut over.
 *
 * This is read anew each time: a repair may have begun before the cutover that
 * it then has to wait for.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/cutovers.h"

void
subscription_note_cutover(const char *name)
{
	catalog_run(
		"UPDATE mysql_cdc.subscriptions SET cut_over_at = clock_timestamp() WHERE name = $1",
		1, name);
}

char *
subscription_cut_over_at(const char *name)
{
	char **row = catalog_row(
		"SELECT date_trunc('second', cut_over_at) FROM mysql_cdc.subscriptions WHERE name = $1",
		1, name);

	return row ? row[0] : NULL;
}

bool
subscription_has_ended(const Subscription *subscription)
{
	return subscription->activation == ACTIVATION_STOPPED &&
		   subscription_cut_over_at(subscription->name) != NULL;
}

void
refuse_after_cutover(const char *name, const char *deed)
{
	char *time = subscription_cut_over_at(name);

	if (time != NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s subscription \"%s\", which was cut over at %s",
				   deed, name, time),
			errdetail(
				"The source's rows would replace what the application has written here since."),
			errhint("If those writes may be lost, add force => true."));
}

void
refuse_if_ended(const Subscription *subscription, const char *deed)
{
	if (subscription_has_ended(subscription))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot %s, since subscription \"%s\" has been cut over",
				   deed, subscription->name),
			errdetail("Its tables are the application's now."),
			errhint(
				"To follow the source again, first use mysql_cdc.resume_subscription() with force => true."));
}

bool
is_target_elsewhere(const char *name, Oid relid)
{
	return catalog_row(
			   "SELECT true FROM mysql_cdc.subscription_tables JOIN mysql_cdc.subscriptions s ON s.name = subscription "
			   "WHERE target_oid = $2 AND s.name <> $1 AND cut_over_at IS NULL LIMIT 1",
			   2, name, int64_text(relid)) != NULL;
}

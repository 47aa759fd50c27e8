/*
 * gtid_filter.c
 *		Reading everything that is not in a GTID set.
 *
 * A MySQL set names each of its transactions.  A MariaDB set names only the
 * last of each domain, and outside gtid_strict_mode their numbers need not
 * rise.  So there a domain is left out until that very transaction has passed.
 */
#include "postgres.h"

#include "common/glue.h"
#include "logread/gtid_filter.h"

static const Gtid *
last_of_domain(const GtidSet *set, uint32 domain)
{
	int count;
	const Gtid *last = gtid_set_domains(set, &count);

	for (int i = 0; i < count; i++)
		if (last[i].domain == domain)
			return &last[i];
	return NULL;
}

static bool
is_last_of_domain(const GtidSet *set, const Gtid *gtid)
{
	const Gtid *last = last_of_domain(set, gtid->domain);

	return last != NULL && last->server_id == gtid->server_id &&
		   last->number == gtid->number;
}

/* Whether MariaDB's state, the last GTID of each server, includes this one. */
static bool
state_has(LogSource *source, const char *state, const Gtid *gtid)
{
	char *rest = pstrdup(state);
	char *entry;

	while ((entry = strsep(&rest, ",")) != NULL)
	{
		const Gtid *last =
			last_of_domain(gtids_from_text(source, entry), gtid->domain);

		if (last != NULL && last->server_id == gtid->server_id &&
			last->number >= gtid->number)
			return true;
	}
	return false;
}

bool
server_has_gtids(LogSource *source, const GtidSet *set)
{
	const Gtid *last;
	const char *state;
	int count;

	if (!log_writer(source).is_mariadb)
		return gtid_set_is_subset(set, log_gtids(source, GTIDS_COMMITTED));

	state = source->methods->gtids(source, GTIDS_PER_SERVER);
	last = gtid_set_domains(set, &count);
	for (int i = 0; i < count; i++)
		if (!state_has(source, state, &last[i]))
			return false;
	return true;
}

/* On MariaDB: whether the set's GTID for this domain is still to come. */
static bool
domain_excludes(const Boundary *boundary, const Gtid *gtid)
{
	const Gtid *awaited = last_of_domain(boundary->done, gtid->domain);
	char text[GTID_TEXT_SIZE];

	if (awaited == NULL || is_last_of_domain(boundary->logged, awaited))
		return false;
	if (gtid->server_id != awaited->server_id ||
		gtid->number <= awaited->number)
		return true;

	gtid_print(awaited, text);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("GTID %s is not in the binary log", text),
		errdetail("A later one of its server is at %s.",
				  position_label(&boundary->position)),
		errhint("Start from a GTID that the log has, or from that position."));
}

bool
gtid_filter_excludes(const Boundary *boundary, const Gtid *gtid)
{
	Assert(boundary->done != NULL);
	if (gtid == NULL || boundary->logged == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cannot read by GTID over the transaction at %s, which has none",
				position_label(&boundary->position)),
			errhint("Start from a file and position."));
	return gtid->is_mariadb ? domain_excludes(boundary, gtid)
							: gtid_set_contains(boundary->done, gtid);
}

void
gtid_filter_settle(Boundary *boundary)
{
	int count;
	const Gtid *last = gtid_set_domains(boundary->done, &count);

	if (!gtid_set_is_subset(boundary->done, boundary->logged))
		return;
	for (int i = 0; i < count; i++)
		if (!is_last_of_domain(boundary->logged, &last[i]))
			return;
	boundary->done = NULL;
}

bool
gtid_filter_covers(const GtidSet *done, const GtidSet *logged)
{
	int count;
	const Gtid *last = gtid_set_domains(logged, &count);

	if (!gtid_set_is_subset(logged, done))
		return false;

	/* Two servers may have given the same number to different transactions. */
	for (int i = 0; i < count; i++)
		if (last_of_domain(done, last[i].domain)->number == last[i].number &&
			!is_last_of_domain(done, &last[i]))
			return false;
	return true;
}

void
gtid_filter_check_order(LogSource *source, const Boundary *boundary,
						const Gtid *gtid)
{
	const Gtid *previous = last_of_domain(boundary->logged, gtid->domain);
	char text[GTID_TEXT_SIZE];

	if (previous == NULL || previous->number < gtid->number ||
		previous->server_id != log_writer(source).server_id ||
		previous->server_id == gtid->server_id)
		return;
	gtid_print(previous, text);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg(
			"server \"%s\" ran transaction %s on its own while it was a replica",
			source->name, text),
		errdetail(
			"That transaction is before %s, among those that were read from the earlier server, so it would be missed.",
			position_label(&boundary->position)),
		errhint(
			"Copy the tables again, or go on without it by starting from the offset's GTID set."));
}

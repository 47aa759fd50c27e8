/*
 * check.c
 *		The background check of one table.
 *
 * It compares one range of the key after another, and stores how far it has
 * got.  That needs ranges that mean the same on both servers.  A table without
 * them is compared as verify() does it, in pieces as small, but to its end.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/cutovers.h"
#include "catalog/table_checks.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "control/request.h"
#include "verify/check.h"
#include "verify/compare.h"

/* The worker waits for a repair.  A larger one is left to a second copy. */
#define LARGEST_REPAIR_ROWS 20000

typedef struct Check
{
	CompareSession *session;
	SyncTable *table;
	TableCheck progress;
	Comparison *comparison;
	bool by_ranges;
	bool is_repaired;
} Check;

/* Compares what comes next.  False if that has to be put off. */
static bool
compare_next(Check *check)
{
	Comparison *c = check->comparison;

	if (check->by_ranges)
	{
		if (!compare_next_range(c, check->progress.resume_key))
			return false;
		if (c->missing + c->extra == 0 || c->search->key->same_order ||
			comparison_is_whole(c))
			return true;

		/* Only the whole table can tell whether those rows are elsewhere. */
		check->by_ranges = false;
	}
	check->progress.found = 0;
	return compare_table(c);
}

static void
report_differences(Check *check)
{
	int64 count = count_differences(check->comparison);

	table_check_raise(&check->progress, check->progress.found + count);
	comparison_record(check->comparison, false);
	ereport(
		WARNING,
		errmsg_plural("table %s differs from its source in %lld row",
					  "table %s differs from its source in %lld rows", count,
					  table_name_label(check->table->state.name),
					  (long long) count),
		check->session->tables->subscription->repair_differences
			? 0
			: errhint(
				  "Use mysql_cdc.verify() with repair, or set on_difference to \"repair\"."));
}

/* The worker takes the order up when it has been restarted, at our commit. */
static void
order_second_copy(Check *check)
{
	const Subscription *subscription = check->session->tables->subscription;
	SyncTable *table =
		tables_read(check->session->tables, check->table->state.name);

	copy_request(table, "the background check has found differences");
	table_state_store_progress(subscription->name, &table->state);
	request_activation(subscription->name, ACTIVATION_RUNNING);
}

static bool
repair_or_copy(void *arg)
{
	Check *check = arg;

	/* After a cutover, the differences may be the application's writes. */
	if (subscription_cut_over_at(check->session->tables->subscription->name) ||
		!table_is_unchanged(check->table))
		return false;
	if (repair_cost(check->comparison) > LARGEST_REPAIR_ROWS)
		order_second_copy(check);
	else if (repair_table(check->comparison))
		check->is_repaired = true;
	else
		return false;
	comparison_record(check->comparison, true);
	return true;
}

/*
 * A repair that fails, as on a local constraint, leaves the differences to be
 * reported, and the rest of the table to be checked.
 */
static bool
try_repair(Check *check)
{
	ErrorData *error;

	check->is_repaired = false;
	check->session->stop_worker(check->session);
	if ((error = attempt_work(repair_or_copy, check)) != NULL)
	{
		session_close_reader(check->session);
		ereport(WARNING, errcode(error->sqlerrcode),
				errmsg("could not repair table %s",
					   table_name_label(check->table->state.name)),
				errdetail_internal("%s", error->message));
	}
	return check->is_repaired;
}

/* Checks what comes next.  False if that has to be put off. */
static bool
check_next(Check *check)
{
	Comparison *c = check->comparison;

	if (!compare_next(check))
		return false;
	if (count_differences(c) > 0)
		report_differences(check);
	if (check->session->tables->subscription->repair_differences &&
		count_differences(c) > c->beyond_repair)
	{
		/* Only another look shows what a repair has left. */
		bool is_repaired = try_repair(check);

		if (!session_rest(check->session, check->table) ||
			(is_repaired && !compare_next(check)))
			return false;
	}
	check->progress.found += count_differences(c);
	table_keep_strings(check->table, &check->progress.resume_key,
					   c->search->searched.upto.source);
	return true;
}

void
check_table(CompareSession *session, SyncTable *table, TimestampTz deadline)
{
	const char *subscription = session->tables->subscription->name;
	Check check = {.session = session,
				   .table = table,
				   .progress = table_check_begin(subscription, &table->state)};
	MemoryContext range_context =
		AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc checked range",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext old;

	if (!session_rest(session, table))
		return;
	check.comparison = comparison_create(session, table);
	check.by_ranges = check.comparison->search->key != NULL;
	old = MemoryContextSwitchTo(range_context);
	do
	{
		MemoryContextReset(range_context);
		if (!session_rest(session, table) || !check_next(&check))
		{
			table_check_fail(subscription, table->state.name, NULL);
			break;
		}
	} while (table_check_store(&check.progress) &&
			 check.progress.resume_key != NIL &&
			 GetCurrentTimestamp() < deadline);
	MemoryContextSwitchTo(old);
}

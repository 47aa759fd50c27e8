/*
 * hold.c
 *		Keeping a move back in the log from adding records to journals twice.
 *
 * A journal cannot take a change twice, nor out of order.  So the place that
 * the subscription had reached is stored, and the worker leaves the journals
 * alone until it is there again; see tables_hold_journals().  Changes that they
 * have missed earlier are then found by a copy.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "common/attempt.h"
#include "control/hold.h"
#include "target/owner.h"
#include "target/target.h"

/* What locate_offset() works on. */
typedef struct Search
{
	Source *source;
	Start start;
	SourceOffset *found;
} Search;

static bool
locate_offset(void *arg)
{
	Search *search = arg;

	search->found = start_resolve(source_log(search->source), &search->start);
	return true;
}

/* Where an offset is in the source's log, perhaps by its GTIDs; or NULL. */
static const SourceOffset *
offset_in_log(Source *source, const SourceOffset *offset)
{
	Search search = {
		.source = source,
		.start = {.kind = START_STORED, .offset = *offset, .quiet = true}};
	LogMatch match = log_match(source_log(source), offset);

	if (match == LOG_SAME)
		return offset;
	if (match == LOG_OF_OTHER_SERVER && offset->gtid_set != NULL)
		(void) attempt_work(locate_offset, &search);
	return search.found;
}

/* False only if there are journals, and all of them are empty. */
static bool
may_have_records(const TableSet *tables)
{
	bool all_empty = false;

	foreach_ptr(SyncTable, table, tables->all)
	{
		Target target;

		if (!table->kind.is_journal ||
			get_rel_name(table->state.target_oid) == NULL)
			continue;
		target = target_describe(table->state.target_oid);
		if (execute_as(target.owner, "SELECT FROM %s LIMIT 1", target.name) > 0)
			return true;
		all_empty = true;
	}
	return !all_empty;
}

static void
copy_journals(TableSet *tables)
{
	foreach_ptr(SyncTable, table, tables->all)
	{
		if (table->kind.is_journal)
			copy_request(table, NULL);
	}
	tables_store_progress(tables);
}

void
hold_journals_for_jump(Subscription *subscription, Source *source,
					   const SourceOffset *from, const SourceOffset *to)
{
	const SourceOffset *recorded = subscription_recorded(subscription->name);
	TableSet *tables;
	int direction;
	bool held;
	bool had_gap;

	if (!table_options_use_mode(subscription->table_options, MODE_HISTORY))
		return;
	tables = tables_load(tables_create(subscription, false));
	recorded = offset_in_log(source, recorded ? recorded : from);
	direction =
		recorded ? position_compare(&to->position, &recorded->position) : 1;
	held = direction < 0 && may_have_records(tables);
	subscription_set_recorded(subscription->name, held ? recorded : NULL);
	if (direction == 0)
		return;
	had_gap = subscription_set_has_gap(subscription->name, direction > 0);
	if (held && had_gap)
		copy_journals(tables);
}

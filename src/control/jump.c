/*
 * jump.c
 *		Moving a subscription to another place in the log.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/events.h"
#include "catalog/schema_history.h"
#include "catalog/table_state.h"
#include "common/compat.h"
#include "common/glue.h"
#include "control/hold.h"
#include "control/jump.h"
#include "logread/boundary.h"
#include "target/copy_state.h"

void
request_copies(Subscription *subscription, bool of_all)
{
	TableSet *tables = tables_load(tables_create(subscription, false));

	foreach_ptr(SyncTable, table, tables->all)
	{
		/* A journal takes changes even before its copy starts. */
		if (of_all || (is_being_copied(table) && takes_changes(table)))
			copy_request(table, NULL);
	}
	tables_store_progress(tables);
}

/*
 * Rows with a key end up right if their changes are applied twice.  Those
 * without one do not, nor does DDL.  Journals are held instead; see hold.c.
 */
static void
copy_unrepeatable(Subscription *subscription, const Position *from)
{
	TableSet *tables = tables_load(tables_create(subscription, false));

	foreach_ptr(SyncTable, table, tables->all)
	{
		if (!table->kind.is_journal &&
			(table_row_key(table->state.shape) == NULL ||
			 schema_history_has_ddl_since(subscription->reader,
										  table->state.name, from)))
			copy_request(table, "the position was moved back");
	}
	tables_store_progress(tables);
}

void
store_start(const Subscription *subscription, Source *source,
			const SourceOffset *offset, const Start *start)
{
	bool at_end = start->kind == START_UNSPECIFIED ||
				  start->kind == START_INITIAL || start->kind == START_LATEST;

	offset_store(subscription->reader, offset, subscription->server,
				 at_end
					 ? GetCurrentTimestamp()
					 : source_time_to_local(
						   source, binlog_started_at(source_log(source),
													 offset->position.file)));
}

void
jump_to(Subscription *subscription, Source *source, const Start *start)
{
	ReaderId reader = subscription->reader;
	bool copy = start->kind == START_INITIAL;
	SourceOffset *old = offset_load(reader);
	SourceOffset *offset = start_resolve(source_log(source), start);
	int direction = position_compare(&offset->position, &old->position);

	/* A jump forward may skip DDL, so no stored definition can be trusted. */
	if (direction <= 0 && log_match(source_log(source), old) == LOG_SAME)
	{
		if (direction < 0)
			copy_unrepeatable(subscription, &offset->position);
		schema_history_rewind(reader, offset->identity, &offset->position);
	}
	else
		schema_history_delete(reader);
	event_record(subscription->name, RECORDED_POSITION, NULL, &offset->position,
				 psprintf("moved from %s%s", position_label(&old->position),
						  copy ? ", to copy every table again" : ""));

	/* In this order, so that the tables are stale as of the old offset. */
	request_copies(subscription, copy);
	store_start(subscription, source, offset, start);
	hold_journals_for_jump(subscription, source, old, offset);
	subscription_set_skip(subscription->name, NULL);
	subscription_set_new_tables(
		subscription->name, copy || subscription->new_tables == NEW_TABLES_COPY
								? NEW_TABLES_COPY
								: NEW_TABLES_FOLLOW);
}

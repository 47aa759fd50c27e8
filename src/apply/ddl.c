/*
 * ddl.c
 *		Applying the stream's statements.
 *
 * The history has worked out what a statement did to each table.  Where that
 * tells the rows too, the target follows in place.  Where it does not, the
 * table is copied again.
 */
#include "postgres.h"

#include "cascade/cascade.h"
#include "apply/ddl.h"
#include "apply/discover.h"
#include "target/indexes.h"
#include "write/journal.h"
#include "reshape/rename.h"
#include "reshape/reshape.h"
#include "base/text.h"
#include "common/glue.h"

#define QUOTED_STATEMENT_BYTES 300

static void
follow_create(Sync *sync, const TableChange *change)
{
	if (change->after == NULL)
		discover_later(sync);
	else
		indexes_build_plain(
			sync, target_attach(sync, change->name, change->after,
								change->rows_unknown ? ATTACH_TO_COPY
													 : ATTACH_AS_EMPTY));
}

static void
follow_truncate(Sync *sync, SyncTable *table, int64 seq)
{
	if (table->options.mode == MODE_HISTORY)
		journal_truncate(sync, table, sync->transaction->commit_time,
						 &sync->transaction->start, seq);
	else if (table->state.phase != PHASE_RECOPYING)
		target_empty(sync, table);
	if (is_being_copied(table))
		sync_request_copy(sync, table, "it was emptied during its copy");
}

/* Whether the source still sorts the keys as the copy so far has assumed. */
static bool
keeps_key_order(const TableChange *change)
{
	const KeyDef *before = table_row_key(change->before);
	const KeyDef *after = table_row_key(change->after);

	if (before == NULL || after == NULL || before->nparts != after->nparts)
		return false;
	for (int i = 0; i < after->nparts; i++)
	{
		const KeyPart *old = &before->parts[i];
		const KeyPart *new = &after->parts[i];
		const TableColumn *was = &change->before->columns[old->column];
		const TableColumn *is = &change->after->columns[new->column];

		if (change->origins[new->column].old_column != old->column ||
			old->descending != new->descending || old->prefix != new->prefix ||
			was->type != is->type || was->length != is->length ||
			was->nlabels > 0 || !same_string(was->collation, is->collation))
			return false;
	}
	return true;
}

static const char *
why_rows_are_unknown(Sync *sync, SyncTable *table, const TableChange *change)
{
	if (change->rows_unknown != NULL)
		return change->rows_unknown;
	if (change->origins == NULL)
		return "it was altered in a way that is not understood";
	if (table->state.phase == PHASE_RECOPYING || !takes_changes(table))
		return "it was altered during its copy";
	if (!reshape_can_follow(sync, table, change))
		return "the new values cannot be worked out from the local ones";
	return NULL;
}

static void
follow_alter(Sync *sync, SyncTable *table, const TableChange *change)
{
	const char *reason;

	/* DDL that was skipped, or jumped over, has not reached the target. */
	if (change->origins != NULL && takes_changes(table))
		reshape_if_behind(sync, table, change->before);
	sync_void_read(sync, table);
	if ((reason = why_rows_are_unknown(sync, table, change)) != NULL)
	{
		if (change->origins != NULL)
			reshape_names(sync, table, change);
		sync_request_copy(sync, table, reason);
		return;
	}
	if (reshape_is_needed(sync, table, change))
		reshape_in_place(sync, table, change);
	else
		sync_set_shape(sync, table, change->after);
	indexes_build_plain(sync, table);
	if (is_being_copied(table) && !keeps_key_order(change))
		sync_request_copy(sync, table, "it was altered during its copy");
}

static bool
changes_structure(Sync *sync, const TableChange *change)
{
	SyncTable *table = sync_find_table(sync, change->name);

	switch (change->kind)
	{
		case TABLE_CREATED:
		case TABLE_TRUNCATED:
			return false;
		case TABLE_ALTERED:
			return table != NULL && table->state.phase != PHASE_SET_ASIDE &&
				   (change->origins == NULL ||
					reshape_is_needed(sync, table, change));
		default:
			return table != NULL;
	}
}

static void
check_policy(Sync *sync, const StatementOutcome *outcome)
{
	ListCell *cell;

	foreach(cell, outcome->changes)
	{
		const TableChange *change = lfirst(cell);

		if (changes_structure(sync, change))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"the source has changed table %s, and on_ddl is \"stop\"",
					table_name_label(change->name)),
				errdetail("The statement is: %s",
						  abbreviate(printable(outcome->text),
									 QUOTED_STATEMENT_BYTES)),
				errhint(
					"Set on_ddl to follow, or make the same change here and use mysql_cdc.skip_transaction()."));
	}
}

static void
follow_change(Sync *sync, const TableChange *change, int64 seq)
{
	SyncTable *table = sync_find_table(sync, change->name);

	sync->activity = (Activity){.table = table, .verb = "DDL"};
	if (table == NULL)
	{
		if (change->kind == TABLE_CREATED && sync_covers(sync, change->name))
			follow_create(sync, change);
	}
	else if (change->kind == TABLE_DROPPED)
	{
		if (table->options.mode == MODE_HISTORY &&
			table->state.phase != PHASE_SET_ASIDE)
			follow_truncate(sync, table, seq);
		target_drop(sync, table);
	}
	else if (table->state.phase == PHASE_SET_ASIDE)
		;
	else if (change->kind == TABLE_TRUNCATED)
		follow_truncate(sync, table, seq);
	else if (change->kind == TABLE_ALTERED)
		follow_alter(sync, table, change);
	else
		sync_request_copy(sync, table, "it was created anew");
	sync->activity = (Activity){0};
}

static void
follow_changes(Sync *sync, List *changes, int64 seq)
{
	List *renames = NIL;
	ListCell *cell;

	foreach(cell, changes)
	{
		TableChange *change = lfirst(cell);

		if (change->kind == TABLE_RENAMED)
		{
			renames = lappend(renames, change);
			continue;
		}
		follow_renames(sync, renames);
		renames = NIL;
		follow_change(sync, change, seq);
	}
	follow_renames(sync, renames);
}

/* Through triggers and functions, any statement may have written any table. */
static void
follow_write(Sync *sync, const StatementOutcome *outcome)
{
	char *text = abbreviate(printable(outcome->text), QUOTED_STATEMENT_BYTES);
	StatementPolicy policy = sync->subscription->statement_policy;
	ListCell *cell;

	if (policy != STATEMENT_COPY)
		ereport(
			policy == STATEMENT_STOP ? ERROR : WARNING,
			errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a write was logged as a statement, without its rows"),
			errdetail("The statement is: %s", text),
			errhint("Set binlog_format to ROW in the session that wrote it."));
	else
		foreach(cell, sync->tables)
			sync_request_copy(sync, lfirst(cell),
							  psprintf("a write was logged as the statement %s",
									   to_utf8(text)));
}

bool
apply_statement(Sync *sync, const Change *change)
{
	const StatementOutcome *outcome = change->statement;

	if (outcome->effect == EFFECT_WRITE)
		follow_write(sync, outcome);
	if (outcome->changes == NIL)
		return false;
	writers_close(sync);
	if (sync->subscription->ddl_policy == DDL_STOP)
		check_policy(sync, outcome);
	follow_changes(sync, outcome->changes, change->seq);
	cascades_refresh(sync);
	return true;
}

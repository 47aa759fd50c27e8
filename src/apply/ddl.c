/*
 * ddl.c
 *		Applying the stream's statements.
 *
 * The schema history has worked out what a statement did to each table.  Where
 * that tells the rows too, the target follows in place.  Where it does not, the
 * table is copied again.
 */
#include "postgres.h"

#include "apply/ddl.h"
#include "apply/discover.h"
#include "base/text.h"
#include "catalog/events.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "reshape/attach.h"
#include "reshape/inherit.h"
#include "reshape/new_options.h"
#include "reshape/rename.h"
#include "reshape/reshape.h"
#include "target/indexes.h"
#include "target/prepared.h"

#define QUOTED_STATEMENT_BYTES 300

static void
follow_create(Applier *applier, const TableChange *change)
{
	if (change->after == NULL)
		tables_set_discovery(applier->tables, NEW_TABLES_COPY);
	else
		indexes_build_plain(target_attach(
			applier->tables, change->name, change->after,
			change->rows_unknown ? ATTACH_TO_COPY : ATTACH_AS_EMPTY));
}

static void
follow_truncate(SyncTable *table)
{
	if (!changes_are_staged(table))
		target_empty(table);
	if (is_being_copied(table))
		copy_request(table, "it was emptied during its copy");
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
why_rows_are_unknown(SyncTable *table, const TableChange *change)
{
	if (change->rows_unknown != NULL)
		return change->rows_unknown;
	if (change->origins == NULL)
		return "it was altered in a way that is not understood";
	if (table->state.copy.again || !takes_changes(table))
		return "it was altered during its copy";
	if (!reshape_can_follow(table, change))
		return "the new values cannot be worked out from the local ones";
	return NULL;
}

/* A copy matches columns by name, so renames cannot wait for it. */
static void
follow_names(SyncTable *table, const TableChange *change)
{
	target_hide_renamed(table, change);
	reshape_names(table, change);
	reshape_forget_excluded(table, change->after);
}

typedef struct Alteration
{
	SyncTable *table;
	const TableChange *change;
} Alteration;

static bool
try_names(void *arg)
{
	Alteration *alteration = arg;

	follow_names(alteration->table, alteration->change);
	return true;
}

/* Whatever is in its way, such a table must not stop the others. */
static void
follow_while_set_aside(SyncTable *table, const TableChange *change)
{
	ErrorData *error = NULL;

	if (change->kind == TABLE_ALTERED && change->origins != NULL &&
		table->set->subscription->ddl_policy != DDL_STOP)
		error = attempt_work(try_names, &(Alteration){table, change});
	if (error != NULL && error_is_transient(error->sqlerrcode))
		ReThrowError(error);
	if (error != NULL)
		ereport(
			WARNING, errcode(error->sqlerrcode),
			errmsg(
				"columns of table %s will be matched by name when it is copied again",
				table_name_label(change->name)),
			errdetail("Its target could not follow an ALTER TABLE: %s.",
					  error->message));
	if (!change->discarded)
		copy_advance(table, TABLE_REDEFINED, NULL);
}

static void
follow_alter(SyncTable *table, const TableChange *change, bool filter_changes)
{
	const char *reason;

	/* DDL that was skipped, or jumped over, has not reached the target. */
	if (change->origins != NULL && takes_changes(table))
		reshape_if_behind(table, change->before);

	if ((reason = why_rows_are_unknown(table, change)) != NULL)
	{
		if (change->origins != NULL)
			follow_names(table, change);
		copy_request(table, reason);
		return;
	}
	if (reshape_is_needed(table, change))
	{
		target_hide_renamed(table, change);
		reshape_in_place(table, change);
	}
	else
		table_set_shape(table, change->after);
	indexes_build_plain(table);
	if (is_being_copied(table) && !keeps_key_order(change))
		copy_request(table, "it was altered during its copy");
	if (filter_changes)
		copy_request(table, "a column of its filter has new values");
	copy_advance(table, DEFINITION_CHANGED, NULL);
}

static bool
changes_structure(Applier *applier, const TableChange *change)
{
	SyncTable *table = tables_find(applier->tables, change->name);

	if (tables_hold(applier->tables, change->name))
		return false;
	switch (change->kind)
	{
		case TABLE_CREATED:
		case TABLE_TRUNCATED:
			return false;
		case TABLE_ALTERED:
			return table != NULL && !is_set_aside(table) &&
				   (change->origins == NULL ||
					reshape_is_needed(table, change));
		default:
			return table != NULL;
	}
}

static void
check_policy(Applier *applier, const StatementOutcome *outcome)
{
	foreach_ptr(TableChange, change, outcome->changes)
	{
		if (changes_structure(applier, change))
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
follow_change(Applier *applier, const TableChange *change)
{
	SyncTable *table = tables_find(applier->tables, change->name);
	bool filter_changes = options_follow_change(applier->tables, change);

	applier->tables->activity = (Activity){.table = table, .verb = "DDL"};
	if (tables_hold(applier->tables, change->name))
		;
	else if (table == NULL)
	{
		if (change->kind == TABLE_CREATED &&
			tables_cover(applier->tables, change->name))
			follow_create(applier, change);
	}
	else if (change->kind == TABLE_DROPPED)
		target_drop(table);
	else if (change->discarded && !is_set_aside(table))
		copy_advance(table, TABLE_UNSUPPORTED, "its tablespace is discarded");
	else if (is_set_aside(table))
		follow_while_set_aside(table, change);
	else if (change->kind == TABLE_TRUNCATED)
		follow_truncate(table);
	else if (change->kind == TABLE_ALTERED)
		follow_alter(table, change, filter_changes);
	else
		copy_request(table, "it was created anew");
	if (change->kind == TABLE_DROPPED)
		options_follow_drop(applier->tables, change->name);
	applier->tables->activity = (Activity){0};
}

static void
follow_changes(Applier *applier, List *changes)
{
	List *renames = NIL;

	foreach_ptr(TableChange, change, changes)
	{
		if (change->kind == TABLE_RENAMED)
		{
			renames = lappend(renames, change);
			continue;
		}
		follow_renames(applier->tables, renames);
		renames = NIL;
		follow_change(applier, change);
	}
	follow_renames(applier->tables, renames);
}

/* A journal that waits for a copy takes changes, so its columns cannot wait. */
static void
reshape_journals(TableSet *tables, List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		SyncTable *table =
			tables_find(tables, change->kind == TABLE_RENAMED ? change->new_name
															  : change->name);

		if (table == NULL || change->after == NULL ||
			table->state.copy.state != COPY_PENDING || !takes_changes(table))
			continue;
		tables->activity = (Activity){.table = table, .verb = "DDL"};
		reshape_if_behind(table, change->after);
		tables->activity = (Activity){0};
	}
}

/* Puts in doubt each table that a write without rows may have changed. */
static void
follow_write(Applier *applier, const StatementOutcome *outcome)
{
	const Subscription *subscription = applier->tables->subscription;
	char *text = abbreviate(printable(outcome->text), QUOTED_STATEMENT_BYTES);
	char *reason =
		psprintf("a write was logged as the statement %s", to_utf8(text));

	if (subscription->statement_policy != STATEMENT_COPY)
	{
		if (statement_may_write(outcome, subscription->tables))
			ereport(
				subscription->statement_policy == STATEMENT_STOP ? ERROR
																 : WARNING,
				errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a write was logged as a statement, without its rows"),
				errdetail("The statement is: %s", text),
				errhint(
					"Set on_statement to copy with mysql_cdc.alter_subscription(), which corrects the tables.  Have the session that wrote it use binlog_format ROW."));
		return;
	}
	foreach_ptr(SyncTable, table, applier->tables->all)
	{
		if (!statement_may_write_table(outcome, table->state.name))
			continue;
		copy_advance(table, TABLE_DOUBTED, reason);

		/*
		 * We are retrying after an error, maybe on rows that lack this write.
		 */
		if (applier->writers->row_at_a_time)
			copy_advance(table, COMPARISON_DUE, NULL);
	}
}

/* DDL moves and converts local rows, so it must not take doubtful ones. */
static void
settle_doubts(TableSet *tables, List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		SyncTable *table = tables_find(tables, change->name);

		if (table != NULL)
			copy_advance(table, COMPARISON_DUE, NULL);
		if (table != NULL && table->state.rejected_rows > 0 &&
			change->kind != TABLE_DROPPED)
			copy_request(table,
						 "DDL has changed it while it had rejected rows");
	}
}

/* What was prepared for the cutover may not fit the new definitions. */
static void
withdraw_prepared(TableSet *tables, List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		SyncTable *table = tables_find(tables, change->name);

		if (table != NULL && change->kind != TABLE_TRUNCATED)
			prepared_withdraw(table, "a table has changed on the source");
	}
}

/* Children whose keys have changed with a parent are in the history's queue. */
static void
refresh_cascades(Applier *applier, List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		tables_note_change(applier->tables, change->name);
		if (change->kind == TABLE_RENAMED)
			tables_note_change(applier->tables, change->new_name);
	}
	applier_refresh_cascades(applier);
}

/* Under the first of its tables that is, or becomes, one of ours. */
static void
record_ddl(Applier *applier, const StatementOutcome *outcome)
{
	foreach_ptr(TableChange, change, outcome->changes)
	{
		const TableName *name = &change->name;

		if (change->kind == TABLE_RENAMED &&
			!tables_cover(applier->tables, *name))
			name = &change->new_name;
		if (!tables_cover(applier->tables, *name))
			continue;
		event_record(applier->tables->subscription->name, RECORDED_DDL, name,
					 applier_position(applier), printable(outcome->text));
		return;
	}
}

bool
apply_statement(Applier *applier, const Change *change)
{
	const StatementOutcome *outcome = change->statement;

	if (outcome->effect == EFFECT_WRITE)
		follow_write(applier, outcome);
	if (outcome->changes == NIL)
		return false;
	writers_close(applier->writers);
	if (applier->tables->subscription->ddl_policy == DDL_STOP)
		check_policy(applier, outcome);
	record_ddl(applier, outcome);
	withdraw_prepared(applier->tables, outcome->changes);
	settle_doubts(applier->tables, outcome->changes);
	follow_changes(applier, outcome->changes);
	reshape_journals(applier->tables, outcome->changes);
	refresh_cascades(applier, outcome->changes);
	return true;
}

static bool
only_drops(List *changes)
{
	foreach_ptr(TableChange, change, changes)
	{
		if (change->kind != TABLE_DROPPED)
			return false;
	}
	return true;
}

bool
apply_some_drops(Applier *applier, const Change *change, int *done)
{
	List *changes = change->statement->changes;

	if (list_length(changes) - *done <= TABLES_PER_TRANSACTION ||
		(*done == 0 && !only_drops(changes)))
		return false;
	writers_close(applier->writers);
	if (*done == 0 && applier->tables->subscription->ddl_policy == DDL_STOP)
		check_policy(applier, change->statement);
	withdraw_prepared(
		applier->tables,
		list_copy_head(list_copy_tail(changes, *done), TABLES_PER_TRANSACTION));
	for (int i = 0; i < TABLES_PER_TRANSACTION; i++)
		follow_change(applier, list_nth(changes, (*done)++));
	return true;
}

/* The schema history has followed it all the same, so tables may be renamed. */
void
skip_statement(Applier *applier, const Change *change)
{
	List *renames = NIL;

	if (change->statement->changes == NIL)
		return;
	writers_close(applier->writers);
	withdraw_prepared(applier->tables, change->statement->changes);
	foreach_ptr(TableChange, table_change, change->statement->changes)
	{
		if (table_change->kind == TABLE_RENAMED)
			renames = lappend(renames, table_change);
	}
	options_follow_renames(applier->tables, renames);
	foreach_ptr(TableChange, table_change, change->statement->changes)
		options_follow_change(applier->tables, table_change);
	tables_set_discovery(applier->tables, NEW_TABLES_COPY);
	refresh_cascades(applier, change->statement->changes);
}

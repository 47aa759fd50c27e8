/*
 * hints.c
 *		What to do about an error that has stopped a subscription.
 *
 * PostgreSQL's own errors, and those of triggers, know nothing of
 * subscriptions.  The ways on depend less on the error than on where it struck.
 */
#include "postgres.h"

#include "worker/hints.h"
#include "write/rejected.h"

static const char *
hint_by_code(const ErrorData *error)
{
	switch (error->sqlerrcode)
	{
		case ERRCODE_TOO_MANY_COLUMNS:
			return "Dropped columns count too.  Drop the target table and use mysql_cdc.resync_table(), or leave columns out with exclude_columns.";
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
			return "Leave columns out with exclude_columns in mysql_cdc.set_table_options(), or use mysql_cdc.remove_tables().";
		case ERRCODE_INSUFFICIENT_PRIVILEGE:
			return "Grant that right.  The worker acts as the subscription's owner, and a table's own code runs as the table's owner.";
		case ERRCODE_INVALID_PASSWORD:
		case ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION:
			return "Correct the owner's user mapping, or the account on the source.";
		default:
			return NULL;
	}
}

static const char *
hint_for_table(const TableSet *tables, const ErrorData *error)
{
	if (!error_is_of_row(error) || tables->subscription->reject_failed_rows ||
		strcmp(tables->activity.verb, "DDL") == 0 ||
		strcmp(tables->activity.verb, "cascade") == 0)
		return "Remove the cause, and the subscription goes on by itself.  To go on without this table, set on_error to set_aside, or use mysql_cdc.remove_tables().";
	if (tables->transaction != NULL)
		return "Make the target accept the row, or set on_error to reject_row or set_aside with mysql_cdc.alter_subscription(), or use mysql_cdc.skip_transaction().";
	return "Make the target accept the row, or correct it on the source, or set on_error to reject_row or set_aside with mysql_cdc.alter_subscription().";
}

static const char *
hint_by_place(const TableSet *tables, const ErrorData *error)
{
	if (tables != NULL && tables->activity.table != NULL)
		return hint_for_table(tables, error);
	if (error->sqlerrcode == ERRCODE_UNDEFINED_OBJECT)
		return "Create it again, or use mysql_cdc.drop_subscription().";
	if (error->sqlerrcode == ERRCODE_DATA_CORRUPTED ||
		error->sqlerrcode == ERRCODE_PROTOCOL_VIOLATION)
		return "If the log is damaged, copy every table again: use mysql_cdc.set_position() with the option startup_mode set to initial.";
	if (tables != NULL && tables->transaction != NULL)
		return "Remove the cause, and the subscription goes on by itself.  Or use mysql_cdc.skip_transaction(), and then mysql_cdc.verify().";
	return "Remove the cause, and the subscription goes on by itself.";
}

void
hint_at_remedy(const Worker *worker)
{
	const ErrorData *error = CopyErrorData();
	const char *hint = hint_by_code(error);

	if (error->hint == NULL)
		errhint("%s",
				hint ? hint
					 : hint_by_place(worker->applier ? worker->applier->tables
													 : NULL,
									 error));
}

/*
 * events.c
 *		A bounded record of what has happened to each subscription.
 *
 * Each kind is bounded on its own, so that a flood of DDL cannot push out the
 * one transaction that was skipped.  Events are numbered within their kind, and
 * a new one removes the one that is KEPT_EVENTS older.  Two transactions may
 * take the same number, which does no harm; a unique one would make them wait.
 */
#include "postgres.h"

#include "catalog/access.h"
#include "catalog/events.h"
#include "common/glue.h"

#define KEPT_EVENTS 1000
#define MAX_DETAIL_BYTES 4096

/* Also removes those that were locked by a transaction that then failed. */
#define SWEPT_EVENTS 100

static const char *const kind_names[] = {[RECORDED_DDL] = "ddl",
										 [RECORDED_COPY] = "copy",
										 [RECORDED_SET_ASIDE] = "set_aside",
										 [RECORDED_SKIP] = "skip",
										 [RECORDED_POSITION] = "position",
										 [RECORDED_ERROR] = "error",
										 [RECORDED_REJECTION] = "rejection",
										 [RECORDED_DIFFERENCE] = "difference",
										 [RECORDED_REPAIR] = "repair",
										 [RECORDED_WITHDRAWAL] = "withdrawal",
										 [RECORDED_COMMAND] = "command"};

void
event_record(const char *subscription, RecordedEvent kind,
			 const TableName *table, const Position *position,
			 const char *detail)
{
	char **added = catalog_row(
		"INSERT INTO mysql_cdc.event_log (subscription, kind, number, recorded_at, "
		"database_name, table_name, file, pos, detail) "
		"VALUES ($1::text, $2::text, 1 + coalesce((SELECT number FROM mysql_cdc.event_log "
		"WHERE subscription = $1 AND kind = $2 ORDER BY number DESC LIMIT 1), 0), "
		"clock_timestamp(), $3, $4, $5, $6, $7) RETURNING number",
		7, subscription, kind_names[kind],
		table ? printable(table->database) : NULL,
		table ? printable(table->table) : NULL,
		position ? printable(position->file) : NULL,
		position ? int64_text((int64) position->pos) : NULL,
		abbreviate(detail, MAX_DETAIL_BYTES));
	int64 expired = text_int64(added[0]) - KEPT_EVENTS;

	if (expired > 0)
		catalog_run(
			"DELETE FROM mysql_cdc.event_log WHERE ctid = ANY (ARRAY(SELECT ctid FROM mysql_cdc.event_log "
			"WHERE subscription = $1 AND kind = $2 AND number BETWEEN $3 AND $4 FOR UPDATE SKIP LOCKED))",
			4, subscription, kind_names[kind],
			int64_text(expired - SWEPT_EVENTS), int64_text(expired));
}

void
events_delete_of_table(const char *subscription, TableName table)
{
	catalog_run(
		"DELETE FROM mysql_cdc.event_log WHERE (subscription, database_name, table_name) = ($1, $2, $3)",
		3, subscription, printable(table.database), printable(table.table));
}

void
events_delete_all(const char *subscription)
{
	catalog_run("DELETE FROM mysql_cdc.event_log WHERE subscription = $1", 1,
				subscription);
}

/*
 * source.c
 *		Whether the source has stopped writing.
 *
 * Whatever it commits after a cutover is lost.  The log shows what it has
 * committed; a transaction that is still open, and a server that is not
 * read-only, show what it yet may.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "cutover/action.h"
#include "cutover/source.h"

static bool
is_write(const TableSet *tables, StreamItem item, const Change *change)
{
	return item == STREAM_ROW || item == STREAM_GAP ||
		   (item == STREAM_STATEMENT &&
			(change->statement->changes != NIL ||
			 statement_may_write(change->statement,
								 tables->subscription->tables)));
}

LaterWrite
find_later_write(TableSet *tables, TimestampTz deadline, Position *found)
{
	Start start = {.kind = START_STORED,
				   .offset = *offset_load(tables->subscription->reader)};
	StreamOptions options = {
		.history = history_create(tables->source, NIL, tables_cover, tables),
		.wants = tables_cover,
		.wants_arg = tables};
	Stream *stream = stream_open(tables->source, &start, &options);
	LaterWrite result = LATER_WRITE_NONE;
	StreamItem item;
	Change change;

	while (result == LATER_WRITE_NONE &&
		   (item = stream_next(stream, 0, &change)) != STREAM_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_write(tables, item, &change))
		{
			*found = stream_transaction(stream)->start;
			result = LATER_WRITE_FOUND;
		}
		else if (GetCurrentTimestamp() > deadline)
			result = LATER_WRITE_UNKNOWN;
	}
	stream_close(stream);
	return result;
}

static void
report_danger(Cutover *cutover, const char *object, const char *kind,
			  const char *detail)
{
	cutover_leave(cutover, NULL, object, kind, detail)->is_warning = true;
}

/*
 * A transaction keeps the metadata lock of each table that it has written.
 * These need only SELECT, but only MySQL 8 and later show them by default.
 */
static bool
list_write_locks(Cutover *cutover, Connection *connection)
{
	List *sessions = NIL;
	const Cell *row;

	if (connection_try_query(
			connection,
			"SELECT 1 FROM performance_schema.setup_instruments "
			"WHERE name = 'wait/lock/metadata/sql/mdl' AND enabled = 'YES'") !=
			0 ||
		connection_fetch(connection, 1) == NULL)
		return false;
	connection_discard_rows(connection);
	if (connection_try_query(
			connection,
			"SELECT COALESCE(processlist_id, 0), object_schema, object_name "
			"FROM performance_schema.metadata_locks LEFT JOIN performance_schema.threads ON thread_id = owner_thread_id "
			"WHERE object_type = 'TABLE' AND lock_type NOT IN ('SHARED', 'SHARED_HIGH_PRIO', 'SHARED_READ', 'SHARED_READ_ONLY')") !=
		0)
		return false;
	while ((row = connection_fetch(connection, 3)) != NULL)
	{
		String *session = makeString(cell_to_string(&row[0]));
		TableName name = {cell_to_string(&row[1]), cell_to_string(&row[2])};

		if (!tables_cover(cutover->tables, name) ||
			list_member(sessions, session))
			continue;
		sessions = lappend(sessions, session);
		report_danger(
			cutover, psprintf("connection %s", strVal(session)),
			"open transaction",
			psprintf(
				"It is writing to table %s.  What it commits after the cutover is lost.",
				table_name_label(name)));
	}
	return true;
}

/* This needs PROCESS, and does not tell the tables. */
static bool
list_innodb_transactions(Cutover *cutover, Connection *connection)
{
	const Cell *row;

	if (connection_try_query(
			connection,
			"SELECT trx_mysql_thread_id, trx_started FROM information_schema.innodb_trx "
			"WHERE trx_rows_modified > 0") != 0)
		return false;
	while ((row = connection_fetch(connection, 2)) != NULL)
		report_danger(
			cutover, psprintf("connection %s", cell_to_string(&row[0])),
			"open transaction",
			psprintf(
				"It has changed rows since %s UTC.  What it commits after the cutover is lost.",
				printable(cell_to_string(&row[1]))));
	return true;
}

void
list_source_dangers(Cutover *cutover)
{
	Source *source = cutover->tables->source;
	Connection *connection = source_connection(source);
	char *server = to_utf8(source_name(source));
	char *read_only = connection_value(connection, "SELECT @@global.read_only");

	/* Newer versions of MariaDB have names for several degrees. */
	if (strcmp(read_only, "0") == 0 || strcmp(read_only, "OFF") == 0)
		report_danger(
			cutover, server, "read_only",
			"It is off, so nothing keeps a forgotten client from writing there.");
	if (!list_write_locks(cutover, connection) &&
		!list_innodb_transactions(cutover, connection))
		cutover_leave(
			cutover, NULL, server, "open transaction",
			"The MySQL account cannot see whether there are any: it lacks the PROCESS privilege.");
}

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
#include "feed/cascades.h"

/* The log lacks the rows that a cascade changes, so parents are read too. */
typedef struct LaterLog
{
	TableSet *tables;
	KeyGraph *graph;
} LaterLog;

static bool
is_wanted(void *arg, TableName name)
{
	const LaterLog *later = arg;

	return tables_cover(later->tables, name) ||
		   key_graph_is_parent(later->graph, name);
}

static bool
row_is_write(const LaterLog *later, const Change *change, const Position *at)
{
	if (tables_cover(later->tables, change->table->def->name))
		return true;
	if (change->before == NULL || !change->foreign_key_checks ||
		change->cascades_logged)
		return false;
	foreach_ptr(Cascade, cascade, cascades_of_row(later->graph, change, at))
	{
		if (tables_cover(later->tables, cascade->child->name))
			return true;
	}
	return false;
}

static bool
statement_is_write(const LaterLog *later, const StatementOutcome *statement,
				   const Position *at)
{
	foreach_ptr(TableChange, change, statement->changes)
	{
		if (tables_cover(later->tables, change->name) ||
			(change->kind == TABLE_RENAMED &&
			 tables_cover(later->tables, change->new_name)))
			return true;
	}
	key_graph_follow(later->graph, statement, at);
	return statement_may_write(statement, later->tables->subscription->tables);
}

static bool
is_write(const LaterLog *later, Stream *stream, StreamItem item,
		 const Change *change)
{
	switch (item)
	{
		case STREAM_ROW:
			return row_is_write(later, change,
								&stream_transaction(stream)->start);
		case STREAM_STATEMENT:
			return statement_is_write(later, change->statement,
									  &stream_transaction(stream)->start);
		case STREAM_GAP:
			return change->gap->column == NULL ||
				   tables_cover(later->tables, change->gap->table);
		default:
			return false;
	}
}

static Stream *
open_later_log(LaterLog *later)
{
	const Subscription *subscription = later->tables->subscription;
	Start start = {.kind = START_STORED,
				   .offset = *offset_load(subscription->reader)};
	Selection *selection = palloc(sizeof(Selection));
	Stream *stream;

	*selection = (Selection){.source = later->tables->source,
							 .tables = subscription->tables};
	later->graph = key_graph_create(selection, true);
	key_graph_seed(later->graph, schema_history_current(subscription->reader));
	stream =
		stream_open(selection->source, &start,
					&(StreamOptions){.history = key_graph_history(later->graph),
									 .wants = is_wanted,
									 .wants_arg = later});
	key_graph_start(later->graph, stream_position(stream));
	return stream;
}

LaterWrite
find_later_write(TableSet *tables, TimestampTz deadline, Position *found)
{
	LaterLog later = {.tables = tables};
	Stream *stream = open_later_log(&later);
	LaterWrite result = LATER_WRITE_NONE;
	StreamItem item;
	Change change;

	while (result == LATER_WRITE_NONE &&
		   (item = stream_next(stream, 0, &change)) != STREAM_END)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_write(&later, stream, item, &change))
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

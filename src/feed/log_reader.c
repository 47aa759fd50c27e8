/*
 * log_reader.c
 *		The changes in a stretch of the log, one by one.
 *
 * The stream also brings the rows and the DDL of unselected parents.  Those are
 * not returned, but the foreign key actions that they imply are.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/log_reader.h"
#include "feed/query_text.h"
#include "feed/read_options.h"

struct LogReader
{
	const Selection *selection;
	KeyGraph *graph;
	Stream *stream;
	TimestampTz deadline; /* 0 if it does not wait */
	Position until;		  /* its file is empty if there is no such limit */
	char earlier_file[BINLOG_NAME_SIZE]; /* one that is before that limit */
	bool stop_at_commit;
	bool in_transaction;
	bool ended;
	bool warned_of_gap;
	LogEntry entry;

	/* Holds entry.query, which all rows of a statement share. */
	MemoryContext query_context;
	uint64 query_number;

	/* What the last row or statement has led to. */
	MemoryContext entry_context;
	StatementOutcome statement;
	List *cascades; /* still to be returned */

	int64
		added_seq; /* the numbers that this transaction's cascades have taken */
	int known_parents; /* when the stream last asked which tables are wanted */
};

static bool
is_selected_or_parent(void *arg, TableName name)
{
	LogReader *reader = arg;

	return patterns_match(reader->selection->tables, name) ||
		   key_graph_is_parent(reader->graph, name);
}

LogReader *
log_reader_open(const Selection *selection, KeyGraph *graph, const Start *start,
				int wait_ms)
{
	LogReader *reader = palloc0(sizeof(LogReader));
	StreamOptions options = {.history = key_graph_history(graph),
							 .wants = is_selected_or_parent,
							 .wants_arg = reader,
							 .follow = wait_ms > 0,
							 .number_all = selection->needs_seq,
							 .until = selection->until,
							 .read_ahead_key = selection->read_ahead_key,
							 .in_batches = selection->in_batches};

	if (wait_ms > 0)
		reader->deadline =
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), (int64) wait_ms);
	reader->selection = selection;
	reader->graph = graph;
	reader->entry_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc log entry", ALLOCSET_DEFAULT_SIZES);
	reader->query_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc query", ALLOCSET_DEFAULT_SIZES);
	reader->stream = stream_open(selection->source, start, &options);
	key_graph_start(graph, stream_position(reader->stream));
	reader->known_parents = key_graph_parent_count(graph);
	return reader;
}

/* Ordering two files' names for each transaction would be slow. */
static bool
is_past_limit(LogReader *reader, const Position *position)
{
	if (reader->until.file[0] == '\0' ||
		strcmp(position->file, reader->earlier_file) == 0)
		return false;
	if (binlog_name_compare(position->file, reader->until.file) < 0)
		strlcpy(reader->earlier_file, position->file, BINLOG_NAME_SIZE);
	return position_compare(position, &reader->until) >= 0;
}

void
log_reader_stop_at(LogReader *reader, const Position *until)
{
	reader->until = *until;
	reader->earlier_file[0] = '\0';
	reader->ended |= is_past_limit(reader, stream_position(reader->stream));
}

void
log_reader_stop_at_commit(LogReader *reader)
{
	Assert(reader->in_transaction);
	reader->stop_at_commit = true;
}

/*
 * Milliseconds that the next read may wait.  A transaction is never cut short.
 */
static int
time_left(const LogReader *reader)
{
	if (reader->deadline == 0 || reader->in_transaction)
		return PG_INT32_MAX;
	return (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(),
												 reader->deadline);
}

static void
begin_transaction(LogReader *reader)
{
	reader->in_transaction = true;
	reader->added_seq = 0;
	reader->entry.transaction = stream_transaction(reader->stream);
	reader->ended = is_past_limit(reader, &reader->entry.transaction->start);
	if (reader->selection->needs_gtid)
		reader->entry.gtid = stream_gtid(reader->stream);
}

static void
reach_boundary(LogReader *reader)
{
	if (reader->known_parents != key_graph_parent_count(reader->graph))
		stream_forget_tables(reader->stream);
	reader->known_parents = key_graph_parent_count(reader->graph);
	reader->in_transaction = false;
	reader->ended = reader->stop_at_commit || time_left(reader) == 0 ||
					is_past_limit(reader, stream_position(reader->stream));
}

static MemoryContext
begin_entry(LogReader *reader)
{
	MemoryContextReset(reader->entry_context);
	return MemoryContextSwitchTo(reader->entry_context);
}

static void
take_annotation(LogReader *reader, const Annotation *annotation)
{
	MemoryContext old;

	reader->query_number = annotation->number;
	reader->entry.query = NULL;
	if (annotation->length == 0)
		return;
	MemoryContextReset(reader->query_context);
	old = MemoryContextSwitchTo(reader->query_context);
	reader->entry.query = query_of_rows(
		reader->selection->source, annotation->text, annotation->length,
		reader->entry.transaction->client_collation, QUERY_TEXT_LIMIT);
	MemoryContextSwitchTo(old);
}

/* Queues the row's cascades.  Returns whether the row itself is selected. */
static bool
take_row(LogReader *reader)
{
	Change *change = &reader->entry.change;
	const TableDef *table = change->table->def;
	const Position *at = &reader->entry.transaction->start;
	const Patterns *tables = reader->selection->tables;
	MemoryContext old;

	change->statement = NULL;
	if (reader->selection->needs_query &&
		change->annotation->number != reader->query_number)
		take_annotation(reader, change->annotation);

	/* Some tables can be worked out only with the help of a table map. */
	if (table->nforeign_keys > 0 && change->table->plan == NULL)
		key_graph_add_table(reader->graph, table->name, at);
	if (!key_graph_is_parent(reader->graph, table->name))
		return true;

	if (change->before != NULL && change->foreign_key_checks &&
		!change->cascades_logged)
	{
		old = begin_entry(reader);
		foreach_ptr(Cascade, cascade,
					cascades_of_row(reader->graph, change, at))
			if (patterns_match(tables, cascade->child->name))
				reader->cascades = lappend(reader->cascades, cascade);
		MemoryContextSwitchTo(old);
	}
	return patterns_match(tables, table->name);
}

/* Leaves the statement with its changes to selected tables. */
static void
take_statement(LogReader *reader)
{
	const StatementOutcome *outcome = reader->entry.change.statement;
	const Patterns *tables = reader->selection->tables;
	MemoryContext old = begin_entry(reader);

	key_graph_follow(reader->graph, outcome, &reader->entry.transaction->start);
	column_lists_follow(reader->selection->columns, tables,
						key_graph_history(reader->graph), outcome,
						&reader->entry.transaction->start);
	reader->entry.query = NULL;
	reader->statement = *outcome;
	reader->statement.changes = NIL;
	reader->entry.change.statement = &reader->statement;
	foreach_ptr(TableChange, change, outcome->changes)
	{
		if (!patterns_match(tables, change->name) &&
			!(change->kind == TABLE_RENAMED &&
			  patterns_match(tables, change->new_name)))
			continue;
		reader->statement.changes = lappend(reader->statement.changes, change);

		/* Only now do we learn that there was a key to look out for. */
		if (change->dropped_unknown_key)
		{
			Cascade *cascade = palloc0(sizeof(Cascade));

			cascade->child = change->after;
			reader->cascades = lappend(reader->cascades, cascade);
		}
	}
	MemoryContextSwitchTo(old);
}

/* Each cascade takes a seq, so that no two entries share one. */
static const LogEntry *
next_cascade(LogReader *reader)
{
	LogEntry *entry = &reader->entry;

	entry->cascade = linitial(reader->cascades);
	reader->cascades = list_delete_first(reader->cascades);
	entry->change.statement = NULL;
	entry->change.seq++;
	reader->added_seq++;
	return entry;
}

/*
 * Missing rows are treated as those of a write that was logged as a statement.
 * A missing value shows in its row, as with any partial image.
 */
static void
report_gap(LogReader *reader, const Gap *gap)
{
	bool fails = gap->column == NULL &&
				 option_report_level(reader->selection->options, "on_statement",
									 ERROR) == ERROR;

	/* An unselected table is read only as the parent of a selected one. */
	if (!(gap->may_cascade ||
		  patterns_match(reader->selection->tables, gap->table)) ||
		(!fails && reader->warned_of_gap))
		return;
	reader->warned_of_gap = true;
	ereport(
		fails ? ERROR : WARNING,
		errcode(fails ? ERRCODE_FEATURE_NOT_SUPPORTED : ERRCODE_WARNING),
		errmsg("the log does not show all that the write at %s did to %s",
			   position_label(&reader->entry.transaction->start),
			   table_name_label(gap->table)),
		errdetail("The cause: %s.", gap->reason),
		fails
			? errhint(
				  "To read on without these changes, set the option \"on_statement\" to \"warn\".")
			: 0);
}

const LogEntry *
log_reader_next(LogReader *reader)
{
	Change *change = &reader->entry.change;

	while (!reader->ended)
	{
		CHECK_FOR_INTERRUPTS();
		if (reader->cascades != NIL)
			return next_cascade(reader);
		reader->entry.cascade = NULL;
		reader->entry.gap = NULL;
		switch (stream_next(reader->stream, time_left(reader), change))
		{
			case STREAM_ROW:
				change->seq += reader->added_seq;
				if (!change->undecided && take_row(reader))
					return &reader->entry;
				break;
			case STREAM_STATEMENT:
				change->seq += reader->added_seq;
				take_statement(reader);
				return &reader->entry;
			case STREAM_GAP:
				if (reader->selection->returns_gaps)
				{
					reader->entry.gap = change->gap;
					return &reader->entry;
				}
				report_gap(reader, change->gap);
				break;
			case STREAM_BEGIN:
				begin_transaction(reader);
				break;
			case STREAM_IDLE:
			case STREAM_COMMIT:
			case STREAM_PASSED:
				reach_boundary(reader);
				break;
			case STREAM_END:
				reader->ended = true;
				break;
		}
	}
	return NULL;
}

Stream *
log_reader_stream(const LogReader *reader)
{
	return reader->stream;
}

void
log_reader_close(LogReader *reader)
{
	stream_close(reader->stream);
	MemoryContextDelete(reader->entry_context);
	MemoryContextDelete(reader->query_context);
	pfree(reader);
}

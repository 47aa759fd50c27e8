/*
 * summary.c
 *		What each transaction did, told without any table's definition.
 *
 * A table map is enough to count rows.  So this reads events, not a stream, and
 * nothing in the log stops it: what cannot be counted is marked as unknown.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "feed/query_text.h"
#include "feed/summary.h"
#include "history/literals.h"
#include "history/step.h"
#include "stream/xa.h"

/* For the texts of one transaction together. */
#define QUERIES_LIMIT (16 * 1024 * 1024)

typedef struct StatementTable
{
	uint64 id;
	const TableName *name; /* NULL if it is not selected */
	bool is_countable;
	TableMap map;
} StatementTable;

struct SummaryReader
{
	Source *source;
	const TimestampTz *until;
	const Patterns *tables;
	Cursor *cursor;
	PreparedSet *prepared;
	Records records;

	/* The transaction. */
	MemoryContext transaction_context;
	Summary summary;
	bool is_selected;
	HTAB *seen_tables; /* made only for one with many */
	size_t query_bytes;
	char gtid[GTID_TEXT_SIZE];

	/* The current statement. */
	MemoryContext statement_context;
	MemoryContext event_context;
	List *statement_tables;
	Reader annotation; /* empty once it is among the queries */
};

SummaryReader *
summary_reader_open(Source *source, const Start *start,
					const TimestampTz *until, const Patterns *tables)
{
	SummaryReader *reader = palloc0(sizeof(SummaryReader));
	LogSource *log = source_log(source);
	Boundary from = start_boundary(log, start);
	Position end = log_end(log);

	reader->source = source;
	reader->until = until;
	reader->tables = tables;
	reader->cursor = cursor_open(log, &from, &end);
	reader->prepared = prepared_create(log);
	reader->records =
		(Records){.spool = spool_create(), .whole_annotations = true};
	reader->transaction_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc summary", ALLOCSET_DEFAULT_SIZES);
	reader->statement_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc statement", ALLOCSET_DEFAULT_SIZES);
	reader->event_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc record", ALLOCSET_DEFAULT_SIZES);
	return reader;
}

void
summary_reader_close(SummaryReader *reader)
{
	cursor_close(reader->cursor);
}

static bool
is_selected(const SummaryReader *reader, TableName name)
{
	return reader->tables == NULL || patterns_match(reader->tables, name);
}

/* Whether the summary lists the table already. */
static bool
has_table(SummaryReader *reader, TableName name)
{
	List *tables = reader->summary.tables;

	if (reader->seen_tables == NULL && list_length(tables) > 16)
		reader->seen_tables = table_name_set(tables);
	return reader->seen_tables ? hash_search(reader->seen_tables, &name,
											 HASH_FIND, NULL) != NULL
							   : table_name_is_among(name, tables);
}

static void
add_table(SummaryReader *reader, TableName name)
{
	MemoryContext old = MemoryContextSwitchTo(reader->transaction_context);

	reader->is_selected = true;
	if (!has_table(reader, name))
	{
		TableName *copy = palloc(sizeof(TableName));

		*copy = table_name_copy(name);
		reader->summary.tables = lappend(reader->summary.tables, copy);
		if (reader->seen_tables != NULL)
			hash_search(reader->seen_tables, copy, HASH_ENTER, NULL);
	}
	MemoryContextSwitchTo(old);
}

static size_t
room_for_queries(const SummaryReader *reader)
{
	return QUERIES_LIMIT - Min(reader->query_bytes, QUERIES_LIMIT);
}

/* The query that passes the limit ends in "...", and is the last. */
static void
add_query(SummaryReader *reader, const text *query)
{
	MemoryContext old;

	if (reader->query_bytes > QUERIES_LIMIT)
		return;
	old = MemoryContextSwitchTo(reader->transaction_context);
	reader->query_bytes += VARSIZE(query) - VARHDRSZ;
	reader->summary.queries = lappend(
		reader->summary.queries, DatumGetTextPCopy(PointerGetDatum(query)));
	MemoryContextSwitchTo(old);
}

static void
end_statement(SummaryReader *reader)
{
	MemoryContextReset(reader->statement_context);
	reader->statement_tables = NIL;
	reader->annotation = (Reader){0};
}

static void
take_annotation(SummaryReader *reader, const Record *record)
{
	Reader text = annotation_text(&record->event);
	size_t length = Min(text.left, QUERIES_LIMIT + 1);

	end_statement(reader);
	reader->annotation = reader_over(
		arena_copy(context_arena(reader->statement_context), text.next, length),
		length);
}

/* It may have changed any table. */
static void
take_unreadable(SummaryReader *reader)
{
	reader->is_selected = reader->summary.rows_unknown = true;
}

static void
take_table_map(SummaryReader *reader, const Record *record)
{
	MemoryContext old = MemoryContextSwitchTo(reader->statement_context);
	StatementTable *table = palloc0(sizeof(StatementTable));
	TableMapHead head;
	Failure failure;

	if (table_map_peek(&record->event, &head, &failure))
	{
		TableName name = {head.database, head.table};

		table->id = head.table_id;
		if (is_selected(reader, name))
		{
			name = table_name_copy(name);
			table->name = arena_copy(current_arena(), &name, sizeof(name));
			table->is_countable =
				table_map_parse(&record->event, &record->format,
								current_arena(), &table->map, &failure) &&
				!table->map.widths_in_doubt;
		}
		reader->statement_tables = lappend(reader->statement_tables, table);
	}
	MemoryContextSwitchTo(old);
}

static void
count_rows(SummaryReader *reader, RowsEvent *rows)
{
	const StatementTable *table = NULL;
	Failure failure;
	uint64 count;

	foreach_ptr(StatementTable, mapped, reader->statement_tables)
		if (mapped->id == rows->table_id)
			table = mapped;
	if (table == NULL)
		take_unreadable(reader);
	if (table == NULL || table->name == NULL)
		return;

	add_table(reader, *table->name);
	if (table->is_countable &&
		rows_open(rows, &table->map, current_arena(), &failure) &&
		rows_count(rows, &count, &failure))
		reader->summary.rows[rows->kind] += (int64) count;
	else
		reader->summary.rows_unknown = true;
	if (reader->annotation.left > 0)
		add_query(reader,
				  query_of_rows(reader->source,
								(const char *) reader->annotation.next,
								reader->annotation.left,
								reader->summary.transaction.client_collation,
								room_for_queries(reader)));
	reader->annotation = (Reader){0};
}

static void
take_rows(SummaryReader *reader, const Record *record)
{
	RowsEvent rows;
	Failure failure;

	if (!rows_parse(&record->event, &rows, &failure))
	{
		take_unreadable(reader);
		return;
	}
	if (!rows.is_empty && !record->undone)
		count_rows(reader, &rows);
	if (rows.ends_statement)
		end_statement(reader);
}

/*
 * Adds the tables that DDL names.  Returns whether it concerns selected ones.
 */
static bool
take_ddl(SummaryReader *reader, const LoggedStatement *logged,
		 const DdlStatement *statement, bool parsed)
{
	LoggedDdl ddl = {.statement = *logged};
	bool concerns = false;

	foreach_ptr(DdlStep, step,
				logged_ddl_steps(reader->source, &ddl, statement, parsed))
	{
		TableName names[] = {step->name, step->other};

		if (step->name.table == NULL)
			concerns |=
				reader->tables == NULL || step->name.database == NULL ||
				patterns_match_database(reader->tables, step->name.database);
		else
			for (int i = 0; i < (step->kind == DDL_STEP_RENAME ? 2 : 1); i++)
			{
				if (!is_selected(reader, names[i]))
					continue;
				add_table(reader, names[i]);
				concerns = true;
			}
	}
	return concerns;
}

static void
take_statement(SummaryReader *reader, const Record *record)
{
	bool concerns = reader->tables == NULL;
	DdlStatement statement;
	QueryEvent query;
	Failure failure;
	bool parsed;
	char *text;

	if (!query_parse(&record->event, current_arena(), &query, &failure))
	{
		take_unreadable(reader);
		return;
	}
	parsed = logged_ddl_parse(reader->source, &query.statement, &statement,
							  &failure);
	if (statement.kind == DDL_WRITE)
		concerns =
			concerns ||
			statement_may_write(
				&(StatementOutcome){.effect = EFFECT_WRITE,
									.written_databases =
										statement_databases(&query.statement)},
				reader->tables);
	else if (statement.kind != DDL_NONE)
		concerns |= take_ddl(reader, &query.statement, &statement, parsed);
	if (!concerns)
		return;

	reader->is_selected = true;
	reader->summary.rows_unknown |=
		statement.kind == DDL_WRITE || statement.kind == DDL_CREATE_SELECT;
	text = logged_ddl_text(reader->source, &query.statement,
						   room_for_queries(reader));

	/* Statements on accounts and servers hold passwords. */
	add_query(reader,
			  query_to_text(statement.kind == DDL_NONE ? hide_all_literals(text)
													   : text));
}

static void
take_records(SummaryReader *reader)
{
	MemoryContext old = MemoryContextSwitchTo(reader->event_context);
	uint64 end = spool_size(reader->records.spool);
	Record record;

	end_statement(reader);
	while (records_next(&reader->records, end, &record))
	{
		CHECK_FOR_INTERRUPTS();
		if (record.kind == ROLE_TABLE_MAP)
			take_table_map(reader, &record);
		else if (record.kind == ROLE_ROWS)
			take_rows(reader, &record);
		else if (record.kind == ROLE_STATEMENT)
			take_statement(reader, &record);
		else if (record.kind == ROLE_FRAME)
			take_annotation(reader, &record);
		else
			take_unreadable(reader);
		MemoryContextReset(reader->event_context);
	}
	MemoryContextSwitchTo(old);
}

/* Sums up the group that has been received, if it committed anything. */
static void
summarize(SummaryReader *reader, const CursorEvent *last)
{
	const EventGroup *group = cursor_group(reader->cursor);
	Summary *summary = &reader->summary;
	const Position *start = &summary->transaction.start;

	*summary =
		(Summary){.transaction = transaction_of_group(reader->cursor, last)};
	reader->seen_tables = NULL;
	reader->query_bytes = 0;
	if (last->end == GROUP_XA_PREPARE)
	{
		prepared_add(reader->prepared, &group->xa, start, &reader->records);
		return;
	}
	if (last->end == GROUP_XA_COMMIT && !group->is_done &&
		prepared_load(reader->prepared, &group->xa, start, true,
					  &reader->records)
				.file[0] == '\0')
		take_unreadable(reader);
	if (last->end == GROUP_XA_COMMIT || last->end == GROUP_XA_ROLLBACK)
		prepared_drop(reader->prepared, &group->xa);
	if (last->end == GROUP_ROLLBACK)
		records_roll_back(&reader->records);
	if (last->end == GROUP_XA_ROLLBACK || group->is_done)
		return;

	take_records(reader);
	reader->is_selected |=
		reader->tables == NULL && last->end != GROUP_ROLLBACK;
	if (group->has_gtid)
	{
		gtid_print(&group->gtid, reader->gtid);
		summary->gtid = reader->gtid;
	}
}

const Summary *
summary_reader_next(SummaryReader *reader)
{
	MemoryContext old = MemoryContextSwitchTo(reader->transaction_context);
	const CursorEvent *current;

	MemoryContextReset(reader->transaction_context);
	reader->is_selected = false;
	while (!reader->is_selected &&
		   (current = cursor_next(reader->cursor)) != NULL)
	{
		if (current->kind != ROLE_FRAME ||
			event_is_annotation(&current->event->event))
			records_add(&reader->records, current);
		if (current->end == GROUP_GOES_ON)
			continue;
		if (reader->until != NULL &&
			cursor_reaches_time(reader->cursor, *reader->until))
			break;
		if (current->end != GROUP_VOID)
			summarize(reader, current);
		records_clear(&reader->records);
		if (!reader->is_selected)
			MemoryContextReset(reader->transaction_context);
	}
	MemoryContextSwitchTo(old);
	return reader->is_selected ? &reader->summary : NULL;
}

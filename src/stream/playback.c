/*
 * playback.c
 *		From the records of a transaction to its changes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "base/text.h"
#include "binlog/rows.h"
#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "stream/gap.h"
#include "stream/playback.h"

typedef struct TableId
{
	uint64 id;
	MappedTable *table;
} TableId;

struct Playback
{
	const StreamOptions *options;
	TableCache *tables;
	Records *records;
	MemoryContext context;
	MemoryContext record_context;
	Failure failure;

	/* The transaction. */
	const Position *start;
	const char *file;
	uint64 end;
	int64 seq;
	bool skipping;
	Record record;
	const StatementOutcome *outcome; /* of the statement handed out last */
	MemoryContext gap_context;
	List *gaps; /* the Gaps found so far, without repeats */
	int gaps_reported;

	/* The current statement: the start of its text, and its table maps. */
	Annotation annotation;
	char annotation_text[ANNOTATION_SIZE];
	bool after_annotation; /* and before the statement's first map */
	TableId *ids;
	int nids;
	int ids_capacity;

	/* The rows event being read, if "table" is set. */
	StreamTable *table;
	VirtualColumns *virtuals;
	bool at_first_row;
	bool undecided;
	RowsEvent rows;
	Cell before[TABLE_MAP_MAX_COLUMNS];
	Cell after[TABLE_MAP_MAX_COLUMNS];
};

Playback *
playback_create(const StreamOptions *options, TableCache *tables,
				Records *records)
{
	Playback *playback = palloc0(sizeof(Playback));

	playback->options = options;
	playback->tables = tables;
	playback->records = records;
	playback->context = CurrentMemoryContext;
	playback->record_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc record", ALLOCSET_DEFAULT_SIZES);
	playback->gap_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc gaps", ALLOCSET_SMALL_SIZES);
	playback->annotation.text = playback->annotation_text;
	playback->ids_capacity = 8;
	playback->ids = palloc(playback->ids_capacity * sizeof(TableId));
	return playback;
}

void
playback_begin(Playback *playback, const Position *start, const char *file,
			   uint64 end)
{
	playback->start = start;
	playback->file = file;
	playback->end = end;
	playback->seq = 0;
	playback->skipping = false;
	playback->nids = 0;
	playback->after_annotation = false;
	playback->gaps = NIL;
	playback->gaps_reported = 0;
	MemoryContextReset(playback->gap_context);
}

void
playback_skip(Playback *playback)
{
	playback->skipping = true;
	playback->table = NULL;
}

static void
name_record(void *arg)
{
	Playback *playback = arg;

	errcontext("event at %s:%llu, of the transaction at %s",
			   printable(playback->file),
			   (unsigned long long) playback->record.pos,
			   position_label(playback->start));
}

static inline void
check(Playback *playback, bool succeeded)
{
	if (unlikely(!succeeded))
		raise_failure(&playback->failure);
}

static void
keep_gap(Playback *playback, Gap gap)
{
	MemoryContext old;

	foreach_ptr(Gap, known, playback->gaps)
		if (table_name_equal(known->table, gap.table) &&
			same_string(known->column, gap.column) &&
			known->may_cascade == gap.may_cascade)
			return;
	old = MemoryContextSwitchTo(playback->gap_context);
	gap.table = table_name_copy(gap.table);
	gap.column = gap.column ? pstrdup(gap.column) : NULL;
	playback->gaps =
		lappend(playback->gaps, memcpy(palloc(sizeof(gap)), &gap, sizeof(gap)));
	MemoryContextSwitchTo(old);
}

static void
add_gap(Playback *playback, TableName table, const char *column,
		const char *reason)
{
	keep_gap(playback,
			 (Gap){.table = table, .column = column, .reason = reason});
}

static bool
has_gap_to_report(const Playback *playback)
{
	return playback->gaps_reported < list_length(playback->gaps);
}

static TableId *
find_id(Playback *playback, uint64 id)
{
	for (int i = 0; i < playback->nids; i++)
		if (playback->ids[i].id == id)
			return &playback->ids[i];
	return NULL;
}

static void
set_annotation(Playback *playback, Reader text)
{
	Assert(text.left < ANNOTATION_SIZE);
	memcpy(playback->annotation_text, text.next, text.left);
	playback->annotation_text[text.left] = '\0';
	playback->annotation.length = text.left;
	playback->annotation.number++;
}

static void
play_table_map(Playback *playback)
{
	TableId entry;
	TableId *slot;

	entry.table = table_cache_find(playback->tables, &playback->record.event,
								   &entry.id, &playback->failure);
	check(playback, entry.table != NULL);
	if (playback->nids == 0 && !playback->after_annotation)
		set_annotation(playback, reader_over("", 0));
	playback->after_annotation = false;
	if (playback->nids == playback->ids_capacity)
	{
		playback->ids_capacity *= 2;
		playback->ids =
			repalloc(playback->ids, playback->ids_capacity * sizeof(TableId));
	}
	slot = find_id(playback, entry.id);
	*(slot ? slot : &playback->ids[playback->nids++]) = entry;
}

/*
 * Prepares to hand out the rows of the current event.  Rows that are not needed
 * are only counted, if the options ask for that, or else left undecoded.
 */
static void
open_rows(Playback *playback, MappedTable *mapped)
{
	const Record *record = &playback->record;
	Failure *failure = &playback->failure;
	bool counted = playback->options->number_all && !record->undone;
	bool needed;
	uint64 count;

	if (!mapped->wanted && !counted)
		return;
	check(playback, table_cache_parse(playback->tables, mapped, &record->format,
									  failure));
	needed = table_cache_needs_rows(playback->tables, mapped, playback->start);
	if (needed)
		table_cache_define(playback->tables, mapped, playback->start);
	if (needed ? record->undone && !survives_rollback(mapped->table.def)
			   : !counted)
		return;
	playback->undecided =
		needed && record->undecided && !survives_rollback(mapped->table.def);

	check(playback,
		  rows_open(&playback->rows, mapped->map,
					context_arena(playback->record_context), failure));
	if (needed)
	{
		playback->table = &mapped->table;
		playback->virtuals = mapped->virtuals;
		playback->at_first_row = true;
		if (mapped->virtuals != NULL)
			virtual_compute(mapped->virtuals, &playback->rows);
	}
	else
	{
		check(playback, rows_count(&playback->rows, &count, failure));
		playback->seq += (int64) count;
	}
}

static MappedTable *
table_of_rows(Playback *playback)
{
	TableId *id = find_id(playback, playback->rows.table_id);

	if (id == NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("the log has rows without their table map"));
	return id->table;
}

/* Finds the wanted tables that rows logged for a MERGE table may be in. */
static void
find_merge_parts(Playback *playback, MappedTable *written)
{
	const LogFormat *format = &playback->record.format;

	for (int i = 0; i < playback->nids && !written->is_not_merge; i++)
	{
		MappedTable *other = playback->ids[i].table;

		if (other == written || !other->wanted)
			continue;
		check(playback, table_cache_parse(playback->tables, written, format,
										  &playback->failure) &&
							table_cache_parse(playback->tables, other, format,
											  &playback->failure));
		if (!may_be_merge_part(playback->options->history, written->map,
							   other->map, playback->start))
			continue;
		written->is_not_merge = !may_be_merge(playback->options->history,
											  written->map, playback->start);
		if (!written->is_not_merge)
			add_gap(playback,
					(TableName){other->map->database, other->map->table}, NULL,
					"it was written through a MERGE table");
	}
}

static void
play_rows(Playback *playback)
{
	RowsEvent *rows = &playback->rows;

	check(playback,
		  rows_parse(&playback->record.event, rows, &playback->failure));
	if (!rows->is_empty && playback->nids > 1)
		find_merge_parts(playback, table_of_rows(playback));
	if (!rows->is_empty)
		open_rows(playback, table_of_rows(playback));
	if (rows->ends_statement)
		playback->nids = 0;
}

static void
play_annotation(Playback *playback)
{
	set_annotation(playback, annotation_text(&playback->record.event));
	playback->after_annotation = true;
}

/*
 * Has the history follow a statement.  That goes for one that was rolled back
 * too: the server logged it because some of its effect stayed.
 */
static void
play_statement(Playback *playback)
{
	const StatementOutcome *outcome;
	QueryEvent query;

	check(playback, query_parse(&playback->record.event,
								context_arena(playback->record_context), &query,
								&playback->failure));
	outcome = history_follow(playback->options->history, &query.statement,
							 playback->start);
	if (outcome->effect != EFFECT_NONE)
		playback->outcome = outcome;
}

static void
raise_obstacle(Playback *playback)
{
	const Event *event = &playback->record.event;
	Incident incident;

	if (event->type != EVENT_INCIDENT)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("binlog event of type %d is not supported", event->type),
				errdetail("It may hold changes, so it is not passed over."),
				errhint("Upgrade mysql_cdc, or go on after that transaction."));

	check(playback, incident_parse(event, &incident, &playback->failure));
	ereport(
		ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		errmsg(
			"the source reports that changes are missing from its binary log"),
		errdetail("It logged incident %d: %s", incident.number,
				  printable(incident.message)),
		errhint("Go on after that transaction, and copy the tables again."));
}

static void
play_record(Playback *playback)
{
	EventRole kind = playback->record.kind;

	if (kind == ROLE_STATEMENT)
		play_statement(playback);
	else if (playback->skipping)
		return;
	else if (kind == ROLE_TABLE_MAP)
		play_table_map(playback);
	else if (kind == ROLE_ROWS)
		play_rows(playback);
	else if (kind == ROLE_FRAME)
		play_annotation(playback);
	else
		raise_obstacle(playback);
}

/* Plays records until one has something to hand out. */
static bool
play_until_output(Playback *playback)
{
	MemoryContext old = MemoryContextSwitchTo(playback->record_context);
	bool found = false;

	playback->table = NULL;
	while (!found &&
		   records_next(playback->records, playback->end, &playback->record))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(playback->record_context);
		play_record(playback);
		found = playback->table != NULL || playback->outcome != NULL ||
				has_gap_to_report(playback);
	}
	MemoryContextSwitchTo(old);
	return found;
}

/* A current row ends at the highest TIMESTAMP(6) or transaction id. */
static bool
is_current(const Cell *row_end)
{
	uint64 value = load_be(row_end->data, Min(row_end->length, sizeof(value)));

	return value == UINT64CONST(0x7fffffff0f423f) ||
		   value == UINT64CONST(0xffffffff0f423f) || value == PG_UINT64_MAX;
}

/*
 * A system-versioned table logs a delete as an update of the row's end, and
 * logs its old versions as rows.  Removes the images of old versions from the
 * change, and returns false if none is left.
 */
static bool
hide_old_versions(Change *change, int row_end)
{
	const Cell *before = change->before;
	const Cell *after = change->after;

	if (before && before[row_end].state == CELL_VALUE &&
		!is_current(&before[row_end]))
	{
		change->before = NULL;
		if (after && after[row_end].state != CELL_VALUE)
			change->after = NULL;
	}
	if (after && after[row_end].state == CELL_VALUE &&
		!is_current(&after[row_end]))
		change->after = NULL;
	return change->before != NULL || change->after != NULL;
}

/* Corrects a row's virtual columns, and notes what its images leave out. */
static void
examine_row(Playback *playback, Cell *before, Cell *after)
{
	const TableDef *def = playback->table->def;

	/* All rows of an event have the same columns. */
	if (playback->at_first_row && before != NULL && after != NULL &&
		may_be_partial_replace(playback->table, after,
							   playback->annotation_text))
		add_gap(playback, def->name, NULL,
				"a REPLACE may have reset columns that its row image lacks");
	playback->at_first_row = false;
	if (playback->virtuals == NULL)
		return;
	virtual_correct(playback->virtuals, before, after);
	for (int i = 0; i < def->ncolumns; i++)
		if (virtual_is_lost(playback->virtuals, i, before, after))
			add_gap(playback, def->name, def->columns[i].name,
					"the log lacks the value of a virtual column");
}

static bool
next_row(Playback *playback, Change *change)
{
	RowsEvent *rows = &playback->rows;
	const TableDef *def = playback->table->def;
	Cell *before = rows->kind == ROWS_INSERT ? NULL : playback->before;
	Cell *after = rows->kind == ROWS_DELETE ? NULL : playback->after;

	while (rows_remain(rows))
	{
		check(playback, rows_next(rows, playback->before, playback->after,
								  &playback->failure));
		if (unlikely(playback->at_first_row || playback->virtuals != NULL))
			examine_row(playback, before, after);
		change->seq = ++playback->seq;
		change->before = before;
		change->after = after;
		if (def->system_versioned &&
			!hide_old_versions(change, def->row_end_column))
			continue;

		change->kind = change->before == NULL  ? CHANGE_INSERT
					   : change->after == NULL ? CHANGE_DELETE
											   : CHANGE_UPDATE;
		change->table = playback->table;
		change->foreign_key_checks = rows->foreign_key_checks;
		change->cascades_logged = rows->cascades_logged;
		change->annotation = &playback->annotation;
		change->undecided = playback->undecided;
		change->statement = NULL;
		return true;
	}
	if (playback->undecided)
		keep_gap(
			playback,
			(Gap){
				.table = def->name,
				.reason =
					"a rollback named a savepoint that was set twice, perhaps by a trigger",
				.may_cascade = true});
	return false;
}

/*
 * Drops what a statement may have outdated.  This waits for the reader's next
 * call, since acting on the statement can change which tables it wants.
 */
static void
forget_after_statement(Playback *playback)
{
	if (playback->outcome->changes != NIL)
		table_cache_clear(playback->tables);
	else
		table_cache_refilter(playback->tables);
	playback->nids = 0;
	playback->outcome = NULL;
}

static StreamItem
next_item(Playback *playback, Change *change)
{
	while (likely(!has_gap_to_report(playback)))
	{
		if (playback->table != NULL && next_row(playback, change))
			return STREAM_ROW;
		if (has_gap_to_report(playback))
			break;
		if (!play_until_output(playback))
			return STREAM_COMMIT;
		if (playback->outcome != NULL)
		{
			*change = (Change){.seq = ++playback->seq,
							   .statement = playback->outcome};
			return STREAM_STATEMENT;
		}
	}
	*change =
		(Change){.seq = playback->seq,
				 .gap = list_nth(playback->gaps, playback->gaps_reported++)};
	return STREAM_GAP;
}

StreamItem
playback_next(Playback *playback, Change *change)
{
	ErrorContextCallback callback = {error_context_stack, name_record,
									 playback};
	StreamItem item;

	if (unlikely(playback->outcome != NULL))
		forget_after_statement(playback);
	error_context_stack = &callback;
	item = next_item(playback, change);
	error_context_stack = callback.previous;
	return item;
}

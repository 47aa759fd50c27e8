/*
 * copy_plan.c
 *		What the next round of a copy reads: which tables, and which ranges.
 *
 * A round has as many parts as there are readers.  Each table in turn takes as
 * many as its remaining rows are expected to fill.  So a large table has the
 * round to itself, and small ones share it.  Estimates only steer that choice:
 * each part's range ends at a key that the source has named.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "cascade/cascade.h"
#include "common/glue.h"
#include "snapshot/replica.h"
#include "snapshot/statistics.h"
#include "target/index_builder.h"
#include "target/layout.h"
#include "worker/copy_plan.h"

/* Of a table's first parts, before its pace is known. */
#define FIRST_ROWS 2000
#define FIRST_NARROW_ROWS 8000
#define NARROW_ROW_BYTES 4096

#define MIN_CHUNK_ROWS 10
#define MAX_CHUNK_ROWS 1000000
#define MAX_GROWTH 16

/* How far to look through the waiting tables, for company or for estimates. */
#define TABLES_IN_VIEW 100

static SyncTable *
queued_table(const dlist_iter *iterator)
{
	return dlist_container(SyncTable, copy_node, iterator->cur);
}

/*
 * Whether its chunks are read by snapshot_begin(), which needs the source
 * itself and all of our attention: it may hold locks.
 */
static bool
is_direct(const SyncTable *table, const TableDef *def)
{
	return copy_method(table) != METHOD_PLAIN ||
		   !table_has_engine(def, "innodb");
}

static int64
first_chunk_rows(const SyncTable *table)
{
	const TableDef *shape = table->state.shape;
	uint64 bytes = 0;

	if (is_direct(table, shape))
		return FIRST_ROWS;
	for (int i = 0; i < shape->ncolumns; i++)
		bytes += shape->columns[i].type == COLUMN_JSON
					 ? PG_UINT32_MAX
					 : largest_size(&shape->columns[i]);
	return (int64) table->set->subscription->copy_workers *
		   (bytes <= NARROW_ROW_BYTES ? FIRST_NARROW_ROWS : FIRST_ROWS);
}

static bool
needs_estimate(const SyncTable *table)
{
	return table->state.copy.chunk_rows == 0;
}

/* In one round trip.  Takes at most TABLES_IN_VIEW tables. */
static void
read_estimates(Source *source, List *tables)
{
	TableName names[TABLES_IN_VIEW] = {0};
	int64 rows[TABLES_IN_VIEW];

	foreach_ptr(SyncTable, table, tables)
		names[foreach_current_index(table)] = table->state.name;
	tables_estimated_rows(source, names, list_length(tables), rows);
	foreach_ptr(SyncTable, table, tables)
	{
		table->state.copy.rows_estimated = rows[foreach_current_index(table)];
		table->state.copy.chunk_rows = first_chunk_rows(table);
		table_mark_dirty(table);
	}
}

/*
 * Takes along the next tables in line, to spare each a round trip, and all that
 * have no estimate yet, which the status needs for the time that is left.
 */
static void
estimate_tables(SyncTable *wanted)
{
	List *tables = list_make1(wanted);
	int seen = 0;
	dlist_iter iterator;

	dlist_foreach(iterator, &wanted->set->to_copy)
	{
		SyncTable *table = queued_table(&iterator);

		if ((++seen > TABLES_IN_VIEW &&
			 table->state.copy.rows_estimated >= 0) ||
			table == wanted || !needs_estimate(table))
			continue;
		if (list_length(tables) == TABLES_IN_VIEW)
		{
			read_estimates(wanted->set->source, tables);
			tables = list_truncate(tables, 0);
		}
		tables = lappend(tables, table);
	}
	read_estimates(wanted->set->source, tables);
}

/* A table that has had trouble gets the shortest window that we can give. */
static bool
goes_alone(const SyncTable *table)
{
	const TableCopy *copy = &table->state.copy;

	return is_direct(table, table->state.shape) || copy->discards > 0 ||
		   copy->refusals > 0;
}

/*
 * A second copy mostly repairs what the log did not tell, and a replica knows
 * no more than the log.
 */
bool
plan_uses_replica(const SyncTable *table, const TableDef *def)
{
	const TableCopy *copy = &table->state.copy;

	return table->set->subscription->copy_server != NULL &&
		   copy->reason == NULL && copy->completed == 0 &&
		   !is_direct(table, def) && !replica_may_ignore(def->name.database);
}

static bool
can_start(const SyncTable *table)
{
	return !table->is_held &&
		   (copy_has_started(table) || !cascade_awaits_parent(table));
}

static bool
can_join(const SyncTable *table, const SyncTable *leader)
{
	Oid building = index_builder_target();

	return table != leader && !goes_alone(table) && can_start(table) &&
		   !(OidIsValid(building) && table->state.target_oid == building);
}

/*
 * Prefers a copy under way, and then one whose parents are complete.  A table
 * that is passed over goes to the end of the line, not to be met again at once.
 */
static SyncTable *
choose_table(TableSet *tables)
{
	dlist_head *queue = &tables->to_copy;
	SyncTable *passed = NULL;
	SyncTable *first = NULL;

	while (!dlist_is_empty(queue))
	{
		SyncTable *table = dlist_head_element(SyncTable, copy_node, queue);

		if (table == passed)
			break;
		if (can_start(table))
			return table;
		if (first == NULL && !table->is_held)
			first = table;
		if (passed == NULL)
			passed = table;
		dlist_move_tail(queue, &table->copy_node);
	}
	return first;
}

/*
 * A table that has an index built stands out of line meanwhile, and its
 * children wait for it.  It stays at the head, to go on as soon as it can.
 */
static SyncTable *
choose_beside_builder(TableSet *tables)
{
	Oid building = index_builder_target();
	SyncTable *chosen;
	dlist_iter iterator;

	dlist_foreach(iterator, &tables->to_copy)
	{
		SyncTable *table = queued_table(&iterator);

		if (!OidIsValid(building))
			break;
		if (table->state.target_oid != building)
			continue;
		dlist_delete(&table->copy_node);
		chosen = choose_table(tables);
		dlist_push_head(&tables->to_copy, &table->copy_node);
		return chosen && can_start(chosen) ? chosen : NULL;
	}
	return choose_table(tables);
}

List *
plan_tables(TableSet *tables, int most)
{
	SyncTable *leader = choose_beside_builder(tables);
	List *chosen;
	int seen = 0;
	dlist_iter iterator;

	if (leader == NULL)
		return NIL;
	chosen = list_make1(leader);
	dlist_foreach(iterator, &tables->to_copy)
	{
		if (goes_alone(leader) || list_length(chosen) >= most ||
			++seen > TABLES_IN_VIEW)
			break;
		if (can_join(queued_table(&iterator), leader))
			chosen = lappend(chosen, queued_table(&iterator));
	}
	foreach_ptr(SyncTable, table, chosen)
	{
		if (needs_estimate(table))
			estimate_tables(table);
	}
	return chosen;
}

int64
rows_per_piece(const Subscription *subscription, int64 otherwise)
{
	int64 limit = subscription->copy_rate_limit;

	return limit > 0 ? Min(otherwise, Max(1, limit * PIECE_MS / 1000))
					 : otherwise;
}

static int64
planned_rows(const Chunk *chunk)
{
	return chunk->part_rows * list_length(chunk->parts);
}

static int64
choose_part_rows(const SyncTable *table, const Chunk *chunk)
{
	const Subscription *subscription = table->set->subscription;
	const TableCopy *copy = &table->state.copy;
	int64 rows = copy->chunk_rows;

	if (!chunk->has_range)
		return Max(copy->rows_estimated, 1);
	if (!chunk->is_direct)
		rows = Max(rows / chunk->pool->size, 1);
	return rows_per_piece(subscription, subscription->copy_chunk_rows
											? subscription->copy_chunk_rows
											: rows);
}

static int64
parts_wanted(const SyncTable *table, const Chunk *chunk)
{
	const TableCopy *copy = &table->state.copy;

	if (!chunk->has_range || chunk->is_direct)
		return 1;

	/* A table that has needed one chunk already may need any number. */
	if (copy->resume_key != NIL)
		return MAX_COPY_WORKERS;
	return (copy->rows_estimated + copy->rows_estimated / 4) /
			   chunk->part_rows +
		   1;
}

Chunk *
plan_chunk(SyncTable *table, const TableDef *def, ReaderPool *pool,
		   List *chunks)
{
	Chunk *chunk = palloc0(sizeof(Chunk));
	int64 room = rows_per_piece(table->set->subscription, PG_INT64_MAX);
	bool blocking = copy_method(table) == METHOD_BLOCKING;
	int64 parts;

	foreach_ptr(Chunk, earlier, chunks)
	{
		if (earlier->pool != pool || earlier->is_direct ||
			is_direct(table, def))
			return NULL;

		/*
		 * No other read should stay open through all the slices of a long one.
		 */
		if (!earlier->has_range && earlier->part_rows > FIRST_ROWS)
			return NULL;
		room -= planned_rows(earlier);
	}
	chunk->def = def;
	chunk->pool = pool;
	chunk->is_direct = is_direct(table, def);
	chunk->has_range = key_range_possible(def) && !blocking;
	chunk->stream_waits = blocking || table->kind.is_journal;
	chunk->part_rows = choose_part_rows(table, chunk);

	parts = Min(parts_wanted(table, chunk), room / chunk->part_rows);
	for (parts = Max(parts, chunks == NIL); parts > 0; parts--)
	{
		Part *part = palloc0(sizeof(Part));

		if ((part->reader = reader_pool_take(pool)) == NULL)
			break;
		chunk->parts = lappend(chunk->parts, part);
	}
	if (chunk->parts == NIL)
		return NULL;
	chunk->def = table_copy(context_arena(CurrentMemoryContext), def);
	return chunk;
}

void
chunk_keep_parts(Chunk *chunk, int count)
{
	while (list_length(chunk->parts) > count)
	{
		reader_pool_return(chunk->pool, ((Part *) llast(chunk->parts))->reader);
		chunk->parts = list_delete_last(chunk->parts);
	}
}

void
plan_resize(TableCopy *copy, int64 rows, long taken_ms, long piece_ms)
{
	rows =
		Min(rows * piece_ms / Max(taken_ms, 1), copy->chunk_rows * MAX_GROWTH);
	copy->chunk_rows = Min(Max(rows, MIN_CHUNK_ROWS), MAX_CHUNK_ROWS);
}

static List *
copy_key(List *literals)
{
	List *copy = NIL;

	foreach_ptr(char, literal, literals)
		copy = lappend(copy, pstrdup(literal));
	return copy;
}

static bool
same_key(List *a, List *b)
{
	bool same = list_length(a) == list_length(b);

	for (int i = 0; same && i < list_length(a); i++)
		same = strcmp(list_nth(a, i), list_nth(b, i)) == 0;
	return same;
}

void
lookahead_begin(Lookahead *ahead, const Chunk *chunk, uint64 generation)
{
	MemoryContext old = MemoryContextSwitchTo(ahead->context);

	lookahead_collect(ahead);
	MemoryContextReset(ahead->context);
	ahead->def = table_copy(context_arena(ahead->context), chunk->def);
	ahead->generation = generation;
	ahead->part_rows = chunk->part_rows;
	ahead->keys =
		list_make1(copy_key(((Part *) llast(chunk->parts))->range.upto));
	ahead->pool = chunk->pool;
	MemoryContextSwitchTo(old);
}

void
lookahead_collect(Lookahead *ahead)
{
	MemoryContext old;
	KeyRange range = {0};

	if (ahead->scout == NULL)
		return;
	old = MemoryContextSwitchTo(ahead->context);
	if (snapshot_await_bound(ahead->scout, ahead->def, &range))
		ahead->keys = lappend(ahead->keys, range.upto);
	else
		ahead->def = NULL;
	MemoryContextSwitchTo(old);
	reader_pool_return(ahead->pool, ahead->scout);
	ahead->scout = NULL;
}

void
lookahead_step(Lookahead *ahead)
{
	lookahead_collect(ahead);
	if (ahead->def == NULL || llast(ahead->keys) == NIL ||
		(ahead->scout = reader_pool_take(ahead->pool)) == NULL)
		return;
	snapshot_send_bound(ahead->scout, ahead->def,
						&(KeyRange){.after = llast(ahead->keys)},
						ahead->part_rows);
}

/*
 * Bounds need no watermark: any keys in their order will do.  They are of use
 * unless DDL may have changed that order, or the size of parts is far off.
 */
static bool
lookahead_fits(const Lookahead *ahead, const Chunk *chunk, List *start,
			   uint64 generation)
{
	return ahead->def != NULL && ahead->generation == generation &&
		   table_name_equal(ahead->def->name, chunk->def->name) &&
		   same_key(linitial(ahead->keys), start) &&
		   ahead->part_rows <= chunk->part_rows * 3 / 2 &&
		   ahead->part_rows >= chunk->part_rows / 2;
}

/* The chunk's nth part, if it has one that needs a bound. */
static Part *
part_to_bound(const Chunk *chunk, int n)
{
	return chunk->has_range && !chunk->is_direct &&
				   n < list_length(chunk->parts)
			   ? list_nth(chunk->parts, n)
			   : NULL;
}

/*
 * Makes the next part start where the nth ends, or does without further ones.
 */
static void
chain_parts(Chunk *chunk, int n)
{
	List *upto = part_to_bound(chunk, n)->range.upto;

	if (upto == NIL)
		chunk_keep_parts(chunk, n + 1);
	else if (part_to_bound(chunk, n + 1) != NULL)
		part_to_bound(chunk, n + 1)->range.after = upto;
}

/*
 * Sets the ranges that are known without asking.  Returns how many those are.
 */
static int
known_ranges(TableSet *tables, Chunk *chunk, const Lookahead *ahead,
			 uint64 generation)
{
	List *start = tables_find(tables, chunk->def->name)->state.copy.resume_key;
	int n = 0;

	((Part *) linitial(chunk->parts))->range.after = copy_key(start);
	if (!lookahead_fits(ahead, chunk, start, generation))
		return 0;
	for (; part_to_bound(chunk, n) && n + 1 < list_length(ahead->keys); n++)
	{
		part_to_bound(chunk, n)->range.upto =
			copy_key(list_nth(ahead->keys, n + 1));
		chain_parts(chunk, n);
		chunk->part_rows = ahead->part_rows;
	}
	return n;
}

/*
 * Each bound is sought from the one before, or writes in between could put them
 * out of order.  But different tables are asked at once.
 */
void
plan_ranges(TableSet *tables, List *chunks, Lookahead *ahead, uint64 generation)
{
	int known[MAX_COPY_WORKERS];

	for (int i = 0; i < list_length(chunks); i++)
		known[i] = known_ranges(tables, list_nth(chunks, i), ahead, generation);
	ahead->def = NULL;

	for (int wave = 0; wave < MAX_COPY_WORKERS; wave++)
	{
		for (int i = 0; i < list_length(chunks); i++)
		{
			Chunk *chunk = list_nth(chunks, i);
			Part *part = part_to_bound(chunk, known[i]);

			if (part != NULL)
				snapshot_send_bound(part->reader, chunk->def, &part->range,
									chunk->part_rows);
		}
		for (int i = 0; i < list_length(chunks); i++)
		{
			Chunk *chunk = list_nth(chunks, i);
			Part *part = part_to_bound(chunk, known[i]);

			if (part == NULL)
				continue;
			tables->activity = (Activity){
				.table = tables_find(tables, chunk->def->name), .verb = "copy"};
			chunk->is_refused =
				!snapshot_await_bound(part->reader, chunk->def, &part->range);
			if (chunk->is_refused)
				chunk_keep_parts(chunk, 0);
			else
				chain_parts(chunk, known[i]++);
			tables->activity = (Activity){0};
		}
	}
}

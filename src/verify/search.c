/*
 * search.c
 *		Finding the ranges of a table in which rows may differ.
 *
 * The table is cut into ranges of its key.  A range whose checksums match is
 * done with.  Any other is cut again, until the parts are so small, or so many
 * of them differ, that comparing their rows is cheaper.
 *
 * The two checksums are not taken at one moment, so a write in flight makes
 * them differ too.  That costs only a closer look: compare.c alone decides what
 * is a difference.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "snapshot/snapshot.h"
#include "verify/search.h"

#define FIRST_RANGE_ROWS 1000
#define SMALLEST_RANGE_ROWS 200
#define PARTS_OF_A_RANGE 16

#define RANGE_BYTES ((int64) 4 * 1024 * 1024)
#define RANGE_ROWS 100000

/* A few hundredths of a second of the source's time. */
#define BACKGROUND_RANGE_BYTES ((int64) 1024 * 1024)
#define BACKGROUND_RANGE_ROWS 10000

/* One pass over a range, a part at a time. */
typedef struct Sweep
{
	Range left;		 /* what is not cut off yet */
	int64 part_rows; /* or 0, to size the parts by their bytes */
	bool is_over;
	int parts;
	List *differing; /* Ranges */
	int64 equal_rows;
} Sweep;

static int64
most_range_rows(const Search *search)
{
	return in_background(search->session) ? BACKGROUND_RANGE_ROWS : RANGE_ROWS;
}

Search *
search_create(CompareSession *session, const SourceRows *source)
{
	Search *search = palloc(sizeof(Search));

	*search = (Search){.session = session,
					   .source = source,
					   .plan = checksum_plan(source),
					   .key = local_key_create(source),
					   .in_order = true};
	search->range_rows = search->plan && search->key ? FIRST_RANGE_ROWS
													 : most_range_rows(search);
	return search;
}

/* Where the source refuses the query, the range is just not cut. */
static List *
bound_within(Source *source, const TableDef *def, const KeyRange *range,
			 int64 rows)
{
	Connection *connection = source_connection(source);
	List *bound = NIL;
	const Cell *row;

	if (connection_try_query(connection, range_bound_query(def, range, rows)) !=
		0)
		return NIL;
	while ((row = connection_fetch(connection, table_row_key(def)->nparts)) !=
		   NULL)
		bound = key_literals(def, row);
	return bound;
}

/* Cuts the next part off.  NULL if the table is locked, or not as defined. */
static Range *
cut_part(Search *search, Sweep *sweep)
{
	const TableDef *def = search->source->binding->def;
	Source *source = search->session->tables->source;
	TimestampTz began = GetCurrentTimestamp();
	KeyRange keys = source_range(&sweep->left);
	Range *part = palloc(sizeof(Range));

	if (sweep->part_rows > 0)
		keys.upto = bound_within(source, def, &keys, sweep->part_rows);
	else if (key_range_possible(def) &&
			 !snapshot_bound_range(source, def, &keys, search->range_rows))
		return NULL;
	*part = (Range){.after = sweep->left.after, .upto = sweep->left.upto};
	if (keys.upto != NIL)
	{
		part->upto = (Bound){
			keys.upto,
			search->key ? local_key_bound(search->key, keys.upto, &sweep->left)
						: NIL};
		part->rows = sweep->part_rows ? sweep->part_rows : search->range_rows;
	}
	sweep->left.after = part->upto;
	sweep->is_over = keys.upto == NIL;
	sweep->parts++;
	session_charge(search->session, began);
	return part;
}

static void
request_checksum(Search *search, const Range *range, bool in_order)
{
	KeyRange keys = source_range(range);

	checksum_request(search->plan, session_reader(search->session), &keys,
					 in_order);
}

static Checksum
source_checksum(Search *search, const Range *range, bool in_order)
{
	Connection *reader = session_reader(search->session);
	TimestampTz began = GetCurrentTimestamp();
	Checksum checksum;

	request_checksum(search, range, in_order);
	checksum = checksum_receive(reader, in_order);
	session_charge(search->session, began);
	return checksum;
}

static Checksum
target_checksum(const Search *search, const Range *range, bool in_order)
{
	return checksum_local(search->plan, local_key_condition(search->key, range),
						  in_order ? search->key->order : NULL);
}

/* Sizes the next range by the bytes of this one, growing at most eightfold. */
static void
resize_ranges(Search *search, const Checksum *local)
{
	int64 bytes =
		in_background(search->session) ? BACKGROUND_RANGE_BYTES : RANGE_BYTES;
	int64 rows = Min(8 * search->range_rows, most_range_rows(search));

	if (local->bytes > 0)
		rows = Min(rows, bytes * local->rows / local->bytes);
	search->range_rows = Max(rows, 1);
}

/*
 * Until a checksum in order has matched, the order may be all that differs: a
 * partitioned source table is read a partition at a time, for example.
 */
static bool
range_matches(Search *search, const Range *range, const Checksum *source,
			  const Checksum *local)
{
	Checksum source_sum;
	Checksum local_sum;

	if (checksums_match(source, local))
	{
		search->order_is_known |= source->rows > 1;
		return true;
	}
	if (search->order_is_known || source->is_void ||
		source->rows != local->rows)
		return false;
	source_sum = source_checksum(search, range, false);
	local_sum = target_checksum(search, range, false);
	if (!checksums_match(&source_sum, &local_sum))
		return false;
	search->order_is_known = true;
	search->in_order = false;
	return true;
}

/*
 * Compares the checksums of a part, and cuts off the next unless the sweep is
 * over.  verify() does that, and its own sum, while the source works on its.
 */
static bool
sweep_part(Search *search, Sweep *sweep, Range *part, Range **next)
{
	bool overlap = !in_background(search->session);
	bool in_order = search->in_order;
	bool is_last = sweep->is_over;
	Checksum source = {0};
	Checksum local;

	if (overlap)
		request_checksum(search, part, in_order);
	else
		source = source_checksum(search, part, in_order);
	local = target_checksum(search, part, in_order);
	if (sweep->part_rows == 0)
		resize_ranges(search, &local);
	*next = is_last ? NULL : cut_part(search, sweep);
	if (overlap)
		source = checksum_receive(session_reader(search->session), in_order);

	part->rows = source.rows;
	if (range_matches(search, part, &source, &local))
		sweep->equal_rows += source.rows;
	else
		sweep->differing = lappend(sweep->differing, part);
	return is_last || *next != NULL;
}

/* From its first part on, which is cut off already, or NULL. */
static bool
run_sweep(Search *search, Sweep *sweep, Range *part)
{
	if (part == NULL)
		return false;
	while (part != NULL)
	{
		if (!sweep_part(search, sweep, part, &part) ||
			(part != NULL &&
			 !session_rest(search->session, search->source->table)))
			return false;
	}
	return true;
}

/* Makes the range a suspect, or adds its parts that differ to a list. */
static bool
look_closer(Search *search, Range *range, List **differing)
{
	Sweep sweep = {.left = *range,
				   .part_rows = Max(range->rows / PARTS_OF_A_RANGE + 1,
									SMALLEST_RANGE_ROWS / 2)};

	if (!run_sweep(search, &sweep, cut_part(search, &sweep)))
		return false;
	if (4 * list_length(sweep.differing) > 3 * sweep.parts)
		search->suspects = lappend(search->suspects, range);
	else
	{
		search->equal_rows += sweep.equal_rows;
		*differing = list_concat(*differing, sweep.differing);
	}
	return true;
}

/* Goes down from the ranges that differ in a sweep, a level at a time. */
static bool
descend(Search *search, const Sweep *top)
{
	List *level = top->differing;

	search->equal_rows = top->equal_rows;
	while (level != NIL)
	{
		List *next_level = NIL;
		bool has_waited = false;

		foreach_ptr(Range, range, level)
		{
			if (range->rows <= SMALLEST_RANGE_ROWS)
			{
				search->suspects = lappend(search->suspects, range);
				continue;
			}
			if (!has_waited &&
				!session_catch_up(search->session, search->source->table))
				return false;
			has_waited = true;
			if (!look_closer(search, range, &next_level))
				return false;
		}
		level = next_level;
	}
	return true;
}

/* Makes all ranges of the table suspects. */
static bool
suspect_all(Search *search)
{
	Sweep sweep = {0};

	search->suspects = NIL;
	search->equal_rows = 0;
	while (!sweep.is_over)
	{
		Range *part = cut_part(search, &sweep);

		if (part == NULL ||
			!session_rest(search->session, search->source->table))
			return false;
		search->suspects = lappend(search->suspects, part);
	}
	return true;
}

/* Clears the suspects if their sum is that of the whole target. */
static bool
sum_all(Search *search)
{
	Checksum total = {0};
	Checksum local;

	foreach_ptr(Range, range, search->suspects)
	{
		Checksum part = source_checksum(search, range, false);

		range->rows = part.rows;
		checksum_add(&total, &part);
		if (!session_rest(search->session, search->source->table))
			return false;
	}
	local = checksum_local(search->plan, "true", NULL);
	if (checksums_match(&total, &local))
	{
		search->suspects = NIL;
		search->equal_rows = total.rows;
	}
	return true;
}

static void
begin_search(Search *search)
{
	search->searched = (Range){0};
	search->suspects = NIL;
	search->equal_rows = 0;
}

bool
search_table(Search *search)
{
	Sweep sweep = {0};
	int64 suspect_rows = 0;

	begin_search(search);
	if (search->plan != NULL && search->key != NULL)
	{
		if (!run_sweep(search, &sweep, cut_part(search, &sweep)) ||
			!descend(search, &sweep))
			return false;
		foreach_ptr(Range, range, search->suspects)
			suspect_rows += range->rows;

		/* Else the two servers probably sort the keys in different ways. */
		if (search->key->same_order || sweep.parts == 1 ||
			suspect_rows <= search->equal_rows)
			return true;
	}
	return suspect_all(search) && (search->plan == NULL || sum_all(search));
}

bool
search_next_range(Search *search, List *after)
{
	Sweep sweep = {0};
	Range *range;

	Assert(search->key != NULL);
	begin_search(search);
	if (after != NIL)
		sweep.left.after =
			(Bound){after, local_key_bound(search->key, after, &sweep.left)};
	if ((range = cut_part(search, &sweep)) == NULL)
		return false;
	search->searched = *range;
	if (search->plan == NULL)
	{
		search->suspects = list_make1(range);
		return true;
	}
	sweep.is_over = true;
	return run_sweep(search, &sweep, range) && descend(search, &sweep);
}

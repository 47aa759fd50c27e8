/*
 * locate.c
 *		Finding the position of a consistent snapshot on MySQL.
 *
 * MySQL does not tell that position, and to hold commits still for a moment
 * takes privileges that we lack.  But it commits in the order of the log, so a
 * snapshot has the first few of the transactions in its window, and none of the
 * others.  Each number of them is a candidate.
 *
 * The row images say what each changed row was like at each candidate.  We look
 * those rows up in the snapshot, and rule out the candidates that disagree.
 * The true one is never ruled out.  If the table is the same at all that
 * remain, any of them will do.
 *
 * Without a key, a row that the snapshot has may be the twin of one that was
 * inserted.  An earlier snapshot tells how many twins there were before.
 *
 * Foreign key actions change rows without a trace in the log.  So the rows of
 * ancestors serve as evidence too, and what an image says of a child holds only
 * as far as no action can have changed it.
 */
#include "postgres.h"

#include "common/compat.h"
#include "snapshot/locate.h"
#include "snapshot/window.h"

/* Candidate n is the state before step n; the last is that after all steps. */
typedef struct Search
{
	Window *window;
	int first; /* the steps before this are in the snapshot for certain */
	int last;
	int *objections; /* by candidate, as the difference to the one before */
} Search;

static const Step *
step_at(const Search *search, int number)
{
	return list_nth(search->window->steps, number);
}

/* The number of steps that begin before a position. */
static int
steps_before(const Window *window, const Position *position)
{
	int count = 0;

	foreach_ptr(Step, step, window->steps)
		count += position_compare(&step->start, position) < 0;
	return count;
}

static void
rule_out(Search *search, int from, int to)
{
	if (from > to)
		return;
	search->objections[from]++;
	search->objections[to + 1]--;
}

/* The first step in that range that may cascade to the table, or "to". */
static int
first_cascade(const Search *search, const WindowTable *table, int from, int to)
{
	while (table->has_actions && from < to && !step_at(search, from)->cascades)
		from++;
	return table->has_actions ? from : to;
}

/* The last one from "from" through "to", or one less than "from". */
static int
last_cascade(const Search *search, const WindowTable *table, int from, int to)
{
	while (table->has_actions && to >= from && !step_at(search, to)->cascades)
		to--;
	return table->has_actions ? to : from - 1;
}

/* Whether the snapshot's row is as an image says, which is NULL for no row. */
static bool
agrees(const WindowTable *table, const TouchedRow *row, const Digest *image)
{
	if (image == NULL || row->count == 0)
		return image == NULL && row->count == 0;
	for (int i = 0; i < table->def->ncolumns; i++)
	{
		if (image[i] != 0 && image[i] != row->values[i])
			return false;
	}
	return true;
}

/*
 * An action can remove a row, but cannot bring one back.  So that a row exists
 * holds backward in time, and that it does not holds forward.
 */
static void
weigh_keyed_row(Search *search, const WindowTable *table, const TouchedRow *row)
{
	int count = list_length(row->touches);
	Digest *known = palloc0(table->def->ncolumns * sizeof(Digest));

	for (int n = 0; n < count; n++)
	{
		const Touch *touch = list_nth(row->touches, n);
		int step = touch->step;
		int from =
			n > 0 ? ((Touch *) list_nth(row->touches, n - 1))->step + 1 : 0;
		int to = n + 1 < count ? ((Touch *) list_nth(row->touches, n + 1))->step
							   : search->last;

		if (touch->before == NULL)
			from = last_cascade(search, table, from, step) + 1;
		if (!agrees(table, row, touch->before))
			rule_out(search, from, step);

		/* What a partial image leaves out stays as an earlier one had it. */
		for (int i = 0; i < table->def->ncolumns; i++)
		{
			if (touch->after == NULL || touch->after[i] != 0 ||
				step_at(search, step)->is_unclear)
				known[i] = touch->after ? touch->after[i] : 0;
		}
		if (touch->after != NULL)
			to = first_cascade(search, table, step, to);
		if (!agrees(table, row, touch->after ? known : NULL))
			rule_out(search, step + 1, to);
	}
	pfree(known);
}

static int
net_change(const Touch *touch)
{
	return (touch->after != NULL) - (touch->before != NULL);
}

/*
 * Rules out the candidates at which there would be another number of these rows
 * than the snapshot has.  "base" is their number before the first step; if it
 * is not known, the least that the deletes allow is still a bound.
 */
static void
weigh_count(Search *search, const TouchedRow *row, int64 count, int64 base,
			bool base_is_known)
{
	int from = 0;

	foreach_ptr(Touch, touch, row->touches)
	{
		if (base_is_known ? base != count : base > count)
			rule_out(search, from, touch->step);
		base += net_change(touch);
		from = touch->step + 1;
	}
	if (base_is_known ? base != count : base > count)
		rule_out(search, from, search->last);
}

static int64
least_base(const TouchedRow *row)
{
	int64 sum = 0;
	int64 least = 0;

	foreach_ptr(Touch, touch, row->touches)
	{
		sum += net_change(touch);
		least = Max(least, -sum);
	}
	return least;
}

static List *
touched_rows(const WindowTable *table)
{
	List *rows = NIL;
	HASH_SEQ_STATUS scan;
	TouchedRow *row;

	hash_seq_init(&scan, table->rows);
	while ((row = hash_seq_search(&scan)) != NULL)
		rows = lappend(rows, row);
	return rows;
}

/* Whether the changes that the log has of the table's rows prove anything. */
static bool
is_evidence(const Search *search, const WindowTable *table)
{
	foreach_ptr(Step, step, search->window->steps)
	{
		if (table->keyed ? table->has_moving_key && step->moves_keys
						 : table->has_actions && step->cascades)
			return false;
	}
	return table->is_traceable && hash_get_num_entries(table->rows) > 0;
}

static bool
weigh_table(Search *search, WindowTable *table, Connection *connection)
{
	if (!window_probe(search->window, table, connection))
		return false;
	foreach_ptr(TouchedRow, row, touched_rows(table))
	{
		if (table->keyed)
			weigh_keyed_row(search, table, row);
		else
			weigh_count(search, row, row->count, least_base(row), false);
	}
	return true;
}

/* After weigh_table() for a table without a key. */
static void
weigh_against_earlier(Search *search, WindowTable *table,
					  const OpenSnapshot *earlier)
{
	int unsure = steps_before(search->window, &earlier->window.high);
	List *rows = touched_rows(table);
	int64 *counts = palloc(list_length(rows) * sizeof(int64));

	for (int n = 0; n < list_length(rows); n++)
		counts[n] = ((TouchedRow *) list_nth(rows, n))->count;
	if (!window_probe(search->window, table, earlier->connection))
		return;

	/* The earlier snapshot may or may not have the steps of its own window. */
	for (int n = 0; n < list_length(rows); n++)
	{
		TouchedRow *row = list_nth(rows, n);

		if (((Touch *) linitial(row->touches))->step >= unsure)
			weigh_count(search, row, counts[n], row->count, true);
	}
}

/* A candidate that is as good as all others that remain, or -1. */
static int
choose_candidate(const Search *search)
{
	const WindowTable *table = linitial(search->window->tables);
	bool is_traced =
		is_evidence(search, table) ||
		(table->is_traceable && hash_get_num_entries(table->rows) == 0);
	int chosen = -1;
	int objections = 0;

	/* These are about the steps since the candidate that was chosen last. */
	bool may_differ = false;
	Digest balance = 0;

	for (int n = 0; n <= search->last; n++)
	{
		objections += search->objections[n];
		if (objections == 0 && n >= search->first)
		{
			if (chosen >= 0 && (may_differ || (!table->keyed && balance != 0)))
				return -1;
			chosen = n;
			may_differ = false;
			balance = 0;
		}
		if (n == search->last)
			break;
		may_differ |= !is_traced || step_at(search, n)->cascades ||
					  step_at(search, n)->is_unclear;
		balance += step_at(search, n)->balance;
	}
	return chosen;
}

static bool
commits_are_ordered(Source *source)
{
	return strcmp(connection_value(source_connection(source),
								   "SELECT @@global.binlog_order_commits + 0"),
				  "1") == 0;
}

/* Whether no step that is in question can have changed the table. */
static bool
is_quiet(const Search *search)
{
	const WindowTable *table = linitial(search->window->tables);

	for (int n = search->first; n < search->last; n++)
	{
		if (step_at(search, n)->cascades || !table->is_traceable)
			return false;
	}
	foreach_ptr(TouchedRow, row, touched_rows(table))
	{
		if (((Touch *) llast(row->touches))->step >= search->first)
			return false;
	}
	return true;
}

bool
snapshot_locate(Source *source, const TableDef *table, const bool *wanted,
				const OpenSnapshot *snapshot, const OpenSnapshot *earlier,
				bool may_probe, Position *position)
{
	const Watermarks *own = &snapshot->window;
	Search search;
	int chosen;

	*position = own->high;
	if (position_compare(&own->low, &own->high) == 0)
		return true;
	search.window =
		window_read(source, table, wanted,
					earlier ? &earlier->window.low : &own->low, &own->high);
	if (search.window == NULL)
		return false;
	search.first = steps_before(search.window, &own->low);
	search.last = list_length(search.window->steps);
	search.objections = palloc0((search.last + 2) * sizeof(int));
	if (is_quiet(&search))
		return true;
	if (!may_probe || !commits_are_ordered(source))
		return false;

	foreach_ptr(WindowTable, member, search.window->tables)
	{
		if (is_evidence(&search, member) &&
			!weigh_table(&search, member, snapshot->connection))
			return false;
	}
	chosen = choose_candidate(&search);
	if (chosen < 0 && earlier != NULL &&
		is_evidence(&search, linitial(search.window->tables)))
	{
		weigh_against_earlier(&search, linitial(search.window->tables),
							  earlier);
		chosen = choose_candidate(&search);
	}
	if (chosen >= 0 && chosen < search.last)
		*position = step_at(&search, chosen)->start;
	return chosen >= 0;
}

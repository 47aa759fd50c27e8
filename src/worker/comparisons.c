/*
 * comparisons.c
 *		When to compare the tables that a write without rows has put in doubt.
 *
 * A comparison reads all of a table, and such writes tend to come by the
 * hundred.  So they are answered in rounds.  The first round starts after a
 * moment.  The next waits until the writes have stopped for several times as
 * long as the last round took.  If they never stop, each pause is twice the one
 * before. Meanwhile the tables follow the stream.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "target/copy_state.h"
#include "worker/comparisons.h"

/* So comparing takes at most a fifth of the time, until rounds take hours. */
#define QUIET_FACTOR 4
#define LONGEST_PAUSE (6 * USECS_PER_HOUR)

/*
 * Lets the rest of a burst of writes reach the targets before a round starts.
 */
#define SETTLE_MS 500

void
comparisons_start(Worker *worker)
{
	TableSet *tables = worker->applier->tables;
	ComparisonRounds *rounds = &worker->comparisons;
	TimestampTz now;
	bool is_quiet;

	if (tables->copy_wanted || (rounds->began == 0 && tables->doubted_at == 0))
		return;

	now = GetCurrentTimestamp();
	if (rounds->began != 0)
	{
		rounds->quiet =
			Min(QUIET_FACTOR * (now - rounds->began), LONGEST_PAUSE);
		rounds->pause =
			Min(2 * Max(rounds->pause, rounds->quiet), LONGEST_PAUSE);
		rounds->began = 0;
		rounds->ended = now;
	}
	if (tables->doubted_at == 0)
		return;

	if (rounds->noticed == 0)
		rounds->noticed = now;
	if (!TimestampDifferenceExceeds(rounds->noticed, now, SETTLE_MS))
		return;

	is_quiet = now >= Max(tables->doubted_at, rounds->ended) + rounds->quiet;
	if (!is_quiet && now < rounds->ended + rounds->pause)
		return;

	/* After a calm spell, the pauses start small again. */
	if (is_quiet || now > rounds->ended + 2 * rounds->pause)
		rounds->pause = 0;
	rounds->began = now;
	rounds->noticed = tables->doubted_at = 0;
	foreach_ptr(SyncTable, table, tables->all)
		copy_advance(table, COMPARISON_DUE, NULL);
}

/*
 * step_index.c
 *		DdlSteps in the order of the log, and by the names that they are on.
 *
 * Tracing one table then costs as much as its own DDL, however much the other
 * tables have.  A step on a database is filed under an empty table name, and
 * one that may have been on any table under two empty names.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "history/step_index.h"

typedef struct NamedSteps
{
	TableName name;
	List *steps;
} NamedSteps;

void
step_index_init(StepIndex *index)
{
	*index = (StepIndex){
		.context = CurrentMemoryContext,
		.by_name = table_hash_create("mysql_cdc steps", sizeof(NamedSteps))};
}

static void
file_under(StepIndex *index, TableName name, DdlStep *step)
{
	bool found;
	NamedSteps *entry = hash_search(index->by_name, &name, HASH_ENTER, &found);

	if (!found)
		entry->steps = NIL;
	entry->steps = step->number < index->first ? lcons(step, entry->steps)
											   : lappend(entry->steps, step);
}

static void
file_step(StepIndex *index, DdlStep *step, int number)
{
	step->number = number;
	if (step->name.table != NULL)
		file_under(index, step->name, step);
	else if (step->kind == DDL_STEP_OPAQUE)
		file_under(index, (TableName){"", ""}, step);
	else
		file_under(index, (TableName){step->name.database, ""}, step);
	if (step->other.table != NULL)
		file_under(index, step->other, step);
}

void
step_index_append(StepIndex *index, List *steps)
{
	MemoryContext old = MemoryContextSwitchTo(index->context);

	foreach_ptr(DdlStep, step, steps)
	{
		file_step(index, step, step_index_end(index));
		index->steps = lappend(index->steps, step);
	}
	MemoryContextSwitchTo(old);
}

void
step_index_prepend(StepIndex *index, List *steps)
{
	MemoryContext old = MemoryContextSwitchTo(index->context);
	int first = index->first - list_length(steps);
	List *later = index->steps;

	for (int i = list_length(steps) - 1; i >= 0; i--)
		file_step(index, list_nth(steps, i), first + i);
	index->steps = list_concat_copy(steps, later);
	index->first = first;
	list_free(later);
	MemoryContextSwitchTo(old);
}

DdlStep *
step_index_get(const StepIndex *index, int number)
{
	CHECK_FOR_INTERRUPTS();
	if (number < index->first || number >= step_index_end(index))
		return NULL;
	return list_nth(index->steps, number - index->first);
}

/* How many of the steps come before the position, or else the number. */
static int
count_before(const List *steps, const Position *at, int number)
{
	int low = 0;
	int high = list_length(steps);

	CHECK_FOR_INTERRUPTS();
	while (low < high)
	{
		int middle = low + (high - low) / 2;
		const DdlStep *step = list_nth(steps, middle);

		if (at != NULL ? step_precedes(step, at) : step->number < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

DdlStep *
step_index_seek(const StepIndex *index, const Position *at)
{
	return step_index_get(index,
						  index->first + count_before(index->steps, at, 0));
}

static DdlStep *
nearest(const StepIndex *index, TableName name, int number, bool forward)
{
	const TableName keys[] = {name, {name.database, ""}, {"", ""}};
	DdlStep *best = NULL;

	for (size_t k = 0; k < lengthof(keys); k++)
	{
		NamedSteps *entry =
			hash_search(index->by_name, &keys[k], HASH_FIND, NULL);
		List *steps = entry ? entry->steps : NIL;
		int i = count_before(steps, NULL, number) - (forward ? 0 : 1);
		DdlStep *step;

		if (i < 0 || i == list_length(steps))
			continue;
		step = list_nth(steps, i);
		if (best == NULL || (step->number < best->number) == forward)
			best = step;
	}
	return best;
}

DdlStep *
step_index_from(const StepIndex *index, TableName name, int number)
{
	return nearest(index, name, number, true);
}

DdlStep *
step_index_before(const StepIndex *index, TableName name, int number)
{
	return nearest(index, name, number, false);
}

/*
 * step_index.h
 *		DdlSteps in the order of the log, and by the names that they are on.
 *
 * A step is "on" a table if it names the table, if it is on the table's
 * database, or if it may have been on any table.  Steps are known by their
 * numbers, which are consecutive and do not change.
 */
#ifndef HISTORY_STEP_INDEX_H
#define HISTORY_STEP_INDEX_H

#include "history/step.h"

typedef struct StepIndex
{
	MemoryContext context;
	List *steps;
	int first; /* the number of the first */
	HTAB *by_name;
} StepIndex;

/* In the current memory context. */
extern void step_index_init(StepIndex *index);

/* These number a list of steps, which must live as long as the index. */
extern void step_index_append(StepIndex *index, List *steps);
extern void step_index_prepend(StepIndex *index, List *steps);

/* The number after the last step's. */
static inline int
step_index_end(const StepIndex *index)
{
	return index->first + list_length(index->steps);
}

/* These return NULL if there is no such step. */
extern DdlStep *step_index_get(const StepIndex *index, int number);
extern DdlStep *step_index_seek(const StepIndex *index, const Position *at);

/* The first step on the table from that number on, and the last before it. */
extern DdlStep *step_index_from(const StepIndex *index, TableName name,
								int number);
extern DdlStep *step_index_before(const StepIndex *index, TableName name,
								  int number);

#endif

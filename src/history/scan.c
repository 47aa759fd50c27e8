/*
 * scan.c
 *		One pass over a part of the log, which keeps its DDL and nothing else.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "common/glue.h"
#include "logread/cursor.h"
#include "history/scan.h"
#include "common/table_hash.h"

static void
keep_steps(DdlScan *scan, const LoggedStatement *logged, const Position *at,
		   List *steps)
{
	MemoryContext old = MemoryContextSwitchTo(scan->context);
	LoggedDdl *ddl = palloc(sizeof(LoggedDdl));
	ListCell *cell;

	if (scan->file == NULL || strcmp(scan->file, at->file) != 0)
		scan->file = pstrdup(at->file);
	*ddl = (LoggedDdl){*logged, scan->file, at->pos};
	ddl->statement.text =
		arena_copy(context_arena(scan->context), logged->text, logged->length);
	ddl->statement.database = pstrdup(logged->database);
	if (logged->time_zone != NULL)
		ddl->statement.time_zone = pstrdup(logged->time_zone);

	foreach(cell, steps)
	{
		DdlStep *step = palloc(sizeof(DdlStep));

		*step = *(DdlStep *) lfirst(cell);
		step->name = table_name_copy(step->name);
		step->other = table_name_copy(step->other);
		step->ddl = ddl;
		dlist_push_tail(&scan->steps, &step->node);
	}
	MemoryContextSwitchTo(old);
}

static void
scan_statement(DdlScan *scan, const LoggedStatement *logged, const Position *at)
{
	LoggedDdl ddl = {*logged, at->file, at->pos};
	DdlStatement statement;
	Failure failure;
	bool parsed = logged_ddl_parse(scan->source, logged, &statement, &failure);
	List *steps = logged_ddl_steps(scan->source, &ddl, &statement, parsed);

	if (steps != NIL && statement.kind != DDL_TRUNCATE)
		keep_steps(scan, logged, at, steps);
}

static void
note_file(DdlScan *scan, const LogEvent *event)
{
	if (event_class(&event->event) == CLASS_FORMAT ||
		scan->last_file.file[0] == '\0')
	{
		scan->last_file = event->at;
		scan->last_file_created = event->file_created;
	}
	scan->last_file.pos = event->end;
}

bool
ddl_scan(DdlScan *scan, const Position *from, const Position *to)
{
	Cursor *cursor = cursor_open(source_log(scan->source),
								 &(Boundary){.position = *from}, to);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc DDL scan", ALLOCSET_DEFAULT_SIZES);
	const CursorEvent *step;
	bool fits = true;

	dlist_init(&scan->steps);
	while (fits && (step = cursor_next(cursor)) != NULL)
	{
		MemoryContext old;

		note_file(scan, step->event);
		if (step->kind != ROLE_STATEMENT)
			continue;
		old = MemoryContextSwitchTo(scratch);
		scan_statement(scan, &step->query.statement,
					   &cursor_boundary(cursor)->position);
		MemoryContextSwitchTo(old);
		MemoryContextReset(scratch);
		fits = MemoryContextMemAllocated(scan->context, false) < scan->room;
	}
	cursor_close(cursor);
	MemoryContextDelete(scratch);
	return fits;
}

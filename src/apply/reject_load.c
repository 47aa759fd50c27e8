/*
 * reject_load.c
 *		Rejecting rows of a copy.
 *
 * The rows are loaded in groups, each in a subtransaction.  A group that fails
 * is halved until the rows at fault stand alone.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "apply/load.h"
#include "apply/reject.h"
#include "apply/row_image.h"
#include "write/rejected.h"
#include "write/tombstones.h"

#define GROUP_ROWS 512
#define GROUP_BYTES ((Size) 4 * 1024 * 1024)

typedef struct RowGroup
{
	Applier *applier;
	SyncTable *table;
	const TableDef *def;
	const Cell **rows;
	int count;
	const char *identity; /* of the first */
} RowGroup;

static void
run_load(void *arg)
{
	RowGroup *group = arg;

	load_group(group->applier, group->table, group->def, group->rows,
			   group->count);
}

static void
run_identify(void *arg)
{
	RowGroup *group = arg;

	group->identity =
		load_identity(group->applier, group->table, group->def, group->rows[0]);
}

static void
reject_row(RowGroup *group, const ErrorData *error)
{
	SyncTable *table = group->table;
	Rejection rejection = {0};

	if (attempt_write(table, group->applier->writers, run_identify, group) !=
		NULL)
		group->identity =
			row_image_identity(table, group->def, NULL, group->rows[0]);
	if (group->identity == NULL)
		return;
	rejection.identity = group->identity;
	rejection.after = row_image_json(table, group->def, NULL, group->rows[0]);
	rejected_add(table, &rejection, error);
}

static void
load_or_halve(RowGroup group)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc attempt", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	ErrorData *error = NULL;
	RowGroup rest = group;

	if (copy_has_chunk(group.table))
		error = attempt_write(group.table, group.applier->writers, run_load,
							  &group);
	if (error != NULL && group.count == 1)
		reject_row(&group, error);
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
	if (error == NULL || group.count == 1)
		return;
	group.count /= 2;
	rest.rows += group.count;
	rest.count -= group.count;
	load_or_halve(group);
	load_or_halve(rest);
}

/* A fetched row lasts only until the next. */
static const Cell *
keep_row(const Cell *cells, int count)
{
	Cell *kept = palloc(count * sizeof(Cell));

	for (int i = 0; i < count; i++)
	{
		char *data;

		kept[i] = cells[i];
		if (cells[i].state != CELL_VALUE)
			continue;
		data = palloc0(cells[i].length + 1);
		kept[i].data = memcpy(data, cells[i].data, cells[i].length);
	}
	return kept;
}

bool
reject_or_load(Applier *applier, SyncTable *table, const TableDef *def,
			   Connection *reader, TimestampTz deadline, int64 max_rows)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc copied rows", ALLOCSET_DEFAULT_SIZES);
	const Cell *rows[GROUP_ROWS];
	const Cell *cells = NULL;

	do
	{
		RowGroup group = {applier, table, def, rows, 0, NULL};

		/* A group that fails could not give back the tombstones that it has
		 * used up. */
		int64 limit = tombstones_are_left(table->state.copy.tombstones)
						  ? 1
						  : Min(max_rows, GROUP_ROWS);

		CHECK_FOR_INTERRUPTS();
		while (group.count < limit && context->mem_allocated < GROUP_BYTES &&
			   (cells = connection_fetch(reader, def->ncolumns)) != NULL)
		{
			MemoryContext old = MemoryContextSwitchTo(context);

			rows[group.count++] = keep_row(cells, def->ncolumns);
			MemoryContextSwitchTo(old);
		}
		table->state.copy.rows_copied += group.count;
		max_rows -= group.count;
		if (group.count > 0)
			load_or_halve(group);
		MemoryContextReset(context);
	} while (cells != NULL && max_rows > 0 && copy_has_chunk(table) &&
			 GetCurrentTimestamp() <= deadline);
	MemoryContextDelete(context);
	table_mark_dirty(table);
	return cells == NULL;
}

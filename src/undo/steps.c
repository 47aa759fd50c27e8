/*
 * steps.c
 *		Keeps what undoes each change, and writes those steps in reverse.
 *
 * A step has literals but no names, which only the end of the log tells.  In
 * the spool it is the old value of each column, as a string that is empty if
 * the step leaves the column alone, and then a Step.  The spool is written
 * in blocks, and read from the last to the first.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "undo/internal.h"

#define BLOCK_BYTES (256 * 1024)

typedef struct Step
{
	UndoRow *row;
	RowKey key; /* that the change left the row with */
	int values_length;
	ChangeKind kind; /* of the change */
	bool foreign_key_checks;
} Step;

void
steps_begin(Undo *undo)
{
	undo->steps = spool_create();
	initStringInfo(&undo->block);
}

bool
has_cell(const RowChange *row, const Cell *image, int column)
{
	CellState state = image[row->cells[column]].state;

	return state == CELL_VALUE || state == CELL_NULL;
}

void
append_cell(StringInfo sql, const RowChange *row, const Cell *image, int column)
{
	const StreamTable *table = row->change->table;
	int cell = row->cells[column];

	append_literal(sql, row->table->server, &table->def->columns[cell],
				   &table->map->columns[cell], &image[cell]);
}

/* Returns the first column whose old value the log lacks, or -1. */
static int
pack_old_values(StringInfo packed, const RowChange *row,
				const Bitmapset *columns)
{
	const TableDef *def = row->table->then;
	bool is_whole = row->change->kind == CHANGE_DELETE;

	for (int i = 0; i < def->ncolumns; i++)
	{
		if (is_whole ? row->cells[i] >= 0 && is_writable(&def->columns[i])
					 : bms_is_member(i, columns))
		{
			if (!has_cell(row, row->change->before, i))
				return i;
			append_cell(packed, row, row->change->before, i);
		}
		appendStringInfoCharMacro(packed, '\0');
	}
	return -1;
}

static const char **
unpack_values(const UndoTable *table, const char *packed)
{
	const char **values = palloc(table->then->ncolumns * sizeof(char *));

	for (int i = 0; i < table->then->ncolumns;
		 i++, packed += strlen(packed) + 1)
		values[i] = packed[0] != '\0' ? packed : NULL;
	return values;
}

/* The literals of a deleted row, or NULL if the log lacks some. */
const char **
old_values(const RowChange *row)
{
	StringInfo packed = makeStringInfo();

	return pack_old_values(packed, row, NULL) < 0
			   ? unpack_values(row->table, packed->data)
			   : NULL;
}

static void
end_block(Undo *undo)
{
	MemoryContext old = MemoryContextSwitchTo(undo->context);

	spool_append(undo->steps, undo->block.data, undo->block.len);
	undo->block_sizes = lappend_int(undo->block_sizes, undo->block.len);
	resetStringInfo(&undo->block);
	MemoryContextSwitchTo(old);
}

void
add_step(Undo *undo, const RowChange *row, UndoRow *tracked,
		 const Bitmapset *columns)
{
	const Change *change = row->change;
	Step step = {tracked, tracked->key, 0, change->kind,
				 change->foreign_key_checks};
	int start = undo->block.len;
	int missing;

	if ((missing = pack_old_values(&undo->block, row, columns)) >= 0)
		refuse_undo(
			undo, row->table->then->name,
			psprintf(
				"The log lacks the old value of column \"%s\", since binlog_row_image was not FULL.",
				printable(row->table->then->columns[missing].name)));
	step.values_length = undo->block.len - start;
	appendBinaryStringInfo(&undo->block, (const char *) &step, sizeof(step));
	if (undo->block.len >= BLOCK_BYTES)
		end_block(undo);
	row->table->writes |= change->kind == CHANGE_INSERT	  ? SCRIPT_DELETES
						  : change->kind == CHANGE_DELETE ? SCRIPT_INSERTS
														  : SCRIPT_UPDATES;
}

static const char **
by_todays_columns(const UndoTable *table, const char **values)
{
	const char **placed = palloc0(table->today->ncolumns * sizeof(char *));

	for (int i = 0; i < table->then->ncolumns; i++)
		if (table->places[i] >= 0)
			placed[table->places[i]] = values[i];
	return placed;
}

char *
row_condition(RowKey key)
{
	const UndoTable *table = key.table;
	const char **identity = palloc0(table->today->ncolumns * sizeof(char *));
	const char *literal = key.literals;
	StringInfoData sql;

	foreach_int(i, table->identity)
	{
		identity[table->places[i]] = literal;
		literal += strlen(literal) + 1;
	}
	initStringInfo(&sql);
	append_row_condition(&sql, table->today, identity, table->keyed);
	return sql.data;
}

void
write_insert(Script *script, UndoTable *table, const char **values)
{
	table->writes |= SCRIPT_INSERTS;
	script_insert(script, table->today, by_todays_columns(table, values));
}

void
write_delete(Script *script, RowKey key)
{
	key.table->writes |= SCRIPT_DELETES;
	script_delete(script, key.table->today, row_condition(key));
}

/* Gives a row the key that it has once those values are written. */
static void
move_back(Undo *undo, UndoRow *row, const char **values)
{
	const char *literal = row->key.literals;
	StringInfo moved = makeStringInfo();

	foreach_int(i, row->key.table->identity)
	{
		appendStringInfoString(moved, values[i] ? values[i] : literal);
		appendStringInfoChar(moved, '\0');
		literal += strlen(literal) + 1;
	}
	row->key.literals = memcpy(MemoryContextAlloc(undo->context, moved->len),
							   moved->data, moved->len);
	row->key.length = moved->len;
}

static void
write_step(Undo *undo, Script *script, const Step *step, const char *packed)
{
	UndoRow *row = step->row;
	UndoTable *table = step->key.table;
	RowKey key = row->moved_later ? row->key : step->key;
	const char **values = unpack_values(table, packed);

	script_use_foreign_keys(script, step->foreign_key_checks &&
										!undo->restores_cascades);
	if (step->kind == CHANGE_INSERT)
		write_delete(script, key);
	else if (step->kind == CHANGE_DELETE)
		write_insert(script, table, values);
	else
	{
		/* A later update that survives keeps its time. */
		for (int i = -1; row->conflict_at == NULL &&
						 (i = bms_next_member(table->stamps, i)) >= 0;)
			if (bms_is_member(i, row->changed_later))
				values[i] = NULL;
		script_update(script, table->today, by_todays_columns(table, values),
					  row_condition(key));
		if (row->moved_later)
			move_back(undo, row, values);
	}
}

void
write_steps(Undo *undo, Script *script)
{
	MemoryContext scratch = AllocSetContextCreate(
		undo->context, "mysql_cdc undo step", ALLOCSET_DEFAULT_SIZES);
	uint64 start;

	end_block(undo);
	start = spool_size(undo->steps);
	MemoryContextSwitchTo(scratch);
	for (int i = list_length(undo->block_sizes) - 1; i >= 0; i--)
	{
		size_t left = list_nth_int(undo->block_sizes, i);
		const char *block;

		start -= left;
		block = (const char *) spool_read(undo->steps, start, left);
		while (left > 0)
		{
			Step step;

			CHECK_FOR_INTERRUPTS();
			memcpy(&step, block + left - sizeof(step), sizeof(step));
			left -= sizeof(step) + step.values_length;
			if (!step.row->is_skipped)
				write_step(undo, script, &step, block + left);
			MemoryContextReset(scratch);
		}
	}
	MemoryContextSwitchTo(undo->context);
}

/*
 * lineage.c
 *		Where the values that a table had at one moment are at a later one.
 *
 * A table and its columns are followed by name, through renames and through
 * changes of type that keep every value.  Whatever else changes rows without
 * logging them ends the lineage, but only if it reaches a followed column.
 */
#include "postgres.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/binding.h"
#include "feed/lineage.h"
#include "feed/renames.h"

/* The table's key, if equal values in the log and in a result mean one row. */
static const KeyDef *
usable_key(const TableDef *table)
{
	const KeyDef *key = table_row_key(table);

	for (int i = 0; key != NULL && i < key->nparts; i++)
	{
		const TableColumn *column = &table->columns[key->parts[i].column];

		if (column->hidden || column->generated || column_has_labels(column) ||
			(column->unknown & UNKNOWN_TO_READ))
			return NULL;
	}
	return key;
}

static FollowedColumn
follow(const TableDef *table, int column)
{
	if (column < 0)
		return (FollowedColumn){0};
	return (FollowedColumn){pstrdup(table->columns[column].name),
							is_in_primary_key(table, column),
							table->columns[column].generated};
}

Lineage *
lineage_begin(SchemaHistory *history, TableName name, List *used, bool with_key,
			  const Position *at)
{
	const TableDef *table = history_lookup(history, name, at, NULL);
	const KeyDef *key = table && with_key ? usable_key(table) : NULL;
	Lineage *lineage = palloc0(sizeof(Lineage));
	Renames *renames;

	lineage->context = CurrentMemoryContext;
	lineage->name = name;
	lineage->exists = table != NULL;
	if (table == NULL)
		return lineage;
	renames = renames_create(history, at, NULL);
	lineage->columns = palloc((list_length(used) + (key ? key->nparts : 0)) *
							  sizeof(FollowedColumn));
	foreach_ptr(char, column, used)
		lineage->columns[lineage->ncolumns++] =
			follow(table, renames_find_column(renames, table, column, at));
	lineage->nused = lineage->ncolumns;
	for (int i = 0; key != NULL && i < key->nparts; i++)
		lineage->columns[lineage->ncolumns++] =
			follow(table, key->parts[i].column);
	return lineage;
}

bool
lineage_is_touched(const Lineage *lineage, const StatementOutcome *statement)
{
	foreach_ptr(TableChange, change, statement->changes)
		if (table_name_equal(change->name, lineage->name) ||
			(change->kind == TABLE_RENAMED &&
			 table_name_equal(change->new_name, lineage->name)))
			return true;
	return statement->dropped_database != NULL &&
		   strcmp(statement->dropped_database, lineage->name.database) == 0;
}

/* Takes note that the nth column's values are lost, and returns the reason. */
static const char *
lose_column(Lineage *lineage, int n, const char *verb)
{
	if (n < lineage->nused)
		return psprintf("%s column \"%s\"", verb,
						printable(lineage->columns[n].name));
	lineage->key_lost = true;
	return NULL;
}

/* Whether a value that a change of type has kept also reads as it did. */
static bool
reads_alike(const TableColumn *before, const TableColumn *after)
{
	if (after->type == COLUMN_DOUBLE || after->type == COLUMN_BIT)
		return before->type == after->type &&
			   (after->type != COLUMN_BIT || before->length == after->length);
	return true;
}

static bool
rewrites_any(const TableChange *change)
{
	for (int i = 0; i < change->after->ncolumns; i++)
		if (change->origins[i].rewritten)
			return true;
	return false;
}

static const char *
follow_column(Lineage *lineage, int n, const TableChange *change)
{
	FollowedColumn *followed = &lineage->columns[n];
	int old = find_visible_column(change->before, followed->name);

	for (int i = 0; old >= 0 && i < change->after->ncolumns; i++)
	{
		const TableColumn *before = &change->before->columns[old];
		const TableColumn *after = &change->after->columns[i];

		if (change->origins[i].old_column != old)
			continue;
		if (change->origins[i].rewritten || !reads_alike(before, after) ||
			(after->generated && rewrites_any(change)))
			return lose_column(lineage, n, "may have changed the values of");
		lineage->key_lost |= n >= lineage->nused && before->charset != NULL &&
							 (after->charset == NULL ||
							  strcmp(before->charset, after->charset) != 0);
		if (strcmp(followed->name, after->name) != 0)
			followed->name = MemoryContextStrdup(lineage->context, after->name);
		return NULL;
	}
	return lose_column(lineage, n, "dropped");
}

/* Whether the table's key has no column beyond the followed key's. */
static bool
key_is_still_unique(const Lineage *lineage, const TableDef *table)
{
	const KeyDef *key = table_row_key(table);

	for (int i = 0; key != NULL && i < key->nparts; i++)
	{
		const char *name = table->columns[key->parts[i].column].name;
		int n = lineage->nused;

		while (n < lineage->ncolumns &&
			   !name_equal(lineage->columns[n].name, name))
			n++;
		if (n == lineage->ncolumns)
			return false;
	}
	return key != NULL;
}

static const char *
follow_alter(Lineage *lineage, const TableChange *change)
{
	if (change->rows_unknown != NULL && !change->keeps_rows)
		return psprintf("may have changed its rows (%s)",
						printable(change->rows_unknown));
	if (change->origins == NULL)
		return "changed it in a way that cannot be followed";
	for (int n = 0; n < lineage->ncolumns; n++)
	{
		const char *loss =
			lineage->columns[n].name ? follow_column(lineage, n, change) : NULL;

		if (loss != NULL)
			return loss;
	}
	lineage->key_lost |= lineage_has_key(lineage) &&
						 !key_is_still_unique(lineage, change->after);
	return change->dropped_unknown_key
			   ? "dropped a foreign key whose actions the log does not show"
			   : NULL;
}

static const char *
follow_change(Lineage *lineage, const TableChange *change)
{
	switch (change->kind)
	{
		case TABLE_ALTERED:
			return follow_alter(lineage, change);
		case TABLE_TRUNCATED:
			return "emptied it";
		case TABLE_DROPPED:
			return "dropped it";
		default:
			return "created it";
	}
}

const char *
lineage_follow(Lineage *lineage, const StatementOutcome *statement)
{
	bool renamed = false;

	if (!lineage_is_touched(lineage, statement))
		return NULL;
	foreach_ptr(TableChange, change, statement->changes)
	{
		const char *loss;

		if (!table_name_equal(change->name, lineage->name))
			continue;
		if (!lineage->exists)
			return change->kind == TABLE_CREATED ||
						   change->kind == TABLE_DROPPED
					   ? follow_change(lineage, change)
					   : "changed it, and what it was before is not known";

		/* A statement's renames happen at once, so only one is this table's. */
		if (change->kind == TABLE_RENAMED && !renamed)
		{
			MemoryContext old = MemoryContextSwitchTo(lineage->context);

			lineage->name = table_name_copy(change->new_name);
			MemoryContextSwitchTo(old);
			renamed = true;
		}
		else if (change->kind != TABLE_RENAMED &&
				 (loss = follow_change(lineage, change)) != NULL)
			return loss;
	}
	if (statement->dropped_database != NULL)
		return "dropped it";
	return lineage->exists ? NULL : "gave it its name";
}

/* Takes in a change to one column of rows that the log does not show. */
static const char *
follow_unlogged_values(Lineage *lineage, const char *column, const char *verb)
{
	for (int n = 0; n < lineage->ncolumns; n++)
	{
		const FollowedColumn *followed = &lineage->columns[n];

		if (followed->name != NULL &&
			(followed->generated || name_equal(followed->name, column)))
			return lose_column(lineage, n, verb);
	}
	return NULL;
}

const char *
lineage_follow_cascade(Lineage *lineage, const Cascade *cascade)
{
	const char *loss = NULL;

	/* Without a key it stands for an ALTER, which has been followed. */
	if (cascade->key == NULL ||
		!table_name_equal(cascade->child->name, lineage->name))
		return NULL;
	if (cascade->deletes)
		return psprintf("may have deleted rows through foreign key \"%s\"",
						printable(cascade->key->name));
	for (int i = 0; loss == NULL && i < cascade->key->ncolumns; i++)
	{
		if (cascade->changed[i])
			loss = follow_unlogged_values(
				lineage, cascade->child->columns[cascade->key->columns[i]].name,
				psprintf("may have changed, through foreign key \"%s\",",
						 printable(cascade->key->name)));
	}
	return loss;
}

const char *
lineage_follow_gap(Lineage *lineage, const Gap *gap)
{
	if (!gap->may_cascade && !table_name_equal(gap->table, lineage->name))
		return NULL;
	if (gap->column != NULL)
		return follow_unlogged_values(lineage, gap->column,
									  "lacks a value of virtual");
	return psprintf("may have changed more than the log shows (%s)",
					gap->reason);
}

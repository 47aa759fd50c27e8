/*
 * past_layout.c
 *		The followed columns of a table, under one of its definitions.
 *
 * Rows keep their cells until they are returned.  So a value that came after
 * the moment is never converted to the reader's type, which it may not fit.
 */
#include "postgres.h"

#include "common/glue.h"
#include "feed/past_layout.h"
#include "feed/row_identity.h"

struct PastLayout
{
	const TableDef *def; /* the source's */
	int nused;
	int ncolumns;
	int *sources; /* by followed column; -1 if the table lacked it */

	/* By followed column; NULL for those that do not identify a row. */
	IdentityPart **parts;
	StringInfoData identities[2];

	StreamTable shown;
	Cell *cells;
};

/* A copy with as much of the map as a converter needs. */
static TableMap *
copy_map(const TableMap *map, const int *sources, int ncolumns)
{
	TableMap *copy;

	if (map == NULL)
		return NULL;
	copy = palloc0(sizeof(TableMap));
	copy->ncolumns = ncolumns;
	copy->columns = palloc0(ncolumns * sizeof(LoggedColumn));
	for (int i = 0; i < ncolumns; i++)
	{
		if (sources[i] < 0)
			continue;
		copy->columns[i] = map->columns[sources[i]];
		copy->columns[i].name = NULL;
		copy->columns[i].nlabels = 0;
	}
	return copy;
}

static TableDef *
shown_definition(const PastLayout *layout, const Lineage *lineage, List *used,
				 TableName name)
{
	TableColumn *columns = palloc0(layout->nused * sizeof(TableColumn));
	KeyPart *parts = palloc0(layout->nused * sizeof(KeyPart));
	KeyDef *key = palloc(sizeof(KeyDef));
	TableDef *def = palloc(sizeof(TableDef));

	/* A converter treats zero dates in a primary key differently. */
	*key = (KeyDef){.name = "PRIMARY", .kind = KEY_PRIMARY, .parts = parts};
	for (int i = 0; i < layout->nused; i++)
	{
		if (layout->sources[i] >= 0)
			columns[i] = layout->def->columns[layout->sources[i]];
		columns[i].name = list_nth(used, i);
		columns[i].hidden = layout->sources[i] < 0;
		if (lineage->columns[i].in_primary_key)
		{
			columns[i].nullable = false;
			parts[key->nparts++].column = i;
		}
	}
	*def = (TableDef){.name = name,
					  .ncolumns = layout->nused,
					  .columns = columns,
					  .nkeys = key->nparts > 0,
					  .keys = key};
	return def;
}

PastLayout *
past_layout_create(Source *source, const Lineage *lineage, List *used,
				   TableName name, const StreamTable *table)
{
	PastLayout *layout = palloc0(sizeof(PastLayout));
	bool is_keyed = lineage_has_key(lineage);
	StreamTable copy = {
		.def = table_copy(context_arena(CurrentMemoryContext), table->def),
		.map = table->map};

	layout->def = copy.def;
	layout->nused = lineage->nused;
	layout->ncolumns = lineage->ncolumns;
	layout->sources = palloc(layout->ncolumns * sizeof(int));
	layout->parts = palloc0(layout->ncolumns * sizeof(IdentityPart *));
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const char *column = lineage->columns[i].name;

		layout->sources[i] =
			column ? find_visible_column(copy.def, column) : -1;
		if (column != NULL && layout->sources[i] < 0)
			return NULL;
		if (column != NULL && (!is_keyed || i >= layout->nused))
			layout->parts[i] = identity_part_create(
				source, &copy, layout->sources[i], is_keyed);
	}
	initStringInfo(&layout->identities[0]);
	initStringInfo(&layout->identities[1]);
	layout->cells = palloc((layout->nused + 1) * sizeof(Cell));
	layout->shown = (StreamTable){
		.def = shown_definition(layout, lineage, used, name),
		.map = copy_map(table->map, layout->sources, layout->nused),
		.context = CurrentMemoryContext};
	return layout;
}

StreamTable *
past_layout_table(PastLayout *layout)
{
	return &layout->shown;
}

bool *
past_layout_wanted(const PastLayout *layout)
{
	bool *wanted = palloc0(layout->def->ncolumns * sizeof(bool));

	for (int i = 0; i < layout->ncolumns; i++)
		if (layout->sources[i] >= 0)
			wanted[layout->sources[i]] = true;
	return wanted;
}

bool
past_layout_is_changed(const PastLayout *layout, const Change *change)
{
	for (int i = 0; change->kind == CHANGE_UPDATE && i < layout->ncolumns; i++)
	{
		int source = layout->sources[i];

		if (source >= 0 && change->after[source].state != CELL_ABSENT &&
			!same_cell(&change->before[source], &change->after[source]))
			return true;
	}
	return change->kind != CHANGE_UPDATE;
}

/* These two return NULL, or the name of a column whose value is lacking. */
static const char *
identify(PastLayout *layout, const Change *change, bool old_row)
{
	StringInfo identity = &layout->identities[old_row];

	resetStringInfo(identity);
	for (int i = 0; i < layout->ncolumns; i++)
		if (layout->parts[i] != NULL &&
			!identity_append(identity, layout->parts[i], change, old_row))
			return layout->def->columns[layout->sources[i]].name;
	return NULL;
}

static const char *
take_cells(PastLayout *layout, const Cell *row)
{
	for (int i = 0; i < layout->nused; i++)
	{
		int source = layout->sources[i];

		layout->cells[i] =
			source < 0 ? (Cell){.state = CELL_NULL} : row[source];
		if (layout->cells[i].state == CELL_ABSENT)
			return layout->def->columns[source].name;
	}
	return NULL;
}

const char *
past_layout_add_change(PastLayout *layout, PastRows *rows, const Change *change)
{
	StringInfo old = &layout->identities[true];
	StringInfo new = &layout->identities[false];
	PastRow row = {layout, layout->cells};
	bool is_keyed = layout->ncolumns > layout->nused;
	const char *lacking;

	if (change->before != NULL)
	{
		if ((lacking = identify(layout, change, true)) != NULL ||
			(lacking = take_cells(layout, change->before)) != NULL)
			return lacking;
		past_rows_add(rows, ROW_OLD, old, row);
	}
	if (change->after == NULL)
		return NULL;
	if ((lacking = identify(layout, change, false)) != NULL)
		return lacking;

	/* Only a key's first row counts, and that cannot be this one. */
	if (!is_keyed || change->before == NULL || old->len != new->len ||
		memcmp(old->data, new->data, old->len) != 0)
		past_rows_add(rows, ROW_NEW, new, row);
	return NULL;
}

PastRow
past_layout_add_current(PastLayout *layout, PastRows *rows, const Cell *cells)
{
	PastRow row = {layout, layout->cells};

	identify(layout, &(Change){.after = cells}, false);
	take_cells(layout, cells);
	return past_rows_add(rows, ROW_CURRENT, &layout->identities[false], row)
			   ? (PastRow){0}
			   : row;
}

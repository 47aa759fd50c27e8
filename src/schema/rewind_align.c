/*
 * rewind_align.c
 *		Makes a definition of a PartialTable, by aligning it with a table map.
 *
 * Columns that were not moved appear in the map in their order.  Dropped and
 * moved ones fill the gaps.  Putting each of the former as far left as its type
 * fits, and then as far right, gives the two extremes of all possible
 * alignments.  A column's place is certain where both agree.
 */
#include <limits.h>

#include "schema/rewind.h"

#define NOWHERE (-1)

/* Where each column of a PartialTable is in the table map. */
typedef struct Placement
{
	int ncolumns;	 /* of the table, without the hidden ones of indexes */
	int *positions;	 /* by column of the partial table; NOWHERE if it was not
						there */
	bool *uncertain; /* the position is one of several possible */
} Placement;

static void *
by_column(const PartialTable *partial, size_t size)
{
	return arena_alloc(partial->arena,
					   (size_t) (partial->table.ncolumns + 1) * size);
}

static Placement
placement_create(const PartialTable *partial)
{
	return (Placement){0, by_column(partial, sizeof(int)),
					   by_column(partial, sizeof(bool))};
}

static bool
can_stand_at(const PartialTable *partial, int index, const MapReader *reader,
			 int position)
{
	TableColumn column = partial->columns[index];

	if (partial->doubts[index].type_lost)
		return true;
	if (partial->doubts[index].null_lost)
		column.nullable = reader->map->columns[position].nullable;
	return column_fits(reader, position, &column);
}

/* Packs the unmoved columns to the left, or with step -1 to the right. */
static bool
pack(const PartialTable *partial, const MapReader *reader, const bool *existed,
	 int width, int step, int *positions)
{
	int count = partial->table.ncolumns;
	int position = step > 0 ? 0 : width - 1;

	for (int i = step > 0 ? 0 : count - 1; i >= 0 && i < count; i += step)
	{
		positions[i] = NOWHERE;
		if (!existed[i] || partial->doubts[i].place_lost)
			continue;
		while (position >= 0 && position < width &&
			   !can_stand_at(partial, i, reader, position))
			position += step;
		if (position < 0 || position >= width)
			return false;
		positions[i] = position;
		position += step;
	}
	return true;
}

static void
fill_gaps(const PartialTable *partial, const bool *existed,
		  Placement *placement)
{
	bool *taken = by_column(partial, sizeof(bool));
	bool any_uncertain = false;
	int loose = 0;
	int gap = 0;

	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		if (placement->positions[i] != NOWHERE)
			taken[placement->positions[i]] = true;
		any_uncertain |= placement->uncertain[i];
		loose += existed[i] && partial->doubts[i].place_lost;
	}
	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		if (!existed[i] || !partial->doubts[i].place_lost)
			continue;
		while (taken[gap])
			gap++;
		placement->positions[i] = gap++;
		placement->uncertain[i] = any_uncertain || loose > 1;
	}
}

/* The bits of "choice" say which of the optional columns were there. */
static bool
place_by_type(const PartialTable *partial, const MapReader *reader,
			  unsigned choice, Placement *placement)
{
	const TableMap *map = reader->map;
	bool *existed = by_column(partial, sizeof(bool));
	int *rightmost = by_column(partial, sizeof(int));
	int at_most = partial->keys_lost
					  ? INT_MAX
					  : most_hidden_columns(&partial->table, map->is_mariadb);
	int width = 0;

	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		existed[i] = !partial->doubts[i].absent;
		if (existed[i] && partial->doubts[i].optional)
		{
			existed[i] = choice & 1;
			choice >>= 1;
		}
		width += existed[i];
	}

	*placement = placement_create(partial);
	placement->ncolumns = width;
	if (!rest_can_be_hidden(reader, width, at_most) ||
		!pack(partial, reader, existed, width, 1, placement->positions) ||
		!pack(partial, reader, existed, width, -1, rightmost))
		return false;
	for (int i = 0; i < partial->table.ncolumns; i++)
		placement->uncertain[i] = placement->positions[i] != rightmost[i];
	fill_gaps(partial, existed, placement);
	return true;
}

static bool
fail_to_fit(Failure *failure)
{
	return fail(failure, FAILURE_MISMATCH,
				"the columns of the rows have other types or another number");
}

static bool
place_without_names(const PartialTable *partial, const MapReader *reader,
					Placement *placement, Failure *failure)
{
	int optional = 0;
	int found = 0;

	for (int i = 0; i < partial->table.ncolumns; i++)
		optional += partial->doubts[i].optional && !partial->doubts[i].absent;
	if (optional > PARTIAL_MAX_OPTIONAL)
		return fail(failure, FAILURE_LIMIT,
					"more than %d columns may or may not have been there",
					PARTIAL_MAX_OPTIONAL);

	for (unsigned choice = 0; choice < 1U << optional; choice++)
	{
		Placement candidate;

		if (!place_by_type(partial, reader, choice, &candidate))
			continue;
		if (found++ > 0)
			return fail(failure, FAILURE_UNSUPPORTED,
						"it does not say which of its columns were there");
		*placement = candidate;
	}
	return found > 0 || fail_to_fit(failure);
}

static bool
place_by_name(const PartialTable *partial, const MapReader *reader,
			  Placement *placement, Failure *failure)
{
	const TableMap *map = reader->map;

	for (int i = 0; i < partial->table.ncolumns; i++)
		placement->positions[i] = NOWHERE;
	while (!rest_can_be_hidden(reader, placement->ncolumns, INT_MAX))
	{
		int position = placement->ncolumns++;
		int i = partial_find_column(partial, map->columns[position].name);

		if (i < 0 || placement->positions[i] != NOWHERE ||
			!can_stand_at(partial, i, reader, position))
			return fail_to_fit(failure);
		placement->positions[i] = position;
	}
	return true;
}

static int
certain_position(const Placement *placement, int column)
{
	return placement->uncertain[column] ? NOWHERE
										: placement->positions[column];
}

/*
 * MySQL takes a dropped column out of its keys, so what is left of a unique
 * key need not have been unique.  MariaDB refuses such a drop.
 */
static bool
may_have_been_wider(const PartialTable *partial, const Placement *placement,
					const TableDef *table, KeyKind kind)
{
	if (partial->mariadb || (kind != KEY_PRIMARY && kind != KEY_UNIQUE))
		return false;
	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		int position = placement->positions[i];

		if (partial->doubts[i].dropped && position != NOWHERE &&
			(kind == KEY_UNIQUE || placement->uncertain[i] ||
			 !table->columns[position].nullable))
			return true;
	}
	return false;
}

static void
place_keys(const PartialTable *partial, const Placement *placement,
		   TableDef *table)
{
	KeyDef *keys = arena_alloc(partial->arena,
							   (partial->table.nkeys + 1) * sizeof(KeyDef));

	table->keys = keys;
	table->nkeys = 0;
	for (int k = 0; k < partial->table.nkeys; k++)
	{
		KeyDef key = partial->keys[k];
		KeyPart *parts =
			arena_copy(partial->arena, key.parts, key.nparts * sizeof(KeyPart));
		bool whole = !may_have_been_wider(partial, placement, table, key.kind);

		for (int i = 0; i < key.nparts; i++)
		{
			if (parts[i].column < 0)
				continue;
			parts[i].column = certain_position(placement, parts[i].column);
			whole = whole && parts[i].column != NOWHERE;
		}
		key.parts = parts;
		if (whole)
			keys[table->nkeys++] = key;
	}
}

static void
place_foreign_keys(const PartialTable *partial, const Placement *placement,
				   TableDef *table)
{
	ForeignKeyDef *keys =
		arena_alloc(partial->arena,
					(partial->table.nforeign_keys + 1) * sizeof(ForeignKeyDef));

	table->foreign_keys = keys;
	table->nforeign_keys = 0;
	for (int k = 0; k < partial->table.nforeign_keys; k++)
	{
		ForeignKeyDef key = partial->foreign_keys[k];
		int *columns =
			arena_copy(partial->arena, key.columns, key.ncolumns * sizeof(int));
		bool whole = true;

		for (int i = 0; i < key.ncolumns; i++)
		{
			columns[i] = certain_position(placement, columns[i]);
			whole = whole && columns[i] != NOWHERE;
		}
		key.columns = columns;
		if (whole)
			keys[table->nforeign_keys++] = key;
	}
}

static TableDef *
placed_table(const PartialTable *partial, const Placement *placement,
			 const TableColumn *columns)
{
	TableDef *table =
		arena_copy(partial->arena, &partial->table, sizeof(TableDef));

	table->columns = columns;
	table->ncolumns = placement->ncolumns;
	if (table->system_versioned)
		table->row_end_column = placement->positions[table->row_end_column];
	place_keys(partial, placement, table);
	place_foreign_keys(partial, placement, table);
	return table;
}

static TableDef *
table_without_map(const PartialTable *partial, bool is_outline)
{
	TableColumn *columns = by_column(partial, sizeof(TableColumn));
	Placement placement = placement_create(partial);

	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		const ColumnDoubt *doubt = &partial->doubts[i];
		TableColumn *column = &columns[placement.ncolumns];

		placement.positions[i] = doubt->absent ? NOWHERE : placement.ncolumns;
		if (doubt->absent)
			continue;
		if (doubt->optional ||
			(!is_outline && (doubt->type_lost || doubt->null_lost)))
			return NULL;
		*column = partial->columns[i];
		column->nullable |= doubt->null_lost;
		if (doubt->type_lost)
			*column = (TableColumn){.name = column->name,
									.type = COLUMN_TEXT,
									.nullable = true,
									.unknown = UNKNOWN_TYPE | UNKNOWN_CHARSET |
											   UNKNOWN_DEFAULT,
									.unknown_since = doubt->blame};
		placement.ncolumns++;
	}
	return placed_table(partial, &placement, columns);
}

TableDef *
partial_to_table(const PartialTable *partial)
{
	return table_without_map(partial, false);
}

TableDef *
partial_outline(const PartialTable *partial)
{
	return table_without_map(partial, true);
}

/* The statement that made the places of columns uncertain. */
static const char *
blame_for_places(const PartialTable *partial, const Placement *placement)
{
	for (int i = partial->table.ncolumns - 1; i >= 0; i--)
		if (placement->uncertain[i] && partial->doubts[i].place_lost)
			return partial->doubts[i].blame;
	return partial->blame;
}

static TableColumn
placed_column(const PartialTable *partial, const Placement *placement,
			  int index, const MapReader *reader)
{
	const ColumnDoubt *doubt = &partial->doubts[index];
	const TableColumn *known = &partial->columns[index];
	int position = placement->positions[index];
	TableColumn column = *known;

	if (placement->uncertain[index])
	{
		column = column_from_map(reader, position,
								 blame_for_places(partial, placement));
		column.unknown |= UNKNOWN_TYPE | UNKNOWN_PLACE;
	}
	else if (doubt->type_lost)
		column = column_from_map(reader, position, doubt->blame);
	column.name = known->name;
	if (!reader->all_nullable)
		column.nullable = reader->map->columns[position].nullable;
	return column_fitted(reader, position, &column);
}

TableDef *
partial_align(const PartialTable *partial, const MapReader *reader,
			  Failure *failure)
{
	const TableMap *map = reader->map;
	TableColumn *columns =
		arena_alloc(partial->arena, (map->ncolumns + 1) * sizeof(TableColumn));
	Placement placement = placement_create(partial);
	TableDef *table;

	if (!(map->has_names ? place_by_name : place_without_names)(
			partial, reader, &placement, failure))
		return NULL;
	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		int position = placement.positions[i];
		bool is_period =
			partial->table.system_versioned &&
			(partial->columns[i].hidden || i == partial->table.row_end_column);

		if (position == NOWHERE && !is_period)
			continue;
		if (position == NOWHERE || (is_period && placement.uncertain[i]) ||
			((placement.uncertain[i] || partial->doubts[i].type_lost) &&
			 column_width_in_doubt(map, position)))
		{
			fail(failure, FAILURE_UNSUPPORTED,
				 "the rows cannot be read without knowing column \"%s\"",
				 partial->columns[i].name);
			return NULL;
		}
		columns[position] = placed_column(partial, &placement, i, reader);
	}

	table = placed_table(partial, &placement, columns);
	table_add_hidden(reader, table, columns);
	if (map->has_names && partial->keys_lost)
		table_take_primary_key(reader, table);
	return table;
}

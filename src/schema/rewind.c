/*
 * rewind.c
 *		Undoes one ALTER TABLE on a sketch.
 *
 * The clauses of a statement act at once.  So the columns that they made are
 * all looked up first, under their new names, and only then taken back.
 */
#include <string.h>

#include "schema/rewind.h"

static void *
copy_with_room(Arena arena, const void *items, int count, int room, size_t size)
{
	void *copy = arena_alloc(arena, (size_t) (count + room + 1) * size);

	if (count > 0)
		memcpy(copy, items, (size_t) count * size);
	return copy;
}

Sketch *
sketch_create(Arena arena, const TableDef *table, bool mariadb)
{
	Sketch *sketch = arena_alloc(arena, sizeof(Sketch));

	sketch->arena = arena;
	sketch->mariadb = mariadb;
	sketch->table = *table;
	sketch->table.columns = sketch->columns = copy_with_room(
		arena, table->columns, table->ncolumns, 0, sizeof(TableColumn));
	sketch->doubts =
		copy_with_room(arena, NULL, 0, table->ncolumns, sizeof(ColumnDoubt));
	sketch->table.keys = sketch->keys =
		copy_with_room(arena, table->keys, table->nkeys, 0, sizeof(KeyDef));
	sketch->table.foreign_keys = sketch->foreign_keys =
		copy_with_room(arena, table->foreign_keys, table->nforeign_keys, 0,
					   sizeof(ForeignKeyDef));
	return sketch;
}

int
sketch_find_column(const Sketch *sketch, const char *name)
{
	for (int i = 0; i < sketch->table.ncolumns; i++)
		if (!sketch->doubts[i].absent &&
			name_equal(sketch->columns[i].name, name))
			return i;
	return -1;
}

static void
lose_keys(Sketch *sketch, const char *blame)
{
	sketch->keys_lost = true;
	sketch->blame = blame;
}

static void
lose_type(Sketch *sketch, int column, const char *blame)
{
	sketch->doubts[column].type_lost = true;
	sketch->doubts[column].blame = sketch->blame = blame;
}

static bool
key_is(const Sketch *sketch, const KeyDef *key, const KeySpec *spec)
{
	if (key->kind != spec->kind)
		return false;
	if (key->kind == KEY_PRIMARY)
		return true;
	if (spec->name != NULL && key->name != NULL)
		return name_equal(key->name, spec->name);
	if (key->nparts != spec->nparts)
		return false;
	for (int i = 0; i < key->nparts; i++)
	{
		const char *name = spec->parts[i].column;

		if (key->parts[i].column !=
			(name ? sketch_find_column(sketch, name) : -1))
			return false;
	}
	return true;
}

static void
remove_key(Sketch *sketch, int k)
{
	memmove(&sketch->keys[k], &sketch->keys[k + 1],
			(size_t) (--sketch->table.nkeys - k) * sizeof(KeyDef));
}

static void
undo_add_key(Sketch *sketch, const AlterClause *clause, const char *blame)
{
	const KeySpec *spec = clause->key;
	int k = sketch->table.nkeys - 1;

	while (k >= 0 && !key_is(sketch, &sketch->keys[k], spec))
		k--;
	if (k >= 0)
		remove_key(sketch, k);
	if (clause->conditional)
		lose_keys(sketch, blame);

	/* The key may have had columns since dropped; none of it can stay. */
	for (int i = sketch->table.nkeys - 1; k < 0 && i >= 0; i--)
	{
		if (spec->kind != KEY_UNIQUE || sketch->keys[i].kind != KEY_UNIQUE ||
			spec->name != NULL)
			continue;
		remove_key(sketch, i);
		lose_keys(sketch, blame);
	}

	for (int i = 0; spec->kind == KEY_PRIMARY && i < spec->nparts; i++)
	{
		const char *name = spec->parts[i].column;
		int column = name ? sketch_find_column(sketch, name) : -1;

		if (column < 0)
			continue;
		sketch->doubts[column].null_lost = true;
		sketch->doubts[column].blame = blame;
	}
}

static bool
foreign_key_is(const Sketch *sketch, const ForeignKeyDef *key,
			   const ForeignKeySpec *spec)
{
	if (key->ncolumns != spec->key.ncolumns ||
		key->on_delete != spec->key.on_delete ||
		key->on_update != spec->key.on_update ||
		!table_name_equal(key->parent, spec->key.parent))
		return false;
	for (int i = 0; i < key->ncolumns; i++)
		if (key->columns[i] != sketch_find_column(sketch, spec->columns[i]))
			return false;
	return true;
}

static void
undo_add_foreign_key(Sketch *sketch, const ForeignKeySpec *spec)
{
	for (int k = sketch->table.nforeign_keys - 1; k >= 0; k--)
	{
		ForeignKeyDef *key = &sketch->foreign_keys[k];

		if (!foreign_key_is(sketch, key, spec))
			continue;
		memmove(key, key + 1,
				(size_t) (--sketch->table.nforeign_keys - k) * sizeof(*key));
		return;
	}
}

static void
undo_key_clauses(Sketch *sketch, const DdlStatement *statement,
				 const char *blame)
{
	for (int i = statement->nclauses - 1; i >= 0; i--)
	{
		const AlterClause *clause = &statement->clauses[i];

		if (clause->kind == CLAUSE_ADD_KEY)
			undo_add_key(sketch, clause, blame);
		else if (clause->kind == CLAUSE_ADD_FOREIGN_KEY)
			undo_add_foreign_key(sketch, clause->foreign_key);
		else if (clause->kind == CLAUSE_DROP_KEY ||
				 clause->kind == CLAUSE_DROP_FOREIGN_KEY ||
				 clause->kind == CLAUSE_DROP_CONSTRAINT)
			lose_keys(sketch, blame);
	}
	for (int k = 0; k < sketch->table.nkeys; k++)
	{
		KeyDef *key = &sketch->keys[k];

		for (int i = 0; key->name != NULL && i < statement->nclauses; i++)
		{
			const AlterClause *clause = &statement->clauses[i];

			if (clause->kind == CLAUSE_RENAME_KEY &&
				name_equal(clause->new_name, key->name))
			{
				key->name = clause->name;
				break;
			}
		}
	}
}

/* Whether no conversion between charsets can have changed the labels. */
static bool
labels_are_plain(const TableColumn *column)
{
	for (int i = 0; i < column->nlabels; i++)
	{
		const Label *label = &column->labels[i];

		for (size_t b = 0; label->text != NULL && b < label->length; b++)
			if (label->text[b] < ' ' || label->text[b] > '~' ||
				label->text[b] == '?')
				return false;
	}
	return true;
}

static void
undo_conversion(Sketch *sketch, CharsetSpec to, const char *blame)
{
	bool to_binary = to.charset != NULL && strcmp(to.charset, "binary") == 0;

	for (int i = 0; i < sketch->table.ncolumns; i++)
	{
		const TableColumn *column = &sketch->columns[i];

		if (column->charset == NULL ||
			(strcmp(column->charset, "binary") == 0 && !to_binary))
			continue;
		if (column->nlabels == 0 || to_binary || !labels_are_plain(column))
			lose_type(sketch, i, blame);
	}
}

static void
undo_add_versioning(Sketch *sketch)
{
	sketch->table.system_versioned = false;
	sketch->table.row_end_column = 0;
	for (int i = 0; i < sketch->table.ncolumns; i++)
		sketch->doubts[i].absent |= sketch->columns[i].hidden;
}

static bool
undo_table_clause(Sketch *sketch, const AlterClause *clause, const char *blame,
				  Failure *failure)
{
	switch (clause->kind)
	{
		case CLAUSE_CONVERT_CHARSET:
			undo_conversion(sketch, clause->charset, blame);
			sketch->table.charset = sketch->table.collation = NULL;
			break;
		case CLAUSE_DEFAULT_CHARSET:
			sketch->table.charset = sketch->table.collation = NULL;
			break;
		case CLAUSE_ENGINE:
			sketch->table.engine = NULL;
			break;
		case CLAUSE_COMMENT:
			sketch->table.comment = NULL;
			break;
		case CLAUSE_ADD_VERSIONING:
			undo_add_versioning(sketch);
			break;
		case CLAUSE_DROP_VERSIONING:
			return fail(failure, FAILURE_UNSUPPORTED,
						"it does not say which columns held the period");
		default:
			break;
	}
	return true;
}

/* The name that a clause gives to a column, or NULL. */
static const char *
name_given(const AlterClause *clause)
{
	if (clause->kind == CLAUSE_ADD_COLUMN ||
		clause->kind == CLAUSE_CHANGE_COLUMN)
		return clause->column->column.name;
	return clause->kind == CLAUSE_RENAME_COLUMN ? clause->new_name : NULL;
}

/* The name that a clause needs a column to have had, or NULL. */
static const char *
name_taken(const AlterClause *clause)
{
	if (clause->kind == CLAUSE_CHANGE_COLUMN ||
		clause->kind == CLAUSE_RENAME_COLUMN ||
		clause->kind == CLAUSE_DROP_COLUMN)
		return clause->name;
	return NULL;
}

static bool
others_use_name(const DdlStatement *statement, const AlterClause *clause,
				const char *(*name_of)(const AlterClause *), const char *name)
{
	for (int i = 0; name != NULL && i < statement->nclauses; i++)
	{
		const AlterClause *other = &statement->clauses[i];

		if (other != clause && name_of(other) != NULL &&
			name_equal(name_of(other), name))
			return true;
	}
	return false;
}

/* Sets *made to the column that the clause made, or to -1 if it made none. */
static bool
find_made_column(const Sketch *sketch, const DdlStatement *statement,
				 const AlterClause *clause, int *made, Failure *failure)
{
	const char *given = name_given(clause);
	const char *taken = name_taken(clause);

	*made = given ? sketch_find_column(sketch, given) : -1;
	if (given == NULL)
		return true;
	if (!clause->conditional)
		return *made >= 0 ||
			   fail(failure, FAILURE_MISMATCH,
					"its column \"%s\" went away unlogged", given);

	if (others_use_name(statement, clause, name_taken, given) ||
		others_use_name(statement, clause, name_given, given) ||
		others_use_name(statement, clause, name_given, taken) ||
		(*made >= 0 && taken != NULL && !name_equal(given, taken)))
		return fail(failure, FAILURE_UNSUPPORTED,
					"it does not say whether there was a column \"%s\"",
					taken ? taken : given);
	return true;
}

static void
undo_made_column(Sketch *sketch, const AlterClause *clause, int made,
				 const char *blame)
{
	ColumnDoubt *doubt = &sketch->doubts[made];

	if (clause->kind == CLAUSE_ADD_COLUMN && clause->conditional)
	{
		doubt->optional = true;
		doubt->blame = sketch->blame = blame;
		return;
	}
	if (clause->kind == CLAUSE_ADD_COLUMN)
	{
		doubt->absent = true;
		return;
	}

	sketch->columns[made].name = clause->name;
	doubt->optional &= clause->conditional;
	if (clause->kind == CLAUSE_CHANGE_COLUMN)
	{
		lose_type(sketch, made, blame);
		doubt->place_lost |= clause->first || clause->after != NULL;
	}
}

static void
undo_drop_column(Sketch *sketch, const AlterClause *clause, const char *blame)
{
	int count = sketch->table.ncolumns;
	int namesake = sketch_find_column(sketch, clause->name);

	/* One that ADD IF NOT EXISTS left in doubt was really added, then. */
	if (namesake >= 0 && sketch->doubts[namesake].optional)
		sketch->doubts[namesake].absent = true;
	else if (namesake >= 0 && clause->conditional)
		return;

	sketch->table.columns = sketch->columns = copy_with_room(
		sketch->arena, sketch->columns, count, 1, sizeof(TableColumn));
	sketch->doubts = copy_with_room(sketch->arena, sketch->doubts, count, 1,
									sizeof(ColumnDoubt));
	sketch->table.ncolumns++;
	sketch->columns[count].name = clause->name;
	sketch->doubts[count] = (ColumnDoubt){
		.optional = clause->conditional, .dropped = true, .place_lost = true};
	lose_type(sketch, count, blame);
	lose_keys(sketch, blame);
}

static void
lose_default(Sketch *sketch, const char *name, const char *blame)
{
	int found = sketch_find_column(sketch, name);
	TableColumn *column;

	if (found < 0)
		return;
	column = &sketch->columns[found];
	if (column->unknown == 0)
		column->unknown_since = blame;
	column->unknown |= UNKNOWN_DEFAULT;
	column->default_kind = DEFAULT_EXPRESSION;
	sketch->blame = blame;
}

bool
sketch_undo(Sketch *sketch, const DdlStatement *statement, const char *blame,
			Failure *failure)
{
	const AlterClause *clauses = statement->clauses;
	int *made = copy_with_room(sketch->arena, NULL, 0, statement->nclauses,
							   sizeof(int));

	undo_key_clauses(sketch, statement, blame);
	for (int i = 0; i < statement->nclauses; i++)
		if (!find_made_column(sketch, statement, &clauses[i], &made[i],
							  failure))
			return false;
	for (int i = 0; i < statement->nclauses; i++)
	{
		if (made[i] >= 0)
			undo_made_column(sketch, &clauses[i], made[i], blame);
		if (!undo_table_clause(sketch, &clauses[i], blame, failure))
			return false;
	}
	for (int i = 0; i < statement->nclauses; i++)
	{
		if (clauses[i].kind == CLAUSE_DROP_COLUMN)
			undo_drop_column(sketch, &clauses[i], blame);
		else if (clauses[i].kind == CLAUSE_SET_DEFAULT)
			lose_default(sketch, clauses[i].name, blame);
	}
	return true;
}

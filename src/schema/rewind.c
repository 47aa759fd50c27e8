/*
 * rewind.c
 *		Undoes one ALTER TABLE on a partial table.
 *
 * The clauses of a statement act at once.  So the columns that they made are
 * all looked up first, under their new names, and only then taken back.
 */
#include <string.h>

#include "schema/expression.h"
#include "schema/rewind.h"

static void *
copy_with_room(Arena arena, const void *items, int count, int room, size_t size)
{
	void *copy = arena_alloc(arena, (size_t) (count + room + 1) * size);

	if (count > 0)
		memcpy(copy, items, (size_t) count * size);
	return copy;
}

PartialTable *
partial_create(Arena arena, const TableDef *table, bool mariadb)
{
	PartialTable *partial = arena_alloc(arena, sizeof(PartialTable));

	partial->arena = arena;
	partial->mariadb = mariadb;
	partial->table = *table;
	partial->table.columns = partial->columns = copy_with_room(
		arena, table->columns, table->ncolumns, 0, sizeof(TableColumn));
	partial->doubts =
		copy_with_room(arena, NULL, 0, table->ncolumns, sizeof(ColumnDoubt));
	partial->table.keys = partial->keys =
		copy_with_room(arena, table->keys, table->nkeys, 0, sizeof(KeyDef));
	partial->table.foreign_keys = partial->foreign_keys =
		copy_with_room(arena, table->foreign_keys, table->nforeign_keys, 0,
					   sizeof(ForeignKeyDef));
	return partial;
}

int
partial_find_column(const PartialTable *partial, const char *name)
{
	for (int i = 0; i < partial->table.ncolumns; i++)
		if (!partial->doubts[i].absent &&
			name_equal(partial->columns[i].name, name))
			return i;
	return -1;
}

static void
lose_keys(PartialTable *partial, const char *blame)
{
	partial->keys_lost = true;
	partial->blame = blame;
}

static void
lose_type(PartialTable *partial, int column, const char *blame)
{
	partial->doubts[column].type_lost = true;
	partial->doubts[column].blame = partial->blame = blame;
}

static bool
key_is(const PartialTable *partial, const KeyDef *key, const KeySpec *spec)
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
			(name ? partial_find_column(partial, name) : -1))
			return false;
	}
	return true;
}

static void
remove_key(PartialTable *partial, int k)
{
	memmove(&partial->keys[k], &partial->keys[k + 1],
			(size_t) (--partial->table.nkeys - k) * sizeof(KeyDef));
}

static void
undo_add_key(PartialTable *partial, const AlterClause *clause,
			 const char *blame)
{
	const KeySpec *spec = clause->key;
	int k = partial->table.nkeys - 1;

	while (k >= 0 && !key_is(partial, &partial->keys[k], spec))
		k--;
	if (k >= 0)
		remove_key(partial, k);
	if (clause->conditional)
		lose_keys(partial, blame);

	/*
	 * The unnamed key was not found, perhaps because it has lost columns since.
	 * It could be any unique key, so drop them all.
	 */
	for (int i = partial->table.nkeys - 1; k < 0 && i >= 0; i--)
	{
		if (spec->kind != KEY_UNIQUE || partial->keys[i].kind != KEY_UNIQUE ||
			spec->name != NULL)
			continue;
		remove_key(partial, i);
		lose_keys(partial, blame);
	}

	for (int i = 0; spec->kind == KEY_PRIMARY && i < spec->nparts; i++)
	{
		const char *name = spec->parts[i].column;
		int column = name ? partial_find_column(partial, name) : -1;

		if (column < 0)
			continue;
		partial->doubts[column].null_lost = true;
		partial->doubts[column].blame = blame;
	}
}

static bool
foreign_key_is(const PartialTable *partial, const ForeignKeyDef *key,
			   const ForeignKeySpec *spec)
{
	if (key->ncolumns != spec->key.ncolumns ||
		key->on_delete != spec->key.on_delete ||
		key->on_update != spec->key.on_update ||
		!table_name_equal(key->parent, spec->key.parent))
		return false;
	for (int i = 0; i < key->ncolumns; i++)
		if (key->columns[i] != partial_find_column(partial, spec->columns[i]))
			return false;
	return true;
}

static void
undo_add_foreign_key(PartialTable *partial, const ForeignKeySpec *spec)
{
	for (int k = partial->table.nforeign_keys - 1; k >= 0; k--)
	{
		ForeignKeyDef *key = &partial->foreign_keys[k];

		if (!foreign_key_is(partial, key, spec))
			continue;
		memmove(key, key + 1,
				(size_t) (--partial->table.nforeign_keys - k) * sizeof(*key));
		return;
	}
}

static void
undo_key_clauses(PartialTable *partial, const DdlStatement *statement,
				 const char *blame)
{
	for (int i = statement->nclauses - 1; i >= 0; i--)
	{
		const AlterClause *clause = &statement->clauses[i];

		if (clause->kind == CLAUSE_ADD_KEY)
			undo_add_key(partial, clause, blame);
		else if (clause->kind == CLAUSE_ADD_FOREIGN_KEY)
			undo_add_foreign_key(partial, clause->foreign_key);
		else if (clause->kind == CLAUSE_DROP_KEY ||
				 clause->kind == CLAUSE_DROP_FOREIGN_KEY ||
				 clause->kind == CLAUSE_DROP_CONSTRAINT)
		{
			lose_keys(partial, blame);
			partial->foreign_keys_lost |= clause->kind != CLAUSE_DROP_KEY;
		}
	}
	for (int k = 0; k < partial->table.nkeys; k++)
	{
		KeyDef *key = &partial->keys[k];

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

/* Whether the labels are the same in every character set. */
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
undo_conversion(PartialTable *partial, CharsetSpec to, const char *blame)
{
	bool to_binary = to.charset != NULL && strcmp(to.charset, "binary") == 0;

	for (int i = 0; i < partial->table.ncolumns; i++)
	{
		const TableColumn *column = &partial->columns[i];

		if (column->charset == NULL ||
			(strcmp(column->charset, "binary") == 0 && !to_binary))
			continue;
		if (column->nlabels == 0 || to_binary || !labels_are_plain(column))
			lose_type(partial, i, blame);
	}
}

static void
undo_add_versioning(PartialTable *partial)
{
	partial->table.system_versioned = false;
	partial->table.row_end_column = 0;
	for (int i = 0; i < partial->table.ncolumns; i++)
		partial->doubts[i].absent |= partial->columns[i].hidden;
}

static bool
undo_table_clause(PartialTable *partial, const AlterClause *clause,
				  const char *blame, Failure *failure)
{
	switch (clause->kind)
	{
		case CLAUSE_CONVERT_CHARSET:
			undo_conversion(partial, clause->charset, blame);
			partial->table.charset = partial->table.collation = NULL;
			break;
		case CLAUSE_DEFAULT_CHARSET:
			partial->table.charset = partial->table.collation = NULL;
			break;
		case CLAUSE_ENGINE:
			partial->table.engine = NULL;
			break;
		case CLAUSE_COMMENT:
			partial->table.comment = NULL;
			break;
		case CLAUSE_ADD_VERSIONING:
			undo_add_versioning(partial);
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

/* Sets *made to the column that the clause defined or renamed, or to -1. */
static bool
find_made_column(const PartialTable *partial, const DdlStatement *statement,
				 const AlterClause *clause, int *made, Failure *failure)
{
	const char *given = name_given(clause);
	const char *taken = name_taken(clause);

	*made = given ? partial_find_column(partial, given) : -1;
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
undo_made_column(PartialTable *partial, const AlterClause *clause, int made,
				 const char *blame)
{
	ColumnDoubt *doubt = &partial->doubts[made];

	if (clause->kind == CLAUSE_ADD_COLUMN && clause->conditional)
	{
		doubt->optional = true;
		doubt->blame = partial->blame = blame;
		return;
	}
	if (clause->kind == CLAUSE_ADD_COLUMN)
	{
		doubt->absent = true;
		return;
	}

	if (!name_equal(name_given(clause), clause->name))
		for (int i = 0; i < partial->table.ncolumns; i++)
			expression_forget_name(&partial->columns[i], name_given(clause));
	partial->columns[made].name = clause->name;
	partial->names_from_ddl = true;
	doubt->optional &= clause->conditional;
	if (clause->kind == CLAUSE_CHANGE_COLUMN)
	{
		lose_type(partial, made, blame);
		doubt->place_lost |= clause->first || clause->after != NULL;
	}
}

static void
undo_drop_column(PartialTable *partial, const AlterClause *clause,
				 const char *blame)
{
	int count = partial->table.ncolumns;
	int namesake = partial_find_column(partial, clause->name);

	/* If a later ADD IF NOT EXISTS used this name, it did add its column. */
	if (namesake >= 0 && partial->doubts[namesake].optional)
		partial->doubts[namesake].absent = true;
	else if (namesake >= 0 && clause->conditional)
		return;

	partial->table.columns = partial->columns = copy_with_room(
		partial->arena, partial->columns, count, 1, sizeof(TableColumn));
	partial->doubts = copy_with_room(partial->arena, partial->doubts, count, 1,
									 sizeof(ColumnDoubt));
	partial->table.ncolumns++;
	partial->columns[count].name = clause->name;
	partial->names_from_ddl = true;
	partial->doubts[count] = (ColumnDoubt){
		.optional = clause->conditional, .dropped = true, .place_lost = true};
	lose_type(partial, count, blame);
	lose_keys(partial, blame);
}

static void
lose_default(PartialTable *partial, const char *name, const char *blame)
{
	int found = partial_find_column(partial, name);
	TableColumn *column;

	if (found < 0)
		return;
	column = &partial->columns[found];
	if (column->unknown == 0)
		column->unknown_since = blame;
	column->unknown |= UNKNOWN_DEFAULT;
	column->default_kind = DEFAULT_EXPRESSION;
	partial->blame = blame;
}

bool
partial_undo(PartialTable *partial, const DdlStatement *statement,
			 const char *blame, Failure *failure)
{
	const AlterClause *clauses = statement->clauses;
	int *made = copy_with_room(partial->arena, NULL, 0, statement->nclauses,
							   sizeof(int));

	undo_key_clauses(partial, statement, blame);
	for (int i = 0; i < statement->nclauses; i++)
		if (!find_made_column(partial, statement, &clauses[i], &made[i],
							  failure))
			return false;
	for (int i = 0; i < statement->nclauses; i++)
	{
		if (made[i] >= 0)
			undo_made_column(partial, &clauses[i], made[i], blame);
		if (!undo_table_clause(partial, &clauses[i], blame, failure))
			return false;
	}
	for (int i = 0; i < statement->nclauses; i++)
	{
		if (clauses[i].kind == CLAUSE_DROP_COLUMN)
			undo_drop_column(partial, &clauses[i], blame);
		else if (clauses[i].kind == CLAUSE_SET_DEFAULT)
			lose_default(partial, clauses[i].name, blame);
	}
	return true;
}

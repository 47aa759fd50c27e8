/*
 * alter_keys.c
 *		The keys and foreign keys of a table after a statement.
 *
 * Later statements drop keys by name, so the names that the servers make up
 * are made up here in the same way.
 */
#include "schema/edit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "schema/charsets.h"
#include "schema/column.h"
#include "schema/unicode.h"

#define GENERATED_INFIX "_ibfk_"

typedef struct KeyList
{
	KeyDef *keys;
	int count;
} KeyList;

/* The clause of that kind that has this name, or NULL. */
static const AlterClause *
find_naming(const TableEdit *edit, ClauseKind kind, const char *name)
{
	for (int i = 0; i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];

		if (clause->kind == kind && name_equal(clause->name, name))
			return clause;
	}
	return NULL;
}

static bool
has_key(const KeyDef *keys, int count, const char *name)
{
	for (int i = 0; i < count; i++)
		if (keys[i].name != NULL && name_equal(keys[i].name, name))
			return true;
	return false;
}

/* A column that is dropped and added by one statement keeps its keys. */
static int
follow_column(const TableEdit *edit, int old_column)
{
	int namesake;

	for (int i = 0; i < edit->nedited; i++)
		if (edit->edited[i].old_column == old_column)
			return i;
	namesake =
		table_find_column(edit->after, edit->before->columns[old_column].name);
	return namesake >= 0 && edit->edited[namesake].old_column < 0 ? namesake
																  : -1;
}

/* An index also passes to an added namesake that stands before its column. */
static int
follow_key_column(const TableEdit *edit, int old_column)
{
	int column = follow_column(edit, old_column);
	int namesake =
		table_find_column(edit->after, edit->before->columns[old_column].name);

	return namesake >= 0 && namesake < column &&
				   edit->edited[namesake].old_column < 0
			   ? namesake
			   : column;
}

/* The most characters of a column that a key can hold. */
static uint32_t
longest_prefix(const TableDef *table, const TableColumn *column)
{
	bool myisam = table_has_engine(table, "myisam");

	return (myisam ? 1000 : 3072) / charset_width(column->charset);
}

static uint32_t
effective_prefix(const TableDef *table, KeyKind kind, KeyPart part)
{
	const TableColumn *column = &table->columns[part.column];
	uint32_t prefix = part.prefix;

	if (kind == KEY_FULLTEXT || kind == KEY_SPATIAL)
		return 0;
	if (kind == KEY_PLAIN && column_is_string(column) &&
		(prefix ? prefix : column->length) > longest_prefix(table, column))
		prefix = longest_prefix(table, column);
	if (kind == KEY_PLAIN && column->type == COLUMN_TEXT &&
		(prefix == 0 || prefix > column->length))
		return column->length;
	if (column->type == COLUMN_TEXT || column->type == COLUMN_GEOMETRY)
		return prefix;
	return column_is_string(column) && prefix < column->length ? prefix : 0;
}

/*
 * When an ENUM or SET becomes a string, MySQL takes the size of its number for
 * a prefix, unless its longest value happens to have that size too.
 */
static uint32_t
prefix_left_by_labels(const TableColumn *column)
{
	size_t width = charset_width(column->charset);
	size_t size = column->nlabels < 256 ? 1 : 2;
	size_t longest = 0;

	if (column->type == COLUMN_SET)
		size = column->nlabels > 32 ? 8 : (column->nlabels + 7) / 8;
	for (int i = 0; i < column->nlabels; i++)
	{
		size_t length =
			unicode_count(column->labels[i].text, column->labels[i].length);

		if (column->type == COLUMN_SET)
			longest += length + (i > 0);
		else if (length > longest)
			longest = length;
	}
	return longest * width == size ? 0 : size / width;
}

static KeyDef
carry_key(const TableEdit *edit, const KeyDef *old)
{
	const AlterClause *rename = find_naming(edit, CLAUSE_RENAME_KEY, old->name);
	KeyPart *parts = arena_alloc(edit->arena, old->nparts * sizeof(KeyPart));
	KeyDef key = {rename ? rename->new_name : old->name, old->kind, 0, parts,
				  old->implicit && !rename};

	for (int i = 0; i < old->nparts; i++)
	{
		KeyPart part = old->parts[i];

		if (part.column >= 0)
		{
			const TableColumn *was = &edit->before->columns[part.column];

			part.column = follow_key_column(edit, part.column);
			if (part.column < 0)
				continue;

			/* A namesake is indexed by as much as the old column was. */
			if (edit->edited[part.column].old_column < 0 && part.prefix == 0 &&
				column_is_string(was))
				part.prefix = was->length;
			if (column_has_labels(was) && !column_lacks_labels(was) &&
				!edit->statement->context.mariadb)
				part.prefix = prefix_left_by_labels(was);
			part.prefix = effective_prefix(edit->after, key.kind, part);
		}
		parts[key.nparts++] = part;
	}
	return key;
}

static bool
key_is_dropped(const TableEdit *edit, const KeyDef *key)
{
	if (find_naming(edit, CLAUSE_DROP_KEY, key->name))
		return true;
	return (key->kind == KEY_PRIMARY || key->kind == KEY_UNIQUE) &&
		   find_naming(edit, CLAUSE_DROP_CONSTRAINT, key->name) &&
		   !table_has_foreign_key(edit->before, key->name);
}

static bool
find_key_column(TableEdit *edit, const char *name, int *column)
{
	*column = table_find_column(edit->after, name);
	return *column >= 0 || fail(edit->failure, FAILURE_MISMATCH,
								"key column \"%.200s\" does not exist", name);
}

static bool
build_key(TableEdit *edit, const KeySpec *spec, KeyDef *key)
{
	KeyPart *parts = arena_alloc(edit->arena, spec->nparts * sizeof(KeyPart));

	*key = (KeyDef){spec->kind == KEY_PRIMARY ? "PRIMARY" : spec->name,
					spec->kind, 0, parts, spec->for_foreign_key};
	for (int i = 0; i < spec->nparts; i++)
	{
		const KeyPartSpec *written = &spec->parts[i];
		const DdlContext *context = &edit->statement->context;
		KeyPart part = {-1, written->prefix, written->descending};

		if (context->version < (context->mariadb ? 100800 : 80000))
			part.descending = false;
		if (written->column != NULL)
		{
			if (!find_key_column(edit, written->column, &part.column))
				return false;
			part.prefix = effective_prefix(edit->after, key->kind, part);
		}
		else if (key->kind == KEY_PRIMARY)
			key->kind = KEY_UNIQUE;
		parts[key->nparts++] = part;
	}
	return true;
}

/* Whether a key's columns are the first ones of another. */
static bool
is_prefix_of_key(const KeyDef *key, const KeyDef *other)
{
	if (other->kind == KEY_FULLTEXT || other->kind == KEY_SPATIAL ||
		other->nparts < key->nparts)
		return false;
	for (int i = 0; i < key->nparts; i++)
		if (key->parts[i].column != other->parts[i].column ||
			other->parts[i].prefix != key->parts[i].prefix)
			return false;
	return true;
}

static bool
append_key(TableEdit *edit, KeyList *list, KeyDef key)
{
	for (int i = 0; i < list->count; i++)
	{
		KeyDef *other = &list->keys[i];

		if (other->implicit && is_prefix_of_key(other, &key))
		{
			memmove(other, other + 1, (--list->count - i) * sizeof(KeyDef));
			break;
		}
		if (key.implicit && is_prefix_of_key(&key, other))
			return true;
	}
	if (list->count == DDL_MAX_KEYS)
		return fail(edit->failure, FAILURE_LIMIT, "more than %d keys",
					DDL_MAX_KEYS);
	list->keys[list->count++] = key;
	return true;
}

static const char *
name_stem(const TableEdit *edit, const KeyDef *key)
{
	int column = key->parts[0].column;

	return column < 0 ? "functional_index" : edit->columns[column].name;
}

/* MariaDB's IF NOT EXISTS, for which an unnamed key has its column's name. */
static bool
key_exists(const TableEdit *edit, const KeyList *list, const KeySpec *spec)
{
	const char *name = spec->kind == KEY_PRIMARY ? "PRIMARY"
					   : spec->name				 ? spec->name
												 : spec->parts[0].column;

	if (name == NULL)
		return false;
	for (int i = 0; i < list->count; i++)
		if (name_equal(name, list->keys[i].name
								 ? list->keys[i].name
								 : name_stem(edit, &list->keys[i])))
			return true;
	return has_key(edit->before->keys, edit->before->nkeys, name);
}

static bool
collect_keys(TableEdit *edit, KeyList *list)
{
	KeyDef key;

	for (int i = 0; i < edit->before->nkeys; i++)
	{
		if (key_is_dropped(edit, &edit->before->keys[i]))
			continue;
		key = carry_key(edit, &edit->before->keys[i]);
		if (key.nparts > 0 && !append_key(edit, list, key))
			return false;
	}
	for (int i = 0; i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];

		if (clause->kind != CLAUSE_ADD_KEY ||
			(clause->conditional && key_exists(edit, list, clause->key)))
			continue;
		if (!build_key(edit, clause->key, &key) || !append_key(edit, list, key))
			return false;
	}
	return true;
}

static const char *
numbered_name(Arena arena, const char *stem, const char *infix, long number)
{
	size_t size = strlen(stem) + strlen(infix) + 24;
	char *name = arena_alloc(arena, size);

	(void) snprintf(name, size, "%s%s%ld", stem, infix, number);
	return name;
}

static void
name_key(const TableEdit *edit, KeyDef *keys, int index)
{
	const char *stem = name_stem(edit, &keys[index]);
	const char *name = stem;

	for (int n = 2; name_equal(name, "PRIMARY") || has_key(keys, index, name);
		 n++)
		name = numbered_name(edit->arena, stem, "_", n);
	keys[index].name = name;
}

/* The servers append the row end to unique keys.  We leave it out. */
static void
strip_row_end(const TableDef *table, KeyDef *key)
{
	if (table->system_versioned && key->nparts > 1 &&
		(key->kind == KEY_PRIMARY || key->kind == KEY_UNIQUE) &&
		key->parts[key->nparts - 1].column == table->row_end_column)
		key->nparts--;
}

/* Stable, since the order decides which key stands in for a primary one. */
static void
sort_keys(const TableDef *table, KeyDef *keys, int count)
{
	for (int i = 1; i < count; i++)
	{
		KeyDef key = keys[i];
		int rank = key_rank(table, &key);
		int place = i;

		for (; place > 0 && key_rank(table, &keys[place - 1]) > rank; place--)
			keys[place] = keys[place - 1];
		keys[place] = key;
	}
}

/* MariaDB hashes a unique key on a whole TEXT, and a hash has no order. */
static void
forget_order_of_hash(const TableEdit *edit, KeyDef *key)
{
	size_t size = key->nparts * sizeof(KeyPart);
	KeyPart *parts = arena_copy(edit->arena, key->parts, size);
	bool hashed = false;

	for (int i = 0; i < key->nparts; i++)
	{
		hashed |= parts[i].column >= 0 && parts[i].prefix == 0 &&
				  edit->columns[parts[i].column].type == COLUMN_TEXT;
		parts[i].descending = false;
	}
	if (hashed)
		key->parts = parts;
}

static bool
edit_indexes(TableEdit *edit)
{
	size_t room = edit->before->nkeys + edit->statement->nclauses;
	KeyList list = {arena_alloc(edit->arena, room * sizeof(KeyDef)), 0};

	if (!collect_keys(edit, &list))
		return false;
	for (int i = 0; i < list.count; i++)
	{
		KeyDef *key = &list.keys[i];

		if (key->name == NULL)
			name_key(edit, list.keys, i);
		strip_row_end(edit->after, key);
		forget_order_of_hash(edit, key);
		if (strcmp(key->name, "PRIMARY") == 0)
			for (int j = 0; j < key->nparts; j++)
				if (key->parts[j].column >= 0)
					edit->columns[key->parts[j].column].nullable = false;
	}
	sort_keys(edit->after, list.keys, list.count);
	edit->after->keys = list.keys;
	edit->after->nkeys = list.count;
	return true;
}

/* What follows "table_ibfk_" in the name, or NULL if it does not begin so. */
static const char *
generated_suffix(const char *table, const char *name)
{
	size_t length = strlen(table);

	if (strncmp(name, table, length) != 0 ||
		strncmp(name + length, GENERATED_INFIX, strlen(GENERATED_INFIX)) != 0)
		return NULL;
	return name + length + strlen(GENERATED_INFIX);
}

static long
last_generated_number(const TableDef *table)
{
	long last = 0;

	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const char *suffix =
			generated_suffix(table->name.table, table->foreign_keys[i].name);
		char *end;
		long number = suffix ? strtol(suffix, &end, 10) : 0;

		if (number > last && number < INT32_MAX && *end == '\0')
			last = number;
	}
	return last;
}

/* A key to the table itself names its parent columns by their new names. */
static const char *const *
follow_parent_columns(const TableEdit *edit, const ForeignKeyDef *key)
{
	const char **names;

	if (key->parent_columns == NULL ||
		!table_name_equal(key->parent, edit->before->name))
		return key->parent_columns;
	names = arena_alloc(edit->arena, key->ncolumns * sizeof(char *));
	for (int i = 0; i < key->ncolumns; i++)
	{
		int column = table_find_column(edit->before, key->parent_columns[i]);

		column = column < 0 ? -1 : follow_column(edit, column);
		names[i] =
			column < 0 ? key->parent_columns[i] : edit->columns[column].name;
	}
	return names;
}

/* Updates a foreign key for the new columns; false if it is dropped. */
static bool
carry_foreign_key(const TableEdit *edit, ForeignKeyDef *key)
{
	int *columns = arena_alloc(edit->arena, key->ncolumns * sizeof(int));

	if (find_naming(edit, CLAUSE_DROP_FOREIGN_KEY, key->name) ||
		find_naming(edit, CLAUSE_DROP_CONSTRAINT, key->name))
		return false;
	for (int i = 0; i < key->ncolumns; i++)
	{
		columns[i] = follow_column(edit, key->columns[i]);
		if (columns[i] < 0)
			return false;
	}
	key->columns = columns;
	key->parent_columns = follow_parent_columns(edit, key);
	return true;
}

static bool
build_foreign_key(TableEdit *edit, const ForeignKeySpec *spec,
				  ForeignKeyDef *key)
{
	int *columns = arena_alloc(edit->arena, spec->key.ncolumns * sizeof(int));

	*key = spec->key;
	key->columns = columns;
	for (int i = 0; i < key->ncolumns; i++)
		if (!find_key_column(edit, spec->columns[i], &columns[i]))
			return false;
	return true;
}

/* Other engines accept foreign keys, and forget them. */
static bool
engine_has_foreign_keys(const char *engine)
{
	return engine == NULL || strcmp(engine, "innodb") == 0 ||
		   strncmp(engine, "ndb", 3) == 0;
}

static bool
edit_foreign_keys(TableEdit *edit)
{
	const TableDef *before = edit->before;
	size_t room = before->nforeign_keys + edit->statement->nclauses;
	ForeignKeyDef *keys = arena_alloc(edit->arena, room * sizeof(*keys));
	long number = last_generated_number(before);
	int count = 0;

	for (int i = 0; i < before->nforeign_keys; i++)
	{
		keys[count] = before->foreign_keys[i];
		count += carry_foreign_key(edit, &keys[count]);
	}
	for (int i = 0; i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];
		const ForeignKeySpec *spec = clause->foreign_key;

		if (clause->kind != CLAUSE_ADD_FOREIGN_KEY ||
			(clause->conditional && spec->key.name &&
			 table_has_foreign_key(before, spec->key.name)))
			continue;
		if (!build_foreign_key(edit, spec, &keys[count]))
			return false;
		if (keys[count].name == NULL)
			keys[count].name = numbered_name(edit->arena, before->name.table,
											 GENERATED_INFIX, ++number);
		count++;
	}
	edit->after->foreign_keys = keys;
	edit->after->nforeign_keys =
		engine_has_foreign_keys(edit->after->engine) ? count : 0;
	return true;
}

bool
edit_keys(TableEdit *edit)
{
	return edit_indexes(edit) && edit_foreign_keys(edit);
}

TableDef *
table_rename(Arena arena, const TableDef *table, TableName name)
{
	TableDef renamed = *table;
	ForeignKeyDef *keys = arena_copy(arena, table->foreign_keys,
									 table->nforeign_keys * sizeof(*keys));

	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const char *suffix = generated_suffix(table->name.table, keys[i].name);

		if (suffix != NULL)
		{
			char *joined = arena_alloc(arena, strlen(name.table) +
												  strlen(keys[i].name) + 1);

			stpcpy(stpcpy(stpcpy(joined, name.table), GENERATED_INFIX), suffix);
			keys[i].name = joined;
		}
		if (table_name_equal(keys[i].parent, table->name))
			keys[i].parent = name;
	}
	renamed.name = name;
	renamed.foreign_keys = keys;
	return table_copy(arena, &renamed);
}

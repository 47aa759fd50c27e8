/*
 * table.c
 *		Copies of table definitions, and questions about them.
 */
#include "schema/table.h"

#include <string.h>

#include "base/array.h"
#include "schema/unicode.h"

/* The order in which the servers keep a table's keys. */
enum
{
	RANK_PRIMARY,
	RANK_UNIQUE,
	RANK_UNIQUE_PREFIX,
	RANK_UNIQUE_HASH,
	RANK_UNIQUE_NULLABLE,
	RANK_OTHER
};

bool
table_name_equal(TableName a, TableName b)
{
	return strcmp(a.table, b.table) == 0 && strcmp(a.database, b.database) == 0;
}

static TableName
copy_name(Arena arena, TableName name)
{
	return (TableName){arena_strdup(arena, name.database),
					   arena_strdup(arena, name.table)};
}

static void
copy_column_fields(Arena arena, TableColumn *column)
{
	Label *labels =
		arena_copy(arena, column->labels, column->nlabels * sizeof(Label));
	Cell *value = &column->default_value;

	for (int i = 0; i < column->nlabels; i++)
		if (labels[i].text)
			labels[i].text =
				arena_copy(arena, labels[i].text, labels[i].length);
	column->labels = labels;
	if (value->data)
		value->data = arena_copy(arena, value->data, value->length);
	column->name = arena_strdup(arena, column->name);
	column->charset = arena_strdup(arena, column->charset);
	column->collation = arena_strdup(arena, column->collation);
	column->comment = arena_strdup(arena, column->comment);
	column->expression = arena_strdup(arena, column->expression);
	column->unknown_since = arena_strdup(arena, column->unknown_since);
}

static void
copy_key_fields(Arena arena, KeyDef *key)
{
	key->name = arena_strdup(arena, key->name);
	key->parts = arena_copy(arena, key->parts, key->nparts * sizeof(KeyPart));
}

static void
copy_foreign_key_fields(Arena arena, ForeignKeyDef *key)
{
	key->name = arena_strdup(arena, key->name);
	key->columns = arena_copy(arena, key->columns, key->ncolumns * sizeof(int));
	key->parent = copy_name(arena, key->parent);
	if (key->parent_columns)
	{
		const char **names = arena_alloc(arena, key->ncolumns * sizeof(char *));

		for (int i = 0; i < key->ncolumns; i++)
			names[i] = arena_strdup(arena, key->parent_columns[i]);
		key->parent_columns = names;
	}
}

TableDef *
table_copy(Arena arena, const TableDef *table)
{
	TableDef *copy = arena_copy(arena, table, sizeof(TableDef));
	TableColumn *columns = arena_copy(arena, table->columns,
									  table->ncolumns * sizeof(TableColumn));
	KeyDef *keys =
		arena_copy(arena, table->keys, table->nkeys * sizeof(KeyDef));
	ForeignKeyDef *foreign_keys =
		arena_copy(arena, table->foreign_keys,
				   table->nforeign_keys * sizeof(ForeignKeyDef));

	for (int i = 0; i < table->ncolumns; i++)
		copy_column_fields(arena, &columns[i]);
	for (int i = 0; i < table->nkeys; i++)
		copy_key_fields(arena, &keys[i]);
	for (int i = 0; i < table->nforeign_keys; i++)
		copy_foreign_key_fields(arena, &foreign_keys[i]);

	copy->name = copy_name(arena, table->name);
	copy->columns = columns;
	copy->keys = keys;
	copy->foreign_keys = foreign_keys;
	copy->charset = arena_strdup(arena, table->charset);
	copy->collation = arena_strdup(arena, table->collation);
	copy->engine = arena_strdup(arena, table->engine);
	copy->comment = arena_strdup(arena, table->comment);
	return copy;
}

bool
name_equal(const char *a, const char *b)
{
	const char *a_end;
	const char *b_end;
	size_t same = 0;

	/* Pass the characters that are alike to the byte. */
	while (a[same] != '\0' && a[same] == b[same])
		same++;
	while (same > 0 && (a[same] & 0xC0) == 0x80)
		same--;
	a += same;
	b += same;
	a_end = a + strlen(a);
	b_end = b + strlen(b);

	while (a < a_end && b < b_end)
		if (unicode_lower(unicode_read(&a, a_end)) !=
			unicode_lower(unicode_read(&b, b_end)))
			return false;
	return a == a_end && b == b_end;
}

int
table_find_column(const TableDef *table, const char *name)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].name && name_equal(table->columns[i].name, name))
			return i;
	return -1;
}

bool
column_is_integer(const TableColumn *column)
{
	return column_integer_bits(column) > 0;
}

bool
column_is_string(const TableColumn *column)
{
	return column->type == COLUMN_CHAR || column->type == COLUMN_VARCHAR ||
		   column->type == COLUMN_TEXT;
}

bool
is_binary_string(const TableColumn *column)
{
	return column_is_string(column) && column->charset != NULL &&
		   strcmp(column->charset, "binary") == 0;
}

int
column_integer_bits(const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_TINYINT:
			return 8;
		case COLUMN_SMALLINT:
			return 16;
		case COLUMN_MEDIUMINT:
			return 24;
		case COLUMN_INT:
			return 32;
		case COLUMN_BIGINT:
			return 64;
		default:
			return 0;
	}
}

bool
column_has_labels(const TableColumn *column)
{
	return column->type == COLUMN_ENUM || column->type == COLUMN_SET;
}

bool
label_equal(Label a, Label b)
{
	return a.text != NULL && b.text != NULL && a.length == b.length &&
		   memcmp(a.text, b.text, a.length) == 0;
}

bool
column_lacks_labels(const TableColumn *column)
{
	for (int i = 0; i < column->nlabels; i++)
		if (column->labels[i].text == NULL)
			return true;
	return false;
}

bool
table_has_unknown(const TableDef *table, uint8_t flags)
{
	for (int i = 0; i < table->ncolumns; i++)
		if ((table->columns[i].unknown & flags) != 0 ||
			column_lacks_labels(&table->columns[i]))
			return true;
	return false;
}

bool
table_is_readable(const TableDef *table)
{
	return table != NULL && !table_has_unknown(table, UNKNOWN_TO_READ);
}

bool
table_has_engine(const TableDef *table, const char *engine)
{
	return table->engine != NULL && strcmp(table->engine, engine) == 0;
}

bool
survives_rollback(const TableDef *table)
{
	static const char *const engines[] = {"myisam", "mrg_myisam", "aria",
										  "memory", "csv",		  "archive"};

	for (size_t i = 0; table->engine != NULL && i < COUNT_OF(engines); i++)
		if (strcmp(table->engine, engines[i]) == 0)
			return true;
	return false;
}

bool
table_has_foreign_key(const TableDef *table, const char *name)
{
	for (int i = 0; i < table->nforeign_keys; i++)
		if (name_equal(table->foreign_keys[i].name, name))
			return true;
	return false;
}

int
key_rank(const TableDef *table, const KeyDef *key)
{
	int rank = RANK_UNIQUE;

	if (key->kind != KEY_UNIQUE)
		return key->kind == KEY_PRIMARY ? RANK_PRIMARY : RANK_OTHER;
	for (int i = 0; i < key->nparts; i++)
	{
		const KeyPart *part = &key->parts[i];

		if (part->column < 0 || table->columns[part->column].nullable)
			return RANK_UNIQUE_NULLABLE;
		if (part->prefix == 0 &&
			table->columns[part->column].type == COLUMN_TEXT)
			rank = RANK_UNIQUE_HASH;
		else if (part->prefix > 0 && rank == RANK_UNIQUE)
			rank = RANK_UNIQUE_PREFIX;
	}
	return rank;
}

const KeyDef *
table_row_key(const TableDef *table)
{
	const KeyDef *best = NULL;
	int best_rank = RANK_UNIQUE_NULLABLE;

	for (int i = 0; i < table->nkeys; i++)
	{
		int rank = key_rank(table, &table->keys[i]);

		if (rank < best_rank)
		{
			best = &table->keys[i];
			best_rank = rank;
		}
	}
	return best;
}

int
referenced_column(const ForeignKeyDef *key, int i, const TableDef *parent)
{
	const KeyDef *primary;

	if (key->parent_columns != NULL)
		return table_find_column(parent, key->parent_columns[i]);
	primary = table_row_key(parent);
	return primary && i < primary->nparts ? primary->parts[i].column : -1;
}

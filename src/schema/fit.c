/*
 * fit.c
 *		Validates a table definition against a table map.
 */
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "schema/fit.h"

#define UUID_BYTES 16 /* and of an INET6 */
#define INET4_BYTES 4

static ColumnType
logged_type(LoggedType type)
{
	switch (type)
	{
		case LOGGED_TINYINT:
			return COLUMN_TINYINT;
		case LOGGED_SMALLINT:
			return COLUMN_SMALLINT;
		case LOGGED_MEDIUMINT:
			return COLUMN_MEDIUMINT;
		case LOGGED_INT:
			return COLUMN_INT;
		case LOGGED_BIGINT:
			return COLUMN_BIGINT;
		case LOGGED_DECIMAL:
			return COLUMN_DECIMAL;
		case LOGGED_FLOAT:
			return COLUMN_FLOAT;
		case LOGGED_DOUBLE:
			return COLUMN_DOUBLE;
		case LOGGED_BIT:
			return COLUMN_BIT;
		case LOGGED_YEAR:
			return COLUMN_YEAR;
		case LOGGED_DATE:
		case LOGGED_NEWDATE:
			return COLUMN_DATE;
		case LOGGED_TIME:
		case LOGGED_OLD_TIME:
			return COLUMN_TIME;
		case LOGGED_DATETIME:
		case LOGGED_OLD_DATETIME:
			return COLUMN_DATETIME;
		case LOGGED_TIMESTAMP:
		case LOGGED_OLD_TIMESTAMP:
			return COLUMN_TIMESTAMP;
		case LOGGED_CHAR:
		case LOGGED_NULL:
			return COLUMN_CHAR;
		case LOGGED_VARCHAR:
		case LOGGED_VARCHAR_COMPRESSED:
		case LOGGED_VAR_STRING:
			return COLUMN_VARCHAR;
		case LOGGED_BLOB:
		case LOGGED_BLOB_COMPRESSED:
			return COLUMN_TEXT;
		case LOGGED_ENUM:
			return COLUMN_ENUM;
		case LOGGED_SET:
			return COLUMN_SET;
		case LOGGED_GEOMETRY:
			return COLUMN_GEOMETRY;
		case LOGGED_VECTOR:
			return COLUMN_VECTOR;
		case LOGGED_JSON:
		case LOGGED_TYPED_ARRAY:
			break;
	}
	return COLUMN_JSON;
}

bool
column_can_be_logged_as(const TableColumn *column, LoggedType logged)
{
	ColumnType type = logged_type(logged);

	if (logged == LOGGED_NULL || logged == LOGGED_TYPED_ARRAY)
		return false;
	if (column->type == COLUMN_UUID || column->type == COLUMN_INET4 ||
		column->type == COLUMN_INET6)
		return type == COLUMN_CHAR;
	if (column_is_integer(column))
		return type <= COLUMN_BIGINT;
	return type == column->type ||
		   (column->type == COLUMN_VECTOR && type == COLUMN_VARCHAR);
}

static CharsetSpec
logged_charset(const MapReader *reader, const LoggedColumn *logged)
{
	if (logged->collation == 0)
		return (CharsetSpec){NULL, NULL};
	return reader->collation(reader->arg, logged->collation);
}

bool
column_width_in_doubt(const TableMap *map, int position)
{
	LoggedType type = map->columns[position].type;

	return map->is_mariadb &&
		   (type == LOGGED_OLD_TIME || type == LOGGED_OLD_DATETIME ||
			type == LOGGED_OLD_TIMESTAMP);
}

static bool
string_fits(const MapReader *reader, const LoggedColumn *logged,
			const TableColumn *column)
{
	const char *charset = logged_charset(reader, logged).charset;
	uint64_t bytes;

	if ((column->unknown & UNKNOWN_CHARSET) || column->charset == NULL)
		return true;
	if (charset != NULL && strcmp(charset, column->charset) != 0)
		return false;
	if (column->type == COLUMN_TEXT)
		return column->length == logged->length;

	/* A compressed VARCHAR has room for one byte of header. */
	bytes = (uint64_t) column->length *
			(uint64_t) reader->character_bytes(reader->arg, column->charset);
	return bytes == logged->length ||
		   (logged->compressed && bytes + 1 == logged->length);
}

static bool
labels_fit(const LoggedColumn *logged, const TableColumn *column)
{
	int bytes = (column->nlabels + 7) / 8;

	if (column->nlabels == 0)
		return true;
	if (logged->nlabels != 0)
		return logged->nlabels == column->nlabels;
	if (column->type == COLUMN_ENUM)
		return logged->size == (column->nlabels > UINT8_MAX ? 2 : 1);
	return logged->size == (bytes > 4 ? 8 : bytes);
}

/* MariaDB logs its own types as the binary strings that they are stored in. */
static bool
stands_for(const LoggedColumn *logged, const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_UUID:
		case COLUMN_INET6:
			return logged->type == LOGGED_CHAR && logged->length == UUID_BYTES;
		case COLUMN_INET4:
			return logged->type == LOGGED_CHAR && logged->length == INET4_BYTES;
		case COLUMN_VECTOR:
			return logged->type == LOGGED_VARCHAR;
		default:
			return false;
	}
}

bool
column_fits(const MapReader *reader, int position, const TableColumn *column)
{
	const LoggedColumn *logged = &reader->map->columns[position];

	if (column->hidden || (column->unknown & UNKNOWN_TYPE))
		return logged_type(logged->type) == column->type;
	if (logged->nullable != column->nullable && !reader->all_nullable)
		return false;
	if (logged_type(logged->type) != column->type)
		return reader->map->is_mariadb && stands_for(logged, column);
	if (column_is_integer(column))
		return logged->signedness == SIGNEDNESS_NOT_LOGGED ||
			   (column->unknown & UNKNOWN_SIGNEDNESS) ||
			   column->is_unsigned ==
				   (logged->signedness == SIGNEDNESS_UNSIGNED);
	if (column_is_string(column))
		return string_fits(reader, logged, column);
	if (column_has_labels(column))
		return labels_fit(logged, column);

	switch (column->type)
	{
		case COLUMN_DECIMAL:
			return column->length == logged->length &&
				   column->scale == logged->scale;
		case COLUMN_BIT:
			return column->length == logged->length;
		case COLUMN_TIME:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return column->scale == logged->scale ||
				   column_width_in_doubt(reader->map, position);
		default:
			return true;
	}
}

static void
take_charset(const MapReader *reader, const LoggedColumn *logged,
			 TableColumn *column)
{
	CharsetSpec spec = logged_charset(reader, logged);
	int bytes;

	if (spec.charset == NULL)
		return;
	column->charset = spec.charset;
	column->collation = spec.collation;
	column->unknown &= ~UNKNOWN_CHARSET;

	bytes = reader->character_bytes(reader->arg, spec.charset);
	if (column->type == COLUMN_TEXT)
		column->length = logged->length;
	else if (column_is_string(column) && bytes > 0)
		column->length = logged->length / (uint32_t) bytes;
}

/* Leaves column->labels in place if the map has the same. */
static void
take_labels(const MapReader *reader, const LoggedColumn *logged,
			TableColumn *column)
{
	const char *charset = logged_charset(reader, logged).charset;
	bool same = column->nlabels == logged->nlabels;
	Label *labels;

	if (logged->nlabels == 0 || charset == NULL)
		return;
	labels = arena_alloc(reader->arena, logged->nlabels * sizeof(Label));
	for (int i = 0; i < logged->nlabels; i++)
	{
		LoggedLabel label = logged->labels[i];

		if (strcmp(charset, "binary") == 0)
			labels[i] = (Label){label.text, label.length};
		else
			labels[i] = reader->to_utf8(reader->arg, charset, label);
		same = same && label_equal(labels[i], column->labels[i]);
	}
	column->unknown &= ~UNKNOWN_LABELS;
	if (same)
		return;
	column->nlabels = logged->nlabels;
	column->labels = labels;
}

TableColumn
column_fitted(const MapReader *reader, int position, const TableColumn *column)
{
	const LoggedColumn *logged = &reader->map->columns[position];
	TableColumn fitted = *column;

	if (column->hidden)
		return fitted;
	if (logged->name != NULL && strcmp(logged->name, column->name) != 0)
		fitted.name = logged->name;
	if ((column->unknown & UNKNOWN_SIGNEDNESS) &&
		logged->signedness != SIGNEDNESS_NOT_LOGGED)
	{
		fitted.is_unsigned = logged->signedness == SIGNEDNESS_UNSIGNED;
		fitted.unknown &= ~UNKNOWN_SIGNEDNESS;
	}
	if (column->unknown & UNKNOWN_CHARSET)
		take_charset(reader, logged, &fitted);
	if (column_has_labels(column))
		take_labels(reader, logged, &fitted);
	return fitted;
}

/* MariaDB logs a UUID or an address as it does a BINARY of that length. */
static bool
may_stand_for_other_type(const MapReader *reader, const LoggedColumn *logged)
{
	const char *charset = logged_charset(reader, logged).charset;

	return reader->map->is_mariadb && logged->type == LOGGED_CHAR &&
		   (logged->length == UUID_BYTES || logged->length == INET4_BYTES) &&
		   (charset == NULL || strcmp(charset, "binary") == 0);
}

TableColumn
column_from_map(const MapReader *reader, int position, const char *blame)
{
	const LoggedColumn *logged = &reader->map->columns[position];
	TableColumn column = {.name = "",
						  .type = logged_type(logged->type),
						  .length = logged->length,
						  .scale = logged->scale,
						  .nullable = logged->nullable,
						  .compressed = logged->compressed,
						  .unknown = UNKNOWN_DEFAULT,
						  .unknown_since = blame};

	if (column_is_integer(&column))
		column.unknown |= UNKNOWN_SIGNEDNESS;
	else if (column_is_string(&column))
		column.unknown |= UNKNOWN_CHARSET;
	else if (column_has_labels(&column))
		column.unknown |= UNKNOWN_CHARSET | UNKNOWN_LABELS;
	if (may_stand_for_other_type(reader, logged))
		column.unknown |= UNKNOWN_TYPE;
	return column_fitted(reader, position, &column);
}

static bool
starts_with(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool
rest_can_be_hidden(const MapReader *reader, int first, int at_most)
{
	const TableMap *map = reader->map;

	if (!reader->has_index_columns && !map->has_names)
		at_most = 0;
	if (first > map->ncolumns || map->ncolumns - first > at_most)
		return false;
	for (int i = first; i < map->ncolumns; i++)
	{
		const LoggedColumn *logged = &map->columns[i];

		if (map->is_mariadb && logged->type != LOGGED_BIGINT)
			return false;
		if (logged->name != NULL &&
			!starts_with(logged->name,
						 map->is_mariadb ? "DB_ROW_HASH_" : "!hidden!"))
			return false;
	}
	return true;
}

/* MySQL hides a column for each expression, MariaDB for each hashed key. */
int
most_hidden_columns(const TableDef *table, bool is_mariadb)
{
	int count = 0;

	for (int k = 0; k < table->nkeys; k++)
	{
		const KeyDef *key = &table->keys[k];

		count += is_mariadb && key->kind == KEY_UNIQUE;
		for (int i = 0; i < key->nparts; i++)
			count += key->parts[i].column < 0;
	}
	return count;
}

void
table_add_hidden(const MapReader *reader, TableDef *table, TableColumn *columns)
{
	for (int i = table->ncolumns; i < reader->map->ncolumns; i++)
	{
		const LoggedColumn *logged = &reader->map->columns[i];
		char name[32];

		snprintf(name, sizeof(name), "!hidden!%d", i);
		columns[i] = (TableColumn){.name = arena_strdup(reader->arena, name),
								   .type = logged_type(logged->type),
								   .nullable = logged->nullable,
								   .generated = true,
								   .hidden = true};
	}
	table->columns = columns;
	table->ncolumns = reader->map->ncolumns;
}

void
table_take_primary_key(const MapReader *reader, TableDef *table)
{
	const TableMap *map = reader->map;
	KeyDef *keys =
		arena_alloc(reader->arena, (table->nkeys + 1) * sizeof(KeyDef));
	KeyPart *parts =
		arena_alloc(reader->arena, (map->nkey_parts + 1) * sizeof(KeyPart));
	int nkeys = 0;

	for (int i = 0; i < map->nkey_parts; i++)
		parts[i] = (KeyPart){.column = map->key_parts[i].column,
							 .prefix = map->key_parts[i].prefix};
	if (map->nkey_parts > 0)
		keys[nkeys++] = (KeyDef){.name = "PRIMARY",
								 .kind = KEY_PRIMARY,
								 .nparts = map->nkey_parts,
								 .parts = parts};
	for (int k = 0; k < table->nkeys; k++)
		if (table->keys[k].kind != KEY_PRIMARY)
			keys[nkeys++] = table->keys[k];
	table->keys = keys;
	table->nkeys = nkeys;
}

static bool
check_fit(const MapReader *reader, const TableDef *table, Failure *failure)
{
	const TableMap *map = reader->map;
	int at_most =
		map->has_names ? INT_MAX : most_hidden_columns(table, map->is_mariadb);

	if (!rest_can_be_hidden(reader, table->ncolumns, at_most))
		return fail(failure, FAILURE_MISMATCH,
					"it has %d columns, and the rows have %d", table->ncolumns,
					map->ncolumns);
	for (int i = 0; i < table->ncolumns; i++)
	{
		const TableColumn *column = &table->columns[i];
		const char *name = map->columns[i].name;

		if (name != NULL && !column->hidden &&
			table_find_column(table, name) != i)
			return fail(failure, FAILURE_MISMATCH,
						"its column %d is \"%s\", and that of the rows \"%s\"",
						i + 1, column->name, name);
		if (!column_fits(reader, i, column))
			return fail(failure, FAILURE_MISMATCH,
						"its column \"%s\" has another type than in the rows",
						column->name);
	}
	return true;
}

const TableDef *
table_fit(const MapReader *reader, const TableDef *table, Failure *failure)
{
	bool changed = table->ncolumns != reader->map->ncolumns;
	TableColumn *columns;
	TableDef *fitted;

	if (!check_fit(reader, table, failure))
		return NULL;

	columns =
		arena_alloc(reader->arena, reader->map->ncolumns * sizeof(TableColumn));
	for (int i = 0; i < table->ncolumns; i++)
	{
		const TableColumn *column = &table->columns[i];

		columns[i] = column_fitted(reader, i, column);
		changed = changed || columns[i].unknown != column->unknown ||
				  columns[i].labels != column->labels ||
				  columns[i].name != column->name;
	}
	if (!changed)
		return table;

	fitted = arena_copy(reader->arena, table, sizeof(TableDef));
	table_add_hidden(reader, fitted, columns);
	return fitted;
}

/*
 * Nothing in a map marks the period columns of a system-versioned table, whose
 * old rows must not show.  The implicit pair is recognized by its names.
 * Returns false if the table could have a pair under other names.
 */
static bool
find_period(TableDef *table, TableColumn *columns)
{
	int start = table_find_column(table, "row_start");
	int end = table_find_column(table, "row_end");
	int candidates = 0;

	for (int i = 0; i < table->ncolumns; i++)
		candidates += columns[i].type == COLUMN_TIMESTAMP &&
					  columns[i].scale == 6 && !columns[i].nullable;
	if (candidates < 2)
		return true;
	if (start < 0 || end != start + 1 || columns[end].type != COLUMN_TIMESTAMP)
		return false;
	columns[start].hidden = columns[end].hidden = true;
	table->system_versioned = true;
	table->row_end_column = end;
	return true;
}

TableDef *
table_from_map(const MapReader *reader, const char *blame)
{
	const TableMap *map = reader->map;
	TableDef *table = arena_alloc(reader->arena, sizeof(TableDef));
	TableColumn *columns =
		arena_alloc(reader->arena, map->ncolumns * sizeof(TableColumn));

	if (!map->has_names)
		return NULL;
	table->name = (TableName){map->database, map->table};
	table->columns = columns;
	while (!rest_can_be_hidden(reader, table->ncolumns, INT_MAX))
	{
		int i = table->ncolumns++;

		if (column_width_in_doubt(map, i))
			return NULL;
		columns[i] = column_from_map(reader, i, blame);
	}
	if (map->is_mariadb && !find_period(table, columns))
		return NULL;
	table_add_hidden(reader, table, columns);
	table_take_primary_key(reader, table);
	return table;
}

TableDef *
table_numbered(const MapReader *reader)
{
	const TableMap *map = reader->map;
	TableDef *table = arena_alloc(reader->arena, sizeof(TableDef));
	TableColumn *columns =
		arena_alloc(reader->arena, map->ncolumns * sizeof(TableColumn));

	if (map->widths_in_doubt)
		return NULL;
	*table = (TableDef){.name = {map->database, map->table},
						.ncolumns = map->ncolumns,
						.columns = columns};
	for (int i = 0; i < map->ncolumns; i++)
	{
		char name[16];

		snprintf(name, sizeof(name), "@%d", i + 1);
		columns[i] = (TableColumn){.name = arena_strdup(reader->arena, name),
								   .type = logged_type(map->columns[i].type),
								   .unknown = UNKNOWN_PLACE};
	}
	return table;
}

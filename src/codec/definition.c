/*
 * definition.c
 *		Table definitions as the JSON that schema_history stores.
 *
 * Labels and defaults can be any bytes, and the database any encoding, so all
 * but printable ASCII is written as in a URL: "%00".  A field that is false,
 * zero or NULL is left out.  Stored definitions outlive the library that wrote
 * them: add names here, but never change one.
 */
#include "postgres.h"

#include <jansson.h>

#include "lib/stringinfo.h"

#include "codec/definition.h"

/*
 * Raise this when a field changes its meaning, or when a library that ignored
 * a new field would go wrong.  Version 1.0 wrote format 1 without saying so.
 */
#define DEFINITION_FORMAT 1

/* These arrays are indexed by their enums, and end with NULL. */
static const char *const type_names[] = {
	"tinyint",	"smallint",	 "mediumint", "int",	 "bigint", "decimal",
	"float",	"double",	 "bit",		  "year",	 "date",   "time",
	"datetime", "timestamp", "char",	  "varchar", "text",   "enum",
	"set",		"json",		 "geometry",  "vector",	 "uuid",   "inet4",
	"inet6",	NULL};
static const char *const default_names[] = {"none", "constant", "now",
											"expression", NULL};
static const char *const key_names[] = {"primary",	"unique",  "plain",
										"fulltext", "spatial", NULL};
static const char *const action_names[] = {"restrict", "cascade", "set null",
										   NULL};

StaticAssertDecl(lengthof(type_names) == COLUMN_INET6 + 2,
				 "every column type needs a name");

/* PostgreSQL exports a json_object() of its own, which would be called. */
static json_t *
new_object(void)
{
	return json_pack("{}");
}

static void
check_memory(int status)
{
	if (status != 0)
		ereport(ERROR,
				(errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
}

/* put() and append() attach a value at once, so that an error frees it. */
static json_t *
put(json_t *object, const char *key, json_t *value)
{
	check_memory(json_object_set_new(object, key, value));
	return value;
}

static json_t *
append(json_t *array, json_t *value)
{
	check_memory(json_array_append_new(array, value));
	return value;
}

static json_t *
encode_bytes(const char *bytes, size_t length)
{
	StringInfoData text;
	json_t *value;

	if (bytes == NULL)
		return json_null();
	initStringInfo(&text);
	for (size_t i = 0; i < length; i++)
	{
		uint8 c = bytes[i];

		if (c < ' ' || c > '~' || c == '%')
			appendStringInfo(&text, "%%%02X", c);
		else
			appendStringInfoChar(&text, (char) c);
	}
	value = json_string(text.data);
	pfree(text.data);
	return value;
}

static void
put_text(json_t *object, const char *key, const char *text)
{
	if (text != NULL)
		put(object, key, encode_bytes(text, strlen(text)));
}

static void
put_number(json_t *object, const char *key, json_int_t number)
{
	if (number != 0)
		put(object, key, json_integer(number));
}

static void
put_flag(json_t *object, const char *key, bool flag)
{
	if (flag)
		put(object, key, json_true());
}

static void
write_labels(json_t *array, const TableColumn *column)
{
	for (int i = 0; i < column->nlabels; i++)
		append(array,
			   encode_bytes(column->labels[i].text, column->labels[i].length));
}

static void
write_column(json_t *object, const TableColumn *column)
{
	const Cell *value = &column->default_value;

	put_text(object, "name", column->name);
	put_text(object, "type", type_names[column->type]);
	put_number(object, "length", column->length);
	put_number(object, "scale", column->scale);
	put_flag(object, "unsigned", column->is_unsigned);
	put_flag(object, "nullable", column->nullable);
	put_text(object, "charset", column->charset);
	put_text(object, "collation", column->collation);
	if (column->nlabels > 0)
		write_labels(put(object, "labels", json_array()), column);
	if (column->default_kind != DEFAULT_NONE)
		put_text(object, "default_kind", default_names[column->default_kind]);
	if (column->default_kind == DEFAULT_CONSTANT)
		put(object, "default",
			encode_bytes((const char *) value->data, value->length));
	put_flag(object, "on_update_now", column->on_update_now);
	put_flag(object, "auto_increment", column->auto_increment);
	put_flag(object, "zerofill", column->zerofill);
	put_flag(object, "generated", column->generated);
	put_flag(object, "stored", column->stored);
	put_text(object, "expression", column->expression);
	put_flag(object, "expression_exact", column->expression_exact);
	put_flag(object, "compressed", column->compressed);
	put_flag(object, "point", column->is_point);
	put_flag(object, "hidden", column->hidden);
	put_text(object, "comment", column->comment);
	put_number(object, "unknown", column->unknown);
	put_text(object, "unknown_since", column->unknown_since);
}

static void
write_key(json_t *object, const KeyDef *key)
{
	json_t *parts;

	put_text(object, "name", key->name);
	put_text(object, "kind", key_names[key->kind]);
	put_flag(object, "implicit", key->implicit);
	parts = put(object, "parts", json_array());
	for (int i = 0; i < key->nparts; i++)
	{
		json_t *part = append(parts, new_object());

		put(part, "column", json_integer(key->parts[i].column));
		put_number(part, "prefix", key->parts[i].prefix);
		put_flag(part, "descending", key->parts[i].descending);
	}
}

static void
write_name(json_t *object, TableName name)
{
	put_text(object, "database", name.database);
	put_text(object, "table", name.table);
}

static void
write_foreign_key(json_t *object, const ForeignKeyDef *key)
{
	json_t *parts;

	put_text(object, "name", key->name);
	write_name(put(object, "parent", new_object()), key->parent);
	put_text(object, "on_delete", action_names[key->on_delete]);
	put_text(object, "on_update", action_names[key->on_update]);
	parts = put(object, "parts", json_array());
	for (int i = 0; i < key->ncolumns; i++)
	{
		json_t *part = append(parts, new_object());

		put(part, "column", json_integer(key->columns[i]));
		if (key->parent_columns != NULL)
			put_text(part, "parent_column", key->parent_columns[i]);
	}
}

static void
write_table(json_t *object, const TableDef *table)
{
	json_t *array;

	put_number(object, "format", DEFINITION_FORMAT);
	write_name(object, table->name);
	put_text(object, "charset", table->charset);
	put_text(object, "collation", table->collation);
	put_text(object, "engine", table->engine);
	put_text(object, "comment", table->comment);
	put_flag(object, "system_versioned", table->system_versioned);
	if (table->system_versioned)
		put_number(object, "row_end_column", table->row_end_column);

	array = put(object, "columns", json_array());
	for (int i = 0; i < table->ncolumns; i++)
		write_column(append(array, new_object()), &table->columns[i]);
	array = put(object, "keys", json_array());
	for (int i = 0; i < table->nkeys; i++)
		write_key(append(array, new_object()), &table->keys[i]);
	array = put(object, "foreign_keys", json_array());
	for (int i = 0; i < table->nforeign_keys; i++)
		write_foreign_key(append(array, new_object()), &table->foreign_keys[i]);
}

char *
definition_to_json(const TableDef *table)
{
	json_t *root = new_object();
	char *text;

	PG_TRY();
	{
		size_t length;

		write_table(root, table);
		length = json_dumpb(root, NULL, 0, JSON_COMPACT);
		text = palloc0(length + 1);
		check_memory(length == 0 ||
					 json_dumpb(root, text, length, JSON_COMPACT) != length);
	}
	PG_FINALLY();
	{
		json_decref(root);
	}
	PG_END_TRY();
	return text;
}

static void __attribute__((noreturn)) reject(const char *key)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_CORRUPTED),
		 errmsg("stored table definition has an invalid field \"%s\"", key),
		 errhint(
			 "Restore the tables in schema mysql_cdc from a backup, or create the subscription or slot again.")));
}

#define require(valid, key) ((valid) ? (void) 0 : reject(key))

/* NULL for a value that is missing or null. */
static char *
decode_bytes(const json_t *value, const char *key, size_t *length)
{
	const char *text = json_string_value(value);
	char *bytes;

	*length = 0;
	if (value == NULL || json_is_null(value))
		return NULL;
	require(text != NULL, key);
	bytes = palloc0(strlen(text) + 1);
	for (; *text != '\0'; text++)
	{
		if (*text != '%')
			bytes[(*length)++] = *text;
		else
		{
			require(isxdigit((uint8) text[1]) && isxdigit((uint8) text[2]),
					key);
			bytes[(*length)++] =
				(char) strtol((char[]){text[1], text[2], 0}, NULL, 16);
			text += 2;
		}
	}
	return bytes;
}

static const char *
get_optional_text(const json_t *object, const char *key)
{
	size_t length;

	return decode_bytes(json_object_get(object, key), key, &length);
}

static const char *
get_text(const json_t *object, const char *key)
{
	const char *text = get_optional_text(object, key);

	require(text != NULL, key);
	return text;
}

static json_int_t
get_number(const json_t *object, const char *key, json_int_t least,
		   json_int_t most)
{
	json_t *value = json_object_get(object, key);
	json_int_t number = json_integer_value(value);

	require((value == NULL || json_is_integer(value)) && number >= least &&
				number <= most,
			key);
	return number;
}

static bool
get_flag(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	require(value == NULL || json_is_boolean(value), key);
	return json_is_true(value);
}

static int
get_choice(const json_t *object, const char *key, const char *const *names)
{
	const char *name = get_text(object, key);
	int choice = 0;

	while (names[choice] != NULL && strcmp(names[choice], name) != 0)
		choice++;
	require(names[choice] != NULL, key);
	return choice;
}

static json_t *
get_array(const json_t *object, const char *key, int least, int *count)
{
	json_t *array = json_object_get(object, key);

	*count = (int) json_array_size(array);
	require((array == NULL || json_is_array(array)) && *count >= least, key);
	return array;
}

static void
read_labels(const json_t *object, TableColumn *column)
{
	json_t *array = get_array(object, "labels", 0, &column->nlabels);
	Label *labels = palloc0(column->nlabels * sizeof(Label));

	for (int i = 0; i < column->nlabels; i++)
		labels[i].text =
			decode_bytes(json_array_get(array, i), "labels", &labels[i].length);
	column->labels = labels;
}

static void
read_default(const json_t *object, TableColumn *column)
{
	Cell *value = &column->default_value;

	if (json_object_get(object, "default_kind") != NULL)
		column->default_kind =
			get_choice(object, "default_kind", default_names);
	value->data = (uint8 *) decode_bytes(json_object_get(object, "default"),
										 "default", &value->length);
	require(value->data != NULL || column->default_kind != DEFAULT_CONSTANT,
			"default");
}

static void
read_column(const json_t *object, TableColumn *column)
{
	column->name = get_text(object, "name");
	column->type = get_choice(object, "type", type_names);
	column->length = get_number(object, "length", 0, PG_UINT32_MAX);
	column->scale = get_number(object, "scale", 0, PG_UINT8_MAX);
	column->is_unsigned = get_flag(object, "unsigned");
	column->nullable = get_flag(object, "nullable");
	column->charset = get_optional_text(object, "charset");
	column->collation = get_optional_text(object, "collation");
	read_labels(object, column);
	read_default(object, column);
	column->on_update_now = get_flag(object, "on_update_now");
	column->auto_increment = get_flag(object, "auto_increment");
	column->zerofill = get_flag(object, "zerofill");
	column->generated = get_flag(object, "generated");
	column->stored = get_flag(object, "stored");
	column->expression = get_optional_text(object, "expression");
	column->expression_exact =
		column->expression != NULL && get_flag(object, "expression_exact");
	column->compressed = get_flag(object, "compressed");
	column->is_point = get_flag(object, "point");
	column->hidden = get_flag(object, "hidden");
	column->comment = get_optional_text(object, "comment");
	column->unknown = get_number(object, "unknown", 0, PG_UINT8_MAX);
	column->unknown_since = get_optional_text(object, "unknown_since");
}

static void
read_key(const json_t *object, int ncolumns, KeyDef *key)
{
	json_t *array = get_array(object, "parts", 1, &key->nparts);
	KeyPart *parts = palloc0(key->nparts * sizeof(KeyPart));

	key->name = get_text(object, "name");
	key->kind = get_choice(object, "kind", key_names);
	key->implicit = get_flag(object, "implicit");
	key->parts = parts;
	for (int i = 0; i < key->nparts; i++)
	{
		json_t *part = json_array_get(array, i);

		parts[i].column = (int) get_number(
			part, "column", key->kind == KEY_PRIMARY ? 0 : -1, ncolumns - 1);
		parts[i].prefix = get_number(part, "prefix", 0, PG_UINT32_MAX);
		parts[i].descending = get_flag(part, "descending");
	}
}

static TableName
read_name(const json_t *object)
{
	return (TableName){get_text(object, "database"), get_text(object, "table")};
}

static void
read_foreign_key(const json_t *object, int ncolumns, ForeignKeyDef *key)
{
	json_t *array = get_array(object, "parts", 1, &key->ncolumns);
	int *columns = palloc0(key->ncolumns * sizeof(int));
	const char **parent_columns = NULL;

	if (json_object_get(json_array_get(array, 0), "parent_column") != NULL)
		parent_columns = palloc0(key->ncolumns * sizeof(char *));
	key->name = get_text(object, "name");
	key->parent = read_name(json_object_get(object, "parent"));
	key->on_delete = get_choice(object, "on_delete", action_names);
	key->on_update = get_choice(object, "on_update", action_names);
	key->columns = columns;
	key->parent_columns = parent_columns;
	for (int i = 0; i < key->ncolumns; i++)
	{
		json_t *part = json_array_get(array, i);

		columns[i] = (int) get_number(part, "column", 0, ncolumns - 1);
		if (parent_columns != NULL)
			parent_columns[i] = get_text(part, "parent_column");
	}
}

static void
read_table(const json_t *object, TableDef *table)
{
	json_t *column_array = get_array(object, "columns", 1, &table->ncolumns);
	json_t *key_array = get_array(object, "keys", 0, &table->nkeys);
	json_t *foreign_array =
		get_array(object, "foreign_keys", 0, &table->nforeign_keys);
	TableColumn *columns = palloc0(table->ncolumns * sizeof(TableColumn));
	KeyDef *keys = palloc0(table->nkeys * sizeof(KeyDef));
	ForeignKeyDef *foreign_keys =
		palloc0(table->nforeign_keys * sizeof(ForeignKeyDef));

	for (int i = 0; i < table->ncolumns; i++)
		read_column(json_array_get(column_array, i), &columns[i]);
	for (int i = 0; i < table->nkeys; i++)
		read_key(json_array_get(key_array, i), table->ncolumns, &keys[i]);
	for (int i = 0; i < table->nforeign_keys; i++)
		read_foreign_key(json_array_get(foreign_array, i), table->ncolumns,
						 &foreign_keys[i]);

	table->name = read_name(object);
	table->columns = columns;
	table->keys = keys;
	table->foreign_keys = foreign_keys;
	table->charset = get_optional_text(object, "charset");
	table->collation = get_optional_text(object, "collation");
	table->engine = get_optional_text(object, "engine");
	table->comment = get_optional_text(object, "comment");
	table->system_versioned = get_flag(object, "system_versioned");
	table->row_end_column =
		(int) get_number(object, "row_end_column", 0, table->ncolumns - 1);
}

static void
check_format(const json_t *object)
{
	int format = (int) get_number(object, "format", 0, PG_INT32_MAX);

	if (format > DEFINITION_FORMAT)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"stored table definition has format %d, which this version of mysql_cdc cannot read",
				format),
			errhint(
				"Install the version of mysql_cdc that stored it, or a later one."));
}

TableDef *
definition_from_json(const char *json)
{
	TableDef *table = palloc0(sizeof(TableDef));
	json_t *root = json_loads(json, 0, NULL);

	PG_TRY();
	{
		check_format(root);
		read_table(root, table);
	}
	PG_FINALLY();
	{
		json_decref(root);
	}
	PG_END_TRY();
	return table;
}

/*
 * ddl_model.c
 *		Follows the DDL on its input, and prints the tables as JSON lines.
 *
 * test_ddl_model.py compares those with a real server's.  A request is a line
 * of the session's settings and the statement's length, then the statement.
 * Strings are printed in hex.  A conversion is a question on the output, which
 * the next line of input answers.
 */
#include "check.h"

#include <inttypes.h>

#include "schema/alter.h"

#define MAX_TABLES 100

typedef struct Model
{
	Arena arena;
	CharsetSpec database;
	const TableDef *tables[MAX_TABLES];
	int ntables;
} Model;

static void
print_bytes(const void *data, size_t length)
{
	if (data == NULL)
	{
		printf("null");
		return;
	}
	putchar('"');
	for (size_t i = 0; i < length; i++)
		printf("%02x", ((const uint8_t *) data)[i]);
	putchar('"');
}

static void
print_text(const char *key, const char *text)
{
	printf("\"%s\": ", key);
	print_bytes(text, text ? strlen(text) : 0);
	printf(", ");
}

static void
print_cell(Cell cell)
{
	if (cell.state == CELL_ABSENT)
		printf("false");
	else
		print_bytes(cell.state == CELL_NULL ? NULL : cell.data, cell.length);
}

static const char *
comma(int index)
{
	return index > 0 ? ", " : "";
}

static void
print_column(Arena arena, const TableColumn *column)
{
	print_text("name", column->name);
	print_text("charset", column->charset);
	print_text("collation", column->collation);
	print_text("comment", column->comment);
	printf("\"type\": %d, \"length\": %u, \"scale\": %d, \"unsigned\": %d, "
		   "\"nullable\": %d, \"default_kind\": %d, \"on_update\": %d, "
		   "\"auto_increment\": %d, \"generated\": %d, \"hidden\": %d, "
		   "\"default\": ",
		   column->type, column->length, column->scale, column->is_unsigned,
		   column->nullable, column->default_kind, column->on_update_now,
		   column->auto_increment, column->generated, column->hidden);
	print_cell(column_default(arena, column));
	printf(", \"labels\": [");
	for (int i = 0; i < column->nlabels; i++)
	{
		printf("%s", comma(i));
		print_bytes(column->labels[i].text, column->labels[i].length);
	}
	printf("]");
}

static void
print_key(const KeyDef *key)
{
	print_text("name", key->name);
	printf("\"kind\": %d, \"parts\": [", key->kind);
	for (int i = 0; i < key->nparts; i++)
		printf("%s[%d, %u, %d]", comma(i), key->parts[i].column,
			   key->parts[i].prefix, key->parts[i].descending);
	printf("]");
}

static void
print_foreign_key(const ForeignKeyDef *key)
{
	print_text("name", key->name);
	printf("\"on_delete\": %d, \"on_update\": %d, \"columns\": [",
		   key->on_delete, key->on_update);
	for (int i = 0; i < key->ncolumns; i++)
		printf("%s%d", comma(i), key->columns[i]);
	printf("]");
}

#define PRINT_OBJECTS(key, count, print_one)                                   \
	do                                                                         \
	{                                                                          \
		printf("\"%s\": [", key);                                              \
		for (int i = 0; i < (count); i++)                                      \
		{                                                                      \
			printf("%s{", comma(i));                                           \
			print_one;                                                         \
			printf("}");                                                       \
		}                                                                      \
		printf("], ");                                                         \
	} while (0)

static void
print_table(Arena arena, const TableDef *table)
{
	const KeyDef *row_key = table_row_key(table);

	print_text("name", table->name.table);
	print_text("collation", table->collation);
	print_text("engine", table->engine);
	print_text("comment", table->comment);
	print_text("row_key", row_key ? row_key->name : NULL);
	PRINT_OBJECTS("columns", table->ncolumns,
				  print_column(arena, &table->columns[i]));
	PRINT_OBJECTS("keys", table->nkeys, print_key(&table->keys[i]));
	PRINT_OBJECTS("foreign_keys", table->nforeign_keys,
				  print_foreign_key(&table->foreign_keys[i]));
	printf("\"versioned\": %d", table->system_versioned);
}

static void
print_origin(const ColumnOrigin *origin)
{
	printf("\"old\": %d, \"fill\": ", origin->old_column);
	print_cell(origin->fill);
}

static bool
convert_text(void *arg, const char *from, const char *to, Bytes text,
			 Bytes *result)
{
	char *bytes;

	printf("[\"%s\", \"%s\", ", from, to);
	print_bytes(text.data, text.length);
	printf("]\n");
	CHECK(fflush(stdout) == 0);
	if (scanf("%zu", &result->length) != 1 || getchar() != ' ')
		return false;
	bytes = arena_alloc(*(Arena *) arg, result->length + 1);
	result->data = bytes;
	return fread(bytes, 1, result->length, stdin) == result->length;
}

static int
find_table(const Model *model, TableName name)
{
	for (int i = 0; i < model->ntables; i++)
		if (table_name_equal(model->tables[i]->name, name))
			return i;
	return -1;
}

static const TableDef *
remove_table(Model *model, TableName name)
{
	int index = find_table(model, name);
	const TableDef *table = index < 0 ? NULL : model->tables[index];

	if (table != NULL)
		model->tables[index] = model->tables[--model->ntables];
	return table;
}

static void
put_table(Model *model, const TableDef *table)
{
	remove_table(model, table->name);
	CHECK(model->ntables < MAX_TABLES);
	model->tables[model->ntables++] = table_copy(model->arena, table);
}

static void
rename_table(Model *model, TableName from, TableName to)
{
	put_table(model, table_rename(model->arena, remove_table(model, from), to));
}

static const TableDef *
get_table(const Model *model, TableName name)
{
	CHECK_THAT(find_table(model, name) >= 0, "no table %s", name.table);
	return model->tables[find_table(model, name)];
}

static bool
alter(Model *model, const DdlStatement *statement, Failure *failure)
{
	TableName name = statement->tables[0];
	TableChange change;

	if (!table_alter(statement, get_table(model, name), model->database,
					 &change, failure))
		return false;
	put_table(model, change.after);
	if (statement->new_name.table != NULL)
		rename_table(model, name, statement->new_name);
	printf("{");
	print_text("old_name", name.table);
	print_text("new_name", statement->new_name.table);
	print_text("rows_unknown", change.rows_unknown);
	PRINT_OBJECTS("origins", change.after->ncolumns,
				  print_origin(&change.origins[i]));
	return true;
}

static bool
create(Model *model, const DdlStatement *statement, Failure *failure)
{
	const TableName *names = statement->tables;
	const TableDef *table;

	if (statement->conditional && find_table(model, names[0]) >= 0)
		return true;
	table = statement->kind == DDL_CREATE_TABLE
				? table_create(statement, model->database, failure)
				: table_create_like(statement->context.arena, names[0],
									get_table(model, names[1]));
	if (table != NULL)
		put_table(model, table);
	return table != NULL;
}

static bool
follow(Model *model, const DdlStatement *statement, Failure *failure)
{
	const TableName *names = statement->tables;

	if (statement->temporary)
		return true;
	if (statement->kind == DDL_CREATE_TABLE ||
		statement->kind == DDL_CREATE_LIKE)
		return create(model, statement, failure);
	if (statement->kind == DDL_ALTER_TABLE)
		return alter(model, statement, failure);
	if (statement->kind == DDL_RENAME_TABLES)
		for (int i = 0; i < statement->ntables; i += 2)
			rename_table(model, names[i], names[i + 1]);
	if (statement->kind == DDL_DROP_TABLES)
		for (int i = 0; i < statement->ntables; i++)
			remove_table(model, names[i]);
	return true;
}

/* The output of SHOW CREATE TABLE is read apart from the model. */
static void
answer(Model *model, DdlContext *context, size_t length)
{
	Model apart = {.arena = context->arena};
	char *text = arena_alloc(context->arena, length);
	DdlStatement statement;
	Failure failure;

	CHECK(getchar() == '\n' && fread(text, 1, length, stdin) == length);
	if (context->from_catalog)
		model = &apart;
	if (!ddl_parse(context, text, length, &statement, &failure) ||
		!follow(model, &statement, &failure))
	{
		printf("{");
		print_text("failure", failure.message);
	}
	else if (statement.kind != DDL_ALTER_TABLE)
		printf("{");
	PRINT_OBJECTS("tables", model->ntables,
				  print_table(context->arena, model->tables[i]));
	printf("\"kind\": %d}\n", statement.kind);
	CHECK(fflush(stdout) == 0);
}

/* The arguments are "mariadb" or not, a version, a database, its collation. */
int
main(int argc, char **argv)
{
	Model model = {.arena = test_arena_create()};
	DdlContext context = {.convert_text = convert_text, .arg = &context.arena};
	char zone[65], client[33], connection[33];
	int from_catalog, explicit_defaults;
	size_t length;

	CHECK_INT(argc, 5);
	context.mariadb = strcmp(argv[1], "mariadb") == 0;
	context.version = (int) strtol(argv[2], NULL, 10);
	context.database = argv[3];
	model.database.collation = argv[4];
	context.time_zone = zone;
	context.client_charset = client;
	context.connection_charset = connection;
	while (scanf("%d %" SCNu64 " %d %" SCNd64 " %64s %32s %32s %zu",
				 &from_catalog, &context.sql_mode, &explicit_defaults,
				 &context.time, zone, client, connection, &length) == 8)
	{
		context.arena = test_arena_create();
		context.from_catalog = from_catalog;
		context.explicit_defaults_for_timestamp = explicit_defaults;
		answer(&model, &context, length);
		test_arena_destroy(context.arena);
	}
	test_arena_destroy(model.arena);
	return 0;
}

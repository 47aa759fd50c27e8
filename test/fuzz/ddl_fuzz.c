/*
 * ddl_fuzz.c
 *		Any text parses or fails, and any DDL leaves a table that is sound.
 *
 * The first byte chooses the session.  The rest is statements with 0xFF
 * between them, each applied to the table that the last one left, and undone.
 */
#include "check.h"

#include "schema/alter.h"
#include "schema/rewind.h"

static const char first_table[] =
	"CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9) DEFAULT 'a', b FLOAT, "
	"c ENUM('x','y'), d TIMESTAMP NULL, e TEXT, g INT AS (1), KEY k (a(3), b), "
	"FOREIGN KEY (id) REFERENCES t (id))";

static DdlContext
choose_context(uint8_t bits)
{
	static const char *const charsets[] = {"utf8mb4", "latin1", "sjis",
										   "binary"};
	DdlContext context = {.arena = test_arena_create(), .database = "db"};

	context.mariadb = bits & 1;
	context.version = context.mariadb ? 101100 : bits & 2 ? 50720 : 90600;
	context.client_charset = charsets[bits >> 2 & 3];
	context.sql_mode = bits & 16 ? UINT64_MAX : SQL_MODE_STRICT_TRANS_TABLES;
	context.explicit_defaults_for_timestamp = bits & 32;
	context.lowercase_names = context.from_catalog = bits & 64;
	context.connection_charset = bits & 128 ? "latin1" : NULL;
	context.time_zone = bits & 128 ? "SYSTEM" : "-03:30";
	context.time = INT64_C(1500000000250000);
	return context;
}

static void
check_table(Arena arena, const TableDef *table)
{
	const KeyDef *row_key = table_row_key(table);

	CHECK(table->ncolumns > 0 && table->row_end_column < table->ncolumns);
	for (int i = 0; i < table->ncolumns; i++)
	{
		Cell value = column_default(arena, &table->columns[i]);

		CHECK(value.state != CELL_VALUE || value.data != NULL);
	}
	for (int i = 0; i < table->nkeys; i++)
	{
		const KeyDef *key = &table->keys[i];

		CHECK(key->name != NULL && key->nparts > 0);
		for (int j = 0; j < key->nparts; j++)
			CHECK(key->parts[j].column < table->ncolumns &&
				  key->parts[j].column >= (key == row_key ? 0 : -1));
	}
	for (int i = 0; i < table->nforeign_keys; i++)
		for (int j = 0; j < table->foreign_keys[i].ncolumns; j++)
			CHECK(table->foreign_keys[i].columns[j] >= 0 &&
				  table->foreign_keys[i].columns[j] < table->ncolumns);
}

static void
check_origins(const TableChange *change)
{
	for (int i = 0; i < change->after->ncolumns; i++)
	{
		const ColumnOrigin *origin = &change->origins[i];

		CHECK(origin->old_column < change->before->ncolumns);
		CHECK(origin->old_column >= 0 || origin->fill.state != CELL_ABSENT ||
			  change->rows_unknown || change->after->columns[i].hidden);
	}
}

static void
check_undoing(const DdlStatement *statement, const TableDef *after)
{
	Arena arena = statement->context.arena;
	PartialTable *partial =
		partial_create(arena, after, statement->context.mariadb);
	const TableDef *rewound;
	Failure failure;

	if (!partial_undo(partial, statement, "the statement", &failure))
		return;
	rewound = partial_to_table(partial);
	if (rewound != NULL && rewound->ncolumns > 0)
		check_table(arena, rewound);
}

static const TableDef *
follow(const DdlContext *context, const TableDef *table, const char *text,
	   size_t length)
{
	CharsetSpec database = {context->lowercase_names ? NULL : "latin1", NULL};
	const TableDef *after = NULL;
	DdlStatement statement;
	TableChange change;
	Failure failure;

	if (!ddl_parse(context, text, length, &statement, &failure))
		return table;
	if (statement.kind == DDL_CREATE_TABLE)
		after = table_create(&statement, database, &failure);
	else if (statement.kind == DDL_ALTER_TABLE &&
			 table_alter(&statement, table, database, &change, &failure))
	{
		check_origins(&change);
		check_undoing(&statement, change.after);
		after = change.after;
		if (statement.new_name.table != NULL)
			after = table_rename(context->arena, after, statement.new_name);
	}
	if (after == NULL)
		return table;
	check_table(context->arena, after);
	return table_copy(context->arena, after);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	DdlContext context = choose_context(size > 0 ? data[0] : 0);
	const TableDef *table =
		follow(&context, NULL, first_table, strlen(first_table));

	CHECK(table != NULL);
	for (size_t start = 1, end; start < size; start = end + 1)
	{
		/* A buffer of the exact size, so that a read past its end is caught. */
		char *text;

		for (end = start; end < size && data[end] != 0xFF; end++)
			;
		text = arena_alloc(context.arena, end - start);
		memcpy(text, data + start, end - start);
		table = follow(&context, table, text, end - start);
	}
	test_arena_destroy(context.arena);
	return 0;
}

/*
 * translation.h
 *		One table to translate against, for the unit test and the fuzz target.
 */
#ifndef TEST_TRANSLATION_H
#define TEST_TRANSLATION_H

#include "check.h"

#include "schema/alter.h"
#include "translate/translate.h"

#define SAMPLE_TABLE                                                           \
	"CREATE TABLE t (id INT PRIMARY KEY, i INT, u BIGINT UNSIGNED, "           \
	"d DECIMAL(8,2), f FLOAT, s VARCHAR(9) COLLATE utf8mb4_general_ci, "       \
	"n TEXT COLLATE utf8mb4_0900_ai_ci, c CHAR(9) COLLATE utf8mb4_bin, "       \
	"e ENUM('a','b'), m DATETIME(3), ts TIMESTAMP, y YEAR, j JSON, b BLOB, "   \
	"tm TIME, tags SET('x'))"

static const char *
sample_helper(void *arg, HelperKind kind, const char *collation)
{
	static const char *const names[] = {"ci",		"weights",	  "to_upper",
										"to_lower", "mysql_like", "words"};

	return names[kind];
}

static const char *
sample_identifier(void *arg, const char *name)
{
	return name;
}

static Input *
sample_input(void *table, TableName name, const char **obstacle)
{
	*obstacle = "is not subscribed";
	return strcmp(name.table, "t") == 0 ? table : NULL;
}

/* Its "arg" is the table's Input. */
static TranslateContext
sample_context(Arena arena, bool mariadb)
{
	DdlContext ddl = {.arena = arena,
					  .mariadb = mariadb,
					  .version = mariadb ? 101100 : 80402,
					  .from_catalog = true,
					  .database = "db"};
	Input *input = arena_alloc(arena, sizeof(Input));
	DdlStatement statement;
	Failure failure;

	CHECK(ddl_parse(&ddl, SAMPLE_TABLE, strlen(SAMPLE_TABLE), &statement,
					&failure));
	input->def =
		table_create(&statement, (CharsetSpec){"latin1", NULL}, &failure);
	input->sql = "db.t";
	input->ncolumns = input->def->ncolumns;
	input->columns = arena_alloc(arena, input->ncolumns * sizeof(InputColumn));
	for (int i = 0; i < input->ncolumns; i++)
	{
		const TableColumn *column = &input->def->columns[i];

		input->columns[i].name = column->name;
		input->columns[i].value = column_value(column, column->name);
	}
	return (TranslateContext){.ddl = ddl,
							  .helper = sample_helper,
							  .identifier = sample_identifier,
							  .find_input = sample_input,
							  .arg = input};
}

#endif

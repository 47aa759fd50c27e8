/*
 * ddl_test.c
 *		Kinds of statement, failures and limits.  test_ddl_model.py checks
 *		what the servers make of the statements that they accept.
 */
#include "check.h"

#include "schema/alter.h"

static DdlContext context = {.version = 80402,
							 .database = "db",
							 .explicit_defaults_for_timestamp = true};
static const CharsetSpec latin1 = {"latin1", NULL};
static DdlStatement statement;
static Failure failure;

static bool
parse(const char *text)
{
	return ddl_parse(&context, text, strlen(text), &statement, &failure);
}

static void
check_tables(const char *expected)
{
	char names[200] = "";

	for (int i = 0; i < statement.ntables; i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names),
				 "%s%s.%s", i ? " " : "", statement.tables[i].database,
				 statement.tables[i].table);
	CHECK_STR(names, expected);
}

static void
check_kind(const char *text, DdlKind kind, const char *tables)
{
	CHECK_THAT(parse(text), "%s: %s", text, failure.message);
	CHECK_THAT(statement.kind == kind, "%s has kind %d", text, statement.kind);
	check_tables(tables);
}

static const TableDef *
create(const char *text, CharsetSpec database)
{
	CHECK_THAT(parse(text), "%s: %s", text, failure.message);
	return table_create(&statement, database, &failure);
}

/* Has no "after" if the ALTER does not fit the table. */
static TableChange
alter(const char *columns, const char *clauses)
{
	TableChange change = {0};
	const TableDef *before;
	char text[300];

	snprintf(text, sizeof(text), "CREATE TABLE t (%s)", columns);
	before = create(text, latin1);
	snprintf(text, sizeof(text), "ALTER TABLE t %s", clauses);
	CHECK_THAT(parse(text), "%s: %s", text, failure.message);
	table_alter(&statement, before, latin1, &change, &failure);
	return change;
}

/* The middle is a format for its own number. */
static const char *
repeat(const char *start, const char *middle, int count, const char *end)
{
	char *text = arena_alloc(context.arena, 100 + count * (strlen(middle) + 9));
	char *next = stpcpy(text, start);

	for (int i = 0; i < count; i++)
		next += sprintf(next, middle, i);
	stpcpy(next, end);
	return text;
}

static void
test_kinds(void)
{
	check_kind("", DDL_NONE, "");
	check_kind("GRANT ALL ON t TO 'it''s", DDL_NONE, "");
	check_kind("CREATE DEFINER=a@b PROCEDURE p() DROP TABLE t", DDL_NONE, "");
	check_kind("CREATE OR REPLACE VIEW v AS SELECT ((", DDL_NONE, "");
	check_kind("CREATE TABLESPACE s", DDL_NONE, "");
	check_kind("CREATE SPATIAL REFERENCE SYSTEM 5 NAME 'x'", DDL_NONE, "");
	check_kind("RENAME USER a TO b", DDL_NONE, "");
	check_kind("SET PASSWORD FOR a = 'b'", DDL_NONE, "");
	check_kind("/* DROP TABLE t */ ANALYZE TABLE t", DDL_NONE, "");
	check_kind("insert into t values (1)", DDL_WRITE, "");
	check_kind("SELECT `db`.`f`()", DDL_WRITE, "");
	check_kind("SET STATEMENT a=1 FOR DELETE FROM t", DDL_WRITE, "");
	check_kind("INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2)",
			   DDL_NONE, "");
	check_kind("INSERT INTO rds_heartbeat2(id, value) values (1,2)", DDL_WRITE,
			   "");
	check_kind("DELETE FROM mysql.rds_sysinfo, t USING t", DDL_WRITE, "");
	check_kind("UPDATE mysql.rds_replication_status SET a = 1", DDL_NONE, "");
	check_kind("UPDATE mysql.rds_sysinfo JOIN t SET t.a = 1", DDL_WRITE, "");
	check_kind("REPLACE INTO `percona`.`checksums` (db) SELECT 1 FROM t",
			   DDL_NONE, "");
	check_kind("FROBNICATE t", DDL_WRITE, "");
	check_kind("/*!40000 truncate x.1e5 */;", DDL_TRUNCATE, "x.1e5");
	check_kind("DROP TABLES a, `b``` . c CASCADE", DDL_DROP_TABLES,
			   "db.a b`.c");
	check_kind("RENAME TABLE a TO x.b", DDL_RENAME_TABLES, "db.a x.b");
	check_kind("CREATE TABLE a (LIKE x.b)", DDL_CREATE_LIKE, "db.a x.b");
	check_kind("CREATE TABLE a (SELECT 1)", DDL_CREATE_SELECT, "db.a");
	check_kind("CREATE TABLE a (i INT) PARTITION BY KEY (i) TABLE b",
			   DDL_CREATE_SELECT, "db.a");
	check_kind("CREATE SEQUENCE s START 5", DDL_CREATE_SEQUENCE, "db.s");
	check_kind("DROP INDEX `PRIMARY` ON t", DDL_ALTER_TABLE, "db.t");

	check_kind("DROP /*!40005 TEMPORARY */ TABLE IF EXISTS t", DDL_DROP_TABLES,
			   "db.t");
	CHECK(statement.temporary && statement.conditional);
	check_kind(
		"ALTER TABLE a EXCHANGE PARTITION p WITH TABLE b WITH VALIDATION",
		DDL_ALTER_TABLE, "db.a db.b");
	CHECK_INT(statement.partner, PARTNER_EXCHANGED);
	check_kind("ALTER DATABASE CHARSET = UTF8", DDL_ALTER_DATABASE, "");
	CHECK_STR(statement.database, "db");
	CHECK_STR(statement.charset.charset, "utf8mb3");
	check_kind("CREATE SCHEMA x COLLATE utf8_bin", DDL_CREATE_DATABASE, "");
	CHECK_STR(statement.charset.collation, "utf8mb3_bin");

	context.lowercase_names = true;
	check_kind("TRUNCATE Shop.ÉTÉ", DDL_TRUNCATE, "shop.été");
	context.lowercase_names = false;
}

static void
test_failures(void)
{
	CHECK(!parse("ALTER TABLE x.t ADD a INT SPARKLING, RENAME TO u"));
	CHECK_STR(failure.message,
			  "unrecognized syntax at \"SPARKLING, RENAME TO u\"");
	CHECK(statement.kind == DDL_ALTER_TABLE && statement.nclauses == 0);
	check_tables("x.t");
	CHECK_STR(statement.new_name.table, "u");

	CHECK(!parse("CREATE TABLE t (a QUATERNION)"));
	CHECK_CONTAINS(failure.message, "unknown column type at \"QUATERNION");
	CHECK(!parse("CREATE TABLE t (a TEXT CHARSET klingon)"));
	CHECK_CONTAINS(failure.message, "unknown character set at \"klingon");
	CHECK(!parse("CREATE TABLE t (a INT) /* b"));
	CHECK_CONTAINS(failure.message, "unterminated");
	CHECK(!parse("CREATE TABLE t (`\xC3` INT)"));
	CHECK(!parse("DROP TABLE a; DROP TABLE b"));

	CHECK(alter("a INT", "DROP b").after == NULL);
	CHECK_INT(failure.kind, FAILURE_MISMATCH);
	CHECK(alter("a INT", "ADD A INT").after == NULL);
	CHECK(alter("a INT", "MODIFY b INT").after == NULL);
	CHECK(alter("a INT", "ADD b INT AFTER c").after == NULL);
	CHECK(alter("a INT", "ADD KEY (b)").after == NULL);
	CHECK(alter("a INT", "DROP KEY k, DROP FOREIGN KEY f").after != NULL);
}

static void
check_limit(const char *text, const char *message)
{
	CHECK(!parse(text) || !table_create(&statement, latin1, &failure));
	CHECK_INT(failure.kind, FAILURE_LIMIT);
	CHECK_CONTAINS(failure.message, message);
}

static void
test_limits(void)
{
	const char *start = "CREATE TABLE t (a INT CHECK ";
	const char *closing = repeat("1", ")", DDL_MAX_NESTING, ")");
	char *deepest = arena_alloc(context.arena, 3 * DDL_MAX_NESTING);

	stpcpy(stpcpy(deepest, repeat(start, "(", DDL_MAX_NESTING, "")), closing);
	CHECK(parse(deepest));
	check_limit(repeat(start, "(", DDL_MAX_NESTING + 1, ""), "1000 nested");
	check_limit(
		repeat("CREATE TABLE t (", "c%d INT,", DDL_MAX_COLUMNS, "z INT)"),
		"4200 columns");
	check_limit(repeat("CREATE TABLE t (", "KEY (a),", 257, "a INT)"),
				"256 keys");
	check_limit(repeat("CREATE TABLE t (KEY (", "a,", 64, "a))"), "64 columns");
	check_limit(repeat("CREATE TABLE t (a SET(", "'%d',", 64, "''))"),
				"64 labels");
	check_limit(repeat("ALTER TABLE t ", "DROP a,", DDL_MAX_CLAUSES, "DROP a"),
				"10000 clauses");
	check_limit(repeat("CREATE TABLE t (", "KEY (a,b,c),", 4000, "a INT)"),
				"10000 columns in all keys");
	check_limit(repeat("TRUNCATE ", "t", DDL_MAX_NAME_BYTES + 1, ""),
				"bytes in a name");
}

static void
test_what_is_not_known(void)
{
	const TableDef *table = create("CREATE TABLE t (a CHAR, b CHAR ASCII)",
								   (CharsetSpec){NULL, NULL});

	CHECK_INT(table->columns[0].unknown, UNKNOWN_CHARSET);
	CHECK_INT(table->columns[1].unknown, 0);

	/* There is no one to ask about this charset, nor about this zone. */
	table = create("CREATE TABLE t (a ENUM('a','ж') CHARSET cp1251)", latin1);
	CHECK(table->columns[0].labels[0].text &&
		  !table->columns[0].labels[1].text);
	context.time_zone = "Europe/Oslo";
	CHECK(alter("a INT", "ADD b TIMESTAMP DEFAULT '2020-01-01'").rows_unknown);
	CHECK(alter("a TIMESTAMP", "MODIFY a TIMESTAMP(3)").rows_unknown);
	context.time_zone = NULL;

	CHECK_CONTAINS(alter("a INT", "ADD b INT DEFAULT (a)").rows_unknown,
				   "\"b\"");
	CHECK(alter("a INT", "DROP PARTITION p").rows_unknown);
	CHECK(alter("a INT", "IMPORT TABLESPACE").rows_unknown);
	CHECK(alter("a INT", "ENGINE = BLACKHOLE").rows_unknown);
	CHECK(alter("a INT", "ADD PRIMARY KEY (a)").rows_unknown);
	CHECK(alter("a FLOAT, b DOUBLE AS (a)", "MODIFY a DOUBLE").rows_unknown);
	context.sql_mode = SQL_MODE_STRICT_TRANS_TABLES;
	CHECK(!alter("a INT", "ADD PRIMARY KEY (a)").rows_unknown);
	context.sql_mode = 0;
}

/* As the log has CREATE TABLE ... SELECT from a client in latin1. */
static void
test_statement_printed_by_server(void)
{
	const TableDef *table;

	context.client_charset = "latin1";
	table = create("CREATE TABLE `t` (\n  `é` enum('?') CHARACTER SET utf8mb4\n"
				   ") START TRANSACTION",
				   latin1);
	CHECK_STR(table->columns[0].name, "é");
	CHECK_STR(table->columns[0].labels[0].text, NULL);
	CHECK_STR(create("CREATE TABLE t (é INT)", latin1)->columns[0].name, "Ã©");
	context.client_charset = NULL;
}

int
main(void)
{
	context.arena = test_arena_create();
	test_kinds();
	test_failures();
	test_limits();
	test_what_is_not_known();
	test_statement_printed_by_server();
	test_arena_destroy(context.arena);
	return 0;
}

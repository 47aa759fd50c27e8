/*
 * ddl.h
 *		Parses one statement of MySQL or MariaDB, as far as it bears on tables.
 *
 * Parsing knows nothing of existing tables; alter.h applies the result to
 * them.  Names come out in UTF-8.  A statement in the log is one that the
 * server accepted, so the parser accepts the union of all dialects, but no
 * word that it does not know: such a word could change what a row means.
 */
#ifndef SCHEMA_DDL_H
#define SCHEMA_DDL_H

#include "base/error.h"
#include "schema/table.h"

/* Limits, each above what any server allows or survives. */
#define DDL_MAX_NESTING 1000 /* parentheses */
#define DDL_MAX_COLUMNS 4200
#define DDL_MAX_KEYS 256
#define DDL_MAX_KEY_PARTS 64		/* columns of one key */
#define DDL_MAX_CLAUSES 10000		/* of one ALTER TABLE */
#define DDL_MAX_ALL_KEY_PARTS 10000 /* of one statement */
#define DDL_MAX_NAME_BYTES 300

/* The bits of sql_mode that matter here. */
#define SQL_MODE_REAL_AS_FLOAT (UINT64_C(1) << 0)
#define SQL_MODE_PIPES_AS_CONCAT (UINT64_C(1) << 1)
#define SQL_MODE_ANSI_QUOTES (UINT64_C(1) << 2)
#define SQL_MODE_ORACLE (UINT64_C(1) << 9)
#define SQL_MODE_MSSQL (UINT64_C(1) << 10)
#define SQL_MODE_MAXDB (UINT64_C(1) << 12)
#define SQL_MODE_NO_BACKSLASH_ESCAPES (UINT64_C(1) << 20)
#define SQL_MODE_STRICT_TRANS_TABLES (UINT64_C(1) << 21)
#define SQL_MODE_STRICT_ALL_TABLES (UINT64_C(1) << 22)
#define SQL_MODE_NO_ENGINE_SUBSTITUTION (UINT64_C(1) << 30)
#define SQL_MODE_PAD_CHAR_TO_FULL_LENGTH (UINT64_C(1) << 31)
#define SQL_MODE_MYSQL_TIME_TRUNCATE_FRACTIONAL (UINT64_C(1) << 32)
#define SQL_MODE_MARIADB_EMPTY_STRING_IS_NULL (UINT64_C(1) << 32)
#define SQL_MODE_MARIADB_TIME_ROUND_FRACTIONAL (UINT64_C(1) << 34)

/* A string in an arena.  It ends with a NUL, and may contain others. */
typedef struct Bytes
{
	const char *data;
	size_t length;
} Bytes;

/*
 * The server and the session that ran a statement.  For the output of SHOW
 * CREATE TABLE in utf8mb4 and UTC, set the first three and "database", set
 * explicit_defaults_for_timestamp and from_catalog, and leave the rest zero.
 */
typedef struct DdlContext
{
	Arena arena; /* for all results, which never point into the input */
	bool mariadb;
	int version;		  /* 80402 for 8.4.2 */
	bool lowercase_names; /* lower_case_table_names = 1 */

	/* The catalog prints "?" for what utf8mb3 lacks, and rounds floats. */
	bool from_catalog;
	bool made_by_server; /* no client sent it */

	const char *database; /* the default one, or "" */
	uint64_t sql_mode;
	const char *client_charset;		/* NULL means utf8mb4 */
	const char *connection_charset; /* NULL means the client's */
	const char *utf8mb4_collation;	/* NULL means the server's usual one */
	bool explicit_defaults_for_timestamp;
	int64_t time;		   /* microseconds since 1970 */
	const char *time_zone; /* NULL if it is not known */

	/*
	 * Converts text as the server's CONVERT() does, into the arena.  Never
	 * called for plain ASCII, nor among ascii, latin1, utf8mb3 and utf8mb4.
	 * If it is NULL or returns false, a name fails to parse, and a label or a
	 * default is marked as not known.
	 */
	bool (*convert_text)(void *arg, const char *from, const char *to,
						 Bytes text, Bytes *result);

	/*
	 * Moves "YYYY-MM-DD hh:mm:ss" between zones, in place, as CONVERT_TZ()
	 * does.  One zone is "+00:00" and the other has a name, such as "SYSTEM".
	 * If it is NULL or returns false, the default is marked as not known.
	 */
	bool (*convert_time)(void *arg, const char *from, const char *to,
						 char datetime[20]);
	void *arg;
} DdlContext;

/* Lower case.  Both are NULL if neither was given, or if they are not known. */
typedef struct CharsetSpec
{
	const char *charset;
	const char *collation;
} CharsetSpec;

typedef enum LiteralKind
{
	LITERAL_ABSENT,
	LITERAL_NULL,
	LITERAL_NUMBER, /* as written, with its sign */
	LITERAL_STRING,
	LITERAL_BITS, /* the bytes of 0x41 or b'01' */
	LITERAL_NOW,
	LITERAL_EXPRESSION
} LiteralKind;

/* A default or a label, before the column's type and charset are applied. */
typedef struct Literal
{
	LiteralKind kind;
	Bytes bytes;
	const char *charset; /* of a string's bytes */
	bool introduced;	 /* by _latin1 or the like */
	bool temporal;		 /* after DATE, TIME or TIMESTAMP */
	bool parenthesized;
	uint8_t scale; /* of NOW(n) */
} Literal;

/* A column as written.  column_build() makes a TableColumn of it. */
typedef struct ColumnSpec
{
	/* Lacks the labels, the default, and what comes from the table. */
	TableColumn column;
	const Literal *labels; /* column.nlabels of them */
	Literal default_value;
	bool explicit_null;
	bool binary_collation; /* the attribute BINARY */
	bool sized_text;	   /* TEXT(n): column.length is in characters */
	bool row_end;		   /* GENERATED ALWAYS AS ROW END */
} ColumnSpec;

typedef struct KeyPartSpec
{
	const char *column; /* NULL for an expression */
	uint32_t prefix;
	bool descending;
} KeyPartSpec;

typedef struct KeySpec
{
	const char *name; /* NULL if the server chooses it */
	KeyKind kind;
	int nparts;
	const KeyPartSpec *parts;
	bool for_foreign_key; /* made only if no other key covers it */
} KeySpec;

typedef struct ForeignKeySpec
{
	ForeignKeyDef key; /* without "columns"; "name" may be NULL */
	const char *const *columns;
} ForeignKeySpec;

/* Beside each kind, the fields of AlterClause that it uses. */
typedef enum ClauseKind
{
	CLAUSE_ADD_COLUMN,		 /* column, first, after */
	CLAUSE_CHANGE_COLUMN,	 /* name, column, first, after; also MODIFY */
	CLAUSE_RENAME_COLUMN,	 /* name, new_name */
	CLAUSE_DROP_COLUMN,		 /* name */
	CLAUSE_SET_DEFAULT,		 /* name, default_value (absent for DROP DEFAULT) */
	CLAUSE_ADD_KEY,			 /* key */
	CLAUSE_RENAME_KEY,		 /* name, new_name */
	CLAUSE_DROP_KEY,		 /* name, which may be "PRIMARY" */
	CLAUSE_ADD_FOREIGN_KEY,	 /* foreign_key */
	CLAUSE_DROP_FOREIGN_KEY, /* name */
	CLAUSE_DROP_CONSTRAINT,	 /* name: a foreign key, a unique key or a check */
	CLAUSE_DEFAULT_CHARSET,	 /* charset; both NULL for the database's */
	CLAUSE_CONVERT_CHARSET,	 /* the same, and it changes every text column */
	CLAUSE_ENGINE,			 /* name */
	CLAUSE_COMMENT,			 /* name */
	CLAUSE_ADD_VERSIONING,
	CLAUSE_DROP_VERSIONING,
	CLAUSE_REPLACE_ROWS /* name: why rows came or went without being logged */
} ClauseKind;

/*
 * One clause of ALTER TABLE, or one element or option of CREATE TABLE.  What
 * has no bearing on a TableDef gives no clause.  ADD (a, b) gives two, and so
 * does a column with PRIMARY KEY or UNIQUE, or a foreign key with its index.
 *
 * The clauses of a statement act at once: "name" is a name from before the
 * statement, while "after" and the columns of keys are names from after it.
 * Columns that are added or moved take their places in the clauses' order.
 */
typedef struct AlterClause
{
	ClauseKind kind;
	bool conditional; /* IF EXISTS or IF NOT EXISTS */
	const char *name;
	const char *new_name;
	const ColumnSpec *column;
	bool first;
	const char *after;
	Literal default_value;
	const KeySpec *key;
	const ForeignKeySpec *foreign_key;
	CharsetSpec charset;
} AlterClause;

/* Beside each kind, what DdlStatement.tables holds. */
typedef enum DdlKind
{
	DDL_NONE,		  /* a view, a routine, a grant, ANALYZE */
	DDL_WRITE,		  /* INSERT, CALL and the like, or an unknown verb */
	DDL_CREATE_TABLE, /* the table */
	DDL_CREATE_LIKE,  /* the table, then its model */

	/* The table.  Only statement format logs this, and without the rows. */
	DDL_CREATE_SELECT,
	DDL_CREATE_SEQUENCE, /* MariaDB's, whose changes are logged as rows */

	/*
	 * The table, then any table that exchanged rows with one of its partitions.
	 * CREATE INDEX and DROP INDEX have this kind too.
	 */
	DDL_ALTER_TABLE,
	DDL_RENAME_TABLES, /* old name, new name, old name, ... left to right */
	DDL_DROP_TABLES,   /* the tables */
	DDL_TRUNCATE,	   /* the table */
	DDL_REPAIR,		   /* the tables */
	DDL_CREATE_DATABASE,
	DDL_ALTER_DATABASE,
	DDL_DROP_DATABASE
} DdlKind;

/* What an ALTER TABLE did to tables[1]. */
typedef enum PartnerEffect
{
	PARTNER_NONE,
	PARTNER_EXCHANGED, /* EXCHANGE PARTITION: it has other rows now */
	PARTNER_CREATED,   /* CONVERT PARTITION TO TABLE: like tables[0] */
	PARTNER_DROPPED	   /* CONVERT TABLE TO PARTITION */
} PartnerEffect;

typedef enum ExcerptKind
{
	EXCERPT_CHECK,		  /* one that is enforced */
	EXCERPT_COLUMN_CHECK, /* MariaDB's, which has the name of its column */
	EXCERPT_GENERATED,
	EXCERPT_DEFAULT,
	EXCERPT_KEY_PART,	/* an expression in a key */
	EXCERPT_KEY_PARSER, /* the name of a full-text key's parser */
} ExcerptKind;

/* A piece of SHOW CREATE TABLE that a TableDef does not hold; see syntax.h. */
typedef struct Excerpt
{
	ExcerptKind kind;
	const char *name; /* of the constraint, column or key */
	int part;		  /* of the key */
	Bytes text;
} Excerpt;

typedef struct DdlStatement
{
	DdlContext context;
	DdlKind kind;
	int ntables;
	const TableName *tables;
	bool temporary;	  /* CREATE or DROP TEMPORARY */
	bool conditional; /* IF EXISTS or IF NOT EXISTS */
	bool or_replace;
	bool ignore; /* ALTER IGNORE, which deletes rows that do not fit */
	bool discards_tablespace;
	bool has_ambiguous_charset; /* "utf8", which MariaDB's old_mode defines */

	int nclauses;
	const AlterClause *clauses;
	TableName new_name; /* of ALTER TABLE ... RENAME TO, else two NULLs */
	PartnerEffect partner;

	/* Only with "from_catalog". */
	int nexcerpts;
	const Excerpt *excerpts;

	/* For CREATE, ALTER and DROP DATABASE. */
	const char *database;
	CharsetSpec charset;
} DdlStatement;

/*
 * Parses text in the client's charset.  On failure the kind and the tables
 * are still there as far as they were read, and so is the new name of an
 * ALTER TABLE; the clauses are not.  DDL_NONE and DDL_WRITE never fail.
 */
extern bool ddl_parse(const DdlContext *context, const char *text,
					  size_t length, DdlStatement *statement, Failure *failure);

/*
 * Whether UTF-8 text starts as an INSERT into a table of that name, or an
 * UPDATE of one.  The text may be cut short.
 */
extern bool statement_updates_table(const char *text, const char *table);

#endif

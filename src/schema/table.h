/*
 * table.h
 *		The definition of a MySQL table at one moment.
 *
 * A definition never changes once it is built: DDL makes a new one.  Names,
 * labels and comments are UTF-8.
 */
#ifndef SCHEMA_TABLE_H
#define SCHEMA_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/cell.h"

typedef struct TableName
{
	const char *database;
	const char *table;
} TableName;

/* BINARY, VARBINARY and BLOB are CHAR, VARCHAR and TEXT in charset "binary". */
typedef enum ColumnType
{
	COLUMN_TINYINT,
	COLUMN_SMALLINT,
	COLUMN_MEDIUMINT,
	COLUMN_INT,
	COLUMN_BIGINT,
	COLUMN_DECIMAL,
	COLUMN_FLOAT,
	COLUMN_DOUBLE,
	COLUMN_BIT,
	COLUMN_YEAR,
	COLUMN_DATE,
	COLUMN_TIME,
	COLUMN_DATETIME,
	COLUMN_TIMESTAMP,
	COLUMN_CHAR,
	COLUMN_VARCHAR,
	COLUMN_TEXT,
	COLUMN_ENUM,
	COLUMN_SET,
	COLUMN_JSON,
	COLUMN_GEOMETRY,
	COLUMN_VECTOR,
	COLUMN_UUID,
	COLUMN_INET4,
	COLUMN_INET6
} ColumnType;

typedef enum DefaultKind
{
	DEFAULT_NONE, /* NULL if nullable, else the type's implicit default */
	DEFAULT_CONSTANT,
	DEFAULT_NOW,
	DEFAULT_EXPRESSION /* or a constant whose stored value is in doubt */
} DefaultKind;

/* What could not be learned about a column at an old position. */
#define UNKNOWN_SIGNEDNESS 0x01
#define UNKNOWN_CHARSET 0x02
#define UNKNOWN_LABELS 0x04
#define UNKNOWN_DEFAULT 0x08
#define UNKNOWN_TYPE 0x10  /* no value of it can be read */
#define UNKNOWN_PLACE 0x20 /* not even NULL: the cell may be another's */

#define UNKNOWN_ANY UINT8_MAX

/* The facts without which some values cannot be read. */
#define UNKNOWN_TO_READ (UNKNOWN_ANY & ~UNKNOWN_DEFAULT)

typedef struct Label
{
	const char *text; /* may hold NULs; raw bytes in charset "binary" */
	size_t length;
} Label;

typedef struct TableColumn
{
	const char *name;
	ColumnType type;

	/*
	 * Characters of CHAR and VARCHAR, bytes of TEXT, digits of DECIMAL, bits
	 * of BIT, dimensions of VECTOR; 1 for TINYINT(1).  FLOAT(m,d) and
	 * DOUBLE(m,d) have m here and d as their scale.
	 */
	uint32_t length;
	uint8_t scale; /* of DECIMAL, or the digits of a second's fraction */
	bool is_unsigned;
	bool is_point; /* a GEOMETRY that was declared POINT */
	bool nullable;
	const char *charset; /* "utf8mb3", never "utf8"; NULL if not a string */
	const char *collation;
	int nlabels;
	const Label *labels;

	DefaultKind default_kind;
	Cell default_value; /* a constant, in FORMAT_LITERAL (value/convert.h) */
	bool on_update_now;
	bool auto_increment;
	bool zerofill;
	bool generated;
	bool stored; /* generated, and not virtual */
	bool compressed;
	bool hidden; /* only in row images; unlike an INVISIBLE column */
	const char *comment;

	/* Of a generated column, in parentheses; NULL if unknown. */
	const char *expression;
	bool expression_exact; /* the server would compute the same from it */

	/* Only in a StreamTable: its cells are in FORMAT_RESULT, not as logged. */
	bool recomputed;

	uint8_t unknown;		   /* UNKNOWN_* */
	const char *unknown_since; /* the statement to blame, and its position */
} TableColumn;

typedef struct KeyPart
{
	int column;		 /* -1 for an expression */
	uint32_t prefix; /* 0 for the whole column */
	bool descending;
} KeyPart;

typedef enum KeyKind
{
	KEY_PRIMARY,
	KEY_UNIQUE,
	KEY_PLAIN,
	KEY_FULLTEXT,
	KEY_SPATIAL
} KeyKind;

typedef struct KeyDef
{
	const char *name;
	KeyKind kind;
	int nparts;
	const KeyPart *parts;
	bool implicit; /* made for a foreign key, until another key covers it */
} KeyDef;

typedef enum ForeignAction
{
	ACTION_RESTRICT,
	ACTION_CASCADE,
	ACTION_SET_NULL
} ForeignAction;

typedef struct ForeignKeyDef
{
	const char *name;
	int ncolumns;
	const int *columns;
	TableName parent;
	const char *const *parent_columns; /* NULL for the parent's primary key */
	ForeignAction on_delete;
	ForeignAction on_update;
} ForeignKeyDef;

typedef struct TableDef
{
	TableName name;
	int ncolumns;
	const TableColumn *columns; /* in the order of a row image */
	int nkeys;
	const KeyDef *keys;
	int nforeign_keys;
	const ForeignKeyDef *foreign_keys;
	const char *charset;
	const char *collation;
	const char *engine; /* lower case */
	const char *comment;
	bool system_versioned;
	int row_end_column; /* if system_versioned */
} TableDef;

extern bool table_name_equal(TableName a, TableName b);
extern TableDef *table_copy(Arena arena, const TableDef *table);

/* Compares names of columns or keys, ignoring case as MySQL does. */
extern bool name_equal(const char *a, const char *b);

/* Ignores case as MySQL does; -1 if there is none. */
extern int table_find_column(const TableDef *table, const char *name);

extern bool column_is_integer(const TableColumn *column);
extern bool column_is_string(const TableColumn *column); /* not ENUM or SET */

/* BINARY, VARBINARY or a BLOB. */
extern bool is_binary_string(const TableColumn *column);

extern bool column_has_labels(const TableColumn *column);
extern int column_integer_bits(const TableColumn *column);

/* Returns false if the text of either label is unknown. */
extern bool label_equal(Label a, Label b);
extern bool column_lacks_labels(const TableColumn *column);

/* Whether any column has one of these UNKNOWN_* flags, or lacks a label. */
extern bool table_has_unknown(const TableDef *table, uint8_t flags);

/* Whether there is a table, and enough is known of it to read any value. */
extern bool table_is_readable(const TableDef *table);

/* False if the engine is another, or unknown. */
extern bool table_has_engine(const TableDef *table, const char *engine);

/* Whether the table's engine has no transactions. */
extern bool survives_rollback(const TableDef *table);

extern bool table_has_foreign_key(const TableDef *table, const char *name);

/*
 * The replica identity: the key that identifies current rows, and that MINIMAL
 * images hold.  It is the primary key, else the first unique key on NOT NULL
 * columns, else NULL.  The row end of a system-versioned table is no part of
 * it.
 */
extern const KeyDef *table_row_key(const TableDef *table);

/* The parent's column that part i of a foreign key refers to, or -1. */
extern int referenced_column(const ForeignKeyDef *key, int i,
							 const TableDef *parent);

/* The server sorts keys by this rank, and identifies rows by the first. */
extern int key_rank(const TableDef *table, const KeyDef *key);

/*
 * What a row got in a column that its INSERT left out, in FORMAT_LITERAL;
 * CELL_ABSENT if that cannot be known.
 */
extern Cell column_default(Arena arena, const TableColumn *column);

#endif

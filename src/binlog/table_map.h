/*
 * table_map.h
 *		The event that says how a table's row images are laid out.
 */
#ifndef BINLOG_TABLE_MAP_H
#define BINLOG_TABLE_MAP_H

#include "base/arena.h"
#include "binlog/event.h"

#define TABLE_MAP_MAX_COLUMNS 8192 /* twice the servers' limit */
#define TABLE_ID_SIZE 6

/* The servers' own type codes. */
typedef enum LoggedType
{
	LOGGED_TINYINT = 1,
	LOGGED_SMALLINT = 2,
	LOGGED_INT = 3,
	LOGGED_FLOAT = 4,
	LOGGED_DOUBLE = 5,
	LOGGED_NULL = 6,
	LOGGED_OLD_TIMESTAMP = 7,
	LOGGED_BIGINT = 8,
	LOGGED_MEDIUMINT = 9,
	LOGGED_DATE = 10,
	LOGGED_OLD_TIME = 11,
	LOGGED_OLD_DATETIME = 12,
	LOGGED_YEAR = 13,
	LOGGED_NEWDATE = 14, /* reported as LOGGED_DATE */
	LOGGED_VARCHAR = 15, /* also MariaDB's VECTOR */
	LOGGED_BIT = 16,
	LOGGED_TIMESTAMP = 17,
	LOGGED_DATETIME = 18,
	LOGGED_TIME = 19,
	LOGGED_TYPED_ARRAY = 20, /* the hidden column of a multi-valued index */
	LOGGED_BLOB_COMPRESSED = 140,	 /* reported as LOGGED_BLOB */
	LOGGED_VARCHAR_COMPRESSED = 141, /* reported as LOGGED_VARCHAR */
	LOGGED_VECTOR = 242,
	LOGGED_JSON = 245,
	LOGGED_DECIMAL = 246,
	LOGGED_ENUM = 247,
	LOGGED_SET = 248,
	LOGGED_BLOB = 252,		 /* every TEXT and BLOB */
	LOGGED_VAR_STRING = 253, /* only inside JSON */
	LOGGED_CHAR = 254,		 /* also MariaDB's UUID, INET4 and INET6 */
	LOGGED_GEOMETRY = 255
} LoggedType;

typedef enum Signedness
{
	SIGNEDNESS_NOT_LOGGED,
	SIGNEDNESS_SIGNED,
	SIGNEDNESS_UNSIGNED
} Signedness;

/* In the column's charset, with a NUL after it. */
typedef struct LoggedLabel
{
	const char *text;
	size_t length;
} LoggedLabel;

typedef struct LoggedColumn
{
	LoggedType type;

	/* A value has "size" bytes, or else a length of "prefix_size" bytes. */
	uint8_t size;
	uint8_t prefix_size;

	/*
	 * The most bytes of CHAR, VARCHAR and BLOB, digits of DECIMAL, bits of BIT;
	 * dimensions of VECTOR, if logged.
	 */
	uint32_t length;
	uint8_t scale; /* of DECIMAL, or the digits of a second's fraction */
	bool nullable;
	bool compressed;

	/* Optional metadata, which is zero where the server did not log it. */
	Signedness signedness;
	uint32_t collation; /* an id; of strings, ENUM and SET */
	const char *name;	/* UTF-8 */
	int nlabels;
	const LoggedLabel *labels;
} LoggedColumn;

typedef struct LoggedKeyPart
{
	int column;
	uint32_t prefix; /* in characters; 0 for the whole column */
} LoggedKeyPart;

typedef struct TableMap
{
	uint64_t table_id;
	const char *database; /* UTF-8 */
	const char *table;
	int ncolumns;
	LoggedColumn *columns;
	bool is_mariadb;
	bool has_names; /* and with them labels, and the primary key if any */

	/*
	 * MariaDB logs no width for its old temporal formats.  Such columns are
	 * taken to have no fraction until table_map_set_fraction() says otherwise.
	 */
	bool widths_in_doubt;

	int nkey_parts; /* of the primary key */
	const LoggedKeyPart *key_parts;
} TableMap;

/* The start of a table map, in place: enough to tell if it is wanted. */
typedef struct TableMapHead
{
	uint64_t table_id;
	const char *database;
	const char *table;

	/* All but the id: equal bytes are an equal TableMap. */
	const uint8_t *identity;
	size_t identity_length;
} TableMapHead;

extern bool table_map_peek(const Event *event, TableMapHead *head,
						   Failure *failure);

/* The map is all in the arena, and does not point into the event. */
extern bool table_map_parse(const Event *event, const LogFormat *format,
							Arena arena, TableMap *map, Failure *failure);

/*
 * Gives a column of an old temporal type on MariaDB its digits of a second's
 * fraction.  It does nothing to any other column.
 */
extern void table_map_set_fraction(TableMap *map, int column, int digits);

#endif

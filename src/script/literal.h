/*
 * literal.h
 *		Values as MySQL's SQL, exactly, for the session that script.h sets up.
 *
 * A literal is UTF-8, and has no NUL, line break or backslash.
 */
#ifndef SCRIPT_LITERAL_H
#define SCRIPT_LITERAL_H

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

#include "binlog/table_map.h"
#include "client/source.h"
#include "schema/table.h"

#define NULL_LITERAL "NULL"
#define MYSQL_TIME_MAX_HOURS 838

/*
 * Appends a CELL_VALUE or CELL_NULL.  It is from a row image, or in
 * FORMAT_RESULT if "logged" is NULL.
 */
extern void append_literal(StringInfo sql, const ServerInfo *server,
						   const TableColumn *column,
						   const LoggedColumn *logged, const Cell *cell);

/* Appends a string that has those bytes in that character set. */
extern void append_string_literal(StringInfo sql, const char *charset,
								  const void *data, size_t length);

extern void append_double_literal(StringInfo sql, double value);

/*
 * Appends the condition that a column holds a literal.  With "exact", strings
 * that only the collation takes for equal do not meet it.
 */
extern void append_match(StringInfo sql, const TableColumn *column,
						 const char *literal, bool exact);

/* Raises the error for a value that no statement can give the column. */
extern void raise_unwritable(const TableColumn *column, const char *reason)
	__attribute__((noreturn));

/* json_literal.c: an expression that builds a document. */
extern void append_binary_json(StringInfo sql, const ServerInfo *server,
							   const TableColumn *column, const Cell *cell);
/* Whether the document prints in another way once it is stored. */
extern bool json_changes_when_stored(const char *literal);

extern void append_jsonb(StringInfo sql, const TableColumn *column,
						 Jsonb *document);

#endif

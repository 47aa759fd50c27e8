/*
 * column.h
 *		The servers' rules for single columns.
 */
#ifndef SCHEMA_COLUMN_H
#define SCHEMA_COLUMN_H

#include "schema/ddl.h"

/* Builds a column, in a table with that default character set. */
extern TableColumn column_build(const DdlContext *context,
								const ColumnSpec *spec, CharsetSpec table);

/* CONVERT TO CHARACTER SET, on a column that no other clause names. */
extern void column_convert(const DdlContext *context, TableColumn *column,
						   CharsetSpec charset);

/* The same, on a column that the statement defines; "old" is NULL if new. */
extern void column_convert_spec(const DdlContext *context, ColumnSpec *spec,
								const TableColumn *old, CharsetSpec charset);

/* default.c: call this once the column has its type, charset and labels. */
extern void column_set_default(const DdlContext *context, TableColumn *column,
							   const Literal *literal);

/* default.c: the same for SET DEFAULT and DROP DEFAULT. */
extern void column_replace_default(const DdlContext *context,
								   TableColumn *column, const Literal *literal);

/* default_number.c: for a column that an ALTER TABLE only carries over. */
extern void column_carry_default(TableColumn *column);

/* default.c: what old rows get in a new column; CELL_ABSENT if not known. */
extern Cell column_fill(const DdlContext *context, const TableColumn *column);

/*
 * default_number.c and default_time.c: what the column would store for the
 * text, in FORMAT_LITERAL; NULL if that is in doubt.
 */
extern const char *stored_number(Arena arena, const TableColumn *column,
								 const char *text);
extern const char *stored_time(const DdlContext *context,
							   const TableColumn *column, const char *text);
extern const char *stored_now(const DdlContext *context,
							  const TableColumn *column);

/* default_time.c: whether the session's zone has no daylight saving time. */
extern bool zone_is_steady(const DdlContext *context);

/*
 * retype.c: whether every value is as it was, or as PostgreSQL would cast it.
 * "strict" says that the server would have failed rather than change a value.
 */
extern bool retype_keeps_values(const DdlContext *context,
								const TableColumn *from, const TableColumn *to,
								bool strict);

#endif

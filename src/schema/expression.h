/*
 * expression.h
 *		The expressions of generated columns.
 */
#ifndef SCHEMA_EXPRESSION_H
#define SCHEMA_EXPRESSION_H

#include "schema/table.h"

/*
 * Whether a column may be computed from the column of that name.  A keyword can
 * pass for a name, and an unknown expression may use any column.
 */
extern bool expression_may_use(const TableColumn *column, const char *name);

/* "words" are keywords in capitals, with "|" between them. */
extern bool expression_has_word(const TableColumn *column, const char *words);

/* For a column that is renamed: the server rewrites the expressions on it. */
extern void expression_forget_name(TableColumn *column, const char *name);

/* Whether the expression of some virtual column is unknown. */
extern bool table_lacks_expressions(const TableDef *table);

/* Whether the server computes the column whenever it reads the row. */
extern bool column_is_virtual(const TableColumn *column);

/* Whether it can get another value each time, as with NOW() or RAND(). */
extern bool column_is_volatile(const TableColumn *column);

/*
 * Whether the log can have another value for a column than a SELECT in UTC
 * gives.  A virtual column is logged as the writer's session computed it: in
 * that session's time zone, and on MariaDB before AUTO_INCREMENT has a value.
 * The field "recomputed" must be set for the columns before this one.
 */
extern bool column_is_logged_unreliably(const TableDef *table, int index,
										bool mariadb);

#endif

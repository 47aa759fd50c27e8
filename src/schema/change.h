/*
 * change.h
 *		What a DDL statement did to one table.
 */
#ifndef SCHEMA_CHANGE_H
#define SCHEMA_CHANGE_H

#include "schema/table.h"

typedef enum TableChangeKind
{
	TABLE_CREATED,
	TABLE_ALTERED,
	TABLE_RENAMED,
	TABLE_TRUNCATED,
	TABLE_DROPPED
} TableChangeKind;

/* Where a column of an altered table got its values. */
typedef struct ColumnOrigin
{
	int old_column; /* -1 if it was added */
	Cell fill;		/* if added: each row's value, in FORMAT_LITERAL */
	bool narrows;	/* the old type has values that the new one lacks */
} ColumnOrigin;

/*
 * A statement's changes come in the order in which they took effect.  Its
 * renames are net of one another and happen at once: a swap through a spare
 * name is two changes.  CREATE OR REPLACE is a drop and a creation, and DROP
 * DATABASE drops each table that the history knows there.
 */
typedef struct TableChange
{
	TableChangeKind kind;
	TableName name;
	TableName new_name; /* of TABLE_RENAMED */

	/*
	 * Either is NULL where the history does not hold it, as for a table that
	 * nobody watched or a statement that did not parse.
	 */
	const TableDef *before;
	const TableDef *after;
	const ColumnOrigin *origins; /* by column of "after", if both are there */

	/*
	 * Why the log does not tell the rows that the table now has, or NULL if it
	 * does.  Then each retyped column holds what PostgreSQL's cast from its
	 * old mapped type to its new one gives, and a BIT the same number.
	 */
	const char *rows_unknown;
} TableChange;

#endif

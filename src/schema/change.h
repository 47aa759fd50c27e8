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
	bool
		rewritten; /* the statement may have changed values of the old column */
} ColumnOrigin;

/*
 * A statement's changes come in the order in which they took effect.  Its
 * renames happen at once, and a chain of them counts as one: a swap through a
 * spare name is two changes.  CREATE OR REPLACE is a drop and a creation.  DROP
 * DATABASE drops each table of that database that the history tracks.
 */
typedef struct TableChange
{
	TableChangeKind kind;
	TableName name;
	TableName new_name; /* of TABLE_RENAMED */

	/*
	 * The table that it is LIKE, or has got a partition from; else two NULLs.
	 */
	TableName model;

	/*
	 * Either is NULL if the history does not have it, as for a table that was
	 * never looked up or a statement that did not parse.
	 */
	const TableDef *before;
	const TableDef *after;
	const ColumnOrigin *origins; /* by column of "after", if both are there */

	/*
	 * Why the table's rows cannot be derived from the old ones, or NULL if they
	 * can.  In that case a column whose type changed holds what PostgreSQL's
	 * cast from the old mapped type to the new one gives, and a BIT keeps its
	 * number.
	 */
	const char *rows_unknown;

	/* No row came or went, and "origins" shows which values changed. */
	bool keeps_rows;

	/* It moved rows in or out wholesale, as dropping a partition does. */
	bool replaces_rows;

	/* It dropped a foreign key that "before" lacks. */
	bool dropped_unknown_key;

	/* It discarded the tablespace, so the table cannot be read for now. */
	bool discarded;
} TableChange;

#endif

/*
 * edit.h
 *		A table in the middle of a statement, for the alter*.c files.
 */
#ifndef SCHEMA_EDIT_H
#define SCHEMA_EDIT_H

#include "schema/alter.h"

/* A column of the new table, and how it came there. */
typedef struct EditedColumn
{
	TableColumn column;
	int old_column;			/* -1 if it is new */
	const ColumnSpec *spec; /* NULL if the statement did not define it */
	bool dropped_now;		/* DROP DEFAULT took its CURRENT_TIMESTAMP */
} EditedColumn;

typedef struct TableEdit
{
	Arena arena;
	const DdlStatement *statement;
	const TableDef *before; /* has no columns for CREATE TABLE */
	Failure *failure;

	EditedColumn *edited;
	int nedited;

	TableDef *after;
	TableColumn *columns; /* those of "after", once they are all in place */
} TableEdit;

/* Gives "after" its keys and foreign keys. */
extern bool edit_keys(TableEdit *edit);

/* Fills in the change's origins and rows_unknown. */
extern void edit_trace_rows(const TableEdit *edit, TableChange *change);

#endif

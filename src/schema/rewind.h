/*
 * rewind.h
 *		Undoes DDL, and keeps track of what it wiped out.
 *
 * A sketch is what can be known of a table from a later definition and the
 * statements in between.  ADD and RENAME undo exactly.  DROP, CHANGE and MODIFY
 * name a column, but do not say what it was or where it stood; a table map may
 * tell that.
 */
#ifndef SCHEMA_REWIND_H
#define SCHEMA_REWIND_H

#include "schema/fit.h"

/* The most columns that IF EXISTS and IF NOT EXISTS may leave in doubt. */
#define SKETCH_MAX_OPTIONAL 10

typedef struct ColumnDoubt
{
	bool absent;	   /* it was added later */
	bool optional;	   /* it may have been added later, or never been there */
	bool type_lost;	   /* the sketch has its name, and its later type if any */
	bool dropped;	   /* there is no later type */
	bool place_lost;   /* it stood anywhere; implies type_lost */
	bool null_lost;	   /* a primary key made it NOT NULL */
	const char *blame; /* the statement, for any of these but the first */
} ColumnDoubt;

/* Columns keep their numbers, so that keys can go on referring to them. */
typedef struct Sketch
{
	Arena arena;
	bool mariadb;
	TableDef table; /* points to the arrays below */
	TableColumn *columns;
	ColumnDoubt *doubts;
	KeyDef *keys;
	ForeignKeyDef *foreign_keys;
	bool keys_lost;	   /* it may have had further keys or foreign keys */
	const char *blame; /* the earliest statement that lost anything */
} Sketch;

/* May point into the table. */
extern Sketch *sketch_create(Arena arena, const TableDef *table, bool mariadb);

/*
 * Undoes a DDL_ALTER_TABLE, but for its new name.  "blame" names the statement
 * for a user.  After a failure the sketch is of no use.
 */
extern bool sketch_undo(Sketch *sketch, const DdlStatement *statement,
						const char *blame, Failure *failure);

/* The number of the column that had this name, or -1. */
extern int sketch_find_column(const Sketch *sketch, const char *name);

/* The table, or NULL if only a map could tell its columns. */
extern TableDef *sketch_table(const Sketch *sketch);

/*
 * The table that wrote rows of that map, or NULL.  A column on whose place the
 * possible alignments disagree gets UNKNOWN_PLACE.
 */
extern TableDef *sketch_align(const Sketch *sketch, const MapReader *reader,
							  Failure *failure);

/* Whether the table has the columns that the sketch calls for, by name. */
extern bool sketch_allows(const Sketch *sketch, const TableDef *table);

/* The table with what the sketch knows of it and it does not. */
extern TableDef *sketch_complete(const Sketch *sketch, const TableDef *table);

#endif

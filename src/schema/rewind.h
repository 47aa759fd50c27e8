/*
 * rewind.h
 *		Undoes DDL, and keeps track of the facts that it destroyed.
 *
 * A PartialTable is what can be known of a table from a later definition and
 * the statements in between.  ADD and RENAME are undone exactly.  DROP, CHANGE
 * and MODIFY name a column, but do not say what type it had or where it stood.
 * A table map may tell that later.
 */
#ifndef SCHEMA_REWIND_H
#define SCHEMA_REWIND_H

#include "schema/fit.h"

/* The most columns that IF EXISTS and IF NOT EXISTS may leave in doubt. */
#define PARTIAL_MAX_OPTIONAL 10

typedef struct ColumnDoubt
{
	bool absent;	   /* it was added later */
	bool optional;	   /* it may have been added later, or never been there */
	bool type_lost;	   /* only its name and its later type are known */
	bool dropped;	   /* so it has no later type */
	bool place_lost;   /* its ordinal is not known; implies type_lost */
	bool null_lost;	   /* a primary key made it NOT NULL */
	const char *blame; /* the statement, for any of these but the first */
} ColumnDoubt;

/* Columns keep their numbers, so that keys can go on referring to them. */
typedef struct PartialTable
{
	Arena arena;
	bool mariadb;
	TableDef table; /* points to the arrays below */
	TableColumn *columns;
	ColumnDoubt *doubts;
	KeyDef *keys;
	ForeignKeyDef *foreign_keys;
	bool names_from_ddl;	/* where they may be in another letter case */
	bool keys_lost;			/* it may have had further keys or foreign keys */
	bool foreign_keys_lost; /* it may have had further foreign keys */
	const char *blame;		/* the earliest statement that lost anything */
} PartialTable;

/* Starts from a complete definition, into which the result may point. */
extern PartialTable *partial_create(Arena arena, const TableDef *table,
									bool mariadb);

/*
 * Undoes a DDL_ALTER_TABLE, except for any change of the table's name.  "blame"
 * names the statement in messages.  After a failure, discard the table.
 */
extern bool partial_undo(PartialTable *partial, const DdlStatement *statement,
						 const char *blame, Failure *failure);

/* The number of the column that had this name, or -1. */
extern int partial_find_column(const PartialTable *partial, const char *name);

/* Makes a definition, or returns NULL if that needs a table map. */
extern TableDef *partial_to_table(const PartialTable *partial);

/*
 * Makes one with the right names and keys, in which a lost type is
 * UNKNOWN_TYPE. Its columns may be out of order, so no row can be read by it.
 * Returns NULL if even the names are in doubt.
 */
extern TableDef *partial_outline(const PartialTable *partial);

/*
 * Makes the definition that fits a table map, or fails.  If the map allows a
 * column more than one place, the column gets UNKNOWN_PLACE.
 */
extern TableDef *partial_align(const PartialTable *partial,
							   const MapReader *reader, Failure *failure);

/* Whether a definition has the column names that the partial table requires. */
extern bool partial_allows(const PartialTable *partial, const TableDef *table);

/*
 * Whether the two have the same engine and character sets, as far as both know
 * them.  partial_allows() includes this.
 */
extern bool partial_agrees(const PartialTable *partial, const TableDef *table);

/* A copy of the definition, with its gaps filled from the partial table. */
extern TableDef *partial_complete(const PartialTable *partial,
								  const TableDef *table);

#endif

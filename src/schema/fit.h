/*
 * fit.h
 *		Validates a table definition against a table map.
 *
 * A map can disprove a definition, and can supply some facts that a definition
 * lacks.  Unless it has column names it cannot prove one: two swapped INT
 * columns give the same map.
 */
#ifndef SCHEMA_FIT_H
#define SCHEMA_FIT_H

#include "binlog/table_map.h"
#include "schema/ddl.h"

/* A table map, and the means to read the charsets in it. */
typedef struct MapReader
{
	const TableMap *map;
	bool has_index_columns; /* the server logs the hidden columns of indexes */
	bool all_nullable;		/* so the map tells nothing of NOT NULL */
	Arena arena; /* for results, which may point into the arguments */

	/* Returns an empty spec for an unknown id. */
	CharsetSpec (*collation)(void *arg, uint32_t id);

	/* The most bytes of one character, or 0 if that is not known. */
	int (*character_bytes)(void *arg, const char *charset);
	Label (*to_utf8)(void *arg, const char *charset, LoggedLabel label);
	void *arg;
} MapReader;

/* Whether the column matches the map at that position, names aside. */
extern bool column_fits(const MapReader *reader, int position,
						const TableColumn *column);

/* Whether cells of the logged type have the layout of the column's values. */
extern bool column_can_be_logged_as(const TableColumn *column,
									LoggedType logged);

/* A copy of a column that fits, with the facts that the map adds. */
extern TableColumn column_fitted(const MapReader *reader, int position,
								 const TableColumn *column);

/* Builds a column from the map alone, and flags what stays unknown. */
extern TableColumn column_from_map(const MapReader *reader, int position,
								   const char *blame);

/* Whether the column's width, and so the layout of a row, is not in the map. */
extern bool column_width_in_doubt(const TableMap *map, int position);

/* Whether the map's columns from this one on can all belong to indexes. */
extern bool rest_can_be_hidden(const MapReader *reader, int first, int at_most);

/* How many hidden columns the table's keys can account for. */
extern int most_hidden_columns(const TableDef *table, bool is_mariadb);

/*
 * Appends the map's remaining columns as hidden ones, in the array "columns".
 */
extern void table_add_hidden(const MapReader *reader, TableDef *table,
							 TableColumn *columns);

/* Replaces the table's primary key by that of a map with names. */
extern void table_take_primary_key(const MapReader *reader, TableDef *table);

/*
 * Returns the table with one column for each of the map's, or NULL if it does
 * not fit.  If the map adds nothing, the result is "table" itself.
 */
extern const TableDef *table_fit(const MapReader *reader, const TableDef *table,
								 Failure *failure);

/* Builds a table from a map with names; NULL if the map tells too little. */
extern TableDef *table_from_map(const MapReader *reader, const char *blame);

/*
 * Builds a table whose columns are only numbered, from any map.  Returns NULL
 * if the map does not even give their widths.
 */
extern TableDef *table_numbered(const MapReader *reader);

#endif

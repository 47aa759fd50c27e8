/*
 * fit.h
 *		Holds a table definition against a table map.
 *
 * A map can disprove a definition, and can tell some of what a definition does
 * not know.  It proves none unless it has names: two swapped INT columns give
 * the same map.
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
	Arena arena; /* for results, which may point into the arguments */

	/* Two NULLs for an id that is not known. */
	CharsetSpec (*collation)(void *arg, uint32_t id);

	/* The most bytes of one character, or 0 if that is not known. */
	int (*character_bytes)(void *arg, const char *charset);
	Label (*to_utf8)(void *arg, const char *charset, LoggedLabel label);
	void *arg;
} MapReader;

/* Whether the map's column can be that one, whatever it is called. */
extern bool column_fits(const MapReader *reader, int position,
						const TableColumn *column);

/* The column with what the map adds to it.  It must fit. */
extern TableColumn column_fitted(const MapReader *reader, int position,
								 const TableColumn *column);

/* The column as the map alone tells it, with "unknown" for the rest. */
extern TableColumn column_from_map(const MapReader *reader, int position,
								   const char *blame);

/* Whether the column's width, and so the layout of a row, is not in the map. */
extern bool column_width_in_doubt(const TableMap *map, int position);

/* Whether the map's columns from this one on can all belong to indexes. */
extern bool rest_can_be_hidden(const MapReader *reader, int first, int at_most);

/* How many hidden columns the table's keys can account for. */
extern int most_hidden_columns(const TableDef *table, bool is_mariadb);

/* Gives a table of "columns" the map's further columns, as hidden ones. */
extern void table_add_hidden(const MapReader *reader, TableDef *table,
							 TableColumn *columns);

/* Replaces the table's primary key by that of a map with names. */
extern void table_take_primary_key(const MapReader *reader, TableDef *table);

/*
 * The table with one column for each of the map's, or NULL if it does not fit.
 * It is "table" itself if the map adds nothing.
 */
extern const TableDef *table_fit(const MapReader *reader, const TableDef *table,
								 Failure *failure);

/* The table of a map with names, or NULL if the map does not tell enough. */
extern TableDef *table_from_map(const MapReader *reader, const char *blame);

#endif

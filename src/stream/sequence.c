/*
 * sequence.c
 *		Telling MariaDB's sequences from tables.
 *
 * A sequence logs its state as an insert into a table of its name.  Nothing
 * marks that table map, and a real table may have the same columns.
 */
#include "postgres.h"

#include "common/glue.h"
#include "stream/sequence.h"
#include "snapshot/statistics.h"
#include "common/table_hash.h"

/* The first four have the type that the sequence is declared with. */
#define SEQUENCE_COLUMNS 8
#define CYCLE_OPTION_COLUMN 6

static bool
has_columns_of_sequence(const TableMap *map)
{
	if (!map->is_mariadb || map->ncolumns != SEQUENCE_COLUMNS)
		return false;
	for (int i = 0; i < SEQUENCE_COLUMNS; i++)
	{
		LoggedType type = i < 4						 ? map->columns[0].type
						  : i == CYCLE_OPTION_COLUMN ? LOGGED_TINYINT
													 : LOGGED_BIGINT;

		if (map->columns[i].type != type || map->columns[i].nullable)
			return false;
	}
	return true;
}

bool
map_is_of_sequence(Source *source, SchemaHistory *history, const TableMap *map,
				   const Position *at)
{
	TableName name = {map->database, map->table};
	char *type;

	if (!has_columns_of_sequence(map) ||
		history_lookup(history, name, at, NULL) != NULL)
		return false;
	type = source_has_server(source) ? table_present_type(source, name) : NULL;
	if (type != NULL)
		return strcmp(type, "SEQUENCE") == 0;

	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg("taking %s at %s for a sequence, and leaving out its rows",
			   table_name_label(name), position_label(at)),
		errdetail(
			"It has the columns of one, and neither the log nor the server shows such a table."),
		errhint(
			"If it was a table, give its CREATE TABLE in the option \"table_definitions\"."));
	return true;
}

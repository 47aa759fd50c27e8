/*
 * gap.c
 *		Recognizes rows events that do not show all that they stand for.
 *
 * A write through a MERGE table is logged under that table's name.  Nothing
 * says which part got the rows, but the statement maps all the parts.
 *
 * MariaDB can carry out a REPLACE as an update.  A partial row image then has
 * only the columns that the statement named, although the others were reset to
 * their defaults.  INSERT ... ON DUPLICATE KEY UPDATE gives the same image and
 * leaves them alone, so only the statement's text can tell the two apart.
 */
#include "postgres.h"

#include "schema/ddl.h"
#include "stream/gap.h"

bool
may_be_merge_part(SchemaHistory *history, const TableMap *written,
				  const TableMap *other, const Position *at)
{
	const TableDef *part;

	if (written->ncolumns != other->ncolumns)
		return false;
	for (int i = 0; i < other->ncolumns; i++)
		if (written->columns[i].type != other->columns[i].type)
			return false;
	part = history_lookup(history, (TableName){other->database, other->table},
						  at, NULL);
	return part != NULL && table_has_engine(part, "myisam");
}

bool
may_be_merge(SchemaHistory *history, const TableMap *map, const Position *at)
{
	const char *engine =
		history_engine(history, (TableName){map->database, map->table}, at);

	return engine == NULL || strcmp(engine, "mrg_myisam") == 0;
}

/* A REPLACE finds its row by a unique key, whose columns it therefore names. */
static bool
has_unique_key(const TableDef *table, const Cell *image)
{
	for (int k = 0; k < table->nkeys; k++)
	{
		const KeyDef *key = &table->keys[k];
		bool whole = key->kind == KEY_PRIMARY || key->kind == KEY_UNIQUE;

		for (int i = 0; whole && i < key->nparts; i++)
			whole = key->parts[i].column < 0 ||
					table->columns[key->parts[i].column].generated ||
					image[key->parts[i].column].state != CELL_ABSENT;
		if (whole)
			return true;
	}
	return false;
}

bool
may_be_partial_replace(const StreamTable *table, const Cell *after,
					   const char *annotation)
{
	const TableDef *def = table->def;
	bool is_partial = false;

	for (int i = 0; table->map->is_mariadb && i < def->ncolumns; i++)
		is_partial |=
			after[i].state == CELL_ABSENT && !def->columns[i].generated;
	return is_partial && has_unique_key(def, after) &&
		   !statement_updates_table(annotation, def->name.table);
}

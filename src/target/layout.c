/*
 * layout.c
 *		The local columns that a table definition and its options call for.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/glue.h"
#include "target/layout.h"
#include "value/names.h"

uint64
largest_size(const TableColumn *column)
{
	uint64 size = 32;

	switch (column->type)
	{
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
			return 4 + (uint64) column->length *
						   (column->charset &&
									strcmp(column->charset, "binary") == 0
								? 1
								: 4);
		case COLUMN_TEXT:
			return 4 + (uint64) column->length * 3;
		case COLUMN_GEOMETRY:
			return PG_UINT32_MAX;
		case COLUMN_SET:
			for (int i = 0; i < column->nlabels; i++)
				size += 8 + column->labels[i].length;
			return size;
		default:
			return size;
	}
}

/* The local name of a column that another shard may have renamed already. */
static const char *
aliased(List *aliases, const char *name)
{
	for (int i = 0; i + 1 < list_length(aliases); i += 2)
	{
		if (strcmp(list_nth(aliases, i), name) == 0)
			name = list_nth(aliases, i + 1);
	}
	return name;
}

static bool
is_date(const TableColumn *column)
{
	return column->type == COLUMN_DATE || column->type == COLUMN_DATETIME ||
		   column->type == COLUMN_TIMESTAMP;
}

const char *
layout_column_name(const SyncTable *table, const char *name)
{
	return kind_column_name(
		&table->kind,
		local_column_name(name, table->set->subscription->lowercase_names));
}

static LocalColumn
local_column(SyncTable *table, const TableColumn *column)
{
	LocalColumn local = {.type = mapped_type(column), .type_is_mapped = true};

	local.name = aliased(table->state.column_aliases,
						 layout_column_name(table, column->name));
	if (table->set->subscription->tinyint1_as_boolean &&
		column->type == COLUMN_TINYINT && column->length == 1)
	{
		local.type = (PgType){BOOLOID, -1};
		local.type_is_mapped = false;
	}

	/*
	 * An invalid date becomes NULL, and past rows and other shards can lack any
	 * column.
	 */
	local.not_null =
		!column->nullable && !is_date(column) && table->kind.is_plain;
	return local;
}

static void
apply_column_options(Layout *layout, const TableOptions *options)
{
	foreach_ptr(DefElem, option, options->column_types)
	{
		int i = table_find_column(layout->def, option->defname);

		if (i >= 0)
		{
			LocalColumn *column = &layout->columns[i];

			typenameTypeIdAndMod(NULL, parse_type_name(defGetString(option)),
								 &column->type.oid, &column->type.typmod);
			column->type_is_mapped = false;
			column->type_is_given = true;
		}
	}
	foreach_ptr(char, name, options->excluded_columns)
	{
		int i = table_find_column(layout->def, name);

		if (i >= 0)
			layout->columns[i].name = NULL;
	}
}

static void
choose_key(Layout *layout)
{
	const KeyDef *key = table_row_key(layout->def);
	uint64 size = 0;

	for (int part = 0; key != NULL && part < key->nparts; part++)
	{
		int i = key->parts[part].column;

		if (layout->columns[i].name == NULL)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"column \"%s\" of %s cannot be excluded, because it is part of the key",
					printable(layout->def->columns[i].name),
					table_name_label(layout->def->name)),
				errhint("Take it out of exclude_columns."));
		layout->columns[i].in_key = true;
		layout->key = lappend_int(layout->key, i);
		size += largest_size(&layout->def->columns[i]);
	}
	layout->key_is_long = size > MAX_BTREE_KEY_BYTES;
}

static void
check_names_differ(const Layout *layout)
{
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const char *name = layout->columns[i].name;

		if (name != NULL && layout_find(layout, name) != &layout->columns[i])
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("two columns of %s would both be named \"%s\"",
					   table_name_label(layout->def->name), name),
				errhint(
					"Leave one out with exclude_columns, or rename it on the source."));
	}
}

Layout *
layout_build(SyncTable *table, const TableDef *def)
{
	Layout *layout = palloc0(sizeof(Layout));

	layout->def = def;
	layout->columns = palloc0(def->ncolumns * sizeof(LocalColumn));
	for (int i = 0; i < def->ncolumns; i++)
	{
		if (!def->columns[i].hidden)
			layout->columns[i] = local_column(table, &def->columns[i]);
	}
	apply_column_options(layout, &table->options);
	choose_key(layout);
	check_names_differ(layout);
	return layout;
}

const LocalColumn *
layout_find(const Layout *layout, const char *name)
{
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		if (layout->columns[i].name != NULL &&
			strcmp(layout->columns[i].name, name) == 0)
			return &layout->columns[i];
	}
	return NULL;
}

char *
type_sql(PgType type)
{
	return format_type_extended(type.oid, type.typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN |
									FORMAT_TYPE_FORCE_QUALIFY);
}

void
append_item(StringInfo list, const char *item)
{
	appendStringInfo(list, "%s%s", list->len ? ", " : "", item);
}

StringInfo
layout_sql(const Layout *layout, bool constrained)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];

		if (column->name != NULL)
			append_item(
				list,
				psprintf("%s %s%s", quote_identifier(column->name),
						 type_sql(column->type),
						 constrained && column->not_null ? " NOT NULL" : ""));
	}
	return list;
}

/*
 * layout.c
 *		The local columns that a table definition and its options call for.
 *
 * A computed column gets a place at the end of the definition, so that whatever
 * works on local columns treats it like any other.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/glue.h"
#include "target/binding.h"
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

const char *
layout_column_name(const SyncTable *table, const char *name)
{
	const char *given = column_map_get(table->options.column_names, name);
	bool lowercase = table->set->subscription->lowercase_names;

	return kind_column_name(&table->kind,
							given ? local_column_name(to_utf8(given), false)
								  : local_column_name(name, lowercase));
}

static const TableDef *
with_computed_columns(const TableDef *source, const TableOptions *options)
{
	TableDef *def;
	TableColumn *columns;

	if (options->transforms == NIL)
		return source;
	def = memcpy(palloc(sizeof(TableDef)), source, sizeof(TableDef));
	def->columns = columns =
		palloc((source->ncolumns + list_length(options->transforms)) *
			   sizeof(TableColumn));
	memcpy(columns, source->columns, source->ncolumns * sizeof(TableColumn));
	foreach_ptr(DefElem, transform, options->transforms)
	{
		if (table_find_column(source, transform->defname) < 0 &&
			table_options_compute(options, transform->defname))
			columns[def->ncolumns++] = (TableColumn){.name = transform->defname,
													 .type = COLUMN_TEXT,
													 .nullable = true};
	}
	return def;
}

/* A transform that does not fit leaves the column the type that it has. */
static PgType
transformed_type(const SyncTable *table, const LocalColumn *column)
{
	Oid relid = table->state.target_oid;
	Attribute *attribute;

	if (column->transform->problem == NULL)
		return column->transform->type;
	attribute =
		get_rel_name(relid) ? attribute_find(relid, column->name) : NULL;
	return attribute ? attribute->type : (PgType){TEXTOID, -1};
}

static LocalColumn
local_column(SyncTable *table, const TableDef *source,
			 const TableColumn *column)
{
	const char *given = table_options_type(&table->options, column->name);
	LocalColumn local = {.name =
							 aliased(table->state.column_aliases,
									 layout_column_name(table, column->name))};

	if (table_options_transform(&table->options, column->name) != NULL)
	{
		local.transform = transform_analyze(table, source, column->name);
		local.type = transformed_type(table, &local);
	}
	else
	{
		local.type = default_local_type(table, column);
		local.type_is_mapped =
			given == NULL && same_type(local.type, mapped_type(column));

		/*
		 * An invalid date becomes NULL, and past rows and other shards can lack
		 * any column.
		 */
		local.not_null =
			!column->nullable && !is_date(column) && table->kind.is_plain;
	}
	local.is_recoded =
		reading_of(&table->convert, column, TEXTOID) == READ_RECODED;
	local.type_is_given = given != NULL;
	if (given != NULL)
		local.type = named_type(given);
	return local;
}

/* A row must keep its local key for as long as it keeps the source's. */
static void
check_key_transform(const Layout *layout, const Transform *transform)
{
	bool fits = transform->inputs != NIL || transform->problem != NULL;

	foreach_int(input, transform->inputs)
		fits &= list_member_int(layout->key, input);
	if (!fits)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the transform of key column \"%s\" of %s must read the key, and no other column",
				printable(transform->column),
				table_name_label(layout->def->name)),
			errhint(
				"Give it an expression that keeps keys apart, such as a hash of the column."));
}

/* The numbers of its columns; -1 stands for an expression. */
static List *
key_columns(const KeyDef *key)
{
	List *columns = NIL;

	for (int part = 0; key != NULL && part < key->nparts; part++)
		columns = lappend_int(columns, key->parts[part].column);
	return columns;
}

/* Those of the option "key".  It also has their names before and after a
 * rename. */
static List *
given_key(const TableOptions *options, const TableDef *def)
{
	List *columns = NIL;

	foreach_ptr(char, name, options->key)
	{
		int i = table_find_column(def, name);

		if (i >= 0 && !def->columns[i].hidden)
			columns = lappend_int(columns, i);
	}
	if (list_length(columns) >= INDEX_MAX_KEYS - 1)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("option \"key\" of %s has more than %d columns",
					   table_name_label(def->name), INDEX_MAX_KEYS - 2));
	return columns;
}

static bool
includes_unique_key(const TableDef *def, List *columns)
{
	for (int k = 0; k < def->nkeys; k++)
	{
		if (def->keys[k].kind <= KEY_UNIQUE &&
			list_difference_int(key_columns(&def->keys[k]), columns) == NIL)
			return true;
	}
	return false;
}

static void
describe_given_key(Layout *layout, const SyncTable *table, List *own)
{
	layout->key_is_given = true;
	layout->key_may_repeat = !includes_unique_key(layout->source, layout->key);
	foreach_int(i, layout->key)
		layout->key_is_nullable |= layout->source->columns[i].nullable;

	/* The copy still goes by ranges of the source's key. */
	foreach_int(i, own)
		layout->key_is_secret |= table_options_hide(
			&table->options, layout->source->columns[i].name);

	/* A journal is only appended to, so it would not notice a repeated key. */
	if (table->kind.is_journal &&
		(layout->key_is_nullable || layout->key_may_repeat))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"option \"key\" of %s is not a unique key on NOT NULL columns",
				table_name_label(layout->def->name)),
			errdetail("A history needs such a key."),
			errhint("Remove the option, or add that key on the source."));
}

static void
choose_key(Layout *layout, const SyncTable *table)
{
	List *own = key_columns(table_row_key(layout->def));
	List *given = given_key(&table->options, layout->source);
	uint64 size = 0;

	layout->key = given ? given : own;
	if (!equal(layout->key, own))
		describe_given_key(layout, table, own);
	foreach_int(i, layout->key)
	{
		if (layout->columns[i].name == NULL)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"column \"%s\" of %s cannot be excluded, because it is part of the key",
					printable(layout->def->columns[i].name),
					table_name_label(layout->def->name)),
				errhint(
					"Take it out of exclude_columns, put it in include_columns, or name other columns in \"key\".  To hide its values, give it a hash as its transform."));
		layout->columns[i].in_key = true;
		size += largest_size(&layout->def->columns[i]);
	}
	layout->key_is_long = size > MAX_BTREE_KEY_BYTES;
	foreach_int(i, layout->key)
	{
		if (layout->columns[i].transform == NULL)
			continue;
		check_key_transform(layout, layout->columns[i].transform);
		layout->key_is_secret = true;
	}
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
					"Give one another name with column_names, or leave it out with exclude_columns."));
	}
}

Layout *
layout_build(SyncTable *table, const TableDef *def)
{
	Layout *layout = palloc0(sizeof(Layout));

	layout->source = def;
	layout->def = with_computed_columns(def, &table->options);
	layout->columns = palloc0(layout->def->ncolumns * sizeof(LocalColumn));
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const TableColumn *column = &layout->def->columns[i];

		if (i < def->ncolumns &&
			(column->hidden ||
			 table_options_exclude(&table->options, column->name)))
			continue;
		layout->columns[i] = local_column(table, def, column);
		layout->has_transforms |= layout->columns[i].transform != NULL;
	}
	choose_key(layout, table);
	check_names_differ(layout);
	return layout;
}

List *
layout_spare_key_columns(const Layout *layout, Oid relid)
{
	List *names = NIL;

	foreach_int(i,
				key_columns(layout->key_is_given ? table_row_key(layout->source)
												 : NULL))
	{
		const LocalColumn *column = &layout->columns[i];

		if (column->name != NULL && !column->in_key &&
			attribute_find(relid, column->name) == NULL)
			names = lappend(names, pstrdup(layout->source->columns[i].name));
	}
	return names;
}

bool
layout_computes_from(const Layout *layout, int column)
{
	for (int i = 0; layout->has_transforms && i < layout->def->ncolumns; i++)
	{
		const Transform *transform = layout->columns[i].transform;

		if (transform != NULL && list_member_int(transform->inputs, column))
			return true;
	}
	return false;
}

bool
layout_reads(const Layout *layout, int column)
{
	return (layout->columns[column].name != NULL &&
			layout->columns[column].transform == NULL) ||
		   layout_computes_from(layout, column);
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

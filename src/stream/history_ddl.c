/*
 * history_ddl.c
 *		Logged statements, parsed and split into what they do to each name.
 */
#include "postgres.h"

#include "glue.h"
#include "schema/charsets.h"
#include "stream/history_ddl.h"
#include "value/charset.h"

#define BLAME_TEXT_LIMIT 200
#define DATETIME_LENGTH 19

/* A connection of its own, since the shared one may be in mid-result. */
static bool
ask_server(Source *source, const char *query, Bytes *result)
{
	Connection *connection = connection_open(source);
	const Cell *row = NULL;
	bool answered;

	if (connection_try_query(connection, query) == 0)
		row = connection_fetch(connection, 1);
	answered = row != NULL && row[0].state == CELL_VALUE;
	if (answered)
		*result = (Bytes){arena_copy(context_arena(CurrentMemoryContext),
									 row[0].data, row[0].length),
						  row[0].length};
	connection_close(connection);
	return answered;
}

static bool
convert_text(void *arg, const char *from, const char *to, Bytes text,
			 Bytes *result)
{
	Source *source = arg;
	StringInfoData encoded;
	StringInfoData query;

	/* This also keeps anything but a charset's name out of the query. */
	if (default_collation(source, from) == NULL ||
		default_collation(source, to) == NULL)
		return false;
	if (strcmp(to, "utf8mb4") == 0)
	{
		result->data = charset_to_utf8(source, from, text.data, text.length,
									   &result->length);
		return true;
	}

	/* An ENUM can have thousands of labels: too many for a query each. */
	initStringInfo(&encoded);
	if (charset_encode(charset_lookup(source, to),
					   charset_decode(charset_lookup(source, from),
									  (const uint8 *) text.data, text.length),
					   &encoded))
	{
		*result = (Bytes){encoded.data, encoded.len};
		return true;
	}
	initStringInfo(&query);
	appendStringInfoString(&query, "SELECT CONVERT(");
	append_mysql_string(&query, from, text.data, text.length);
	appendStringInfo(&query, " USING %s)", to);
	return ask_server(source, query.data, result);
}

static bool
convert_time(void *arg, const char *from, const char *to, char datetime[20])
{
	const char *arguments[] = {datetime, from, to};
	StringInfoData query;
	Bytes result;

	initStringInfo(&query);
	appendStringInfoString(&query, "SELECT CONVERT_TZ(");
	for (size_t i = 0; i < lengthof(arguments); i++)
	{
		append_mysql_string(&query, "utf8mb4", arguments[i],
							strlen(arguments[i]));
		appendStringInfoChar(&query, i + 1 < lengthof(arguments) ? ',' : ')');
	}
	if (!ask_server(arg, query.data, &result) ||
		result.length < DATETIME_LENGTH)
		return false;
	memcpy(datetime, result.data, DATETIME_LENGTH);
	return true;
}

DdlContext
catalog_ddl_context(Source *source, const char *database)
{
	const ServerInfo *info = source_info(source);

	return (DdlContext){.arena = context_arena(CurrentMemoryContext),
						.mariadb = info->is_mariadb,
						.version = info->version,
						.lowercase_names = info->lower_case_table_names != 0,
						.from_catalog = true,
						.database = database,
						.explicit_defaults_for_timestamp = true,
						.convert_text = convert_text,
						.convert_time = convert_time,
						.arg = source};
}

static CharsetSpec
collation_spec(void *source, uint32_t id)
{
	const Collation *collation = id ? collation_by_id(source, id) : NULL;

	if (collation == NULL)
		return (CharsetSpec){NULL, NULL};
	return (CharsetSpec){collation->charset, collation->name};
}

bool
logged_ddl_parse(Source *source, const LoggedStatement *logged,
				 DdlStatement *statement, Failure *failure)
{
	DdlContext context = catalog_ddl_context(source, logged->database);

	context.from_catalog = false;
	context.sql_mode = logged->sql_mode;
	context.client_charset =
		collation_spec(source, logged->client_collation).charset;
	context.connection_charset =
		collation_spec(source, logged->connection_collation).charset;
	context.utf8mb4_collation =
		collation_spec(source, logged->utf8mb4_collation).collation;
	context.explicit_defaults_for_timestamp =
		logged->explicit_defaults_for_timestamp >= 0
			? logged->explicit_defaults_for_timestamp != 0
			: !context.mariadb && context.version >= 80000;
	context.time = logged->time;
	context.time_zone = logged->time_zone;
	return ddl_parse(&context, logged->text, logged->length, statement,
					 failure);
}

static List *
add_step(List *steps, const LoggedDdl *ddl, DdlStepKind kind, bool conditional,
		 TableName name, TableName other)
{
	DdlStep *step = palloc(sizeof(DdlStep));

	*step = (DdlStep){.kind = kind,
					  .conditional = conditional,
					  .name = name,
					  .other = other,
					  .ddl = ddl};
	return lappend(steps, step);
}

static const TableName no_name = {NULL, NULL};

/* MariaDB logs no CREATE TABLE that did nothing, and MySQL 8 gives it no XID.
 */
static bool
creation_in_doubt(Source *source, const LoggedDdl *ddl,
				  const DdlStatement *statement)
{
	return statement->conditional && !source_info(source)->is_mariadb &&
		   !ddl->statement.has_xid;
}

static List *
create_steps(Source *source, const LoggedDdl *ddl,
			 const DdlStatement *statement, bool parsed)
{
	TableName name = statement->tables[0];
	bool conditional = creation_in_doubt(source, ddl, statement);
	List *steps = NIL;

	if (statement->temporary)
		return add_step(NIL, ddl, DDL_STEP_CREATE_TEMPORARY, false, name,
						no_name);
	if (statement->or_replace)
		steps = add_step(steps, ddl, DDL_STEP_DROP, true, name, no_name);
	if (parsed && statement->kind == DDL_CREATE_TABLE)
		return add_step(steps, ddl, DDL_STEP_CREATE, conditional, name,
						no_name);

	/* With that flag the model may be a temporary table. */
	if (parsed && statement->kind == DDL_CREATE_LIKE &&
		!ddl->statement.thread_specific)
		return add_step(steps, ddl, DDL_STEP_CREATE_LIKE, conditional, name,
						statement->tables[1]);
	return add_step(steps, ddl, DDL_STEP_CREATE_UNSEEN, conditional, name,
					no_name);
}

static List *
alter_steps(const LoggedDdl *ddl, const DdlStatement *statement, bool parsed)
{
	TableName name = statement->tables[0];
	bool conditional = statement->conditional;
	List *steps = NIL;

	if (statement->new_name.table != NULL &&
		!table_name_equal(name, statement->new_name))
	{
		steps = add_step(steps, ddl, DDL_STEP_RENAME, conditional, name,
						 statement->new_name);
		name = statement->new_name;
	}
	if (!parsed || statement->nclauses > 0 || steps == NIL)
		steps = add_step(steps, ddl, parsed ? DDL_STEP_ALTER : DDL_STEP_OPAQUE,
						 conditional, name, no_name);
	if (statement->ntables < 2)
		return steps;

	if (parsed && statement->partner == PARTNER_CREATED)
		return add_step(steps, ddl, DDL_STEP_CREATE_LIKE, false,
						statement->tables[1], name);
	if (parsed && statement->partner == PARTNER_DROPPED)
		return add_step(steps, ddl, DDL_STEP_DROP, false, statement->tables[1],
						no_name);
	return add_step(steps, ddl, parsed ? DDL_STEP_ALTER : DDL_STEP_OPAQUE,
					false, statement->tables[1], no_name);
}

/* A statement that failed part-way did its work on some of these. */
static List *
list_steps(const LoggedDdl *ddl, const DdlStatement *statement)
{
	const TableName *tables = statement->tables;
	bool failed = ddl->statement.error_code != 0;
	List *steps = NIL;

	for (int i = 0; i < statement->ntables; i++)
	{
		if (failed)
			steps =
				add_step(steps, ddl, DDL_STEP_OPAQUE, true, tables[i], no_name);
		else if (statement->kind == DDL_DROP_TABLES)
			steps = add_step(steps, ddl, DDL_STEP_DROP, statement->conditional,
							 tables[i], no_name);
		else if (statement->kind == DDL_TRUNCATE)
			steps = add_step(steps, ddl, DDL_STEP_TRUNCATE, false, tables[i],
							 no_name);
		else if (i % 2 == 1)
			steps = add_step(steps, ddl, DDL_STEP_RENAME,
							 statement->conditional, tables[i - 1], tables[i]);
	}
	return steps;
}

static List *
database_steps(const LoggedDdl *ddl, const DdlStatement *statement)
{
	TableName name = {statement->database, NULL};
	List *steps = NIL;

	if (statement->kind == DDL_ALTER_DATABASE)
		return add_step(NIL, ddl, DDL_STEP_ALTER_DATABASE, false, name,
						no_name);
	if (statement->kind == DDL_DROP_DATABASE || statement->or_replace)
		steps = add_step(steps, ddl, DDL_STEP_DROP_DATABASE,
						 statement->conditional || statement->or_replace, name,
						 no_name);
	if (statement->kind == DDL_CREATE_DATABASE)
		steps = add_step(steps, ddl, DDL_STEP_CREATE_DATABASE,
						 statement->conditional && !ddl->statement.has_xid,
						 name, no_name);
	return steps;
}

List *
logged_ddl_steps(Source *source, const LoggedDdl *ddl,
				 const DdlStatement *statement, bool parsed)
{
	bool whole = parsed && ddl->statement.error_code == 0;

	switch (statement->kind)
	{
		case DDL_NONE:
		case DDL_WRITE:
			return NIL;
		case DDL_CREATE_TABLE:
		case DDL_CREATE_LIKE:
		case DDL_CREATE_SELECT:
		case DDL_CREATE_SEQUENCE:
			if (statement->ntables > 0)
				return create_steps(source, ddl, statement, whole);
			break;
		case DDL_ALTER_TABLE:
			if (statement->ntables > 0)
				return alter_steps(ddl, statement, whole);
			break;
		case DDL_RENAME_TABLES:
		case DDL_DROP_TABLES:
		case DDL_TRUNCATE:
			if (statement->temporary)
				return NIL;
			if (parsed)
				return list_steps(ddl, statement);
			break;
		case DDL_CREATE_DATABASE:
		case DDL_ALTER_DATABASE:
		case DDL_DROP_DATABASE:
			if (statement->database != NULL)
				return database_steps(ddl, statement);
			break;
	}
	return add_step(NIL, ddl, DDL_STEP_OPAQUE, true, no_name, no_name);
}

bool
step_parse(Source *source, const DdlStep *step, DdlStatement *statement,
		   Failure *failure)
{
	static const AlterClause exchange = {
		.kind = CLAUSE_REPLACE_ROWS,
		.name = "it traded its rows with a partition"};

	if (!logged_ddl_parse(source, &step->ddl->statement, statement, failure))
		return false;
	if (step->kind == DDL_STEP_ALTER && statement->ntables > 1 &&
		table_name_equal(step->name, statement->tables[1]))
	{
		statement->nclauses = 1;
		statement->clauses = &exchange;
	}
	return true;
}

char *
logged_ddl_text(Source *source, const LoggedStatement *logged, size_t limit)
{
	const char *charset =
		collation_spec(source, logged->client_collation).charset;
	size_t length;
	char *utf8 =
		charset_to_utf8(source, charset ? charset : "utf8mb4", logged->text,
						Min(logged->length, limit), &length);
	StringInfoData text;

	initStringInfo(&text);
	for (size_t i = 0; i < length; i++)
	{
		if (utf8[i] == '\0')
			appendStringInfoString(&text, "\\0");
		else
			appendStringInfoCharMacro(&text, utf8[i]);
	}
	if (logged->length > limit)
		appendStringInfoString(&text, "...");
	return text.data;
}

Position
logged_ddl_position(const LoggedDdl *ddl)
{
	Position position = {.pos = ddl->pos};

	strlcpy(position.file, ddl->file, sizeof(position.file));
	return position;
}

char *
logged_ddl_blame(Source *source, const LoggedDdl *ddl)
{
	return psprintf("\"%s\" at " POSITION_FORMAT,
					logged_ddl_text(source, &ddl->statement, BLAME_TEXT_LIMIT),
					POSITION_ARGS(ddl));
}

CharsetSpec
charset_set_by(Source *source, const DdlStep *step)
{
	const LoggedStatement *logged = &step->ddl->statement;
	CharsetSpec inherited = {NULL, NULL};
	DdlStatement statement;
	Failure failure;

	if (step->kind == DDL_STEP_DROP_DATABASE ||
		!logged_ddl_parse(source, logged, &statement, &failure))
		return (CharsetSpec){NULL, NULL};
	if (step->kind == DDL_STEP_CREATE_DATABASE)
		inherited = collation_spec(source, logged->server_collation);
	return charset_resolve(&statement.context, statement.charset, inherited);
}

bool
step_touches(const DdlStep *step, TableName name)
{
	switch (step->kind)
	{
		case DDL_STEP_CREATE_TEMPORARY:
		case DDL_STEP_TRUNCATE:
		case DDL_STEP_ALTER_DATABASE:
			return false;
		case DDL_STEP_CREATE_DATABASE:
			return !step->conditional &&
				   strcmp(step->name.database, name.database) == 0;
		case DDL_STEP_DROP_DATABASE:
			return strcmp(step->name.database, name.database) == 0;
		case DDL_STEP_RENAME:
			return table_name_equal(step->name, name) ||
				   table_name_equal(step->other, name);
		default:
			return step->name.table == NULL ||
				   table_name_equal(step->name, name);
	}
}

bool
inherits_charset(const DdlStatement *statement)
{
	bool inherits = statement->kind == DDL_CREATE_TABLE;

	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];

		if (clause->kind != CLAUSE_DEFAULT_CHARSET &&
			clause->kind != CLAUSE_CONVERT_CHARSET)
			continue;
		if (clause->charset.charset == NULL)
			return true;
		inherits = false;
	}
	return inherits;
}

TableDef *
table_blamed(const TableDef *table, const char *blame)
{
	Arena arena = context_arena(CurrentMemoryContext);
	TableDef *result = arena_copy(arena, table, sizeof(TableDef));
	TableColumn *columns = arena_copy(arena, table->columns,
									  table->ncolumns * sizeof(TableColumn));

	for (int i = 0; i < table->ncolumns; i++)
		if ((columns[i].unknown != 0 || column_lacks_labels(&columns[i])) &&
			columns[i].unknown_since == NULL)
			columns[i].unknown_since = blame;
	result->columns = columns;
	return result;
}

/* The name that an ALTER TABLE gave to a column, or with "undo" took from it.
 */
static const char *
column_renamed(const DdlStatement *statement, const char *name, bool undo)
{
	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];
		const char *new_name = clause->new_name;

		if (clause->kind == CLAUSE_CHANGE_COLUMN)
			new_name = clause->column->column.name;
		else if (clause->kind != CLAUSE_RENAME_COLUMN)
			continue;
		if (name_equal(name, undo ? new_name : clause->name))
			return undo ? clause->name : new_name;
	}
	return name;
}

static bool
follow_parent_columns(Source *source, ForeignKeyDef *key, const DdlStep *step,
					  bool undo)
{
	const char **names = palloc(key->ncolumns * sizeof(char *));
	bool changed = false;
	DdlStatement statement;
	Failure failure;

	if (key->parent_columns == NULL ||
		!step_parse(source, step, &statement, &failure))
		return false;
	for (int i = 0; i < key->ncolumns; i++)
	{
		names[i] = column_renamed(&statement, key->parent_columns[i], undo);
		changed |= strcmp(names[i], key->parent_columns[i]) != 0;
	}
	key->parent_columns = names;
	return changed;
}

ForeignKeyDef *
foreign_keys_after(Source *source, const TableDef *table, const DdlStep *step,
				   bool undo)
{
	bool renames = step->kind == DDL_STEP_RENAME;
	TableName parent = renames && undo ? step->other : step->name;
	ForeignKeyDef *keys = NULL;
	bool changed = false;

	/* An ALTER TABLE of the table itself sees to its own references. */
	if (!renames && (step->kind != DDL_STEP_ALTER ||
					 (!undo && table_name_equal(table->name, step->name))))
		return NULL;
	for (int k = 0; k < table->nforeign_keys; k++)
	{
		if (!table_name_equal(table->foreign_keys[k].parent, parent))
			continue;
		if (keys == NULL)
			keys = arena_copy(context_arena(CurrentMemoryContext),
							  table->foreign_keys,
							  table->nforeign_keys * sizeof(ForeignKeyDef));
		if (renames)
			keys[k].parent = undo ? step->name : step->other;
		changed |=
			renames || follow_parent_columns(source, &keys[k], step, undo);
	}
	return changed ? keys : NULL;
}

static int
character_bytes(void *source, const char *charset)
{
	const Collation *collation = default_collation(source, charset);

	return collation ? collation->max_bytes : 0;
}

static Label
label_to_utf8(void *source, const char *charset, LoggedLabel logged)
{
	Label label;

	label.text = charset_to_utf8(source, charset, logged.text, logged.length,
								 &label.length);
	return label;
}

MapReader
map_reader(Source *source, const TableMap *map)
{
	const ServerInfo *info = source_info(source);

	return (MapReader){.map = map,
					   .has_index_columns =
						   info->is_mariadb ||
						   (info->version >= 80013 && info->version < 80033),
					   .arena = context_arena(CurrentMemoryContext),
					   .collation = collation_spec,
					   .character_bytes = character_bytes,
					   .to_utf8 = label_to_utf8,
					   .arg = source};
}

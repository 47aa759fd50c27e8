/*
 * parse.c
 *		Connects the plain C of schema/ to one server.
 *
 * The DDL parser and the validation of table maps know nothing of connections.
 * Here they get callbacks for what only the server can tell: its collations,
 * character sets and time zones.
 */
#include "postgres.h"

#include "history/literals.h"
#include "history/parse.h"
#include "value/charset.h"

#define LABEL_TEXT_LIMIT 200
#define DATETIME_LENGTH 19

/*
 * Runs a query for one value.  It opens a connection of its own, since the
 * shared one may be in the middle of a result.
 */
static bool
ask_server(Source *source, const char *query, Bytes *result)
{
	Connection *connection;
	const Cell *row = NULL;
	bool answered;

	if (!source_has_server(source))
		return false;
	connection = connection_open(source);
	if (connection_try_query(connection, query) == 0)
		row = connection_fetch(connection, 1);
	answered = row != NULL && row[0].state == CELL_VALUE;
	if (answered)
		*result =
			(Bytes){arena_copy(current_arena(), row[0].data, row[0].length),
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

	return (DdlContext){.arena = current_arena(),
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

CharsetSpec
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
	context.made_by_server = !context.mariadb && !logged->lists_databases;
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
	if (source_hides_literals(source))
	{
		const char *hidden = hide_literals(text.data, logged->sql_mode);

		resetStringInfo(&text);
		appendStringInfoString(&text, hidden);
	}
	if (logged->length > limit)
		appendStringInfoString(&text, "...");
	return text.data;
}

char *
logged_ddl_label(Source *source, const LoggedDdl *ddl)
{
	return psprintf("\"%s\" at " POSITION_FORMAT,
					logged_ddl_text(source, &ddl->statement, LABEL_TEXT_LIMIT),
					POSITION_ARGS(ddl));
}

TableDef *
table_blame_unknown(const TableDef *table, const char *blame)
{
	Arena arena = current_arena();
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

/*
 * MariaDB and MySQL 5.7 log all columns of a table as nullable when a statement
 * has the table on the inner side of an outer join.
 */
static bool
may_be_outer_joined(const ServerInfo *info, const TableMap *map)
{
	if (map == NULL || (!info->is_mariadb && info->version >= 80000))
		return false;
	for (int i = 0; i < map->ncolumns; i++)
		if (!map->columns[i].nullable)
			return false;
	return true;
}

MapReader
map_reader(Source *source, const TableMap *map)
{
	const ServerInfo *info = source_info(source);

	return (MapReader){.map = map,
					   .has_index_columns =
						   info->is_mariadb ||
						   (info->version >= 80013 && info->version < 80033),
					   .all_nullable = may_be_outer_joined(info, map),
					   .arena = current_arena(),
					   .collation = collation_spec,
					   .character_bytes = character_bytes,
					   .to_utf8 = label_to_utf8,
					   .arg = source};
}

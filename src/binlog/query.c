/*
 * query.c
 *		The events that hold a statement.
 */
#include "binlog/query.h"

#include <string.h>

#include "base/array.h"
#include "binlog/compressed.h"

/* What LOAD DATA adds to the fixed part: its file, and where that is named. */
#define LOAD_FIELDS_SIZE 13

/* In STATUS_OPTIONS, on MariaDB. */
#define OPTION_EXPLICIT_DEFAULTS_FOR_TIMESTAMP (1U << 24)

/* In STATUS_UPDATED_DATABASES, in place of a count. */
#define TOO_MANY_DATABASES 254

/* The session's settings.  Each has a code, and a length known only from it. */
typedef enum StatusCode
{
	STATUS_OPTIONS = 0,
	STATUS_SQL_MODE = 1,
	STATUS_AUTO_INCREMENT = 3,
	STATUS_COLLATIONS = 4,
	STATUS_TIME_ZONE = 5,
	STATUS_CATALOG = 6,
	STATUS_TIME_NAMES = 7,
	STATUS_DATABASE_COLLATION = 8,
	STATUS_UPDATED_TABLES = 9,
	STATUS_RELAYED_SIZE = 10,
	STATUS_INVOKER = 11,
	STATUS_UPDATED_DATABASES = 12,
	STATUS_MICROSECONDS = 13,
	STATUS_EXPLICIT_DEFAULTS_FOR_TIMESTAMP = 16,
	STATUS_DDL_XID = 17,
	STATUS_UTF8MB4_COLLATION = 18,
	STATUS_REQUIRE_PRIMARY_KEY = 19,
	STATUS_TABLE_ENCRYPTION = 20,
	STATUS_MARIADB_MICROSECONDS = 128,
	STATUS_MARIADB_XID = 129,
	STATUS_MARIADB_ALTER_PHASE = 130,
	STATUS_MARIADB_DEFAULT_COLLATIONS = 131
} StatusCode;

/* Servers spell these themselves, whatever the client typed. */
static const struct
{
	const char *words;
	bool has_argument;
	QueryKind kind;
} delimiters[] = {
	{"BEGIN", false, QUERY_BEGIN},
	{"COMMIT", false, QUERY_COMMIT},
	{"ROLLBACK", false, QUERY_ROLLBACK},
	{"SAVEPOINT ", true, QUERY_SAVEPOINT},
	{"ROLLBACK TO ", true, QUERY_ROLLBACK_TO},
	{"XA START ", true, QUERY_XA_START},
	{"XA END ", true, QUERY_XA_END},
	{"XA COMMIT ", true, QUERY_XA_COMMIT},
	{"XA ROLLBACK ", true, QUERY_XA_ROLLBACK},
};

static void
read_database_names(Reader *status, LoggedStatement *statement)
{
	int count = read_u8(status);

	statement->lists_databases = true;
	if (count == TOO_MANY_DATABASES)
		return;
	statement->ndatabases = count;
	statement->databases = (const char *) status->next;
	while (count > 0 && !status->overrun)
	{
		if (read_u8(status) == '\0')
			count--;
	}
}

static void
skip_setting(Reader *status, StatusCode code)
{
	switch (code)
	{
		case STATUS_REQUIRE_PRIMARY_KEY:
		case STATUS_TABLE_ENCRYPTION:
			read_u8(status);
			break;
		case STATUS_TIME_NAMES:
		case STATUS_DATABASE_COLLATION:
			read_u16(status);
			break;
		case STATUS_AUTO_INCREMENT:
		case STATUS_RELAYED_SIZE:
			read_u32(status);
			break;
		case STATUS_UPDATED_TABLES:
		case STATUS_MARIADB_XID:
			read_u64(status);
			break;
		case STATUS_CATALOG:
			read_bytes(status, read_u8(status));
			break;
		case STATUS_INVOKER:
			read_bytes(status, read_u8(status)); /* user */
			read_bytes(status, read_u8(status)); /* host */
			break;
		case STATUS_MARIADB_DEFAULT_COLLATIONS:
			read_bytes(status, 4 * read_u8(status));
			break;
		default:
			/* Servers write new settings last, for older replicas' sake. */
			read_bytes(status, status->left);
			break;
	}
}

static void
read_setting(Reader *status, Arena arena, QueryEvent *query)
{
	LoggedStatement *statement = &query->statement;
	StatusCode code = read_u8(status);
	Reader name;

	switch (code)
	{
		case STATUS_OPTIONS:
			if (read_u32(status) & OPTION_EXPLICIT_DEFAULTS_FOR_TIMESTAMP)
				statement->explicit_defaults_for_timestamp = 1;
			break;
		case STATUS_UPDATED_DATABASES:
			read_database_names(status, statement);
			break;
		case STATUS_DDL_XID:
			statement->has_xid = true;
			read_u64(status);
			break;
		case STATUS_SQL_MODE:
			statement->sql_mode = read_u64(status);
			break;
		case STATUS_COLLATIONS:
			statement->client_collation = read_u16(status);
			statement->connection_collation = read_u16(status);
			statement->server_collation = read_u16(status);
			break;
		case STATUS_TIME_ZONE:
			name = read_part(status, read_u8(status));
			statement->time_zone = arena_copy(arena, name.next, name.left);
			break;
		case STATUS_MICROSECONDS:
		case STATUS_MARIADB_MICROSECONDS:
			statement->time += (int64_t) read_le(status, 3);
			break;
		case STATUS_EXPLICIT_DEFAULTS_FOR_TIMESTAMP:
			statement->explicit_defaults_for_timestamp = read_u8(status) != 0;
			break;
		case STATUS_UTF8MB4_COLLATION:
			statement->utf8mb4_collation = read_u16(status);
			break;
		case STATUS_MARIADB_ALTER_PHASE:
			query->alter_phase = alter_phase_from_flags(read_u8(status));
			if (query->alter_phase == ALTER_COMMIT ||
				query->alter_phase == ALTER_ROLLBACK)
				read_u64(status); /* the GTID of its start */
			break;
		default:
			skip_setting(status, code);
			break;
	}
}

static void
classify(QueryEvent *query)
{
	const char *text = query->statement.text;
	size_t length = query->statement.length;

	for (size_t i = 0; i < COUNT_OF(delimiters); i++)
	{
		size_t size = strlen(delimiters[i].words);

		if ((delimiters[i].has_argument ? length > size : length == size) &&
			memcmp(text, delimiters[i].words, size) == 0)
		{
			query->kind = delimiters[i].kind;
			query->argument = text + size;
			query->argument_length = length - size;
			return;
		}
	}
}

bool
query_parse(const Event *event, Arena arena, QueryEvent *query,
			Failure *failure)
{
	LoggedStatement *statement = &query->statement;
	Reader body = event_body(event);
	Reader status;
	size_t database_length;
	size_t status_length;

	*query = (QueryEvent){.kind = QUERY_OTHER};
	statement->time = event->timestamp * INT64_C(1000000);
	statement->explicit_defaults_for_timestamp = -1;
	statement->thread_specific = event->flags & EVENT_FLAG_THREAD_SPECIFIC;

	query->thread_id = read_u32(&body);
	read_u32(&body); /* the seconds that it took */
	database_length = read_u8(&body);
	statement->error_code = read_u16(&body);
	status_length = read_u16(&body);
	if (event->type == EVENT_EXECUTE_LOAD_QUERY)
		read_bytes(&body, LOAD_FIELDS_SIZE);

	status = read_part(&body, status_length);
	while (status.left > 0)
		read_setting(&status, arena, query);
	statement->database = read_terminated(&body, database_length);
	if (status.overrun || body.overrun)
		return fail_damaged(failure, "query");

	if (event->type == EVENT_QUERY_COMPRESSED &&
		!event_decompress(&body, arena, failure))
		return false;
	statement->text = (const char *) body.next;
	statement->length = body.left;
	classify(query);
	return true;
}

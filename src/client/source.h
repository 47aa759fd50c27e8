/*
 * source.h
 *		A MySQL server: how to reach it, and queries on it.
 *
 * A source can also have a folder of binlog files, or only that.
 *
 * Every wait here can be cancelled.  A connection closes at the latest when
 * the memory context that it was opened in is reset.  Errors of the network
 * have a SQLSTATE of class 08.  So does finding that a new connection has
 * reached another server than the last.
 *
 * Sessions run in UTC, with autocommit, a sql_mode of ALLOW_INVALID_DATES
 * alone, statements in utf8mb4, and each result column in its own charset.
 */
#ifndef CLIENT_SOURCE_H
#define CLIENT_SOURCE_H

#include "datatype/timestamp.h"
#include "lib/stringinfo.h"

#include "base/cell.h"
#include "logsource/log_source.h"
#include "schema/table.h"

typedef struct Source Source;
typedef struct Connection Connection;

typedef enum SslMode
{
	SSLMODE_PREFER,
	SSLMODE_DISABLE,
	SSLMODE_REQUIRE,
	SSLMODE_VERIFY_CA,
	SSLMODE_VERIFY_FULL
} SslMode;

/* Strings that may be left out are NULL. */
typedef struct SourceSettings
{
	const char *name;	   /* of the foreign server */
	const char *host;	   /* or, from a slash on, the path of a socket */
	const char *directory; /* with this, "host" is NULL if there is no server */
	const char *schema_file;
	bool lower_case_table_names; /* of the server that wrote those files */
	int port;
	const char *username; /* this and the password are UTF-8 */
	const char *password;
	bool password_required; /* refuse a server that does not check it */
	SslMode sslmode;
	const char *sslrootcert;
	const char *sslcert;
	const char *sslkey;
	int connect_timeout_ms; /* 0 for none, here and below */
	int read_timeout_ms;
	int max_lock_time_ms;
	uint32 first_server_id; /* 0 for random ones */
	uint32 last_server_id;
} SourceSettings;

typedef struct ServerInfo
{
	bool is_mariadb;
	int version;		  /* as 80402 */
	const char *identity; /* tells its log from others; see name_server() */
	uint32 server_id;
	bool has_binlog;
	bool has_gtids;
	bool has_local_gtids; /* see LogWriter */
	bool is_galera;
	bool logs_replicated; /* what it applies from other servers is logged */
	bool log_is_in_innodb;
	bool logs_cascades; /* child rows of foreign key actions are in the log */
	int lower_case_table_names;
} ServerInfo;

/* What an error says about a source. */
typedef enum SourceError
{
	SOURCE_ERROR_NONE,		 /* nothing: it has another cause */
	SOURCE_ERROR_CONNECTION, /* a new connection may succeed */
	SOURCE_ERROR_UNREADABLE, /* the server cannot read one of its tables */
	SOURCE_ERROR_PURGED,	 /* the log no longer has what was to be read */
	SOURCE_ERROR_UNLOGGED	 /* the server makes changes that it does not log */
} SourceError;

/* Does not connect.  Keeps the strings, and lives in the current context. */
extern Source *source_create(const SourceSettings *settings);

extern const char *source_name(const Source *source);
extern const ServerInfo *source_info(Source *source);

/* Whether its default time_zone is known to be UTC, in winter and in summer. */
extern bool source_runs_in_utc(Source *source);

/*
 * False if there is only a folder.  Its log can be read, and source_info() has
 * what the files tell, but it is an error to open a connection.
 */
extern bool source_has_server(const Source *source);
extern bool source_has_folder(const Source *source);

/* The start of the folder's oldest file; no position if it is empty. */
extern Position source_folder_start(Source *source);

/* The option schema_file or NULL, and where history/ keeps what is in it. */
extern const char *source_schema_file(const Source *source);
extern struct SchemaFile **source_parsed_schema(Source *source);

/* The milliseconds for which a read may make a writer wait; 0 for no limit. */
extern int source_max_lock_time(const Source *source);

/* The least time that source_log_end() has taken; 0 before its first call. */
extern long source_round_trip_ms(const Source *source);

/* The server's binary log, for logread/. */
extern LogSource *source_log(Source *source);

/*
 * Whether the error being handled, which has that SQLSTATE, was raised for this
 * very source; see errsource().  Call it once for each error that is caught.
 */
extern SourceError source_take_error(Source *source, int sqlstate);

/* Whether one of MySQL's error numbers says that a table cannot be read. */
extern bool error_is_unreadable_table(int error);

/* A connection for short queries, opened on demand and again once lost. */
extern Connection *source_connection(Source *source);

/*
 * What our clock showed when the server's showed that time.  0 stays 0.  Asks
 * the server at most once a minute.
 */
extern TimestampTz source_time_to_local(Source *source, TimestampTz time);

/* Where snapshot/ notes how far it has proved the log to be visible. */
extern Position *source_visible_until(Source *source);

/* Caps the time that connecting, and each wait for an answer, may take. */
extern void source_limit_waits(Source *source, int timeout_ms);

/* Closes the connection for short queries now. */
extern void source_disconnect(Source *source);

/* Raises an error unless the server keeps a log that can be read. */
extern void source_require_binlog(Source *source);

/*
 * Hands that connection to the session instead.  A later source with the same
 * settings can then take it over, if it has not connected yet.
 */
extern void source_keep_connection(Source *source);
extern void source_reuse_connection(Source *source);

/* For a reader with secrets: this server's statements show without values. */
extern void source_hide_literals(Source *source);
extern bool source_hides_literals(const Source *source);

/*
 * The end of the log, which is always a transaction boundary.  Unless gtid_set
 * is NULL, it is set to the GTIDs there, or to NULL on a server without them.
 * On MySQL the set may lack transactions that are logged but still committing.
 */
extern Position source_log_end(Source *source, char **gtid_set);

/*
 * Raises SOURCE_ERROR_UNLOGGED if the server is applying changes from another
 * without logging them.  source_log_end() checks this too, once a second.
 */
extern void source_check_replication(Source *source);

/* The retained files, oldest first. */
extern BinlogFile *source_binlogs(Source *source, int *count);

/* The settings that keep databases out of the log, in words; or NULL. */
extern char *source_log_filters(Source *source);

/* Whether the database is logged.  If not, reports that at the given level. */
extern bool source_check_logged(Source *source, const char *database,
								int level);

extern Connection *connection_open(Source *source);
extern void connection_close(Connection *connection);
extern Source *connection_source(const Connection *connection);

/*
 * Opens one with further session variables, as "a = 1, b = 2".  Unless it is
 * "required", returns NULL if the server or the account allows no more.
 */
extern Connection *connection_open_with(Source *source, const char *variables,
										bool required);

/*
 * Replaces read_timeout, for queries that stay silent for long; 0 for none.
 * Returns the limit that held before.
 */
extern int connection_limit_waits(Connection *connection, int timeout_ms);

/* The name of its TLS cipher, or NULL. */
extern const char *connection_cipher(Connection *connection);

/* Runs a statement and discards its rows. */
extern void connection_execute(Connection *connection, const char *sql);

/* The first column of the first row, palloc'd; NULL for NULL or no row. */
extern char *connection_value(Connection *connection, const char *sql);

/* Starts a query, whose rows connection_fetch() streams. */
extern void connection_query(Connection *connection, const char *sql);

/*
 * The next row, valid until the next call, or NULL at the end.  A row with
 * fewer columns than the caller will read is an error.
 */
extern const Cell *connection_fetch(Connection *connection, int ncolumns);
extern void connection_discard_rows(Connection *connection);

/* Of the row just fetched, counting from 0; NULL beyond the last column. */
extern const char *connection_column_name(Connection *connection, int column);

/* A palloc'd copy with a NUL after it.  NULL gives an empty string. */
extern char *cell_to_string(const Cell *cell);

/* The number that the cell begins with, or 0. */
extern uint64 cell_to_uint64(const Cell *cell);

/*
 * Starts a query and waits for its first row, which connection_fetch() then
 * returns.  Gives 0, or the number of the error that the server answered
 * with; connection_raise() raises that.  Errors of the network are raised.
 */
extern int connection_try_query(Connection *connection, const char *sql);
extern int connection_try_discard_rows(Connection *connection);
extern void connection_raise(Connection *connection) __attribute__((noreturn));

/* The two halves of connection_try_query(), to do other work in between. */
extern void connection_send(Connection *connection, const char *sql);
extern int connection_try_answer(Connection *connection);

/* Whether the server has yet to finish its answer to the last query. */
extern bool connection_is_busy(const Connection *connection);

/*
 * Whether so little of its result has arrived that connection_fetch() may soon
 * have to wait.
 */
extern bool connection_runs_dry(const Connection *connection);

/*
 * Takes the rows that have arrived into memory, up to about that many bytes, so
 * that the server can send on.  connection_fetch() returns them in their turn.
 */
extern void connection_read_ahead(Connection *connection, Size max_bytes);

/* Appends a UTF-8 name in backquotes. */
extern void append_mysql_identifier(StringInfo sql, const char *name);
extern char *mysql_identifier(const char *name);
extern void append_table_name(StringInfo sql, TableName name);
extern char *mysql_table_name(TableName name);

/* Appends _charset X'..', which is a string under every sql_mode. */
extern void append_mysql_string(StringInfo sql, const char *charset,
								const void *data, size_t length);

#endif

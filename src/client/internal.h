/*
 * internal.h
 *		The state of a source and of its connections.
 *
 * For use inside client/ only.
 */
#ifndef CLIENT_INTERNAL_H
#define CLIENT_INTERNAL_H

#include "client/driver.h"
#include "logsource/folder.h"

/* The SQL for a Source's "instance". */
#define MYSQL_INSTANCE "CONCAT(@@server_uuid)"
#define MARIADB_INSTANCE "CONCAT(@@server_id, '@', @@hostname, ':', @@port)"

typedef struct RowSpool RowSpool;
typedef struct QueryWatch QueryWatch;

struct Source
{
	LogSource log; /* first, so that its methods can cast it back */
	SourceSettings settings;
	MemoryContext context;
	ServerInfo *info;	  /* NULL before the first connection */
	const char *instance; /* see name_server(); set together with "info" */
	Connection *shared;

	/* Of a source with a folder; see folder_log.c. */
	Folder *folder;
	char oldest_file[BINLOG_NAME_SIZE]; /* on the server; empty if not known */
	struct SchemaFile *schema;

	bool hides_literals;
	bool runs_in_utc; /* false also until that has been asked */
	TimestampTz replication_checked_at;
	int64 round_trip_us;	/* see source_round_trip_ms() */
	Position visible_until; /* see source_visible_until() */

	/* binlog_do_db and binlog_ignore_db; NULL until the log's end is read. */
	char *logged_only;
	char *not_logged;

	int64 clock_lead; /* microseconds by which its clock is ahead of ours */
	TimestampTz clock_read_at;
};

struct Connection
{
	Source *source;
	MemoryContext context; /* its own; closes it when reset */
	MemoryContextCallback on_reset;
	Link link; /* link.mysql is NULL while it is not connected */
	TimestampTz logged_in_at;
	bool usable; /* set up for queries, and not lost since */
	bool busy;	 /* the server has more to send */

	/* The current query.  connection_try_query() reads one row ahead. */
	MYSQL_RES *result;
	Cell *cells;
	bool row_is_ahead;
	bool awaits_answer; /* to connection_send() */
	int ncolumns;

	/* Rows that come before the library's; see stored_rows.c. */
	MemoryContext stored_context; /* NULL if there are none */
	struct StoredRow *first_stored;
	struct StoredRow *last_stored;

	RowSpool *spool;   /* see spooled_rows.c; or NULL */
	bool plays_spool;  /* its rows are the current result */
	QueryWatch *watch; /* see watch.c; or NULL */
};

/* connection.c */
extern Connection *connection_create(Source *source);
extern void connection_establish(Connection *connection);
extern void connection_hang_up(Connection *connection);
extern void connection_abandon(Connection *connection);
extern bool connection_has_input(const Connection *connection);

/* dump.c */
extern const LogSourceMethods server_log_methods;

/* errors.c */
extern bool connection_is_lost(const Connection *connection);
extern bool login_met_limit(const Connection *connection);
extern void raise_login_error(Connection *connection) __attribute__((noreturn));

/* folder_log.c */
extern const LogSourceMethods folder_log_methods;
extern ServerInfo describe_folder(Source *source);

/* log_status.c */
extern BinlogFile *server_binlogs(Source *source, int *count);

/* query.c */
extern bool connection_read_row(Connection *connection);
extern bool connection_try_read_row(Connection *connection, int *error);

/* spooled_rows.c */
extern bool spooled_rows_next(Connection *connection);

/* watch.c */
extern bool watch_has_killed(const Connection *connection);
extern void watch_note_query(Connection *connection);
extern void watch_note_row(Connection *connection);
extern void watch_until_answer(Connection *connection);

/* stored_rows.c */
extern bool stored_rows_next(Connection *connection);
extern void stored_rows_forget(Connection *connection);

/* source.c */
extern void source_identify(Source *source, Connection *connection);

#endif

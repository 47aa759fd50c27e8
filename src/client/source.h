/*
 * source.h
 *		A MySQL server: how to reach it, and queries on it.
 *
 * Every wait here can be cancelled.  A connection closes at the latest when
 * the memory context that it was opened in is reset.  Errors of the network
 * have a SQLSTATE of class 08, which is how the worker knows to retry.
 *
 * Sessions run in UTC, with autocommit, a sql_mode of ALLOW_INVALID_DATES
 * alone, statements in utf8mb4, and each result column in its own charset.
 */
#ifndef CLIENT_SOURCE_H
#define CLIENT_SOURCE_H

#include "lib/stringinfo.h"

#include "base/cell.h"
#include "base/position.h"

typedef struct Source Source;
typedef struct Connection Connection;

typedef struct ServerInfo
{
	bool is_mariadb;
	int version;		  /* as 80402 */
	const char *identity; /* server_uuid, or server_id on MariaDB */
	bool has_gtids;
	bool logs_cascades; /* child rows of foreign key actions are in the log */
	int lower_case_table_names;
} ServerInfo;

typedef struct BinlogFile
{
	char name[BINLOG_NAME_SIZE];
	uint64 size;
} BinlogFile;

extern const char *source_name(const Source *source);
extern const ServerInfo *source_info(Source *source);

/* A connection for short queries, opened on demand and again once lost. */
extern Connection *source_connection(Source *source);

/* Caps the time that connecting, and each wait for an answer, may take. */
extern void source_limit_waits(Source *source, int timeout_ms);

/* Closes that connection now. */
extern void source_disconnect(Source *source);

/* The end of the log, always a transaction boundary; gtid_set may be NULL. */
extern Position source_log_end(Source *source, char **gtid_set);

/* The retained files, oldest first. */
extern BinlogFile *source_binlogs(Source *source, int *count);

extern Connection *connection_open(Source *source);
extern void connection_close(Connection *connection);

/* Runs a statement and discards its rows. */
extern void connection_execute(Connection *connection, const char *sql);

/* The first column of the first row, palloc'd; NULL for NULL or no row. */
extern char *connection_value(Connection *connection, const char *sql);

/* Starts a query, whose rows connection_fetch() streams. */
extern void connection_query(Connection *connection, const char *sql);

/* The next row, valid until the next call, or NULL at the end. */
extern const Cell *connection_fetch(Connection *connection);

/*
 * Starts a query and waits for its first row, which connection_fetch() then
 * returns.  Gives 0, or the number of the error that the server answered
 * with; connection_raise() raises that.  Errors of the network are raised.
 */
extern int connection_try_query(Connection *connection, const char *sql);
extern void connection_raise(Connection *connection) __attribute__((noreturn));

/* `name`, from UTF-8. */
extern void append_mysql_identifier(StringInfo sql, const char *name);

/* _charset X'..', which no sql_mode can read as anything but text. */
extern void append_mysql_string(StringInfo sql, const char *charset,
								const void *data, size_t length);

#endif

/*
 * statement.h
 *		A statement as the log holds it, with the session that ran it.
 */
#ifndef BASE_STATEMENT_H
#define BASE_STATEMENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct LoggedStatement
{
	const char *text; /* in the client's charset; no NUL after it */
	size_t length;
	const char *database; /* the session's default, or "" */
	uint64_t sql_mode;
	uint16_t client_collation; /* these four are ids, or 0 if not logged */
	uint16_t connection_collation;
	uint16_t server_collation;
	uint16_t utf8mb4_collation;
	const char *time_zone; /* NULL if the statement did not depend on it */
	int64_t time;		   /* microseconds since 1970 */

	/* 0, 1, or -1 if not logged.  MariaDB logs only a 1, from 10.10 on. */
	int8_t explicit_defaults_for_timestamp;
	bool thread_specific; /* it used a temporary table */
	bool has_xid;		  /* MySQL 8 gives none to DDL that did nothing */
	uint16_t error_code;  /* not 0 if it failed part-way on the source */

	/*
	 * MySQL lists each database that a write has touched, through triggers and
	 * functions too.  The names follow each other, each with its NUL.
	 */
	bool lists_databases;
	int ndatabases; /* 0 if it gave up, as it does for a foreign key's parent */
	const char *databases;
} LoggedStatement;

#endif

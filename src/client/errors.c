/*
 * errors.c
 *		MySQL's errors as PostgreSQL's, each with a SQLSTATE and a way out.
 */
#include "postgres.h"

#include "client/internal.h"
#include "common/glue.h"

/* Numbers that the headers of one library lack, or name differently. */
#define MARIADB_CONNECTION_KILLED 1927
#define MARIADB_SAME_SERVER_ID 4052
#define MYSQL_ACCOUNT_LOCKED 3118
#define MYSQL_TLS_REQUIRED 3159
#define MYSQL_SESSION_KILLED 3169
#define MYSQL_IDLE_TIMEOUT 4031

#define GRANT_HINT                                                             \
	"On the MySQL server, run GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO the account of the user mapping."

typedef struct Diagnosis
{
	int sqlstate;
	const char *hint; /* or NULL */
} Diagnosis;

SourceError
source_take_error(Source *source, int sqlstate)
{
	bool is_ours = source->log.raised == sqlstate;

	source->log.raised = 0;
	if (is_ours && sqlstate == ERRCODE_UNDEFINED_FILE)
		return SOURCE_ERROR_PURGED;
	if (is_ours && sqlstate == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE)
		return SOURCE_ERROR_UNLOGGED;
	if (is_ours &&
		ERRCODE_TO_CATEGORY(sqlstate) == ERRCODE_CONNECTION_EXCEPTION)
		return SOURCE_ERROR_CONNECTION;
	if (is_ours && sqlstate == ERRCODE_FDW_TABLE_NOT_FOUND)
		return SOURCE_ERROR_UNREADABLE;
	return SOURCE_ERROR_NONE;
}

bool
error_is_unreadable_table(int error)
{
	switch (error)
	{
		case 144:  /* crashed, and its last repair failed */
		case 145:  /* marked as crashed */
		case 1017: /* a file is missing */
		case 1033: /* its .frm file is damaged */
		case 1034: /* its key file is damaged */
		case 1168: /* a part of a MERGE table is missing, or differs */
		case 1194: /* as 145 */
		case 1195: /* as 144 */
		case 1286: /* its engine is not loaded */
		case 1712: /* an index is corrupted */
		case 1812: /* its tablespace is missing */
		case 1814: /* its tablespace is discarded */
		case 1877: /* missing, corrupt or with bad data */
		case 1932: /* it does not exist in its engine */
			return true;
		default:
			return false;
	}
}

/* Whether the connection is of no use after this error. */
static bool
is_network_error(unsigned int error)
{
	switch (error)
	{
		case ER_SERVER_SHUTDOWN:
		case ER_ABORTING_CONNECTION:
		case ER_NET_PACKETS_OUT_OF_ORDER:
		case ER_NET_READ_ERROR:
		case ER_NET_READ_INTERRUPTED:
		case ER_NET_ERROR_ON_WRITE:
		case ER_NET_WRITE_INTERRUPTED:
		case ER_NEW_ABORTING_CONNECTION:
		case ER_QUERY_INTERRUPTED:
		case MARIADB_CONNECTION_KILLED:
		case MARIADB_SAME_SERVER_ID:
		case MYSQL_SESSION_KILLED:
		case MYSQL_IDLE_TIMEOUT:
			return true;
		default:
			/* The libraries' own errors. */
			return (error >= CR_MIN_ERROR && error <= CR_MAX_ERROR) ||
				   (error >= 5000 && error < 6000);
	}
}

bool
connection_is_lost(const Connection *connection)
{
	const Link *link = &connection->link;

	if (link->mysql == NULL || link->fault != LINK_OK)
		return true;
	if (mysql_errno(link->mysql) == ER_QUERY_INTERRUPTED &&
		watch_has_killed(connection))
		return false;
	return is_network_error(mysql_errno(link->mysql));
}

/* What the server or the library said, for an error's detail. */
static char *
describe_error(MYSQL *mysql)
{
	return psprintf("MySQL error %u: %s", mysql_errno(mysql),
					printable(mysql_error(mysql)));
}

static Diagnosis
diagnose_login(const Link *link)
{
	const int unreachable = ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION;
	const int refused = ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;

	if (link->fault == LINK_NO_TLS)
		return (Diagnosis){
			unreachable,
			"Set up TLS on the MySQL server, or set the server option sslmode to \"prefer\"."};
	if (link->fault == LINK_NO_NAME_CHECK)
		return (Diagnosis){
			unreachable,
			"Set the server option host to the name in the certificate, such as \"localhost\", or sslmode to \"verify-ca\"."};

	switch (link->fault == LINK_OK ? mysql_errno(link->mysql) : 0)
	{
		case ER_ACCESS_DENIED_ERROR:
		case ER_ACCESS_DENIED_NO_PASSWORD_ERROR:
		case ER_PLUGIN_IS_NOT_LOADED: /* 8.4 picks any for an unknown user */
			return (Diagnosis){
				ERRCODE_INVALID_PASSWORD,
				"Check the username and password of the user mapping, and that the account may connect from this host and with this sslmode."};
		case ER_HOST_NOT_PRIVILEGED:
			return (Diagnosis){
				refused, "Create a MySQL account for this host's address."};
		case MYSQL_ACCOUNT_LOCKED:
		case ER_MUST_CHANGE_PASSWORD_LOGIN:
			return (Diagnosis){
				refused,
				"Unlock the account, or renew its password, with ALTER USER."};
		case MYSQL_TLS_REQUIRED:
			return (Diagnosis){refused,
							   "Set the server option sslmode to \"require\"."};
		case CR_SSL_CONNECTION_ERROR:
			return (Diagnosis){
				unreachable,
				"Check the server options sslmode, sslrootcert, sslcert and sslkey against the MySQL server's certificate."};
		case ER_CON_COUNT_ERROR:
		case ER_TOO_MANY_USER_CONNECTIONS:
		case ER_USER_LIMIT_REACHED:
			return (Diagnosis){
				ERRCODE_SQLSERVER_REJECTED_ESTABLISHMENT_OF_SQLCONNECTION,
				"Raise the MySQL server's max_connections, or the account's limits."};
		case ER_HOST_IS_BLOCKED:
			return (Diagnosis){
				ERRCODE_SQLSERVER_REJECTED_ESTABLISHMENT_OF_SQLCONNECTION,
				"Flush the MySQL server's host cache."};
		default:
			return (Diagnosis){
				unreachable,
				"Check the server options host and port, and that MySQL is running and can be reached there."};
	}
}

/* Whether the server, or the account, has all the connections it may have. */
bool
login_met_limit(const Connection *connection)
{
	return diagnose_login(&connection->link).sqlstate ==
		   ERRCODE_SQLSERVER_REJECTED_ESTABLISHMENT_OF_SQLCONNECTION;
}

void
raise_login_error(Connection *connection)
{
	const SourceSettings *settings = &connection->source->settings;
	const Link *link = &connection->link;
	Diagnosis diagnosis = diagnose_login(link);
	const char *detail = describe_error(link->mysql);
	const char *address =
		settings->host[0] == '/'
			? settings->host
			: psprintf("%s, port %d", settings->host, settings->port);

	if (link->fault == LINK_TIMED_OUT)
		detail = psprintf("It did not answer within connect_timeout, %d ms.",
						  settings->connect_timeout_ms);
	else if (link->fault == LINK_NO_TLS)
		detail = "It does not offer TLS, which sslmode requires.";
	else if (link->fault == LINK_NO_NAME_CHECK)
		detail =
			"This version of Connector/C does not check a certificate's name at that address.";

	connection_hang_up(connection);
	link_raise_interrupt(&connection->link);
	ereport(ERROR, errsource(&connection->source->log, diagnosis.sqlstate),
			errmsg("could not connect to server \"%s\" at %s", settings->name,
				   address),
			errdetail_internal("%s", detail), errhint("%s", diagnosis.hint));
}

static void __attribute__((noreturn)) raise_lost(Connection *connection)
{
	const Link *link = &connection->link;
	const char *detail = "It was closed after an earlier error.";
	const char *hint = NULL;

	if (link->mysql != NULL)
	{
		detail = describe_error(link->mysql);
		if (link->fault == LINK_TIMED_OUT)
		{
			detail = psprintf("The server sent nothing for %d ms.",
							  link->silence_limit_ms);
			hint =
				"Check the network, or raise the server option read_timeout.";
		}
		else if (link->fault == LINK_HELD_UP_BARRIER)
			detail =
				"The server was silent while another session, such as one in DROP DATABASE, waited for this one.";
		if (link->fault != LINK_OK)
			connection_abandon(connection);
	}

	connection_hang_up(connection);
	link_raise_interrupt(&connection->link);
	ereport(ERROR,
			errsource(&connection->source->log, ERRCODE_CONNECTION_FAILURE),
			errmsg("lost the connection to server \"%s\"",
				   source_name(connection->source)),
			errdetail_internal("%s", detail), hint ? errhint("%s", hint) : 0);
}

static Diagnosis
diagnose_statement(unsigned int error)
{
	if (error_is_unreadable_table((int) error))
		return (Diagnosis){
			ERRCODE_FDW_TABLE_NOT_FOUND,
			"Repair the table on the MySQL server, or leave it out."};
	switch (error)
	{
		case ER_ACCESS_DENIED_ERROR:
		case ER_DBACCESS_DENIED_ERROR:
		case ER_TABLEACCESS_DENIED_ERROR:
		case ER_COLUMNACCESS_DENIED_ERROR:
		case ER_SPECIFIC_ACCESS_DENIED_ERROR:
			return (Diagnosis){ERRCODE_INSUFFICIENT_PRIVILEGE, GRANT_HINT};
		case ER_MUST_CHANGE_PASSWORD:
			return (Diagnosis){ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
							   "Renew the account's password with ALTER USER."};
		case ER_BAD_DB_ERROR:
		case ER_NO_SUCH_TABLE:
			return (Diagnosis){
				ERRCODE_UNDEFINED_TABLE,
				"Check the names of the database and the table, and their letter case."};
		case ER_BAD_FIELD_ERROR:
			return (Diagnosis){ERRCODE_UNDEFINED_COLUMN, NULL};
		case ER_LOCK_WAIT_TIMEOUT:
			return (Diagnosis){ERRCODE_LOCK_NOT_AVAILABLE, NULL};
		case ER_LOCK_DEADLOCK:
			return (Diagnosis){ERRCODE_T_R_DEADLOCK_DETECTED, NULL};
		default:
			return (Diagnosis){ERRCODE_FDW_ERROR, NULL};
	}
}

void
connection_raise(Connection *connection)
{
	MYSQL *mysql = connection->link.mysql;
	Diagnosis diagnosis;

	if (connection_is_lost(connection))
		raise_lost(connection);

	diagnosis = diagnose_statement(mysql_errno(mysql));
	ereport(ERROR, errsource(&connection->source->log, diagnosis.sqlstate),
			errmsg("server \"%s\" answered: %s",
				   source_name(connection->source),
				   printable(mysql_error(mysql))),
			errdetail("This is MySQL error %u.", mysql_errno(mysql)),
			diagnosis.hint ? errhint("%s", diagnosis.hint) : 0);
}

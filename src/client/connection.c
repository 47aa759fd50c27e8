/*
 * connection.c
 *		Opening and closing connections.
 *
 * The libraries read option files only when asked to, which we never do.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "storage/fd.h"
#include "utils/memutils.h"

#include "client/internal.h"

/* No server sends a larger event or row. */
#define MAX_PACKET_SIZE 0x7fffffffUL

/* The most that killing an abandoned query may add to a cancel. */
#define KILL_TIMEOUT_MS 500

/*
 * This overrides every default of the server's that could cut a result short
 * or change its form.  The timeouts let a reader pause for a day.  Set
 * globally, system_versioning_asof would show tables as they were.  MySQL 8
 * would give statistics from a cache that can be a day old.
 *
 * A comment of the form "!version" counts only on MySQL from that version, and
 * "M!version" only on MariaDB.  That saves asking first which one it is.
 */
#define SESSION_SETTINGS                                                       \
	"SET NAMES utf8mb4, character_set_results = NULL, time_zone = '+00:00', "  \
	"autocommit = 1, sql_mode = 'ALLOW_INVALID_DATES', "                       \
	"sql_select_limit = 18446744073709551615, sql_big_selects = 1, "           \
	"sql_quote_show_create = 1, sql_auto_is_null = 0, completion_type = 0, "   \
	"net_write_timeout = 86400, wait_timeout = 86400 "                         \
	"/*!50708 , max_execution_time = 0 */ "                                    \
	"/*!80003 , information_schema_stats_expiry = 0 */ "                       \
	"/*M!100101 , max_statement_time = 0 */ "                                  \
	"/*M!100304 , system_versioning_asof = DEFAULT */"

static void
close_link(Link *link)
{
	if (link->mysql == NULL)
		return;
	driver_close(link);
	link->mysql = NULL;
	ReleaseExternalFD();
}

/* Tries once, and leaves the handle open for its error message. */
static bool
try_login(Link *link, Source *source, bool use_tls)
{
	const SourceSettings *settings = &source->settings;
	unsigned int protocol =
		settings->host[0] == '/' ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
	unsigned long max_packet = MAX_PACKET_SIZE;
	unsigned int local_infile = 0;

	close_link(link);
	if (!AcquireExternalFD())
		ereport(
			ERROR,
			errsource(&source->log,
					  ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION),
			errmsg("could not connect to server \"%s\"", settings->name),
			errdetail("There are too many open files."),
			errhint(
				"Raise max_files_per_process and the limit of \"ulimit -n\"."));
	link->fault = LINK_OK;
	link->mysql = mysql_init(NULL);
	if (link->mysql == NULL)
	{
		ReleaseExternalFD();
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	}

	/* Left to themselves, the libraries take "localhost" for a socket. */
	mysql_options(link->mysql, MYSQL_OPT_PROTOCOL, &protocol);
	mysql_options(link->mysql, MYSQL_OPT_LOCAL_INFILE, &local_infile);
	mysql_options(link->mysql, MYSQL_OPT_MAX_ALLOWED_PACKET, &max_packet);
	mysql_options(link->mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
	mysql_options4(link->mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name",
				   "mysql_cdc");
	return driver_connect(link, settings, use_tls);
}

/* Logs in.  With sslmode "prefer", tries again without TLS if that fails. */
static bool
log_in(Link *link, Source *source)
{
	const SourceSettings *settings = &source->settings;
	bool use_tls =
		settings->sslmode != SSLMODE_DISABLE && settings->host[0] != '/';
	bool may_fall_back = use_tls && settings->sslmode == SSLMODE_PREFER;
	bool logged_in = try_login(link, source, use_tls);

	/* Now and then Oracle's library gives up a login without any error. */
	if (!logged_in && link->fault == LINK_OK && mysql_errno(link->mysql) == 0)
		logged_in = try_login(link, source, use_tls);
	if (!logged_in)
		return may_fall_back && link->fault == LINK_OK &&
			   mysql_errno(link->mysql) == CR_SSL_CONNECTION_ERROR &&
			   try_login(link, source, false);

	if (use_tls && !may_fall_back && mysql_get_ssl_cipher(link->mysql) == NULL)
		link->fault = LINK_NO_TLS;
	return link->fault == LINK_OK;
}

/* TCP keepalives find a vanished peer even when read_timeout is lifted. */
static void
keep_alive(pgsocket socket)
{
	int on = 1;

	setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
#if defined(TCP_KEEPIDLE) && defined(TCP_KEEPINTVL)
	{
		int idle = 60;
		int interval = 10;

		setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &idle, sizeof(idle));
		setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &interval,
				   sizeof(interval));
	}
#endif
}

/* With --skip-grant-tables a server lets any password in, as no account. */
static void
require_checked_password(Connection *connection)
{
	char *account = connection_value(connection, "SELECT CURRENT_USER()");

	if (account == NULL || strcmp(account, "@") == 0 ||
		strstr(account, "@skip-grants host") != NULL)
		ereport(
			ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required"),
			errdetail(
				"Non-superusers cannot use server \"%s\", because it does not check passwords.",
				source_name(connection->source)),
			errhint("Start that server without --skip-grant-tables."));
}

static void
set_up_session(Connection *connection, const char *variables)
{
	Source *source = connection->source;

	connection_execute(connection,
					   variables ? psprintf(SESSION_SETTINGS ", %s", variables)
								 : SESSION_SETTINGS);
	if (source->settings.password_required)
		require_checked_password(connection);
	source_identify(source, connection);
}

/* The arguments are those of connection_open_with(). */
static bool
establish(Connection *connection, const char *variables, bool required)
{
	const SourceSettings *settings = &connection->source->settings;
	Link *link = &connection->link;

	if (!source_has_server(connection->source))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("server \"%s\" has only binlog files", settings->name),
			errdetail(
				"Subscriptions, snapshots and whatever else reads a table's present rows need MySQL itself."),
			errhint(
				"Read changes from a position, a time or the earliest file, or add the option \"host\" to the server."));
	connection_hang_up(connection);
	link->silence_limit_ms = settings->read_timeout_ms;
	link->deadline =
		settings->connect_timeout_ms == 0
			? 0
			: TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										  settings->connect_timeout_ms);
	if (!log_in(link, connection->source))
	{
		if (!required && login_met_limit(connection))
			return false;
		raise_login_error(connection);
	}
	link->deadline = 0;
	keep_alive(driver_socket(link));
	set_up_session(connection, variables);
	connection->logged_in_at = GetCurrentTimestamp();
	connection->usable = true;
	return true;
}

/* Connects, or reconnects, and sets up the session. */
void
connection_establish(Connection *connection)
{
	establish(connection, NULL, true);
}

/* Closes the socket.  The Connection stays, and can be established again. */
void
connection_hang_up(Connection *connection)
{
	Link *link = &connection->link;

	/* Send a TCP reset, which stops the server at its next write. */
	if (connection->busy && driver_socket(link) != PGINVALID_SOCKET)
	{
		struct linger at_once = {.l_onoff = 1, .l_linger = 0};

		setsockopt(driver_socket(link), SOL_SOCKET, SO_LINGER, &at_once,
				   sizeof(at_once));
		shutdown(driver_socket(link), SHUT_RDWR);
	}
	close_link(link);

	/* Detach the result, or freeing it would read all its remaining rows. */
	if (connection->result != NULL)
	{
		connection->result->handle = NULL;
		mysql_free_result(connection->result);
	}
	connection->result = NULL;
	connection->row_is_ahead = false;
	connection->awaits_answer = false;
	stored_rows_forget(connection);
	connection->usable = false;
	connection->busy = false;
}

/*
 * Kills a session from another connection, if that is quick.  On another
 * server, or after a restart, the same id is somebody else's.  So the statement
 * checks the server's identity, and that ids have only grown; otherwise it
 * kills itself.
 */
static void
kill_session(Source *source, unsigned long session)
{
	Connection *killer = connection_create(source);
	Link *link = &killer->link;
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(&sql, "KILL IF(CONNECTION_ID() > %lu AND %s = ", session,
					 source->info->is_mariadb ? MARIADB_INSTANCE
											  : MYSQL_INSTANCE);
	append_mysql_string(&sql, "binary", source->instance,
						strlen(source->instance));
	appendStringInfo(&sql, ", %lu, CONNECTION_ID())", session);

	link->uninterruptible = true;
	link->deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), KILL_TIMEOUT_MS);
	if (log_in(link, source))
	{
		driver_enter(link);
		mysql_real_query(link->mysql, sql.data, sql.len);
		driver_leave(link);
	}
	connection_close(killer);
}

/*
 * Closes a connection whose call we gave up on, and kills its query.  A query
 * that waits for a lock or finds no rows sends nothing, so it would not notice
 * that we had gone.
 */
void
connection_abandon(Connection *connection)
{
	unsigned long session = mysql_thread_id(connection->link.mysql);
	bool in_query = connection->usable && connection->busy;

	connection_hang_up(connection);
	if (in_query)
		kill_session(connection->source, session);
}

static void
hang_up_on_reset(void *arg)
{
	Connection *connection = arg;

	/* A context's children are deleted before it. */
	connection->stored_context = NULL;
	connection_hang_up(connection);
}

Connection *
connection_create(Source *source)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc connection", ALLOCSET_SMALL_SIZES);
	Connection *connection =
		MemoryContextAllocZero(context, sizeof(Connection));

	connection->source = source;
	connection->context = context;
	connection->cells = MemoryContextAlloc(context, sizeof(Cell));
	connection->on_reset.func = hang_up_on_reset;
	connection->on_reset.arg = connection;
	MemoryContextRegisterResetCallback(context, &connection->on_reset);
	return connection;
}

Connection *
connection_open_with(Source *source, const char *variables, bool required)
{
	Connection *connection = connection_create(source);

	if (establish(connection, variables, required))
		return connection;
	connection_close(connection);
	return NULL;
}

Connection *
connection_open(Source *source)
{
	return connection_open_with(source, NULL, true);
}

void
connection_close(Connection *connection)
{
	MemoryContextDelete(connection->context);
}

int
connection_limit_waits(Connection *connection, int timeout_ms)
{
	int before = connection->link.silence_limit_ms;

	connection->link.silence_limit_ms = timeout_ms;
	return before;
}

Source *
connection_source(const Connection *connection)
{
	return connection->source;
}

const char *
connection_cipher(Connection *connection)
{
	return mysql_get_ssl_cipher(connection->link.mysql);
}

/* Whether the socket has bytes to read, or has been closed. */
bool
connection_has_input(const Connection *connection)
{
	struct pollfd socket = {.fd = driver_socket(&connection->link),
							.events = POLLIN};

	return poll(&socket, 1, 0) > 0;
}

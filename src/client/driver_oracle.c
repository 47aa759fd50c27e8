/*
 * driver_oracle.c
 *		The driver for Oracle's libmysqlclient.
 *
 * This library cannot call back while it waits, and has no way to read a dump
 * without blocking.  So a timer looks in on it, and ends a call by shutting
 * down its socket, which is safe in a signal handler.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "utils/timeout.h"

#include "client/driver.h"

#ifndef MARIADB_PACKAGE_VERSION_ID

#include <mysql/client_plugin.h>

/*
 * A blocking call cannot serve a barrier, for which DROP DATABASE waits.  It is
 * given up once it has held one up for this long.
 */
#define BARRIER_PATIENCE_MS 2000

static TimeoutId ticker = MAX_TIMEOUTS; /* registered on first use */
static int open_links;

/* Shared with the signal handler. */
static Link *volatile current_link;
static volatile sig_atomic_t ticks_in_call;
static volatile sig_atomic_t ticks_with_barrier;
static volatile sig_atomic_t call_is_interruptible;

/* The timer's handler: ends the current call if it is to be given up. */
static void
tick(void)
{
	Link *link = current_link;

	if (link == NULL || link->fault != LINK_OK)
		return;
	link->fault = link_check(call_is_interruptible, link->deadline);
	if (link->deadline == 0 && link->silence_limit_ms != 0 &&
		++ticks_in_call * LINK_TICK_MS > link->silence_limit_ms)
		link->fault = LINK_TIMED_OUT;
	ticks_with_barrier = ProcSignalBarrierPending && call_is_interruptible
							 ? ticks_with_barrier + 1
							 : 0;
	if (ticks_with_barrier * LINK_TICK_MS > BARRIER_PATIENCE_MS)
		link->fault = LINK_HELD_UP_BARRIER;
	if (link->fault != LINK_OK && driver_socket(link) != PGINVALID_SOCKET)
		shutdown(driver_socket(link), SHUT_RDWR);
}

void
driver_enter(Link *link)
{
	if (ticker == MAX_TIMEOUTS)
		ticker = RegisterTimeout(USER_TIMEOUT, tick);

	/* The timer runs on between calls, but recovery from any error stops it. */
	if (!get_timeout_active(ticker))
		enable_timeout_every(
			ticker,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LINK_TICK_MS),
			LINK_TICK_MS);
	ticks_in_call = ticks_with_barrier = 0;

	/* Asked now, since interrupts are held while the handler runs. */
	call_is_interruptible = link_is_interruptible(link);
	current_link = link;
}

void
driver_leave(Link *link)
{
	current_link = NULL;
}

static unsigned int
library_sslmode(const SourceSettings *settings, bool use_tls)
{
	if (!use_tls)
		return SSL_MODE_DISABLED;
	if (settings->sslmode == SSLMODE_PREFER)
		return SSL_MODE_PREFERRED;
	if (settings->sslmode == SSLMODE_VERIFY_FULL)
		return SSL_MODE_VERIFY_IDENTITY;
	return settings->sslrootcert ? SSL_MODE_VERIFY_CA : SSL_MODE_REQUIRED;
}

static void
set_tls_options(MYSQL *mysql, const SourceSettings *settings, bool use_tls)
{
	unsigned int mode = library_sslmode(settings, use_tls);
	bool needs_tls = mode >= SSL_MODE_REQUIRED;

	if (use_tls)
	{
		mysql_options(mysql, MYSQL_OPT_SSL_CA, settings->sslrootcert);
		mysql_options(mysql, MYSQL_OPT_SSL_CERT, settings->sslcert);
		mysql_options(mysql, MYSQL_OPT_SSL_KEY, settings->sslkey);
	}
	mysql_options(mysql, MYSQL_OPT_SSL_MODE, &mode);
	mysql_options(mysql, MYSQL_ENABLE_CLEARTEXT_PLUGIN, &needs_tls);
}

/*
 * Plugins that are not built in, such as Kerberos's, would log in with this
 * host's credentials.  From version 9 the native password is a plugin too.
 */
static void
restrict_plugins(MYSQL *mysql)
{
	mysql_client_find_plugin(mysql, "mysql_native_password",
							 MYSQL_CLIENT_AUTHENTICATION_PLUGIN);
	mysql_options(mysql, MYSQL_PLUGIN_DIR, "/dev/null");
}

/*
 * Connects without blocking.  The library does not say whether it waits to read
 * or to write, so each wait is brief.
 */
static bool
connect_in_steps(Link *link, const SourceSettings *settings)
{
	bool is_socket = settings->host[0] == '/';
	enum net_async_status status;

	do
		status = mysql_real_connect_nonblocking(
			link->mysql, is_socket ? "localhost" : settings->host,
			settings->username, settings->password, NULL, settings->port,
			settings->host, 0);
	while (status == NET_ASYNC_NOT_READY &&
		   link_wait(link, driver_socket(link), POLLIN, true));
	return status == NET_ASYNC_COMPLETE;
}

bool
driver_connect(Link *link, const SourceSettings *settings, bool use_tls)
{
	MYSQL *mysql = link->mysql;
	unsigned int signals_to_outlast = PG_UINT32_MAX;
	bool yes = true;

	open_links++;
	mysql_options(mysql, MYSQL_OPT_RETRY_COUNT, &signals_to_outlast);
	mysql_options(mysql, MYSQL_OPT_GET_SERVER_PUBLIC_KEY, &yes);
	set_tls_options(mysql, settings, use_tls);
	restrict_plugins(mysql);
	if (connect_in_steps(link, settings))
		return true;

	if (mysql_errno(mysql) == CR_SSL_CONNECTION_ERROR &&
		!(mysql->server_capabilities & CLIENT_SSL))
		link->fault = LINK_NO_TLS;
	return false;
}

void
driver_close(Link *link)
{
	mysql_close(link->mysql);
	if (--open_links == 0 && ticker != MAX_TIMEOUTS)
		disable_timeout(ticker, false);
}

pgsocket
driver_socket(const Link *link)
{
	const NET *net = &link->mysql->net;

	/* The descriptor is filled in with the buffer, once TCP has connected. */
	return net->vio && net->buff ? net->fd : PGINVALID_SOCKET;
}

bool
driver_start_dump(Link *link, const DumpRequest *request)
{
	MYSQL_RPL dump = {.file_name = request->file,
					  .start_position = request->pos,
					  .server_id = request->server_id,
					  .flags = request->flags};
	int status;

	driver_enter(link);
	status = mysql_binlog_open(link->mysql, &dump);
	driver_leave(link);
	return status == 0;
}

bool
driver_read_packet(Link *link, const uint8 **data, size_t *length)
{
	MYSQL_RPL dump = {0};
	int status;

	driver_enter(link);
	status = mysql_binlog_fetch(link->mysql, &dump);
	driver_leave(link);
	*data = dump.buffer;
	*length = dump.size;
	return status == 0 && link->fault == LINK_OK;
}

Backlog
driver_backlog(const Link *link, size_t last_length)
{
	return BACKLOG_UNKNOWN;
}

#endif

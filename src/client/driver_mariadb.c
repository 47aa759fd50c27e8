/*
 * driver_mariadb.c
 *		The driver for MariaDB Connector/C.
 *
 * The socket is non-blocking, and the library calls us back to wait for it.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "base/reader.h"
#include "client/driver.h"

#ifdef MARIADB_PACKAGE_VERSION_ID

#include <ma_pvio.h>

#define PACKET_HEADER_SIZE 4
#define PACKET_ERROR 0xff
#define PACKET_END 0xfe

/* Login plugins that use the password, and no credentials of this host. */
#define PASSWORD_PLUGINS                                                       \
	"mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec"

/* The callback has no argument of ours, so its state is here. */
static Link *current_link;
static const SourceSettings *wanting_tls; /* until the greeting is seen */

void
driver_enter(Link *link)
{
	current_link = link;
}

void
driver_leave(Link *link)
{
	current_link = NULL;
}

static void
set_tls_options(MYSQL *mysql, const SourceSettings *settings, bool use_tls)
{
	/*
	 * Version 3.3 checks the chain whenever it has a root certificate.  Later
	 * ones check it only together with the host's name.
	 */
	my_bool check_name = use_tls && (settings->sslmode == SSLMODE_VERIFY_FULL ||
									 (settings->sslrootcert != NULL &&
									  mysql_get_client_version() / 100 > 303));
	my_bool enforce = use_tls;

	mysql_optionsv(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &check_name);
	mysql_optionsv(mysql, MYSQL_OPT_SSL_ENFORCE, &enforce);
	mysql_optionsv(mysql, MYSQL_OPT_SSL_CA,
				   use_tls ? settings->sslrootcert : NULL);
	mysql_optionsv(mysql, MYSQL_OPT_SSL_CERT,
				   use_tls ? settings->sslcert : NULL);
	mysql_optionsv(mysql, MYSQL_OPT_SSL_KEY, use_tls ? settings->sslkey : NULL);
}

/* A greeting that is cut short counts as not offering TLS. */
static bool
greeting_offers_tls(Reader *greeting)
{
	/* The protocol's and the server's version, an id, a nonce and a filler. */
	read_u8(greeting);
	while (read_u8(greeting) != '\0')
		;
	read_bytes(greeting, 4 + 8 + 1);
	return (read_u16(greeting) & CLIENT_SSL) != 0;
}

/*
 * Told to enforce TLS, the library still logs in without it if the server does
 * not offer it.  It then even sends caching_sha2_password's password in the
 * clear, as it would inside TLS.  So look at the greeting before the library
 * reads it.
 */
static bool
inspect_greeting(Link *link, pgsocket socket)
{
	uint8 bytes[512];
	Reader greeting;

	for (;;)
	{
		ssize_t length;

		if (!link_wait(link, socket, POLLIN, false))
			return false;
		length = recv(socket, bytes, sizeof(bytes), MSG_PEEK);

		/* The library will meet the same end or error, and report it. */
		if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
			return true;
		greeting = reader_over(bytes, Max(length, 0));
		if (greeting.left > PACKET_HEADER_SIZE &&
			greeting.left >=
				Min(PACKET_HEADER_SIZE + load_le(bytes, 3), sizeof(bytes)))
			break;
		if (!link_wait(link, socket, 0, true))
			return false;
	}

	read_bytes(&greeting, PACKET_HEADER_SIZE);
	greeting.left = Min(greeting.left, load_le(bytes, 3));
	if (bytes[PACKET_HEADER_SIZE] != PACKET_ERROR &&
		!greeting_offers_tls(&greeting))
	{
		if (wanting_tls->sslmode != SSLMODE_PREFER)
		{
			link->fault = LINK_NO_TLS;
			return false;
		}
		set_tls_options(link->mysql, wanting_tls, false);
	}
	wanting_tls = NULL;
	return true;
}

static bool
is_connected(pgsocket socket)
{
	struct sockaddr_storage peer;
	socklen_t size = sizeof(peer);

	return getpeername(socket, (struct sockaddr *) &peer, &size) == 0;
}

/* The library's callback.  It ignores that timeout in favour of the link's. */
static int
io_wait(my_socket socket, my_bool is_read, int timeout)
{
	Link *link = current_link;

	/* TLS reads come here only if the socket does not block. */
	if (link == NULL || !pg_set_noblock(socket) ||
		!link_wait(link, socket, is_read ? POLLIN : POLLOUT, false) ||
		(wanting_tls != NULL && is_connected(socket) &&
		 !inspect_greeting(link, socket)))
	{
		/* Nothing may be sent now, whatever the library makes of this. */
		shutdown(socket, SHUT_RDWR);
		errno = ECONNABORTED;
		return -1;
	}
	return 1;
}

/*
 * Given no root certificate, the library has OpenSSL load all of the system's,
 * only to verify nothing.  That takes several times as long as the login.
 */
static bool
connect_without_system_roots(Link *link, const SourceSettings *settings)
{
	bool is_socket = settings->host[0] == '/';
	const char *variable = getenv("SSL_CERT_FILE");
	char *roots = variable ? pstrdup(variable) : NULL;
	MYSQL *connected;

	setenv("SSL_CERT_FILE", "/dev/null", true);
	driver_enter(link);
	connected = mysql_real_connect(link->mysql,
								   is_socket ? "localhost" : settings->host,
								   settings->username, settings->password, NULL,
								   settings->port, settings->host, 0);
	driver_leave(link);
	if (roots != NULL)
		setenv("SSL_CERT_FILE", roots, true);
	else
		unsetenv("SSL_CERT_FILE");
	return connected != NULL;
}

/* From version 3.4 the library checks no name at these two addresses. */
static bool
skips_name_check(const char *host)
{
	return mysql_get_client_version() / 100 > 303 &&
		   (strcmp(host, "127.0.0.1") == 0 || strcmp(host, "::1") == 0);
}

bool
driver_connect(Link *link, const SourceSettings *settings, bool use_tls)
{
	MYSQL *mysql = link->mysql;
	bool needs_tls = use_tls && settings->sslmode != SSLMODE_PREFER;
	bool connected;

	/* Without a timeout, the library would not call back while it connects. */
	unsigned int any_timeout = 1;

	if (settings->sslmode == SSLMODE_VERIFY_FULL &&
		skips_name_check(settings->host))
	{
		link->fault = LINK_NO_NAME_CHECK;
		return false;
	}

	mysql_optionsv(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &any_timeout);
	mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, io_wait);
	mysql_optionsv(mysql, MARIADB_OPT_RESTRICTED_AUTH,
				   needs_tls ? PASSWORD_PLUGINS ",mysql_clear_password"
							 : PASSWORD_PLUGINS);
	set_tls_options(mysql, settings, use_tls);

	wanting_tls = use_tls ? settings : NULL;
	connected = connect_without_system_roots(link, settings);
	wanting_tls = NULL;
	return connected && pg_set_noblock(driver_socket(link));
}

void
driver_close(Link *link)
{
	mysql_close(link->mysql);
}

pgsocket
driver_socket(const Link *link)
{
	return link->mysql->net.pvio ? mysql_get_socket(link->mysql)
								 : PGINVALID_SOCKET;
}

static char *
put_le(char *to, uint32 value, int size)
{
	for (int i = 0; i < size; i++)
		*to++ = (char) (value >> (8 * i));
	return to;
}

/* The library's own replication calls fail against MySQL 5.7. */
bool
driver_start_dump(Link *link, const DumpRequest *request)
{
	char command[4 + 2 + 4 + BINLOG_NAME_SIZE];
	char *end = command;
	int status;

	end = put_le(end, request->pos, 4);
	end = put_le(end, request->flags, 2);
	end = put_le(end, request->server_id, 4);
	end += strlcpy(end, request->file, BINLOG_NAME_SIZE);

	driver_enter(link);
	status = link->mysql->methods->db_command(
		link->mysql, COM_BINLOG_DUMP, command, end - command, true, NULL);
	driver_leave(link);
	return status == 0;
}

bool
driver_read_packet(Link *link, const uint8 **data, size_t *length)
{
	unsigned long result;

	driver_enter(link);
	result = mysql_net_read_packet(link->mysql);
	driver_leave(link);
	if (result == packet_error || result == 0)
		return false;
	*data = link->mysql->net.read_pos;
	*length = **data == PACKET_END ? 0 : result;
	return true;
}

Backlog
driver_backlog(const Link *link, size_t last_length)
{
	const MARIADB_PVIO *pvio = link->mysql->net.pvio;

	if (pvio->cache != NULL && pvio->cache_pos < pvio->cache + pvio->cache_size)
		return BACKLOG_SOME;

	/*
	 * A short read takes a whole TLS record into the cache.  A long one goes
	 * around the cache, and can leave part of a record in the TLS library.
	 */
	if (pvio->ctls != NULL && last_length >= PVIO_READ_AHEAD_CACHE_MIN_SIZE)
		return BACKLOG_UNKNOWN;
	return BACKLOG_NONE;
}

#endif

/*
 * server.c
 *		From a foreign server and its user mapping to a source.
 *
 * The rules are postgres_fdw's.  The operating system's user that runs
 * PostgreSQL may have ways into MySQL, and files, that a role should not have.
 * So a non-superuser logs in by password alone, and names nothing on this host.
 * As with file_fdw, pg_read_server_files is enough to name a folder.
 */
#include "postgres.h"

#include "catalog/pg_authid_d.h"
#include "catalog/pg_foreign_server.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "catalog/server.h"
#include "common/compat.h"
#include "common/glue.h"

#define DEFAULT_PORT 3306
#define DEFAULT_CONNECT_TIMEOUT 10
#define DEFAULT_READ_TIMEOUT 60
#define DEFAULT_MAX_LOCK_TIME_MS 250
#define MAX_TIMEOUT 86400
#define MAX_HOST_LENGTH 255
#define MAX_CREDENTIAL_LENGTH 4096

#define HOST_CHARACTERS                                                        \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"

/* In the order of SslMode. */
static const char *const sslmodes[] = {"prefer",	"disable",	   "require",
									   "verify-ca", "verify-full", NULL};

static const OptionSpec server_option_specs[] = {
	{"host", OPTION_TEXT, .aliases = (const char *const[]){"hostname", NULL}},
	{"port", OPTION_INTEGER, .maximum = PG_UINT16_MAX},
	{"sslmode", OPTION_CHOICE, .choices = sslmodes,
	 .aliases = (const char *const[]){"ssl_mode", NULL}},
	{"sslrootcert", OPTION_TEXT,
	 .aliases = (const char *const[]){"ssl_ca", NULL}},
	{"sslcert", OPTION_TEXT,
	 .aliases = (const char *const[]){"ssl_cert", NULL}},
	{"sslkey", OPTION_TEXT, .aliases = (const char *const[]){"ssl_key", NULL}},
	{"connect_timeout", OPTION_INTEGER, .maximum = MAX_TIMEOUT},
	{"read_timeout", OPTION_INTEGER, .maximum = MAX_TIMEOUT},
	{"max_lock_time", OPTION_INTEGER,
	 .maximum = MAX_TIMEOUT * INT64CONST(1000)},
	{.name = "server_id", .type = OPTION_TEXT},
	{.name = "directory", .type = OPTION_TEXT},
	{.name = "schema_file", .type = OPTION_TEXT},
	{"lower_case_table_names", OPTION_INTEGER, .maximum = 2},
	{0}};

static const OptionSpec user_mapping_option_specs[] = {
	{"username", OPTION_TEXT, .aliases = (const char *const[]){"user", NULL}},
	{.name = "password", .type = OPTION_TEXT},
	{0}};

/* NULL if the option is missing or empty. */
static const char *
trimmed_option(List *options, const char *name)
{
	const char *value = option_text(options, name);

	if (value != NULL)
		value = trim_spaces(value);
	return value != NULL && value[0] != '\0' ? value : NULL;
}

static void __attribute__((noreturn))
reject_option(const char *name, const char *hint)
{
	/* The value is left out: a URL given as the host may hold a password. */
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\"", name),
			errhint("%s", hint));
}

/* Connector/C would read lists, plugins and further options out of a host. */
static const char *
parse_host(List *options)
{
	const char *host = trimmed_option(options, "host");
	size_t length;
	const char *colon;

	if (host == NULL)
		return option_text(options, "directory") ? NULL : "localhost";
	length = strlen(host);
	if (length > 2 && host[0] == '[' && host[length - 1] == ']')
		host = pnstrdup(host + 1, length - 2);

	colon = strchr(host, ':');
	if (length > MAX_HOST_LENGTH ||
		(host[0] != '/' && (host[strspn(host, HOST_CHARACTERS)] != '\0' ||
							(colon != NULL && !strchr(colon + 1, ':')))))
		reject_option(
			"host",
			"Give one host name or address, or the absolute path of a socket.  The port has an option of its own.");
	return host;
}

static bool
parse_server_id(const char *text, uint32 *id)
{
	char *digits = trim_spaces(text);
	uint64 value = strtou64(digits, NULL, 10);

	*id = (uint32) value;
	return digits[strspn(digits, "0123456789")] == '\0' && value >= 1 &&
		   value <= PG_UINT32_MAX;
}

static void
parse_server_ids(List *options, SourceSettings *settings)
{
	const char *range = option_text(options, "server_id");
	const char *dash;

	if (range == NULL)
		return;
	dash = strchr(range, '-');
	if (!parse_server_id(dash ? pnstrdup(range, dash - range) : range,
						 &settings->first_server_id) ||
		!parse_server_id(dash ? dash + 1 : range, &settings->last_server_id) ||
		settings->first_server_id > settings->last_server_id)
		reject_option(
			"server_id",
			"Give a range such as 5400-5499, of numbers from 1 to 4294967295.");
}

static void
parse_tls(List *options, SourceSettings *settings)
{
	settings->sslmode = option_choice(options, "sslmode", sslmodes);
	settings->sslrootcert = trimmed_option(options, "sslrootcert");
	settings->sslcert = trimmed_option(options, "sslcert");
	settings->sslkey = trimmed_option(options, "sslkey");

	if (settings->sslmode >= SSLMODE_VERIFY_CA && settings->sslrootcert == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			errmsg("sslmode \"%s\" needs the option \"sslrootcert\"",
				   sslmodes[settings->sslmode]),
			errhint(
				"Give the path of the certificate that signed the MySQL server's."));
	if ((settings->sslcert == NULL) != (settings->sslkey == NULL))
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("options \"sslcert\" and \"sslkey\" go together"));
}

static const char *
parse_path(List *options, const char *name)
{
	const char *given = option_text(options, name);
	char *path;

	if (given == NULL)
		return NULL;
	path = trim_spaces(given);
	if (!is_absolute_path(path) || strlen(path) >= MAXPGPATH)
		reject_option(name, "Give an absolute path on PostgreSQL's host.");
	canonicalize_path(path);
	return path;
}

static void
require_option(List *options, const char *name, const char *needed)
{
	if (option_text(options, name) != NULL &&
		trimmed_option(options, needed) == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
			errmsg("option \"%s\" needs the option \"%s\" here", name, needed),
			errhint("Add that one, or leave this one out."));
}

static void
parse_folder(List *options, SourceSettings *settings)
{
	settings->directory = parse_path(options, "directory");
	settings->schema_file = parse_path(options, "schema_file");
	settings->lower_case_table_names =
		option_integer(options, "lower_case_table_names", 0) != 0;

	require_option(options, "schema_file", "directory");
	require_option(options, "lower_case_table_names", "directory");

	/* With a folder, the host has no default. */
	if (settings->directory != NULL)
		require_option(options, "port", "host");
}

static SourceSettings
parse_server_options(List *given)
{
	const OptionSpec *const specs[] = {server_option_specs, NULL};
	List *options = options_check(given, specs);
	SourceSettings settings = {
		.host = parse_host(options),
		.port = (int) option_integer(options, "port", DEFAULT_PORT),
		.connect_timeout_ms =
			1000 * (int) option_integer(options, "connect_timeout",
										DEFAULT_CONNECT_TIMEOUT),
		.read_timeout_ms = 1000 * (int) option_integer(options, "read_timeout",
													   DEFAULT_READ_TIMEOUT),
		.max_lock_time_ms = (int) option_integer(options, "max_lock_time",
												 DEFAULT_MAX_LOCK_TIME_MS)};

	if (settings.port == 0)
		reject_option("port", "Give a whole number from 1 to 65535.");
	parse_tls(options, &settings);
	parse_folder(options, &settings);
	parse_server_ids(options, &settings);
	return settings;
}

static void
refuse_socket(const SourceSettings *settings)
{
	if (settings->host != NULL && settings->host[0] == '/')
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only superusers may connect to MySQL through a socket"),
				errhint("Set the option \"host\" to a name or an address."));
}

static void
refuse_files(const SourceSettings *settings)
{
	if (settings->sslrootcert != NULL || settings->sslcert != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"only superusers may set the options \"sslrootcert\", \"sslcert\" and \"sslkey\""),
			errhint(
				"Have a superuser create the server, and grant USAGE on it."));
}

static void
check_may_name_folder(const SourceSettings *settings)
{
	if (settings->directory != NULL &&
		!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set the option \"directory\""),
			errdetail(
				"Only roles with privileges of the \"pg_read_server_files\" role may set it, or alter the options of a server that has it."),
			errhint(
				"Have such a role create the server, and grant USAGE on it."));
}

static List *
check_mapping_options(List *options)
{
	const OptionSpec *const specs[] = {user_mapping_option_specs, NULL};

	options = options_check(options, specs);
	for (const OptionSpec *spec = specs[0]; spec->name != NULL; spec++)
	{
		const char *value = option_text(options, spec->name);

		if (value != NULL && strlen(value) > MAX_CREDENTIAL_LENGTH)
			reject_option(spec->name, psprintf("It may have at most %d bytes.",
											   MAX_CREDENTIAL_LENGTH));
	}
	return options;
}

/* A statement that fails is logged, and these may have a password in them. */
static void
hide_statement(void *unused)
{
	errhidestmt(true);
}

void
server_options_validate(List *options)
{
	ErrorContextCallback callback = {error_context_stack, hide_statement, NULL};
	SourceSettings settings;

	error_context_stack = &callback;
	settings = parse_server_options(options);
	check_may_name_folder(&settings);
	if (!superuser())
	{
		refuse_socket(&settings);
		refuse_files(&settings);
	}
	error_context_stack = callback.previous;
}

void
user_mapping_options_validate(List *options)
{
	ErrorContextCallback callback = {error_context_stack, hide_statement, NULL};

	error_context_stack = &callback;
	check_mapping_options(options);
	error_context_stack = callback.previous;
}

static void
check_server_usable(const ForeignServer *server, Oid user)
{
	ForeignDataWrapper *wrapper = GetForeignDataWrapper(server->fdwid);
	AclResult access;

	if (strcmp(wrapper->fdwname, "mysql_cdc") != 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" belongs to foreign-data wrapper \"%s\"",
					   server->servername, wrapper->fdwname),
				errhint("Create one with FOREIGN DATA WRAPPER mysql_cdc."));

	access = pg_foreign_server_aclcheck(server->serverid, user, ACL_USAGE);
	if (access != ACLCHECK_OK)
		aclcheck_error(access, OBJECT_FOREIGN_SERVER, server->servername);
}

/* Always sets both, or the client library would take the environment's. */
static void
read_credentials(const ForeignServer *server, Oid user,
				 SourceSettings *settings)
{
	List *options =
		check_mapping_options(GetUserMapping(user, server->serverid)->options);
	const char *username = trimmed_option(options, "username");
	const char *password = option_text(options, "password");

	if (username == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("the user mapping for server \"%s\" has no username",
					   server->servername),
				errhint("Add that option with ALTER USER MAPPING."));
	settings->username = to_utf8(username);
	settings->password = password ? to_utf8(password) : "";
}

bool
server_is_folder(Oid server)
{
	return parse_server_options(GetForeignServer(server)->options).host == NULL;
}

Source *
source_for_table(Oid server_oid, Oid user)
{
	ForeignServer *server = GetForeignServer(server_oid);
	SourceSettings settings;

	settings = parse_server_options(server->options);
	settings.name = server->servername;
	if (settings.host == NULL)
		return source_create(&settings);
	read_credentials(server, user, &settings);

	settings.password_required = !superuser_arg(user);
	if (settings.password_required)
		refuse_socket(&settings);
	if (settings.password_required && settings.password[0] == '\0')
		ereport(
			ERROR, errcode(ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED),
			errmsg("password is required"),
			errdetail(
				"Non-superusers must provide a password in the user mapping."));
	return source_create(&settings);
}

Source *
source_for_server(const char *server_name, Oid user)
{
	ForeignServer *server = GetForeignServerByName(server_name, false);

	check_server_usable(server, user);
	return source_for_table(server->serverid, user);
}

/*
 * replica.c
 *		Whether a replica can be read in place of its source.
 *
 * A chunk from a replica has the source's watermarks.  The low one holds once
 * the replica has committed all before it, which its GTIDs show, or else the
 * position that it has executed; both move only after a commit.  The high one
 * is the end of the source's log, since a replica gets only what is logged.
 *
 * That takes a server which replicates from the source itself and from no
 * other, and applies all that it gets.  One further down a chain will not do:
 * we could not see what the servers in between leave out.
 */
#include "postgres.h"

#include "base/gtid.h"
#include "catalog/access.h"
#include "common/compat.h"
#include "common/glue.h"
#include "snapshot/replica.h"

#define ACCESS_DENIED 1227

typedef struct Field
{
	const char *name;
	const char *value;
} Field;

/* The row of SHOW REPLICA STATUS. */
typedef struct Channel
{
	Source *replica;
	Source *source;
	List *fields;
} Channel;

/* MySQL 8.0.22 has renamed the fields.  One that is missing gives "". */
static const char *
field(const Channel *channel, const char *name, const char *old_name)
{
	foreach_ptr(Field, field, channel->fields)
	{
		if (pg_strcasecmp(field->name, name) == 0 ||
			pg_strcasecmp(field->name, old_name) == 0)
			return field->value;
	}
	return "";
}

static void
reject(const Channel *channel, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot copy from server \"%s\" in place of server \"%s\"",
			   source_name(channel->replica), source_name(channel->source)),
		errdetail_internal("%s", detail),
		errhint(
			"Set the subscription's option copy_server to an exact and direct replica of the source, or to null."));
}

static void
read_channel(Channel *channel)
{
	Connection *connection = source_connection(channel->replica);
	const ServerInfo *info = source_info(channel->replica);
	int error = connection_try_query(
		connection, info->is_mariadb		 ? "SHOW ALL SLAVES STATUS"
					: info->version >= 80022 ? "SHOW REPLICA STATUS"
											 : "SHOW SLAVE STATUS");
	const Cell *row;
	int count = 0;

	if (error == ACCESS_DENIED && info->is_mariadb)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("server \"%s\" does not show the state of its replication",
				   source_name(channel->replica)),
			errhint(
				"On that server, run GRANT SLAVE MONITOR ON *.* TO the account of the user mapping."));
	if (error != 0)
		connection_raise(connection);
	for (; (row = connection_fetch(connection, 1)) != NULL; count++)
	{
		const char *name;

		for (int i = 0; (name = connection_column_name(connection, i)); i++)
		{
			Field *field = palloc(sizeof(Field));

			*field = (Field){pstrdup(name), cell_to_string(&row[i])};
			channel->fields = lappend(channel->fields, field);
		}
	}
	if (count != 1)
		reject(channel, count == 0 ? "It is not a replica."
								   : "It replicates from several servers.");
}

/* False if it has not connected yet, and so does not know its source. */
static bool
check_upstream(const Channel *channel)
{
	const ServerInfo *source = source_info(channel->source);
	const char *theirs =
		source->is_mariadb
			? field(channel, "Source_Server_Id", "Master_Server_Id")
			: field(channel, "Source_UUID", "Master_UUID");
	const char *ours = source->is_mariadb ? psprintf("%u", source->server_id)
										  : source->identity;

	if (source_info(channel->replica)->is_mariadb != source->is_mariadb)
		reject(channel, "One is MySQL, and the other MariaDB.");
	if (theirs[0] == '\0' || strcmp(theirs, "0") == 0)
		return false;
	if (strcmp(theirs, ours) != 0)
		reject(channel, psprintf("It replicates from %s, and the source is %s.",
								 printable(theirs), ours));
	return true;
}

/* Managed services keep some of their own tables from being replicated. */
bool
replica_may_ignore(const char *database)
{
	return strcmp(database, "mysql") == 0 ||
		   strcmp(database, "innodb_memcache") == 0;
}

static bool
is_filter(const Field *field)
{
	char *rest;

	if (pg_strncasecmp(field->name, "Replicate_", strlen("Replicate_")) != 0)
		return false;
	if (strstr(field->name, "Ignore_Table") == NULL)
		return field->value[0] != '\0';
	for (char *entry = strtok_r(pstrdup(field->value), ",", &rest);
		 entry != NULL; entry = strtok_r(NULL, ",", &rest))
	{
		if (!replica_may_ignore(pnstrdup(entry, strcspn(entry, "."))))
			return true;
	}
	return false;
}

static void
check_applies_all(const Channel *channel)
{
	Connection *connection = source_connection(channel->replica);
	const Cell *row;
	const char *skipped = NULL;

	foreach_ptr(Field, field, channel->fields)
	{
		if (is_filter(field))
			reject(channel,
				   psprintf("It filters what it replicates: its %s is \"%s\".",
							printable(field->name), printable(field->value)));
	}
	connection_query(
		connection,
		"SHOW GLOBAL VARIABLES WHERE Variable_name IN ('slave_skip_errors', "
		"'replica_skip_errors', 'replicate_events_marked_for_skip') "
		"AND Value NOT IN ('', 'OFF', 'REPLICATE')");
	while ((row = connection_fetch(connection, 1)) != NULL)
		skipped = printable(cell_to_string(row));
	if (skipped != NULL)
		reject(channel,
			   psprintf("Its setting %s lets it leave out changes.", skipped));
}

static const char *
global_variable(Source *server, const char *name)
{
	const char *value = connection_value(source_connection(server),
										 psprintf("SELECT @@global.%s", name));

	return value ? value : "";
}

static GtidSet *
parse_gtids(const Channel *channel, const char *text)
{
	Failure failure;
	GtidSet *set = gtid_set_parse(context_arena(CurrentMemoryContext),
								  source_info(channel->source)->is_mariadb,
								  text, &failure);

	if (set == NULL)
		raise_failure(&failure);
	return set;
}

/*
 * Rejects a replica that has logged writes of its own.  If it was the primary
 * once, the source has them too.  Both lists are of entries between commas, one
 * for each server that has written.
 */
static void
check_no_own_writes(const Channel *channel)
{
	const ServerInfo *info = source_info(channel->replica);
	const char *variable =
		info->is_mariadb ? "gtid_binlog_state" : "gtid_executed";
	const char *mark =
		info->is_mariadb ? psprintf("-%u-", info->server_id) : info->identity;
	char *entries = pstrdup(global_variable(channel->replica, variable));
	char *rest;

	for (char *entry = strtok_r(entries, ",\n", &rest); entry != NULL;
		 entry = strtok_r(NULL, ",\n", &rest))
	{
		const char *known;

		if (strstr(entry, mark) == NULL)
			continue;
		known = global_variable(channel->source, variable);
		if (info->is_mariadb ? strstr(psprintf(",%s,", known),
									  psprintf(",%s,", entry)) == NULL
							 : !gtid_set_is_subset(parse_gtids(channel, entry),
												   parse_gtids(channel, known)))
			reject(
				channel,
				psprintf(
					"It has transactions of its own, which the source lacks: %s.",
					printable(entry)));
	}
}

/*
 * MariaDB's executed position can be ahead of another domain's transactions, so
 * there only GTIDs count.
 */
static bool
has_applied(const Channel *channel, const SourceOffset *since)
{
	const ServerInfo *info = source_info(channel->replica);
	Position executed = {.pos = text_int64(field(channel, "Exec_Source_Log_Pos",
												 "Exec_Master_Log_Pos"))};

	if (info->has_gtids && source_info(channel->source)->has_gtids &&
		since->gtid_set != NULL)
	{
		GtidSet *applied = parse_gtids(
			channel, global_variable(channel->replica, info->is_mariadb
														   ? "gtid_slave_pos"
														   : "gtid_executed"));

		return gtid_set_is_subset(parse_gtids(channel, since->gtid_set),
								  applied);
	}
	strlcpy(executed.file,
			field(channel, "Relay_Source_Log_File", "Relay_Master_Log_File"),
			BINLOG_NAME_SIZE);
	return !info->is_mariadb && executed.file[0] != '\0' &&
		   position_compare(&executed, &since->position) >= 0;
}

/* Returns whether the replica is connected to its source. */
static bool
check_channel(Channel *channel)
{
	bool is_known;

	read_channel(channel);
	is_known = check_upstream(channel);
	check_applies_all(channel);
	check_no_own_writes(channel);

	/* One that is not connected may have been pointed at another server. */
	return is_known &&
		   strcmp(field(channel, "Replica_IO_Running", "Slave_IO_Running"),
				  "Yes") == 0;
}

void
replica_check(Source *replica, Source *source)
{
	check_channel(&(Channel){replica, source, NIL});
}

const char *
replica_obstacle(Source *replica, Source *source, const SourceOffset *since)
{
	Channel channel = {replica, source, NIL};
	const char *cause = "it is behind";

	if (!check_channel(&channel))
		cause = "it is not connected to its source";
	else if (has_applied(&channel, since))
		return NULL;
	else if (strcmp(field(&channel, "Replica_SQL_Running", "Slave_SQL_Running"),
					"Yes") != 0)
		cause = "its replication is stopped";
	return psprintf(
		"the copy waits for server \"%s\" to apply the log up to %s: %s",
		source_name(replica), position_label(&since->position), cause);
}

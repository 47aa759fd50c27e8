/*
 * gtid_text.c
 *		GTID sets to and from the text of a server or a user.
 */
#include "postgres.h"

#include "common/glue.h"
#include "logread/gtid_text.h"

GtidSet *
gtids_from_text(Source *source, const char *gtid_set)
{
	bool is_mariadb = source_info(source)->is_mariadb;
	Failure failure;
	GtidSet *set = gtid_set_parse(context_arena(CurrentMemoryContext),
								  is_mariadb, gtid_set, &failure);

	if (set == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid GTID set for server \"%s\": %s",
					   source_name(source), printable(failure.message)),
				errhint("Write it as the server prints @@global.%s.",
						is_mariadb ? "gtid_binlog_pos" : "gtid_executed"));
	return set;
}

char *
gtids_to_text(const GtidSet *set)
{
	return gtid_set_print(context_arena(CurrentMemoryContext), set);
}

GtidSet *
gtids_of_variable(Source *source, const char *variable)
{
	char *value = connection_value(source_connection(source),
								   psprintf("SELECT @@global.%s", variable));

	return gtids_from_text(source, value ? value : "");
}

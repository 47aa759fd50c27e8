/*
 * collation.c
 *		The collations that a server has.
 */
#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "value/known_collations.h"

/* From this version on, MariaDB lists some ids only in another table. */
#define MARIADB_SHARED_COLLATIONS 101001

typedef struct ServerCollations
{
	struct ServerCollations *next;
	char *identity;
	int version;
	List *collations;
} ServerCollations;

static ServerCollations *known_servers;

/* Older servers say "utf8" for utf8mb3. */
static char *
modern_name(const Cell *cell)
{
	char *name = cell_to_string(cell);

	if (strcmp(name, "utf8") == 0 || strncmp(name, "utf8_", 5) == 0)
		return psprintf("utf8mb3%s", name + 4);
	return name;
}

static List *
fetch_collations(Source *source)
{
	const ServerInfo *info = source_info(source);
	bool shared =
		info->is_mariadb && info->version >= MARIADB_SHARED_COLLATIONS;
	Connection *connection = connection_open(source);
	List *collations = NIL;
	const Cell *row;

	connection_query(
		connection,
		psprintf("SELECT id, %s, character_set_name, maxlen, is_default = 'Yes'"
				 " FROM information_schema.%s"
				 " JOIN information_schema.character_sets"
				 " USING (character_set_name)",
				 shared ? "full_collation_name" : "collation_name",
				 shared ? "collation_character_set_applicability"
						: "collations"));
	while ((row = connection_fetch(connection, 5)) != NULL)
	{
		Collation *collation = palloc(sizeof(Collation));

		collation->id = (uint32) cell_to_uint64(&row[0]);
		collation->name = modern_name(&row[1]);
		collation->charset = modern_name(&row[2]);
		collation->max_bytes = (int) cell_to_uint64(&row[3]);
		collation->is_default = cell_to_uint64(&row[4]) != 0;
		collations = lappend(collations, collation);
	}
	connection_close(connection);
	return collations;
}

static List *
server_collations(Source *source)
{
	const ServerInfo *info = source_info(source);
	ServerCollations *server;
	MemoryContext context;
	MemoryContext caller;

	for (server = known_servers; server != NULL; server = server->next)
		if (server->version == info->version &&
			strcmp(server->identity, info->identity) == 0)
			return server->collations;

	/* Move it to the long-lived context only when nothing can fail any more. */
	context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc collations", ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(context);
	server = palloc(sizeof(ServerCollations));
	server->identity = pstrdup(info->identity);
	server->version = info->version;
	server->collations = source_has_server(source) ? fetch_collations(source)
												   : known_collations(info);
	MemoryContextSwitchTo(caller);

	MemoryContextSetParent(context, TopMemoryContext);
	server->next = known_servers;
	known_servers = server;
	return server->collations;
}

const Collation *
collation_by_id(Source *source, uint32 id)
{
	foreach_ptr(Collation, collation, server_collations(source))
	{
		if (collation->id == id)
			return collation;
	}
	return NULL;
}

const Collation *
default_collation(Source *source, const char *charset)
{
	foreach_ptr(Collation, collation, server_collations(source))
	{
		if (collation->is_default &&
			pg_strcasecmp(collation->charset, charset) == 0)
			return collation;
	}
	return NULL;
}

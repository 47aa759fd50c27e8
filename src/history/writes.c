/*
 * writes.c
 *		Which tables a write can have changed, when the log lacks its rows.
 *
 * A statement's text does not tell.  It can write any table through triggers,
 * functions and views, and our account may not even see the triggers.
 */
#include "postgres.h"

#include "common/compat.h"
#include "history/history.h"

List *
statement_databases(const LoggedStatement *logged)
{
	const char *name = logged->databases;
	List *names = NIL;

	for (int i = 0; i < logged->ndatabases; i++, name += strlen(name) + 1)
	{
		if (name[0] == '\0')
			return NIL;
		names = lappend(names, pstrdup(name));
	}
	return names;
}

bool
statement_may_write(const StatementOutcome *outcome, const Patterns *tables)
{
	foreach_ptr(char, database, outcome->written_databases)
	{
		if (patterns_match_database(tables, database))
			return true;
	}
	return outcome->effect == EFFECT_WRITE && outcome->written_databases == NIL;
}

bool
statement_may_write_table(const StatementOutcome *outcome, TableName name)
{
	/* Whether letter case counts depends on the server, so assume not. */
	foreach_ptr(char, database, outcome->written_databases)
	{
		if (name_equal(database, name.database))
			return true;
	}
	return outcome->effect == EFFECT_WRITE && outcome->written_databases == NIL;
}

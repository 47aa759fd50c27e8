/*
 * script.c
 *		Collecting MySQL statements, and framing them as a transaction.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/spool.h"
#include "common/table_hash.h"
#include "script/script.h"

/* Zero dates and an id of 0 must be stored as they are. */
#define SQL_MODE "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES"

static const char *const session_variables[] = {"sql_mode",
												"time_zone",
												"foreign_key_checks",
												"sql_safe_updates",
												"character_set_client",
												"character_set_results",
												"collation_connection"};

struct Script
{
	MemoryContext context;
	bool is_strict;
	int foreign_key_checks; /* -1 until they are set */
	List *before;
	List *after;
	Spool *body; /* each statement's length, and then its text */
	StringInfoData statement;
};

Script *
script_create(bool is_strict)
{
	Script *script = palloc0(sizeof(Script));

	script->context = CurrentMemoryContext;
	script->is_strict = is_strict;
	script->foreign_key_checks = -1;
	script->body = spool_create();
	initStringInfo(&script->statement);
	return script;
}

void
script_add(Script *script, const char *statement)
{
	size_t length = strlen(statement);

	spool_append(script->body, &length, sizeof(length));
	spool_append(script->body, statement, length);
}

static void
keep(Script *script, List **list, const char *statement)
{
	MemoryContext old = MemoryContextSwitchTo(script->context);

	*list = lappend(*list, pstrdup(statement));
	MemoryContextSwitchTo(old);
}

void
script_add_before(Script *script, const char *statement)
{
	keep(script, &script->before, statement);
}

void
script_add_after(Script *script, const char *statement)
{
	keep(script, &script->after, statement);
}

void
script_use_foreign_keys(Script *script, bool use)
{
	const char *statement =
		use ? "SET foreign_key_checks = 1" : "SET foreign_key_checks = 0";

	if (script->foreign_key_checks < 0)
		script_add_before(script, statement);
	else if (script->foreign_key_checks != use)
		script_add(script, statement);
	script->foreign_key_checks = use;
}

static StringInfo
begin_statement(Script *script, const char *verb, const TableDef *table)
{
	resetStringInfo(&script->statement);
	appendStringInfoString(&script->statement, verb);
	append_table_name(&script->statement, table->name);
	return &script->statement;
}

static void
end_statement(Script *script, const char *row)
{
	appendStringInfoString(&script->statement, " WHERE ");
	appendStringInfoString(&script->statement, row);
	script_add(script, script->statement.data);
}

static inline bool
is_written(const TableDef *table, const char *const *values, int i)
{
	return values[i] != NULL && !table->columns[i].generated;
}

void
script_insert(Script *script, const TableDef *table, const char *const *values)
{
	StringInfo sql = begin_statement(script, "INSERT INTO ", table);

	for (int pass = 0; pass < 2; pass++)
	{
		const char *separator = "";

		appendStringInfoString(sql, pass == 0 ? " (" : " VALUES (");
		for (int i = 0; i < table->ncolumns; i++)
		{
			if (!is_written(table, values, i))
				continue;
			appendStringInfoString(sql, separator);
			if (pass == 0)
				append_mysql_identifier(sql, table->columns[i].name);
			else
				appendStringInfoString(sql, values[i]);
			separator = ", ";
		}
		appendStringInfoChar(sql, ')');
	}
	script_add(script, sql->data);
}

void
script_update(Script *script, const TableDef *table, const char *const *values,
			  const char *row)
{
	StringInfo sql = begin_statement(script, "UPDATE ", table);
	const char *separator = " SET ";
	bool changes = false;

	for (int i = 0; i < table->ncolumns; i++)
	{
		bool written = is_written(table, values, i);

		if (!written && !table->columns[i].on_update_now)
			continue;
		appendStringInfoString(sql, separator);
		append_mysql_identifier(sql, table->columns[i].name);
		appendStringInfoString(sql, " = ");
		if (written)
			appendStringInfoString(sql, values[i]);
		else
			append_mysql_identifier(sql, table->columns[i].name);
		separator = ", ";
		changes |= written;
	}
	if (changes)
		end_statement(script, row);
}

void
script_delete(Script *script, const TableDef *table, const char *row)
{
	begin_statement(script, "DELETE FROM ", table);
	end_statement(script, row);
}

void
append_row_condition(StringInfo sql, const TableDef *table,
					 const char *const *identity, bool is_key)
{
	const char *separator = "";

	for (int i = 0; i < table->ncolumns; i++)
	{
		if (identity[i] == NULL)
			continue;
		appendStringInfoString(sql, separator);
		append_match(sql, &table->columns[i], identity[i], !is_key);
		separator = " AND ";
	}
	if (!is_key)
		appendStringInfoString(sql, separator[0] ? " LIMIT 1" : "TRUE LIMIT 1");
}

static void
put_bytes(Script *script, ReturnSetInfo *result, const char *utf8,
		  size_t length)
{
	StringInfo row = &script->statement;
	const char *converted = GetDatabaseEncoding() == PG_UTF8
								? utf8
								: pg_any_to_server(utf8, (int) length, PG_UTF8);
	bool isnull = false;
	Datum value;

	resetStringInfo(row);
	appendStringInfoSpaces(row, VARHDRSZ);
	appendBinaryStringInfo(
		row, converted, (int) (converted == utf8 ? length : strlen(converted)));
	appendStringInfoChar(row, ';');
	SET_VARSIZE(row->data, row->len);
	value = PointerGetDatum(row->data);
	tuplestore_putvalues(result->setResult, result->setDesc, &value, &isnull);
	if (converted != utf8)
		pfree(unconstify(char *, converted));
}

static void
put(Script *script, ReturnSetInfo *result, const char *statement)
{
	put_bytes(script, result, statement, strlen(statement));
}

static char *
copy_variables(bool save)
{
	StringInfo sql = makeStringInfo();

	for (size_t i = 0; i < lengthof(session_variables); i++)
		appendStringInfo(sql, save ? "%s @old_%s = @@%s" : "%s %s = @old_%s",
						 i == 0 ? "SET" : ",", session_variables[i],
						 session_variables[i]);
	return sql->data;
}

void
script_return(Script *script, ReturnSetInfo *result)
{
	uint64 size = spool_size(script->body);
	size_t length;

	if (size == 0 && script->after == NIL)
		return;
	put(script, result, copy_variables(true));
	put(script, result, "SET NAMES utf8mb4");
	put(script, result,
		psprintf("SET sql_mode = '%s" SQL_MODE
				 "', time_zone = '+00:00', sql_safe_updates = 0",
				 script->is_strict ? "STRICT_ALL_TABLES," : ""));
	foreach_ptr(char, statement, script->before)
		put(script, result, statement);
	put(script, result, "START TRANSACTION");
	for (uint64 at = 0; at < size; at += sizeof(length) + length)
	{
		CHECK_FOR_INTERRUPTS();
		memcpy(&length, spool_read(script->body, at, sizeof(length)),
			   sizeof(length));
		put_bytes(script, result,
				  (const char *) spool_read(script->body, at + sizeof(length),
											length),
				  length);
	}
	put(script, result, "COMMIT");
	foreach_ptr(char, statement, script->after)
		put(script, result, statement);
	put(script, result, copy_variables(false));
}

void
warn_if_irrevocable(const TableDef *table)
{
	if (survives_rollback(table))
		ereport(
			WARNING,
			errmsg(
				"the statements on %s cannot be rolled back, since its engine is %s",
				table_name_label(table->name), printable(table->engine)));
}

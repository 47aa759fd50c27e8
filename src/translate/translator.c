/*
 * translator.c
 *		The translator's small steps: refusals, and building SQL.
 *
 * A translation may repeat an operand, so nesting can double its size at each
 * level.  All memory is therefore counted against one limit.
 */
#include "translate/translator.h"

#include <stdarg.h>
#include <stdio.h>

SqlValue
refuse(Translator *t, const char *format, ...)
{
	va_list arguments;

	if (!t->failed)
	{
		t->failure->kind = FAILURE_UNSUPPORTED;
		va_start(arguments, format);
		(void) vsnprintf(t->failure->message, sizeof(t->failure->message),
						 format, arguments);
		va_end(arguments);
	}
	t->failed = true;
	return (SqlValue){.sql = ""};
}

void *
translator_alloc(Translator *t, size_t size)
{
	t->bytes += size;
	if (t->bytes > TRANSLATION_MAX_BYTES)
		refuse(t, "its translation would be too large");
	return arena_alloc(t->context->ddl.arena, size);
}

const char *
sql_format(Translator *t, const char *format, ...)
{
	va_list arguments;
	size_t size;
	char *sql;

	if (t->failed)
		return "";
	va_start(arguments, format);
	size = (size_t) vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);
	sql = translator_alloc(t, size);
	va_start(arguments, format);
	(void) vsnprintf(sql, size, format, arguments);
	va_end(arguments);
	return sql;
}

void
sql_append(Translator *t, SqlList *list, const char *item)
{
	list->items = arena_extend(t->context->ddl.arena, list->items, list->count,
							   sizeof(char *));
	list->items[list->count++] = item;
}

const char *
sql_join(Translator *t, SqlList list, const char *separator)
{
	size_t size = 1;
	char *sql;
	char *out;

	for (int i = 0; i < list.count && size <= TRANSLATION_MAX_BYTES; i++)
		size += strlen(list.items[i]) + strlen(separator);
	out = sql = translator_alloc(t, t->failed ? 1 : size);
	for (int i = 0; i < list.count && !t->failed; i++)
		out = stpcpy(stpcpy(out, i > 0 ? separator : ""), list.items[i]);
	return sql;
}

const char *
sql_join_values(Translator *t, const SqlValue *values, int count,
				const char *separator)
{
	SqlList list = {0};

	for (int i = 0; i < count; i++)
		sql_append(t, &list, values[i].sql);
	return sql_join(t, list, separator);
}

/* It means the same whatever standard_conforming_strings is. */
const char *
sql_string(Translator *t, Bytes text)
{
	char *sql = translator_alloc(t, 2 * text.length + sizeof("E''"));
	char *out = sql;

	if (memchr(text.data, '\0', text.length) != NULL)
		refuse(t, "a string holds a NUL");
	if (memchr(text.data, '\\', text.length) != NULL)
		*out++ = 'E';
	*out++ = '\'';
	for (size_t i = 0; i < text.length; i++)
	{
		if (text.data[i] == '\'' || text.data[i] == '\\')
			*out++ = text.data[i];
		*out++ = text.data[i];
	}
	*out = '\'';
	return sql;
}

const char *
need_helper(Translator *t, HelperKind kind, const char *collation)
{
	const char *name;

	need_traits(t, collation);
	if (t->failed)
		return "";
	name = t->context->helper(t->context->arg, kind, collation);
	return name != NULL
			   ? name
			   : refuse(t, "collation %s has no counterpart here", collation)
					 .sql;
}

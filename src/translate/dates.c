/*
 * dates.c
 *		Functions on dates and times.
 *
 * Both sides read the current time, and a TIMESTAMP, in the session's zone.
 */
#include <math.h>

#include "base/array.h"
#include "translate/translator.h"

#define MAX_DAYS 3652424.0
#define MAX_FRACTION_DIGITS 6

typedef struct Unit
{
	const char *name;
	const char *interval;
	int seconds; /* 0 for those that are counted in months */
	int months;
} Unit;

static const Unit units[] = {
	{"second", "1 second", 1, 0},  {"minute", "1 minute", 60, 0},
	{"hour", "1 hour", 3600, 0},   {"day", "1 day", 86400, 0},
	{"week", "7 days", 604800, 0}, {"month", "1 month", 0, 1},
	{"quarter", "3 months", 0, 3}, {"year", "1 year", 0, 12}};

static const Unit *
find_unit(Translator *t, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (same_string(units[i].name, name))
			return &units[i];
	refuse(t, "the unit %s has no translation", name ? name : "");
	return units;
}

static const char *
as_timestamp(Translator *t, SqlValue value)
{
	value = as_moment(t, value);
	return value.kind == VALUE_DATE ? sql_format(t, "%s::timestamp", value.sql)
									: value.sql;
}

static SqlValue
moment_value(const char *sql, bool is_date, int scale)
{
	return (SqlValue){.sql = sql,
					  .kind = is_date ? VALUE_DATE : VALUE_DATETIME,
					  .scale = is_date ? 0 : scale};
}

/* MySQL rounds a fraction that is too long, and MariaDB cuts it off. */
SqlValue
cast_to_moment(Translator *t, SqlValue value, bool to_date, int scale)
{
	const char *sql = as_timestamp(t, value);
	bool is_too_fine = as_moment(t, value).scale > scale;

	if (to_date)
		sql = sql_format(t, "%s::date", sql);
	else if (is_too_fine && scale > 0)
		return refuse(t, "it shortens the fraction of a second");
	else if (is_too_fine)
		sql = sql_format(t, "date_trunc('second', %s%s)", sql,
						 t->context->ddl.mariadb ? "" : " + interval '0.5 s'");
	return moment_value(sql, to_date, scale);
}

static SqlValue
translate_now(Translator *t, const Call *call)
{
	int scale = 0;

	if (call->count > 0 && (!constant_integer(call->arguments[0], &scale) ||
							scale < 0 || scale > MAX_FRACTION_DIGITS))
		return refuse(t, "the digits of the current time are not a number");
	if (call->function->most == 0)
		return moment_value(sql_format(t, "%s::date", call->function->sql),
							true, 0);
	return moment_value(sql_format(t, "date_bin('%.*f s', %s, '2000-01-01')",
								   scale, pow(10, -scale), call->function->sql),
						false, scale);
}

static SqlValue
translate_field(Translator *t, const Call *call)
{
	const char *field = call->function->sql;
	const char *moment = as_timestamp(t, call->arguments[0]);

	if (field == NULL)
		field = find_unit(t, call->term->word)->name;
	if (strcmp(field, "week") == 0)
		return refuse(t, "the two sides number weeks in other ways");
	return integer_value(sql_format(t, "(floor(extract(%s FROM %s))::int%s)",
									field, moment,
									strcmp(field, "dow") == 0	   ? " + 1"
									: strcmp(field, "isodow") == 0 ? " - 1"
																   : ""),
						 9999, true);
}

/* The servers print DATEDIFF() as the difference of two of these. */
static SqlValue
translate_to_days(Translator *t, const Call *call)
{
	return integer_value(sql_format(t, "(%s::date - '0001-01-01'::date + 366)",
									as_moment(t, call->arguments[0]).sql),
						 MAX_DAYS, true);
}

static SqlValue
translate_last_day(Translator *t, const Call *call)
{
	return moment_value(
		sql_format(
			t, "(date_trunc('month', %s) + interval '1 month -1 day')::date",
			as_timestamp(t, call->arguments[0])),
		true, 0);
}

/* A result past the year 9999 is NULL. */
static SqlValue
translate_interval(Translator *t, const Call *call)
{
	SqlValue start = as_moment(t, call->arguments[0]);
	SqlValue amount = as_number(t, call->arguments[1]);
	const Unit *unit = find_unit(t, call->term->word);
	bool is_date = start.kind == VALUE_DATE && unit->seconds % 86400 == 0;
	const char *sum;

	if (amount.kind != VALUE_INTEGER || call->arguments[0].kind == VALUE_TEXT ||
		call->arguments[0].kind == VALUE_NULL)
		return refuse(t, "it adds an interval to text, or one with a fraction");
	sum = sql_format(t, "(%s %s %s * interval '%s')", start.sql,
					 call->function->sql, amount.sql, unit->interval);
	return moment_value(sql_format(t,
								   "CASE WHEN %s < '10000-01-01' THEN %s%s END",
								   sum, sum, is_date ? "::date" : ""),
						is_date, start.scale);
}

static SqlValue
translate_timestampdiff(Translator *t, const Call *call)
{
	const Unit *unit = find_unit(t, call->term->word);
	const char *from = as_timestamp(t, call->arguments[0]);
	const char *to = as_timestamp(t, call->arguments[1]);
	const char *age = sql_format(t, "age(%s, %s)", to, from);

	if (unit->seconds > 0)
		return integer_value(
			sql_format(t, "div(extract(epoch FROM %s - %s), %d)::bigint", to,
					   from, unit->seconds),
			MAX_DAYS * 86400 / unit->seconds, false);
	return integer_value(
		sql_format(
			t,
			"div(extract(year FROM %s) * 12 + extract(month FROM %s), %d)::int",
			age, age, unit->months),
		MAX_DAYS, false);
}

/* Names of months and days are left out: they depend on lc_time_names. */
static SqlValue
translate_date_format(Translator *t, const Call *call)
{
	static const char *const fields[][2] = {
		{"%Y", "YYYY"}, {"%y", "YY"},	{"%m", "MM"},		  {"%c", "FMMM"},
		{"%d", "DD"},	{"%e", "FMDD"}, {"%H", "HH24"},		  {"%k", "FMHH24"},
		{"%h", "HH12"}, {"%i", "MI"},	{"%s", "SS"},		  {"%S", "SS"},
		{"%f", "US"},	{"%j", "DDD"},	{"%T", "HH24:MI:SS"}, {"%p", "AM"}};
	const Term *format = call->arguments[1].literal;
	SqlList pieces = {0};

	if (format == NULL || format->kind != TERM_STRING ||
		format->string.length == 0)
		return refuse(t, "the format of a date is not a constant");
	for (const char *at = format->string.data; *at != '\0'; at++)
	{
		const char *piece = NULL;

		for (size_t i = 0; i < COUNT_OF(fields); i++)
			if (strncmp(at, fields[i][0], 2) == 0)
				piece = fields[i][1];

		/* Empty quotes keep two fields from being read as another. */
		if (piece != NULL)
		{
			at++;
			piece = sql_format(t, "%s%s", piece, at[1] == '%' ? "\"\"" : "");
		}
		else if (strchr("-/:. ", *at) != NULL)
			piece = sql_format(t, "%c", *at);
		else if (*at > ' ' && *at <= '~' && strchr("%\"\\'", *at) == NULL)
			piece = sql_format(t, "\"%c\"", *at);
		else
			return refuse(t, "the format of a date has no translation");
		sql_append(t, &pieces, piece);
	}
	return text_value(t, sql_format(t, "to_char(%s, '%s')",
									as_timestamp(t, call->arguments[0]),
									sql_join(t, pieces, "")));
}

static SqlValue
translate_unix_timestamp(Translator *t, const Call *call)
{
	SqlValue moment = call->arguments[0];

	if (call->count > 0 && (moment.kind != VALUE_TIMESTAMP || moment.scale > 0))
		return refuse(
			t,
			"unix_timestamp() is translated only for a TIMESTAMP in seconds");
	return integer_value(sql_format(t, "floor(extract(epoch FROM %s))::bigint",
									call->count > 0 ? moment.sql : "now()"),
						 2 * INT4_LIMIT, true);
}

#define UTC_NOW "(now() AT TIME ZONE 'UTC')"

const Function date_functions[] = {
	{"now", 0, 1, translate_now, "LOCALTIMESTAMP"},
	{"current_timestamp", 0, 1, translate_now, "LOCALTIMESTAMP"},
	{"utc_timestamp", 0, 1, translate_now, UTC_NOW},
	{"curdate", 0, 0, translate_now, "LOCALTIMESTAMP"},
	{"utc_date", 0, 0, translate_now, UTC_NOW},
	{"extract", 1, 1, translate_field, NULL},
	{"year", 1, 1, translate_field, "year"},
	{"quarter", 1, 1, translate_field, "quarter"},
	{"month", 1, 1, translate_field, "month"},
	{"dayofmonth", 1, 1, translate_field, "day"},
	{"dayofyear", 1, 1, translate_field, "doy"},
	{"dayofweek", 1, 1, translate_field, "dow"},
	{"weekday", 1, 1, translate_field, "isodow"},
	{"hour", 1, 1, translate_field, "hour"},
	{"minute", 1, 1, translate_field, "minute"},
	{"second", 1, 1, translate_field, "second"},
	{"to_days", 1, 1, translate_to_days, NULL},
	{"last_day", 1, 1, translate_last_day, NULL},
	{"add interval", 2, 2, translate_interval, "+"},
	{"sub interval", 2, 2, translate_interval, "-"},
	{"timestampdiff", 2, 2, translate_timestampdiff, NULL},
	{"date_format", 2, 2, translate_date_format, NULL},
	{"unix_timestamp", 0, 1, translate_unix_timestamp, NULL},
	{0}};

/*
 * default_time.c
 *		What a date or time column stores for a literal, and for NOW().
 */
#include "schema/column.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/array.h"

#define DIGITS "0123456789"
#define UTC "+00:00"
#define DATE_LENGTH 10
#define DATETIME_LENGTH 19

typedef struct Moment
{
	int year, month, day;
	int hour, minute, second;
	char fraction[7]; /* six digits */
} Moment;

/* Takes from one digit to "most" of them. */
static bool
take_digits(const char **text, size_t most, int *number)
{
	size_t count = strspn(*text, DIGITS);

	*number = 0;
	for (size_t i = 0; i < count && i < most; i++)
		*number = *number * 10 + (*(*text)++ - '0');
	return count > 0;
}

static bool
take_one_of(const char **text, const char *set)
{
	if (**text == '\0' || strchr(set, **text) == NULL)
		return false;
	(*text)++;
	return true;
}

/* Parses the fraction.  Fails if it needs rounding, which could carry. */
static bool
take_fraction(const char *text, int scale, Moment *moment)
{
	memcpy(moment->fraction, "000000", sizeof(moment->fraction));
	if (!take_one_of(&text, "."))
		return *text == '\0';
	for (int i = 0; i < scale && *text >= '0' && *text <= '9'; i++)
		moment->fraction[i] = *text++;
	return strspn(text, "0") == strlen(text);
}

static bool
take_clock(const char **text, Moment *moment)
{
	return take_digits(text, 3, &moment->hour) && take_one_of(text, ":") &&
		   take_digits(text, 2, &moment->minute) &&
		   (take_one_of(text, ":") ? take_digits(text, 2, &moment->second)
								   : **text == '\0');
}

static bool
take_compact_datetime(const char **text, Moment *moment)
{
	take_digits(text, 4, &moment->year);
	take_digits(text, 2, &moment->month);
	take_digits(text, 2, &moment->day);
	take_digits(text, 2, &moment->hour);
	take_digits(text, 2, &moment->minute);
	take_digits(text, 2, &moment->second);
	return moment->year >= 1000 && **text == '\0';
}

static bool
read_datetime(const char *text, int scale, Moment *moment)
{
	size_t leading = strspn(text, DIGITS);
	bool known;

	if (strcmp(text, "0") == 0)
		return take_fraction("", scale, moment);
	if (leading == 8 || leading == 14)
		known = take_compact_datetime(&text, moment);
	else
		known =
			leading == 4 && take_digits(&text, 4, &moment->year) &&
			take_one_of(&text, "-/") && take_digits(&text, 2, &moment->month) &&
			take_one_of(&text, "-/") && take_digits(&text, 2, &moment->day) &&
			(take_one_of(&text, " T") ? take_clock(&text, moment)
									  : *text == '\0');
	return known && take_fraction(text, scale, moment) && moment->month <= 12 &&
		   moment->day <= 31 && moment->hour < 24 && moment->minute < 60 &&
		   moment->second < 60;
}

static void
print_datetime(const Moment *moment, char out[DATETIME_LENGTH + 1])
{
	char text[80];

	(void) snprintf(text, sizeof(text), "%04d-%02d-%02d %02d:%02d:%02d",
					moment->year, moment->month, moment->day, moment->hour,
					moment->minute, moment->second);
	memcpy(out, text, DATETIME_LENGTH);
	out[DATETIME_LENGTH] = '\0';
}

static void
print_seconds(time_t seconds, char out[DATETIME_LENGTH + 1])
{
	struct tm fields = {0};

	gmtime_r(&seconds, &fields);
	print_datetime(&(Moment){fields.tm_year + 1900, fields.tm_mon + 1,
							 fields.tm_mday, fields.tm_hour, fields.tm_min,
							 fields.tm_sec, ""},
				   out);
}

/* The seconds east of a zone such as "+09:30"; false if it has a name. */
static bool
zone_offset(const char *zone, int *seconds)
{
	Moment clock = {0};
	int sign = zone[0] == '-' ? -1 : 1;

	if (strcmp(zone, "UTC") != 0 &&
		!(take_one_of(&zone, "+-") && take_clock(&zone, &clock)))
		return false;
	*seconds = sign * (clock.hour * 3600 + clock.minute * 60);
	return true;
}

static bool
convert_time(const DdlContext *context, const char *from, const char *to,
			 char datetime[DATETIME_LENGTH + 1])
{
	return context->convert_time != NULL &&
		   context->convert_time(context->arg, from, to, datetime);
}

static bool
print_in_utc(const DdlContext *context, const Moment *moment,
			 char out[DATETIME_LENGTH + 1])
{
	struct tm fields = {.tm_year = moment->year - 1900,
						.tm_mon = moment->month - 1,
						.tm_mday = moment->day,
						.tm_hour = moment->hour,
						.tm_min = moment->minute,
						.tm_sec = moment->second};
	int offset;

	print_datetime(moment, out);
	if (strcmp(out, "0000-00-00 00:00:00") == 0)
		return true;
	if (context->time_zone == NULL || moment->month == 0 || moment->day == 0)
		return false;
	if (!zone_offset(context->time_zone, &offset))
		return convert_time(context, context->time_zone, UTC, out);
	print_seconds(timegm(&fields) - offset, out);
	return true;
}

static const char *
with_fraction(Arena arena, const char *text, const char *fraction, int scale)
{
	char whole[64];

	(void) snprintf(whole, sizeof(whole), "%s%s%.*s", text, scale ? "." : "",
					scale, fraction);
	return arena_strdup(arena, whole);
}

static const char *
stored_duration(Arena arena, const char *text, int scale)
{
	bool negative = take_one_of(&text, "-");
	Moment moment = {0};
	char clock[40];
	int number;

	if (strchr(text, ':') != NULL)
	{
		if (!take_clock(&text, &moment))
			return NULL;
	}
	else if (take_digits(&text, 7, &number))
		moment = (Moment){.hour = number / 10000,
						  .minute = number / 100 % 100,
						  .second = number % 100};
	else
		return NULL;
	if (!take_fraction(text, scale, &moment) || moment.hour > 838 ||
		moment.minute > 59 || moment.second > 59)
		return NULL;
	if (moment.hour + moment.minute + moment.second == 0 &&
		strcmp(moment.fraction, "000000") == 0)
		negative = false;
	(void) snprintf(clock, sizeof(clock), "%s%02d:%02d:%02d",
					negative ? "-" : "", moment.hour, moment.minute,
					moment.second);
	return with_fraction(arena, clock, moment.fraction, scale);
}

const char *
stored_time(const DdlContext *context, const TableColumn *column,
			const char *text)
{
	int scale = column->scale < 6 ? column->scale : 6;
	Moment moment = {0};
	char printed[DATETIME_LENGTH + 1];

	if (column->type == COLUMN_TIME)
		return stored_duration(context->arena, text, scale);
	if (!read_datetime(text, scale, &moment))
		return NULL;
	if (column->type != COLUMN_TIMESTAMP)
		print_datetime(&moment, printed);
	else if (!print_in_utc(context, &moment, printed))
		return NULL;
	if (column->type == COLUMN_DATE)
		printed[DATE_LENGTH] = '\0';
	return with_fraction(context->arena, printed, moment.fraction, scale);
}

const char *
stored_now(const DdlContext *context, const TableColumn *column)
{
	bool local = column->type == COLUMN_DATETIME;
	char printed[DATETIME_LENGTH + 1];
	char fraction[16];
	int offset = 0;
	bool named;

	if (context->time <= 0 || (local && context->time_zone == NULL))
		return NULL;
	named = local && !zone_offset(context->time_zone, &offset);
	print_seconds(context->time / 1000000 + offset, printed);
	if (named && !convert_time(context, UTC, context->time_zone, printed))
		return NULL;
	(void) snprintf(fraction, sizeof(fraction), "%06d",
					(int) (context->time % 1000000));
	return with_fraction(context->arena, printed, fraction, column->scale);
}

/* Of the zones with a name, only UTC is recognized, by how it converts. */
bool
zone_is_steady(const DdlContext *context)
{
	static const char *const samples[] = {
		"1971-07-01 00:00:00", "2020-01-01 00:00:00", "2020-07-01 00:00:00"};
	int offset;

	if (context->time_zone == NULL || zone_offset(context->time_zone, &offset))
		return true;
	for (size_t i = 0; i < COUNT_OF(samples); i++)
	{
		char sample[DATETIME_LENGTH + 1];

		memcpy(sample, samples[i], sizeof(sample));
		if (!convert_time(context, UTC, context->time_zone, sample) ||
			strcmp(sample, samples[i]) != 0)
			return false;
	}
	return true;
}

/*
 * time_zone.c
 *		The option source_time_zone.
 *
 * It is written as MySQL's time_zone is.  PostgreSQL would take "+02:00" to lie
 * west of Greenwich, and "CET" for an abbreviation without summer time.  A name
 * that starts with a colon can only be one of the time zone database.
 */
#include "postgres.h"

#include "datatype/timestamp.h"
#include "pgtime.h"

#include "common/options.h"
#include "common/time_zone.h"

#define MAX_OFFSET_HOURS 14

/* Such as "+02:00"; NULL if it is malformed. */
static const char *
offset_zone(const char *text)
{
	const char *digits = "0123456789";
	size_t hour_digits = strspn(text + 1, digits);
	const char *colon = text + 1 + hour_digits;
	long hours = strtol(text + 1, NULL, 10);
	long minutes;
	long seconds;

	if (hour_digits < 1 || hour_digits > 2 || *colon != ':' ||
		strspn(colon + 1, digits) != 2 || colon[3] != '\0')
		return NULL;
	minutes = strtol(colon + 1, NULL, 10);
	if (hours > MAX_OFFSET_HOURS || minutes >= MINS_PER_HOUR)
		return NULL;
	seconds = hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE;
	if (seconds == 0)
		return ZONE_UTC;
	return pg_get_timezone_name(
		pg_tzset_offset(text[0] == '+' ? -seconds : seconds));
}

static const char *
named_zone(const char *text)
{
	pg_tz *zone = pg_tzset(psprintf(":%s", text));
	long offset;

	if (zone == NULL || !pg_tz_acceptable(zone))
		return NULL;
	if (pg_get_timezone_offset(zone, &offset) && offset == 0)
		return ZONE_UTC;
	return psprintf(":%s", pg_get_timezone_name(zone));
}

const char *
time_zone_option(List *options)
{
	const char *text = option_text(options, TIME_ZONE_OPTION);
	const char *zone;

	if (text == NULL)
		return NULL;
	text = trim_spaces(text);
	zone =
		text[0] == '+' || text[0] == '-' ? offset_zone(text) : named_zone(text);
	if (zone == NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", TIME_ZONE_OPTION,
				   text),
			errhint(
				"Give a name from pg_timezone_names, such as \"Europe/Berlin\", or an offset, such as \"+02:00\"."));
	return zone;
}

/*
 * times.c
 *		Local values as cells of DATE, DATETIME, TIMESTAMP and TIME.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "fallback/value.h"
#include "script/literal.h"

#define LAST_YEAR 9999
#define OUT_OF_RANGE "It is out of the range of the column's type there."

/* From this version on, MariaDB's TIMESTAMP is unsigned. */
#define MARIADB_UNTIL_2106 110501

/* Cuts off the digits of a second that the column lacks. */
static Cell
temporal_cell(const WayBack *way, const Temporal *value)
{
	ColumnType type = way->column->type;
	char *written = palloc(TEMPORAL_TEXT_SIZE);

	temporal_format(value,
					type == COLUMN_DATE	  ? LOGGED_DATE
					: type == COLUMN_TIME ? LOGGED_TIME
										  : LOGGED_DATETIME,
					way->column->scale, written);
	return string_cell(written);
}

static bool
fits_timestamp(const WayBack *way, Timestamp moment)
{
	const ServerInfo *server = source_info(way->context->source);
	pg_time_t seconds = timestamptz_to_time_t(moment);
	bool is_unsigned =
		server->is_mariadb && server->version >= MARIADB_UNTIL_2106;

	return seconds >= 1 &&
		   seconds <= (is_unsigned ? (pg_time_t) PG_UINT32_MAX : PG_INT32_MAX);
}

/* As a column of text holds a date that PostgreSQL's own types would not. */
static bool
is_invalid_date(const char *value)
{
	static const char pattern[] = "0000-00-00 00:00:00.000000";
	int year;
	int month;
	int day;

	if (strlen(value) < strlen("0000-00-00") || strlen(value) > strlen(pattern))
		return false;
	for (size_t i = 0; value[i] != '\0'; i++)
		if (pattern[i] == '0' ? !isdigit((unsigned char) value[i])
							  : value[i] != pattern[i])
			return false;
	year = (int) strtol(value, NULL, 10);
	month = (int) strtol(value + strlen("0000-"), NULL, 10);
	day = (int) strtol(value + strlen("0000-00-"), NULL, 10);
	return year == 0 || month == 0 || day == 0 ||
		   (month <= MONTHS_PER_YEAR && day > day_tab[isleap(year)][month - 1]);
}

Cell
date_cell(const WayBack *way, const char *value)
{
	pg_tz *zone = NULL;
	Timestamp moment;
	int offset;
	struct pg_tm fields;
	fsec_t fraction;

	/* A key has -infinity for the zero date. */
	if (value == NULL ||
		(way->bound->in_key && strcmp(value, "-infinity") == 0))
		return temporal_cell(way, &(Temporal){0});
	if (is_invalid_date(value))
		return string_cell(value);

	/* The session is in UTC, so a timestamptz gives the time there. */
	moment = DatumGetTimestamp(
		DirectFunctionCall3(timestamp_in, CStringGetDatum(value),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	if (shifts_times(way->context, way->column, way->type))
		zone = pg_tzset(way->context->time_zone);
	if (TIMESTAMP_NOT_FINITE(moment) ||
		timestamp2tm(moment, zone ? &offset : NULL, &fields, &fraction, NULL,
					 zone) != 0 ||
		fields.tm_year < 1 || fields.tm_year > LAST_YEAR ||
		(way->column->type == COLUMN_TIMESTAMP && !fits_timestamp(way, moment)))
		raise_no_way_back(way, value, OUT_OF_RANGE);
	return temporal_cell(way,
						 &(Temporal){false, fields.tm_year, fields.tm_mon,
									 fields.tm_mday, fields.tm_hour,
									 fields.tm_min, fields.tm_sec, fraction});
}

Cell
time_cell(const WayBack *way, const char *value)
{
	/* Only MariaDB allows a fraction in the last second. */
	const int64 longest =
		(MYSQL_TIME_MAX_HOURS + 1) * USECS_PER_HOUR -
		(source_info(way->context->source)->is_mariadb ? 1 : USECS_PER_SEC);
	char *clock = way->type == TIMETZOID ? pnstrdup(value, strcspn(value, "+-"))
										 : pstrdup(value);
	Interval *span = DatumGetIntervalP(
		DirectFunctionCall3(interval_in, CStringGetDatum(clock),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	Temporal time = {0};
	int64 microseconds;
	fsec_t fraction;

	if (span->month != 0 ||
		pg_mul_s64_overflow(span->day, USECS_PER_DAY, &microseconds) ||
		pg_add_s64_overflow(microseconds, span->time, &microseconds) ||
		microseconds < -longest || microseconds > longest)
		raise_no_way_back(way, value, OUT_OF_RANGE);
	time.negative = microseconds < 0;
	dt2time(time.negative ? -microseconds : microseconds, &time.hour,
			&time.minute, &time.second, &fraction);
	time.microsecond = fraction;
	return temporal_cell(way, &time);
}

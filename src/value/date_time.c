/*
 * date_time.c
 *		Readers of DATE, DATETIME, TIMESTAMP and TIME.
 *
 * The session's time zone never enters here.  A TIMESTAMP arrives in UTC, and
 * stays so if it loses its zone.  Other values gain that of source_time_zone.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "binlog/temporal.h"
#include "common/glue.h"
#include "value/converter.h"

#define UNIX_EPOCH_USECS                                                       \
	((UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY)

#define MAX_TIME_HOURS 838

/* Takes the character if it comes next. */
static inline bool
skip(Reader *printed, uint8 character)
{
	if (printed->left == 0 || *printed->next != character)
		return false;
	read_bytes(printed, 1);
	return true;
}

/* A number of up to six digits.  Fails the reader if it is absent or large. */
static inline int
take_number(Reader *printed, int max)
{
	int value = 0;
	int digits = 0;

	for (; digits < MAX_TIMESTAMP_PRECISION && printed->left > 0 &&
		   *printed->next >= '0' && *printed->next <= '9';
		 digits++)
		value = value * 10 + read_u8(printed) - '0';
	if (digits == 0 || value > max)
		reader_fail(printed);
	return value;
}

static inline int
take_field(Reader *printed, uint8 separator, int max)
{
	if (!skip(printed, separator))
		reader_fail(printed);
	return take_number(printed, max);
}

static void
take_clock(Reader *printed, int max_hour, Temporal *value)
{
	size_t before;

	value->hour = take_number(printed, max_hour);
	value->minute = take_field(printed, ':', MINS_PER_HOUR - 1);
	value->second = take_field(printed, ':', SECS_PER_MINUTE - 1);
	if (!skip(printed, '.'))
		return;
	before = printed->left;
	value->microsecond = take_number(printed, USECS_PER_SEC - 1);
	for (size_t i = before - printed->left; i < MAX_TIMESTAMP_PRECISION; i++)
		value->microsecond *= 10;
}

static bool
parse_temporal(ColumnType type, const Cell *cell, Temporal *value)
{
	Reader printed = reader_over(cell->data, cell->length);

	if (type == COLUMN_TIME)
	{
		value->negative = skip(&printed, '-');
		take_clock(&printed, MAX_TIME_HOURS, value);
	}
	else
	{
		value->year = take_number(&printed, 9999);
		value->month = take_field(&printed, '-', MONTHS_PER_YEAR);
		value->day = take_field(&printed, '-', 31);
		if (skip(&printed, ' '))
			take_clock(&printed, HOURS_PER_DAY - 1, value);
	}
	return !printed.overrun && printed.left == 0;
}

bool
timestamp_to_temporal(const LoggedColumn *logged, const Cell *cell,
					  Temporal *value)
{
	int64_t microseconds;
	fsec_t fraction;

	if (!timestamp_decode(logged, cell->data, cell->length, &microseconds))
		return false;
	if (microseconds == 0)
		return true;
	j2date((int) (microseconds / USECS_PER_DAY) + UNIX_EPOCH_JDATE,
		   &value->year, &value->month, &value->day);
	dt2time(microseconds % USECS_PER_DAY, &value->hour, &value->minute,
			&value->second, &fraction);
	value->microsecond = fraction;
	return true;
}

static Temporal
load_temporal(const Converter *converter, const Cell *cell)
{
	ColumnType type = converter->column->type;
	Temporal value = {0};
	bool valid;

	if (converter->format != FORMAT_LOG)
		valid = parse_temporal(type, cell, &value);
	else if (type == COLUMN_TIMESTAMP)
		valid = timestamp_to_temporal(&converter->logged, cell, &value);
	else
		valid = temporal_decode(&converter->logged, cell->data, cell->length,
								&value);
	if (!valid)
		raise_damaged(converter);
	return value;
}

static int
fraction_digits(const Converter *converter)
{
	return converter->format == FORMAT_LOG ? converter->logged.scale
										   : converter->column->scale;
}

static char *
as_written(const Converter *converter, const Temporal *value)
{
	ColumnType type = converter->column->type;
	char *written = palloc(TEMPORAL_TEXT_SIZE);

	temporal_format(value,
					type == COLUMN_DATE	  ? LOGGED_DATE
					: type == COLUMN_TIME ? LOGGED_TIME
										  : LOGGED_DATETIME,
					fraction_digits(converter), written);
	return written;
}

static inline int64
clock_microseconds(const Temporal *value)
{
	int64 seconds = value->hour * (int64) SECS_PER_HOUR +
					value->minute * SECS_PER_MINUTE + value->second;
	int64 magnitude = seconds * USECS_PER_SEC + value->microsecond;

	return value->negative ? -magnitude : magnitude;
}

static inline bool
date_exists(const Temporal *value)
{
	return value->year > 0 && value->month > 0 && value->day > 0 &&
		   value->month <= MONTHS_PER_YEAR &&
		   value->day <= day_tab[isleap(value->year)][value->month - 1];
}

static inline DateADT
day_number(const Temporal *value)
{
	return date2j(value->year, value->month, value->day) - POSTGRES_EPOCH_JDATE;
}

/* A date that does not exist becomes NULL, or in a key -infinity. */
static Datum
replace_date(Converter *converter, const Temporal *value, bool *isnull)
{
	bool all_zero = value->year == 0 && value->month == 0 && value->day == 0 &&
					clock_microseconds(value) == 0;
	char *written = as_written(converter, value);

	if (converter->in_key && !all_zero)
		ereport(ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
				errmsg("key column \"%s\" holds the invalid date %s",
					   printable(converter->column->name), written),
				errdetail("Any value put in its place could merge two rows."),
				errhint("Correct the value in MySQL, or give the column the "
						"type text."));
	count_replacement(converter, ERRCODE_DATETIME_FIELD_OVERFLOW,
					  psprintf("the invalid date %s", written));
	*isnull = !converter->in_key;
	return converter->read_type.oid == DATEOID
			   ? DateADTGetDatum(DATEVAL_NOBEGIN)
			   : TimestampGetDatum(DT_NOBEGIN);
}

static Datum
read_date(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);

	if (!date_exists(&value))
		return replace_date(converter, &value, isnull);
	if (clock_microseconds(&value) != 0)
		raise_misfit(converter, ERRCODE_DATETIME_FIELD_OVERFLOW,
					 as_written(converter, &value));
	return DateADTGetDatum(day_number(&value));
}

static Datum
read_timestamp(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);

	if (!date_exists(&value))
		return replace_date(converter, &value, isnull);
	return TimestampGetDatum(day_number(&value) * USECS_PER_DAY +
							 clock_microseconds(&value));
}

/*
 * A time that occurs twice, as clocks go back, is the later one, as for AT TIME
 * ZONE.  One that they skip has no moment that would lead back to it.
 */
static Datum
read_in_zone(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);
	struct pg_tm wall = {.tm_year = value.year,
						 .tm_mon = value.month,
						 .tm_mday = value.day,
						 .tm_hour = value.hour,
						 .tm_min = value.minute,
						 .tm_sec = value.second};
	TimestampTz moment;
	fsec_t fraction;
	int offset;
	int offset_then;

	if (!date_exists(&value))
		return replace_date(converter, &value, isnull);
	offset = DetermineTimeZoneOffset(&wall, converter->zone);
	moment = day_number(&value) * USECS_PER_DAY + clock_microseconds(&value) +
			 offset * USECS_PER_SEC;
	if (timestamp2tm(moment, &offset_then, &wall, &fraction, NULL,
					 converter->zone) != 0 ||
		offset_then != offset)
		ereport(
			ERROR, errcode(ERRCODE_DATETIME_FIELD_OVERFLOW),
			errmsg(
				"column \"%s\" holds %s, which does not exist in time zone \"%s\"",
				printable(converter->column->name),
				as_written(converter, &value),
				pg_get_timezone_name(converter->zone)),
			errdetail("The clocks were put forward past that time."),
			errhint(
				"Check source_time_zone.  If it is right, correct the value in MySQL, or give the column the type timestamp."));
	return TimestampTzGetDatum(moment);
}

/* A logged TIMESTAMP is in seconds since 1970, and needs no calendar. */
static Datum
read_logged_timestamp(Converter *converter, const Cell *cell, bool *isnull)
{
	int64_t microseconds;

	if (timestamp_decode(&converter->logged, cell->data, cell->length,
						 &microseconds) &&
		microseconds != 0)
		return TimestampGetDatum(microseconds + UNIX_EPOCH_USECS);
	return read_timestamp(converter, cell, isnull);
}

static Datum
read_interval(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = clock_microseconds(&value);
	return IntervalPGetDatum(interval);
}

static Datum
read_time_of_day(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);
	int64 microseconds = clock_microseconds(&value);

	if (microseconds < 0 || microseconds > USECS_PER_DAY)
		raise_misfit(converter, ERRCODE_DATETIME_FIELD_OVERFLOW,
					 as_written(converter, &value));
	return TimeADTGetDatum(microseconds);
}

static Datum
read_as_written(Converter *converter, const Cell *cell, bool *isnull)
{
	Temporal value = load_temporal(converter, cell);

	return CStringGetTextDatum(as_written(converter, &value));
}

static void
set_reader(Converter *converter, CellReader read, Oid type)
{
	PgType aim = converter->aim;

	/* The typmod of these is their digits of a second's fraction. */
	bool is_precision =
		type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID;

	converter->read = read;
	converter->read_type = (PgType){type, -1};
	if (type == aim.oid && is_precision &&
		aim.typmod >= fraction_digits(converter))
		converter->read_type = aim;
}

static void
require_zone(const Converter *converter)
{
	Source *source = converter->context->source;

	if (converter->context->time_zone == NULL && !source_runs_in_utc(source))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg(
				"column \"%s\" has no time zone on the source, but is a timestamptz here",
				printable(converter->column->name)),
			source_has_server(source)
				? errdetail("Server \"%s\" does not run in UTC.",
							source_name(source))
				: errdetail(
					  "Binlog files do not tell their server's time zone."),
			errhint(
				"Set the option source_time_zone to the zone in which the application writes its times."));
}

void
plan_date(Converter *converter)
{
	ColumnType type = converter->column->type;
	Oid aim = converter->aim.oid;
	CellReader read =
		type == COLUMN_TIMESTAMP && converter->format == FORMAT_LOG
			? read_logged_timestamp
			: read_timestamp;

	if (converter->reading == READ_IN_ZONE)
		require_zone(converter);
	if (shifts_times(converter->context, converter->column, aim))
	{
		converter->zone = pg_tzset(converter->context->time_zone);
		read = read_in_zone;
	}

	if (aim == TIMESTAMPOID || aim == TIMESTAMPTZOID)
		set_reader(converter, read, aim);
	else if (is_string_type(aim))
		set_reader(converter, read_as_written, TEXTOID);
	else if (aim == DATEOID || type == COLUMN_DATE)
		set_reader(converter, read_date, DATEOID);
	else
		set_reader(converter, read, mapped_type(converter->column).oid);
}

void
plan_time(Converter *converter)
{
	Oid aim = converter->aim.oid;

	if (aim == TIMEOID || aim == TIMETZOID)
		set_reader(converter, read_time_of_day, TIMEOID);
	else if (is_string_type(aim))
		set_reader(converter, read_as_written, TEXTOID);
	else
		set_reader(converter, read_interval, INTERVALOID);
}

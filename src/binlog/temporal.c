/*
 * temporal.c
 *		Dates and times, as row images and binary JSON pack them.
 *
 * There are three generations.  The oldest has no fraction, and is a
 * little-endian number that reads as the value in decimal.  MariaDB 5.3 gave
 * the same type codes a fraction by counting ticks in big-endian.  The present
 * one, from MySQL 5.6, has big-endian bit fields and then the fraction.
 */
#include "binlog/temporal.h"

#define MAX_YEAR 9999
#define MAX_TIME_HOUR 838
#define MICROSECONDS_PER_SECOND 1000000

/* A packed value is its bit fields, shifted by this, plus its microseconds. */
#define PACKED_FRACTION_BITS 24

/* The microseconds in a unit of the last of so many digits. */
static const int32_t tick_length[TEMPORAL_MAX_SCALE + 1] = {
	1000000, 100000, 10000, 1000, 100, 10, 1};

static size_t
fraction_size(int scale)
{
	return (scale + 1) / 2;
}

size_t
temporal_size(LoggedType type, int scale)
{
	static const uint8_t old_time[] = {3, 4, 4, 5, 5, 5, 6};
	static const uint8_t old_datetime[] = {8, 6, 6, 7, 7, 7, 8};

	if (scale < 0 || scale > TEMPORAL_MAX_SCALE)
		return 0;
	switch (type)
	{
		case LOGGED_DATE:
			return 3;
		case LOGGED_TIME:
			return 3 + fraction_size(scale);
		case LOGGED_DATETIME:
			return 5 + fraction_size(scale);
		case LOGGED_TIMESTAMP:
		case LOGGED_OLD_TIMESTAMP:
			return 4 + fraction_size(scale);
		case LOGGED_OLD_TIME:
			return old_time[scale];
		case LOGGED_OLD_DATETIME:
			return old_datetime[scale];
		default:
			return 0;
	}
}

/* Removes the lowest digit in that base, and returns it. */
static inline int
take(uint64_t *number, unsigned base)
{
	int digit = (int) (*number % base);

	*number /= base;
	return digit;
}

static uint64_t
take_sign(int64_t number, Temporal *value)
{
	value->negative = number < 0;
	return number < 0 ? -(uint64_t) number : (uint64_t) number;
}

static bool
clock_is_valid(const Temporal *value)
{
	return value->minute < 60 && value->second < 60 &&
		   value->microsecond < MICROSECONDS_PER_SECOND;
}

/* These two take the highest field, and check the whole. */
static bool
finish_time(Temporal *value, uint64_t hour)
{
	value->hour = (int) hour;
	return hour <= MAX_TIME_HOUR && clock_is_valid(value);
}

static bool
finish_datetime(Temporal *value, uint64_t year)
{
	value->year = (int) year;
	return year <= MAX_YEAR && value->month <= 12 && value->day <= 31 &&
		   value->hour < 24 && clock_is_valid(value);
}

static bool
time_from_fields(uint64_t fields, Temporal *value)
{
	value->second = take(&fields, 64);
	value->minute = take(&fields, 64);
	return finish_time(value, fields);
}

static bool
datetime_from_fields(uint64_t fields, Temporal *value)
{
	value->second = take(&fields, 64);
	value->minute = take(&fields, 64);
	value->hour = take(&fields, 32);
	value->day = take(&fields, 32);
	value->month = take(&fields, 13);
	return finish_datetime(value, fields);
}

/* Fractions are stored to an even number of digits. */
static int
stored_microseconds(uint64_t fraction, size_t size)
{
	return (int) fraction * tick_length[2 * size];
}

/*
 * The whole value, fraction included, is one number offset by half its range,
 * so that the bytes sort.  Returns the bit fields.
 */
static uint64_t
take_sign_and_fraction(const uint8_t *data, size_t length, int scale,
					   Temporal *value)
{
	size_t size = fraction_size(scale);
	uint64_t zero = UINT64_C(1) << (8 * length - 1);
	uint64_t number =
		take_sign((int64_t) (load_be(data, length) - zero), value);

	value->microsecond =
		stored_microseconds(number & ((UINT64_C(1) << 8 * size) - 1), size);
	return number >> 8 * size;
}

static bool
decode_date(uint64_t number, Temporal *value)
{
	value->day = take(&number, 32);
	value->month = take(&number, 16);
	return finish_datetime(value, number);
}

static bool
decode_decimal_time(const uint8_t *data, Temporal *value)
{
	uint64_t number = take_sign(sign_extend(load_le(data, 3), 3), value);

	value->second = take(&number, 100);
	value->minute = take(&number, 100);
	return finish_time(value, number);
}

static bool
decode_decimal_datetime(uint64_t number, Temporal *value)
{
	value->second = take(&number, 100);
	value->minute = take(&number, 100);
	value->hour = take(&number, 100);
	value->day = take(&number, 100);
	value->month = take(&number, 100);
	return finish_datetime(value, number);
}

/* Returns the whole hours. */
static uint64_t
split_ticks(uint64_t ticks, int scale, Temporal *value)
{
	int32_t tick = tick_length[scale];

	value->microsecond = take(&ticks, MICROSECONDS_PER_SECOND / tick) * tick;
	value->second = take(&ticks, 60);
	value->minute = take(&ticks, 60);
	return ticks;
}

/* These ticks count from -839:00:00. */
static bool
decode_tick_time(uint64_t ticks, int scale, Temporal *value)
{
	int64_t zero = INT64_C(3600) * (MAX_TIME_HOUR + 1) *
				   (MICROSECONDS_PER_SECOND / tick_length[scale]);

	ticks = take_sign((int64_t) ticks - zero, value);
	return finish_time(value, split_ticks(ticks, scale, value));
}

static bool
decode_tick_datetime(uint64_t ticks, int scale, Temporal *value)
{
	uint64_t number = split_ticks(ticks, scale, value);

	value->hour = take(&number, 24);
	value->day = take(&number, 32);
	value->month = take(&number, 13);
	return finish_datetime(value, number);
}

bool
temporal_decode(const LoggedColumn *column, const uint8_t *data, size_t length,
				Temporal *value)
{
	int scale = column->scale;
	uint64_t fields;

	*value = (Temporal){0};
	if (length == 0 || length != temporal_size(column->type, scale))
		return false;

	switch (column->type)
	{
		case LOGGED_DATE:
			return decode_date(load_le(data, 3), value);
		case LOGGED_TIME:
			fields = take_sign_and_fraction(data, length, scale, value);
			return time_from_fields(fields, value);
		case LOGGED_DATETIME:
			fields = take_sign_and_fraction(data, length, scale, value);
			return !value->negative && datetime_from_fields(fields, value);
		case LOGGED_OLD_TIME:
			if (scale == 0)
				return decode_decimal_time(data, value);
			return decode_tick_time(load_be(data, length), scale, value);
		case LOGGED_OLD_DATETIME:
			if (scale == 0)
				return decode_decimal_datetime(load_le(data, 8), value);
			return decode_tick_datetime(load_be(data, length), scale, value);
		default:
			return false;
	}
}

bool
timestamp_decode(const LoggedColumn *column, const uint8_t *data, size_t length,
				 int64_t *microseconds)
{
	bool is_old = column->type == LOGGED_OLD_TIMESTAMP;
	uint64_t seconds;
	uint64_t fraction;

	if ((!is_old && column->type != LOGGED_TIMESTAMP) || length == 0 ||
		length != temporal_size(column->type, column->scale))
		return false;

	seconds = is_old && length == 4 ? load_le(data, 4) : load_be(data, 4);
	fraction = load_be(data + 4, length - 4);
	if (is_old)
		fraction *= tick_length[column->scale];
	else
		fraction = stored_microseconds(fraction, length - 4);

	*microseconds = (int64_t) (seconds * MICROSECONDS_PER_SECOND + fraction);
	return fraction < MICROSECONDS_PER_SECOND;
}

static bool
is_time(LoggedType type)
{
	return type == LOGGED_TIME || type == LOGGED_OLD_TIME;
}

bool
temporal_unpack(LoggedType type, int64_t packed, Temporal *value)
{
	uint64_t fields;

	*value = (Temporal){0};
	fields = take_sign(packed, value);
	value->microsecond = take(&fields, 1U << PACKED_FRACTION_BITS);
	if (is_time(type))
		return time_from_fields(fields, value);
	return !value->negative && datetime_from_fields(fields, value);
}

/* Writes the separator, if any, and then the number padded with zeros. */
static char *
put_field(char *out, char separator, int number, int width)
{
	if (separator != '\0')
		*out++ = separator;
	for (int i = width - 1; i >= 0; i--, number /= 10)
		out[i] = (char) ('0' + number % 10);
	return out + width;
}

size_t
temporal_format(const Temporal *value, LoggedType type, int scale,
				char text[TEMPORAL_TEXT_SIZE])
{
	char *out = text;

	if (is_time(type))
		out = put_field(out, value->negative ? '-' : '\0', value->hour,
						value->hour >= 100 ? 3 : 2);
	else
	{
		out = put_field(out, '\0', value->year, 4);
		out = put_field(out, '-', value->month, 2);
		out = put_field(out, '-', value->day, 2);
		if (type != LOGGED_DATE)
			out = put_field(out, ' ', value->hour, 2);
	}
	if (type != LOGGED_DATE)
	{
		out = put_field(out, ':', value->minute, 2);
		out = put_field(out, ':', value->second, 2);
		if (scale > 0 && scale <= TEMPORAL_MAX_SCALE)
			out = put_field(out, '.', value->microsecond / tick_length[scale],
							scale);
	}
	*out = '\0';
	return out - text;
}

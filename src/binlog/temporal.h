/*
 * temporal.h
 *		Dates and times, as row images and binary JSON pack them.
 *
 * The decoders return false for bytes that no server writes.  Zero years,
 * months and days, and days that a month lacks, are values like any other.
 */
#ifndef BINLOG_TEMPORAL_H
#define BINLOG_TEMPORAL_H

#include "binlog/table_map.h"

#define TEMPORAL_MAX_SCALE 6
#define TEMPORAL_TEXT_SIZE 32

/* The fields that a type lacks are zero. */
typedef struct Temporal
{
	bool negative; /* of a TIME, as a whole */
	int year;
	int month;
	int day;
	int hour; /* up to 838 in a TIME */
	int minute;
	int second;
	int microsecond;
} Temporal;

static inline int
year_decode(uint8_t byte)
{
	return byte == 0 ? 0 : 1900 + byte;
}

/* The bytes of a value in a row image, or 0 if there is no such type. */
extern size_t temporal_size(LoggedType type, int scale);

/* For DATE, and for TIME and DATETIME in any of their formats. */
extern bool temporal_decode(const LoggedColumn *column, const uint8_t *data,
							size_t length, Temporal *value);

/*
 * For TIMESTAMP in any of its formats.  Gives microseconds since 1970 in UTC,
 * where 0 stands for 0000-00-00 00:00:00.
 */
extern bool timestamp_decode(const LoggedColumn *column, const uint8_t *data,
							 size_t length, int64_t *microseconds);

/* For the one number that JSON keeps of a DATE, TIME, DATETIME or TIMESTAMP. */
extern bool temporal_unpack(LoggedType type, int64_t packed, Temporal *value);

/*
 * Writes it as MySQL prints that type with "scale" digits of a second's
 * fraction, with a NUL, and returns the length.
 */
extern size_t temporal_format(const Temporal *value, LoggedType type, int scale,
							  char text[TEMPORAL_TEXT_SIZE]);

#endif

/*
 * position.c
 *		The order of binlog files and positions.
 */
#include "base/position.h"

#include <stdlib.h>
#include <string.h>

static uint64_t
file_number(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? strtoull(dot + 1, NULL, 10) : 0;
}

int
binlog_name_compare(const char *a, const char *b)
{
	int by_name = strcmp(a, b);
	uint64_t number_a;
	uint64_t number_b;

	if (by_name == 0)
		return 0;

	/* The suffix grows a seventh digit after 999999. */
	number_a = file_number(a);
	number_b = file_number(b);
	if (number_a != number_b)
		return number_a < number_b ? -1 : 1;
	return by_name;
}

int
position_compare(const Position *a, const Position *b)
{
	int by_file = binlog_name_compare(a->file, b->file);

	if (by_file != 0)
		return by_file;
	return (a->pos > b->pos) - (a->pos < b->pos);
}

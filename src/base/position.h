/*
 * position.h
 *		A byte of a binlog file.
 */
#ifndef BASE_POSITION_H
#define BASE_POSITION_H

#include <stdint.h>

#define BINLOG_NAME_SIZE 256
#define BINLOG_FIRST_EVENT 4

typedef struct Position
{
	char file[BINLOG_NAME_SIZE]; /* empty if there is no position */
	uint64_t pos;
} Position;

#define POSITION_FORMAT "%s:%llu"
#define POSITION_ARGS(position)                                                \
	(position)->file, (unsigned long long) (position)->pos

/* These order files by the number after the last dot. */
extern int binlog_name_compare(const char *a, const char *b);
extern int position_compare(const Position *a, const Position *b);

#endif

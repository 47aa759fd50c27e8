/*
 * error.h
 *		How the plain C folders report a failure.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdbool.h>

typedef enum FailureKind
{
	FAILURE_NONE,
	FAILURE_CORRUPT,	 /* bytes that no server writes */
	FAILURE_SYNTAX,		 /* text that does not parse */
	FAILURE_UNSUPPORTED, /* valid, but not understood here */
	FAILURE_LIMIT,		 /* past a stated limit */
	FAILURE_MISMATCH	 /* at odds with the table's definition */
} FailureKind;

typedef struct Failure
{
	FailureKind kind;
	char message[512]; /* UTF-8 */
} Failure;

/* Fills in the failure and returns false, for "return fail(...)". */
extern bool fail(Failure *failure, FailureKind kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif

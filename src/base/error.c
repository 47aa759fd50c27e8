/*
 * error.c
 *		How the plain C folders report a failure.
 */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool
fail(Failure *failure, FailureKind kind, const char *format, ...)
{
	va_list arguments;

	failure->kind = kind;
	va_start(arguments, format);
	(void) vsnprintf(failure->message, sizeof(failure->message), format,
					 arguments);
	va_end(arguments);
	return false;
}

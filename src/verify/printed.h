/*
 * printed.h
 *		A column's values as text that both servers print alike.
 */
#ifndef VERIFY_PRINTED_H
#define VERIFY_PRINTED_H

#include "target/binding.h"

typedef struct PrintedColumn
{
	/* MySQL's SQL */
	const char *text;
	const char *is_null; /* NULL if the column cannot be */

	/*
	 * SQL on a row "t".  Its text is that of its type's output function, or for
	 * bytea its bytes in upper-case hexadecimal.
	 */
	const char *local;
} PrintedColumn;

/* False if equal text would not prove that the column's values are equal. */
extern bool printed_column(const Binding *binding, int i,
						   const ConvertContext *context,
						   PrintedColumn *printed);

#endif

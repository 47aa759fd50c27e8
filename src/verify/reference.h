/*
 * reference.h
 *		A column's values, converted independently of the code being checked.
 */
#ifndef VERIFY_REFERENCE_H
#define VERIFY_REFERENCE_H

#include "target/binding.h"

typedef struct Reference
{
	const TableColumn *column;
	PgType type;
	bool in_key;
	Converter *converter; /* only where the user has chosen another type */
} Reference;

/* Unless it is to be "independent", the reference uses our converter. */
extern Reference *reference_create(const Binding *binding, int i,
								   ConvertContext *context, bool independent);

/* The same column, as the type that it maps to. */
extern Reference *reference_as_mapped(const Reference *reference);

/* What to select on the source. */
extern void reference_append_expression(StringInfo sql,
										const Reference *reference);

/* That expression's result, as input for the type; NULL for NULL. */
extern char *reference_text(const Reference *reference, const Cell *cell);

#endif

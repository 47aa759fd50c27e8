/*
 * reference.h
 *		A column's values by a second road, for checking the first.
 */
#ifndef VERIFY_REFERENCE_H
#define VERIFY_REFERENCE_H

#include "value/convert.h"

typedef struct Witness
{
	const TableColumn *column;
	PgType type;
	bool in_key;
	Converter *converter; /* only where the user has chosen another type */
} Witness;

extern Witness witness_create(ConvertContext *context,
							  const TableColumn *column, PgType type,
							  bool in_key);

/* What to select on the source. */
extern void witness_append_expression(StringInfo sql, const Witness *witness);

/* That expression's result, as input for the type; NULL for NULL. */
extern char *witness_text(const Witness *witness, const Cell *cell);

#endif

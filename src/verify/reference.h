/*
 * reference.h
 *		A column's values, converted independently of the code being checked.
 */
#ifndef VERIFY_REFERENCE_H
#define VERIFY_REFERENCE_H

#include "target/compute.h"

typedef struct Reference
{
	const TableColumn *column;
	PgType type;
	bool in_key;
	const ConvertContext *context;
	Converter *converter; /* only where the user has chosen another type */

	/* A transform has no cell.  Those of its inputs come right after it. */
	Computation *computation;
	const Transform *transform;
	Cell *inputs;  /* by source column */
	bool is_input; /* so its own text is always NULL */
} Reference;

/* Unless it is to be "independent", the reference uses our converter. */
extern Reference *reference_create(const Binding *binding, int i,
								   ConvertContext *context, bool independent);

/* The References that must follow that of column i, if it has a transform. */
extern List *references_of_inputs(const Binding *binding, int i);

/* The same column, as the type that it maps to. */
extern Reference *reference_as_mapped(const Reference *reference);

/* MySQL's SQL for the text of a column @ that source_charset applies to. */
extern char *recoded_sql(const ConvertContext *context);

/* What to select on the source. */
extern void reference_append_expression(StringInfo sql,
										const Reference *reference);

/*
 * That expression's result, as input for the type; NULL for NULL.  The cell is
 * in a row that has one for each reference.
 */
extern char *reference_text(const Reference *reference, const Cell *cell);

#endif

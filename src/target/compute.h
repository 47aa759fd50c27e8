/*
 * compute.h
 *		The value of a masked or computed column, from a source row.
 *
 * The caller acts as the local table's owner.
 */
#ifndef TARGET_COMPUTE_H
#define TARGET_COMPUTE_H

#include "target/binding.h"

typedef struct Computation Computation;

/*
 * What binding_converter() is to other columns, and with its arguments.  NULL
 * unless column i is written and has a transform.
 */
extern Computation *computation_create(const Binding *binding, int i,
									   ConvertContext *context,
									   CellFormat format, const TableMap *map);

/* The same for all columns. */
extern Computation **computations_create(const Binding *binding,
										 ConvertContext *context,
										 CellFormat format,
										 const TableMap *map);

/*
 * Sets the local value, in the current memory context, from a row with a cell
 * for each source column.  An input that the row lacks comes from "before", or
 * if that is NULL from its default.  Returns CELL_VALUE or CELL_NULL, or
 * CELL_ABSENT if an input remains unknown.  No error shows any value.
 */
extern CellState compute(Computation *computation, const Cell *row,
						 const Cell *before, Datum *value);

#endif

/*
 * numbered.h
 *		Columns of unknown definition, read by the table map alone.
 */
#ifndef FEED_NUMBERED_H
#define FEED_NUMBERED_H

#include "common/options.h"
#include "value/convert.h"

typedef struct NumberedColumn
{
	TableColumn column; /* named "@1", "@2" and so on */
	const LoggedColumn *logged;
	Converter *converter;
	bool may_be_text; /* a string in an unknown charset */
} NumberedColumn;

/* on_unknown_columns. */
extern const OptionSpec numbering_specs[];
extern bool unknown_columns_are_numbered(List *options);

/* Raises an error if the options also have lists of columns. */
extern void reject_numbering_with_lists(List *options);

/* In the current memory context.  Points to the map. */
extern NumberedColumn *numbered_column(ConvertContext *values,
									   const TableMap *map, int position);

/* As convert_to_jsonb(), for a CELL_VALUE. */
extern void numbered_to_jsonb(const NumberedColumn *numbered, const Cell *cell,
							  JsonbValue *value);

#endif

/*
 * json_row.h
 *		A changed row as jsonb objects, keyed by column name.
 */
#ifndef FEED_JSON_ROW_H
#define FEED_JSON_ROW_H

#include "feed/binding.h"
#include "feed/cascades.h"

/* Each is NULL if the change has none. */
typedef struct JsonImages
{
	Jsonb *before;
	Jsonb *after;
	Jsonb *diffs; /* the partial JSON updates whose old value is not logged */
} JsonImages;

/* Converts a row change.  Takes over the "plan" field of its StreamTable. */
extern JsonImages json_images(ConvertContext *values,
							  const ColumnLists *columns, bool numbers_unknown,
							  const Change *change);

/*
 * The foreign key columns of the rows that a cascade from that change reaches.
 */
extern JsonImages json_cascade_images(ConvertContext *values,
									  const ColumnLists *columns,
									  const Change *change,
									  const Cascade *cascade);

#endif

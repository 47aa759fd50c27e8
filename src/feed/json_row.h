/*
 * json_row.h
 *		A changed row as jsonb objects, keyed by column name.
 */
#ifndef FEED_JSON_ROW_H
#define FEED_JSON_ROW_H

#include "feed/feed.h"

/* Each is NULL if the change has none. */
typedef struct JsonImages
{
	Jsonb *before;
	Jsonb *after;
	Jsonb *diffs; /* the partial JSON updates whose old value is not logged */
} JsonImages;

/* Keeps its plan in the change's table. */
extern JsonImages json_images(Feed *feed, const Change *change);

#endif

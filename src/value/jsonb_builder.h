/*
 * jsonb_builder.h
 *		Writing a large jsonb value without a tree of it in memory.
 */
#ifndef VALUE_JSONB_BUILDER_H
#define VALUE_JSONB_BUILDER_H

#include "utils/jsonb.h"

typedef struct JsonbBuilder JsonbBuilder;

/*
 * Gives the builder a document's items, in the order of its text.  It is called
 * twice, in a memory context that is reset after each item.  It may give up,
 * and then returns false.
 */
typedef bool (*JsonbProducer)(JsonbBuilder *builder, void *arg);

/* NULL if the producer gives up, or if keys do not come in jsonb's order. */
extern Jsonb *jsonb_build(JsonbProducer produce, void *arg);

extern void builder_open(JsonbBuilder *builder, bool is_object);
extern void builder_close(JsonbBuilder *builder);

/* A key or a string, in pieces. */
extern void builder_append(JsonbBuilder *builder, const char *data,
						   size_t length);
extern void builder_end_string(JsonbBuilder *builder);

/* A key or a scalar, at once. */
extern void builder_add(JsonbBuilder *builder, const JsonbValue *scalar);

#endif

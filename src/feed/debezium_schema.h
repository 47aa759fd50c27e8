/*
 * debezium_schema.h
 *		The "schema" part of Debezium's keys and values.
 *
 * The results are JSON in UTF-8, in the current memory context.
 */
#ifndef FEED_DEBEZIUM_SCHEMA_H
#define FEED_DEBEZIUM_SCHEMA_H

#include "client/source.h"
#include "schema/table.h"

extern char *debezium_key_schema(Source *source, const char *topic,
								 const TableDef *table, const KeyDef *key);

/* With no table, "before" and "after" have no fields. */
extern char *debezium_envelope_schema(Source *source, const char *topic,
									  const TableDef *table);

/* Those of a message about DDL. */
extern const char debezium_ddl_key_schema[];
extern const char debezium_ddl_schema[];

#endif

/*
 * definition.h
 *		Table definitions as the JSON that schema_history stores.
 */
#ifndef CODEC_DEFINITION_H
#define CODEC_DEFINITION_H

#include "schema/table.h"

/* The JSON is ASCII without \u escapes that jsonb could refuse. */
extern char *definition_to_json(const TableDef *table);
extern TableDef *definition_from_json(const char *json);

#endif

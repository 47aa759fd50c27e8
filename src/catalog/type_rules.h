/*
 * type_rules.h
 *		The option type_rules: from a MySQL type to a local one.
 */
#ifndef CATALOG_TYPE_RULES_H
#define CATALOG_TYPE_RULES_H

#include "nodes/pg_list.h"

#include "schema/table.h"

/* Checks the option, which may be NULL, and returns its rules. */
extern List *type_rules_parse(const char *json);

/*
 * The option as it is stored, with each local type as qualified_type() has it.
 */
extern char *type_rules_qualified(List *rules);

/* The local type that the rules give a column, or NULL. */
extern const char *type_rules_find(List *rules, const TableColumn *column);

#endif

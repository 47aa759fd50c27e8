/*
 * verify.h
 *		What verify() shares with fallback_sql().
 */
#ifndef COMMANDS_VERIFY_H
#define COMMANDS_VERIFY_H

#include "target/table_set.h"

/* The TableNames of the subscription that match the patterns, if any. */
extern List *choose_tables(const TableSet *tables, ArrayType *given);

#endif

/*
 * readmit.h
 *		Taking a table out of a subscription, so that it can come back.
 */
#ifndef COMMANDS_READMIT_H
#define COMMANDS_READMIT_H

#include "target/table_set.h"

/* "before" is the subscription as it was while the table was in it. */
extern void dismiss_table(SyncTable *table, const Subscription *before);

/* Gives each such table that the patterns match again its former target. */
extern void readmit_tables(TableSet *tables);

#endif

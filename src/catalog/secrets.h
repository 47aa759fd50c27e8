/*
 * secrets.h
 *		Keeping excluded and masked values out of the extension's own tables.
 */
#ifndef CATALOG_SECRETS_H
#define CATALOG_SECRETS_H

#include "catalog/schema_history.h"
#include "catalog/table_options.h"

/*
 * The definition with the defaults of such columns unknown, since rows have
 * those values.  Returns the argument if there is nothing to remove.
 */
extern const TableDef *without_secret_defaults(const TableDef *def,
											   const TableOptions *options);

/* schema_history_add(), for a reader with those table options. */
extern void schema_history_add_discreetly(ReaderId reader,
										  const HistoryEntry *entry,
										  List *table_options);

/* Returns a statement's text without its values; both are UTF-8. */
typedef char *(*StatementFilter)(const char *text);

/* Does the same to all that is stored already, and filters its statements. */
extern void schema_history_remove_secrets(ReaderId reader, List *table_options,
										  StatementFilter filter);

/*
 * Removes the texts that may quote a value of those tables, given as
 * TableNames: errors, statements and rejected rows.
 */
extern void reports_remove_secrets(const char *subscription, List *tables);

#endif

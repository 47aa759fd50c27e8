/*
 * validate.h
 *		Checking a subscription's definition before a worker meets it.
 */
#ifndef COMMANDS_VALIDATE_H
#define COMMANDS_VALIDATE_H

#include "target/table_set.h"

/* Raises unless the source logs rows. */
extern void validate_source(Source *source);

/*
 * Checks the patterns, and the entries of table_options that were just given,
 * against the tables that the source has now, or had at "start" unless that is
 * NULL.  Also checks that each table to be copied has a vacant target.  If the
 * subscription "exists" already, options that name a missing column or table
 * only draw a warning, since they may have been right when they were set.
 */
extern void validate_tables(TableSet *tables, List *given_options,
							const Position *start, bool exists);

/* Takes an error in place of its being raised. */
typedef struct Objector
{
	void (*object)(void *arg, const char *kind, const char *object,
				   ErrorData *error);
	void *arg;
} Objector;

/*
 * Makes both checks for a new subscription that copies, but goes on after each
 * error, and changes nothing.  Returns the TableNames that the patterns match.
 */
extern List *validate_everything(TableSet *tables, const Objector *objector);

#endif

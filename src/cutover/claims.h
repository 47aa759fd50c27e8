/*
 * claims.h
 *		The expressions of a table, translated and not yet proved.
 */
#ifndef CUTOVER_CLAIMS_H
#define CUTOVER_CLAIMS_H

#include "cutover/action.h"
#include "cutover/helpers.h"

#define VERDICT_PROVED "proved"
#define VERDICT_DIFFERS "differs"
#define VERDICT_LEFT "left to you"

/* An expression in both languages. */
typedef struct Counterparts
{
	const char *mysql;
	SqlValue value;
	int number; /* of the column that a proof reads it into */
} Counterparts;

/* That something in PostgreSQL would behave as something does on the source. */
typedef struct Claim
{
	const char *part; /* these two name its action */
	const char *kind;
	const char *text; /* the source's, in UTF-8 */

	ExcerptKind excerpt;
	int index;			/* of its column, or of its key */
	List *expressions;	/* Counterparts */
	Bitmapset *inputs;	/* the columns that they read */
	bool reads_no_rows; /* it is a default */
	List *helpers;

	/* For its action, if it is proved. */
	const char *sql;
	CutoverPhase phase;
	const char *offenders;
	const char *undo;
	CutoverAction *recalled; /* in place of all that, if it was prepared */

	const char *verdict; /* NULL while it awaits its proof */
	const char *finding; /* sentences */
	const char *advice;	 /* more of them, for a claim that is proved */
} Claim;

/*
 * Translates the checks, generated columns, defaults that are expressions,
 * functional and full-text indexes of a source table.  Those that cannot be
 * translated have a verdict.  It reads no rows and changes nothing.
 *
 * "create" is the output of show_create_table().  Without a binding, the
 * columns are taken to have their mapped types.
 */
extern List *claims_of_table(HelperSet *helpers, const TableDef *def,
							 const Binding *binding, const char *create);

/* The table as a translation reads it; "binding" as above. */
extern Input *table_input(const TableDef *def, const Binding *binding);

/* The output of SHOW CREATE TABLE, in UTF-8. */
extern char *show_create_table(Source *source, TableName name);

/* NULL if the column holds the source's values, in a type of the same kind. */
extern const char *column_obstacle(const TableColumn *column,
								   const BoundColumn *bound);

extern bool key_is_functional(const TableDef *def, const KeyDef *key);

extern void claim_leave(Claim *claim, const char *reason);
extern void claim_refuse(Claim *claim, const Failure *failure);
extern void claim_check_encoding(Claim *claim, const char *sql);
extern bool claim_is_proved(const Claim *claim);

/* The finding; and the source's text, unless it is proved. */
extern char *claim_detail(const Claim *claim);

#endif

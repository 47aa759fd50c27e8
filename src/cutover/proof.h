/*
 * proof.h
 *		Proving translations on the live data, and reporting the verdicts.
 */
#ifndef CUTOVER_PROOF_H
#define CUTOVER_PROOF_H

#include "cutover/action.h"
#include "cutover/claims.h"
#include "cutover/stand_in.h"

/* The helpers for that schema. */
extern HelperSet *proof_helpers(Cutover *cutover, Oid schema);

/* A session on the source whose NOW() is ours. */
extern Connection *proof_connect(Source *source);

/*
 * Runs "work", and takes back all that it has done here.  Returns NULL, or why
 * it failed.  Trouble of the moment is raised, since it is no verdict.
 */
extern char *proof_attempt(void (*work)(void *arg), void *arg);

/* In such work: makes the Helpers that do not exist yet. */
extern void proof_create_helpers(List *helpers, Oid owner);

/* Of one table's Claims: one step to read for all, and one to judge each. */
typedef struct ProofMethods
{
	void (*add_columns)(StandIn *rows, const CutTable *table, List *claims);
	void (*judge)(const StandIn *rows, const CutTable *table, Claim *claim);
} ProofMethods;

/* Gives a verdict to each Claim that has none.  Reads all shards, once. */
extern void prove_claims(Cutover *cutover, const CutTable *table, List *claims,
						 const ProofMethods *methods);

/* SQL for a value in the form in which the two sides must be equal. */
extern char *proof_form(HelperSet *helpers, SqlValue value, const char *sql);

/* With what differs, as a sentence, or NULL; and the rows that were seen. */
extern void claim_settle(Claim *claim, const char *difference, const char *rows,
						 Oid owner);

/* Gives the claim the statement that adds a check of that name. */
extern void draft_check(const CutTable *table, Claim *claim, const char *name,
						const char *condition);

/* Adds the claim's action.  It is carried over only if it is proved. */
extern CutoverAction *claim_report(Cutover *cutover, const CutTable *table,
								   const Claim *claim);
extern void plan_helpers(Cutover *cutover, const CutTable *table,
						 List *helpers);

#endif

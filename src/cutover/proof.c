/*
 * proof.c
 *		Proving translations on the live data, and reporting the verdicts.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/attempt.h"
#include "common/glue.h"
#include "cutover/proof.h"
#include "target/owner.h"

/* GROUP_CONCAT() is not cut short here, so it must not be there. */
#define PROOF_VARIABLES "group_concat_max_len = 16777216"

typedef struct Attempt
{
	void (*work)(void *arg);
	void *arg;
} Attempt;

typedef struct TableProof
{
	Cutover *cutover;
	const CutTable *table;
	const ProofMethods *methods;
	List *claims;
	Connection *connection;
	StandIn *rows;
	Claim *claim; /* the one being judged */
} TableProof;

HelperSet *
proof_helpers(Cutover *cutover, Oid schema)
{
	HelperSet *set = palloc(sizeof(HelperSet));

	*set = (HelperSet){.source = cutover->tables->source,
					   .schema = get_namespace_name(schema),
					   .lowercase_names =
						   cutover->tables->subscription->lowercase_names,
					   .owner = cutover->tables->subscription->owner,
					   .known = &cutover->helpers};
	return set;
}

Connection *
proof_connect(Source *source)
{
	Connection *connection =
		connection_open_with(source, PROOF_VARIABLES, true);
	TimestampTz now = GetCurrentTransactionStartTimestamp();

	/* If MariaDB's secure_timestamp forbids it, only NOW() will differ. */
	if (connection_try_query(connection,
							 psprintf("SET timestamp = " INT64_FORMAT ".%06d4",
									  (int64) timestamptz_to_time_t(now),
									  (int) (now % USECS_PER_SEC))) == 0)
		connection_discard_rows(connection);
	connection_limit_waits(connection, 0);
	return connection;
}

static bool
work_and_undo(void *attempt)
{
	((Attempt *) attempt)->work(((Attempt *) attempt)->arg);
	return false;
}

char *
proof_attempt(void (*work)(void *arg), void *arg)
{
	ErrorData *error = attempt_work(work_and_undo, &(Attempt){work, arg});

	if (error == NULL)
		return NULL;
	if (error_is_transient(error->sqlerrcode) ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION)
		ReThrowError(error);
	return psprintf("It could not be proved: %s.", error->message);
}

void
proof_create_helpers(List *helpers, Oid owner)
{
	foreach_ptr(Helper, helper, helpers)
	{
		if (helper->sql != NULL)
			execute_as(owner, "%s", helper->sql);
	}
}

static void
judge_claim(void *arg)
{
	TableProof *proof = arg;

	proof->methods->judge(proof->rows, proof->table, proof->claim);
}

static void
read_and_judge(void *arg)
{
	TableProof *proof = arg;
	const CutTable *table = proof->table;
	List *helpers = NIL;
	Source *source = proof->cutover->tables->source;
	bool reads_no_rows = ((Claim *) linitial(proof->claims))->reads_no_rows;

	foreach_ptr(Claim, claim, proof->claims)
		helpers = list_concat_unique_ptr(helpers, claim->helpers);
	proof_create_helpers(helpers, table->target.owner);
	proof->rows = stand_in_begin(table->target.owner);
	proof->methods->add_columns(proof->rows, table, proof->claims);
	stand_in_create(proof->rows);
	if (reads_no_rows)
		stand_in_query(proof->rows, source, proof->connection, NULL, false);
	else
		foreach_ptr(CutTable, shard,
					cutover_tables_of(proof->cutover, table->target.relid))
			stand_in_scan(proof->rows, source, proof->connection, shard->def);
	foreach_ptr(Claim, claim, proof->claims)
	{
		char *problem;

		proof->claim = claim;
		if ((problem = proof_attempt(judge_claim, proof)) != NULL)
			claim_leave(claim, problem);
	}
}

void
prove_claims(Cutover *cutover, const CutTable *table, List *claims,
			 const ProofMethods *methods)
{
	TableProof proof = {.cutover = cutover, .table = table, .methods = methods};
	char *problem;

	foreach_ptr(Claim, claim, claims)
	{
		if (claim->verdict == NULL)
			proof.claims = lappend(proof.claims, claim);
	}
	if (proof.claims == NIL)
		return;
	proof.connection = proof_connect(cutover->tables->source);
	problem = proof_attempt(read_and_judge, &proof);
	connection_close(proof.connection);
	if (problem == NULL)
		return;
	if (list_length(proof.claims) == 1)
	{
		claim_leave(linitial(proof.claims), problem);
		return;
	}

	/* One that cannot be read must not take the others with it. */
	prove_claims(
		cutover, table,
		list_truncate(list_copy(proof.claims), list_length(proof.claims) / 2),
		methods);
	prove_claims(cutover, table, proof.claims, methods);
}

char *
proof_form(HelperSet *helpers, SqlValue value, const char *sql)
{
	const char *collation = NULL;

	if (value.is_random)
		return psprintf(value.kind == VALUE_TEXT || value.kind == VALUE_BYTES
							? "length(%s)"
							: "(%s IS NULL)",
						sql);
	if (value.kind == VALUE_OTHER || value.kind == VALUE_NULL)
		return psprintf("%s::text", sql);
	if (value.kind == VALUE_BOOLEAN)
		return psprintf("%s::int", sql);
	if (value.kind != VALUE_TEXT)
		return pstrdup(sql);
	if (value.any_spelling)
	{
		sql = psprintf("rtrim(%s)", sql);
		if (value.collation != NULL)
			collation = helper_name(helpers, HELPER_COLLATION, value.collation);
	}
	collation = collation ? collation : "\"C\"";
	if (value.separator == NULL)
		return psprintf("(%s::text COLLATE %s)", sql, collation);
	return psprintf(
		"(ARRAY(SELECT piece FROM unnest(string_to_array(%s COLLATE \"C\", nullif(%s, ''))) AS piece "
		"ORDER BY piece COLLATE %s) COLLATE %s)",
		sql, value.separator, collation, collation);
}

void
claim_settle(Claim *claim, const char *difference, const char *rows, Oid owner)
{
	claim->verdict = difference ? VERDICT_DIFFERS : VERDICT_PROVED;
	claim->finding =
		difference ? difference
		: claim->reads_no_rows
			? "Both sides give the same."
			: psprintf("Rows compared: %s.",
					   value_as(owner, psprintf("SELECT count(*)::text FROM %s",
												rows)));
}

void
draft_check(const CutTable *table, Claim *claim, const char *name,
			const char *condition)
{
	/* A row may have been deleted before the source had the check. */
	if (table->table->kind.soft_deletes)
		condition =
			psprintf(DELETED_AT_COLUMN " IS NOT NULL OR (%s)", condition);
	claim->phase = PHASE_CONSTRAINTS;
	claim->offenders = rows_where(table, psprintf("NOT (%s)", condition));
	if (!OidIsValid(
			get_relation_constraint_oid(table->target.relid, name, true)))
		claim->sql =
			psprintf("ALTER TABLE %s ADD CONSTRAINT %s CHECK (%s)",
					 table->target.name, quote_identifier(name), condition);
}

void
plan_helpers(Cutover *cutover, const CutTable *table, List *helpers)
{
	foreach_ptr(Helper, helper, helpers)
	{
		CutoverAction *action;

		if (helper->is_planned || helper->sql == NULL)
			continue;
		helper->is_planned = true;
		action = cutover_add(cutover, NULL, to_utf8(helper->name), helper->kind,
							 helper->sql);
		action->phase = PHASE_COLUMNS;
		if (table != NULL)
			action->run_as = table->target.owner;
	}
}

CutoverAction *
claim_report(Cutover *cutover, const CutTable *table, const Claim *claim)
{
	CutoverAction *action;

	if (claim_is_proved(claim))
	{
		plan_helpers(cutover, table, claim->helpers);
		action =
			cutover_add(cutover, table, claim->part, claim->kind, claim->sql);
		action->phase = claim->phase;
		action->offenders = claim->offenders;
		action->undo = claim->undo;
	}
	else
		action = cutover_leave(cutover, table, claim->part, claim->kind, NULL);
	action->verdict = claim->verdict;
	action->finding = claim->finding;
	action->detail = claim_detail(claim);
	return action;
}

/*
 * type_checks.c
 *		Checks for what MySQL's types imply: the labels of an ENUM or a SET, and
 *		the range of an unsigned number.
 *
 * MySQL has accepted every row that is here.  So the proof is that the check
 * accepts them too.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "common/glue.h"
#include "cutover/proof.h"
#include "schema/charsets.h"
#include "target/owner.h"
#include "value/names.h"

#define SAMPLE_BYTES 300

static const char *
labels_condition(const TableColumn *column, const char *name, Claim *claim)
{
	StringInfo labels = makeStringInfo();

	claim->kind = "labels";
	for (int i = 0; i < column->nlabels; i++)
	{
		Label label = column->labels[i];

		if (label.text == NULL || memchr(label.text, '\0', label.length) ||
			charset_is(column->charset, "binary"))
			claim_leave(claim,
						"One of its labels is not known, or is no text.");
		else
			append_item(labels,
						quote_literal_cstr(pnstrdup(label.text, label.length)));
	}
	claim->text = psprintf(
		"%s(%s)", column->type == COLUMN_ENUM ? "ENUM" : "SET", labels->data);
	claim_check_encoding(claim, labels->data);

	/* MySQL stores a label as it is declared, however it was typed. */
	return column->type == COLUMN_ENUM
			   ? psprintf("%s COLLATE \"C\" IN (%s)", name, labels->data)
			   : psprintf("%s <@ ARRAY[%s]", name, labels->data);
}

static const char *
range_condition(const TableColumn *column, const char *name, Claim *claim)
{
	claim->kind = "range";
	claim->text = "UNSIGNED";
	if (!column_is_integer(column))
		return psprintf("%s >= 0", name);
	return psprintf("%s BETWEEN 0 AND " UINT64_FORMAT, name,
					PG_UINT64_MAX >> (64 - column_integer_bits(column)));
}

static void
plan_type_check(Cutover *cutover, const CutTable *table, int index)
{
	const TableColumn *column = &table->def->columns[index];
	const BoundColumn *bound = &table->binding->columns[index];
	const char *obstacle = column_obstacle(column, bound);
	Claim claim = {.part = column->name};
	const char *condition =
		(column_has_labels(column) ? labels_condition : range_condition)(
			column, bound->local->quoted, &claim);

	if (cutover_recall(cutover, table, claim.part, claim.kind))
		return;
	if (obstacle != NULL)
		claim_leave(&claim, psprintf("The column %s.", obstacle));

	/* A forecast has no rows to check. */
	if (claim.verdict == NULL && !OidIsValid(table->target.relid))
		return;
	if (claim.verdict == NULL)
	{
		char *sample;

		draft_check(table, &claim,
					local_name(psprintf("%s_%s", to_utf8(bound->local->name),
										claim.kind),
							   false),
					condition);
		sample = value_as(
			table->target.owner,
			psprintf("SELECT sample::text FROM (%s LIMIT 1) samples (sample)",
					 claim.offenders));
		claim.verdict = sample ? VERDICT_DIFFERS : VERDICT_PROVED;
		claim.finding = sample ? psprintf("It would refuse the row %s.",
										  abbreviate(sample, SAMPLE_BYTES))
							   : "Every row passes.";
	}
	claim_report(cutover, table, &claim);
}

void
plan_type_checks(Cutover *cutover, const CutTable *table)
{
	for (int i = 0; i < table->def->ncolumns; i++)
	{
		const TableColumn *column = &table->def->columns[i];
		bool is_unsigned = column->is_unsigned && column->type <= COLUMN_DOUBLE;

		if ((is_unsigned || column_has_labels(column)) &&
			table->binding->columns[i].local != NULL &&
			table->binding->columns[i].transform == NULL)
			plan_type_check(cutover, table, i);
	}
}

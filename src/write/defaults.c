/*
 * defaults.c
 *		The values that a new row gets in a table's extra columns.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "write/defaults.h"

struct Defaults
{
	int count;
	int *places;			 /* of the extra columns in a row */
	ExprState **expressions; /* NULL for a plain NULL */
	bool are_volatile;
	ExprContext *context;
	TupleTableSlot *computed;
	TupleTableSlot *drawn;
};

/* What an INSERT that omits the column stores; NULL for a plain NULL. */
static Node *
omitted_value(Relation relation, Form_pg_attribute form)
{
	Node *expression = build_column_default(relation, form->attnum);
	Oid base_type = getBaseType(form->atttypid);

	/* A domain's constraints apply to NULL too. */
	if (expression == NULL && base_type != form->atttypid)
		return coerce_to_domain(
			(Node *) makeNullConst(base_type, -1, form->attcollation),
			InvalidOid, -1, form->atttypid, COERCION_IMPLICIT,
			COERCE_IMPLICIT_CAST, -1, false);
	return expression;
}

Defaults *
defaults_create(Relation relation, const Bitmapset *written)
{
	TupleDesc descriptor = CreateTupleDescCopy(RelationGetDescr(relation));
	Defaults *defaults = palloc0(sizeof(Defaults));

	defaults->places = palloc(descriptor->natts * sizeof(int));
	defaults->expressions = palloc(descriptor->natts * sizeof(ExprState *));
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(RelationGetDescr(relation), i);
		Expr *expression;

		if (form->attisdropped || form->attgenerated ||
			bms_is_member(i + 1, written))
			continue;
		expression = expression_planner((Expr *) omitted_value(relation, form));
		defaults->are_volatile |=
			contain_volatile_functions((Node *) expression);
		defaults->places[defaults->count] = i;
		defaults->expressions[defaults->count++] =
			ExecInitExpr(expression, NULL);
	}
	defaults->context = CreateStandaloneExprContext();
	defaults->computed = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
	defaults->drawn = MakeSingleTupleTableSlot(descriptor, &TTSOpsMinimalTuple);
	return defaults;
}

bool
defaults_are_volatile(const Defaults *defaults)
{
	return defaults != NULL && defaults->are_volatile;
}

void
defaults_fill(Defaults *defaults, TupleTableSlot *row)
{
	if (defaults == NULL)
		return;
	ResetExprContext(defaults->context);
	for (int i = 0; i < defaults->count; i++)
	{
		int at = defaults->places[i];

		row->tts_isnull[at] = true;
		if (defaults->expressions[i] != NULL)
			row->tts_values[at] = ExecEvalExprSwitchContext(
				defaults->expressions[i], defaults->context,
				&row->tts_isnull[at]);
	}
}

MinimalTuple
defaults_draw(Defaults *defaults)
{
	defaults_fill(defaults, ExecStoreAllNullTuple(defaults->computed));
	return ExecCopySlotMinimalTuple(defaults->computed);
}

void
defaults_fill_from(Defaults *defaults, TupleTableSlot *row, MinimalTuple drawn)
{
	ExecStoreMinimalTuple(drawn, defaults->drawn, false);
	for (int i = 0; i < defaults->count; i++)
	{
		int at = defaults->places[i];

		row->tts_values[at] =
			slot_getattr(defaults->drawn, at + 1, &row->tts_isnull[at]);
	}
}

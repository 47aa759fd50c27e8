/*
 * pushdown.c
 *		The conditions that a scan with as_of can send to the source.
 *
 * A row that has not changed since the moment meets a condition now exactly if
 * it did then.  The past of any other row comes from the log, which is not
 * filtered. So a condition on any column can be sent, not only one on the key.
 */
#include "postgres.h"

#include "access/transam.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "fdw/pushdown.h"
#include "fdw/table_options.h"
#include "snapshot/condition.h"

typedef struct Comparison
{
	Node *column;
	Oid op;
	Node *value;
	Oid collation;
	bool is_array;
} Comparison;

static Node *
without_relabeling(Node *node)
{
	return IsA(node, RelabelType) ? (Node *) ((RelabelType *) node)->arg : node;
}

/*
 * The clause with its column on the left; no operator if it has another form.
 */
static Comparison
read_comparison(Node *clause)
{
	OpExpr *op = (OpExpr *) clause;
	ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;

	if (IsA(clause, ScalarArrayOpExpr) && any->useOr)
		return (Comparison){linitial(any->args), any->opno, lsecond(any->args),
							any->inputcollid, true};
	if (!IsA(clause, OpExpr) || list_length(op->args) != 2)
		return (Comparison){0};
	if (contain_var_clause(linitial(op->args)))
		return (Comparison){linitial(op->args), op->opno, lsecond(op->args),
							op->inputcollid, false};
	return (Comparison){lsecond(op->args), get_commutator(op->opno),
						linitial(op->args), op->inputcollid, false};
}

static Oid
value_type(Node *value, bool is_array)
{
	Oid type = getBaseType(exprType(value));

	return is_array ? get_element_type(type) : type;
}

static bool
is_usable(const Comparison *comparison)
{
	static const char *const operators[] = {"=", "<", "<=", ">", ">="};
	Var *column;
	Oid class;

	if (!OidIsValid(comparison->op) || comparison->op >= FirstGenbkiObjectId)
		return false;
	column = (Var *) without_relabeling(comparison->column);
	if (!IsA(column, Var) || column->varattno <= 0 ||
		contain_var_clause(comparison->value) ||
		contain_volatile_functions(comparison->value) ||
		contain_subplans(comparison->value) ||
		(OidIsValid(comparison->collation) &&
		 !get_collation_isdeterministic(comparison->collation)))
		return false;
	class = condition_type_class(getBaseType(column->vartype));
	if (!OidIsValid(class) ||
		class != condition_type_class(
					 value_type(comparison->value, comparison->is_array)))
		return false;
	for (size_t i = 0; i < (comparison->is_array ? 1 : lengthof(operators));
		 i++)
		if (strcmp(get_opname(comparison->op), operators[i]) == 0)
			return true;
	return false;
}

List *
pushdown_plan(Index relation, List *clauses, List **description)
{
	List *values = NIL;

	foreach_ptr(Node, clause, clauses)
	{
		Comparison comparison = read_comparison(clause);
		Var *column;

		if (!is_usable(&comparison))
			continue;
		column = (Var *) without_relabeling(comparison.column);
		if ((Index) column->varno != relation)
			continue;
		values = lappend(values, comparison.value);
		*description = lappend(*description,
							   list_make3(makeInteger(column->varattno),
										  makeString(get_opname(comparison.op)),
										  makeBoolean(comparison.is_array)));
	}
	return values;
}

/* Sets the values.  A NULL is left out, since nothing compares with it. */
static void
evaluate(Condition *condition, ExprState *expression, bool is_array,
		 ExprContext *context)
{
	bool isnull;
	Datum value = ExecEvalExpr(expression, context, &isnull);
	Datum *values = palloc(sizeof(Datum));
	bool *nulls = &isnull;
	int count = 1;
	int16 length;
	bool by_value;
	char alignment;

	condition->type = value_type((Node *) expression->expr, is_array);
	get_typlenbyvalalign(condition->type, &length, &by_value, &alignment);
	values[0] = value;
	if (is_array && !isnull)
		deconstruct_array(DatumGetArrayTypeP(value), condition->type, length,
						  by_value, alignment, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
		if (!nulls[i])
			values[condition->nvalues++] =
				datumCopy(values[i], by_value, length);
	condition->values = values;
}

List *
pushdown_evaluate(ForeignScanState *node, List *values, List *description)
{
	Oid relid = RelationGetRelid(node->ss.ss_currentRelation);
	List *conditions = NIL;

	for (int i = 0; i < list_length(values); i++)
	{
		List *described = list_nth(description, i);
		Condition *condition = palloc0(sizeof(Condition));

		condition->column = foreign_column_options(
								relid, (AttrNumber) intVal(linitial(described)))
								.name;
		condition->op = strVal(lsecond(described));
		if (condition->column == NULL)
			continue;
		evaluate(condition, list_nth(values, i), boolVal(lthird(described)),
				 node->ss.ps.ps_ExprContext);
		conditions = lappend(conditions, condition);
	}
	return conditions;
}

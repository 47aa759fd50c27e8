/*
 * filter.c
 *		A table's row filter.
 *
 * It is held to the rules of an index predicate: a row that is in today must
 * be in tomorrow, or its update would find nothing.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "parser/parse_relation.h"
#include "utils/rel.h"

#include "common/row_filter.h"
#include "write/filter.h"

static void
filter_error_context(void *text)
{
	errcontext("row filter \"%s\"", (const char *) text);
}

static Expr *
analyze_filter(const char *text, Relation relation)
{
	ParseState *state = make_parsestate(NULL);
	Node *condition;

	addNSItemToQuery(state,
					 addRangeTableEntryForRelation(
						 state, relation, AccessShareLock, NULL, false, true),
					 false, true, true);
	condition = transformWhereClause(state, row_filter_parse(text),
									 EXPR_KIND_CHECK_CONSTRAINT, "filter");
	assign_expr_collations(state, condition);
	free_parsestate(state);
	return expression_planner((Expr *) condition);
}

RowFilter *
filter_compile(const char *text, Relation relation)
{
	ErrorContextCallback callback = {error_context_stack, filter_error_context,
									 unconstify(char *, text)};
	RowFilter *filter = palloc0(sizeof(RowFilter));
	Expr *condition;
	ListCell *cell;

	error_context_stack = &callback;
	condition = analyze_filter(text, relation);
	if (contain_mutable_functions((Node *) condition))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("functions in a row filter must be marked IMMUTABLE"),
			errhint("Change the filter with mysql_cdc.alter_subscription()."));
	foreach(cell, pull_var_clause((Node *) condition, 0))
	{
		AttrNumber number = lfirst_node(Var, cell)->varattno;

		if (number <= 0 ||
			TupleDescAttr(RelationGetDescr(relation), number - 1)->attgenerated)
			ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
					errmsg("a row filter can read only the source's columns"));
		filter->attributes = bms_add_member(filter->attributes, number);
	}
	filter->condition = ExecInitQual(list_make1(condition), NULL);
	filter->context = CreateStandaloneExprContext();
	error_context_stack = callback.previous;
	return filter;
}

bool
filter_accepts(RowFilter *filter, TupleTableSlot *row)
{
	if (filter == NULL)
		return true;
	filter->context->ecxt_scantuple = row;
	return ExecQualAndReset(filter->condition, filter->context);
}

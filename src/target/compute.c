/*
 * compute.c
 *		The value of a masked or computed column, from a source row.
 *
 * The inputs of a transform are Datums only here, and only for one row.  They
 * are never parameters of a statement, which PostgreSQL might log.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "target/compute.h"

struct Computation
{
	const Transform *transform;
	const TableDef *source;
	ConvertContext *context;
	bool in_key;
	Converter **converters; /* by input */
	ParamListInfo inputs;
	ExprState *state;
	ExprContext *expressions;
	int16 length; /* of the local type */
	bool by_value;
};

/* Only an assignment refuses a value that is too long, rather than cut it. */
static Node *
cast_to_column(const Transform *transform, const Attribute *local)
{
	Node *result = copyObjectImpl(transform->expression);
	int32 typmod = local->type.typmod;
	Oid base = getBaseTypeAndTypmod(local->type.oid, &typmod);

	result = coerce_to_target_type(NULL, result, exprType(result), base, -1,
								   COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
	if (result != NULL)
		result = coerce_to_target_type(NULL, result, base, local->type.oid,
									   local->type.typmod, COERCION_ASSIGNMENT,
									   COERCE_IMPLICIT_CAST, -1);
	if (result == NULL)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg(
				"the transform of column \"%s\" gives type %s, but the target has %s",
				local->name, type_sql(transform->type), type_sql(local->type)),
			errhint(
				"Cast the expression, or give the column another type with column_types."));
	assign_expr_collations(NULL, result);
	return result;
}

Computation *
computation_create(const Binding *binding, int i, ConvertContext *context,
				   CellFormat format, const TableMap *map)
{
	const BoundColumn *bound = &binding->columns[i];
	const Transform *transform = bound->transform;
	Computation *c;
	Expr *plan;

	if (bound->number == 0 || transform == NULL)
		return NULL;
	transform_check(transform, ERROR);

	/* Planning brings in the default arguments of functions. */
	plan = expression_planner((Expr *) cast_to_column(transform, bound->local));
	transform_check_repeatable(transform, (Node *) plan);

	c = palloc(sizeof(Computation));
	*c = (Computation){.transform = transform,
					   .source = binding->layout->source,
					   .context = context,
					   .in_key = bound->in_key,
					   .converters = palloc(list_length(transform->inputs) *
											sizeof(Converter *)),
					   .inputs = makeParamList(list_length(transform->inputs)),
					   .state = ExecInitExpr(plan, NULL),
					   .expressions = CreateStandaloneExprContext()};
	c->expressions->ecxt_param_list_info = c->inputs;
	get_typlenbyval(bound->local->type.oid, &c->length, &c->by_value);
	foreach_int(column, transform->inputs)
	{
		int n = foreach_current_index(column);

		c->converters[n] =
			converter_create(context, &c->source->columns[column], format,
							 map ? &map->columns[column] : NULL,
							 transform->input_types[n], c->in_key);
		c->inputs->params[n] =
			(ParamExternData){.ptype = transform->input_types[n].oid};
	}
	return c;
}

Computation **
computations_create(const Binding *binding, ConvertContext *context,
					CellFormat format, const TableMap *map)
{
	Computation **computations =
		palloc(binding->def->ncolumns * sizeof(Computation *));

	for (int i = 0; i < binding->def->ncolumns; i++)
		computations[i] = computation_create(binding, i, context, format, map);
	return computations;
}

/* Sets the n-th input.  False if the log does not tell its value. */
static bool
read_input(Computation *c, int n, const Cell *row, const Cell *before)
{
	int column = list_nth_int(c->transform->inputs, n);
	ParamExternData *input = &c->inputs->params[n];
	Converter *converter = c->converters[n];
	Cell cell = row[column];

	if (cell.state >= CELL_ABSENT && before != NULL)
		cell = before[column];
	else if (cell.state >= CELL_ABSENT)
	{
		const TableColumn *definition = &c->source->columns[column];

		cell = column_default(context_arena(CurrentMemoryContext), definition);
		converter =
			converter_create(c->context, definition, FORMAT_LITERAL, NULL,
							 c->transform->input_types[n], c->in_key);
	}
	if (cell.state >= CELL_ABSENT)
		return false;
	input->value = convert(converter, &cell, &input->isnull);
	if (row[column].state != CELL_JSON_DIFF)
		return true;
	if (!input->isnull)
		input->value = convert_json_diff(converter, &row[column], input->value);
	return !input->isnull;
}

static CellState
evaluate(Computation *c, const Cell *row, const Cell *before, Datum *value)
{
	bool isnull;

	for (int n = 0; n < c->inputs->numParams; n++)
	{
		if (!read_input(c, n, row, before))
			return CELL_ABSENT;
	}
	*value = ExecEvalExpr(c->state, c->expressions, &isnull);
	return isnull ? CELL_NULL : CELL_VALUE;
}

/*
 * Replaces the error being handled, since any part of it may quote an input.
 * Only its SQLSTATE, and its message before the values were put in, are safe.
 */
static void
raise_without_values(const Computation *c)
{
	const ErrorData *error = CopyErrorData();
	bool has_wording =
		error->message_id != NULL && strcmp(error->message_id, "%s") != 0;

	FlushErrorState();
	ereport(
		ERROR, errcode(error->sqlerrcode),
		errmsg("the transform of column \"%s\" has failed with SQLSTATE %s",
			   printable(c->transform->column),
			   unpack_sql_state(error->sqlerrcode)),
		has_wording
			? errdetail("The error, without its values, is: %s",
						error->message_id)
			: errdetail("The error is not shown, since it may quote a value."),
		errhint(
			"Change the expression with mysql_cdc.alter_subscription(), so that it takes every value."));
}

CellState
compute(Computation *c, const Cell *row, const Cell *before, Datum *value)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile CellState state = CELL_ABSENT;

	ResetExprContext(c->expressions);
	MemoryContextSwitchTo(c->expressions->ecxt_per_tuple_memory);
	PG_TRY();
	{
		state = evaluate(c, row, before, value);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (geterrcode() == ERRCODE_QUERY_CANCELED)
			PG_RE_THROW();
		raise_without_values(c);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);

	if (state == CELL_NULL && c->in_key)
		ereport(
			ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
			errmsg("the transform of key column \"%s\" has given NULL",
				   printable(c->transform->column)),
			errhint(
				"Give it an expression that keeps keys apart, such as a hash, with mysql_cdc.alter_subscription()."));

	/* Nothing proves that the expression keeps two keys apart. */
	c->context->ambiguous_key |= c->in_key;
	if (state != CELL_VALUE)
		*value = (Datum) 0;
	else if (c->length == -1)
		*value = PointerGetDatum(PG_DETOAST_DATUM_COPY(*value));
	else
		*value = datumCopy(*value, c->by_value, c->length);
	return state;
}

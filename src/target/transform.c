/*
 * transform.c
 *		The expression of a masked or computed column, fitted to a definition.
 *
 * An expression must give the same result each time: a row is found again by
 * its old values, and second copies and verify() compare what it gives with
 * what it gave.
 *
 * An expression need not fit every definition that a layout is built for.  The
 * old shape of a table lacks a column that has since been renamed, and options
 * must remain changeable after a function has been dropped.  So a problem is
 * kept, and raised only when a value is wanted.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/type_rules.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "common/row_filter.h"
#include "target/owner.h"
#include "target/transform.h"

typedef struct Analysis
{
	const SyncTable *table;
	const TableDef *def;
	Transform *transform;
} Analysis;

PgType
named_type(const char *name)
{
	PgType type;

	typenameTypeIdAndMod(NULL, parse_type_name(name), &type.oid, &type.typmod);
	return type;
}

PgType
default_local_type(const SyncTable *table, const TableColumn *column)
{
	const char *ruled =
		type_rules_find(table->set->subscription->type_rules, column);

	if (ruled != NULL)
		return named_type(ruled);
	if (table->set->subscription->tinyint1_as_boolean &&
		column->type == COLUMN_TINYINT && column->length == 1)
		return (PgType){BOOLOID, -1};
	return mapped_type(column);
}

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

/*
 * Many built-in functions are only STABLE because they consult the time zone,
 * the encoding or the output settings, which use_worker_settings() fixes.
 */
static bool
depends_only_on_settings(Oid function)
{
	static const char *const names[] = {"anytextcat",
										"array_to_json",
										"array_to_string",
										"concat",
										"concat_ws",
										"convert",
										"convert_from",
										"convert_to",
										"format",
										"json_build_array",
										"json_build_object",
										"jsonb_build_array",
										"jsonb_build_object",
										"length",
										"make_timestamptz",
										"quote_literal",
										"quote_nullable",
										"row_to_json",
										"textanycat",
										"to_char",
										"to_date",
										"to_json",
										"to_jsonb",
										"to_number",
										"to_timestamp",
										NULL};
	char *name = get_func_name(function);
	const char *suffix = strrchr(name, '_');
	Oid *types;
	int count;

	if (function >= FirstUnpinnedObjectId || function == F_AGE_TIMESTAMP ||
		function == F_AGE_TIMESTAMPTZ)
		return false;
	get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
	{
		if (TypeCategory(types[i]) == TYPCATEGORY_DATETIME)
			return true;
	}
	return is_among(name, names) ||
		   (suffix != NULL &&
			(strcmp(suffix, "_in") == 0 || strcmp(suffix, "_out") == 0));
}

static void
raise_changeable(const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		errmsg("%s need not give the same result twice", what),
		errhint(
			"Use only IMMUTABLE functions.  For the time of arrival or a random value, give the target an extra column with a default."));
}

static bool
check_function(Oid function, void *context)
{
	char volatility = func_volatile(function);

	if (volatility == PROVOLATILE_VOLATILE ||
		(volatility == PROVOLATILE_STABLE &&
		 !depends_only_on_settings(function)))
		raise_changeable(psprintf("%s()", get_func_name(function)));
	return false;
}

/* The parser has already turned a literal such as 'now' into a constant. */
static bool
reads_clock(const Const *constant, const char *text)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};
	const char *literal;

	if (constant->location < 0 || (size_t) constant->location >= strlen(text) ||
		TypeCategory(constant->consttype) != TYPCATEGORY_DATETIME)
		return false;
	literal = text + constant->location;
	literal += strspn(literal, "eE$' ");
	for (size_t i = 0; i < lengthof(words); i++)
	{
		if (pg_strncasecmp(literal, words[i], strlen(words[i])) == 0)
			return true;
	}
	return false;
}

static bool
check_node(Node *node, void *text)
{
	if (node == NULL)
		return false;
	check_functions_in_node(node, check_function, NULL);
	if (IsA(node, Const) && reads_clock((Const *) node, text))
		raise_changeable("the current time");

	/* "user" is more likely a column that lacks its quotes. */
	if (IsA(node, SQLValueFunction) &&
		((SQLValueFunction *) node)->op != SVFOP_CURRENT_USER)
		raise_changeable("a key word such as CURRENT_DATE or USER");
	return expression_tree_walker(node, check_node, text);
}

void
transform_check_repeatable(const Transform *transform, Node *expression)
{
	check_node(expression, unconstify(char *, transform->text));
}

/* Names match as MySQL's do, whatever their letter case. */
static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	Analysis *analysis = state->p_ref_hook_state;
	Transform *transform = analysis->transform;
	Node *last = llast(reference->fields);
	const char *name = IsA(last, String) ? strVal(last) : "*";
	int column = table_find_column(analysis->def, to_utf8(name));
	Param *input = makeNode(Param);
	PgType type;

	if (column < 0 || analysis->def->columns[column].hidden)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the source has no column \"%s\"", name));
	type = default_local_type(analysis->table, &analysis->def->columns[column]);
	transform->inputs = list_append_unique_int(transform->inputs, column);
	input->paramid = 1;
	while (list_nth_int(transform->inputs, input->paramid - 1) != column)
		input->paramid++;
	transform->input_types[input->paramid - 1] = type;
	input->paramkind = PARAM_EXTERN;
	input->paramtype = type.oid;
	input->paramtypmod = type.typmod;
	input->paramcollid = get_typcollation(type.oid);
	input->location = reference->location;
	return (Node *) input;
}

/* A bare NULL keeps the type of the column that it masks; a string is text. */
static Node *
give_literal_a_type(ParseState *state, const Analysis *analysis, Node *literal)
{
	int column = table_find_column(analysis->def, analysis->transform->column);
	PgType type;

	if (column < 0 || !IsA(literal, Const) || !((Const *) literal)->constisnull)
		return coerce_to_specific_type(state, literal, TEXTOID, "transform");
	type = default_local_type(analysis->table, &analysis->def->columns[column]);
	return (Node *) makeNullConst(type.oid, type.typmod,
								  get_typcollation(type.oid));
}

/* Even parsing can run code, such as the constraints of a domain. */
static Oid
role_to_analyze_as(const SyncTable *table)
{
	Oid user = table->set->subscription->owner;
	Oid relid = table->state.target_oid;

	return get_rel_name(relid) && can_become_role(user, relation_owner(relid))
			   ? relation_owner(relid)
			   : user;
}

static bool
analyze(void *arg)
{
	Analysis *analysis = arg;
	Transform *transform = analysis->transform;
	ParseState *state = make_parsestate(NULL);
	OwnerScope scope;
	Node *expression;

	become_owner(role_to_analyze_as(analysis->table), &scope);
	state->p_pre_columnref_hook = resolve_column;
	state->p_ref_hook_state = analysis;
	expression = transformExpr(state, row_transform_parse(transform->text),
							   EXPR_KIND_GENERATED_COLUMN);
	if (exprType(expression) == UNKNOWNOID)
		expression = give_literal_a_type(state, analysis, expression);
	if (get_typtype(exprType(expression)) == TYPTYPE_PSEUDO)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("no column can have the type of its result"));
	assign_expr_collations(state, expression);
	transform_check_repeatable(transform, expression);
	free_parsestate(state);
	leave_owner(&scope);

	transform->expression = expression;
	transform->type = (PgType){exprType(expression), exprTypmod(expression)};
	return true;
}

Transform *
transform_analyze(const SyncTable *table, const TableDef *def,
				  const char *column)
{
	Transform *transform = palloc(sizeof(Transform));
	Analysis analysis = {table, def, transform};

	*transform =
		(Transform){.column = column,
					.text = table_options_transform(&table->options, column),
					.table = def->name,
					.input_types = palloc(def->ncolumns * sizeof(PgType))};
	transform->problem = attempt_work(analyze, &analysis);
	if (transform->problem != NULL)
		transform->inputs = NIL;
	return transform;
}

void
transform_check(const Transform *transform, int level)
{
	const ErrorData *problem = transform->problem;
	const char *advice = "";

	if (problem == NULL)
		return;
	if (problem->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION ||
		problem->sqlerrcode == ERRCODE_UNDEFINED_OBJECT)
		advice =
			"Cast the arguments, and name the schema of whatever is not built in.  ";
	else if (problem->hint != NULL)
		advice = psprintf("%s  ", problem->hint);
	ereport(
		level, errcode(problem->sqlerrcode),
		errmsg("the transform of column \"%s\" does not fit table %s: %s",
			   printable(transform->column), table_name_label(transform->table),
			   problem->message),
		errhint(
			"%sChange \"transform\" in table_options, with mysql_cdc.alter_subscription() if the subscription exists.",
			advice));
}

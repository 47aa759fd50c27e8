/*
 * coerce.c
 *		From the type that a reader gives to the one that was declared.
 *
 * PostgreSQL's own casts round and cut: 1.5 becomes the integer 2, and noon
 * becomes a date.  Here a value arrives whole or not at all.  It goes as text
 * to a type that takes all of it, and from there by a cast that is checked by
 * casting back.  A cast that an extension or a user made is taken at its word.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "common/glue.h"
#include "value/converter.h"

#define SHOWN_VALUE_BYTES 60

typedef enum StageKind
{
	STAGE_PRINT, /* to text */
	STAGE_PARSE, /* from text */
	STAGE_CAST,
	STAGE_TO_JSONB,
	STAGE_PARSE_JSONB,
	STAGE_TO_BYTES /* text to its UTF-8 */
} StageKind;

/* One stage.  If it is "checked", the stages in "back" must undo it. */
typedef struct CoercionStage
{
	StageKind kind;
	Oid from;
	FmgrInfo function; /* for printing or parsing */
	Oid io_parameter;
	ExprState *cast;
	bool checked;
	List *back;
	FmgrInfo equal; /* of "from" */
} CoercionStage;

struct Coercion
{
	List *stages;
	ExprContext *expressions;
	MemoryContext memory;
	bool reads_times; /* an input function may consult the time settings */
	bool merges_values;
	bool is_domain;
	void *domain_cache;
};

static bool
is_built_in(Oid object)
{
	return object < FirstUnpinnedObjectId;
}

static CoercionStage *
add_stage(List **stages, StageKind kind, Oid from)
{
	CoercionStage *stage = palloc0(sizeof(CoercionStage));

	stage->kind = kind;
	stage->from = from;
	*stages = lappend(*stages, stage);
	return stage;
}

static void
add_print(List **stages, Oid from)
{
	Oid output;
	bool is_varlena;

	if (from == TEXTOID || from == VARCHAROID)
		return;
	getTypeOutputInfo(from, &output, &is_varlena);
	fmgr_info(output, &add_stage(stages, STAGE_PRINT, from)->function);
}

static CoercionStage *
add_parse(List **stages, Oid to)
{
	CoercionStage *stage = add_stage(stages, STAGE_PARSE, TEXTOID);
	Oid input;

	getTypeInputInfo(to, &input, &stage->io_parameter);
	fmgr_info(input, &stage->function);
	return stage;
}

static CoercionStage *
add_cast(List **stages, Oid from, PgType to)
{
	CoercionStage *stage = add_stage(stages, STAGE_CAST, from);
	CaseTestExpr *input = makeNode(CaseTestExpr);
	Node *cast;

	input->typeId = from;
	input->typeMod = -1;
	input->collation = get_typcollation(from);

	/* An explicit cast to a typmod cuts where an assignment refuses. */
	cast = coerce_to_target_type(NULL, (Node *) input, from, to.oid, to.typmod,
								 from == to.oid ? COERCION_ASSIGNMENT
												: COERCION_EXPLICIT,
								 COERCE_IMPLICIT_CAST, -1);
	if (cast == NULL)
		elog(ERROR, "no cast from type %u to type %u", from, to.oid);
	assign_expr_collations(NULL, cast);
	stage->cast = ExecInitExpr(expression_planner((Expr *) cast), NULL);
	return stage;
}

/* Requires that the stage's result, converted back, equals its input. */
static void
add_check(CoercionStage *stage)
{
	TypeCacheEntry *type = lookup_type_cache(stage->from, TYPECACHE_EQ_OPR);

	stage->checked = OidIsValid(type->eq_opr);
	if (stage->checked)
		fmgr_info(get_opcode(type->eq_opr), &stage->equal);
}

/* For a type whose input function rounds or cuts, a type whose does not. */
static Oid
wider_type(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case FLOAT4OID:
		case FLOAT8OID:
		case MONEYOID:
			return NUMERICOID;
		case DATEOID:
		case TIMESTAMPOID:
			return TIMESTAMPTZOID;
		case TIMEOID:
			return TIMETZOID;
		case NAMEOID:
		case CHAROID:
			return TEXTOID;
		default:
			return type;
	}
}

static void
add_narrowing(List **stages, Oid from, Oid to)
{
	CoercionStage *stage = add_cast(stages, from, (PgType){to, -1});

	/* The cast from a float keeps only 15 digits; its text has them all. */
	if (to == FLOAT4OID || to == FLOAT8OID)
	{
		add_print(&stage->back, to);
		add_parse(&stage->back, from);
	}
	else
		add_cast(&stage->back, to, (PgType){from, -1});
	add_check(stage);
}

static void
add_conversion_by_text(Coercion *coercion, Oid from, Oid to)
{
	Oid wide = wider_type(to);

	if (from != wide)
	{
		add_print(&coercion->stages, from);
		if (wide != TEXTOID && wide != VARCHAROID)
		{
			Oid input = add_parse(&coercion->stages, wide)->function.fn_oid;

			coercion->reads_times =
				!type_is_enum(wide) &&
				func_volatile(input) != PROVOLATILE_IMMUTABLE;
		}
	}
	if (wide != to)
		add_narrowing(&coercion->stages, wide, to);
}

/* Whether an extension or a user has made one. */
bool
has_own_cast(Oid from, Oid to)
{
	Oid function;

	return !is_string_type(to) &&
		   find_coercion_pathway(to, from, COERCION_EXPLICIT, &function) ==
			   COERCION_PATH_FUNC &&
		   !is_built_in(function);
}

static bool
drops_the_date(Oid from, Oid to)
{
	return (from == DATEOID || from == TIMESTAMPOID ||
			from == TIMESTAMPTZOID) &&
		   (to == TIMEOID || to == TIMETZOID);
}

static void
add_conversion(Converter *converter, Coercion *coercion, Oid from, Oid to)
{
	bool from_text = from != BYTEAOID && column_is_string(converter->column);

	if (drops_the_date(from, to))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" holds dates, which type %s cannot",
					   printable(converter->column->name), format_type_be(to)),
				errhint("Give the column the type %s.", format_type_be(from)));

	/* '1' and '01' are two keys, but one integer. */
	coercion->merges_values = from_text && to != TEXTOID && to != VARCHAROID;

	if (to == JSONBOID || (to == JSONOID && !from_text))
	{
		add_stage(&coercion->stages,
				  from_text ? STAGE_PARSE_JSONB : STAGE_TO_JSONB, from);
		if (to == JSONOID)
			add_print(&coercion->stages, JSONBOID);
	}
	else if (has_own_cast(from, to))
		add_cast(&coercion->stages, from, (PgType){to, -1});
	else if (to == BYTEAOID)
	{
		add_print(&coercion->stages, from);
		add_stage(&coercion->stages, STAGE_TO_BYTES, TEXTOID);
	}
	else
		add_conversion_by_text(coercion, from, to);
}

Coercion *
coercion_create(Converter *converter)
{
	Coercion *coercion = palloc0(sizeof(Coercion));
	PgType from = converter->read_type;
	PgType to = converter->type;

	to.oid = getBaseTypeAndTypmod(to.oid, &to.typmod);
	if (from.oid != to.oid)
		add_conversion(converter, coercion, from.oid, to.oid);
	if (to.typmod >= 0 && (from.oid != to.oid || from.typmod != to.typmod))
	{
		CoercionStage *stage = add_cast(&coercion->stages, to.oid, to);

		if (is_built_in(to.oid))
			add_check(stage);
	}

	coercion->is_domain = to.oid != converter->type.oid;
	if (coercion->stages == NIL && !coercion->is_domain)
	{
		pfree(coercion);
		return NULL;
	}
	coercion->memory = CurrentMemoryContext;
	coercion->expressions = CreateStandaloneExprContext();
	return coercion;
}

static Datum
run_cast(Coercion *coercion, const CoercionStage *stage, Datum value)
{
	bool isnull;

	coercion->expressions->caseValue_datum = value;
	coercion->expressions->caseValue_isNull = false;
	value = ExecEvalExpr(stage->cast, coercion->expressions, &isnull);
	if (isnull)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the cast to its type gave NULL"));
	return value;
}

static Datum
run_stage(Converter *converter, CoercionStage *stage, Datum value)
{
	JsonbValue tree;
	char *string;

	switch (stage->kind)
	{
		case STAGE_PRINT:
			return CStringGetTextDatum(
				OutputFunctionCall(&stage->function, value));
		case STAGE_PARSE:
			return InputFunctionCall(&stage->function,
									 TextDatumGetCString(value),
									 stage->io_parameter, -1);
		case STAGE_CAST:
			return run_cast(converter->coercion, stage, value);
		case STAGE_TO_JSONB:
			datum_to_tree(value, stage->from, &tree);
			return JsonbPGetDatum(JsonbValueToJsonb(&tree));
		case STAGE_PARSE_JSONB:
			string = TextDatumGetCString(value);
			return JsonbPGetDatum(
				json_parse(converter, string, strlen(string)));
		case STAGE_TO_BYTES:
			string = to_utf8(TextDatumGetCString(value));
			return make_varlena(string, strlen(string));
	}
	pg_unreachable();
}

static bool
leads_back(Converter *converter, CoercionStage *stage, Datum input,
		   Datum result)
{
	foreach_ptr(CoercionStage, back, stage->back)
		result = run_stage(converter, back, result);
	return DatumGetBool(
		FunctionCall2Coll(&stage->equal, C_COLLATION_OID, input, result));
}

static void
raise_inexact(const Converter *converter, Oid type, Datum value)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	raise_misfit(
		converter, ERRCODE_DATA_EXCEPTION,
		psprintf("\"%s\"", abbreviate(OidOutputFunctionCall(output, value),
									  SHOWN_VALUE_BYTES)));
}

static Datum
run_stages(Converter *converter, Datum value)
{
	foreach_ptr(CoercionStage, stage, converter->coercion->stages)
	{
		Datum result = run_stage(converter, stage, value);

		if (stage->checked && !leads_back(converter, stage, value, result))
			raise_inexact(converter, stage->from, value);
		value = result;
	}
	return value;
}

static void
pin_setting(int *level, const char *name, const char *value)
{
	if (*level == 0)
		*level = NewGUCNestLevel();
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
}

/*
 * Gives the settings that printing and parsing consult their defaults.  Returns
 * the level to restore, or 0 if they had them.  An error restores it too.
 */
static int
pin_settings(const Coercion *coercion)
{
	int level = 0;
	long offset;

	if (extra_float_digits < 1)
		pin_setting(&level, "extra_float_digits", "1");
	if (bytea_output != BYTEA_OUTPUT_HEX)
		pin_setting(&level, "bytea_output", "hex");
	if (DateStyle != USE_ISO_DATES || DateOrder != DATEORDER_MDY)
		pin_setting(&level, "DateStyle", "ISO, MDY");
	if (IntervalStyle != INTSTYLE_POSTGRES)
		pin_setting(&level, "IntervalStyle", "postgres");
	if (coercion->reads_times &&
		(!pg_get_timezone_offset(session_timezone, &offset) || offset != 0))
		pin_setting(&level, "TimeZone", "UTC");
	return level;
}

Datum
coerce(Converter *converter, Datum value, bool isnull)
{
	Coercion *coercion = converter->coercion;
	ErrorContextCallback callback = {error_context_stack,
									 conversion_error_callback, converter};

	if (converter->in_key && coercion->merges_values)
		converter->context->ambiguous_key = true;
	error_context_stack = &callback;
	if (!isnull && coercion->stages != NIL)
	{
		int level = pin_settings(coercion);

		value = run_stages(converter, value);
		if (level != 0)
			AtEOXact_GUC(true, level);
	}
	if (coercion->is_domain)
		domain_check(value, isnull, converter->type.oid,
					 &coercion->domain_cache, coercion->memory);
	error_context_stack = callback.previous;
	return value;
}

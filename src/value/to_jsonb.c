/*
 * to_jsonb.c
 *		What to_jsonb() makes of the mapped types, whatever the settings are.
 *
 * The results are trees of JsonbValue, with no jbvBinary in them.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "value/converter.h"

static void
set_string(JsonbValue *tree, char *data, size_t length)
{
	*tree = (JsonbValue){.type = jbvString, .val.string = {(int) length, data}};
}

static void
set_cstring(JsonbValue *tree, char *string)
{
	set_string(tree, string, strlen(string));
}

static void
set_number(JsonbValue *tree, Numeric number)
{
	*tree = (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static void
set_printed(JsonbValue *tree, PGFunction output, Datum value)
{
	set_cstring(tree, DatumGetCString(DirectFunctionCall1(output, value)));
}

static void
set_float(JsonbValue *tree, double value, bool is_single)
{
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

	if (is_single)
		float_to_shortest_decimal_buf((float) value, digits);
	else
		double_to_shortest_decimal_buf(value, digits);
	if (isfinite(value))
		set_number(tree, numeric_from_string(digits));
	else
		set_cstring(tree, pstrdup(digits));
}

static void
set_interval(JsonbValue *tree, const Interval *interval)
{
	char printed[MAXDATELEN + 1];
	struct pg_itm fields;

	interval2itm(*interval, &fields);
	EncodeInterval(&fields, INTSTYLE_POSTGRES, printed);
	set_cstring(tree, pstrdup(printed));
}

static void
set_hex(JsonbValue *tree, const bytea *bytes)
{
	size_t length = VARSIZE_ANY_EXHDR(bytes);
	char *hex = palloc(2 + 2 * length);

	hex[0] = '\\';
	hex[1] = 'x';
	set_string(tree, hex, 2 + hex_encode(VARDATA_ANY(bytes), length, hex + 2));
}

static void
set_text(JsonbValue *tree, Datum value)
{
	text *string = DatumGetTextPP(value);

	set_string(tree, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static void
set_array(JsonbValue *tree, ArrayType *array)
{
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	JsonbValue *elements = palloc(count * sizeof(JsonbValue));
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Datum element;
	bool isnull;

	for (int i = 0; array_iterate(iterator, &element, &isnull); i++)
		datum_to_tree(element, ARR_ELEMTYPE(array), &elements[i]);
	*tree =
		(JsonbValue){.type = jbvArray, .val.array = {count, elements, false}};
}

/* Reads the next value, with all that is in it. */
static void
iterate_value(JsonbIterator **iterator, JsonbValue *tree)
{
	JsonbIteratorToken token = JsonbIteratorNext(iterator, tree, false);
	JsonbValue end;

	check_stack_depth();
	if (token == WJB_BEGIN_ARRAY)
	{
		JsonbValue *elements =
			palloc(tree->val.array.nElems * sizeof(JsonbValue));

		for (int i = 0; i < tree->val.array.nElems; i++)
			iterate_value(iterator, &elements[i]);
		tree->val.array.elems = elements;
		JsonbIteratorNext(iterator, &end, false);
	}
	else if (token == WJB_BEGIN_OBJECT)
	{
		JsonbPair *pairs = palloc0(tree->val.object.nPairs * sizeof(JsonbPair));

		for (int i = 0; i < tree->val.object.nPairs; i++)
		{
			iterate_value(iterator, &pairs[i].key);
			iterate_value(iterator, &pairs[i].value);
		}
		tree->val.object.pairs = pairs;
		JsonbIteratorNext(iterator, &end, false);
	}
}

void
jsonb_to_tree(Jsonb *jsonb, JsonbValue *tree)
{
	JsonbIterator *iterator;

	if (JsonbExtractScalar(&jsonb->root, tree))
		return;
	iterator = JsonbIteratorInit(&jsonb->root);
	iterate_value(&iterator, tree);
}

void
datum_to_tree(Datum value, Oid type, JsonbValue *tree)
{
	const int utc = 0;

	switch (type)
	{
		case INT2OID:
			set_number(tree, int64_to_numeric(DatumGetInt16(value)));
			break;
		case INT4OID:
			set_number(tree, int64_to_numeric(DatumGetInt32(value)));
			break;
		case INT8OID:
			set_number(tree, int64_to_numeric(DatumGetInt64(value)));
			break;
		case NUMERICOID:
			set_number(tree, DatumGetNumeric(value));
			break;
		case FLOAT4OID:
			set_float(tree, DatumGetFloat4(value), true);
			break;
		case FLOAT8OID:
			set_float(tree, DatumGetFloat8(value), false);
			break;
		case TEXTOID:
		case VARCHAROID:
			set_text(tree, value);
			break;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			set_cstring(tree, JsonEncodeDateTime(NULL, value, type, &utc));
			break;
		case INTERVALOID:
			set_interval(tree, DatumGetIntervalP(value));
			break;
		case BYTEAOID:
			set_hex(tree, DatumGetByteaPP(value));
			break;
		case BITOID:
			set_printed(tree, bit_out, value);
			break;
		case UUIDOID:
			set_printed(tree, uuid_out, value);
			break;
		case INETOID:
			set_printed(tree, inet_out, value);
			break;
		case TEXTARRAYOID:
		case FLOAT4ARRAYOID:
			set_array(tree, DatumGetArrayTypeP(value));
			break;
		case JSONBOID:
			jsonb_to_tree(DatumGetJsonbP(value), tree);
			break;
		default:
			elog(ERROR, "type %u is not in the type map", type);
	}
}

void
convert_to_jsonb(Converter *converter, const Cell *cell, JsonbValue *result)
{
	bool isnull = false;
	Datum value;

	result->type = jbvNull;
	if (cell->state == CELL_NULL)
		return;
	if (cell->state != CELL_VALUE)
		elog(ERROR, "cell has no value");
	if (converter->unknown & UNKNOWN_TYPE)
		raise_unknown(converter, "type");

	if (converter->column->type == COLUMN_GEOMETRY)
		set_text(result, read_geometry_hex(converter, cell, &isnull));
	else if (converter->logged.type == LOGGED_JSON)
		json_decode(converter, cell->data, cell->length, result);
	else
	{
		value = converter->read(converter, cell, &isnull);
		if (!isnull)
			datum_to_tree(value, converter->read_type.oid, result);
	}
}

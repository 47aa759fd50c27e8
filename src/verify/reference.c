/*
 * reference.c
 *		A column's values, converted independently of the code being checked.
 *
 * MySQL turns each value into UTF-8 text, and the input function of the local
 * type reads that.  Nothing in binlog/ or value/ has a part in it, so a fault
 * there shows as a difference.  A type that the user has chosen is reached by
 * our converter, and leads_back.c checks the result.  The inputs of a transform
 * go through our converters too, and never reach SQL.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/glue.h"
#include "verify/reference.h"

#define NUL_SYMBOL "\xe2\x90\x80"
#define EWKB_HAS_SRID 0x20

Reference *
reference_create(const Binding *binding, int i, ConvertContext *context,
				 bool independent)
{
	Reference *reference = palloc(sizeof(Reference));
	PgType mapped = mapped_type(&binding->def->columns[i]);

	*reference = (Reference){.column = &binding->def->columns[i],
							 .type = binding->columns[i].local->type,
							 .in_key = binding->columns[i].in_key,
							 .context = context};
	if (binding->columns[i].transform != NULL)
	{
		reference->transform = binding->columns[i].transform;
		reference->computation =
			computation_create(binding, i, context, FORMAT_RESULT, NULL);
		reference->inputs = palloc(binding->def->ncolumns * sizeof(Cell));
	}
	else if (!independent || reference->type.oid != mapped.oid ||
			 (mapped.oid == BITOID && reference->type.typmod != mapped.typmod))
		reference->converter =
			binding_converter(binding, i, context, FORMAT_RESULT, NULL);
	return reference;
}

List *
references_of_inputs(const Binding *binding, int i)
{
	const Transform *transform = binding->columns[i].transform;
	List *references = NIL;

	foreach_int(input, transform ? transform->inputs : NIL)
	{
		Reference *reference = palloc(sizeof(Reference));

		*reference = (Reference){.column = &binding->def->columns[input],
								 .is_input = true};
		references = lappend(references, reference);
	}
	return references;
}

Reference *
reference_as_mapped(const Reference *reference)
{
	Reference *mapped = palloc(sizeof(Reference));

	*mapped = (Reference){.column = reference->column,
						  .type = mapped_type(reference->column),
						  .context = reference->context};
	return mapped;
}

static bool
is_bytes(const TableColumn *column)
{
	return column->type == COLUMN_GEOMETRY || column->type == COLUMN_VECTOR ||
		   (column->charset != NULL && strcmp(column->charset, "binary") == 0 &&
			column->type != COLUMN_ENUM && column->type != COLUMN_SET);
}

char *
recoded_sql(const ConvertContext *context)
{
	return psprintf(
		"CONVERT(CONVERT(CAST(@ AS BINARY) USING %s) USING utf8mb4)",
		context->latin1_holds);
}

/* With @ for the column. */
static const char *
expression_template(const Reference *reference)
{
	const TableColumn *column = reference->column;

	switch (column->type)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return "@ * 1e0";
		case COLUMN_YEAR:
			return "@ + 0";
		case COLUMN_BIT:
			return psprintf("LPAD(BIN(@ + 0), %u, '0')", column->length);
		case COLUMN_DATE:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return psprintf(
				"IF(YEAR(@) > 0 AND MONTH(@) > 0 AND DAY(@) BETWEEN 1 AND "
				"DAY(LAST_DAY(CONCAT(LEFT(@, 8), '01'))), CONCAT(@, '%s'), %s)",
				column->type == COLUMN_TIMESTAMP ? "+00" : "",
				reference->in_key ? "'-infinity'" : "NULL");
		default:
			if (reading_of(reference->context, column, reference->type.oid) ==
				READ_RECODED)
				return recoded_sql(reference->context);
			return is_bytes(column) ? "@" : "CONVERT(@ USING utf8mb4)";
	}
}

void
reference_append_expression(StringInfo sql, const Reference *reference)
{
	if (reference->transform != NULL)
	{
		appendStringInfoString(sql, "NULL");
		return;
	}
	if (reference->converter != NULL || reference->is_input)
	{
		append_column_expression(sql, reference->column);
		return;
	}
	for (const char *c = expression_template(reference); *c != '\0'; c++)
	{
		if (*c == '@')
			append_mysql_identifier(sql, reference->column->name);
		else
			appendStringInfoChar(sql, *c);
	}
}

static void
append_hex(StringInfo text, const uint8 *bytes, size_t length)
{
	enlargeStringInfo(text, (int) Min(2 * length, PG_INT32_MAX));
	text->len +=
		(int) hex_encode((const char *) bytes, length, text->data + text->len);
	text->data[text->len] = '\0';
}

/* MySQL keeps the SRID before the WKB, and EWKB after its type. */
static void
append_geometry(StringInfo text, const Cell *cell)
{
	uint8 head[9];

	if (cell->length < sizeof(head) || memcmp(cell->data, "\0\0\0\0", 4) == 0)
	{
		append_hex(text, cell->data + Min(cell->length, 4),
				   cell->length - Min(cell->length, 4));
		return;
	}
	memcpy(head, cell->data + 4, 5);
	memcpy(head + 5, cell->data, 4);
	head[4] |= EWKB_HAS_SRID;
	append_hex(text, head, sizeof(head));
	append_hex(text, cell->data + sizeof(head), cell->length - sizeof(head));
}

static void
append_vector(StringInfo text, const Cell *cell)
{
	appendStringInfoChar(text, '{');
	for (size_t at = 0; at + sizeof(float) <= cell->length; at += sizeof(float))
	{
		float element;

		memcpy(&element, cell->data + at, sizeof(float));
		appendStringInfo(text, "%s%s", at ? "," : "",
						 float_to_shortest_decimal(element));
	}
	appendStringInfoChar(text, '}');
}

static void
append_characters(StringInfo text, const Cell *cell, ColumnType type)
{
	const char *data = (const char *) cell->data;

	for (size_t at = 0; at < cell->length; at++)
	{
		bool is_escape =
			type == COLUMN_JSON && data[at] == '\\' && at + 1 < cell->length;

		if (is_escape && cell->length - at >= 6 &&
			memcmp(data + at, "\\u0000", 6) == 0)
		{
			appendStringInfoString(text, NUL_SYMBOL);
			at += 5;
		}
		else if (is_escape)
			appendBinaryStringInfo(text, data + at++, 2);
		else if (data[at] == '\0')
			appendStringInfoString(text, NUL_SYMBOL);
		else if (type == COLUMN_SET && data[at] == ',')
			appendStringInfoString(text, "\",\"");
		else if (type == COLUMN_SET && (data[at] == '"' || data[at] == '\\'))
			appendStringInfo(text, "\\%c", data[at]);
		else
			appendStringInfoCharMacro(text, data[at]);
	}
}

static char *
computed_text(const Reference *reference, const Cell *cells)
{
	Datum value;
	Oid output;
	bool varlena;

	foreach_int(input, reference->transform->inputs)
		reference->inputs[input] = cells[foreach_current_index(input)];
	if (compute(reference->computation, reference->inputs, NULL, &value) !=
		CELL_VALUE)
		return NULL;
	getTypeOutputInfo(reference->type.oid, &output, &varlena);
	return OidOutputFunctionCall(output, value);
}

char *
reference_text(const Reference *reference, const Cell *cell)
{
	ColumnType type = reference->column->type;
	StringInfoData text;

	if (reference->transform != NULL)
		return computed_text(reference, cell + 1);
	if (reference->converter != NULL)
		return convert_to_text(reference->converter, cell, reference->type.oid);
	if (cell->state == CELL_NULL || reference->is_input)
		return NULL;
	initStringInfo(&text);
	if (reference->type.oid == BYTEAOID)
		appendStringInfoString(&text, "\\x");
	if (type == COLUMN_GEOMETRY)
		append_geometry(&text, cell);
	else if (type == COLUMN_VECTOR)
		append_vector(&text, cell);
	else if (is_bytes(reference->column))
		append_hex(&text, cell->data, cell->length);
	else if (type == COLUMN_SET)
	{
		appendStringInfoString(&text, cell->length ? "{\"" : "{");
		append_characters(&text, cell, type);
		appendStringInfoString(&text, cell->length ? "\"}" : "}");
	}
	else
		append_characters(&text, cell, type);
	return from_utf8(text.data);
}

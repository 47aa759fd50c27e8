/*
 * row_identity.c
 *		Bytes that are equal for equal values, from the log or from a query.
 *
 * They also stay the same when DDL widens the column.  So most types are taken
 * as text, less the zeros that a wider type adds.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "feed/row_identity.h"

struct IdentityPart
{
	const TableColumn *column;
	Oid type;
	ConvertContext values; /* its own, since these values are never shown */
	BoundColumn source;
};

static PgType
identity_type(const TableColumn *column)
{
	if (column_is_integer(column) &&
		!(column->type == COLUMN_BIGINT && column->is_unsigned))
		return (PgType){INT8OID, -1};
	if (is_binary_string(column) || column->type == COLUMN_GEOMETRY)
		return (PgType){BYTEAOID, -1};
	switch (column->type)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
		case COLUMN_BIT:
		case COLUMN_JSON:
		case COLUMN_VECTOR:
			return mapped_type(column);
		default:
			return (PgType){TEXTOID, -1};
	}
}

IdentityPart *
identity_part_create(Source *source, const StreamTable *table, int column,
					 bool is_key)
{
	IdentityPart *part = palloc0(sizeof(IdentityPart));
	PgType type = identity_type(&table->def->columns[column]);

	part->column = &table->def->columns[column];
	part->type = type.oid;
	part->values.source = source;
	part->source = (BoundColumn){
		column,
		converter_create(&part->values, part->column,
						 table->map ? FORMAT_LOG : FORMAT_RESULT,
						 table->map ? &table->map->columns[column] : NULL, type,
						 is_key && column_is_string(part->column))};
	return part;
}

static void
append_bytes(StringInfo identity, const void *data, size_t length)
{
	int32 prefix = (int32) length;

	appendBinaryStringInfo(identity, (const char *) &prefix, sizeof(prefix));
	appendBinaryStringInfo(identity, data, prefix);
}

/* The length of a number or a time without a fraction of zeros, or midnight. */
static size_t
significant_length(const char *text, size_t length)
{
	static const char midnight[] = " 00:00:00";
	size_t suffix = sizeof(midnight) - 1;

	if (memchr(text, '.', length) != NULL)
	{
		while (text[length - 1] == '0')
			length--;
		length -= text[length - 1] == '.';
	}
	if (length > suffix &&
		memcmp(text + length - suffix, midnight, suffix) == 0)
		length -= suffix;
	return length;
}

static void
append_value(StringInfo identity, const IdentityPart *part, Datum value)
{
	ColumnType type = part->column->type;
	char digits[MAXINT8LEN + 1];

	if (part->type == INT8OID)
		append_bytes(identity, digits, pg_lltoa(DatumGetInt64(value), digits));
	else if (part->type == FLOAT4OID || part->type == FLOAT8OID)
	{
		double number = part->type == FLOAT4OID ? DatumGetFloat4(value)
												: DatumGetFloat8(value);

		number += 0.0; /* MariaDB prints a negative zero without its sign */
		append_bytes(identity, &number, sizeof(number));
	}
	else if (part->type == JSONBOID)
	{
		char *json = JsonbToCString(NULL, &DatumGetJsonbP(value)->root, 0);

		append_bytes(identity, json, strlen(json));
	}
	else
	{
		const struct varlena *bytes = PG_DETOAST_DATUM_PACKED(value);
		size_t length = VARSIZE_ANY_EXHDR(bytes);

		if (type == COLUMN_DECIMAL || type == COLUMN_TIME ||
			type == COLUMN_DATETIME || type == COLUMN_TIMESTAMP)
			length = significant_length(VARDATA_ANY(bytes), length);
		append_bytes(identity, VARDATA_ANY(bytes), length);
	}
}

bool
identity_append(StringInfo identity, IdentityPart *part, const Change *change,
				bool old_row)
{
	int column = part->source.column;
	const Cell *cell =
		old_row ? &change->before[column] : &change->after[column];
	bool isnull = false;
	Datum value;

	/* The new row of an update may leave out what has not changed. */
	if (cell->state == CELL_ABSENT && change->before != NULL)
		cell = &change->before[column];
	part->values.ambiguous_key = false;
	if (cell->state == CELL_VALUE || cell->state == CELL_NULL)
		value = convert(part->source.converter, cell, &isnull);
	else if (!apply_partial_json(&part->source, change, &value))
		return false;

	appendStringInfoChar(identity, isnull ? 'n' : 'v');
	if (!isnull)
		append_value(identity, part, value);
	if (part->values.ambiguous_key)
		append_bytes(identity, cell->data, cell->length);
	return true;
}

/*
 * strings.c
 *		Local values as cells of strings, ENUM, SET, geometry and VECTOR.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "catalog/access.h"
#include "common/compat.h"
#include "common/glue.h"
#include "fallback/value.h"
#include "schema/charsets.h"
#include "schema/unicode.h"
#include "script/literal.h"
#include "value/charset.h"

#define TOO_LONG "It is too long for the column's type there."

/* EWKB begins with its byte order and its kind, whose last byte has flags. */
#define WKB_HEADER_SIZE 5
#define WKB_LITTLE_ENDIAN 1
#define EWKB_HAS_SRID 0x20
#define SRID_SIZE 4

static Cell
buffer_cell(const StringInfoData *buffer)
{
	return (Cell){(const uint8 *) buffer->data, buffer->len, CELL_VALUE};
}

static Cell
hex_cell(const char *digits)
{
	char *bytes = palloc(strlen(digits) / 2 + 1);

	return (Cell){(const uint8 *) bytes,
				  hex_decode(digits, strlen(digits), bytes), CELL_VALUE};
}

/* The bytes of a bytea, or else the value's UTF-8. */
static Cell
local_bytes(const WayBack *way, const char *value)
{
	return way->type == BYTEAOID ? hex_cell(value + strlen("\\x"))
								 : string_cell(to_utf8(value));
}

static Cell
joined_members(const char *array)
{
	StringInfo joined = makeStringInfo();

	foreach_ptr(char, member, array_text_to_strings(array))
		appendStringInfo(joined, "%s%s", joined->len > 0 ? "," : "",
						 to_utf8(member));
	return buffer_cell(joined);
}

/* A character that the set lacks becomes another, so it does not lead back. */
static Cell
encode(Source *source, const char *name, Utf8 string)
{
	const Charset *charset = charset_lookup(source, name);
	bool is_ascii = is_plain_ascii((const uint8 *) string.data, string.length);
	bool has_four_bytes = false;
	StringInfo buffer;

	for (size_t i = 0; !is_ascii && i < string.length; i++)
		has_four_bytes |= (uint8) string.data[i] >= 0xF0;
	if (charset_is(name, "utf8mb4") || charset_is(name, "binary") ||
		(charset_is(name, "utf8mb3") && !has_four_bytes) ||
		(is_ascii && charset_extends_ascii(charset)))
		return (Cell){(const uint8 *) string.data, string.length, CELL_VALUE};
	buffer = makeStringInfo();
	if (charset_encode(charset, string, buffer))
		return buffer_cell(buffer);
	resetStringInfo(buffer);
	appendStringInfoString(buffer, "SELECT HEX(CONVERT(");
	append_mysql_string(buffer, "utf8mb4", string.data, string.length);
	appendStringInfo(buffer, " USING %s))", name);
	name = connection_value(source_connection(source), buffer->data);
	return hex_cell(name ? name : "");
}

static bool
has_label(const TableColumn *column, const char *text, size_t length)
{
	for (int i = 0; i < column->nlabels; i++)
		if (column->labels[i].text == NULL ||
			label_equal(column->labels[i], (Label){text, length}))
			return true;
	return false;
}

static bool
has_labels(const TableColumn *column, Utf8 string)
{
	if (column->type == COLUMN_ENUM)
		return has_label(column, string.data, string.length);
	for (size_t start = 0, end = 0; string.length > 0 && end <= string.length;
		 end++)
	{
		if (end < string.length && string.data[end] != ',')
			continue;
		if (!has_label(column, string.data + start, end - start))
			return false;
		start = end + 1;
	}
	return true;
}

Cell
text_cell(const WayBack *way, const char *value)
{
	const TableColumn *column = way->column;
	Source *source = way->context->source;
	Cell cell = column->type == COLUMN_SET && type_is_array(way->type)
					? joined_members(value)
					: local_bytes(way, value);
	bool is_recoded =
		reading_of(way->context, column, way->type) == READ_RECODED;
	Utf8 stored;

	if (way->type == BOOLOID)
		raise_no_way_back(
			way, value,
			"It is not known how the application spells a truth value there.");
	cell = encode(source,
				  is_recoded ? way->context->latin1_holds : column->charset,
				  charset_decode(charset_lookup(source, "utf8mb4"), cell.data,
								 cell.length));
	stored = charset_decode(charset_lookup(source, column->charset), cell.data,
							cell.length);
	if (column_has_labels(column) && !has_labels(column, stored))
		raise_no_way_back(way, value, "The column has no such label there.");
	if (!column_has_labels(column) &&
		(column->type == COLUMN_TEXT
			 ? cell.length
			 : unicode_count(stored.data, stored.length)) > column->length)
		raise_no_way_back(way, value, TOO_LONG);
	return cell;
}

Cell
bytes_cell(const WayBack *way, const char *value)
{
	uint32 size = way->column->length;
	Cell cell = local_bytes(way, value);

	if (way->type == UUIDOID)
		cell = (Cell){
			DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(value)))
				->data,
			UUID_LEN, CELL_VALUE};
	if (cell.length > size)
		raise_no_way_back(way, value, TOO_LONG);

	/* BINARY(n) pads with zeros. */
	if (way->column->type == COLUMN_CHAR)
		cell = (Cell){memcpy(palloc0(size), cell.data, cell.length), size,
					  CELL_VALUE};
	return cell;
}

/* MySQL keeps the SRID before the WKB, and EWKB after its kind. */
Cell
geometry_cell(const WayBack *way, const char *value)
{
	Cell ewkb =
		way->type == BYTEAOID ? local_bytes(way, value) : hex_cell(value);
	uint8 *stored = palloc0(SRID_SIZE + ewkb.length);
	uint8 flags = ewkb.length >= WKB_HEADER_SIZE + SRID_SIZE
					  ? ewkb.data[WKB_HEADER_SIZE - 1]
					  : UINT8_MAX;
	size_t head = WKB_HEADER_SIZE + (flags == EWKB_HAS_SRID ? SRID_SIZE : 0);

	if ((flags != 0 && flags != EWKB_HAS_SRID) ||
		ewkb.data[0] != WKB_LITTLE_ENDIAN)
		raise_no_way_back(
			way, value,
			"It is not a geometry of two dimensions in little-endian EWKB.");
	memcpy(stored, ewkb.data + WKB_HEADER_SIZE, head - WKB_HEADER_SIZE);
	memcpy(stored + SRID_SIZE, ewkb.data, WKB_HEADER_SIZE - 1);
	memcpy(stored + SRID_SIZE + WKB_HEADER_SIZE, ewkb.data + head,
		   ewkb.length - head);
	return (Cell){stored, SRID_SIZE + WKB_HEADER_SIZE + ewkb.length - head,
				  CELL_VALUE};
}

/* Reads an array, and pgvector's brackets too. */
Cell
vector_cell(const WayBack *way, const char *value)
{
	StringInfo elements = makeStringInfo();

	for (const char *next = value;
		 *next == '{' || *next == '[' || *next == ',';)
	{
		char *end;
		float element = strtof(next + 1, &end);

		appendBinaryStringInfo(elements, (const char *) &element,
							   sizeof(element));
		next = end;
	}
	if (elements->len / sizeof(float) > way->column->length)
		raise_no_way_back(way, value, TOO_LONG);
	return buffer_cell(elements);
}

/*
 * binary.c
 *		Readers of binary strings, and of the types that are kept as one:
 *		geometry, VECTOR, and MariaDB's UUID, INET4 and INET6.
 */
#include "postgres.h"

#include <sys/socket.h>

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/memutils.h"
#include "utils/uuid.h"

#include "base/reader.h"
#include "common/compat.h"
#include "value/converter.h"

/* MySQL stores an SRID and then WKB, which starts with byte order and kind. */
#define SRID_SIZE 4
#define WKB_HEADER_SIZE 5
#define WKB_LITTLE_ENDIAN 1
#define EWKB_HAS_SRID 0x20 /* in the kind's highest byte */
#define POSTGIS_MAX_SRID 999999

static const uint8 empty_collection[] = {
	WKB_LITTLE_ENDIAN, 7, 0, 0, 0, 0, 0, 0, 0};

static bytea *
allocate_varlena(size_t length)
{
	bytea *result = palloc(VARHDRSZ + length);

	SET_VARSIZE(result, VARHDRSZ + length);
	return result;
}

/* A text or a bytea. */
Datum
make_varlena(const void *data, size_t length)
{
	bytea *result = allocate_varlena(length);

	if (length > 0)
		memcpy(VARDATA(result), data, length);
	return PointerGetDatum(result);
}

/* The log leaves out the zeros at the end of a value of fixed size. */
static void
copy_padded(const Converter *converter, const Cell *cell, void *to, size_t size)
{
	if (cell->length > size)
		raise_damaged(converter);
	memset(to, 0, size);
	if (cell->length > 0)
		memcpy(to, cell->data, cell->length);
}

static Datum
read_bytes_value(Converter *converter, const Cell *cell, bool *isnull)
{
	Cell value =
		converter->logged.compressed ? expand_cell(converter, cell) : *cell;
	size_t size = converter->logged.type == LOGGED_CHAR
					  ? converter->logged.length
					  : value.length;
	bytea *result;

	if (size == value.length)
		return make_varlena(value.data, size);
	result = allocate_varlena(size);
	copy_padded(converter, &value, VARDATA(result), size);
	return PointerGetDatum(result);
}

static Datum
read_bytes_as_uuid(Converter *converter, const Cell *cell, bool *isnull)
{
	bytea *bytes = DatumGetByteaP(read_bytes_value(converter, cell, isnull));
	int length = (int) VARSIZE(bytes) - VARHDRSZ;

	if (length != UUID_LEN)
		raise_misfit(converter, ERRCODE_STRING_DATA_LENGTH_MISMATCH,
					 psprintf("of %d bytes", length));
	return PointerGetDatum(memcpy(palloc(UUID_LEN), VARDATA(bytes), UUID_LEN));
}

void
plan_bytes(Converter *converter)
{
	bool as_uuid = converter->aim.oid == UUIDOID;

	converter->read = as_uuid ? read_bytes_as_uuid : read_bytes_value;
	converter->read_type = (PgType){as_uuid ? UUIDOID : BYTEAOID, -1};
}

/* An empty value, which a NOT NULL column can be left with, stays empty. */
static Datum
read_ewkb(Converter *converter, const Cell *cell, bool *isnull)
{
	const uint8 *wkb;
	bytea *result;
	uint8 *ewkb;
	bool little_endian;

	if (cell->length == 0)
		return make_varlena(NULL, 0);
	if (cell->length < SRID_SIZE + WKB_HEADER_SIZE)
		raise_damaged(converter);
	wkb = cell->data + SRID_SIZE;
	if (load_le(cell->data, SRID_SIZE) == 0)
		return make_varlena(wkb, cell->length - SRID_SIZE);

	result = allocate_varlena(cell->length);
	ewkb = (uint8 *) VARDATA(result);
	little_endian = wkb[0] == WKB_LITTLE_ENDIAN;
	memcpy(ewkb, wkb, WKB_HEADER_SIZE);
	ewkb[little_endian ? 4 : 1] |= EWKB_HAS_SRID;
	for (int i = 0; i < SRID_SIZE; i++)
		ewkb[WKB_HEADER_SIZE + i] =
			cell->data[little_endian ? i : SRID_SIZE - 1 - i];
	memcpy(ewkb + WKB_HEADER_SIZE + SRID_SIZE, wkb + WKB_HEADER_SIZE,
		   cell->length - SRID_SIZE - WKB_HEADER_SIZE);
	return PointerGetDatum(result);
}

/* The EWKB for PostGIS's cast, which would wrap a large SRID around. */
static Datum
read_ewkb_for_cast(Converter *converter, const Cell *cell, bool *isnull)
{
	Datum ewkb = read_ewkb(converter, cell, isnull);
	uint32 srid;

	if (cell->length == 0)
	{
		count_replacement(converter, ERRCODE_INVALID_BINARY_REPRESENTATION,
						  "a geometry of no bytes");
		return make_varlena(empty_collection, sizeof(empty_collection));
	}
	srid = load_le(cell->data, SRID_SIZE);
	if (srid > POSTGIS_MAX_SRID)
		raise_misfit(converter, ERRCODE_DATA_EXCEPTION,
					 psprintf("with SRID %u", srid));
	return ewkb;
}

/* In capitals, as PostGIS prints it. */
Datum
read_geometry_hex(Converter *converter, const Cell *cell, bool *isnull)
{
	bytea *ewkb = DatumGetByteaP(read_ewkb(converter, cell, isnull));
	size_t length = VARSIZE(ewkb) - VARHDRSZ;
	text *result = allocate_varlena(2 * length);
	char *hex = VARDATA(result);

	hex_encode(VARDATA(ewkb), length, hex);
	for (size_t i = 0; i < 2 * length; i++)
		hex[i] = (char) pg_ascii_toupper(hex[i]);
	return PointerGetDatum(result);
}

void
plan_geometry(Converter *converter)
{
	Oid aim = converter->aim.oid;

	converter->read_type = (PgType){BYTEAOID, -1};
	if (aim == BYTEAOID)
		converter->read = read_ewkb;
	else if (!is_string_type(aim))
		converter->read = read_ewkb_for_cast;
	else
	{
		converter->read = read_geometry_hex;
		converter->read_type.oid = TEXTOID;
	}
}

static Datum
read_vector(Converter *converter, const Cell *cell, bool *isnull)
{
	size_t count = cell->length / sizeof(float);
	Datum *elements;

	if (cell->length % sizeof(float) != 0)
		raise_damaged(converter);
	elements = palloc(count * sizeof(Datum));
	for (size_t i = 0; i < count; i++)
	{
		uint32 bits = load_le(cell->data + i * sizeof(float), sizeof(float));
		float element;

		memcpy(&element, &bits, sizeof(element));
		elements[i] = Float4GetDatum(element);
	}
	return PointerGetDatum(construct_array(elements, (int) count, FLOAT4OID,
										   sizeof(float), true, TYPALIGN_INT));
}

void
plan_vector(Converter *converter)
{
	converter->read = read_vector;
	converter->read_type = (PgType){FLOAT4ARRAYOID, -1};
}

static Datum
parse_with(PGFunction input, const Cell *cell)
{
	return DirectFunctionCall1(input, CStringGetDatum(cell_to_string(cell)));
}

/* MariaDB reorders a UUID in its tables, but not in the log. */
static Datum
read_uuid(Converter *converter, const Cell *cell, bool *isnull)
{
	pg_uuid_t *uuid;

	if (converter->format != FORMAT_LOG)
		return parse_with(uuid_in, cell);
	uuid = palloc(sizeof(pg_uuid_t));
	copy_padded(converter, cell, uuid->data, UUID_LEN);
	return UUIDPGetDatum(uuid);
}

void
plan_uuid(Converter *converter)
{
	converter->read = read_uuid;
	converter->read_type = (PgType){UUIDOID, -1};
}

static Datum
read_inet(Converter *converter, const Cell *cell, bool *isnull)
{
	inet *address;

	if (converter->format != FORMAT_LOG)
		return parse_with(inet_in, cell);
	address = palloc0(sizeof(inet));
	ip_family(address) = converter->column->type == COLUMN_INET4
							 ? PGSQL_AF_INET
							 : PGSQL_AF_INET6;
	ip_bits(address) = ip_maxbits(address);
	copy_padded(converter, cell, ip_addr(address), ip_addrsize(address));
	SET_INET_VARSIZE(address);
	return InetPGetDatum(address);
}

void
plan_inet(Converter *converter)
{
	converter->read = read_inet;
	converter->read_type = (PgType){INETOID, -1};
}

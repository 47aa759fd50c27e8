/*
 * converter.h
 *		What the files of this folder share.  Others use convert.h.
 *
 * A conversion has two steps.  A reader makes a Datum straight from the cell:
 * of the type asked for if it knows how, and else of the nearest that it can.
 * Only in that case does a coercion follow.
 */
#ifndef VALUE_CONVERTER_H
#define VALUE_CONVERTER_H

#include "pgtime.h"
#include "utils/numeric.h"

#include "binlog/decimal.h"
#include "value/charset.h"
#include "value/convert.h"

#define UNSIGNED_BIGINT_DIGITS 20

/* Gets a CELL_VALUE, and sets *isnull only to true. */
typedef Datum (*CellReader)(Converter *converter, const Cell *cell,
							bool *isnull);

typedef struct Coercion Coercion;

struct Converter
{
	ConvertContext *context;
	const TableColumn *column;
	CellFormat format;
	LoggedColumn logged; /* all zero unless the format is FORMAT_LOG */
	bool in_key;
	uint8 unknown; /* those UNKNOWN_* flags that matter in this format */

	PgType type; /* as asked for */
	PgType aim;	 /* what the reader should give, if it can; never a domain */

	CellReader read;
	PgType read_type; /* what it does give, with any typmod it enforces */
	Coercion *coercion;

	/* for the readers */
	Reading reading;
	bool is_unsigned;
	const Charset *charset;
	const Charset
		*held_charset; /* unless it is NULL, as the bytes really are */
	pg_tz *zone;
	bool labels_ambiguous;
	bool doubles_have_point;
};

/* type_map.c */
extern PgType numeric_type(int precision, int scale);

/* convert.c */
extern bool is_string_type(Oid type);
extern void count_replacement(Converter *converter, int sqlstate,
							  const char *what);
extern void raise_misfit(const Converter *converter, int sqlstate,
						 const char *value) __attribute__((noreturn));
extern void raise_damaged(const Converter *converter) __attribute__((noreturn));
extern void raise_unknown(const Converter *converter, const char *property)
	__attribute__((noreturn));
extern void conversion_error_callback(void *converter);
extern Cell expand_cell(const Converter *converter, const Cell *cell);

/* These set "read" and "read_type". */
extern void plan_integer(Converter *converter);
extern void plan_decimal(Converter *converter);
extern void plan_float(Converter *converter);
extern void plan_bit(Converter *converter);
extern void plan_date(Converter *converter);
extern void plan_time(Converter *converter);
extern void plan_text(Converter *converter);
extern void plan_bytes(Converter *converter);
extern void plan_geometry(Converter *converter);
extern void plan_vector(Converter *converter);
extern void plan_uuid(Converter *converter);
extern void plan_inet(Converter *converter);
extern void plan_json(Converter *converter);

/* number.c */
extern uint64 parse_unsigned(const Converter *converter, const Cell *cell);
extern Numeric numeric_from_integer(uint64 magnitude, bool negative);
extern Numeric numeric_from_decimal(const Decimal *decimal);
extern Numeric numeric_from_string(const char *string);

/* text.c */
extern Utf8 to_server_text(Converter *converter, Utf8 string);

/* binary.c */
extern Datum make_varlena(const void *data, size_t length);
extern Datum read_geometry_hex(Converter *converter, const Cell *cell,
							   bool *isnull);

/* json.c */
extern void json_decode(Converter *converter, const uint8 *data, size_t length,
						JsonbValue *tree);
extern Jsonb *json_parse(Converter *converter, const char *data, size_t length);
extern JsonbValue jsonb_string_value(Converter *converter, const void *utf8,
									 size_t length);

/* json_text.c */
extern Jsonb *json_parse_large(const char *data, size_t length);

/* to_jsonb.c */
extern void datum_to_tree(Datum value, Oid type, JsonbValue *tree);

/* coerce.c; the first gives NULL if the reader does it all */
extern Coercion *coercion_create(Converter *converter);
extern bool has_own_cast(Oid from, Oid to);
extern Datum coerce(Converter *converter, Datum value, bool isnull);

#endif

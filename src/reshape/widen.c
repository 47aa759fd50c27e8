/*
 * widen.c
 *		Types that hold all the values of other types.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"

#include "reshape/widen.h"

#define UNLIMITED PG_INT32_MAX

typedef enum Family
{
	FAMILY_NONE,
	FAMILY_EXACT,
	FAMILY_FLOAT,
	FAMILY_STRING,
	FAMILY_BITS,
	FAMILY_DATE
} Family;

/* Within a family, a type holds the values of those that are no larger. */
typedef struct Extent
{
	Family family;
	int size; /* of an exact number, the digits before its point */
	int scale;
} Extent;

static Extent
extent_of(PgType type)
{
	int limit = type.typmod - VARHDRSZ;

	switch (type.oid)
	{
		case BOOLOID:
			return (Extent){FAMILY_EXACT, 1, 0};
		case INT2OID:
			return (Extent){FAMILY_EXACT, 5, 0};
		case INT4OID:
			return (Extent){FAMILY_EXACT, 10, 0};
		case INT8OID:
			return (Extent){FAMILY_EXACT, 19, 0};
		case NUMERICOID:
			if (limit < 0)
				return (Extent){FAMILY_EXACT, UNLIMITED, UNLIMITED};
			return (Extent){FAMILY_EXACT, (limit >> 16) - (limit & 0xffff),
							limit & 0xffff};
		case FLOAT4OID:
			return (Extent){FAMILY_FLOAT, 4, 0};
		case FLOAT8OID:
			return (Extent){FAMILY_FLOAT, 8, 0};
		case VARCHAROID:
		case TEXTOID:
			return (Extent){FAMILY_STRING, limit < 0 ? UNLIMITED : limit, 0};
		case BITOID:
			return (Extent){FAMILY_BITS, type.typmod, 0};
		case DATEOID:
			return (Extent){FAMILY_DATE, 1, 0};
		case TIMESTAMPOID:
			return (Extent){FAMILY_DATE, 2, 0};
		case TIMESTAMPTZOID:
			return (Extent){FAMILY_DATE, 3, 0};
		default:
			return (Extent){FAMILY_NONE, 0, 0};
	}
}

bool
same_family(PgType a, PgType b)
{
	Family family = extent_of(a).family;

	return family == FAMILY_NONE ? a.oid == b.oid
								 : family == extent_of(b).family;
}

bool
widens(PgType narrow, PgType wide)
{
	Extent from = extent_of(narrow);
	Extent to = extent_of(wide);

	if (same_type(narrow, wide))
		return true;

	/* An integer type lacks some of the numbers with its count of digits. */
	if (narrow.oid == NUMERICOID && wide.oid != NUMERICOID)
		to.size--;
	return from.family != FAMILY_NONE && from.family == to.family &&
		   from.size <= to.size && from.scale <= to.scale;
}

/* Whether a cast gives the text that a source's value would have become. */
static bool
casts_to_its_text(PgType type)
{
	TYPCATEGORY category = TypeCategory(type.oid);

	return category != TYPCATEGORY_DATETIME &&
		   category != TYPCATEGORY_TIMESPAN && category != TYPCATEGORY_ARRAY &&
		   type.oid != BYTEAOID && type.oid != INETOID;
}

static bool
is_number(Extent extent)
{
	return extent.family == FAMILY_EXACT || extent.family == FAMILY_FLOAT;
}

bool
common_type(PgType now, PgType other, PgType *common)
{
	Extent a = extent_of(now);
	Extent b = extent_of(other);

	if (widens(other, now))
		*common = now;
	else if (widens(now, other))
		*common = other;
	else if (is_number(a) && is_number(b))
		*common = (PgType){NUMERICOID, -1};
	else if (a.family == FAMILY_STRING
				 ? other.oid != BYTEAOID
				 : b.family == FAMILY_STRING && casts_to_its_text(now))
		*common = (PgType){TEXTOID, -1};
	else
		return false;
	return true;
}

/*
 * Without a length, a cast cannot cut a value that does not fit.  It would pad
 * bits on the right, while MySQL takes them for a number.
 */
char *
cast_sql(const char *name, PgType from, PgType to)
{
	if (from.oid == BITOID && to.oid == BITOID && to.typmod >= 0)
		return psprintf("%s::bigint::%s", name, type_sql(to));
	if (!can_coerce_type(1, &from.oid, &to.oid, COERCION_EXPLICIT))
		name = psprintf("%s::text", name);
	return psprintf("%s::%s", name, type_sql((PgType){to.oid, -1}));
}

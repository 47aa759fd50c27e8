/*
 * type_map.c
 *		The PostgreSQL type of each MySQL column, and how to select it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "value/converter.h"

static PgType
plain(Oid oid)
{
	return (PgType){oid, -1};
}

PgType
numeric_type(int precision, int scale)
{
	return (PgType){NUMERICOID, ((precision << 16) | scale) + VARHDRSZ};
}

/* PostGIS's type, in whichever schema it is installed, or else bytea. */
static Oid
geometry_type(void)
{
	Oid postgis = get_extension_oid("postgis", true);
	Oid result = BYTEAOID;
	CatCList *types;

	if (!OidIsValid(postgis))
		return result;
	types = SearchSysCacheList1(TYPENAMENSP, CStringGetDatum("geometry"));
	for (int i = 0; i < types->n_members; i++)
	{
		Oid type = ((Form_pg_type) GETSTRUCT(&types->members[i]->tuple))->oid;

		if (getExtensionOfObject(TypeRelationId, type) == postgis)
			result = type;
	}
	ReleaseSysCacheList(types);
	return result;
}

static PgType
string_type(const TableColumn *column)
{
	if (is_binary_string(column))
		return plain(BYTEAOID);

	/* SQL_ASCII would count bytes against a limit that is in characters. */
	if (column->type == COLUMN_TEXT || column->length == 0 ||
		GetDatabaseEncoding() == PG_SQL_ASCII)
		return plain(TEXTOID);
	return (PgType){VARCHAROID, (int32) column->length + VARHDRSZ};
}

PgType
mapped_type(const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_TINYINT:
		case COLUMN_YEAR:
			return plain(INT2OID);
		case COLUMN_SMALLINT:
			return plain(column->is_unsigned ? INT4OID : INT2OID);
		case COLUMN_MEDIUMINT:
			return plain(INT4OID);
		case COLUMN_INT:
			return plain(column->is_unsigned ? INT8OID : INT4OID);
		case COLUMN_BIGINT:
			return column->is_unsigned ? numeric_type(UNSIGNED_BIGINT_DIGITS, 0)
									   : plain(INT8OID);
		case COLUMN_DECIMAL:
			return numeric_type((int) column->length, column->scale);
		case COLUMN_FLOAT:
			return plain(FLOAT4OID);
		case COLUMN_DOUBLE:
			return plain(FLOAT8OID);
		case COLUMN_BIT:
			return (PgType){BITOID, (int32) column->length};
		case COLUMN_DATE:
			return plain(DATEOID);
		case COLUMN_TIME:
			return plain(INTERVALOID);
		case COLUMN_DATETIME:
			return plain(TIMESTAMPOID);
		case COLUMN_TIMESTAMP:
			return plain(TIMESTAMPTZOID);
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
			return string_type(column);
		case COLUMN_ENUM:
			return plain(TEXTOID);
		case COLUMN_SET:
			return plain(TEXTARRAYOID);
		case COLUMN_JSON:
			return plain(JSONBOID);
		case COLUMN_GEOMETRY:
			return plain(geometry_type());
		case COLUMN_VECTOR:
			return plain(FLOAT4ARRAYOID);
		case COLUMN_UUID:
			return plain(UUIDOID);
		case COLUMN_INET4:
		case COLUMN_INET6:
			return plain(INETOID);
	}
	elog(ERROR, "unrecognized column type: %d", (int) column->type);
}

static void
append_wrapped(StringInfo sql, const char *before, const TableColumn *column,
			   const char *after)
{
	appendStringInfoString(sql, before);
	append_mysql_identifier(sql, column->name);
	appendStringInfoString(sql, after);
}

void
append_column_expression(StringInfo sql, const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			/*
			 * A bare FLOAT prints rounded.  Adding 0 would lose the sign of -0.
			 */
			append_wrapped(sql, "", column, " * 1e0");
			break;
		case COLUMN_BIT:
			append_wrapped(sql, "CAST(", column, " AS UNSIGNED)");
			break;
		case COLUMN_YEAR:
			/* MariaDB's YEAR(2) hides its century. */
			append_wrapped(sql, "IF(LENGTH(", column, ") = 2, ");
			append_wrapped(sql, "YEAR(", column, "), ");
			append_wrapped(sql, "", column, ")");
			break;
		case COLUMN_VECTOR:
			append_wrapped(sql, "CAST(", column, " AS BINARY)");
			break;
		default:
			append_mysql_identifier(sql, column->name);
			break;
	}
}

/*
 * debezium_schema.c
 *		The "schema" part of Debezium's keys and values.
 *
 * Members are in the order in which Kafka Connect's JsonConverter prints them,
 * since a key's schema is part of the bytes by which Kafka compares keys.
 */
#include "postgres.h"

#include "feed/debezium_schema.h"
#include "value/debezium.h"

#define FIELD(type, optional, name)                                            \
	"{\"type\":\"" type "\",\"optional\":" optional ",\"field\":\"" name "\"}"
#define REQUIRED(type, name) FIELD(type, "false", name)
#define OPTIONAL(type, name) FIELD(type, "true", name)
#define STRUCT_OF(fields) "\"type\":\"struct\",\"fields\":[" fields "]"
#define NAMED(name) ",\"name\":\"" name "\",\"version\":1"
#define TYPE(type) "\"type\":\"" type "\""

/* The members of a field that come before "optional", and those after it. */
typedef struct FieldType
{
	const char *physical;
	const char *logical; /* NULL if the physical type says it all */
} FieldType;

/* clang-format off */
#define SOURCE_FIELD \
	"{" STRUCT_OF( \
		REQUIRED("string", "version") "," \
		REQUIRED("string", "connector") "," \
		REQUIRED("string", "name") "," \
		REQUIRED("int64", "ts_ms") "," \
		"{" TYPE("string") ",\"optional\":true" NAMED("io.debezium.data.Enum") \
			",\"parameters\":{\"allowed\":\"true,first," \
			"first_in_data_collection,last_in_data_collection,last,false," \
			"incremental\"},\"default\":\"false\",\"field\":\"snapshot\"}," \
		REQUIRED("string", "db") "," \
		OPTIONAL("string", "sequence") "," \
		OPTIONAL("int64", "ts_us") "," \
		OPTIONAL("int64", "ts_ns") "," \
		OPTIONAL("string", "table") "," \
		REQUIRED("int64", "server_id") "," \
		OPTIONAL("string", "gtid") "," \
		REQUIRED("string", "file") "," \
		REQUIRED("int64", "pos") "," \
		REQUIRED("int32", "row") "," \
		OPTIONAL("int64", "thread") "," \
		OPTIONAL("string", "query")) \
	",\"optional\":false" NAMED("io.debezium.connector.mysql.Source") \
	",\"field\":\"source\"}"

/* The envelope's fields that follow "before" and "after". */
static const char envelope_fields[] =
	SOURCE_FIELD ","
	"{" STRUCT_OF(
		REQUIRED("string", "id") ","
		REQUIRED("int64", "total_order") ","
		REQUIRED("int64", "data_collection_order"))
	",\"optional\":true" NAMED("event.block") ",\"field\":\"transaction\"},"
	REQUIRED("string", "op") ","
	OPTIONAL("int64", "ts_ms") ","
	OPTIONAL("int64", "ts_us") ","
	OPTIONAL("int64", "ts_ns");

const char debezium_ddl_key_schema[] =
	"{" STRUCT_OF(REQUIRED("string", "databaseName"))
	",\"optional\":false" NAMED("io.debezium.connector.mysql.SchemaChangeKey")
	"}";

const char debezium_ddl_schema[] =
	"{" STRUCT_OF(
		SOURCE_FIELD ","
		REQUIRED("int64", "ts_ms") ","
		OPTIONAL("string", "databaseName") ","
		OPTIONAL("string", "schemaName") ","
		OPTIONAL("string", "ddl"))
	",\"optional\":false" NAMED("io.debezium.connector.mysql.SchemaChangeValue")
	"}";

static const FieldType point_type = {
	STRUCT_OF(
		REQUIRED("double", "x") ","
		REQUIRED("double", "y") ","
		OPTIONAL("bytes", "wkb") ","
		OPTIONAL("int32", "srid")),
	NAMED("io.debezium.data.geometry.Point") ",\"doc\":\"Geometry (POINT)\""};

static const FieldType geometry_type = {
	STRUCT_OF(
		REQUIRED("bytes", "wkb") ","
		OPTIONAL("int32", "srid")),
	NAMED("io.debezium.data.geometry.Geometry") ",\"doc\":\"Geometry\""};
/* clang-format on */

static char *
labelled_type(const char *name, const TableColumn *column)
{
	StringInfoData allowed;
	StringInfoData out;

	initStringInfo(&allowed);
	for (int i = 0; i < column->nlabels; i++)
	{
		const Label *label = &column->labels[i];

		if (i > 0)
			appendStringInfoChar(&allowed, ',');
		for (size_t b = 0; label->text != NULL && b < label->length; b++)
		{
			if (label->text[b] == ',')
				appendStringInfoChar(&allowed, '\\');
			appendStringInfoChar(&allowed, label->text[b]);
		}
	}
	initStringInfo(&out);
	appendStringInfo(&out, "%s,\"parameters\":{\"allowed\":", name);
	append_debezium_string(&out, allowed.data);
	appendStringInfoChar(&out, '}');
	return out.data;
}

static FieldType
field_type(const TableColumn *column)
{
	switch (column->type)
	{
		case COLUMN_TINYINT:
			return (FieldType){TYPE("int16"), NULL};
		case COLUMN_SMALLINT:
			return (FieldType){
				column->is_unsigned ? TYPE("int32") : TYPE("int16"), NULL};
		case COLUMN_MEDIUMINT:
			return (FieldType){TYPE("int32"), NULL};
		case COLUMN_INT:
			return (FieldType){
				column->is_unsigned ? TYPE("int64") : TYPE("int32"), NULL};
		case COLUMN_BIGINT:
			return (FieldType){TYPE("int64"), NULL};
		case COLUMN_DECIMAL:
			return (FieldType){
				TYPE("bytes"),
				psprintf("%s,\"parameters\":{\"scale\":\"%d\","
						 "\"connect.decimal.precision\":\"%u\"}",
						 NAMED("org.apache.kafka.connect.data.Decimal"),
						 column->scale, column->length)};
		case COLUMN_FLOAT:
		case COLUMN_DOUBLE:
			return (FieldType){is_debezium_float(column) ? TYPE("float")
														 : TYPE("double"),
							   NULL};
		case COLUMN_BIT:
			if (column->length == 1)
				return (FieldType){TYPE("boolean"), NULL};
			return (FieldType){TYPE("bytes"),
							   psprintf("%s,\"parameters\":{\"length\":\"%u\"}",
										NAMED("io.debezium.data.Bits"),
										column->length)};
		case COLUMN_YEAR:
			return (FieldType){TYPE("int32"), NAMED("io.debezium.time.Year")};
		case COLUMN_DATE:
			return (FieldType){TYPE("int32"), NAMED("io.debezium.time.Date")};
		case COLUMN_TIME:
			return (FieldType){TYPE("int64"),
							   NAMED("io.debezium.time.MicroTime")};
		case COLUMN_DATETIME:
			return (FieldType){TYPE("int64"),
							   has_microseconds(column)
								   ? NAMED("io.debezium.time.MicroTimestamp")
								   : NAMED("io.debezium.time.Timestamp")};
		case COLUMN_TIMESTAMP:
			return (FieldType){TYPE("string"),
							   NAMED("io.debezium.time.ZonedTimestamp")};
		case COLUMN_CHAR:
		case COLUMN_VARCHAR:
		case COLUMN_TEXT:
		case COLUMN_UUID:
		case COLUMN_INET4:
		case COLUMN_INET6:
			return (FieldType){is_binary_string(column) ? TYPE("bytes")
														: TYPE("string"),
							   NULL};
		case COLUMN_ENUM:
			return (FieldType){
				TYPE("string"),
				labelled_type(NAMED("io.debezium.data.Enum"), column)};
		case COLUMN_SET:
			return (FieldType){
				TYPE("string"),
				labelled_type(NAMED("io.debezium.data.EnumSet"), column)};
		case COLUMN_JSON:
			return (FieldType){TYPE("string"), NAMED("io.debezium.data.Json")};
		case COLUMN_GEOMETRY:
			return column->is_point ? point_type : geometry_type;
		case COLUMN_VECTOR:
			return (FieldType){"\"type\":\"array\",\"items\":"
							   "{\"type\":\"float\",\"optional\":false}",
							   NAMED("io.debezium.data.FloatVector")};
	}
	elog(ERROR, "unrecognized column type: %d", (int) column->type);
}

/* Adds the column to a list of fields, which is all that the buffer holds. */
static void
append_field(StringInfo fields, Source *source, const TableColumn *column)
{
	FieldType type = field_type(column);

	appendStringInfo(fields, "%s{%s,\"optional\":%s%s",
					 fields->len > 0 ? "," : "", type.physical,
					 column->nullable ? "true" : "false",
					 type.logical ? type.logical : "");
	append_debezium_default(fields, ",\"default\":", source, column);
	appendStringInfoString(fields, ",\"field\":");
	append_debezium_string(fields, column->name);
	appendStringInfoChar(fields, '}');
}

char *
debezium_key_schema(Source *source, const char *topic, const TableDef *table,
					const KeyDef *key)
{
	StringInfoData fields;

	initStringInfo(&fields);
	for (int i = 0; i < key->nparts; i++)
		append_field(&fields, source, &table->columns[key->parts[i].column]);
	return psprintf("{\"type\":\"struct\",\"fields\":[%s],\"optional\":false,"
					"\"name\":\"%s.Key\"}",
					fields.data, topic);
}

char *
debezium_envelope_schema(Source *source, const char *topic,
						 const TableDef *table)
{
	StringInfoData fields;
	char *image;

	initStringInfo(&fields);
	for (int i = 0; table != NULL && i < table->ncolumns; i++)
		if (!table->columns[i].hidden)
			append_field(&fields, source, &table->columns[i]);
	image = psprintf("\"type\":\"struct\",\"fields\":[%s],\"optional\":true,"
					 "\"name\":\"%s.Value\"",
					 fields.data, topic);
	return psprintf(
		"{\"type\":\"struct\",\"fields\":["
		"{%s,\"field\":\"before\"},{%s,\"field\":\"after\"},%s],"
		"\"optional\":false,\"name\":\"%s.Envelope\",\"version\":2}",
		image, image, envelope_fields, topic);
}

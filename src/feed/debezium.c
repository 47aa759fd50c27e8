/*
 * debezium.c
 *		A feed's items as the messages that Debezium would send to Kafka.
 *
 * An item is one message, with two exceptions.  A delete is followed by a
 * tombstone, a message with no value, which lets Kafka compact its key away.
 * An update of the key is a delete and a create, because the two keys may go to
 * different partitions.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/timestamp.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/table_hash.h"
#include "feed/debezium.h"
#include "feed/debezium_schema.h"
#include "feed/metadata.h"
#include "value/debezium.h"

#define MAX_TOPIC_LENGTH 249
#define TOPIC_CHARACTERS                                                       \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

typedef struct Field
{
	const char *label; /* its name as a JSON string, and a colon */
	BoundColumn source;
} Field;

/* What all messages about the rows of one StreamTable share. */
typedef struct TablePlan
{
	const char *topic;
	List *row_fields;
	List *key_fields;		/* NIL if the table has no key */
	const char *key_schema; /* both are NULL if schemas are not wanted */
	const char *envelope_schema;
} TablePlan;

void
check_topic_prefix(const char *prefix)
{
	size_t length = strlen(prefix);

	if (length == 0 || length > MAX_TOPIC_LENGTH ||
		strspn(prefix, TOPIC_CHARACTERS) < length)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid topic prefix \"%s\"",
					   abbreviate(printable(prefix), MAX_TOPIC_LENGTH)),
				errhint("Give \"topic_prefix\" 1 to %d ASCII letters, digits, "
						"dots, hyphens and underscores.",
						MAX_TOPIC_LENGTH));
}

/* prefix.database.table, with "_" for each character that Kafka forbids. */
static char *
topic_name(const DebeziumFormat *format, TableName name)
{
	char *topic =
		psprintf("%s.%s.%s", format->topic_prefix, name.database, name.table);
	int length = 0;

	for (const char *next = topic; *next != '\0' && length < MAX_TOPIC_LENGTH;
		 length++)
	{
		bool allowed = strchr(TOPIC_CHARACTERS, *next) != NULL;
		int size = pg_utf_mblen((const uint8 *) next);

		topic[length] = (char) (allowed ? *next : '_');
		next += strnlen(next, size);
	}
	topic[length] = '\0';
	return topic;
}

static Field *
make_field(ConvertContext *values, const StreamTable *table, int column,
		   bool in_key)
{
	const TableColumn *definition = &table->def->columns[column];
	Field *field = palloc(sizeof(Field));
	StringInfoData label;

	initStringInfo(&label);
	append_debezium_string(&label, definition->name);
	field->label = psprintf("%s:", label.data);
	pfree(label.data);
	field->source.column = column;
	field->source.converter = converter_create(
		values, definition, table->map ? FORMAT_LOG : FORMAT_RESULT,
		table->map ? &table->map->columns[column] : NULL,
		debezium_type(definition), in_key);
	return field;
}

static TablePlan *
make_plan(const DebeziumFormat *format, const FeedItem *item)
{
	const StreamTable *table = item->entry->change.table;
	ConvertContext *values = item->values;
	MemoryContext old = MemoryContextSwitchTo(table->context);
	const TableDef *def = column_lists_apply(item->columns, table->def);
	const KeyDef *key = table_row_key(table->def);
	TablePlan *plan = palloc0(sizeof(TablePlan));

	plan->topic = topic_name(format, def->name);
	for (int i = 0; i < def->ncolumns; i++)
		if (!def->columns[i].hidden)
			plan->row_fields =
				lappend(plan->row_fields, make_field(values, table, i, false));
	for (int i = 0; key != NULL && i < key->nparts; i++)
	{
		int column = key->parts[i].column;

		if (def->columns[column].hidden && !table->def->columns[column].hidden)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"column \"%s\" cannot be left out of Debezium's messages, because it is part of the key",
					printable(def->columns[column].name)),
				errhint(
					"Use lists of columns that keep the key, or read the plain changes."));
		plan->key_fields =
			lappend(plan->key_fields, make_field(values, table, column, true));
	}
	if (format->schemas && key != NULL)
		plan->key_schema =
			debezium_key_schema(values->source, plan->topic, def, key);
	if (format->schemas)
		plan->envelope_schema =
			debezium_envelope_schema(values->source, plan->topic, def);
	MemoryContextSwitchTo(old);
	return plan;
}

static void
append_cell(StringInfo out, const Field *field, const Change *change,
			const Cell *cell)
{
	Datum document;

	if (cell->state == CELL_VALUE || cell->state == CELL_NULL)
		append_debezium_value(out, field->source.converter, cell);
	else if (cell->state == CELL_JSON_DIFF &&
			 apply_partial_json(&field->source, change, &document))
		append_debezium_document(out, DatumGetJsonbP(document));
	else
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the log lacks the value of column \"%s\"",
				   printable(
					   change->table->def->columns[field->source.column].name)),
			errdetail("Debezium's consumers would take a missing value for "
					  "NULL."),
			errhint("Have every MySQL session use binlog_row_image=FULL, and "
					"start after this transaction."));
}

/* The fields of one of the change's images as an object, or null. */
static void
append_image(StringInfo out, List *fields, const Change *change,
			 const Cell *image)
{
	if (image == NULL)
	{
		appendStringInfoString(out, "null");
		return;
	}
	appendStringInfoChar(out, '{');
	foreach_ptr(Field, field, fields)
	{
		if (field != linitial(fields))
			appendStringInfoChar(out, ',');
		appendStringInfoString(out, field->label);
		append_cell(out, field, change, &image[field->source.column]);
	}
	appendStringInfoChar(out, '}');
}

/* Starts a key or a value.  Its payload follows, and then end_document(). */
static StringInfo
begin_document(const char *schema)
{
	StringInfo out = makeStringInfo();

	if (schema != NULL)
	{
		appendStringInfoString(out, "{\"schema\":");
		appendStringInfoString(out, schema);
		appendStringInfoString(out, ",\"payload\":");
	}
	return out;
}

static char *
end_document(StringInfo out, const char *schema)
{
	if (schema != NULL)
		appendStringInfoChar(out, '}');
	return out->data;
}

static void
append_member(StringInfo out, const char *name, const char *value)
{
	appendStringInfo(out, ",\"%s\":", name);
	append_debezium_string(out, value);
}

static void
append_times(StringInfo out, TimestampTz time)
{
	long long microseconds = unix_microseconds(time);

	appendStringInfo(out, ",\"ts_ms\":%lld,\"ts_us\":%lld,\"ts_ns\":%lld",
					 microseconds / 1000, microseconds, microseconds * 1000);
}

static void
append_source(StringInfo out, const DebeziumFormat *format,
			  const FeedItem *item)
{
	const Transaction *transaction = item->entry->transaction;
	bool snapshot = item->entry->is_snapshot_row;

	appendStringInfoString(out, "\"source\":{\"version\":\"" MYSQL_CDC_VERSION
								"\",\"connector\":\"mysql\"");
	append_member(out, "name", format->topic_prefix);
	append_times(out, snapshot ? GetCurrentStatementStartTimestamp()
							   : transaction->commit_time);
	append_member(out, "snapshot", snapshot ? "true" : "false");
	append_member(out, "db", item->name.database);
	append_member(out, "table", item->name.table);
	append_member(out, "gtid", item->entry->gtid);
	append_member(out, "file", transaction->start.file);
	appendStringInfo(out,
					 ",\"pos\":%llu,\"row\":%lld,\"server_id\":%u,"
					 "\"sequence\":null,\"thread\":null,\"query\":null}",
					 (unsigned long long) transaction->start.pos,
					 snapshot ? 0 : (long long) item->entry->change.seq - 1,
					 transaction->server_id);
}

static const char *
make_key(const TablePlan *plan, const Change *change, const Cell *image)
{
	StringInfo out;

	if (plan->key_fields == NIL || image == NULL)
		return NULL;
	out = begin_document(plan->key_schema);
	append_image(out, plan->key_fields, change, image);
	return end_document(out, plan->key_schema);
}

static const char *
make_envelope(const DebeziumFormat *format, const TablePlan *plan,
			  const FeedItem *item, const char *op, const Cell *before,
			  const Cell *after)
{
	const Change *change = &item->entry->change;
	StringInfo out = begin_document(plan->envelope_schema);

	appendStringInfoString(out, "{\"before\":");
	append_image(out, plan->row_fields, change, before);
	appendStringInfoString(out, ",\"after\":");
	append_image(out, plan->row_fields, change, after);
	appendStringInfoChar(out, ',');
	append_source(out, format, item);
	append_member(out, "transaction", NULL);
	append_member(out, "op", op);
	append_times(out, GetCurrentTimestamp());
	appendStringInfoChar(out, '}');
	return end_document(out, plan->envelope_schema);
}

static List *
add_message(List *messages, const char *topic, const char *key,
			const char *value, const char *headers)
{
	DebeziumMessage *message = palloc(sizeof(DebeziumMessage));

	*message = (DebeziumMessage){topic, key, value, headers};
	return lappend(messages, message);
}

static List *
row_messages(const DebeziumFormat *format, const FeedItem *item)
{
	const Change *change = &item->entry->change;
	const TablePlan *plan = change->table->plan;
	const char *old_key;
	const char *new_key;
	bool is_update = item->operation == OPERATION_UPDATE;
	List *messages = NIL;

	if (plan == NULL)
		plan = change->table->plan = make_plan(format, item);
	old_key = make_key(plan, change, change->before);
	new_key = make_key(plan, change, change->after);
	if (is_update && (old_key == NULL || strcmp(old_key, new_key) == 0))
		return add_message(NIL, plan->topic, new_key,
						   make_envelope(format, plan, item, "u",
										 change->before, change->after),
						   NULL);

	if (change->before != NULL)
	{
		const char *headers =
			is_update ? psprintf("{\"__debezium.newkey\":%s}", new_key) : NULL;

		messages = add_message(
			messages, plan->topic, old_key,
			make_envelope(format, plan, item, "d", change->before, NULL),
			headers);
		if (format->tombstones)
			messages =
				add_message(messages, plan->topic, old_key, NULL, headers);
	}
	if (change->after != NULL)
		messages = add_message(
			messages, plan->topic, new_key,
			make_envelope(format, plan, item,
						  item->entry->is_snapshot_row ? "r" : "c", NULL,
						  change->after),
			is_update ? psprintf("{\"__debezium.oldkey\":%s}", old_key) : NULL);
	return messages;
}

static List *
truncate_messages(const DebeziumFormat *format, const FeedItem *item)
{
	const TableChange *truncation =
		linitial(item->entry->change.statement->changes);
	TablePlan plan = {.topic = topic_name(format, item->name)};

	if (format->schemas)
		plan.envelope_schema = debezium_envelope_schema(
			item->values->source, plan.topic,
			column_lists_apply(item->columns, truncation->before));
	return add_message(NIL, plan.topic, NULL,
					   make_envelope(format, &plan, item, "t", NULL, NULL),
					   NULL);
}

/* DDL goes to the topic that is the prefix alone, keyed by its database. */
static List *
ddl_messages(const DebeziumFormat *format, const FeedItem *item)
{
	const char *key_schema = format->schemas ? debezium_ddl_key_schema : NULL;
	const char *schema = format->schemas ? debezium_ddl_schema : NULL;
	StringInfo key = begin_document(key_schema);
	StringInfo value = begin_document(schema);

	appendStringInfoString(key, "{\"databaseName\":");
	append_debezium_string(key, item->name.database);
	appendStringInfoChar(key, '}');

	appendStringInfoChar(value, '{');
	append_source(value, format, item);
	appendStringInfo(value, ",\"ts_ms\":%lld",
					 (long long) unix_microseconds(GetCurrentTimestamp()) /
						 1000);
	append_member(value, "databaseName", item->name.database);
	append_member(value, "schemaName", NULL);

	/* A statement's binary literals may hold bytes that are not valid UTF-8. */
	append_member(value, "ddl",
				  to_utf8(statement_text(item->entry->change.statement)));
	appendStringInfoChar(value, '}');
	return add_message(NIL, format->topic_prefix, end_document(key, key_schema),
					   end_document(value, schema), NULL);
}

static void
raise_cascade(const FeedItem *item)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("the log lacks the rows of %s that a foreign key changed at %s",
			   table_name_label(item->name),
			   position_label(&item->entry->transaction->start)),
		errdetail("Debezium's messages have no place for a foreign key "
				  "action."),
		errhint("To leave those rows out, as Debezium does, set the option "
				"\"on_cascade\" to \"ignore\"."));
}

List *
debezium_messages(const DebeziumFormat *format, const FeedItem *item)
{
	switch (item->operation)
	{
		case OPERATION_INSERT:
		case OPERATION_UPDATE:
		case OPERATION_DELETE:
			return row_messages(format, item);
		case OPERATION_TRUNCATE:
			return truncate_messages(format, item);
		case OPERATION_DDL:
			return ddl_messages(format, item);
		case OPERATION_CASCADE:
			raise_cascade(item);
	}
	pg_unreachable();
}

/*
 * offset.c
 *		Offsets as JSON.
 *
 * Flink writes numbers as strings and Debezium does not, so both are read.
 * Fields that mean nothing here, such as their counts of rows to skip, are
 * ignored: a transaction is always delivered whole.
 */
#include "postgres.h"

#include <jansson.h>

#include "codec/offset.h"
#include "common/glue.h"

static void __attribute__((noreturn)) reject_offset(const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("invalid source offset"), errdetail_internal("%s", detail),
		errhint(
			"Write it as {\"file\": \"mysql-bin.000003\", \"pos\": 1682} or {\"gtids\": \"...\"}, alone or under \"sourceOffset\"."));
}

static json_t *
pack_offset(const SourceOffset *offset, const char *server_name)
{
	json_t *anchor = NULL;

	if (offset->anchor.pos != 0)
		anchor = json_pack("{sIsI}", "pos", (json_int_t) offset->anchor.pos,
						   "digest", (json_int_t) offset->anchor.digest);
	return json_pack("{s{ss} s{ss sI ss* ss* sI sb so* so*}}",
					 "sourcePartition", "server", server_name, "sourceOffset",
					 "file", offset->position.file, "pos",
					 (json_int_t) offset->position.pos, "gtids",
					 offset->gtid_set, "identity", offset->identity,
					 "file_created", (json_int_t) offset->file_created,
					 "by_gtid", (int) offset->by_gtid, "anchor", anchor,
					 "local_gtids", offset->local_gtids ? json_true() : NULL);
}

char *
offset_to_json(const SourceOffset *offset, const char *server_name)
{
	json_t *json = pack_offset(offset, to_utf8(server_name));
	size_t size = json ? json_dumpb(json, NULL, 0, 0) : 0;
	char *text = palloc_extended(size + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_ZERO);
	bool dumped =
		size > 0 && text != NULL && json_dumpb(json, text, size, 0) == size;

	json_decref(json);
	if (!dumped)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
				errmsg("could not write the offset in \"%s\" as JSON",
					   printable(offset->position.file)),
				errdetail("Memory ran out, or the file's name is not UTF-8."));
	return from_utf8(text);
}

/* NULL also for JSON's null. */
static json_t *
field(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

static const char *
text_field(const json_t *object, const char *name)
{
	json_t *value = field(object, name);

	if (value != NULL && !json_is_string(value))
		reject_offset(psprintf("\"%s\" must be a string.", name));
	return value ? pstrdup(json_string_value(value)) : NULL;
}

static int64
number_field(const json_t *object, const char *name)
{
	json_t *value = field(object, name);
	int64 number = json_is_integer(value) ? json_integer_value(value) : -1;

	if (value == NULL)
		return 0;
	if (json_is_string(value))
	{
		const char *digits = json_string_value(value);
		char *end;

		errno = 0;
		number = strtoi64(digits, &end, 10);
		if (errno != 0 || end == digits || end[strspn(end, " ")] != '\0')
			number = -1;
	}
	if (number < 0)
		reject_offset(
			psprintf("\"%s\" must be a whole number, 0 or more.", name));
	return number;
}

static void
unpack_position(const json_t *fields, SourceOffset *offset)
{
	const char *file = text_field(fields, "file");

	if (file == NULL || file[0] == '\0')
	{
		if (offset->gtid_set == NULL)
			reject_offset("It has neither \"file\" nor \"gtids\".");
		return;
	}
	if (strlcpy(offset->position.file, file, BINLOG_NAME_SIZE) >=
		BINLOG_NAME_SIZE)
		reject_offset(psprintf("\"file\" may have at most %d bytes.",
							   BINLOG_NAME_SIZE - 1));
	if (field(fields, "pos") == NULL)
		reject_offset("It has \"file\" but no \"pos\".");
	offset->position.pos = number_field(fields, "pos");
}

static void
unpack_offset(const json_t *json, SourceOffset *offset)
{
	const json_t *nested = field(json, "sourceOffset");
	const json_t *fields = nested ? nested : json;
	const json_t *anchor = field(fields, "anchor");

	if (!json_is_object(fields))
		reject_offset("It must be a JSON object.");
	offset->gtid_set = text_field(fields, "gtids");
	unpack_position(fields, offset);
	offset->identity = text_field(fields, "identity");
	offset->file_created = number_field(fields, "file_created");
	offset->by_gtid = json_is_true(field(fields, "by_gtid"));
	offset->local_gtids = json_is_true(field(fields, "local_gtids"));
	offset->anchor.pos = number_field(anchor, "pos");
	offset->anchor.digest = (uint32) number_field(anchor, "digest");
}

SourceOffset *
offset_from_json(const char *text)
{
	SourceOffset *offset = palloc0(sizeof(SourceOffset));
	json_error_t error;
	json_t *json = json_loads(to_utf8(text), JSON_REJECT_DUPLICATES, &error);

	if (json == NULL)
		reject_offset(psprintf("It is not JSON: %s.", printable(error.text)));
	PG_TRY();
	{
		unpack_offset(json, offset);
	}
	PG_FINALLY();
	{
		json_decref(json);
	}
	PG_END_TRY();
	return offset;
}

/*
 * checksum.c
 *		Checksums of a table's rows, which each server works out for itself.
 *
 * A row's text has a field for each column: "1" for NULL and else "0" if the
 * column can be NULL, the value as printed.c spells it, and a NUL.  No local
 * value holds a NUL, so with the number of rows the text can be read in only
 * one way.  A source value that holds one gives too many fields to match.
 *
 * A checksum is the SHA-256 of all the rows' text, in the order of the key.
 * Where the two servers' orders differ, it is the sum of 64 bits of each row's
 * SHA-256.  Unlike an XOR, a sum counts equal rows.  MD5 and SHA-1 are missing
 * from some servers, and CRC32 is linear, so that exchanged values can cancel.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/cryptohash.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "snapshot/locks.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "verify/checksum.h"
#include "verify/printed.h"
#include "verify/session.h"

/* Not in UTF-8.  It stands for a row whose text MySQL could not build. */
#define NO_TEXT 0xFF

#define HASH_BLOCK_BYTES (32 * 1024)

struct ChecksumPlan
{
	const SourceRows *source;
	const char *row_text;	/* MySQL's SQL */
	const char *local_list; /* a select list on a row "t" */
	bool *has_flag;			/* for each of its entries */
};

/* Receives the target's rows from the executor. */
typedef struct Hasher
{
	DestReceiver receiver;
	const ChecksumPlan *plan;
	bool in_order;
	FmgrInfo *outputs;
	MemoryContext row_context;
	StringInfoData text; /* not hashed yet */
	pg_cryptohash_ctx *hash;
	Checksum result;
} Hasher;

/* As bytes, since the columns' collations need not mix. */
static void
append_source_field(StringInfo fields, const TableColumn *column,
					const PrintedColumn *printed)
{
	const char *text = column_is_integer(column)
						   ? printed->text
						   : psprintf("CAST(%s AS BINARY)", printed->text);

	if (printed->is_null != NULL)
		text = psprintf("%s, IF(%s, X'', %s)", printed->is_null,
						printed->is_null, text);
	append_item(fields, text);
	append_item(fields, "X'00'");
}

ChecksumPlan *
checksum_plan(const SourceRows *source)
{
	const Binding *binding = source->binding;
	ChecksumPlan *plan = palloc(sizeof(ChecksumPlan));
	StringInfo fields = makeStringInfo();
	StringInfo local_list = makeStringInfo();
	int count = 0;

	/* Only PostgreSQL can work out a filter or a transform. */
	if (table_filter(source->table) != NULL || binding->layout->has_transforms)
		return NULL;

	/* Other engines lock the table, for a time that only snapshot/ limits. */
	if (!table_has_engine(binding->def, "innodb"))
		return NULL;
	plan->has_flag = palloc(binding->def->ncolumns * sizeof(bool));
	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		PrintedColumn printed;

		if (binding->columns[i].number == 0)
			continue;
		if (!printed_column(binding, i, &source->table->convert, &printed))
			return NULL;
		append_source_field(fields, &binding->def->columns[i], &printed);
		append_item(local_list, printed.local);
		plan->has_flag[count++] = printed.is_null != NULL;
	}
	plan->source = source;
	plan->row_text =
		psprintf("IFNULL(CONCAT(%s), X'%X')", fields->data, NO_TEXT);
	plan->local_list = local_list->data;
	return count > 0 ? plan : NULL;
}

/*
 * GROUP_CONCAT() takes the rows as the scan brings them.  That is the key's
 * order nearly always, and its own ORDER BY would sort them again.
 */
void
checksum_request(const ChecksumPlan *plan, Connection *reader,
				 const KeyRange *range, bool in_order)
{
	char *list = psprintf(
		in_order
			? "COUNT(*) n, SHA2(IFNULL(GROUP_CONCAT(%s SEPARATOR ''), ''), 256) s"
			: "COUNT(*) n, SUM(CAST(CONV(LEFT(SHA2(%s, 256), 16), 16, 10) AS UNSIGNED)) s",
		plan->row_text);
	const TableDef *def = plan->source->binding->def;
	const char *query = range_select(def, list, range);

	if (!key_range_possible(def))
		give_way_to_ddl(reader, def, true);
	connection_send(reader, query);
}

/* Reads the source's digest, or its sum modulo 2^64.  False if malformed. */
static bool
read_checksum(const Cell *cell, bool in_order, Checksum *checksum)
{
	char *text = cell_to_string(cell);

	if (in_order)
		return cell->length == 2 * sizeof(checksum->digest) &&
			   strspn(text, "0123456789abcdef") == cell->length &&
			   hex_decode(text, cell->length, (char *) checksum->digest) > 0;
	for (; *text >= '0' && *text <= '9'; text++)
		checksum->sum = checksum->sum * 10 + (*text - '0');
	return *text == '\0';
}

Checksum
checksum_receive(Connection *reader, bool in_order)
{
	Checksum checksum = {.is_void = true};
	const Cell *row;

	if (connection_try_answer(reader) != 0)
		return checksum;
	while ((row = connection_fetch(reader, 2)) != NULL)
	{
		checksum.rows = (int64) cell_to_uint64(&row[0]);
		checksum.is_void = !read_checksum(&row[1], in_order, &checksum);
	}
	return checksum;
}

static void
check_hashed(const Hasher *hasher, int status)
{
	if (status < 0)
		elog(ERROR, "could not compute a checksum: %s",
			 pg_cryptohash_error(hasher->hash));
}

static void
hash_text(Hasher *hasher)
{
	check_hashed(hasher,
				 pg_cryptohash_update(hasher->hash, (uint8 *) hasher->text.data,
									  hasher->text.len));
	hasher->result.bytes += hasher->text.len;
	resetStringInfo(&hasher->text);
}

static void
finish_hash(Hasher *hasher, uint8 *digest)
{
	hash_text(hasher);
	check_hashed(hasher, pg_cryptohash_final(hasher->hash, digest,
											 PG_SHA256_DIGEST_LENGTH));
	check_hashed(hasher, pg_cryptohash_init(hasher->hash));
}

/* The source cannot build a longer text either. */
static bool
has_room(Hasher *hasher, Size length)
{
	hasher->result.is_void |= hasher->text.len + length > MaxAllocSize / 2;
	return !hasher->result.is_void;
}

static void
append_characters(Hasher *hasher, const char *data, int length)
{
	if (GetDatabaseEncoding() == PG_SQL_ASCII)
		hasher->result.is_void |= memchr(data, NO_TEXT, length) != NULL;
	else if (GetDatabaseEncoding() != PG_UTF8)
	{
		const char *utf8 = pg_server_to_any(data, length, PG_UTF8);

		length = utf8 == data ? length : (int) strlen(utf8);
		data = utf8;
	}
	if (has_room(hasher, length))
		appendBinaryStringInfoNT(&hasher->text, data, length);
}

static void
append_bytes(Hasher *hasher, const uint8 *data, int length)
{
	static const char digits[] = "0123456789ABCDEF";
	StringInfo text = &hasher->text;

	if (!has_room(hasher, 2 * (Size) length))
		return;
	enlargeStringInfo(text, 2 * length);
	for (int i = 0; i < length; i++)
	{
		text->data[text->len++] = digits[data[i] >> 4];
		text->data[text->len++] = digits[data[i] & 0xF];
	}
}

static void
append_integer(StringInfo text, int64 value)
{
	enlargeStringInfo(text, MAXINT8LEN + 1);
	text->len += pg_lltoa(value, text->data + text->len);
}

static void
append_value(Hasher *hasher, Oid type, FmgrInfo *output, Datum value)
{
	const struct varlena *string;
	const char *printed;

	switch (type)
	{
		case INT4OID:
			append_integer(&hasher->text, DatumGetInt32(value));
			break;
		case INT8OID:
			append_integer(&hasher->text, DatumGetInt64(value));
			break;
		case TEXTOID:
		case VARCHAROID:
			string = PG_DETOAST_DATUM_PACKED(value);
			append_characters(hasher, VARDATA_ANY(string),
							  (int) VARSIZE_ANY_EXHDR(string));
			break;
		case BYTEAOID:
			string = PG_DETOAST_DATUM_PACKED(value);
			append_bytes(hasher, (const uint8 *) VARDATA_ANY(string),
						 (int) VARSIZE_ANY_EXHDR(string));
			break;
		default:
			printed = OutputFunctionCall(output, value);
			append_characters(hasher, printed, (int) strlen(printed));
	}
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	Hasher *hasher = (Hasher *) receiver;
	TupleDesc columns = slot->tts_tupleDescriptor;
	MemoryContext old;

	slot_getallattrs(slot);
	old = MemoryContextSwitchTo(hasher->row_context);
	for (int i = 0; i < columns->natts; i++)
	{
		if (hasher->plan->has_flag[i])
			appendStringInfoCharMacro(&hasher->text,
									  slot->tts_isnull[i] ? '1' : '0');
		else
			hasher->result.is_void |= slot->tts_isnull[i];
		if (!slot->tts_isnull[i])
			append_value(hasher, TupleDescAttr(columns, i)->atttypid,
						 &hasher->outputs[i], slot->tts_values[i]);
		appendStringInfoCharMacro(&hasher->text, '\0');
	}
	MemoryContextSwitchTo(old);
	MemoryContextReset(hasher->row_context);

	hasher->result.rows++;
	if (!hasher->in_order)
	{
		uint64 digest[PG_SHA256_DIGEST_LENGTH / sizeof(uint64)];

		finish_hash(hasher, (uint8 *) digest);
		hasher->result.sum += pg_ntoh64(digest[0]);
	}
	else if (hasher->text.len >= HASH_BLOCK_BYTES)
		hash_text(hasher);
	return !hasher->result.is_void;
}

static void
begin_rows(DestReceiver *receiver, int operation, TupleDesc columns)
{
	Hasher *hasher = (Hasher *) receiver;

	hasher->outputs = palloc(columns->natts * sizeof(FmgrInfo));
	for (int i = 0; i < columns->natts; i++)
	{
		Oid function;
		bool is_varlena;

		getTypeOutputInfo(TupleDescAttr(columns, i)->atttypid, &function,
						  &is_varlena);
		fmgr_info(function, &hasher->outputs[i]);
	}
}

static void
end_rows(DestReceiver *receiver)
{
}

Checksum
checksum_local(const ChecksumPlan *plan, const char *condition,
			   const char *order)
{
	const SourceRows *source = plan->source;
	LiveRows rows = live_rows(source->table, source->target, source->binding);
	Hasher hasher = {
		.receiver = {receive_row, begin_rows, end_rows, end_rows, DestNone},
		.plan = plan,
		.in_order = order != NULL};
	SPIExecuteOptions options = {.dest = &hasher.receiver};
	OwnerScope scope;
	char *sql;

	become_owner(source->target.owner, &scope);
	SPI_connect();
	sql = psprintf("SELECT %s FROM %s%s%s", plan->local_list,
				   live_rows_sql(&rows, condition), order ? " ORDER BY " : "",
				   order ? order : "");

	/* Without statistics, the planner would rather sort than walk the index. */
	if (order != NULL)
		set_config_option("enable_sort", "off", PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	hasher.row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc checksum", ALLOCSET_DEFAULT_SIZES);
	initStringInfo(&hasher.text);
	hasher.hash = pg_cryptohash_create(PG_SHA256);
	check_hashed(&hasher, pg_cryptohash_init(hasher.hash));
	if (SPI_execute_extended(sql, &options) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	if (hasher.in_order)
		finish_hash(&hasher, hasher.result.digest);
	pg_cryptohash_free(hasher.hash);
	SPI_finish();
	leave_owner(&scope);

	/* The source has cut such a text short. */
	hasher.result.is_void |=
		hasher.in_order && hasher.result.bytes >= LONGEST_SOURCE_STRING;
	return hasher.result;
}

void
checksum_add(Checksum *total, const Checksum *part)
{
	total->is_void |= part->is_void;
	total->rows += part->rows;
	total->sum += part->sum;
}

bool
checksums_match(const Checksum *a, const Checksum *b)
{
	return !a->is_void && !b->is_void && a->rows == b->rows &&
		   a->sum == b->sum &&
		   memcmp(a->digest, b->digest, sizeof(a->digest)) == 0;
}

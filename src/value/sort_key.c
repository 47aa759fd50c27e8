/*
 * sort_key.c
 *		Which strings a collation of the source takes for equal.
 *
 * No collation here equals MySQL's, so every weight comes from the source.  But
 * a string's sort key is mostly just the weights of its characters in a row.
 * Those are fetched once, a block of code points at a time.
 *
 * The exceptions are contractions, such as "ch" in Czech.  Among ASCII
 * characters they are found by comparing each pair with the server's key for
 * it.  Other characters are trusted only in collations that are not tailored to
 * a language.  For any string that is left, the server is asked.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "value/charset.h"
#include "value/sort_key.h"

#define BLOCK_SIZE 256
#define BLOCKS (0x110000 / BLOCK_SIZE)
#define ASCII 128

typedef struct Weight
{
	const char *bytes; /* NULL if it is of no use */
	int length;
} Weight;

struct Collator
{
	MemoryContext context;
	char *server; /* its identity */
	char *charset;
	char *name;
	bool pads; /* trailing spaces do not count */

	/* MySQL 8 can put accents and case in further levels, after two zeros. */
	int levels;
	bool contracts[ASCII][ASCII];
	Weight *blocks[BLOCKS];
};

static List *collators = NIL;

static void
append_collated(StringInfo sql, const Collator *collator, const char *value)
{
	appendStringInfo(sql, "CONVERT(%s USING ", value);
	append_mysql_identifier(sql, collator->charset);
	appendStringInfoString(sql, ") COLLATE ");
	append_mysql_identifier(sql, collator->name);
}

static char *
collated(const Collator *collator, const char *utf8, size_t length)
{
	StringInfo literal = makeStringInfo();
	StringInfo sql = makeStringInfo();

	append_mysql_string(literal, "utf8mb4", utf8, length);
	append_collated(sql, collator, literal->data);
	return sql->data;
}

static char *
collated_string(const Collator *collator, const char *string)
{
	const char *utf8 = to_utf8(string);

	return collated(collator, utf8, strlen(utf8));
}

static bool
server_finds_equal(const Collator *collator, Source *source, const char *a,
				   const char *b)
{
	char *answer = connection_value(source_connection(source),
									psprintf("SELECT %s = %s",
											 collated_string(collator, a),
											 collated_string(collator, b)));

	return answer != NULL && strcmp(answer, "1") == 0;
}

static bool
name_ends_in(const Collator *collator, const char *const *endings)
{
	size_t length = strlen(collator->name);

	for (; *endings != NULL; endings++)
	{
		if (length >= strlen(*endings) &&
			strcmp(collator->name + length - strlen(*endings), *endings) == 0)
			return true;
	}
	return false;
}

/* Whether a character beyond ASCII has its weight whatever is next to it. */
static bool
stands_alone(const Collator *collator, pg_wchar c)
{
	static const char *const without_contractions[] = {
		"_bin",
		"_general_ci",
		"_general_cs",
		"_general_nopad_ci",
		"_unicode_ci",
		"_unicode_nopad_ci",
		"_unicode_520_ci",
		"_unicode_520_nopad_ci",
		"_chinese_ci",
		"_japanese_ci",
		"_korean_ci",
		"latin1_swedish_ci",
		"latin1_swedish_nopad_ci",
		NULL};
	static const char *const untailored[] = {
		"utf8mb4_0900_ai_ci", "utf8mb4_0900_as_ci",	  "utf8mb4_0900_as_cs",
		"_uca1400_ai_ci",	  "_uca1400_nopad_ai_ci", NULL};

	/*
	 * Each contraction in Unicode's own table has a middle dot, a combining
	 * mark, or a letter of South or Southeast Asia.
	 */
	static const pg_wchar may_contract[][2] = {
		{0x00B7, 0x00B7}, {0x0300, 0x036F}, {0x0387, 0x0387},  {0x0653, 0x0655},
		{0x0900, 0x1DFF}, {0xAA80, 0xAADF}, {0x10000, 0x1EFFF}};

	if (c >= 0xD800 && c <= 0xDFFF)
		return false;
	if (!name_ends_in(collator, untailored))
		return name_ends_in(collator, without_contractions);
	for (size_t i = 0; i < lengthof(may_contract); i++)
	{
		if (c >= may_contract[i][0] && c <= may_contract[i][1])
			return false;
	}
	return true;
}

static Weight *
fetch_block(const Collator *collator, Source *source, pg_wchar first)
{
	Connection *connection = source_connection(source);
	Weight *block =
		MemoryContextAllocZero(collator->context, BLOCK_SIZE * sizeof(Weight));
	StringInfo sql = makeStringInfo();
	const Cell *row;

	for (pg_wchar c = first; c < first + BLOCK_SIZE; c++)
	{
		unsigned char utf8[5] = {0};

		appendStringInfoString(sql, c == first ? "SELECT " : ", ");
		if (c == 0 || (c >= ASCII && !stands_alone(collator, c)))
			appendStringInfoString(sql, "NULL");
		else
		{
			unicode_to_utf8(c, utf8);
			appendStringInfo(
				sql, "WEIGHT_STRING(%s)",
				collated(collator, (char *) utf8, strlen((char *) utf8)));
		}
	}
	connection_query(connection, sql->data);
	while ((row = connection_fetch(connection, BLOCK_SIZE)) != NULL)
	{
		for (int i = 0; i < BLOCK_SIZE; i++)
		{
			if (row[i].state == CELL_VALUE)
				block[i] = (Weight){arena_copy(context_arena(collator->context),
											   row[i].data, row[i].length),
									(int) row[i].length};
		}
	}
	return block;
}

static Weight
weight_of(Collator *collator, Source *source, pg_wchar c)
{
	Weight **block = &collator->blocks[c / BLOCK_SIZE];

	if (*block == NULL)
		*block = fetch_block(collator, source, c - c % BLOCK_SIZE);
	return (*block)[c % BLOCK_SIZE];
}

static Weight
weight_at_level(const Collator *collator, Weight weight, int level)
{
	int start = 0;

	for (int at = 0; collator->levels > 1 && at + 1 < weight.length; at += 2)
	{
		if (weight.bytes[at] != 0 || weight.bytes[at + 1] != 0)
			continue;
		if (level-- == 0)
			return (Weight){weight.bytes + start, at - start};
		start = at + 2;
	}
	return (Weight){weight.bytes + start,
					level == 0 ? weight.length - start : 0};
}

/* The sort key of some UTF-8; NULL if only the server can tell. */
static StringInfo
compose(Collator *collator, Source *source, const char *utf8, size_t length)
{
	StringInfo key = makeStringInfo();

	for (int level = 0; level < collator->levels; level++)
	{
		pg_wchar previous = ASCII;

		if (level > 0 && key->len == 0)
			return NULL;
		if (level > 0)
			appendBinaryStringInfo(key, "\0", 2);
		for (const unsigned char *at = (const unsigned char *) utf8;
			 at < (const unsigned char *) utf8 + length; at += pg_utf_mblen(at))
		{
			pg_wchar c = utf8_to_unicode(at);
			Weight weight = c < BLOCKS * BLOCK_SIZE
								? weight_of(collator, source, c)
								: (Weight){0};

			if (weight.bytes == NULL || (previous < ASCII && c < ASCII &&
										 collator->contracts[previous][c]))
				return NULL;
			weight = weight_at_level(collator, weight, level);
			appendBinaryStringInfo(key, weight.bytes, weight.length);
			previous = c;
		}
	}
	return key;
}

/* This also finds any other way in which the server's keys are not as ours. */
static void
find_contractions(Collator *collator, Source *source)
{
	Connection *connection = source_connection(source);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc contractions", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	StringInfo codes = makeStringInfo();
	StringInfo pair = makeStringInfo();
	MemoryContext row_context = AllocSetContextCreate(
		context, "mysql_cdc character pair", ALLOCSET_DEFAULT_SIZES);
	const Cell *row;

	for (int c = 1; c < ASCII; c++)
		appendStringInfo(codes, "%sSELECT %d AS c", c > 1 ? " UNION ALL " : "",
						 c);
	append_collated(pair, collator, "CHAR(a.c, b.c USING ascii)");
	connection_query(
		connection,
		psprintf("SELECT a.c, b.c, WEIGHT_STRING(%s) FROM (%s) a, (%s) b",
				 pair->data, codes->data, codes->data));
	MemoryContextSwitchTo(row_context);
	while ((row = connection_fetch(connection, 3)) != NULL)
	{
		uint8 both[] = {cell_to_uint64(&row[0]) % ASCII,
						cell_to_uint64(&row[1]) % ASCII};
		StringInfo key = compose(collator, source, (char *) both, 2);

		collator->contracts[both[0]][both[1]] =
			key == NULL || !same_cell(&row[2], &(Cell){(uint8 *) key->data,
													   key->len, CELL_VALUE});
		MemoryContextReset(row_context);
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(context);
}

static void
study(Collator *collator, Source *source)
{
	Weight letter = weight_of(collator, source, 'a');

	collator->levels = 1;
	for (int at = 0; strstr(collator->name, "_0900_") && at + 1 < letter.length;
		 at += 2)
		collator->levels += letter.bytes[at] == 0 && letter.bytes[at + 1] == 0;
	collator->pads = server_finds_equal(collator, source, "a", "a ");
	find_contractions(collator, source);
}

Collator *
collator_lookup(Source *source, const TableColumn *column)
{
	const char *server = source_info(source)->identity;
	const Collation *usual =
		column->collation ? NULL : default_collation(source, column->charset);
	const char *name = usual ? usual->name : column->collation;
	MemoryContext context;
	MemoryContext old;
	Collator *collator;

	if (name == NULL)
		elog(ERROR, "character set \"%s\" has no collation", column->charset);
	foreach_ptr(Collator, known, collators)
	{
		if (strcmp(known->name, name) == 0 &&
			strcmp(known->server, server) == 0)
			return known;
	}

	/* Move it to the long-lived context only when nothing can fail any more. */
	context = AllocSetContextCreate(CurrentMemoryContext, "mysql_cdc collator",
									ALLOCSET_DEFAULT_SIZES);
	collator = MemoryContextAllocZero(context, sizeof(Collator));
	collator->context = context;
	collator->server = MemoryContextStrdup(context, server);
	collator->charset = MemoryContextStrdup(context, column->charset);
	collator->name = MemoryContextStrdup(context, name);
	study(collator, source);

	MemoryContextSetParent(context, TopMemoryContext);
	old = MemoryContextSwitchTo(TopMemoryContext);
	collators = lappend(collators, collator);
	MemoryContextSwitchTo(old);
	return collator;
}

const char *
collator_name(const Collator *collator)
{
	return collator->name;
}

static StringInfo
compose_string(Collator *collator, Source *source, const char *string)
{
	const char *utf8 = to_utf8(string);
	size_t length = strlen(utf8);

	while (collator->pads && length > 0 && utf8[length - 1] == ' ')
		length--;
	return compose(collator, source, utf8, length);
}

/* Other characters can weigh as much as a space, and so pass for padding. */
static int64
hash_without_padding(Collator *collator, const char *key, int length)
{
	Weight space = collator->blocks[0][' '];

	while (space.length > 0 && length >= space.length &&
		   memcmp(key + length - space.length, space.bytes, space.length) == 0)
		length -= space.length;
	return (int64) hash_bytes_extended((const uint8 *) key, length, 0);
}

bool
sort_key_hash(Collator *collator, Source *source, const char *string,
			  int64 *hash)
{
	StringInfo key = compose_string(collator, source, string);

	if (key == NULL)
		return false;
	*hash = hash_without_padding(collator, key->data, key->len);
	pfree(key->data);
	return true;
}

int64 *
ask_for_sort_key_hashes(Collator *collator, Source *source, List *strings)
{
	Connection *connection = source_connection(source);
	int64 *hashes = palloc0(list_length(strings) * sizeof(int64));
	StringInfo sql = makeStringInfo();
	const Cell *row;

	foreach_ptr(char, string, strings)
		appendStringInfo(
			sql, "%sWEIGHT_STRING(%s(%s))", sql->len > 0 ? ", " : "SELECT ",
			collator->pads ? "RTRIM" : "", collated_string(collator, string));
	connection_query(connection, sql->data);
	while ((row = connection_fetch(connection, list_length(strings))) != NULL)
	{
		for (int i = 0; i < list_length(strings); i++)
			hashes[i] = hash_without_padding(
				collator, (const char *) row[i].data, (int) row[i].length);
	}
	return hashes;
}

bool
collator_equal(Collator *collator, Source *source, const char *a, const char *b)
{
	StringInfo x = compose_string(collator, source, a);
	StringInfo y = compose_string(collator, source, b);

	if (x != NULL && y != NULL && x->len == y->len &&
		memcmp(x->data, y->data, x->len) == 0)
		return true;

	/* With padding, keys can still differ in what passes for it. */
	if (x != NULL && y != NULL && !collator->pads)
		return false;
	return server_finds_equal(collator, source, a, b);
}

/*
 * code_table.c
 *		What each code of a character set means to one server.
 *
 * MySQL's tables differ from iconv's and PostgreSQL's in hundreds of codes,
 * and from MariaDB's in some.  So the server converts every possible code
 * once, in a SELECT that reads no table, and its answers are kept.  Without a
 * server, they come from known_codes.c.
 */
#include "postgres.h"

#include "nodes/bitmapset.h"

#include "base/reader.h"
#include "value/code_table.h"
#include "value/known_codes.h"

/* Every three-byte code, in ujis and eucjpms, starts with this. */
#define EUC_SHIFT 0x8F

/* gb18030's four-byte codes, by their rank. */
#define QUADS_IN_TABLE 50400	   /* 81308130 to 8439FE39 */
#define FIRST_SUPPLEMENTARY 189000 /* 90308130, for U+10000 */
#define SUPPLEMENTARY_COUNT 0x100000

#define BASIC_PLANE_SIZE 0x10000

/* Where the codes of each size lie among the entries. */
#define PAIRS_AT 0x100
#define TRIPLES_AT (PAIRS_AT + 0x10000)
#define QUADS_AT (TRIPLES_AT + 0x10000)

typedef struct ByteRange
{
	uint8 first;
	uint8 last;
} ByteRange;

/* The candidates of each size; the server tells which are well formed. */
static const ByteRange candidates[4][4] = {
	{{0x00, 0xFF}},
	{{0x80, 0xFF}, {0x40, 0xFF}},
	{{EUC_SHIFT, EUC_SHIFT}, {0xA1, 0xFE}, {0xA1, 0xFE}},
	{{0x81, 0x84}, {0x30, 0x39}, {0x81, 0xFE}, {0x30, 0x39}}};

static const int entry_counts[4] = {PAIRS_AT, TRIPLES_AT, QUADS_AT,
									QUADS_AT + QUADS_IN_TABLE};

struct CodeTable
{
	int max_bytes;
	uint32 codes[BASIC_PLANE_SIZE]; /* the one that the server writes, or 0 */
	uint32 entries[FLEXIBLE_ARRAY_MEMBER];
};

/* -1 if the bytes are no four-byte code of gb18030. */
static int
quad_rank(const uint8 *code)
{
	if (code[0] < 0x81 || code[0] > 0xFE || code[1] < '0' || code[1] > '9' ||
		code[2] < 0x81 || code[2] > 0xFE || code[3] < '0' || code[3] > '9')
		return -1;
	return (((code[0] - 0x81) * 10 + code[1] - '0') * 126 + code[2] - 0x81) *
			   10 +
		   code[3] - '0';
}

/* -1 if the table has no place for the code. */
static inline int
entry_index(const uint8 *code, int size)
{
	int rank;

	switch (size)
	{
		case 1:
			return code[0];
		case 2:
			return PAIRS_AT + (int) load_be(code, 2);
		case 3:
			return code[0] == EUC_SHIFT
					   ? TRIPLES_AT + (int) load_be(code + 1, 2)
					   : -1;
		default:
			rank = quad_rank(code);
			return rank >= 0 && rank < QUADS_IN_TABLE ? QUADS_AT + rank : -1;
	}
}

/*
 * A query with a row for each candidate code: the code, the part of it that is
 * well formed, its conversion to UTF-32, and that converted back.
 */
static char *
candidates_query(const char *charset, int size)
{
	StringInfoData sql;

	initStringInfo(&sql);
	appendStringInfo(
		&sql,
		"SELECT code, CONVERT(code USING %s),"
		" CONVERT(CONVERT(code USING %s) USING utf32),"
		" CONVERT(CONVERT(CONVERT(code USING %s) USING utf32) USING %s)"
		" FROM (SELECT CHAR(",
		charset, charset, charset, charset);
	for (int i = 0; i < size; i++)
		appendStringInfo(&sql, "%sb%d.n", i ? ", " : "", i);
	appendStringInfoString(&sql, ") AS code FROM ");
	for (int i = 0; i < size; i++)
	{
		ByteRange range = candidates[size - 1][i];

		appendStringInfo(&sql, "%s(SELECT %d AS n", i ? ", " : "", range.first);
		for (int byte = range.first + 1; byte <= range.last; byte++)
			appendStringInfo(&sql, " UNION ALL SELECT %d", byte);
		appendStringInfo(&sql, ") b%d", i);
	}
	appendStringInfoString(&sql, ") codes");
	return sql.data;
}

static void
add_code(CodeTable *table, const Cell *row, int size)
{
	uint32 point;
	int index;

	if (row[0].state != CELL_VALUE || row[0].length != (size_t) size ||
		!same_cell(&row[0], &row[1]) || row[2].state != CELL_VALUE ||
		row[2].length != sizeof(point))
		return;
	point = load_be(row[2].data, sizeof(point)) & CODE_POINT_MASK;
	index = entry_index(row[0].data, size);
	if (index >= 0)
		table->entries[index] = CODE_VALID | point;
	if (point < BASIC_PLANE_SIZE && same_cell(&row[0], &row[3]))
		table->codes[point] = load_be(row[0].data, size);
}

static void
mark_ambiguous(CodeTable *table, int count)
{
	Bitmapset *seen = NULL;
	Bitmapset *seen_again = NULL;

	for (int i = 0; i < count; i++)
	{
		int point = (int) (table->entries[i] & CODE_POINT_MASK);

		if (table->entries[i] == 0)
			continue;
		if (bms_is_member(point, seen))
			seen_again = bms_add_member(seen_again, point);
		seen = bms_add_member(seen, point);
	}
	for (int i = 0; i < count; i++)
		if (table->entries[i] != 0 &&
			bms_is_member((int) (table->entries[i] & CODE_POINT_MASK),
						  seen_again))
			table->entries[i] |= CODE_AMBIGUOUS;
	bms_free(seen);
	bms_free(seen_again);
}

static void
ask_for_codes(CodeTable *table, Source *source, const char *charset)
{
	Connection *connection = connection_open(source);
	const Cell *row;

	for (int size = 1; size <= table->max_bytes; size++)
	{
		connection_query(connection, candidates_query(charset, size));
		while ((row = connection_fetch(connection, 4)) != NULL)
			add_code(table, row, size);
	}
	connection_close(connection);
}

/* Adds the candidates of that size that begin with "known" bytes of "code". */
static void
add_known_codes(CodeTable *table, KnownCodes *codes, uint8 *code, int known,
				int size)
{
	uint32 point;

	if (known < size)
	{
		ByteRange range = candidates[size - 1][known];

		for (int byte = range.first; byte <= range.last; byte++)
		{
			code[known] = (uint8) byte;
			add_known_codes(table, codes, code, known + 1, size);
		}
	}
	else if (known_codes_read(codes, code, size, &point))
	{
		table->entries[entry_index(code, size)] = CODE_VALID | point;
		if (point < BASIC_PLANE_SIZE && table->codes[point] == 0)
			table->codes[point] = load_be(code, size);
	}
}

static void
work_out_codes(CodeTable *table, const char *charset)
{
	KnownCodes *codes = known_codes_begin(charset);
	uint8 code[lengthof(candidates)];

	for (int size = 1; size <= table->max_bytes; size++)
		add_known_codes(table, codes, code, 0, size);
	known_codes_check(codes);
}

CodeTable *
code_table_fetch(Source *source, const char *charset, int max_bytes)
{
	int count = entry_counts[max_bytes - 1];
	CodeTable *table =
		palloc0(offsetof(CodeTable, entries) + count * sizeof(uint32));

	table->max_bytes = max_bytes;
	if (source_has_server(source))
		ask_for_codes(table, source, charset);
	else
		work_out_codes(table, charset);
	mark_ambiguous(table, count);
	return table;
}

/* The rest of gb18030 follows a formula, or is not assigned. */
static uint32
computed_quad(const uint8 *code)
{
	int rank = quad_rank(code);

	if (rank < 0)
		return 0;
	rank -= FIRST_SUPPLEMENTARY;
	if (rank >= 0 && rank < SUPPLEMENTARY_COUNT)
		return CODE_VALID | (0x10000 + rank);
	return CODE_VALID | CODE_AMBIGUOUS | '?';
}

uint32
code_table_read(const CodeTable *table, const uint8 *bytes, size_t left,
				int *size)
{
	int longest = (int) Min(left, (size_t) table->max_bytes);
	uint32 entry;

	for (*size = 1; *size <= longest; ++*size)
	{
		int index = entry_index(bytes, *size);

		if (index >= 0 && table->entries[index] != 0)
			return table->entries[index];
	}
	entry = longest == 4 ? computed_quad(bytes) : 0;
	*size = entry != 0 ? 4 : 1;

	/*
	 * Columns accept some bytes that are no code.  CONVERT() makes each a "?".
	 */
	return entry != 0 ? entry : CODE_VALID | CODE_AMBIGUOUS | '?';
}

bool
code_table_write(const CodeTable *table, uint32 point, StringInfo out)
{
	uint32 code = point < BASIC_PLANE_SIZE ? table->codes[point] : 0;

	for (int shift = 24; shift >= 0; shift -= BITS_PER_BYTE)
		if (code >> shift != 0)
			appendStringInfoChar(out, (char) (code >> shift));
	return code != 0;
}

/*
 * text.c
 *		Readers of CHAR, VARCHAR, TEXT, ENUM and SET, and of bytes as text.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/reader.h"
#include "common/glue.h"
#include "common/memory.h"
#include "value/converter.h"

#define SYMBOL_FOR_NUL "\xE2\x90\x80"		 /* U+2400 */
#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD" /* U+FFFD */

#define MAX_SET_MEMBERS 64

static bool
contains(Utf8 string, const char *character)
{
	return string.length > 0 &&
		   memmem(string.data, string.length, character, strlen(character));
}

static Utf8
replace_nuls(Utf8 string)
{
	StringInfoData replaced;

	initStringInfo(&replaced);
	for (size_t i = 0; i < string.length; i++)
	{
		if (string.data[i] == '\0')
			appendStringInfoString(&replaced, SYMBOL_FOR_NUL);
		else
			appendStringInfoCharMacro(&replaced, string.data[i]);
	}
	string.data = replaced.data;
	string.length = replaced.len;
	string.is_copy = false;
	return string;
}

static Utf8
change_encoding(Converter *converter, Utf8 string)
{
	ErrorContextCallback callback = {error_context_stack,
									 conversion_error_callback, converter};
	char *changed;

	error_context_stack = &callback;
	changed = from_utf8(pnstrdup(string.data, string.length));
	error_context_stack = callback.previous;
	return (Utf8){.data = changed, .length = strlen(changed)};
}

/* The result has no NUL, and is in the database's encoding. */
Utf8
to_server_text(Converter *converter, Utf8 string)
{
	if (unlikely(string.malformed))
		count_replacement(converter, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
						  "text that is not valid Unicode");
	if (unlikely(string.has_nul))
	{
		count_replacement(converter, ERRCODE_UNTRANSLATABLE_CHARACTER,
						  "a NUL character");
		string = replace_nuls(string);
	}

	if (converter->in_key &&
		(string.ambiguous ||
		 (!is_plain_ascii((const uint8 *) string.data, string.length) &&
		  (contains(string, SYMBOL_FOR_NUL) ||
		   contains(string, REPLACEMENT_CHARACTER)))))
		converter->context->ambiguous_key = true;

	if (GetDatabaseEncoding() == PG_UTF8 ||
		is_plain_ascii((const uint8 *) string.data, string.length))
		return string;
	return change_encoding(converter, string);
}

static inline char
padding(const Converter *converter)
{
	return converter->reading == READ_AS_PADDED_UTF8 ? '\0' : ' ';
}

static Utf8
load_string(Converter *converter, const Cell *cell)
{
	Cell value =
		converter->logged.compressed ? expand_cell(converter, cell) : *cell;
	Utf8 string = charset_decode(converter->charset, value.data, value.length);

	/* The log can have the padding that SELECT leaves out. */
	if (converter->column->type == COLUMN_CHAR)
		while (string.length > 0 &&
			   string.data[string.length - 1] == padding(converter))
			string.length--;
	if (unlikely(string.has_nul) && padding(converter) == '\0')
		string.has_nul = memchr(string.data, '\0', string.length) != NULL;
	return string;
}

static const Label *
label_at(const Converter *converter, uint64 index)
{
	const TableColumn *column = converter->column;

	if (converter->unknown & UNKNOWN_LABELS)
		raise_unknown(converter, "labels");
	if (index >= (uint64) column->nlabels)
		raise_damaged(converter);
	if (column->labels[index].text == NULL)
		raise_unknown(converter, "labels");
	return &column->labels[index];
}

/* Joins the labels as MySQL does: a leading empty one gets no comma. */
static Label
join_labels(const Converter *converter, uint64 members)
{
	StringInfoData joined;

	initStringInfo(&joined);
	for (int i = 0; members != 0; i++, members >>= 1)
	{
		const Label *label;

		if (!(members & 1))
			continue;
		label = label_at(converter, i);
		if (joined.len > 0)
			appendStringInfoChar(&joined, ',');
		appendBinaryStringInfo(&joined, label->text, (int) label->length);
	}
	return (Label){joined.data, joined.len};
}

static Utf8
load_labels(Converter *converter, const Cell *cell)
{
	uint64 number = converter->format == FORMAT_LOG
						? load_le(cell->data, cell->length)
						: parse_unsigned(converter, cell);
	Label label = {"", 0};

	if (converter->column->type == COLUMN_SET)
		label = join_labels(converter, number);
	else if (number > 0)
		label = *label_at(converter, number - 1);
	return charset_decode(converter->charset, (const uint8 *) label.text,
						  label.length);
}

static inline bool
has_labels(const Converter *converter)
{
	return converter->column->type == COLUMN_ENUM ||
		   converter->column->type == COLUMN_SET;
}

/* The source has not checked such bytes, so they may be anything at all. */
static void
raise_not_in_charset(const Converter *converter)
{
	bool recoded = converter->reading == READ_RECODED;

	ereport(
		ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
		errmsg("column \"%s\" holds bytes that are not valid %s",
			   printable(converter->column->name),
			   recoded ? converter->context->latin1_holds : "UTF-8"),
		recoded
			? errhint(
				  "Correct the value in MySQL, or remove source_charset from table_options.")
			: errhint(
				  "Give the column the type bytea, or correct the value in MySQL."));
}

static inline Utf8
load_utf8(Converter *converter, const Cell *cell)
{
	Utf8 string;

	if (converter->labels_ambiguous)
		converter->context->ambiguous_key = true;
	if (has_labels(converter) && converter->format != FORMAT_RESULT)
		string = load_labels(converter, cell);
	else
		string = load_string(converter, cell);
	if (unlikely(converter->held_charset != NULL))
		string = charset_recode(converter->held_charset, string);
	if (unlikely(string.malformed) && converter->reading != READ_PLAINLY)
		raise_not_in_charset(converter);
	return string;
}

/* An outsize string that was converted becomes the Datum where it lies. */
static Datum
string_to_varlena(Utf8 string)
{
	char *result = unconstify(char *, string.data);

	if (!string.is_copy || string.length < OUTSIZE_BYTES ||
		!AllocSizeIsValid(VARHDRSZ + string.length))
		return make_varlena(string.data, string.length);
	memmove(VARDATA(result), result, string.length);
	SET_VARSIZE(result, VARHDRSZ + string.length);
	return PointerGetDatum(result);
}

static Datum
read_text(Converter *converter, const Cell *cell, bool *isnull)
{
	Utf8 string = to_server_text(converter, load_utf8(converter, cell));
	int limit = converter->read_type.typmod - VARHDRSZ;

	if (limit > 0 && string.length > (size_t) limit)
	{
		int characters = pg_mbstrlen_with_len(string.data, (int) string.length);

		if (characters > limit)
			raise_misfit(converter, ERRCODE_STRING_DATA_RIGHT_TRUNCATION,
						 psprintf("of %d characters", characters));
	}
	return string_to_varlena(string);
}

/* Most text is short and ASCII, and needs none of the steps above. */
static Datum
read_likely_ascii(Converter *converter, const Cell *cell, bool *isnull)
{
	int limit = converter->read_type.typmod - VARHDRSZ;
	size_t length = cell->length;

	if (converter->column->type == COLUMN_CHAR)
		while (length > 0 &&
			   (char) cell->data[length - 1] == padding(converter))
			length--;
	if ((limit > 0 && length > (size_t) limit) ||
		!is_plain_ascii(cell->data, length))
		return read_text(converter, cell, isnull);
	return make_varlena(cell->data, length);
}

static bool
keeps_ascii(const Converter *converter)
{
	return charset_extends_ascii(converter->charset) &&
		   !has_labels(converter) && !converter->logged.compressed &&
		   !converter->unknown && converter->held_charset == NULL;
}

/* bytea takes the UTF-8, NULs and all. */
static Datum
read_text_as_bytes(Converter *converter, const Cell *cell, bool *isnull)
{
	Utf8 string = load_utf8(converter, cell);

	if (string.malformed)
		count_replacement(converter, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
						  "text that is not valid Unicode");
	if (converter->in_key &&
		(string.ambiguous || contains(string, REPLACEMENT_CHARACTER)))
		converter->context->ambiguous_key = true;
	return string_to_varlena(string);
}

static Datum
read_set(Converter *converter, const Cell *cell, bool *isnull)
{
	Utf8 joined = to_server_text(converter, load_utf8(converter, cell));
	Datum members[MAX_SET_MEMBERS];
	int count = 0;

	for (size_t start = 0, end = 0; joined.length > 0 && end <= joined.length;
		 end++)
	{
		if (end < joined.length && joined.data[end] != ',')
			continue;
		if (count == MAX_SET_MEMBERS)
			raise_damaged(converter);
		members[count++] = make_varlena(joined.data + start, end - start);
		start = end + 1;
	}
	return PointerGetDatum(
		construct_array(members, count, TEXTOID, -1, false, TYPALIGN_INT));
}

static int
compare_labels(const void *left, const void *right)
{
	const Label *a = left;
	const Label *b = right;

	if (a->length != b->length)
		return a->length < b->length ? -1 : 1;
	return memcmp(a->text, b->text, a->length);
}

/* Whether two numbers may print alike.  0 prints as an empty label does. */
static bool
labels_may_coincide(const TableColumn *column)
{
	Label *sorted = palloc(column->nlabels * sizeof(Label));

	for (int i = 0; i < column->nlabels; i++)
	{
		sorted[i] = column->labels[i];
		if (sorted[i].text == NULL || sorted[i].length == 0)
			return true;
	}
	qsort(sorted, column->nlabels, sizeof(Label), compare_labels);
	for (int i = 1; i < column->nlabels; i++)
		if (compare_labels(&sorted[i - 1], &sorted[i]) == 0)
			return true;
	return false;
}

void
plan_text(Converter *converter)
{
	const TableColumn *column = converter->column;
	PgType aim = converter->aim;

	/* Defaults and labels are in UTF-8 already. */
	bool in_own_charset =
		converter->format == FORMAT_RESULT ||
		(converter->format == FORMAT_LOG && !has_labels(converter));

	converter->charset = charset_lookup(
		converter->context->source, in_own_charset && column->charset != NULL
										? column->charset
										: "utf8mb4");
	if (converter->reading == READ_RECODED)
	{
		const Charset *held = charset_lookup(converter->context->source,
											 converter->context->latin1_holds);

		if (in_own_charset)
			converter->charset = held;
		else
			converter->held_charset = held;
	}
	converter->labels_ambiguous = converter->in_key && has_labels(converter) &&
								  labels_may_coincide(column);

	converter->read = keeps_ascii(converter) ? read_likely_ascii : read_text;
	converter->read_type = (PgType){TEXTOID, -1};
	if (aim.oid == VARCHAROID)
		converter->read_type = aim;
	else if (aim.oid == BYTEAOID)
	{
		converter->read = read_text_as_bytes;
		converter->read_type = aim;
	}
	else if (column->type == COLUMN_SET && type_is_array(aim.oid))
	{
		converter->read = read_set;
		converter->read_type.oid = TEXTARRAYOID;
	}
}

/*
 * numbered.c
 *		Columns of unknown definition, read by the table map alone.
 *
 * What the map leaves open is settled as mysqlbinlog does: an integer is
 * signed, an ENUM or a SET is its number, and a string is its bytes.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/fmgrprotos.h"

#include "feed/numbered.h"
#include "history/parse.h"

static const char *const numbering_actions[] = {"error", "number", NULL};

const OptionSpec numbering_specs[] = {
	{"on_unknown_columns", OPTION_CHOICE, .choices = numbering_actions}, {0}};

bool
unknown_columns_are_numbered(List *options)
{
	return option_choice(options, "on_unknown_columns", numbering_actions) != 0;
}

void
reject_numbering_with_lists(List *options)
{
	if (unknown_columns_are_numbered(options) &&
		(option_text(options, "include_columns") != NULL ||
		 option_text(options, "exclude_columns") != NULL))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("columns cannot be both numbered and left out by name"),
			errdetail(
				"A column of unknown name may be one that is to be left out."),
			errhint("Leave out the option \"on_unknown_columns\"."));
}

NumberedColumn *
numbered_column(ConvertContext *values, const TableMap *map, int position)
{
	NumberedColumn *numbered = palloc0(sizeof(NumberedColumn));
	TableColumn *column = &numbered->column;
	MapReader reader = map_reader(values->source, map);

	*column = column_from_map(&reader, position, NULL);
	column->name = psprintf("@%d", position + 1);
	numbered->logged = &map->columns[position];
	numbered->may_be_text =
		column_is_string(column) && (column->unknown & UNKNOWN_CHARSET);
	if (numbered->may_be_text)
	{
		/* Without a length, a CHAR is not padded as a BINARY would be. */
		column->charset = column->collation = "binary";
		column->length = 0;
	}
	column->unknown = 0;
	if (!column_has_labels(column))
		numbered->converter =
			converter_create(values, column, FORMAT_LOG, numbered->logged,
							 mapped_type(column), false);
	return numbered;
}

/* Whether the bytes can be returned as text, here and now. */
static bool
reads_as_text(const Cell *cell)
{
	int encoding = GetDatabaseEncoding() == PG_UTF8 ? PG_UTF8 : PG_SQL_ASCII;

	for (size_t i = 0; encoding != PG_UTF8 && i < cell->length; i++)
		if (IS_HIGHBIT_SET(cell->data[i]))
			return false;
	return (size_t) pg_encoding_verifymbstr(encoding, (const char *) cell->data,
											(int) cell->length) == cell->length;
}

void
numbered_to_jsonb(const NumberedColumn *numbered, const Cell *cell,
				  JsonbValue *value)
{
	if (numbered->converter == NULL)
	{
		char *number =
			psprintf(UINT64_FORMAT, (uint64) load_le(cell->data, cell->length));

		value->type = jbvNumeric;
		value->val.numeric = DatumGetNumeric(DirectFunctionCall3(
			numeric_in, CStringGetDatum(number), ObjectIdGetDatum(InvalidOid),
			Int32GetDatum(-1)));
	}
	else if (numbered->may_be_text && !numbered->logged->compressed &&
			 reads_as_text(cell))
		*value = (JsonbValue){
			.type = jbvString,
			.val.string = {(int) cell->length,
						   unconstify(char *, (const char *) cell->data)}};
	else
		convert_to_jsonb(numbered->converter, cell, value);
}

/*
 * virtual.c
 *		Virtual columns whose values the log has wrong, or not at all.
 *
 * A virtual column is computed whenever its row is read.  The log has the value
 * that the writer's session got, and a copy reads the one that ours gets.  They
 * differ if the expression depends on the time zone.  On MariaDB they also
 * differ if it uses an AUTO_INCREMENT column, which is still 0 at that moment.
 *
 * For such columns the logged value is ignored.  Instead the source evaluates
 * the expression on the logged values of the other columns, in a SELECT that
 * reads no table, once for each rows event.  That is done only for the types
 * whose literals behave exactly as a column does.  For the others the value is
 * reported as lost, as is one that a partial row image leaves out.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/bitmapset.h"
#include "utils/builtins.h"

#include "schema/expression.h"
#include "stream/virtual.h"
#include "value/convert.h"

/* Well below the smallest default of max_allowed_packet. */
#define MAX_QUERY_BYTES (2 * 1024 * 1024)

/* Keeps the images of the query in order. */
#define IMAGE_NUMBER "`image #`"

/* Functions whose result is text already, or a date. */
#define TEXT_FUNCTIONS                                                         \
	"CONCAT|CONCAT_WS|DATE_FORMAT|TIME_FORMAT|FROM_UNIXTIME|DATE|DAYNAME|"     \
	"MONTHNAME|LPAD|RPAD|LEFT|RIGHT|SUBSTR|SUBSTRING|REPLACE|HEX|MD5|SHA2|CHAR"

struct VirtualColumns
{
	const TableDef *table;
	Bitmapset **bases;	   /* by column: those that its expression may use */
	Bitmapset *unreliable; /* the columns whose logged values are ignored */
	Bitmapset *computed;   /* those of them that the query gives */
	Bitmapset *inputs;	   /* the logged columns that the query needs */
	Bitmapset *volatile_identity; /* of a table without a key */
	ConvertContext convert;
	Converter **to_text; /* by column, for inputs that are not strings */

	/* For the current event: the computed cells of each complete image. */
	List *results;
	int next_result;
};

/* The type in which CAST gives what the column would hold, or NULL. */
static const char *
cast_type(const TableColumn *column)
{
	if (column_is_integer(column))
		return column->is_unsigned ? "UNSIGNED" : "SIGNED";
	switch (column->type)
	{
		case COLUMN_DECIMAL:
			return psprintf("DECIMAL(%u,%d)", column->length, column->scale);
		case COLUMN_DATE:
			return "DATE";
		case COLUMN_TIME:
			return psprintf("TIME(%d)", column->scale);
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return psprintf("DATETIME(%d)", column->scale);
		default:
			return NULL;
	}
}

static bool
is_plain_word(const char *word)
{
	return word != NULL &&
		   strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_") ==
			   strlen(word);
}

/* SQL that gives a value the column's type; NULL if none does so exactly. */
static char *
as_column_type(const TableColumn *column, const char *value)
{
	if (column->zerofill || column->compressed ||
		(column->unknown & UNKNOWN_TO_READ))
		return NULL;
	if (cast_type(column) != NULL)
		return psprintf("CAST(%s AS %s)", value, cast_type(column));
	if (column->type == COLUMN_DOUBLE && column->length == 0)
		return psprintf("%s * 1e0", value);
	if (!column_is_string(column) || is_binary_string(column) ||
		!is_plain_word(column->charset) || !is_plain_word(column->collation))
		return NULL;
	return psprintf("LEFT(CONVERT(%s USING %s), %u) COLLATE %s", value,
					column->charset, column->length, column->collation);
}

/* Whether the query can give a column, whose bases are planned already. */
static bool
can_compute(const VirtualColumns *plan, int index)
{
	const TableColumn *column = &plan->table->columns[index];
	int number = -1;

	if (!column->expression_exact || as_column_type(column, "") == NULL)
		return false;

	/*
	 * A column and a query give a number different digits when they make text
	 * of it, and when they make a DOUBLE of a quotient.
	 */
	if (column_is_string(column)
			? !expression_has_word(column, TEXT_FUNCTIONS)
			: column->type == COLUMN_DOUBLE && expression_has_word(column, "/"))
		return false;
	while ((number = bms_next_member(plan->bases[index], number)) >= 0)
	{
		const TableColumn *base = &plan->table->columns[number];

		if (base->recomputed ? !bms_is_member(number, plan->computed)
							 : as_column_type(base, "") == NULL)
			return false;
	}
	return true;
}

static void
plan_column(VirtualColumns *plan, int index, bool mariadb)
{
	const TableDef *table = plan->table;
	TableColumn *column = unconstify(TableColumn *, &table->columns[index]);

	for (int i = 0; i < table->ncolumns; i++)
		if (!table->columns[i].hidden &&
			expression_may_use(column, table->columns[i].name))
			plan->bases[index] = bms_add_member(plan->bases[index], i);
	if (mariadb && column_is_volatile(column) && table_row_key(table) == NULL)
		plan->volatile_identity =
			bms_add_member(plan->volatile_identity, index);
	if (!column_is_logged_unreliably(table, index, mariadb))
		return;
	column->recomputed = true;
	plan->unreliable = bms_add_member(plan->unreliable, index);
	if (!can_compute(plan, index))
		return;
	plan->computed = bms_add_member(plan->computed, index);
	plan->inputs = bms_add_members(plan->inputs, plan->bases[index]);
}

VirtualColumns *
virtual_plan(Source *source, TableDef *table, const TableMap *map)
{
	VirtualColumns *plan = NULL;
	int input = -1;

	for (int i = 0; i < table->ncolumns; i++)
	{
		if (!column_is_virtual(&table->columns[i]))
			continue;
		if (plan == NULL)
		{
			plan = palloc0(sizeof(VirtualColumns));
			plan->table = table;
			plan->convert.source = source;
			plan->bases = palloc0(table->ncolumns * sizeof(Bitmapset *));
			plan->to_text = palloc0(table->ncolumns * sizeof(Converter *));
		}
		plan_column(plan, i, map->is_mariadb);
	}

	/* MySQL logs a virtual column whenever it logs one of its bases. */
	if (plan == NULL || (plan->unreliable == NULL && !map->is_mariadb))
		return NULL;
	plan->inputs = bms_del_members(plan->inputs, plan->computed);
	while ((input = bms_next_member(plan->inputs, input)) >= 0)
		if (!column_is_string(&table->columns[input]))
			plan->to_text[input] = converter_create(
				&plan->convert, &table->columns[input], FORMAT_LOG,
				&map->columns[input], (PgType){TEXTOID, -1}, false);
	return plan;
}

/* A column of an image.  What an after image lacks is as it was before. */
static const Cell *
input_cell(const Cell *image, const Cell *before, int column)
{
	return image[column].state == CELL_ABSENT && before != NULL
			   ? &before[column]
			   : &image[column];
}

static bool
has_inputs(const VirtualColumns *plan, const Cell *image, const Cell *before)
{
	int input = -1;

	while (image != NULL && (input = bms_next_member(plan->inputs, input)) >= 0)
		if (input_cell(image, before, input)->state >= CELL_ABSENT)
			return false;
	return image != NULL;
}

static char *
input_literal(VirtualColumns *plan, int input, const Cell *cell)
{
	const TableColumn *column = &plan->table->columns[input];
	StringInfoData literal;
	bool isnull;

	if (cell->state == CELL_NULL)
		return as_column_type(column, "NULL");
	if (!column_is_string(column))
		return as_column_type(
			column, quote_literal_cstr(TextDatumGetCString(
						convert(plan->to_text[input], cell, &isnull))));
	initStringInfo(&literal);
	append_mysql_string(&literal, column->charset, cell->data, cell->length);
	return as_column_type(column, literal.data);
}

/* Adds a row with the image's inputs to a UNION, if it has them all. */
static void
append_image(StringInfo sql, VirtualColumns *plan, const Cell *image,
			 const Cell *before)
{
	int input = -1;

	if (!has_inputs(plan, image, before) || sql->len > MAX_QUERY_BYTES)
		return;
	appendStringInfo(sql, "%sSELECT %d AS " IMAGE_NUMBER,
					 sql->len > 0 ? " UNION ALL " : "", sql->len);
	while ((input = bms_next_member(plan->inputs, input)) >= 0)
	{
		appendStringInfo(
			sql, ", %s AS ",
			input_literal(plan, input, input_cell(image, before, input)));
		append_mysql_identifier(sql, plan->table->columns[input].name);
	}
}

/*
 * Each column gets a level of its own, since the next may be computed from it.
 */
static char *
compute_query(const VirtualColumns *plan, const char *images)
{
	StringInfo outputs = makeStringInfo();
	int index = -1;

	while ((index = bms_next_member(plan->computed, index)) >= 0)
	{
		const TableColumn *column = &plan->table->columns[index];
		StringInfo name = makeStringInfo();

		append_mysql_identifier(name, column->name);
		images = psprintf("SELECT t.*, %s AS %s FROM (%s) t",
						  as_column_type(column, column->expression),
						  name->data, images);
		appendStringInfoString(outputs, outputs->len > 0 ? ", " : "");
		append_column_expression(outputs, column);
	}
	return psprintf("SELECT %s FROM (%s) t ORDER BY " IMAGE_NUMBER,
					outputs->data, images);
}

void
virtual_compute(VirtualColumns *plan, const RowsEvent *rows)
{
	int count = bms_num_members(plan->computed);
	RowsEvent rest = *rows;
	Connection *connection;
	StringInfo images;
	const Cell *row;
	Failure failure;
	Cell *before;
	Cell *after;

	plan->results = NIL;
	plan->next_result = 0;
	if (count == 0 || !source_has_server(plan->convert.source))
		return;
	images = makeStringInfo();
	before = palloc(2 * plan->table->ncolumns * sizeof(Cell));
	after = before + plan->table->ncolumns;

	/* Our caller will meet any failure again, and report it. */
	while (rows_remain(&rest) && rows_next(&rest, before, after, &failure))
	{
		if (rest.kind != ROWS_INSERT)
			append_image(images, plan, before, NULL);
		if (rest.kind != ROWS_DELETE)
			append_image(images, plan, after,
						 rest.kind == ROWS_UPDATE ? before : NULL);
	}
	if (images->len == 0 || images->len > MAX_QUERY_BYTES)
		return;
	connection = source_connection(plan->convert.source);
	if (connection_try_query(connection, compute_query(plan, images->data)))
		return;
	while ((row = connection_fetch(connection, count)) != NULL)
	{
		Cell *cells = palloc(count * sizeof(Cell));

		for (int i = 0; i < count; i++)
		{
			cells[i] = row[i];
			if (row[i].state == CELL_VALUE)
				cells[i].data = (uint8 *) cell_to_string(&row[i]);
		}
		plan->results = lappend(plan->results, cells);
	}
}

static void
correct_image(VirtualColumns *plan, Cell *image, const Cell *before)
{
	const Cell *result = NULL;
	int index = -1;

	if (image == NULL)
		return;
	if (plan->next_result < list_length(plan->results) &&
		has_inputs(plan, image, before))
		result = list_nth(plan->results, plan->next_result++);
	while ((index = bms_next_member(plan->unreliable, index)) >= 0)
		image[index] = result != NULL && bms_is_member(index, plan->computed)
						   ? *result++
						   : (Cell){.state = CELL_ABSENT};
}

void
virtual_correct(VirtualColumns *plan, Cell *before, Cell *after)
{
	int index = -1;

	correct_image(plan, before, NULL);
	correct_image(plan, after, before);

	/* The old row cannot be found by a value that changes by itself. */
	while (before != NULL &&
		   (index = bms_next_member(plan->volatile_identity, index)) >= 0)
		before[index].state = CELL_ABSENT;
}

bool
virtual_is_lost(const VirtualColumns *plan, int column, const Cell *before,
				const Cell *after)
{
	int base = -1;

	if (after == NULL || after[column].state != CELL_ABSENT)
		return false;
	while ((base = bms_next_member(plan->bases[column], base)) >= 0)
		if (before == NULL || (after[base].state != CELL_ABSENT &&
							   !same_cell(&before[base], &after[base])))
			return true;
	return false;
}

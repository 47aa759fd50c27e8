/*
 * json_row.c
 *		A changed row as jsonb objects, keyed by column name.
 *
 * The keys are put in jsonb's order once for each table, so that a row goes to
 * JsonbValueToJsonb() without being parsed or sorted.
 */
#include "postgres.h"

#include "common/glue.h"
#include "feed/json_row.h"

typedef struct Field
{
	JsonbValue key;
	int column;
	Converter *converter;
} Field;

typedef struct JsonPlan
{
	int nfields;
	Field *fields;
	JsonbPair *pairs; /* of the object in the making */
} JsonPlan;

static int
compare_fields(const void *a, const void *b)
{
	return json_key_compare(&((const Field *) a)->key,
							&((const Field *) b)->key);
}

static JsonPlan *
make_plan(Feed *feed, const StreamTable *table)
{
	MemoryContext old = MemoryContextSwitchTo(table->context);
	const TableDef *def = table->def;
	JsonPlan *plan = palloc0(sizeof(JsonPlan));

	plan->fields = palloc(def->ncolumns * sizeof(Field));
	plan->pairs = palloc0(def->ncolumns * sizeof(JsonbPair));
	for (int i = 0; i < def->ncolumns; i++)
	{
		Field *field = &plan->fields[plan->nfields];

		if (def->columns[i].hidden)
			continue;
		field->key.type = jbvString;
		field->key.val.string.val = from_utf8(def->columns[i].name);
		field->key.val.string.len = (int) strlen(field->key.val.string.val);
		field->column = i;
		field->converter =
			feed_converter(feed, table, i, mapped_type(&def->columns[i]));
		plan->nfields++;
	}
	qsort(plan->fields, plan->nfields, sizeof(Field), compare_fields);
	MemoryContextSwitchTo(old);
	return plan;
}

static bool
has_old_value(const Change *change, const Field *field)
{
	return change->before != NULL &&
		   change->before[field->column].state == CELL_VALUE;
}

/* The field's value in one of the objects; false leaves it out. */
typedef bool (*FieldReader)(const Change *change, const Field *field,
							JsonbValue *value);

static bool
read_cell(const Field *field, const Cell *cell, JsonbValue *value)
{
	if (cell->state == CELL_VALUE)
		convert_to_jsonb(field->converter, cell, value);
	else
		value->type = jbvNull;
	return cell->state == CELL_VALUE || cell->state == CELL_NULL;
}

static bool
read_before(const Change *change, const Field *field, JsonbValue *value)
{
	return read_cell(field, &change->before[field->column], value);
}

static bool
read_after(const Change *change, const Field *field, JsonbValue *value)
{
	const Cell *cell = &change->after[field->column];
	bool isnull;
	Datum old;

	if (cell->state != CELL_JSON_DIFF || !has_old_value(change, field))
		return read_cell(field, cell, value);
	old = convert(field->converter, &change->before[field->column], &isnull);
	jsonb_to_tree(
		DatumGetJsonbP(convert_json_diff(field->converter, cell, old)), value);
	return true;
}

static bool
read_diff(const Change *change, const Field *field, JsonbValue *value)
{
	const Cell *cell = &change->after[field->column];

	if (cell->state != CELL_JSON_DIFF || has_old_value(change, field))
		return false;
	jsonb_to_tree(describe_json_diff(field->converter, cell), value);
	return true;
}

static inline JsonbValue
make_object(const JsonPlan *plan, const Change *change, FieldReader read)
{
	int count = 0;

	for (int i = 0; i < plan->nfields; i++)
	{
		JsonbPair *pair = &plan->pairs[count];

		if (!read(change, &plan->fields[i], &pair->value))
			continue;

		pair->key = plan->fields[i].key;
		count++;
	}
	return (JsonbValue){.type = jbvObject,
						.val.object = {.nPairs = count, .pairs = plan->pairs}};
}

JsonImages
json_images(Feed *feed, const Change *change)
{
	const JsonPlan *plan = change->table->plan;
	JsonImages images = {0};
	JsonbValue object;

	if (plan == NULL)
		plan = change->table->plan = make_plan(feed, change->table);
	if (change->before != NULL)
	{
		object = make_object(plan, change, read_before);
		images.before = JsonbValueToJsonb(&object);
	}
	if (change->after != NULL)
	{
		object = make_object(plan, change, read_after);
		images.after = JsonbValueToJsonb(&object);
		object = make_object(plan, change, read_diff);
		if (object.val.object.nPairs > 0)
			images.diffs = JsonbValueToJsonb(&object);
	}
	return images;
}

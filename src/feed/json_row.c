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
#include "feed/numbered.h"

typedef struct Field
{
	JsonbValue key;
	BoundColumn source;
	const NumberedColumn *numbered; /* NULL if its definition is known */
} Field;

typedef struct JsonPlan
{
	int nfields;
	Field *fields;
	JsonbPair *pairs; /* scratch space for the object being built */
} JsonPlan;

static int
compare_fields(const void *a, const void *b)
{
	return json_key_compare(&((const Field *) a)->key,
							&((const Field *) b)->key);
}

static JsonbValue
json_key(const TableColumn *column)
{
	char *name = from_utf8(column->name);

	return (JsonbValue){.type = jbvString,
						.val.string = {(int) strlen(name), name}};
}

static BoundColumn
bind_to_mapped_type(ConvertContext *values, const StreamTable *table,
					int column)
{
	return bind_column(values, table, column,
					   mapped_type(&table->def->columns[column]));
}

static JsonPlan *
make_plan(ConvertContext *values, const ColumnLists *columns,
		  bool numbers_unknown, const StreamTable *table)
{
	MemoryContext old = MemoryContextSwitchTo(table->context);
	const TableDef *def = column_lists_apply(columns, table->def);
	JsonPlan *plan = palloc0(sizeof(JsonPlan));

	plan->fields = palloc0(def->ncolumns * sizeof(Field));
	plan->pairs = palloc0(def->ncolumns * sizeof(JsonbPair));
	for (int i = 0; i < def->ncolumns; i++)
	{
		Field *field = &plan->fields[plan->nfields];

		if (def->columns[i].hidden)
			continue;
		if (numbers_unknown && table->map != NULL &&
			(def->columns[i].unknown & UNKNOWN_TO_READ))
		{
			field->numbered = numbered_column(values, table->map, i);
			field->key = json_key(&field->numbered->column);
			field->source = (BoundColumn){i, field->numbered->converter};
		}
		else
		{
			field->key = json_key(&def->columns[i]);
			field->source = bind_to_mapped_type(values, table, i);
		}
		plan->nfields++;
	}
	qsort(plan->fields, plan->nfields, sizeof(Field), compare_fields);
	MemoryContextSwitchTo(old);
	return plan;
}

/* Gets the field's value for one of the objects.  False leaves the key out. */
typedef bool (*FieldReader)(const Change *change, const Field *field,
							JsonbValue *value);

static bool
read_cell(const Field *field, const Cell *cell, JsonbValue *value)
{
	if (cell->state == CELL_VALUE && field->numbered != NULL)
		numbered_to_jsonb(field->numbered, cell, value);
	else if (cell->state == CELL_VALUE)
		convert_to_jsonb(field->source.converter, cell, value);
	else
		value->type = jbvNull;
	return cell->state == CELL_VALUE || cell->state == CELL_NULL;
}

static bool
read_before(const Change *change, const Field *field, JsonbValue *value)
{
	return read_cell(field, &change->before[field->source.column], value);
}

static bool
read_after(const Change *change, const Field *field, JsonbValue *value)
{
	const Cell *cell = &change->after[field->source.column];
	Datum document;

	if (likely(cell->state != CELL_JSON_DIFF) ||
		!apply_partial_json(&field->source, change, &document))
		return read_cell(field, cell, value);
	jsonb_to_tree(DatumGetJsonbP(document), value);
	return true;
}

/* The edits of a partial JSON update that read_after() could not apply. */
static bool
read_diff(const Change *change, const Field *field, JsonbValue *value)
{
	const Cell *cell = &change->after[field->source.column];

	if (cell->state != CELL_JSON_DIFF ||
		(change->before != NULL &&
		 change->before[field->source.column].state == CELL_VALUE))
		return false;
	jsonb_to_tree(describe_json_diff(field->source.converter, cell), value);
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
json_images(ConvertContext *values, const ColumnLists *columns,
			bool numbers_unknown, const Change *change)
{
	const JsonPlan *plan = change->table->plan;
	JsonImages images = {0};
	JsonbValue object;

	if (plan == NULL)
		plan = change->table->plan =
			make_plan(values, columns, numbers_unknown, change->table);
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

/* The old or the new values of the key, as far as they are known. */
static Jsonb *
key_object(ConvertContext *values, const Change *change, const Cascade *cascade,
		   bool old)
{
	bool all_null = !old && cascade->sets_null;
	bool is_known = cascade->key && (all_null || cascade->sources);
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	for (int i = 0; is_known && i < cascade->key->ncolumns; i++)
	{
		Field field = {.key = json_key(
						   &cascade->child->columns[cascade->key->columns[i]])};
		JsonbValue value = {.type = jbvNull};

		if (!all_null)
		{
			field.source =
				bind_to_mapped_type(values, change->table, cascade->sources[i]);
			read_cell(&field, cascade_cell(cascade, change, i, old), &value);
		}
		pushJsonbValue(&state, WJB_KEY, &field.key);
		pushJsonbValue(&state, WJB_VALUE, &value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

JsonImages
json_cascade_images(ConvertContext *values, const ColumnLists *columns,
					const Change *change, const Cascade *cascade)
{
	const TableDef *child = column_lists_apply(columns, cascade->child);
	Cascade unknown = {.child = child, .deletes = cascade->deletes};

	/* A part of the key would match too many rows. */
	for (int i = 0; columns && cascade->key && i < cascade->key->ncolumns; i++)
	{
		if (child->columns[cascade->key->columns[i]].hidden)
			cascade = &unknown;
	}
	return (JsonImages){
		.before = key_object(values, change, cascade, true),
		.after = cascade->deletes ? NULL
								  : key_object(values, change, cascade, false)};
}

/*
 * json_edit.c
 *		Partial JSON updates: applying their edits, and showing them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "binlog/json_diff.h"
#include "common/glue.h"
#include "value/converter.h"

static const char *const edit_names[] = {[JSON_EDIT_REPLACE] = "replace",
										 [JSON_EDIT_INSERT] = "insert",
										 [JSON_EDIT_REMOVE] = "remove"};

/* Where a step of a path leads among the children of an object or array. */
typedef struct Place
{
	JsonbValue key;
	int index;		   /* of the child, or of where it would be inserted */
	JsonbValue *child; /* NULL if there is none */
} Place;

static bool
next_edit(Reader *edits, JsonEdit *edit)
{
	Failure failure;

	CHECK_FOR_INTERRUPTS();
	if (edits->left == 0)
		return false;
	if (!json_edit_read(edits, edit, &failure))
		raise_failure(&failure);
	return true;
}

static pg_noinline void __attribute__((noreturn))
raise_no_such_path(const Converter *converter, const JsonEdit *edit)
{
	ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
			errmsg("cannot apply a partial JSON update to column \"%s\"",
				   printable(converter->column->name)),
			errdetail("The old value has no place for an edit at %s, so it is "
					  "not the one that MySQL had.",
					  printable(pnstrdup(edit->path, edit->path_length))),
			errhint("Copy the table again with mysql_cdc.resync_table()."));
}

static Place
find_member(Converter *converter, JsonbValue *object, const JsonPathStep *step)
{
	JsonbPair *pairs = object->val.object.pairs;
	Place place = {
		.key = jsonb_string_value(converter, step->key, step->key_length)};
	int end = object->val.object.nPairs;

	while (place.index < end && place.child == NULL)
	{
		int middle = place.index + (end - place.index) / 2;
		int order = json_key_compare(&pairs[middle].key, &place.key);

		if (order < 0)
			place.index = middle + 1;
		else if (order > 0)
			end = middle;
		else
			place = (Place){place.key, middle, &pairs[middle].value};
	}
	return place;
}

static Place
find_element(JsonbValue *array, const JsonPathStep *step)
{
	int count = array->val.array.nElems;
	Place place = {.index = step->from_end ? 0 : count};

	if (step->index < (uint32) count)
	{
		place.index =
			step->from_end ? count - 1 - (int) step->index : (int) step->index;
		place.child = &array->val.array.elems[place.index];
	}
	return place;
}

/* Moves the items from "at" on by one, up or down; returns the array. */
static void *
shift_items(void *items, int *count, size_t size, int at, int change)
{
	char *bytes = change > 0 ? repalloc(items, (*count + 1) * size) : items;
	int first = change > 0 ? at : at + 1;

	memmove(bytes + (first + change) * size, bytes + first * size,
			(*count - first) * size);
	*count += change;
	return bytes;
}

/* Adds a child at the place, and returns it; or removes the one there. */
static JsonbValue *
shift_children(JsonbValue *parent, const Place *place, int change)
{
	JsonbPair *pair;

	if (parent->type == jbvArray)
	{
		parent->val.array.elems =
			shift_items(parent->val.array.elems, &parent->val.array.nElems,
						sizeof(JsonbValue), place->index, change);
		return &parent->val.array.elems[place->index];
	}
	parent->val.object.pairs =
		shift_items(parent->val.object.pairs, &parent->val.object.nPairs,
					sizeof(JsonbPair), place->index, change);
	if (change < 0)
		return NULL;
	pair = &parent->val.object.pairs[place->index];
	*pair = (JsonbPair){.key = place->key};
	return &pair->value;
}

static void
apply_edit(Converter *converter, const JsonEdit *edit, JsonbValue *document)
{
	JsonbValue *parent = NULL;
	Place place = {.child = document};
	JsonPathStep *steps;
	int nsteps;
	Failure failure;

	if (!json_edit_path(edit, context_arena(CurrentMemoryContext), &steps,
						&nsteps, &failure))
		raise_failure(&failure);
	for (int i = 0; i < nsteps; i++)
	{
		parent = place.child;
		if (parent == NULL ||
			parent->type != (steps[i].key ? jbvObject : jbvArray))
			raise_no_such_path(converter, edit);
		place = steps[i].key ? find_member(converter, parent, &steps[i])
							 : find_element(parent, &steps[i]);
	}

	if ((edit->kind != JSON_EDIT_REPLACE && parent == NULL) ||
		(edit->kind != JSON_EDIT_INSERT && place.child == NULL))
		raise_no_such_path(converter, edit);
	if (edit->kind == JSON_EDIT_REMOVE)
	{
		shift_children(parent, &place, -1);
		return;
	}
	if (edit->kind == JSON_EDIT_INSERT)
	{
		if (parent->type == jbvObject && place.child != NULL)
			raise_no_such_path(converter, edit);
		place.child = shift_children(parent, &place, 1);
	}
	json_decode(converter, edit->value, edit->value_length, place.child);
}

/* Converts the old value back from the column's declared type. */
static Jsonb *
as_jsonb(Converter *converter, Datum value)
{
	Oid type = getBaseType(converter->type.oid);
	Oid output;
	bool is_varlena;
	char *printed;

	if (type == JSONBOID)
		return DatumGetJsonbP(value);
	getTypeOutputInfo(type, &output, &is_varlena);
	printed = type == BYTEAOID ? from_utf8(TextDatumGetCString(value))
							   : OidOutputFunctionCall(output, value);
	return json_parse(converter, printed, strlen(printed));
}

Datum
convert_json_diff(Converter *converter, const Cell *cell, Datum old_value)
{
	Reader edits = reader_over(cell->data, cell->length);
	JsonbValue document;
	JsonEdit edit;
	Datum result;

	if (converter->unknown & UNKNOWN_TYPE)
		raise_unknown(converter, "type");
	jsonb_to_tree(as_jsonb(converter, old_value), &document);
	while (next_edit(&edits, &edit))
		apply_edit(converter, &edit, &document);
	result = JsonbPGetDatum(JsonbValueToJsonb(&document));
	return converter->coercion ? coerce(converter, result, false) : result;
}

static JsonbValue
word(const char *string)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {(int) strlen(string), (char *) string}};
}

static JsonbValue
describe_edit(Converter *converter, const JsonEdit *edit)
{
	JsonbPair *pairs = palloc0(3 * sizeof(JsonbPair));
	int count = 0;

	/* In jsonb's order. */
	pairs[count].key = word("op");
	pairs[count++].value = word(edit_names[edit->kind]);
	pairs[count].key = word("path");
	pairs[count++].value =
		jsonb_string_value(converter, edit->path, edit->path_length);
	if (edit->kind != JSON_EDIT_REMOVE)
	{
		pairs[count].key = word("value");
		json_decode(converter, edit->value, edit->value_length,
					&pairs[count++].value);
	}
	return (JsonbValue){.type = jbvObject, .val.object = {count, pairs}};
}

Jsonb *
describe_json_diff(Converter *converter, const Cell *cell)
{
	Reader edits = reader_over(cell->data, cell->length);
	JsonbValue list = {.type = jbvArray};
	JsonEdit edit;

	if (converter->unknown & UNKNOWN_TYPE)
		raise_unknown(converter, "type");
	while (next_edit(&edits, &edit))
	{
		list.val.array.elems = arena_extend(
			context_arena(CurrentMemoryContext), list.val.array.elems,
			list.val.array.nElems, sizeof(JsonbValue));
		list.val.array.elems[list.val.array.nElems++] =
			describe_edit(converter, &edit);
	}
	return JsonbValueToJsonb(&list);
}

/*
 * jsonb_builder.c
 *		Writing a large jsonb value without a tree of it in memory.
 *
 * JsonbValueToJsonb() needs a tree, which takes several times the room of its
 * result.  Here the result is written in place, as utils/jsonb.h lays it out.
 * A container begins with a JEntry for each item, and an object has all its
 * keys before its values.  So a first pass only measures those two parts, and
 * bounds the size of the whole.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "value/jsonb_builder.h"

#define MAX_PADDING (ALIGNOF_INT - 1)

/* What the first pass finds out about a container. */
typedef struct Measure
{
	uint32 count; /* of its pairs or elements */
	uint32 key_bytes;
} Measure;

/* An open container.  Its offsets are from the start of the result. */
typedef struct Level
{
	int number; /* among all containers */
	bool is_object;
	bool at_key;
	uint32 done;   /* pairs or elements */
	Size entries;  /* its first JEntry */
	Size data;	   /* the end of those */
	Size last_key; /* where that starts */
	Size keys_end;
	Size values_end;
} Level;

struct JsonbBuilder
{
	MemoryContext scratch;
	char *result; /* NULL in the first pass */
	Size end;	  /* of the values so far; in the first pass, a bound */
	Size length;  /* of the string so far */
	bool is_scalar;
	bool keys_ascend;

	Measure *measures;
	int nmeasures;
	int measures_room;
	Level *levels;
	int depth;
	int levels_room;
};

static void
check_size(Size size, Size limit)
{
	if (size > limit)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("JSON value exceeds the maximum size of jsonb, %d bytes",
				   JENTRY_OFFLENMASK),
			errhint(
				"Leave the column out, or make the value smaller in MySQL."));
}

static void *
make_room(void *items, int count, int *room, Size item_size)
{
	return count < *room ? items
						 : repalloc_huge(items, (*room *= 2) * item_size);
}

/* A scalar on its own is stored as an array of one element. */
static Level *
current_level(JsonbBuilder *builder)
{
	if (builder->depth == 0)
	{
		builder->is_scalar = true;
		builder_open(builder, false);
	}
	return &builder->levels[builder->depth - 1];
}

static void
pad(JsonbBuilder *builder)
{
	if (builder->result == NULL)
		builder->end += MAX_PADDING;
	else
		while (builder->end % ALIGNOF_INT != 0)
			builder->result[builder->end++] = 0;
}

/* For the item from "start" to "end", which includes any padding before it. */
static void
set_entry(JsonbBuilder *builder, const Level *level, uint32 index, JEntry type,
		  Size start, Size end)
{
	JEntry *entries = (JEntry *) (builder->result + level->entries);

	check_size(end - level->data, JENTRY_OFFLENMASK);
	entries[index] = type | (index % JB_OFFSET_STRIDE == 0
								 ? JENTRY_HAS_OFF | (end - level->data)
								 : end - start);
}

static void
end_item(JsonbBuilder *builder)
{
	builder->length = 0;
	MemoryContextReset(builder->scratch);
	CHECK_FOR_INTERRUPTS();
}

static void
end_key(JsonbBuilder *builder, Level *level)
{
	Size length = builder->length;
	Size start = level->keys_end;
	Size last_length = start - level->last_key;

	level->at_key = false;
	if (builder->result == NULL)
	{
		builder->measures[level->number].key_bytes += length;
		builder->end += length + sizeof(JEntry);
	}
	else
	{
		if (level->done > 0 &&
			(length != last_length
				 ? length < last_length
				 : memcmp(builder->result + start,
						  builder->result + level->last_key, length) <= 0))
			builder->keys_ascend = false;
		level->last_key = start;
		level->keys_end += length;
		set_entry(builder, level, level->done, JENTRY_ISSTRING, start,
				  level->keys_end);
	}
	end_item(builder);
}

static void
end_value(JsonbBuilder *builder, Level *level, JEntry type)
{
	Measure *measure = &builder->measures[level->number];

	if (builder->result == NULL)
	{
		measure->count++;
		builder->end += sizeof(JEntry);
		check_size(builder->end, MaxAllocSize);
	}
	else
		set_entry(builder, level,
				  level->done + (level->is_object ? measure->count : 0), type,
				  level->values_end, builder->end);
	level->values_end = builder->end;
	level->done++;
	level->at_key = level->is_object;
	end_item(builder);
}

void
builder_open(JsonbBuilder *builder, bool is_object)
{
	int number = builder->nmeasures++;
	Level level = {
		.number = number, .is_object = is_object, .at_key = is_object};

	pad(builder);
	level.entries = builder->end += sizeof(uint32);
	if (builder->result == NULL)
	{
		builder->measures = make_room(builder->measures, number,
									  &builder->measures_room, sizeof(Measure));
		builder->measures[number] = (Measure){0};
	}
	else
	{
		Measure measure = builder->measures[number];
		uint32 *header = (uint32 *) (builder->result + level.entries) - 1;

		*header = measure.count | (is_object ? JB_FOBJECT : JB_FARRAY) |
				  (builder->is_scalar ? JB_FSCALAR : 0);
		level.data = level.last_key = level.keys_end =
			level.entries +
			(is_object ? 2 : 1) * sizeof(JEntry) * measure.count;
		builder->end = level.values_end = level.data + measure.key_bytes;
	}
	builder->levels = make_room(builder->levels, builder->depth,
								&builder->levels_room, sizeof(Level));
	builder->levels[builder->depth++] = level;
}

void
builder_close(JsonbBuilder *builder)
{
	Assert(builder->depth > 0);
	if (--builder->depth > 0)
		end_value(builder, current_level(builder), JENTRY_ISCONTAINER);
}

void
builder_append(JsonbBuilder *builder, const char *data, size_t length)
{
	Level *level = current_level(builder);
	Size start = level->at_key ? level->keys_end : builder->end;

	if (builder->result != NULL && length > 0)
		memcpy(builder->result + start + builder->length, data, length);
	builder->length += length;
}

void
builder_end_string(JsonbBuilder *builder)
{
	Level *level = current_level(builder);

	if (level->at_key)
		end_key(builder, level);
	else
	{
		builder->end += builder->length;
		end_value(builder, level, JENTRY_ISSTRING);
	}
}

void
builder_add(JsonbBuilder *builder, const JsonbValue *scalar)
{
	Level *level = current_level(builder);

	Assert(scalar->type == jbvString || !level->at_key);
	switch (scalar->type)
	{
		case jbvString:
			builder_append(builder, scalar->val.string.val,
						   scalar->val.string.len);
			builder_end_string(builder);
			break;
		case jbvNumeric:
			pad(builder);
			builder_append(builder, (char *) scalar->val.numeric,
						   VARSIZE_ANY(scalar->val.numeric));
			builder->end += builder->length;
			end_value(builder, level, JENTRY_ISNUMERIC);
			break;
		case jbvBool:
			end_value(builder, level,
					  scalar->val.boolean ? JENTRY_ISBOOL_TRUE
										  : JENTRY_ISBOOL_FALSE);
			break;
		default:
			Assert(scalar->type == jbvNull);
			end_value(builder, level, JENTRY_ISNULL);
	}
}

static bool
run_pass(JsonbBuilder *builder, JsonbProducer produce, void *arg)
{
	MemoryContext old = MemoryContextSwitchTo(builder->scratch);
	bool complete;

	builder->end = VARHDRSZ;
	builder->nmeasures = builder->depth = 0;
	complete = produce(builder, arg);
	MemoryContextSwitchTo(old);
	return complete;
}

Jsonb *
jsonb_build(JsonbProducer produce, void *arg)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc jsonb builder", ALLOCSET_SMALL_SIZES);
	JsonbBuilder builder = {
		.scratch = AllocSetContextCreate(context, "mysql_cdc jsonb item",
										 ALLOCSET_DEFAULT_SIZES),
		.keys_ascend = true,
		.measures = MemoryContextAlloc(context, sizeof(Measure)),
		.measures_room = 1,
		.levels = MemoryContextAlloc(context, sizeof(Level)),
		.levels_room = 1};

	if (run_pass(&builder, produce, arg))
	{
		builder.result = palloc(builder.end);
		if (run_pass(&builder, produce, arg) && builder.keys_ascend)
			SET_VARSIZE(builder.result, builder.end);
		else
		{
			pfree(builder.result);
			builder.result = NULL;
		}
	}
	MemoryContextDelete(context);
	return (Jsonb *) builder.result;
}

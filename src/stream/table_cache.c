/*
 * table_cache.c
 *		What a stream knows of each table map that it has met.
 *
 * Servers reuse table ids and give one table many, so the key is the map's
 * bytes.  Equal bytes do not prove an equal definition: that is looked up again
 * whenever the history has replaced one.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "common/glue.h"
#include "stream/sequence.h"
#include "stream/table_cache.h"

#define CACHE_MEMORY (64 * 1024 * 1024)

/* Measuring walks every table's context, so it is done now and then. */
#define MEASURE_EVERY 64

typedef struct MapEntry
{
	const TableMapHead *head;
	MappedTable *table;
	uint32 hash;
	char status;
} MapEntry;

static inline bool
same_map(const TableMapHead *a, const TableMapHead *b)
{
	return a->identity_length == b->identity_length &&
		   memcmp(a->identity, b->identity, a->identity_length) == 0;
}

#define SH_PREFIX maps
#define SH_ELEMENT_TYPE MapEntry
#define SH_KEY_TYPE const TableMapHead *
#define SH_KEY head
#define SH_HASH_KEY(maps, key)                                                 \
	hash_bytes((key)->identity, (int) (key)->identity_length)
#define SH_EQUAL(maps, a, b) same_map(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(maps, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct TableCache
{
	Source *source;
	const StreamOptions *options;
	MemoryContext context; /* of all that follows */
	maps_hash *maps;
	MappedTable *last_found;
	uint64 filter_round;
	bool is_full;
};

TableCache *
table_cache_create(Source *source, const StreamOptions *options)
{
	TableCache *cache = palloc0(sizeof(TableCache));

	cache->source = source;
	cache->options = options;
	cache->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc table maps", ALLOCSET_DEFAULT_SIZES);
	table_cache_clear(cache);
	return cache;
}

void
table_cache_clear(TableCache *cache)
{
	MemoryContextReset(cache->context);
	cache->maps = maps_create(cache->context, 16, NULL);
	cache->last_found = NULL;
	cache->is_full = false;
	cache->filter_round++;
}

bool
table_cache_is_full(const TableCache *cache)
{
	return cache->is_full;
}

void
table_cache_refilter(TableCache *cache)
{
	cache->filter_round++;
}

static MappedTable *
add_table(TableCache *cache, const Event *event)
{
	Arena arena = context_arena(cache->context);
	MappedTable *table = arena_alloc(arena, sizeof(MappedTable));
	Failure failure;
	bool found;

	table->event = *event;
	table->event.body = arena_copy(arena, event->body, event->body_length);
	if (!table_map_peek(&table->event, &table->head, &failure))
		raise_failure(&failure);
	maps_insert(cache->maps, &table->head, &found)->table = table;

	if (cache->maps->members % MEASURE_EVERY == 0)
		cache->is_full =
			MemoryContextMemAllocated(cache->context, true) > CACHE_MEMORY;
	return table;
}

static TableName
name_of(const MappedTable *table)
{
	return (TableName){table->head.database, table->head.table};
}

/* Whether the event is that table's map again, under any id. */
static inline bool
repeats_map(const Event *event, const MappedTable *table)
{
	return table != NULL && event->body_length == table->event.body_length &&
		   memcmp(event->body + TABLE_ID_SIZE, table->head.identity,
				  table->head.identity_length) == 0;
}

MappedTable *
table_cache_find(TableCache *cache, const Event *event, uint64 *table_id,
				 Failure *failure)
{
	MappedTable *table = cache->last_found;

	if (!repeats_map(event, table))
	{
		TableMapHead head;
		MapEntry *entry;

		if (!table_map_peek(event, &head, failure))
			return NULL;
		entry = maps_lookup(cache->maps, &head);
		table = entry ? entry->table : add_table(cache, event);
		cache->last_found = table;
	}
	*table_id = load_le(event->body, TABLE_ID_SIZE);
	if (table->filter_round != cache->filter_round)
	{
		table->wanted =
			!table->is_sequence &&
			cache->options->wants(cache->options->wants_arg, name_of(table));
		table->filter_round = cache->filter_round;
	}
	return table;
}

bool
table_cache_parse(TableCache *cache, MappedTable *table,
				  const LogFormat *format, Failure *failure)
{
	Arena arena;
	TableMap map;

	if (table->map != NULL)
		return true;
	arena = context_arena(cache->context);
	if (!table_map_parse(&table->event, format, arena, &map, failure))
		return false;
	table->map = arena_copy(arena, &map, sizeof(map));
	return true;
}

bool
table_cache_needs_rows(TableCache *cache, MappedTable *mapped,
					   const Position *at)
{
	const StreamOptions *options = cache->options;

	Assert(mapped->map != NULL);
	if (mapped->wanted && mapped->table.def == NULL &&
		map_is_of_sequence(cache->source, options->history, mapped->map, at))
	{
		mapped->is_sequence = true;
		mapped->wanted = false;
	}
	return mapped->wanted &&
		   (options->needs_rows == NULL ||
			options->needs_rows(options->wants_arg, name_of(mapped)));
}

void
table_cache_define(TableCache *cache, MappedTable *mapped, const Position *at)
{
	SchemaHistory *history = cache->options->history;
	StreamTable *table = &mapped->table;
	const TableDef *def;
	MemoryContext old;
	TableDef *copy;

	Assert(mapped->map != NULL);
	if (table->def != NULL && mapped->generation == history_generation(history))
		return;
	if (table->context != NULL)
		MemoryContextDelete(table->context);
	*table = (StreamTable){0};

	def = history_lookup(history, name_of(mapped), at, mapped->map);
	mapped->generation = history_generation(history);
	if (mapped->map->widths_in_doubt)
		for (int i = 0; i < def->ncolumns; i++)
			table_map_set_fraction(mapped->map, i, def->columns[i].scale);

	/* Copy the definition: the reader's next lookup may free the history's. */
	table->context = AllocSetContextCreate(cache->context, "mysql_cdc table",
										   ALLOCSET_SMALL_SIZES);
	table->map = mapped->map;
	old = MemoryContextSwitchTo(table->context);
	copy = table_copy(context_arena(table->context), def);
	mapped->virtuals = virtual_plan(cache->source, copy, mapped->map);
	table->def = copy;
	MemoryContextSwitchTo(old);
}

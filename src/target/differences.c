/*
 * differences.c
 *		The keys under which a full staging table may differ from its target.
 *
 * A second copy is merged in one transaction, so that readers never see half of
 * it, and the stream waits for that.  Comparing the two tables takes most of
 * the time, and needs no such transaction.  So it is done beforehand, in slices
 * between which the stream runs, and the merge looks only at the keys found.
 *
 * The staging table is walked first, for rows that the target lacks or has
 * otherwise.  Then the target is, for keys that the staging table lacks.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "catalog/access.h"
#include "common/planner.h"
#include "target/differences.h"
#include "target/engine.h"
#include "target/key_index.h"
#include "target/owner.h"

#define SLICE_ROWS 5000

/* With so many keys, writing their rows takes longer than any comparison. */
#define MAX_KEY_BYTES ((Size) 64 * 1024 * 1024)

typedef enum SearchStage
{
	IN_STAGING,
	IN_TARGET,
	FINISHED,
	GIVEN_UP
} SearchStage;

typedef struct Differences
{
	MemoryContext context;
	SearchStage stage;
	Oid target;
	Oid index;		  /* the target's, by which it is walked */
	StringInfo after; /* where the stage goes on, as literals; or empty */
	int nparts;
	PgType types[INDEX_MAX_KEYS];
	Oid outputs[INDEX_MAX_KEYS];
	List *keys[INDEX_MAX_KEYS]; /* for each part, its values as text */
} Differences;

/* One of the two tables, for one call. */
typedef struct Side
{
	Target table;
	const char *alias;
	const char *scope;
	Binding *binding;
	Oid index;
	List *order; /* the numbers of the key's parts, as the index has them */
} Side;

static const Attribute *
key_part(const Binding *binding, int part)
{
	return binding->columns[list_nth_int(binding->layout->key, part)].local;
}

/* Whether ORDER BY and ">" on that column of the index agree with it. */
static bool
has_plain_order(Relation index, int i, const Attribute *attribute)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(index->rd_index->indrelid, attribute->number, &type,
						  &typmod, &collation);
	return attribute->not_null && type < FirstNormalObjectId &&
		   index->rd_indoption[i] == 0 &&
		   index->rd_indcollation[i] == collation &&
		   index->rd_opfamily[i] ==
			   get_opclass_family(GetDefaultOpClass(type, BTREE_AM_OID));
}

/* Returns false unless a unique index allows a walk in the order of the key. */
static bool
find_order(Side *side, const char *origin)
{
	int nparts = list_length(side->binding->layout->key);
	Bitmapset *attributes = bms_copy(side->binding->identity);
	KeyIndex chosen;
	Relation index;
	bool is_unique;

	if (origin != NULL)
		attributes = bms_add_member(
			attributes, attribute_get(side->table.relid, origin)->number);
	chosen = key_index_choose(side->table.relid, attributes);
	if (!chosen.selective || chosen.is_hash)
		return false;
	index = index_open(side->index = chosen.oid, AccessShareLock);
	is_unique = index->rd_index->indisunique &&
				chosen.nkeys == index->rd_index->indnkeyatts;
	for (int i = 0; i < chosen.nkeys; i++)
	{
		for (int part = 0; part < nparts; part++)
		{
			const Attribute *attribute = key_part(side->binding, part);

			if (attribute->number == index->rd_index->indkey.values[i] &&
				has_plain_order(index, i, attribute))
				side->order = list_append_unique_int(side->order, part);
		}
	}
	index_close(index, NoLock);
	return is_unique && list_length(side->order) == nparts;
}

/* Returns false if the two tables cannot be compared in slices. */
static bool
open_sides(SyncTable *table, const Layout *layout, Side *staging, Side *target)
{
	Oid relid = table_state_staging(&table->state);

	if (layout == NULL || layout->key == NIL || !OidIsValid(relid))
		return false;
	*staging =
		(Side){.table = target_describe(relid), .alias = "s", .scope = "true"};
	*target = (Side){
		.table = target_lock(table), .alias = "t", .scope = table->kind.scope};
	if (staging->table.owner != target->table.owner ||
		engine_is_distributed(target->table.relid) ||
		!bms_is_empty(engine_placing_columns(target->table.relid)))
		return false;
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const char *name = layout->columns[i].name;
		Attribute *new = name ? attribute_find(relid, name) : NULL;
		Attribute *old =
			name ? attribute_find(target->table.relid, name) : NULL;

		if (name != NULL &&
			(new == NULL || old == NULL || !same_type(new->type, old->type)))
			return false;
	}
	staging->binding = binding_create(layout, relid);
	target->binding = binding_create(layout, target->table.relid);
	return find_order(staging, NULL) &&
		   find_order(target, table->kind.added[ADDED_ORIGIN]);
}

static int64
slice_rows(const SyncTable *table)
{
	int64 asked = table->set->subscription->copy_chunk_rows;

	return asked > 0 ? Min(asked, SLICE_ROWS) : SLICE_ROWS;
}

bool
differences_begin(SyncTable *table, const Layout *layout)
{
	Differences *differences;
	MemoryContext old;
	Side staging;
	Side target;

	if (table->state.copy.rows_copied <= slice_rows(table) ||
		!open_sides(table, layout, &staging, &target))
		return false;
	old = MemoryContextSwitchTo(AllocSetContextCreate(
		table->context, "mysql_cdc differences", ALLOCSET_DEFAULT_SIZES));
	table->differences = differences = palloc(sizeof(Differences));
	*differences = (Differences){.context = CurrentMemoryContext,
								 .target = target.table.relid,
								 .index = target.index,
								 .after = makeStringInfo(),
								 .nparts = list_length(layout->key)};
	MemoryContextSwitchTo(old);
	for (int part = 0; part < differences->nparts; part++)
	{
		bool is_varlena;

		differences->types[part] = key_part(staging.binding, part)->type;
		getTypeOutputInfo(differences->types[part].oid,
						  &differences->outputs[part], &is_varlena);
	}
	return true;
}

void
differences_note(SyncTable *table, const Datum *key)
{
	Differences *differences = table->differences;

	if (MemoryContextMemAllocated(differences->context, false) > MAX_KEY_BYTES)
		differences_give_up(table);
	for (int i = 0; i < differences->nparts && differences->stage != GIVEN_UP;
		 i++)
	{
		char *text = OidOutputFunctionCall(differences->outputs[i], key[i]);
		MemoryContext old = MemoryContextSwitchTo(differences->context);

		differences->keys[i] = lappend(differences->keys[i], pstrdup(text));
		MemoryContextSwitchTo(old);
		pfree(text);
	}
}

void
differences_give_up(SyncTable *table)
{
	table->differences->stage = GIVEN_UP;
}

char *
differences_key_sql(const Binding *binding, const char *alias)
{
	StringInfo list = makeStringInfo();

	for (int part = 0; part < list_length(binding->layout->key); part++)
		append_item(list,
					psprintf("%s.%s", alias, key_part(binding, part)->quoted));
	return list->data;
}

/* A condition: the rows "s" and "t" have one key, and perhaps all values. */
static char *
match_sql(const Side *staging, const Side *target, bool whole_rows)
{
	StringInfo old = makeStringInfo();
	StringInfo new = makeStringInfo();
	char *same_key =
		psprintf("(%s) = (%s)", differences_key_sql(target->binding, "t"),
				 differences_key_sql(staging->binding, "s"));

	for (int i = 0; i < target->binding->def->ncolumns; i++)
	{
		if (target->binding->columns[i].number == 0)
			continue;
		append_item(
			old, psprintf("t.%s", target->binding->columns[i].local->quoted));
		append_item(
			new, psprintf("s.%s", staging->binding->columns[i].local->quoted));
	}
	return whole_rows ? psprintf("%s AND record_image_eq(ROW(%s), ROW(%s))",
								 same_key, old->data, new->data)
					  : same_key;
}

/*
 * A query for the keys of the next rows, and whether each has no match.  OFFSET
 * keeps the planner from hashing all of the other table.
 */
static char *
slice_sql(const SyncTable *table, const Side *walked, const Side *other,
		  const char *match)
{
	const StringInfoData *after = table->differences->after;
	StringInfo order = makeStringInfo();

	foreach_int(part, walked->order)
		append_item(order, psprintf("%s.%s", walked->alias,
									key_part(walked->binding, part)->quoted));
	return psprintf(
		"SELECT %s, NOT EXISTS (SELECT FROM %s %s WHERE %s AND %s OFFSET 0) "
		"FROM %s %s WHERE %s AND %s ORDER BY %s LIMIT " INT64_FORMAT,
		differences_key_sql(walked->binding, walked->alias), other->table.name,
		other->alias, other->scope, match, walked->table.name, walked->alias,
		walked->scope,
		after->len > 0 ? psprintf("(%s) > (%s)", order->data, after->data)
					   : "true",
		order->data, slice_rows(table));
}

static void
search_slice(SyncTable *table, const Side *staging, const Side *target)
{
	Differences *differences = table->differences;
	bool in_staging = differences->stage == IN_STAGING;
	const Side *walked = in_staging ? staging : target;
	SPIPlanPtr plan =
		prepare_as(target->table.owner,
				   slice_sql(table, walked, in_staging ? target : staging,
							 match_sql(staging, target, in_staging)),
				   0, NULL);
	ResultRows *rows = run_as(target->table.owner, plan, NULL);

	SPI_freeplan(plan);
	resetStringInfo(differences->after);
	for (int64 seen = 1; result_rows_next(rows); seen++)
	{
		const Datum *values = rows->slot->tts_values;

		slot_getallattrs(rows->slot);
		if (DatumGetBool(values[differences->nparts]))
			differences_note(table, values);
		if (seen < slice_rows(table))
			continue;
		foreach_int(part, walked->order)
			append_item(differences->after,
						quote_literal_cstr(OidOutputFunctionCall(
							differences->outputs[part], values[part])));
	}
	if (differences->after->len == 0 && differences->stage != GIVEN_UP)
		differences->stage = in_staging ? IN_TARGET : FINISHED;
}

bool
differences_search(SyncTable *table, const Layout *layout, int ms)
{
	Differences *differences = table->differences;
	TimestampTz deadline =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms);
	int settings;
	Side staging;
	Side target;

	/* The target's owner may have altered it since the last call. */
	if (!open_sides(table, layout, &staging, &target) ||
		target.table.relid != differences->target ||
		target.index != differences->index)
	{
		differences_give_up(table);
		return true;
	}
	settings = NewGUCNestLevel();
	prefer_index_scans();
	while (differences->stage < FINISHED)
	{
		search_slice(table, &staging, &target);

		/* With copy_chunk_rows, the user has said how much to do at a time. */
		if (GetCurrentTimestamp() > deadline ||
			table->set->subscription->copy_chunk_rows > 0)
			break;
	}
	AtEOXact_GUC(false, settings);
	return differences->stage >= FINISHED;
}

const char *
differences_sql(const SyncTable *table, const Layout *layout, Oid relid)
{
	const Differences *differences = table->differences;
	StringInfo values = makeStringInfo();
	StringInfo arrays = makeStringInfo();
	StringInfo names = makeStringInfo();

	if (differences == NULL || differences->stage != FINISHED)
		return "true";
	for (int i = 0; i < differences->nparts; i++)
	{
		char *array = strings_to_array_text(differences->keys[i]);

		append_item(names, psprintf("k%d", i));
		append_item(values,
					psprintf("k%d::%s", i, type_sql(differences->types[i])));
		append_item(arrays, psprintf("%s::text[]", quote_literal_cstr(array)));
	}
	return psprintf("(%s) IN (SELECT %s FROM unnest(%s) k (%s))",
					differences_key_sql(binding_create(layout, relid), "t"),
					values->data, arrays->data, names->data);
}

void
differences_forget(SyncTable *table)
{
	if (table->differences != NULL)
		MemoryContextDelete(table->differences->context);
	table->differences = NULL;
}

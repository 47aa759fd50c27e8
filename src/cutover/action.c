/*
 * action.c
 *		Adding actions to the plan of a cutover.
 */
#include "postgres.h"

#include "catalog/pg_namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/text.h"
#include "common/glue.h"
#include "cutover/action.h"
#include "target/prepared.h"
#include "value/names.h"

/* What cutover_recall() was asked. */
typedef struct Question
{
	TableName key; /* the object and the kind */
	const char *basis;
} Question;

typedef struct NameEntry
{
	TableName name;
	const CutTable *table;
} NameEntry;

typedef struct TargetUse
{
	Oid relid;
	List *tables;
} TargetUse;

Cutover
cutover_create(CutoverMode mode, TableSet *tables)
{
	HASHCTL targets = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(TargetUse),
					   .hcxt = CurrentMemoryContext};

	return (Cutover){
		.mode = mode,
		.tables = tables,
		.by_name = table_hash_create("mysql_cdc cut tables", sizeof(NameEntry)),
		.by_target = hash_create("mysql_cdc cut targets", 64, &targets,
								 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT),
		.unrecalled =
			table_hash_create("mysql_cdc questions", sizeof(Question))};
}

void
cutover_add_table(Cutover *cutover, CutTable *table)
{
	bool found;
	NameEntry *name = hash_search(cutover->by_name, &table->table->state.name,
								  HASH_ENTER, NULL);
	TargetUse *target = hash_search(cutover->by_target, &table->target.relid,
									HASH_ENTER, &found);

	name->table = table;
	target->tables = lappend(found ? target->tables : NIL, table);
	table->number = list_length(cutover->cut_tables);
	cutover->cut_tables = lappend(cutover->cut_tables, table);
}

static char *
object_label(const CutTable *table, const char *part)
{
	char *label;

	if (table == NULL)
		return printable(part);
	label = table_name_label(table->table->state.name);
	return part ? psprintf("%s.%s", label, printable(part)) : label;
}

CutoverAction *
cutover_leave(Cutover *cutover, const CutTable *table, const char *part,
			  const char *kind, const char *detail)
{
	CutoverAction *action = palloc(sizeof(CutoverAction));
	TableName key = {object_label(table, part), kind};
	Question *question =
		hash_search(cutover->unrecalled, &key, HASH_FIND, NULL);

	*action =
		(CutoverAction){.object = key.database,
						.kind = kind,
						.detail = detail,
						.table = table,
						.run_as = table ? table->target.owner
										: cutover->tables->subscription->owner,
						.phase = PHASE_SWITCH};
	cutover->actions = lappend(cutover->actions, action);
	if (question != NULL)
	{
		action->is_recallable = true;
		action->basis = question->basis;
		hash_search(cutover->unrecalled, &key, HASH_REMOVE, NULL);
	}
	return action;
}

CutoverAction *
cutover_add(Cutover *cutover, const CutTable *table, const char *part,
			const char *kind, const char *sql)
{
	CutoverAction *action = cutover_leave(cutover, table, part, kind,
										  sql ? NULL : "It is there already.");

	action->carried_over = true;
	action->sql = sql;
	return action;
}

bool
cutover_recall_if(Cutover *cutover, const CutTable *table, const char *part,
				  const char *kind, const char *basis)
{
	const char *object = object_label(table, part);
	PreparedAction *stored;
	CutoverAction *action;

	stored =
		prepared_action_find(cutover->tables->subscription->name, object, kind);
	if (stored == NULL || stored->is_stale || !prepared_is_intact(stored) ||
		!same_string(stored->basis, basis))
	{
		Question *question = hash_search(
			cutover->unrecalled, &(TableName){object, kind}, HASH_ENTER, NULL);

		question->basis = basis;
		return false;
	}
	action = cutover_add(cutover, table, part, kind, stored->sql);
	action->carried_over = stored->carried_over;
	action->verdict = stored->verdict;
	action->phase = (CutoverPhase) stored->phase;
	if (!stored->has_run || stored->detail != NULL)
		action->detail = stored->detail;
	return true;
}

Oid
target_namespace(const CutTable *table)
{
	return OidIsValid(table->target.relid)
			   ? get_rel_namespace(table->target.relid)
			   : PG_CATALOG_NAMESPACE;
}

char *
companion_name(const CutTable *table, const Attribute *column,
			   const char *suffix)
{
	Oid schema = get_rel_namespace(table->target.relid);
	char *relation = get_rel_name(table->target.relid);
	char *stem = psprintf("%s_%s", relation, column->name);
	int rivals = 0;

	/* order_item.total must not take the name of order.item_total's. */
	for (size_t i = 0; i < strlen(relation); i++)
		rivals += stem[i] == '_' &&
				  get_attnum(get_relname_relid(pnstrdup(stem, i), schema),
							 stem + i + 1) > 0;
	if (rivals > 0)
		suffix = psprintf("%s%d", suffix, rivals);
	return quote_qualified_identifier(
		get_namespace_name(schema),
		local_name(psprintf("%s_%s", to_utf8(stem), suffix), false));
}

char *
rows_where(const CutTable *table, const char *condition)
{
	return psprintf("SELECT to_jsonb(t.*) FROM %s t WHERE %s",
					table->target.name, condition);
}

char *
rows_with_duplicates(const CutTable *table, List *expressions,
					 const char *condition)
{
	StringInfo list = makeStringInfo();

	foreach_ptr(char, expression, expressions)
		append_item(list, expression);
	return psprintf(
		"SELECT to_jsonb(whole) FROM (SELECT t.*::%s, count(*) OVER (PARTITION BY %s) "
		"FROM %s t WHERE num_nulls(%s) = 0 AND %s) counted (whole, equals) WHERE equals > 1",
		table->target.name, list->data, table->target.name, list->data,
		condition);
}

const CutTable *
cutover_find_table(const Cutover *cutover, TableName name)
{
	NameEntry *entry = hash_search(cutover->by_name, &name, HASH_FIND, NULL);

	return entry ? entry->table : NULL;
}

List *
cutover_tables_of(const Cutover *cutover, Oid target)
{
	TargetUse *entry =
		hash_search(cutover->by_target, &target, HASH_FIND, NULL);

	return entry ? entry->tables : NIL;
}

char *
always_quoted(const Attribute *column)
{
	return column->quoted[0] == '"' ? pstrdup(column->quoted)
									: psprintf("\"%s\"", column->quoted);
}

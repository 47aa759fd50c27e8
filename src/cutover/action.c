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
	const char *object;
	const char *kind;
	const char *basis;
} Question;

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

	*action =
		(CutoverAction){.object = object_label(table, part),
						.kind = kind,
						.detail = detail,
						.table = table,
						.run_as = table ? table->target.owner
										: cutover->tables->subscription->owner,
						.phase = PHASE_SWITCH};
	cutover->actions = lappend(cutover->actions, action);
	foreach_ptr(Question, question, cutover->unrecalled)
	{
		if (strcmp(question->object, action->object) != 0 ||
			strcmp(question->kind, kind) != 0)
			continue;
		action->is_recallable = true;
		action->basis = question->basis;
		cutover->unrecalled = list_delete_ptr(cutover->unrecalled, question);
		break;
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
	Question *question = palloc(sizeof(Question));
	PreparedAction *stored;
	CutoverAction *action;

	*question = (Question){object_label(table, part), kind, basis};
	stored = prepared_action_find(cutover->tables->subscription->name,
								  question->object, kind);
	if (stored == NULL || stored->is_stale || !prepared_is_intact(stored) ||
		!same_string(stored->basis, basis))
	{
		cutover->unrecalled = lappend(cutover->unrecalled, question);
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
companion_name(const CutTable *table, const char *suffix)
{
	Oid relid = table->target.relid;

	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)),
		local_name(psprintf("%s_%s", to_utf8(get_rel_name(relid)), suffix),
				   false));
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
	SyncTable *wanted = tables_find(cutover->tables, name);

	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		if (table->table == wanted)
			return table;
	}
	return NULL;
}

char *
always_quoted(const Attribute *column)
{
	return column->quoted[0] == '"' ? pstrdup(column->quoted)
									: psprintf("\"%s\"", column->quoted);
}

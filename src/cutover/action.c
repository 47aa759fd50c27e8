/*
 * action.c
 *		Adding actions to the plan of a cutover.
 */
#include "postgres.h"

#include "common/glue.h"
#include "cutover/action.h"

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

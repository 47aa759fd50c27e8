/*
 * merge_reject.c
 *		A step of a merge that leaves out the rows which do not fit.
 *
 * A staging table has the target's types, but none of its constraints and
 * triggers.  If those refuse the statement for all rows, each is written alone.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "target/copy_state.h"
#include "target/owner.h"
#include "write/merge_reject.h"
#include "write/rejected.h"

typedef struct Statement
{
	const MergeStep *step;
	const char *sql;
	ParamListInfo parameters;
} Statement;

char *
merge_parameter_row(const Binding *binding)
{
	StringInfo values = makeStringInfo();
	int count = 0;

	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		if (binding->columns[i].number != 0)
			append_item(values, psprintf("$%d AS %s", ++count,
										 binding->columns[i].local->quoted));
	}
	return psprintf("(SELECT %s) s", values->data);
}

static void
run_statement(void *arg)
{
	const Statement *statement = arg;

	statement->step->run(statement->step->arg, statement->sql,
						 statement->parameters);
}

/* The written columns of each row, and last its JSON. */
static ResultRows *
read_rows(const MergeStep *step)
{
	const Binding *binding = step->binding;
	StringInfo shown = makeStringInfo();
	SPIPlanPtr plan;
	ResultRows *rows;

	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		if (binding->columns[i].number != 0 &&
			binding->columns[i].transform == NULL)
			append_item(shown,
						psprintf("s.%s", binding->columns[i].local->quoted));
	}
	plan = prepare_as(
		step->owner,
		psprintf(
			"SELECT %s, (SELECT to_jsonb(r.*)::text FROM (SELECT %s) r) FROM %s",
			binding_names(binding, "s.", false), shown->data, step->from),
		0, NULL);
	rows = run_as(step->owner, plan, NULL);
	SPI_freeplan(plan);
	return rows;
}

static char *
identity_of(const MergeStep *step, ParamListInfo row)
{
	const Binding *binding = step->binding;
	RowValue *values = palloc(MaxHeapAttributeNumber * sizeof(RowValue));
	const ParamExternData *value = row->params;
	OwnerScope scope;
	char *identity;

	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		if (binding->columns[i].number == 0)
			continue;
		values[binding->columns[i].number - 1] = (RowValue){
			value->value, value->isnull ? CELL_NULL : CELL_VALUE, false};
		value++;
	}
	become_owner(step->owner, &scope);
	identity = local_identity(binding, values);
	leave_owner(&scope);
	return identity;
}

static void
write_or_reject(const MergeStep *step, TupleTableSlot *row)
{
	int count = row->tts_tupleDescriptor->natts - 1;
	Statement statement = {step, step->sql_for_one, makeParamList(count)};
	Rejection rejection = {0};
	ErrorData *error;

	slot_getallattrs(row);
	for (int i = 0; i < count; i++)
		statement.parameters->params[i] = (ParamExternData){
			row->tts_values[i], row->tts_isnull[i], PARAM_FLAG_CONST,
			TupleDescAttr(row->tts_tupleDescriptor, i)->atttypid};
	if ((error = attempt_write(step->table, NULL, run_statement, &statement)) ==
		NULL)
		return;
	rejection.identity = identity_of(step, statement.parameters);
	rejection.after = TextDatumGetCString(row->tts_values[count]);

	/* The staged row may be the older version of one that was rejected. */
	if (!step->binding->keyed || !rejected_has(step->table, rejection.identity))
		rejected_add(step->table, &rejection, error);
}

void
merge_step_run(MergeStep *step)
{
	Statement all = {step, step->sql, NULL};
	MemoryContext context;
	ResultRows *rows;

	if (!step->table->set->subscription->reject_failed_rows ||
		!is_being_copied(step->table))
	{
		run_statement(&all);
		return;
	}
	if (attempt_write(step->table, NULL, run_statement, &all) == NULL)
		return;
	context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc merged row", ALLOCSET_DEFAULT_SIZES);
	rows = read_rows(step);
	while (result_rows_next(rows))
	{
		MemoryContext old = MemoryContextSwitchTo(context);

		CHECK_FOR_INTERRUPTS();
		write_or_reject(step, rows->slot);
		MemoryContextSwitchTo(old);
		MemoryContextReset(context);
	}
	MemoryContextDelete(context);
}

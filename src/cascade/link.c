/*
 * link.c
 *		One foreign key's action, as SQL on the child's local table.
 *
 * The statements take three parameters for each column of the key: the value to
 * match (for a string, an array of all that equal it), whether it has changed,
 * and its new value.  The last parameter is the commit time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "cascade/link.h"
#include "target/key_index.h"
#include "target/staging.h"
#include "write/update.h"

#define MATCH_PARAMETER(i) (3 * (i) + 1)
#define CHANGED_PARAMETER(i) (3 * (i) + 2)
#define NEW_PARAMETER(i) (3 * (i) + 3)
#define TIME_PARAMETER(link) (3 * (link)->key->ncolumns + 1)

Writer *
link_writer(const Link *link)
{
	return writer_open(link->writers, link->table, link->child);
}

const BoundColumn *
link_column(const Link *link, int i)
{
	return &link_writer(link)->binding->columns[link->key->columns[i]];
}

const char *
link_obstacle(const Link *link, LinkAction action)
{
	RowFilter *filter = link_writer(link)->filter;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const BoundColumn *column = link_column(link, i);

		if (column->number == 0)
			return "a foreign key has cascaded by a column that is not stored";
		if (action == LINK_DELETE)
			continue;
		if (filter != NULL && bms_is_member(column->number, filter->attributes))
			return "a foreign key has changed a column that the filter reads";
		if (column->in_key && is_being_copied(link->table))
			return "a foreign key has changed its keys during its copy";
	}
	for (int i = 0; action != LINK_DELETE && i < link->child->ncolumns; i++)
	{
		if (link->child->columns[i].generated &&
			!link->child->columns[i].hidden)
			return "a foreign key may have changed its generated columns";
	}
	return NULL;
}

bool
link_sees_all(const Link *link)
{
	if (is_being_copied(link->table))
		return false;
	foreach_int(returned, link->returned)
	{
		if (link_writer(link)->binding->columns[returned].number == 0)
			return false;
	}
	return link_writer(link)->filter == NULL;
}

/* Without an index, each parent row would cost a scan of the child. */
static void
ensure_index(Link *link)
{
	Relation relation = link_writer(link)->relation;
	Target target = target_describe(RelationGetRelid(relation));
	Bitmapset *attributes = NULL;
	StringInfo names = makeStringInfo();
	KeyIndex index;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		attributes = bms_add_member(attributes, link_column(link, i)->number);
		append_item(names, link_column(link, i)->local->quoted);
	}
	index = key_index_choose(target.relid, attributes);
	if ((index.selective && !index.is_hash) ||
		relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		return;
	writers_close(link->writers);
	execute_as(index_creator(target), "CREATE INDEX ON %s (%s)", target.name,
			   names->data);
}

static void
collect_equal_values(Link *link)
{
	MemoryContext old = MemoryContextSwitchTo(link->context);

	link->equal_values = palloc(link->key->ncolumns * sizeof(EqualValues *));
	for (int i = 0; i < link->key->ncolumns; i++)
		link->equal_values[i] =
			equal_values_collect(link_writer(link), link->key->columns[i]);
	MemoryContextSwitchTo(old);
}

static char *
link_sql(Link *link, LinkAction action)
{
	Writer *writer = link_writer(link);
	Update update = {.relid = RelationGetRelid(writer->relation)};
	StringInfo where = makeStringInfo();
	StringInfo returning = makeStringInfo();

	appendStringInfoString(
		where, copy_is_staged(link->table) ? "true" : link->table->kind.scope);
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const Attribute *local = link_column(link, i)->local;
		char *match = psprintf("$%d", MATCH_PARAMETER(i));

		appendStringInfo(
			where, " AND %s",
			link->equal_values[i]
				? psprintf("%s = ANY (%s)", local->quoted, match)
				: equality_sql(local->quoted, match, local->type.oid));

		/* An unchanged column keeps its value, which may differ in case. */
		if (action == LINK_UPDATE)
			update_assign(&update, local->number,
						  psprintf("CASE WHEN $%d THEN $%d ELSE %s END",
								   CHANGED_PARAMETER(i), NEW_PARAMETER(i),
								   local->quoted));
		else if (action == LINK_SET_NULL)
			update_assign(&update, local->number,
						  psprintf("NULL::%s", type_sql(local->type)));
	}
	if (action == LINK_DELETE && writer->added[ADDED_DELETED_AT] != 0)
		update_assign(&update, writer->added[ADDED_DELETED_AT],
					  psprintf("$%d", TIME_PARAMETER(link)));
	foreach_int(returned, link->returned)
	{
		const BoundColumn *column = &writer->binding->columns[returned];

		append_item(returning, column->number ? column->local->quoted : "NULL");
	}
	if (writer->store->deferred != NULL)
		append_item(returning, DEFERRED_RETURNING);
	update.where = where->data;
	return psprintf("%s%s%s",
					update.assignments != NIL
						? update_sql(&update)
						: psprintf("DELETE FROM %s t WHERE %s",
								   target_describe(update.relid).name,
								   where->data),
					returning->len ? " RETURNING " : "", returning->data);
}

void
link_free_plans(Link *link)
{
	for (int i = 0; i < LINK_ACTIONS; i++)
	{
		if (link->plans[i] != NULL)
			SPI_freeplan(link->plans[i]);
		link->plans[i] = NULL;
	}
}

static SPIPlanPtr
prepare_action(Link *link, LinkAction action, ParamListInfo parameters)
{
	Oid *types = palloc(parameters->numParams * sizeof(Oid));

	for (int i = 0; i < parameters->numParams; i++)
		types[i] = parameters->params[i].ptype;
	return prepare_as(link_writer(link)->owner, link_sql(link, action),
					  parameters->numParams, types);
}

static void
set_parameter(ParamListInfo parameters, int number, Oid type, Datum value,
			  bool isnull)
{
	parameters->params[number - 1] =
		(ParamExternData){value, isnull, PARAM_FLAG_CONST, type};
}

ResultRows *
link_apply(Link *link, LinkAction action, const KeyValue *key)
{
	ParamListInfo parameters = makeParamList(TIME_PARAMETER(link));
	ResultRows *rows;

	if (link->epoch != link->writers->epoch)
	{
		link_free_plans(link);
		ensure_index(link);
		link->epoch = link->writers->epoch;
	}
	if (link->equal_values == NULL)
		collect_equal_values(link);
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		EqualValues *equal = link->equal_values[i];
		Oid type = link_column(link, i)->local->type.oid;

		set_parameter(
			parameters, MATCH_PARAMETER(i), equal ? TEXTARRAYOID : type,
			equal ? equal_values_of(equal, key[i].old) : key[i].old, false);
		set_parameter(parameters, CHANGED_PARAMETER(i), BOOLOID,
					  BoolGetDatum(key[i].changed), false);
		set_parameter(parameters, NEW_PARAMETER(i), type, key[i].new.value,
					  key[i].new.isnull);
		if (action == LINK_UPDATE && !key[i].new.isnull)
			equal_values_note(link->table, link_column(link, i)->number,
							  key[i].new.value);
	}
	set_parameter(
		parameters, TIME_PARAMETER(link), TIMESTAMPTZOID,
		TimestampTzGetDatum(link->table->set->transaction->commit_time), false);
	if (link->plans[action] == NULL)
		link->plans[action] = prepare_action(link, action, parameters);
	rows = run_as(link_writer(link)->owner, link->plans[action], parameters);
	CommandCounterIncrement();
	return rows;
}

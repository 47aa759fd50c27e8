/*
 * link.c
 *		One foreign key's action, as SQL on the child's local table.
 *
 * The statements take three parameters for each column of the key: the parent's
 * old value, its new value, and an array of the old one's spellings.  A last
 * one is the commit time.  All are text.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "target/key_index.h"
#include "cascade/link.h"
#include "catalog/access.h"

#define OLD_PARAMETER(i) (3 * (i) + 1)
#define NEW_PARAMETER(i) (3 * (i) + 2)
#define SPELLINGS_PARAMETER(i) (3 * (i) + 3)
#define TIME_PARAMETER(link) (3 * (link)->key->ncolumns + 1)

static Writer *
link_writer(Sync *sync, const Link *link)
{
	return writer_for(sync, link->table, link->child);
}

static const Binding *
key_binding(Sync *sync, const Link *link, int i)
{
	return &writer_bind(link_writer(sync, link),
						link->child)[link->key->columns[i]];
}

static const char *
attribute_sql(const Writer *writer, AttrNumber number)
{
	return quote_identifier(
		NameStr(TupleDescAttr(RelationGetDescr(writer->relation), number - 1)
					->attname));
}

const char *
link_obstacle(Sync *sync, Link *link, LinkAction action)
{
	RowFilter *filter = link_writer(sync, link)->filter;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const Binding *binding = key_binding(sync, link, i);

		if (binding->number == 0)
			return "a foreign key has cascaded by a column that is not stored";
		if (action == LINK_DELETE)
			continue;
		if (filter != NULL &&
			bms_is_member(binding->number, filter->attributes))
			return "a foreign key has changed a column that the filter reads";
		if (binding->in_key && is_being_copied(link->table))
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
link_sees_all(Sync *sync, Link *link)
{
	Writer *writer = link_writer(sync, link);
	ListCell *cell;

	foreach(cell, link->returned)
	{
		if (writer_bind(writer, link->child)[lfirst_int(cell)].number == 0)
			return false;
	}
	return writer->filter == NULL && !is_being_copied(link->table);
}

/* Without it, each parent row would cost a scan of the child. */
static void
ensure_index(Sync *sync, Link *link)
{
	Writer *writer = link_writer(sync, link);
	Target target = target_describe(RelationGetRelid(writer->relation));
	Bitmapset *attributes = NULL;
	StringInfoData names;
	KeyIndex index;

	initStringInfo(&names);
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		AttrNumber number = key_binding(sync, link, i)->number;

		attributes = bms_add_member(attributes, number);
		appendStringInfo(&names, "%s%s", i ? ", " : "",
						 attribute_sql(writer, number));
	}
	index = key_index_choose(target.relid, attributes);
	if ((index.pinpoints && !index.is_hash) ||
		writer->relation->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		return;
	writers_close(sync);
	execute_as(target.owner, "CREATE INDEX ON %s (%s)", target.name,
			   names.data);
}

static void
collect_spellings(Sync *sync, Link *link)
{
	MemoryContext old = MemoryContextSwitchTo(link->context);

	link->spellings = palloc0(link->key->ncolumns * sizeof(Spellings *));
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const TableColumn *column =
			&link->child->columns[link->key->columns[i]];
		const Binding *binding = key_binding(sync, link, i);

		if (has_spellings(column, binding->type))
			link->spellings[i] = spellings_collect(link_writer(sync, link),
												   column, binding->number);
	}
	MemoryContextSwitchTo(old);
}

static char *
typed_parameter(int number, PgType type)
{
	return psprintf("$%d::%s", number, type_sql((PgType){type.oid, -1}));
}

static void
append_assignments(StringInfo sql, Sync *sync, Link *link, LinkAction action)
{
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const Binding *binding = key_binding(sync, link, i);
		const char *name =
			attribute_sql(link_writer(sync, link), binding->number);

		appendStringInfo(sql, "%s%s = ", i ? ", " : "", name);

		/* A column that the parent kept keeps the child's own spelling. */
		if (action == LINK_UPDATE)
			appendStringInfo(sql, "CASE WHEN $%d = $%d THEN %s ELSE %s END",
							 OLD_PARAMETER(i), NEW_PARAMETER(i), name,
							 typed_parameter(NEW_PARAMETER(i), binding->type));
		else
			appendStringInfoString(sql, "NULL");
	}
}

static char *
link_sql(Sync *sync, Link *link, LinkAction action)
{
	Writer *writer = link_writer(sync, link);
	Oid relid = RelationGetRelid(writer->relation);
	const char *table = target_describe(relid).name;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	if (action == LINK_DELETE && writer->deleted_at == 0)
		appendStringInfo(&sql, "DELETE FROM %s t", table);
	else if (action == LINK_DELETE)
		appendStringInfo(
			&sql, "UPDATE %s t SET " DELETED_AT_COLUMN " = $%d::timestamptz",
			table, TIME_PARAMETER(link));
	else
	{
		appendStringInfo(&sql, "UPDATE %s t SET ", table);
		append_assignments(&sql, sync, link, action);
	}

	appendStringInfo(&sql, " WHERE %s",
					 relid == link->table->state.target_oid
						 ? target_scope(sync, link->table)
						 : "true");
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const Binding *binding = key_binding(sync, link, i);
		const char *name = attribute_sql(writer, binding->number);

		if (link->spellings[i] != NULL)
			appendStringInfo(&sql, " AND %s = ANY ($%d::text[])", name,
							 SPELLINGS_PARAMETER(i));
		else
			appendStringInfo(
				&sql, " AND %s",
				equality_sql(name,
							 typed_parameter(OLD_PARAMETER(i), binding->type),
							 binding->type.oid));
	}

	foreach(cell, link->returned)
	{
		AttrNumber number =
			writer_bind(writer, link->child)[lfirst_int(cell)].number;

		appendStringInfo(&sql, "%s %s::text",
						 foreach_current_index(cell) ? "," : " RETURNING",
						 number ? attribute_sql(writer, number) : "NULL");
	}
	return sql.data;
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
plan_for(Sync *sync, Link *link, LinkAction action)
{
	int count = TIME_PARAMETER(link);

	if (link->epoch != sync->writers_epoch)
	{
		link_free_plans(link);
		ensure_index(sync, link);
		link->epoch = sync->writers_epoch;
	}
	if (link->spellings == NULL)
		collect_spellings(sync, link);
	if (link->plans[action] == NULL)
	{
		Oid *types = palloc(count * sizeof(Oid));

		for (int i = 0; i < count; i++)
			types[i] = TEXTOID;
		link->plans[action] =
			prepare_as(link_writer(sync, link)->owner,
					   link_sql(sync, link, action), count, types);
	}
	return link->plans[action];
}

static void
set_parameter(ParamListInfo parameters, int number, const char *value)
{
	parameters->params[number - 1] =
		(ParamExternData){value ? CStringGetTextDatum(value) : 0, value == NULL,
						  PARAM_FLAG_CONST, TEXTOID};
}

TextRows *
link_apply(Sync *sync, Link *link, LinkAction action, char **old, char **new)
{
	ParamListInfo parameters = makeParamList(TIME_PARAMETER(link));
	SPIPlanPtr plan;
	TextRows *rows;

	writer_flush(link_writer(sync, link));
	plan = plan_for(sync, link, action);
	for (int i = 0; i < link->key->ncolumns; i++)
	{
		Spellings *spellings = link->spellings[i];

		set_parameter(parameters, OLD_PARAMETER(i), old[i]);
		set_parameter(parameters, NEW_PARAMETER(i), new ? new[i] : NULL);
		set_parameter(
			parameters, SPELLINGS_PARAMETER(i),
			spellings ? strings_to_array_text(spellings_of(spellings, old[i]))
					  : NULL);
		if (action == LINK_UPDATE && new != NULL &&new[i] != NULL)
			spellings_note_value(link->table,
								 key_binding(sync, link, i)->number, new[i]);
	}
	set_parameter(parameters, TIME_PARAMETER(link),
				  timestamptz_to_str(sync->transaction->commit_time));
	rows = run_as(link_writer(sync, link)->owner, plan, parameters,
				  list_length(link->returned));
	CommandCounterIncrement();
	return rows;
}

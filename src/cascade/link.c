/*
 * link.c
 *		One foreign key's action, as SQL on the child's local table.
 *
 * The statements take three parameters for each column of the key: the value to
 * match (for a string, an array of all that equal it), whether it has changed,
 * and its new value.  The last four are the commit time, and the file, position
 * and number of the parent's change.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "nodes/params.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "cascade/link.h"
#include "common/glue.h"
#include "target/differences.h"
#include "target/helper_index.h"
#include "target/key_index.h"
#include "target/live_rows.h"
#include "target/staging.h"
#include "write/edit.h"
#include "write/update.h"

#define MATCH_PARAMETER(i) (3 * (i) + 1)
#define CHANGED_PARAMETER(i) (3 * (i) + 2)
#define NEW_PARAMETER(i) (3 * (i) + 3)
#define TIME_PARAMETER(link) (3 * (link)->key->ncolumns + 1)
#define LAST_PARAMETER(link) (TIME_PARAMETER(link) + 3)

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

static bool
changes_key(const Link *link, LinkAction action)
{
	for (int i = 0; action != LINK_DELETE && i < link->key->ncolumns; i++)
	{
		if (link_column(link, i)->in_key)
			return true;
	}
	return false;
}

const char *
link_obstacle(const Link *link, LinkAction action)
{
	RowFilter *filter = link_writer(link)->filter;
	const Layout *layout = link_writer(link)->binding->layout;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const BoundColumn *column = link_column(link, i);

		if (column->number == 0 || column->transform != NULL)
			return "a foreign key has cascaded by a column that is not stored";
		if (column->is_recoded)
			return "a foreign key has cascaded by a column that source_charset applies to";
		if (action == LINK_DELETE)
			continue;
		if (column->in_key &&
			(layout->key_is_nullable || layout->key_may_repeat))
			return "a foreign key may have given two rows the same key";
		if (layout_computes_from(layout, link->key->columns[i]))
			return "a foreign key has changed a column that a transform reads";
		if (filter != NULL && bms_is_member(column->number, filter->attributes))
			return "a foreign key has changed a column that the filter reads";
		if ((column->in_key || layout->key_is_given) &&
			is_being_copied(link->table))
			return "a foreign key has changed its keys during its copy";
	}

	/* An entry left under its old identity would be taken for another row's. */
	if (link->table->state.rejected_rows > 0 && !link->table->kind.is_journal &&
		(layout->key == NIL || changes_key(link, action)))
		return "a foreign key may have reached a rejected row";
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
	if (copy_lacks_rows(link->table) || link->table->state.copy.in_doubt ||
		link->table->state.rejected_rows > 0)
		return false;
	foreach_int(returned, link->returned)
	{
		const BoundColumn *column =
			&link_writer(link)->binding->columns[returned];

		if (column->number == 0 || column->transform != NULL ||
			column->is_recoded)
			return false;
	}
	return link_writer(link)->filter == NULL;
}

/* Without an index, each parent row would cost a scan of the child. */
static void
ensure_index(Link *link, Oid relid)
{
	Target target = target_describe(relid);
	Binding *binding =
		binding_create(link_writer(link)->binding->layout, relid);
	Bitmapset *attributes = NULL;
	StringInfo names = makeStringInfo();
	KeyIndex index;

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const BoundColumn *column = &binding->columns[link->key->columns[i]];

		attributes = bms_add_member(attributes, column->number);
		append_item(names, column->local->quoted);
	}
	index = key_index_choose(target.relid, attributes);
	if ((index.selective && !index.is_hash) ||
		get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE)
		return;
	writers_close(link->writers);
	helper_index_create(index_creator(target), target, names->data);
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

/* A condition: row "t" refers to the parent. */
static char *
match_sql(const Link *link, const Binding *binding)
{
	char *sql = "true";

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const Attribute *local = binding->columns[link->key->columns[i]].local;
		char *match = psprintf("$%d", MATCH_PARAMETER(i));

		sql =
			psprintf("%s AND %s", sql,
					 link->equal_values[i]
						 ? psprintf("%s = ANY (%s)", local->quoted, match)
						 : equality_sql(local->quoted, match, local->type.oid));
	}
	return sql;
}

/* By column of the child: SQL for the value that the action sets, or NULL. */
static const char **
new_values(const Link *link, LinkAction action, const Binding *binding)
{
	const char **values = palloc0(binding->def->ncolumns * sizeof(char *));

	for (int i = 0; action != LINK_DELETE && i < link->key->ncolumns; i++)
	{
		const Attribute *local = binding->columns[link->key->columns[i]].local;

		/* An unchanged column keeps its value, which may differ in case. */
		values[link->key->columns[i]] =
			action == LINK_SET_NULL
				? psprintf("NULL::%s", type_sql(local->type))
				: psprintf("CASE WHEN $%d THEN $%d ELSE %s END",
						   CHANGED_PARAMETER(i), NEW_PARAMETER(i),
						   local->quoted);
	}
	return values;
}

/* The action on a table whose rows are changed in place. */
static char *
action_sql(const Link *link, LinkAction action, Oid relid,
		   const Binding *binding, const char *scope)
{
	const char **values = new_values(link, action, binding);
	AttrNumber deleted_at = link_writer(link)->added[ADDED_DELETED_AT];
	Update update = {
		.relid = relid,
		.where = psprintf("%s AND %s", scope, match_sql(link, binding))};

	for (int i = 0; i < link->child->ncolumns; i++)
	{
		if (values[i] != NULL)
			update_assign(&update, binding->columns[i].number, values[i]);
	}
	if (action == LINK_DELETE && deleted_at != 0)
		update_assign(&update, deleted_at,
					  psprintf("$%d", TIME_PARAMETER(link)));
	return update.assignments != NIL
			   ? update_sql(&update)
			   : psprintf("DELETE FROM %s t WHERE %s",
						  target_describe(relid).name, update.where);
}

/* The action on a journal. */
static char *
records_sql(const Link *link, LinkAction action, Oid relid,
			const Binding *binding)
{
	int first = TIME_PARAMETER(link);
	LiveRows rows = {.kind = &link->table->kind,
					 .target = target_describe(relid),
					 .binding = binding,
					 .stamp = psprintf("$%d, $%d, $%d, $%d, 'cascade'", first,
									   first + 1, first + 2, first + 3)};

	if (action == LINK_DELETE)
		return record_delete_sql(&rows, match_sql(link, binding));
	return record_update_sql(&rows, new_values(link, action, binding),
							 match_sql(link, binding));
}

static char *
link_sql(Link *link, LinkAction action)
{
	Writer *writer = link_writer(link);
	Oid relid = RelationGetRelid(writer->relation);
	const TargetKind *kind = &link->table->kind;
	StringInfo returning = makeStringInfo();

	foreach_int(returned, link->returned)
	{
		const BoundColumn *column = &writer->binding->columns[returned];

		append_item(returning, column->number && !column->transform
								   ? column->local->quoted
								   : "NULL");
	}
	if (writer->store->deferred != NULL)
		append_item(returning, DEFERRED_RETURNING);
	return psprintf("%s%s%s",
					kind->is_journal
						? records_sql(link, action, relid, writer->binding)
						: action_sql(link, action, relid, writer->binding,
									 writer->is_staging ? "true" : kind->scope),
					returning->len ? " RETURNING " : "", returning->data);
}

void
link_free_plans(Link *link)
{
	for (int i = 0; i < LINK_ACTIONS; i++)
	{
		if (link->plans[i] != NULL)
			SPI_freeplan(link->plans[i]);
		if (link->staging_plans[i] != NULL)
			SPI_freeplan(link->staging_plans[i]);
		link->plans[i] = link->staging_plans[i] = NULL;
	}
	if (link->new_keys_plan != NULL)
		SPI_freeplan(link->new_keys_plan);
	link->new_keys_plan = NULL;
}

static SPIPlanPtr
prepare_action(Link *link, const char *sql, ParamListInfo parameters)
{
	Oid *types = palloc(parameters->numParams * sizeof(Oid));

	for (int i = 0; i < parameters->numParams; i++)
		types[i] = parameters->params[i].ptype;
	return prepare_as(link_writer(link)->owner, sql, parameters->numParams,
					  types);
}

static void
set_parameter(ParamListInfo parameters, int number, Oid type, Datum value,
			  bool isnull)
{
	parameters->params[number - 1] =
		(ParamExternData){value, isnull, PARAM_FLAG_CONST, type};
}

static void
set_stamp(const Link *link, ParamListInfo parameters)
{
	Stamp stamp = tables_stamp(link->table->set);
	int first = TIME_PARAMETER(link);

	set_parameter(parameters, first, TIMESTAMPTZOID,
				  TimestampTzGetDatum(stamp.time), false);
	set_parameter(parameters, first + 1, TEXTOID,
				  CStringGetTextDatum(from_utf8(stamp.position->file)), false);
	set_parameter(parameters, first + 2, INT8OID,
				  Int64GetDatum((int64) stamp.position->pos), false);
	set_parameter(parameters, first + 3, INT8OID, Int64GetDatum(stamp.seq),
				  false);
}

/* The staging table of a journal that is being copied again, or InvalidOid. */
static Oid
journal_staging(const Link *link)
{
	const SyncTable *table = link->table;

	if (!copy_has_started(table) || changes_are_staged(table))
		return InvalidOid;
	return table_state_staging(&table->state);
}

/* The copy may have read children that the journal lacks. */
static void
apply_to_staging(Link *link, LinkAction action, ParamListInfo parameters)
{
	Writer *writer = link_writer(link);
	Oid staging = journal_staging(link);

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		/* We know only how the journal's strings compare on the source. */
		if (link->equal_values[i] != NULL)
		{
			copy_request(link->table,
						 "a foreign key has cascaded during its copy");
			return;
		}
	}
	if (link->staging_plans[action] == NULL)
		link->staging_plans[action] = prepare_action(
			link,
			action_sql(link, action, staging,
					   binding_create(writer->binding->layout, staging),
					   "true"),
			parameters);
	result_rows_next(
		run_as(writer->owner, link->staging_plans[action], parameters));
}

/* The staging table's rows that the action is about to change. */
static void
note_differences(Link *link, ParamListInfo parameters)
{
	Writer *writer = link_writer(link);
	SPIPlanPtr plan = prepare_action(
		link,
		psprintf("SELECT %s FROM %s t WHERE %s",
				 differences_key_sql(writer->binding, "t"),
				 target_describe(RelationGetRelid(writer->relation)).name,
				 match_sql(link, writer->binding)),
		parameters);
	ResultRows *rows = run_as(writer->owner, plan, parameters);

	SPI_freeplan(plan);
	while (result_rows_next(rows))
	{
		slot_getallattrs(rows->slot);
		differences_note(link->table, rows->slot->tts_values);
	}
}

/* A query for the keys that the children have after an update. */
static char *
new_keys_sql(const Link *link)
{
	Writer *writer = link_writer(link);
	const Binding *binding = writer->binding;
	const char **values = new_values(link, LINK_UPDATE, binding);
	StringInfo keys = makeStringInfo();

	foreach_int(i, binding->layout->key)
		append_item(keys,
					values[i] ? values[i] : binding->columns[i].local->quoted);
	return psprintf("SELECT %s FROM %s t WHERE %s AND %s", keys->data,
					target_describe(RelationGetRelid(writer->relation)).name,
					link->table->kind.scope, match_sql(link, binding));
}

/* As in the stream, a row replaces a soft-deleted one with its key. */
static void
clear_new_keys(Link *link, ParamListInfo parameters)
{
	Writer *writer = link_writer(link);
	RowValue *key = writer_blank_row(writer);
	ResultRows *rows;
	OwnerScope scope;

	if (link->new_keys_plan == NULL)
		link->new_keys_plan =
			prepare_action(link, new_keys_sql(link), parameters);
	rows = run_as(writer->owner, link->new_keys_plan, parameters);
	while (result_rows_next(rows))
	{
		int part = 0;

		slot_getallattrs(rows->slot);
		foreach_int(i, writer->binding->layout->key)
		{
			key[writer->binding->columns[i].number - 1] = (RowValue){
				rows->slot->tts_values[part],
				rows->slot->tts_isnull[part] ? CELL_NULL : CELL_VALUE, false};
			part++;
		}
		become_owner(writer->owner, &scope);
		edit_clear_deleted(writer, key);
		leave_owner(&scope);
		writer_flush(writer);
	}
	CommandCounterIncrement();
}

ResultRows *
link_apply(Link *link, LinkAction action, const KeyValue *key)
{
	ParamListInfo parameters = makeParamList(LAST_PARAMETER(link));
	ResultRows *rows;

	if (link->epoch != link->writers->epoch)
	{
		link_free_plans(link);
		ensure_index(link, RelationGetRelid(link_writer(link)->relation));
		if (OidIsValid(journal_staging(link)))
			ensure_index(link, journal_staging(link));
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
			equal ? equal_values_of(equal, link_writer(link), key[i].old)
				  : key[i].old,
			false);
		set_parameter(parameters, CHANGED_PARAMETER(i), BOOLOID,
					  BoolGetDatum(key[i].changed), false);
		set_parameter(parameters, NEW_PARAMETER(i), type, key[i].new.value,
					  key[i].new.isnull);
		if (action == LINK_UPDATE && !key[i].new.isnull)
			equal_values_note(link->table, link_column(link, i)->number,
							  key[i].new.value);
	}
	set_stamp(link, parameters);
	if (link->table->differences != NULL)
		note_differences(link, parameters);
	if (link_writer(link)->added[ADDED_DELETED_AT] != 0 &&
		changes_key(link, action))
		clear_new_keys(link, parameters);
	if (link->plans[action] == NULL)
		link->plans[action] =
			prepare_action(link, link_sql(link, action), parameters);
	rows = run_as(link_writer(link)->owner, link->plans[action], parameters);
	if (OidIsValid(journal_staging(link)))
		apply_to_staging(link, action, parameters);
	CommandCounterIncrement();
	return rows;
}

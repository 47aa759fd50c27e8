/*
 * merge.c
 *		Making a target's rows equal to those of another table.
 *
 * This ends a second copy, moves the rows in a swap, and repairs what verify()
 * has found.  Only the rows that differ are written, so extra local columns
 * keep their values, and readers see the old rows until the merge commits.
 * A journal gets a record for each of those rows.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "common/compat.h"
#include "target/engine.h"
#include "target/differences.h"
#include "target/key_index.h"
#include "target/leftover.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "write/deferred.h"
#include "write/merge.h"
#include "write/merge_reject.h"
#include "write/store.h"
#include "write/update.h"

#define ROW_ADDRESS "t.tableoid AS part, t.ctid AS tid"

/* The pieces of SQL for a target "t" and a table of new rows "s". */
typedef struct Merge
{
	SyncTable *table;
	Target target;
	Binding *binding;
	const char *rows; /* a FROM item, with the target's column names */
	const char *condition;
	bool keys_hold; /* the rows of "t" are found by their keys */
	StringInfo names;
	StringInfo old_values;
	StringInfo new_values;
	StringInfo same_key;
	const char *key_part; /* any one column of the key of "t" */
	Bitmapset *written;
	Update update; /* gives a row "t" the values of "s" */
	DeferredChecks *deferred;
} Merge;

static void
add_column(Merge *merge, const Attribute *attribute, const char *value,
		   bool in_key)
{
	char *old_value = psprintf("t.%s", attribute->quoted);

	merge->written = bms_add_member(merge->written, attribute->number);
	append_item(merge->names, attribute->quoted);
	append_item(merge->old_values, old_value);
	append_item(merge->new_values, value);

	/*
	 * Equal keys can differ, as 1.0 and 1.00 do, but not those of an identity.
	 */
	if (!in_key || !merge->keys_hold ||
		!is_always_identity(merge->target.relid, attribute->number))
		update_assign(&merge->update, attribute->number, value);
	if (!in_key)
		return;
	merge->key_part = old_value;

	/*
	 * Unlike IS NOT DISTINCT FROM, the equality of arrays can join by a hash.
	 */
	if (merge->binding->layout->key_is_nullable)
		appendStringInfo(
			merge->same_key,
			" AND ARRAY[%s] = ARRAY[%s] AND (%s IS NULL) = (%s IS NULL)",
			old_value, value, old_value, value);
	else
		appendStringInfo(merge->same_key, " AND %s",
						 equality_sql(old_value, value, attribute->type.oid));
}

static void
describe_columns(Merge *merge, const Binding *binding, Oid rows)
{
	const TargetKind *kind = &merge->table->kind;
	StringInfo selected = makeStringInfo();

	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		const BoundColumn *bound = &binding->columns[i];
		Attribute *from;

		if (bound->number == 0)
			continue;
		from = attribute_get(rows, binding->layout->columns[i].name);
		if (!same_type(from->type, bound->local->type))
			elog(ERROR, "column %s has another type in the rows to merge",
				 from->quoted);
		append_item(selected,
					psprintf("%s AS %s", from->quoted, bound->local->quoted));
		add_column(merge, bound->local, psprintf("s.%s", bound->local->quoted),
				   bound->in_key);
	}
	merge->rows =
		psprintf("(SELECT %s FROM %s t WHERE %s)", selected->data,
				 target_describe(rows).name,
				 differences_sql(merge->table, binding->layout, rows));
	for (AddedColumn i = ADDED_ORIGIN; i <= ADDED_DELETED_AT; i++)
	{
		Attribute *added =
			kind->added[i] ? attribute_get(merge->target.relid, kind->added[i])
						   : NULL;

		if (added != NULL)
			add_column(merge, added,
					   psprintf("%s::%s",
								i == ADDED_ORIGIN
									? quote_literal_cstr(kind->origin)
									: "NULL",
								type_sql(added->type)),
					   i == ADDED_ORIGIN);
	}
}

/* Runs an INSERT or an UPDATE. */
static void
run_statement(const void *arg, const char *sql, ParamListInfo parameters)
{
	const Merge *merge = arg;
	int count = parameters ? parameters->numParams : 0;
	Oid *types = palloc(count * sizeof(Oid));
	SPIPlanPtr plan;
	ResultRows *volatile rows;

	for (int i = 0; i < count; i++)
		types[i] = parameters->params[i].ptype;
	if (merge->deferred != NULL)
		sql = psprintf("%s RETURNING " DEFERRED_RETURNING, sql);
	plan = prepare_as(merge->target.owner, sql, count, types);
	PG_TRY();
	{
		rows = run_as(merge->target.owner, plan, parameters);
	}
	PG_FINALLY();
	{
		SPI_freeplan(plan);
	}
	PG_END_TRY();
	merge->table->state.copy.rows_merged += rows->count;
	while (result_rows_next(rows))
		deferred_note_returned(merge->deferred, rows->slot);
}

/* The arguments are those of a MergeStep. */
static void
write_rows(const Merge *merge, const char *from, const char *sql,
		   const char *sql_for_one)
{
	merge_step_run(&(MergeStep){merge->table, merge->target.owner,
								merge->binding, from, sql, sql_for_one,
								run_statement, merge});
}

static void
insert_rows(const Merge *merge, const char *from)
{
	char *insert = psprintf(
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM",
		merge->target.name, merge->names->data, merge->new_values->data);

	write_rows(merge, from, psprintf("%s %s", insert, from),
			   psprintf("%s %s", insert, merge_parameter_row(merge->binding)));
}

/* "single" says that "from" is just the rows "s", so that one can stand in. */
static void
update_rows(const Merge *merge, const char *from, const char *where,
			bool single)
{
	Update update = merge->update;
	char *sql;

	update.from = from;
	update.where = where;
	if (update.assignments == NIL)
		return;
	sql = update_sql(&update);
	update.from = merge_parameter_row(merge->binding);
	if (single)
		write_rows(
			merge,
			psprintf("%s, %s t WHERE %s", from, merge->target.name, where), sql,
			update_sql(&update));
	else
		run_statement(merge, sql, NULL);
}

/* Citus can run the join, but not NOT EXISTS, which only NULL keys need. */
static void
insert_missing_keys(const Merge *merge)
{
	if (merge->binding->layout->key_is_nullable)
		insert_rows(
			merge,
			psprintf("%s s WHERE NOT EXISTS (SELECT FROM %s t WHERE true%s)",
					 merge->rows, merge->target.name, merge->same_key->data));
	else
		insert_rows(merge,
					psprintf("%s s LEFT JOIN %s t ON true%s WHERE %s IS NULL",
							 merge->rows, merge->target.name,
							 merge->same_key->data, merge->key_part));
}

/*
 * A condition: the row "t" matches one of the target's rows "s" that meet
 * another.  Citus allows a stable function in a DELETE only in such a subquery.
 */
static char *
picked_rows_sql(const Merge *merge, const char *condition, const char *match)
{
	return psprintf(
		"EXISTS (WITH s AS MATERIALIZED (SELECT t.* FROM %s t WHERE %s AND %s) "
		"SELECT FROM s WHERE %s)",
		merge->target.name, merge->table->kind.scope, condition, match);
}

/*
 * Under a collation that ignores case, a new row can have found the row of
 * another source key, and so have been passed over.
 */
static void
check_keys_stayed_apart(const Merge *merge)
{
	StringInfo differs = makeStringInfo();
	char *key;

	for (int i = 0; i < merge->binding->def->ncolumns; i++)
	{
		const BoundColumn *bound = &merge->binding->columns[i];

		if (bound->in_key && bound->number != 0 &&
			attribute_ignores_differences(merge->target.relid, bound->local))
			appendStringInfo(differs, " OR t.%s <> s.%s COLLATE \"C\"",
							 bound->local->quoted, bound->local->quoted);
	}
	if (differs->len == 0)
		return;
	key = value_as(
		merge->target.owner,
		psprintf(
			"SELECT ROW(%s)::text FROM %s s JOIN %s t ON true%s WHERE false%s LIMIT 1",
			binding_names(merge->binding, "s.", true), merge->rows,
			merge->target.name, merge->same_key->data, differs->data));
	if (key != NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("two keys of the source become the same key %s here", key),
			errhint(
				"Change one of them on the source, or give the column a deterministic collation.  If mysql_cdc.prepare_cutover() has chosen this one, use mysql_cdc.resync_table()."));
}

static void
merge_by_key(const Merge *merge)
{
	char *same_key = psprintf("true%s", merge->same_key->data);
	char *identical =
		psprintf("record_image_eq(ROW(%s), ROW(%s))", merge->old_values->data,
				 merge->new_values->data);

	/*
	 * An update can pass through a duplicate in a local unique index, so it is
	 * used only where deleting the row would lose something.
	 */
	bool update = merge->table->kind.soft_deletes ||
				  has_extra_columns(merge->target.relid, merge->written);
	const char *condition = merge->condition;

	if (strcmp(condition, "true") != 0 &&
		engine_is_distributed(merge->target.relid) &&
		engine_placing_columns(merge->target.relid) != NULL)
		condition = picked_rows_sql(merge, condition, same_key);
	target_delete_where(
		merge->table,
		psprintf("%s AND NOT EXISTS (SELECT FROM %s s WHERE %s AND %s)",
				 condition, merge->rows, same_key,
				 update ? "true" : identical));
	if (update)
		update_rows(merge, psprintf("%s s", merge->rows),
					psprintf("%s AND NOT %s", same_key, identical), true);
	insert_missing_keys(merge);
	check_keys_stayed_apart(merge);
}

/* A subquery that numbers the rows "t" that have the same digest. */
static char *
numbered_sql(const char *columns, const char *digest, const char *from)
{
	return psprintf(
		"(SELECT %s, %s AS mysql_cdc_digest, row_number() OVER (PARTITION BY %s) AS mysql_cdc_place FROM %s)",
		columns, digest, digest, from);
}

/* A FROM item "s": the rows of "a" that are left when each of "b" takes one. */
static char *
surplus_sql(const char *columns, const char *digest, const char *a,
			const char *b)
{
	return psprintf(
		"%s s WHERE NOT EXISTS (SELECT FROM (SELECT %s AS digest, count(*) FROM %s GROUP BY 1) b "
		"WHERE b.digest = s.mysql_cdc_digest AND b.count >= s.mysql_cdc_place)",
		numbered_sql(columns, digest, a), digest, b);
}

static char *
old_rows_sql(const Merge *merge)
{
	return psprintf("%s t WHERE %s AND %s", merge->target.name,
					merge->table->kind.scope, merge->condition);
}

/* Raises if the target has some, but they cannot be addressed by their TIDs. */
static bool
has_old_rows(const Merge *merge)
{
	char *part = value_as(merge->target.owner,
						  psprintf("SELECT t.tableoid::text FROM %s LIMIT 1",
								   old_rows_sql(merge)));

	if (part != NULL)
		check_stored_here(merge->target.relid, atooid(part));
	return part != NULL;
}

/* Without a key, equal rows are told apart only by how many there are. */
static void
delete_surplus(const Merge *merge, const char *digest)
{
	char *old_rows = old_rows_sql(merge);
	char *new_rows = psprintf("%s t", merge->rows);
	char *surplus = surplus_sql(ROW_ADDRESS, digest, old_rows, new_rows);

	/*
	 * An update of an extra column gives a row another TID, so lock the rows
	 * from which the surplus will be picked.
	 */
	if (execute_as(
			merge->target.owner,
			"SELECT FROM (SELECT FROM %s AND %s IN (SELECT mysql_cdc_digest FROM %s) FOR UPDATE) l "
			"HAVING count(*) > 0",
			old_rows, digest, surplus) > 0)
		target_delete_where(
			merge->table,
			psprintf("(t.tableoid, t.ctid) IN (SELECT part, tid FROM %s)",
					 surplus));
}

/*
 * Citus has no TIDs by which to tell equal rows apart.  So where there are too
 * many, all go, and insert_surplus() brings back the right number.
 */
static void
delete_groups_with_surplus(const Merge *merge, const char *digest)
{
	char *surplus = surplus_sql("1", digest, old_rows_sql(merge),
								psprintf("%s t", merge->rows));

	/* Citus cannot read a local table for a DELETE on a reference table. */
	char *digests = value_as(
		merge->target.owner,
		psprintf("SELECT array_agg(DISTINCT mysql_cdc_digest)::text FROM %s",
				 surplus));
	char *identical = psprintf(
		"%s AND record_image_eq(ROW(%s), ROW(%s))",
		key_index_same_hash_sql(merge->binding, merge->target.relid),
		merge->old_values->data, binding_names(merge->binding, "s.", false));

	if (digests != NULL)
		target_delete_where(
			merge->table, picked_rows_sql(merge,
										  psprintf("%s = ANY (%s)", digest,
												   quote_literal_cstr(digests)),
										  identical));
}

static void
insert_surplus(const Merge *merge, const char *digest)
{
	insert_rows(merge, surplus_sql("t.*", digest, psprintf("%s t", merge->rows),
								   old_rows_sql(merge)));
}

/* Gives a journal a record of each row "s" of a FROM clause. */
static void
record_rows(const Merge *merge, const LiveRows *live, const char *op,
			const char *from)
{
	char *names = binding_names(merge->binding, "", false);
	char *values = binding_names(merge->binding, "s.", false);

	write_rows(merge, from, record_insert_sql(live, op, names, values, from),
			   record_insert_sql(live, op, names, values,
								 merge_parameter_row(merge->binding)));
}

/* With a key, a changed row needs no delete: its new record replaces it. */
static void
merge_into_journal(const Merge *merge)
{
	LiveRows live = live_rows(merge->table, merge->target, merge->binding);
	char *same_key = psprintf("true%s", merge->same_key->data);
	char *digest = row_digest_sql(merge->binding);
	char *old_rows = live_rows_sql(&live, merge->condition);
	char *new_rows = psprintf("%s t", merge->rows);
	char *gone = surplus_sql("t.*", digest, old_rows, new_rows);
	char *found = surplus_sql("t.*", digest, new_rows, old_rows);

	if (merge->binding->keyed)
	{
		gone = psprintf(
			"(SELECT t.* FROM %s AND NOT EXISTS (SELECT FROM %s s WHERE %s)) s",
			old_rows, merge->rows, same_key);
		found = psprintf(
			"%s s WHERE NOT EXISTS (SELECT FROM %s AND %s AND record_image_eq(ROW(%s), ROW(%s)))",
			merge->rows, live_rows_sql(&live, "true"), same_key,
			merge->old_values->data, merge->new_values->data);
	}
	record_rows(merge, &live, "'delete'", psprintf("%s ORDER BY s._id", gone));
	record_rows(merge, &live, "'copy'", found);
}

static Merge *
begin_merge(SyncTable *table, const Layout *layout, Oid rows,
			const char *condition, bool keys_hold)
{
	Merge *merge = palloc(sizeof(Merge));
	Target target = target_lock(table);
	Target from = target_describe(rows);

	Assert(table->writer == NULL);
	*merge = (Merge){.table = table,
					 .target = target,
					 .binding = binding_create(layout, target.relid),
					 .condition =
						 psprintf("%s AND %s", condition,
								  differences_sql(table, layout, target.relid)),
					 .keys_hold = keys_hold,
					 .names = makeStringInfo(),
					 .old_values = makeStringInfo(),
					 .new_values = makeStringInfo(),
					 .same_key = makeStringInfo(),
					 .update.relid = target.relid,
					 .deferred = deferred_create(target.relid)};
	describe_columns(merge, merge->binding, rows);
	if (from.owner != target.owner)
		execute_as(from.owner, "GRANT SELECT ON %s TO %s", from.name,
				   quote_identifier(GetUserNameFromId(target.owner, false)));
	execute_as(from.owner, "ANALYZE %s", from.name);
	return merge;
}

void
merge_rows(SyncTable *table, const Layout *layout, Oid rows,
		   const char *condition)
{
	Merge *merge = begin_merge(table, layout, rows, condition, true);

	if (table->kind.is_journal)
		merge_into_journal(merge);
	else if (engine_is_distributed(rows) && table->kind.is_plain &&
			 !target_holds_rows(table, merge->target))
	{
		/* Citus cannot join its table with one that this batch has created. */
		insert_rows(merge, psprintf("%s s", merge->rows));
	}
	else if (merge->binding->keyed)
		merge_by_key(merge);
	else if (engine_is_distributed(merge->target.relid))
	{
		delete_groups_with_surplus(merge, row_digest_sql(merge->binding));
		insert_surplus(merge, row_digest_sql(merge->binding));
	}
	else if (!has_old_rows(merge))
		insert_rows(merge, psprintf("%s s", merge->rows));
	else
	{
		delete_surplus(merge, row_digest_sql(merge->binding));
		insert_surplus(merge, row_digest_sql(merge->binding));
	}
	deferred_check(merge->deferred);
}

void
merge_rows_by_columns(SyncTable *table, const Layout *layout, Oid rows,
					  List *columns)
{
	Merge *merge = begin_merge(table, layout, rows, "true", false);
	char *new_rows = psprintf("%s t", merge->rows);
	StringInfo values = makeStringInfo();
	char *digest;

	foreach_int(i, columns)
	{
		if (merge->binding->columns[i].number != 0)
			append_item(
				values,
				psprintf("t.%s", merge->binding->columns[i].local->quoted));
	}
	digest = digest_sql(values->data);

	/* Pairs are found by TID, which another session's update would change. */
	LockRelationOid(merge->target.relid, ExclusiveLock);
	if (has_old_rows(merge))
	{
		delete_surplus(merge, digest);
		update_rows(
			merge,
			psprintf("%s o JOIN %s s USING (mysql_cdc_digest, mysql_cdc_place)",
					 numbered_sql(ROW_ADDRESS, digest, old_rows_sql(merge)),
					 numbered_sql("t.*", digest, new_rows)),
			"t.tableoid = o.part AND t.ctid = o.tid", false);
	}

	/* A row that found no partner may hold the key of one that is to come. */
	if (merge->binding->keyed && table->kind.soft_deletes)
		move_deleted_rows_aside(table, merge->target);
	if (merge->binding->keyed)
		insert_missing_keys(merge);
	else
		insert_surplus(merge, row_digest_sql(merge->binding));
	deferred_check(merge->deferred);
}

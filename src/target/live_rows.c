/*
 * live_rows.c
 *		SQL for the live rows of a target, and for changing those of a journal.
 *
 * The live rows are those that the source has now.  A mirror holds no others,
 * and a target with soft deletes marks the others.  A journal's live rows are
 * its latest records, and changing one appends another record:
 *
 * - A record "truncate" or "rekey" voids all before it.
 * - With a key, the last record of each key is live, unless it is a delete.
 * - Without a key, a delete cancels the last equal record that is still live.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "target/key_index.h"
#include "target/live_rows.h"
#include "target/owner.h"

LiveRows
live_rows(SyncTable *table, Target target, const Binding *binding)
{
	LiveRows rows = {
		.kind = &table->kind, .target = target, .binding = binding};
	Stamp stamp;

	if (!table->kind.is_journal)
		return rows;
	stamp = tables_stamp(table->set);
	rows.stamp = psprintf(
		"'%s'::timestamptz, %s, " UINT64_FORMAT ", " INT64_FORMAT ", '%s'",
		timestamptz_to_str(stamp.time),
		quote_literal_cstr(from_utf8(stamp.position->file)),
		(uint64) stamp.position->pos, stamp.seq, stamp.found_by);
	return rows;
}

/* A condition: record "t" is this table's, and has not been voided. */
static char *
counts_sql(const LiveRows *rows)
{
	return psprintf(
		"%s AND t._id > (SELECT coalesce(max(t._id), 0) FROM %s t WHERE %s AND " VOIDING_RECORDS
		")",
		rows->kind->scope, rows->target.name, rows->kind->scope);
}

/*
 * Each record costs one look into the key's index.  A join with the last _id of
 * each key could be quicker, but turns quadratic if its rows are misestimated.
 */
static char *
latest_sql(const LiveRows *rows, const char *condition)
{
	return psprintf(
		"%s t WHERE %s AND t._op <> 'delete' AND %s AND t._id = "
		"(SELECT (SELECT max(t._id) FROM %s t WHERE %s AND %s) FROM (SELECT %s) o)",
		rows->target.name, condition, counts_sql(rows), rows->target.name,
		rows->kind->scope, key_index_match_sql(rows->binding),
		binding_names(rows->binding, "t.", true));
}

/*
 * Going back in time through equal records, a delete counts -1 and any other
 * +1.  A record is live if it takes that balance higher than it has been.
 */
static char *
uncancelled_sql(const LiveRows *rows, const char *condition)
{
	char *values = binding_names(rows->binding, "t.", false);

	return psprintf(
		"(SELECT *, max(mysql_cdc_balance) OVER (PARTITION BY mysql_cdc_row ORDER BY _id DESC "
		"ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS mysql_cdc_peak "
		"FROM (SELECT *, sum(CASE _op WHEN 'delete' THEN -1 ELSE 1 END) "
		"OVER (PARTITION BY mysql_cdc_row ORDER BY _id DESC) AS mysql_cdc_balance "
		"FROM (SELECT %s, t._id, t._op, t.xmin, %s AS mysql_cdc_row FROM %s t WHERE %s AND %s) t) t) t "
		"WHERE mysql_cdc_balance > greatest(mysql_cdc_peak, 0)",
		values, row_digest_sql(rows->binding), rows->target.name,
		counts_sql(rows), condition);
}

char *
live_rows_sql(const LiveRows *rows, const char *condition)
{
	if (!rows->kind->is_journal)
		return psprintf("%s t WHERE %s AND %s", rows->target.name,
						rows->kind->scope, condition);
	return rows->binding->keyed ? latest_sql(rows, condition)
								: uncancelled_sql(rows, condition);
}

char *
record_insert_sql(const LiveRows *rows, const char *op, const char *names,
				  const char *values, const char *from)
{
	StringInfo all_names = makeStringInfo();
	StringInfo all_values = makeStringInfo();

	for (AddedColumn i = ADDED_OP; i < ADDED_COLUMNS; i++)
		append_item(all_names, rows->kind->added[i]);
	appendStringInfo(all_values, "%s, %s", op, rows->stamp);
	if (rows->kind->is_shared)
	{
		append_item(all_names, attribute_get(rows->target.relid,
											 rows->kind->added[ADDED_ORIGIN])
								   ->quoted);
		append_item(all_values, quote_literal_cstr(rows->kind->origin));
	}
	if (names[0] != '\0')
	{
		append_item(all_names, names);
		append_item(all_values, values);
	}
	return psprintf(
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
		rows->target.name, all_names->data, all_values->data, from);
}

char *
record_delete_sql(const LiveRows *rows, const char *condition)
{
	return record_insert_sql(
		rows, "'delete'", binding_names(rows->binding, "", false),
		binding_names(rows->binding, "t.", false),
		psprintf("%s ORDER BY t._id", live_rows_sql(rows, condition)));
}

/*
 * As in the stream, a row that changes its identity is deleted and inserted.
 * Counting the deletes makes them run, and get their numbers, first.
 */
char *
record_update_sql(const LiveRows *rows, const char **values,
				  const char *condition)
{
	const Binding *binding = rows->binding;
	char *names = binding_names(binding, "", false);
	char *old_values = binding_names(binding, "t.", false);
	StringInfo new_values = makeStringInfo();
	StringInfo stays = makeStringInfo();

	appendStringInfoString(stays, binding->keyed ? "true" : "false");
	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		const BoundColumn *column = &binding->columns[i];

		if (column->number == 0)
			continue;
		append_item(new_values, values[i]
									? values[i]
									: psprintf("t.%s", column->local->quoted));
		if (values[i] != NULL && column->in_key)
			appendStringInfo(stays,
							 " AND record_image_eq(ROW(t.%s), ROW((%s)::%s))",
							 column->local->quoted, values[i],
							 type_sql(column->local->type));
	}
	return psprintf(
		"WITH live AS MATERIALIZED (SELECT %s FROM %s ORDER BY t._id), "
		"deleted AS (%s RETURNING 1) %s",
		old_values, live_rows_sql(rows, condition),
		record_insert_sql(rows, "'delete'", names, old_values,
						  psprintf("live t WHERE NOT (%s)", stays->data)),
		record_insert_sql(
			rows,
			psprintf("CASE WHEN %s THEN 'update' ELSE 'insert' END",
					 stays->data),
			names, new_values->data,
			"live t WHERE (SELECT count(*) FROM deleted) >= 0"));
}

void
record_void(const LiveRows *rows, const char *op)
{
	execute_as(rows->target.owner, "%s",
			   record_insert_sql(rows, quote_literal_cstr(op), "", "",
								 "(SELECT) nothing"));
}

bool
records_since_void(const LiveRows *rows)
{
	return execute_as(rows->target.owner, "SELECT FROM %s t WHERE %s LIMIT 1",
					  rows->target.name, counts_sql(rows)) > 0;
}

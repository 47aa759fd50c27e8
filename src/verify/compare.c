/*
 * compare.c
 *		Finding and mending the rows in which a target differs from its source.
 *
 * A round notes where the worker is, reads the source, and waits for the worker
 * to pass the end of that reading.  A local row that the worker has not written
 * in between has not changed on the source either, so it must have been read
 * just as it is; one that it has written was in flight, and is left out.
 *
 * A row that is missing leaves no such trace: it may have been deleted since it
 * was read.  Nor does a row on another server.  Unless the log stood still,
 * those findings count only once they have been the same in several rounds.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "target/owner.h"
#include "catalog/access.h"
#include "codec/definition.h"
#include "verify/compare.h"
#include "control/shared.h"
#include "control/wait.h"

#define ROUNDS_TO_CONFIRM 10
#define SAMPLE_KEYS 10

#define FINDING_COLUMNS                                                        \
	"id bytea, kind text, rows bigint, range int, label text, "                \
	"source_digest bytea, local_digest bytea, confirmed boolean"

#define run(c, ...) execute_as((c)->census->target.owner, __VA_ARGS__)
#define number(c, ...)                                                         \
	text_int64(value_as((c)->census->target.owner, psprintf(__VA_ARGS__)))

static bool
has_foreign_part(Oid relid)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return true;
	}
	return false;
}

/* Whatever the worker commits from now on has this id, or a later one. */
static TransactionId
first_xid_to_come(const char *name)
{
	TransactionId next = ReadNextTransactionId();
	TransactionId open = InvalidTransactionId;
	WorkerSlot slot;
	PGPROC *worker;

	if (shared_read_slot(name, &slot) &&
		(worker = BackendPidGetProc(slot.pid)) != NULL)
		open = worker->xid;
	return TransactionIdOlder(open, next);
}

/* A frozen row keeps its old xmin, which may look like one from the future. */
static char *
recent_sql(const Comparison *c)
{
	if (c->is_remote)
		return "false";
	return psprintf(
		"age(t.xmin) BETWEEN "
		"(SELECT age(pg_snapshot_xmax(pg_current_snapshot())::xid)) AND age('%u'::xid)",
		c->first_recent);
}

/* Each difference between "seen" and the target, among ids that pass a test. */
static char *
differences_sql(const Comparison *c, const char *among)
{
	const Census *census = c->census;

	return psprintf(
		"SELECT id, kind, greatest(s.rows - coalesce(l.rows, 0), l.settled - coalesce(s.rows, 0), 1), "
		"s.range, coalesce(s.label, l.label), s.digest, l.digest, %s "
		"FROM (SELECT id, digest, min(range) AS range, min(label) AS label, count(*) AS rows "
		"FROM %s GROUP BY id, digest) s "
		"FULL JOIN (SELECT id, digest, min(label) AS label, count(*) AS rows, "
		"count(*) FILTER (WHERE NOT recent) AS settled "
		"FROM (SELECT %s AS id, %s AS digest, %s AS label, %s AS recent FROM %s t WHERE %s) r "
		"WHERE %s GROUP BY id, digest) l USING (id), "
		"LATERAL (SELECT CASE WHEN s.rows > coalesce(l.rows, 0) THEN 'missing' "
		"WHEN l.settled > coalesce(s.rows, 0) THEN 'extra' "
		"WHEN l.settled > 0 AND s.digest <> l.digest THEN 'different' END AS kind) k "
		"WHERE kind IS NOT NULL",
		c->is_remote ? "false" : "kind <> 'missing'", c->seen, census->id,
		census->digest, census->label, recent_sql(c), census->target.name,
		target_scope(census->sync, census->table), among);
}

static char *
among_findings(const Comparison *c, const char *id, const char *condition)
{
	return psprintf("%s IN (SELECT f.id FROM %s f WHERE %s)", id, c->findings,
					condition);
}

/* The numbers of the ranges that hold those findings; NIL for all. */
static List *
ranges_of(const Comparison *c, const char *condition)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(
		cell,
		array_text_to_strings(value_as(
			c->census->target.owner,
			psprintf(
				"SELECT array_agg(DISTINCT coalesce(range, -1))::text FROM %s WHERE %s",
				c->findings, condition))))
		numbers = lappend_int(numbers, (int) text_int64(lfirst(cell)));
	return list_member_int(numbers, -1) ? NIL : numbers;
}

static bool
read_source(Comparison *c, List *ranges, const SourceOffset *since,
			const char *condition)
{
	Census *census = c->census;
	bool read;

	run(c, "TRUNCATE %s", c->seen);
	read = census_read(
		census, ranges, since,
		psprintf(
			"INSERT INTO %s SELECT $1, %s, %s, %s FROM %s WHERE %s", c->seen,
			census->id, census->digest, census->label, census->source_rows,
			condition ? among_findings(c, census->id, condition) : "true"));
	run(c, "ANALYZE %s", c->seen);
	return read;
}

static bool
table_is_unchanged(const Census *census)
{
	const TableState *before = &census->table->state;
	TableState *now =
		table_state_load(census->sync->subscription->name, before->name);

	return now != NULL && now->phase == PHASE_STREAMING &&
		   now->copies == before->copies &&
		   now->target_oid == before->target_oid &&
		   strcmp(definition_to_json(now->shape),
				  definition_to_json(before->shape)) == 0;
}

/* Keeps the findings that come out the same from the latest reading. */
static void
keep_repeated(Comparison *c, const char *condition)
{
	run(c,
		"WITH again (id, kind, rows, range, label, source_digest, local_digest) AS MATERIALIZED (%s) "
		"DELETE FROM %s f WHERE %s AND NOT EXISTS (SELECT FROM again a "
		"WHERE (a.id, a.kind, a.rows) = (f.id, f.kind, f.rows) "
		"AND (a.source_digest, a.local_digest) IS NOT DISTINCT FROM (f.source_digest, f.local_digest))",
		differences_sql(c, among_findings(c, "r.id", condition)), c->findings,
		condition);
}

static bool
play_round(Comparison *c, bool first)
{
	Sync *sync = c->census->sync;
	const Subscription *subscription = sync->subscription;
	const char *open = "NOT confirmed";
	SourceOffset *since;
	Position end;

	if (first)
		c->first_recent = first_xid_to_come(subscription->name);
	since = offset_load(subscription->reader);

	if (!read_source(c, first ? NIL : ranges_of(c, open), since,
					 first ? NULL : open))
		return false;
	if (!wait_until_caught_up(subscription, sync->source) ||
		!table_is_unchanged(c->census))
		return false;
	if (first)
	{
		c->rows_checked = number(c, "SELECT count(*)::text FROM %s", c->seen);
		run(c, "INSERT INTO %s %s", c->findings, differences_sql(c, "true"));
		run(c, "ANALYZE %s", c->findings);
	}
	else
		keep_repeated(c, open);

	end = source_log_end(sync->source, NULL);
	if (position_compare(&since->position, &end) >= 0)
		run(c, "UPDATE %s SET confirmed = true", c->findings);
	return true;
}

static int64
count_findings(const Comparison *c, const char *condition)
{
	return number(c, "SELECT coalesce(sum(rows), 0)::text FROM %s WHERE %s",
				  c->findings, condition);
}

Comparison *
compare_table(Sync *sync, SyncTable *table)
{
	Comparison *c = palloc0(sizeof(Comparison));

	c->census = census_create(sync, table);
	c->is_remote = has_foreign_part(c->census->target.relid);
	c->seen = census_scratch_table(
		c->census, "range int, id bytea, digest bytea, label text");
	c->findings = census_scratch_table(c->census, FINDING_COLUMNS);
	for (int round = 0; round < ROUNDS_TO_CONFIRM; round++)
	{
		if (!play_round(c, round == 0))
			return NULL;
		if (count_findings(c, "NOT confirmed") == 0)
			break;
	}
	c->missing = count_findings(c, "kind = 'missing'");
	c->extra = count_findings(c, "kind = 'extra'");
	c->different = count_findings(c, "kind = 'different'");
	c->sample_keys = array_text_to_strings(value_as(
		c->census->target.owner,
		psprintf(
			"SELECT array_agg(kind || ' ' || label ORDER BY kind, place)::text FROM "
			"(SELECT *, row_number() OVER (PARTITION BY kind ORDER BY length(label), label) AS place "
			"FROM %s) f WHERE place <= %d",
			c->findings, SAMPLE_KEYS)));
	return c;
}

/* Of equal rows without a key, only as many as are too many. */
static void
remove_extra(Comparison *c)
{
	Census *census = c->census;

	target_delete_where(
		census->sync, census->table,
		psprintf(
			"(t.tableoid, t.ctid) IN (SELECT part, tid FROM "
			"(SELECT t.tableoid AS part, t.ctid AS tid, f.rows, row_number() OVER (PARTITION BY f.id) AS place "
			"FROM %s t JOIN %s f ON f.id = %s AND f.kind = 'extra' WHERE %s) e WHERE place <= rows)",
			census->target.name, c->findings, census->id,
			target_scope(census->sync, census->table)));
}

static void
add_missing(Comparison *c, const char *fresh)
{
	Census *census = c->census;
	const TableOptions *options = &census->table->options;
	const char *origin = options->origin_column;
	char *origin_value =
		quote_literal_cstr(target_origin(census->sync, census->table));

	/* A row that is marked as deleted may have the key. */
	if (options->mode == MODE_SOFT_DELETE && census->keyed)
		run(c, "DELETE FROM %s t WHERE %s AND %s", census->target.name,
			among_findings(c, census->id, "f.kind = 'missing'"),
			origin
				? psprintf("t.%s = %s", quote_identifier(origin), origin_value)
				: "true");
	run(c,
		"INSERT INTO %s (%s%s%s) OVERRIDING SYSTEM VALUE SELECT %s%s%s FROM "
		"(SELECT t.*, f.rows AS mysql_cdc_rows, row_number() OVER (PARTITION BY f.id) AS mysql_cdc_place "
		"FROM %s t JOIN %s f ON f.id = %s AND f.kind = 'missing') m WHERE mysql_cdc_place <= mysql_cdc_rows",
		census->target.name, census->columns, origin ? ", " : "",
		origin ? quote_identifier(origin) : "", census->columns,
		origin ? ", " : "", origin ? origin_value : "", fresh, c->findings,
		census->id);
}

static void
mend_different(Comparison *c, const char *fresh)
{
	Census *census = c->census;

	run(c,
		"UPDATE %s t SET (%s) = (SELECT (n.mysql_cdc_row).*) "
		"FROM (SELECT %s AS mysql_cdc_id, ROW(t.*)::%s AS mysql_cdc_row FROM %s t WHERE %s) n "
		"WHERE n.mysql_cdc_id = %s AND %s",
		census->target.name, census->columns, census->id, fresh, fresh,
		among_findings(c, census->id, "f.kind = 'different'"), census->id,
		target_scope(census->sync, census->table));
}

/* A row that has changed on the source since is left to the stream. */
void
repair_table(Comparison *c)
{
	Census *census = c->census;
	char *fresh = census_scratch_table(census, census->definitions);

	if (!table_is_unchanged(census) ||
		!census_read(census, ranges_of(c, "true"),
					 offset_load(census->sync->subscription->reader),
					 psprintf("INSERT INTO %s SELECT * FROM %s WHERE %s", fresh,
							  census->source_rows,
							  among_findings(c, census->id, "true"))))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("table %s was altered or locked before it could be repaired",
				   table_name_label(census->table->state.name)),
			errhint("Call mysql_cdc.verify() again."));
	run(c,
		"TRUNCATE %s; INSERT INTO %s SELECT 0, %s, %s, %s FROM %s t; ANALYZE %s, %s",
		c->seen, c->seen, census->id, census->digest, census->label, fresh,
		c->seen, fresh);
	keep_repeated(c, "true");
	remove_extra(c);
	mend_different(c, fresh);
	add_missing(c, fresh);
}

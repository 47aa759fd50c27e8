/*
 * compare.c
 *		Finding and repairing the rows in which a target differs from its
 *		source.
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

#include "catalog/access.h"
#include "codec/definition.h"
#include "control/shared.h"
#include "control/wait.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "verify/compare.h"
#include "write/merge.h"

#define ROUNDS_TO_CONFIRM 10
#define SAMPLE_KEYS 10

#define FINDING_COLUMNS                                                        \
	"id bytea, kind text, rows bigint, range int, label text, "                \
	"source_digest bytea, local_digest bytea, confirmed boolean"

#define run(c, ...) execute_as((c)->source->target.owner, __VA_ARGS__)
#define number(c, ...)                                                         \
	text_int64(value_as((c)->source->target.owner, psprintf(__VA_ARGS__)))

static bool
has_foreign_part(Oid relid)
{
	foreach_oid(part, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(part) == RELKIND_FOREIGN_TABLE)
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
	const SourceRows *source = c->source;
	LiveRows rows = live_rows(source->table, source->target, source->binding);

	return psprintf(
		"SELECT id, kind, greatest(s.rows - coalesce(l.rows, 0), l.settled - coalesce(s.rows, 0), 1), "
		"s.range, coalesce(s.label, l.label), s.digest, l.digest, %s "
		"FROM (SELECT id, digest, min(range) AS range, min(label) AS label, count(*) AS rows, "
		"bool_and(leads_back) AS leads_back FROM %s GROUP BY id, digest) s "
		"FULL JOIN (SELECT id, digest, min(label) AS label, count(*) AS rows, "
		"count(*) FILTER (WHERE NOT recent) AS settled "
		"FROM (SELECT %s AS id, %s AS digest, %s AS label, %s AS recent FROM %s) r "
		"WHERE %s GROUP BY id, digest) l USING (id), "
		"LATERAL (SELECT CASE WHEN s.rows > coalesce(l.rows, 0) THEN 'missing' "
		"WHEN l.settled > coalesce(s.rows, 0) THEN 'extra' "
		"WHEN l.settled > 0 AND (s.digest <> l.digest OR NOT s.leads_back) THEN 'different' END AS kind) k "
		"WHERE kind IS NOT NULL",
		c->is_remote ? "false" : "kind <> 'missing'", c->seen, source->id,
		source->digest, source->label, recent_sql(c),
		live_rows_sql(&rows, "true"), among);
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
			c->source->target.owner,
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
	SourceRows *source = c->source;
	bool read;

	run(c, "TRUNCATE %s", c->seen);
	read = source_rows_read(
		source, ranges, since,
		psprintf("INSERT INTO %s SELECT $1, %s, %s, %s, %s FROM %s WHERE %s",
				 c->seen, source->id, source->digest, source->label,
				 source->leads_back, source->batch,
				 condition ? among_findings(c, source->id, condition)
						   : "true"));
	run(c, "ANALYZE %s", c->seen);
	return read;
}

static bool
table_is_unchanged(const SourceRows *source)
{
	const TableState *before = &source->table->state;
	TableState *now =
		table_state_load(source->table->set->subscription->name, before->name);

	return now != NULL && now->copy.state == COPY_DONE &&
		   now->copy.completed == before->copy.completed &&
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
compare_once(Comparison *c, bool first)
{
	TableSet *tables = c->source->table->set;
	const Subscription *subscription = tables->subscription;
	const char *open = "NOT confirmed";
	SourceOffset *since;
	Position end;

	if (first)
		c->first_recent = first_xid_to_come(subscription->name);
	since = offset_load(subscription->reader);

	if (!read_source(c, first ? NIL : ranges_of(c, open), since,
					 first ? NULL : open))
		return false;
	if (!wait_until_caught_up(subscription, tables->source) ||
		!table_is_unchanged(c->source))
		return false;
	if (first)
	{
		c->rows_checked = number(c, "SELECT count(*)::text FROM %s", c->seen);
		run(c, "INSERT INTO %s %s", c->findings, differences_sql(c, "true"));
		run(c, "ANALYZE %s", c->findings);
	}
	else
		keep_repeated(c, open);

	end = source_log_end(tables->source, NULL);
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
compare_table(SyncTable *table)
{
	Comparison *c = palloc0(sizeof(Comparison));

	c->source = source_rows_create(table, true);
	c->is_remote = has_foreign_part(c->source->target.relid);
	c->seen =
		source_rows_scratch_table(
			c->source,
			"range int, id bytea, digest bytea, label text, leads_back boolean")
			.name;
	c->findings = source_rows_scratch_table(c->source, FINDING_COLUMNS).name;
	for (int round = 0; round < ROUNDS_TO_CONFIRM; round++)
	{
		if (!compare_once(c, round == 0))
			return NULL;
		if (count_findings(c, "NOT confirmed") == 0)
			break;
	}
	c->missing = count_findings(c, "kind = 'missing'");
	c->extra = count_findings(c, "kind = 'extra'");
	c->different = count_findings(c, "kind = 'different'");
	c->sample_keys = array_text_to_strings(value_as(
		c->source->target.owner,
		psprintf(
			"SELECT array_agg(kind || ' ' || label ORDER BY kind, place)::text FROM "
			"(SELECT *, row_number() OVER (PARTITION BY kind ORDER BY length(label), label) AS place "
			"FROM %s) f WHERE place <= %d",
			c->findings, SAMPLE_KEYS)));
	return c;
}

/* A row that has changed on the source since is left to the stream. */
void
repair_table(Comparison *c)
{
	SyncTable *table = c->source->table;
	SourceRows *source = source_rows_create(table, false);
	Target fresh = source_rows_scratch_table(
		source, layout_sql(binding_local_layout(source->binding), false)->data);
	char *was_found = among_findings(c, source->id, "true");

	source->ranges = c->source->ranges;
	if (!table_is_unchanged(source) ||
		!source_rows_read(source, ranges_of(c, "true"),
						  offset_load(table->set->subscription->reader),
						  psprintf("INSERT INTO %s SELECT * FROM %s WHERE %s",
								   fresh.name, source->batch, was_found)))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("table %s was altered or locked before it could be repaired",
				   table_name_label(table->state.name)),
			errhint("Call mysql_cdc.verify() again."));
	run(c,
		"TRUNCATE %s; INSERT INTO %s SELECT 0, %s, %s, %s, true FROM %s t; ANALYZE %s",
		c->seen, c->seen, source->id, source->digest, source->label, fresh.name,
		c->seen);
	keep_repeated(c, "true");
	run(c,
		"DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM %s f WHERE f.id = %s)",
		fresh.name, c->findings, source->id);
	merge_rows(table, source->binding->layout, fresh.relid, was_found);
}

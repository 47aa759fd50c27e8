/*
 * compare.c
 *		Finding and repairing the rows in which a target differs from its
 *		source.
 *
 * Rows are compared only in the ranges that search.c suspects.  A round notes
 * where the worker is, reads the source, waits for the worker to pass the end
 * of that reading, and reads the target.  A local row that the worker has not
 * written in between has not changed on the source either, so it must have been
 * read just as it is; one that it has written was in flight, and is left out.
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
#include "cascade/link.h"
#include "catalog/events.h"
#include "control/request.h"
#include "control/shared.h"
#include "snapshot/snapshot.h"
#include "target/engine.h"
#include "target/live_rows.h"
#include "target/owner.h"
#include "verify/compare.h"
#include "write/merge.h"

#define ROUNDS_TO_CONFIRM 10
#define SAMPLE_KEYS 10

/*
 * A round must know that the source shows all that it has logged, which can
 * take a locking read.  The background check takes none.  It looks for another
 * proof once findings have outlasted some rounds.  Failing that, it spreads the
 * rest over more than the ten seconds that a semisynchronous commit may wait.
 */
#define UNPROVEN_ROUNDS 3
#define UNPROVEN_PAUSE_MS 2000

#define FINDING_COLUMNS                                                        \
	"id bytea, kind text, rows bigint, range int, label text, "                \
	"source_digest bytea, local_digest bytea, confirmed boolean"

#define UNCONFIRMED "NOT confirmed"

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

Comparison *
comparison_create(CompareSession *session, SyncTable *table)
{
	Comparison *c = palloc0(sizeof(Comparison));

	c->context = CurrentMemoryContext;
	c->session = session;
	c->source = source_rows_create(table, true, NULL);
	c->search = search_create(session, c->source);
	c->is_remote = has_foreign_part(c->source->target.relid) ||
				   engine_is_distributed(c->source->target.relid);
	return c;
}

static const char *
scratch_table(const Comparison *c, const char *columns)
{
	return MemoryContextStrdup(
		c->context,
		source_rows_scratch_table(c->source, columns, in_background(c->session))
			.name);
}

static void
prepare_scratch_tables(Comparison *c)
{
	if (c->findings != NULL)
	{
		run(c, "TRUNCATE %s", c->findings);
		return;
	}
	c->source_digests = scratch_table(
		c, "range int, id bytea, digest bytea, label text, leads_back boolean");
	c->local_digests = scratch_table(
		c, "range int, id bytea, digest bytea, label text, recent boolean");
	c->findings = scratch_table(c, FINDING_COLUMNS);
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

/* Whether each key is in the same range on both sides. */
static bool
ranges_agree(const Comparison *c)
{
	return c->search->key != NULL && c->search->key->same_order;
}

bool
comparison_is_whole(const Comparison *c)
{
	const Range *searched = &c->search->searched;

	return searched->after.source == NIL && searched->upto.source == NIL;
}

/* Each difference between the two tables of digests. */
static char *
differences_sql(const Comparison *c)
{
	return psprintf(
		"SELECT id, kind, greatest(s.rows - coalesce(l.rows, 0), l.settled - coalesce(s.rows, 0), 1), "
		"%s, coalesce(s.label, l.label), s.digest, l.digest, false "
		"FROM (SELECT id, digest, min(range) AS range, min(label) AS label, count(*) AS rows, "
		"bool_and(leads_back) AS leads_back FROM %s GROUP BY id, digest) s "
		"FULL JOIN (SELECT id, digest, min(range) AS range, min(label) AS label, count(*) AS rows, "
		"count(*) FILTER (WHERE NOT recent) AS settled FROM %s GROUP BY id, digest) l USING (id), "
		"LATERAL (SELECT CASE WHEN s.rows > coalesce(l.rows, 0) THEN 'missing' "
		"WHEN l.settled > coalesce(s.rows, 0) THEN 'extra' "
		"WHEN l.settled > 0 AND (s.digest <> l.digest OR NOT s.leads_back) THEN 'different' END AS kind) k "
		"WHERE kind IS NOT NULL",
		ranges_agree(c) ? "coalesce(s.range, l.range)" : "s.range",
		c->source_digests, c->local_digests);
}

/* Here and below, a condition on findings that is NULL stands for any row. */
static const char *
among_findings(const Comparison *c, const char *id, const char *condition)
{
	if (condition == NULL)
		return "true";
	return psprintf("%s IN (SELECT f.id FROM %s f WHERE %s)", id, c->findings,
					condition);
}

/* The numbers of the suspects that may hold those findings. */
static Bitmapset *
ranges_of(const Comparison *c, const char *condition)
{
	Bitmapset *all =
		bms_add_range(NULL, 0, list_length(c->search->suspects) - 1);
	Bitmapset *numbers = NULL;
	List *found;

	if (condition == NULL)
		return all;
	found = array_text_to_strings(value_as(
		c->source->target.owner,
		psprintf(
			"SELECT array_agg(DISTINCT coalesce(range, -1))::text FROM %s WHERE %s",
			c->findings, condition)));
	foreach_ptr(char, text, found)
	{
		if (text_int64(text) < 0)
			return all;
		numbers = bms_add_member(numbers, (int) text_int64(text));
	}
	return numbers;
}

/* A repair holds up the worker, and so must not rest. */
static bool
read_source(Comparison *c, const SourceRows *source, const char *condition,
			const SourceOffset *since, const char *statement, bool may_rest)
{
	Bitmapset *numbers = ranges_of(c, condition);

	for (int i = -1; (i = bms_next_member(numbers, i)) >= 0;)
	{
		KeyRange keys = source_range(list_nth(c->search->suspects, i));

		if ((may_rest && !session_rest(c->session, source->table)) ||
			!source_rows_read(source, c->session, &keys, i, since, statement))
			return false;
	}
	return true;
}

static bool
digest_source(Comparison *c, const char *condition, const SourceOffset *since)
{
	const SourceRows *source = c->source;

	run(c, "TRUNCATE %s", c->source_digests);
	return read_source(
		c, source, condition, since,
		psprintf("INSERT INTO %s SELECT $1, %s, %s, %s, %s FROM %s WHERE %s",
				 c->source_digests, source->id, source->digest, source->label,
				 source->leads_back, source->batch,
				 among_findings(c, source->id, condition)),
		true);
}

static void
digest_local_range(const Comparison *c, const Range *range, int number,
				   const char *condition)
{
	const SourceRows *source = c->source;
	LiveRows live = live_rows(source->table, source->target, source->binding);
	char *rows =
		live_rows_sql(&live, local_key_condition(c->search->key, range));

	/* Another server would print the values by its own settings. */
	if (c->is_remote)
		rows = psprintf("(SELECT %s FROM %s OFFSET 0) t WHERE true",
						binding_names(source->binding, "t.", false), rows);
	run(c, "INSERT INTO %s SELECT %d, %s, %s, %s, %s FROM %s AND %s",
		c->local_digests, number, source->id, source->digest, source->label,
		recent_sql(c), rows, among_findings(c, source->id, condition));
}

/*
 * Where the ranges need not agree, a row that seems missing may have arrived in
 * one that is no suspect.  So it is then looked for in all that was searched.
 */
static bool
digest_target(Comparison *c, const char *condition, bool may_rest)
{
	Bitmapset *numbers = NULL;

	run(c, "TRUNCATE %s", c->local_digests);
	if (c->search->key == NULL || (condition != NULL && !ranges_agree(c)))
		digest_local_range(c, &c->search->searched, 0, condition);
	else
		numbers = ranges_of(c, condition);
	for (int i = -1; (i = bms_next_member(numbers, i)) >= 0;)
	{
		if (may_rest && !session_rest(c->session, c->source->table))
			return false;
		digest_local_range(c, list_nth(c->search->suspects, i), i, condition);
	}
	run(c, "ANALYZE %s, %s", c->source_digests, c->local_digests);
	return true;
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
		differences_sql(c), c->findings, condition);
}

/* After a round that has seen every change up to that position. */
static void
confirm_findings(Comparison *c, const Position *since)
{
	Position end = source_log_end(c->session->tables->source, NULL);

	if (position_compare(since, &end) >= 0)
		run(c, "UPDATE %s SET confirmed = true", c->findings);
	else if (!c->is_remote)
		run(c,
			"UPDATE %s SET confirmed = true WHERE kind <> 'missing' AND " UNCONFIRMED,
			c->findings);
}

static bool
compare_once(Comparison *c, int round)
{
	const char *condition = round == 0 ? NULL : UNCONFIRMED;
	CompareSession *session = c->session;
	SourceOffset *since = offset_load(session->tables->subscription->reader);
	bool is_proven = !in_background(session);

	if (!is_proven && round >= UNPROVEN_ROUNDS)
	{
		is_proven = snapshot_prove_visible(session->tables->source,
										   session_reader(session), since);
		if (!is_proven)
			session->rest(session, UNPROVEN_PAUSE_MS);
		if (!session_rest(session, c->source->table))
			return false;
	}
	if (!digest_source(c, condition, in_background(session) ? NULL : since) ||
		!session_catch_up(session, c->source->table) ||
		!digest_target(c, condition, true))
		return false;
	if (round == 0)
	{
		c->rows_checked +=
			number(c, "SELECT count(*)::text FROM %s", c->source_digests);
		run(c, "INSERT INTO %s %s", c->findings, differences_sql(c));
		run(c, "ANALYZE %s", c->findings);
	}
	else
		keep_repeated(c, condition);

	/* The first round relies on the search for the rows that it leaves out. */
	if (is_proven)
		confirm_findings(c, round == 0 && !ranges_agree(c) ? &c->began
														   : &since->position);
	return true;
}

static int64
count_findings(const Comparison *c, const char *condition)
{
	return number(c, "SELECT coalesce(sum(rows), 0)::text FROM %s WHERE %s",
				  c->findings, condition);
}

static bool
compare_suspects(Comparison *c)
{
	c->rows_checked = c->search->equal_rows;
	if (c->search->suspects == NIL)
		return true;
	prepare_scratch_tables(c);
	for (int round = 0; round < ROUNDS_TO_CONFIRM; round++)
	{
		if (!compare_once(c, round))
			return false;
		if (count_findings(c, UNCONFIRMED) == 0)
			break;
	}
	c->missing = count_findings(c, "kind = 'missing'");
	c->extra = count_findings(c, "kind = 'extra'");
	c->different = count_findings(c, "kind = 'different'");
	c->beyond_repair = count_findings(
		c, "kind = 'different' AND source_digest = local_digest");
	c->sample_keys = array_text_to_strings(value_as(
		c->source->target.owner,
		psprintf(
			"SELECT array_agg(kind || ' ' || label ORDER BY kind, place)::text FROM "
			"(SELECT *, row_number() OVER (PARTITION BY kind ORDER BY length(label), label) AS place "
			"FROM %s) f WHERE place <= %d",
			c->findings, SAMPLE_KEYS)));
	return true;
}

static void
begin_comparison(Comparison *c)
{
	const Subscription *subscription = c->session->tables->subscription;

	c->first_recent = first_xid_to_come(subscription->name);
	c->began = offset_load(subscription->reader)->position;
	c->missing = c->extra = c->different = c->beyond_repair = 0;
	c->sample_keys = NIL;
}

bool
compare_table(Comparison *c)
{
	begin_comparison(c);
	return search_table(c->search) && compare_suspects(c);
}

bool
compare_next_range(Comparison *c, List *after)
{
	begin_comparison(c);
	return search_next_range(c->search, after) && compare_suspects(c);
}

void
comparison_record(const Comparison *c, bool repaired)
{
	StringInfo samples = makeStringInfo();

	/* Without a key a sample is a whole row, which may be masked later. */
	foreach_ptr(char, sample, c->source->binding->keyed ? c->sample_keys : NIL)
		append_item(samples, sample);
	event_record(c->session->tables->subscription->name,
				 repaired ? RECORDED_REPAIR : RECORDED_DIFFERENCE,
				 &c->source->table->state.name, NULL,
				 psprintf("%lld missing, %lld extra, %lld different%s%s",
						  (long long) c->missing, (long long) c->extra,
						  (long long) c->different, samples->len ? ": " : "",
						  samples->data));
}

int64
repair_cost(const Comparison *c)
{
	return c->rows_checked + c->extra;
}

static bool
cascades_by_string(const TableDef *def)
{
	for (int i = 0; i < def->nforeign_keys; i++)
	{
		const ForeignKeyDef *key = &def->foreign_keys[i];

		for (int j = 0; key_has_action(key) && j < key->ncolumns; j++)
		{
			if (column_is_string(&def->columns[key->columns[j]]))
				return true;
		}
	}
	return false;
}

/*
 * A repair can outdate what the worker knows of a table's rows: the strings
 * that a cascade may match, and which rows without a key are absent because
 * they were rejected.  A restart renews the former, and a copy the latter.
 */
static void
tell_worker(const SourceRows *source)
{
	SyncTable *table =
		tables_read(source->table->set, source->table->state.name);
	const char *name = table->set->subscription->name;
	bool needs_copy = table->state.rejected_rows > 0 &&
					  !source->binding->keyed && !table->kind.is_journal;

	if (needs_copy)
	{
		copy_request(table, "it was repaired while it had rejected rows");
		table_state_store_progress(name, &table->state);
	}
	if ((needs_copy || cascades_by_string(table->state.shape)) &&
		subscription_find(name)->activation == ACTIVATION_RUNNING)
		request_activation(name, ACTIVATION_RUNNING);
}

/* A row that has changed on the source since is left to the stream. */
bool
repair_table(Comparison *c)
{
	SyncTable *table = c->source->table;
	SourceRows *source;
	Target fresh;
	const char *was_found;
	uint64 merged_before = table->state.copy.rows_merged;

	if (!table_is_unchanged(table))
		return false;
	source = source_rows_create(table, false, NULL);
	fresh = source_rows_scratch_table(
		source, layout_sql(binding_local_layout(source->binding), false)->data,
		false);
	was_found = among_findings(c, source->id, "true");
	if (!read_source(c, source, "true",
					 offset_load(table->set->subscription->reader),
					 psprintf("INSERT INTO %s SELECT * FROM %s WHERE %s",
							  fresh.name, source->batch, was_found),
					 false))
		return false;
	run(c, "TRUNCATE %s; INSERT INTO %s SELECT 0, %s, %s, %s, true FROM %s t",
		c->source_digests, c->source_digests, source->id, source->digest,
		source->label, fresh.name);
	digest_target(c, "true", false);
	keep_repeated(c, "true");
	run(c,
		"DELETE FROM %s t WHERE NOT EXISTS (SELECT FROM %s f WHERE f.id = %s)",
		fresh.name, c->findings, source->id);
	merge_rows(
		table, source->binding->layout, fresh.relid,
		psprintf("%s AND %s",
				 local_key_condition(c->search->key, &c->search->searched),
				 was_found));
	if (table->state.copy.rows_merged > merged_before)
		tell_worker(source);
	return true;
}

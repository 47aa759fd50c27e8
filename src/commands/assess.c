/*
 * assess.c
 *		What a migration would meet, before there is a subscription.
 *
 * This makes a subscription in memory, and has it checked by the code that
 * would check a real one: create_subscription(), the worker, and the cutover's
 * plan. It reads no rows on the source, and changes nothing on either side.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "assess/fit.h"
#include "catalog/version.h"
#include "commands/define.h"
#include "commands/validate.h"
#include "common/glue.h"
#include "snapshot/statistics.h"
#include "target/owner.h"

/* About half of what the benchmark's copy reaches on one machine. */
#define ROWS_PER_SECOND 200000.0
#define BYTES_PER_SECOND 50e6
#define TABLES_PER_SECOND 50.0

#define LARGEST_TABLES 10
#define ESTIMATES_PER_QUERY 100

PG_FUNCTION_INFO_V1(mysql_cdc_assess);

typedef struct TableSize
{
	const char *label;
	int64 rows;
	int64 bytes;
} TableSize;

/* The first table with a target of that name. */
typedef struct TakenTarget
{
	TableName name;
	SyncTable *table;
} TakenTarget;

static void
check_target_is_free(Report *report, HTAB *taken, CutTable *cut)
{
	SyncTable *table = cut->table;
	bool found;
	TakenTarget *first = hash_search(
		taken,
		&(TableName){table->state.target_schema, table->state.target_table},
		HASH_ENTER, &found);

	if (!found)
	{
		first->table = table;
		return;
	}
	cut->is_first_of_target = false;
	if (table->kind.is_shared && first->table->kind.is_shared)
		return;
	foreach_ptr(SyncTable, rival, list_make2(first->table, table))
		report_add(
			report, SEVERITY_ERROR, "target",
			table_name_label(rival->state.name),
			"Several tables would have the same target.",
			"Give each a target of its own, or merge them with origin_column, in table_options.");
}

static void
forecast(void *cutover)
{
	cutover_forecast(cutover);
}

static void
report_leftover(Report *report, const CutoverAction *action)
{
	bool is_note = strcmp(action->kind, "grant") == 0 ||
				   strcmp(action->kind, "column") == 0 ||
				   strcmp(action->kind, "partitioning") == 0;
	const char *why = action->finding ? action->finding : action->detail;

	/* Its detail is the source's clause. */
	if (strcmp(action->kind, "partitioning") == 0)
		why = "The target is one table, unless you create it with partitions.";
	report_add(
		report, is_note ? SEVERITY_INFO : SEVERITY_WARNING, action->kind,
		action->object, why,
		"The cutover leaves this to you.  prepare_cutover() lists each with its details.");
}

static int
largest_first(const ListCell *a, const ListCell *b)
{
	const TableSize *one = lfirst(a);
	const TableSize *other = lfirst(b);

	if (one->bytes != other->bytes)
		return one->bytes < other->bytes ? 1 : -1;
	return (one->rows < other->rows) - (one->rows > other->rows);
}

static char *
size_text(const TableSize *size)
{
	return psprintf("about %lld rows in %s", (long long) size->rows,
					TextDatumGetCString(DirectFunctionCall1(
						pg_size_pretty, Int64GetDatum(size->bytes))));
}

static char *
duration_text(double seconds)
{
	if (seconds <= 2 * SECS_PER_MINUTE)
		return psprintf("%.0f s", ceil(seconds));
	if (seconds <= 2 * SECS_PER_HOUR)
		return psprintf("%.0f min", ceil(seconds / SECS_PER_MINUTE));
	return psprintf("%.0f h", ceil(seconds / SECS_PER_HOUR));
}

/* For each CutTable; -1 where the source has no estimate. */
static int64 *
estimate_rows(Source *source, List *cut_tables)
{
	int count = list_length(cut_tables);
	TableName *names = palloc(count * sizeof(TableName));
	int64 *rows = palloc(count * sizeof(int64));

	foreach_ptr(CutTable, cut, cut_tables)
		names[cut->number] = cut->table->state.name;
	for (int i = 0; i < count; i += ESTIMATES_PER_QUERY)
		tables_estimated_rows(source, names + i,
							  Min(count - i, ESTIMATES_PER_QUERY), rows + i);
	return rows;
}

static void
report_sizes(Report *report, const Subscription *subscription, List *cut_tables)
{
	double rate =
		subscription->copy_rate_limit > 0
			? Min((double) subscription->copy_rate_limit, ROWS_PER_SECOND)
			: ROWS_PER_SECOND;
	int64 *rows = estimate_rows(report->source, cut_tables);
	TableSize total = {0};
	List *sizes = NIL;
	double seconds = 0;

	foreach_ptr(CutTable, cut, cut_tables)
	{
		TableName name = cut->table->state.name;
		TableSize *size = palloc(sizeof(TableSize));

		*size =
			(TableSize){table_name_label(name), Max(rows[cut->number], 0),
						(int64) table_estimated_bytes(report->source, name)};
		total.rows += size->rows;
		total.bytes += size->bytes;
		seconds += 1 / TABLES_PER_SECOND +
				   Max((double) size->rows / rate,
					   (double) size->bytes / BYTES_PER_SECOND);
		sizes = lappend(sizes, size);
	}
	report_add(
		report, SEVERITY_INFO, "time", subscription->server,
		psprintf("The copy would take roughly %s.", duration_text(seconds)),
		"A distant source and local indexes add to that.  table_status gives the measured pace once the copy runs.");
	report_add(report, SEVERITY_INFO, "size", subscription->server,
			   psprintf("In all: %d tables, with %s.", list_length(sizes),
						size_text(&total)),
			   NULL);
	list_sort(sizes, largest_first);
	foreach_ptr(TableSize, size, list_truncate(sizes, LARGEST_TABLES))
	{
		if (size->rows > 0)
			report_add(report, SEVERITY_INFO, "size", size->label,
					   psprintf("Among the largest: %s.", size_text(size)),
					   NULL);
	}
}

Datum
mysql_cdc_assess(PG_FUNCTION_ARGS)
{
	static const OptionSpec *const groups[] = {subscription_option_specs,
											   history_option_specs, NULL};
	List *options =
		PG_ARGISNULL(3) ? NIL : options_from_jsonb(PG_GETARG_JSONB_P(3));
	HTAB *taken = table_hash_create("mysql_cdc targets", sizeof(TakenTarget));
	Cutover cutover;
	Report report = {0};
	Subscription *subscription;
	WriterSet *writers;
	int settings;

	catalog_check_version();
	subscription =
		subscription_from_call(fcinfo, 0, options_check(options, groups));

	/* No subscription can have this name. */
	subscription->name = "";
	cutover =
		cutover_create(CUTOVER_DRY_RUN, tables_create(subscription, true));
	report.source = cutover.tables->source;
	writers = writers_create(
		history_create(report.source, NIL, tables_cover, cutover.tables));
	settings = NewGUCNestLevel();
	use_worker_settings(GUC_ACTION_SAVE);
	foreach_ptr(
		TableName, name,
		validate_everything(cutover.tables, &(Objector){report_error, &report}))
	{
		CutTable *cut = assess_fit(&report, writers,
								   tables_new_table(cutover.tables, *name));

		CHECK_FOR_INTERRUPTS();
		if (cut == NULL)
			continue;
		check_target_is_free(&report, taken, cut);
		tables_add(cut->table);
		cutover_add_table(&cutover, cut);
	}
	report_attempt(&report, "cutover", subscription->server, forecast,
				   &cutover);
	foreach_ptr(CutoverAction, action, cutover.actions)
	{
		if (!action->carried_over)
			report_leftover(&report, action);
	}
	report_sizes(&report, subscription, cutover.cut_tables);
	AtEOXact_GUC(false, settings);
	source_disconnect(report.source);

	InitMaterializedSRF(fcinfo, 0);
	report_return(&report, (ReturnSetInfo *) fcinfo->resultinfo);
	PG_RETURN_VOID();
}

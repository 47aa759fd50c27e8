/*
 * learn.c
 *		Learns the definition of a table that a reader meets for the first time.
 *
 * The sources are tried from the cheapest on, until one leaves no doubt:
 *
 * 1. the present definition, with the DDL since then undone;
 * 2. what a subscription or a slot stored when it passed the place;
 * 3. the table's CREATE TABLE in an older part of the log, played forward;
 * 4. the names in the table map.
 *
 * A scan needs no more than to read values.  A reader that records definitions
 * also acts on keys and defaults, so it searches on for those.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/schema_history.h"
#include "common/glue.h"
#include "logread/boundary.h"
#include "history/internal.h"
#include "history/present.h"

/* A scan, with its connection, costs as much as reading so many tables. */
#define TABLES_PER_SCAN 50
#define SCANS_BEFORE_BULK 8

static const TableDef *
fitted(Source *source, const TableDef *table, const TableMap *map,
	   Failure *failure)
{
	MapReader reader = map_reader(source, map);

	return table && map ? table_fit(&reader, table, failure) : table;
}

static Finding
assume_present(SchemaHistory *history, TableName name, const TableMap *map)
{
	TableDef *present = current_definition(history->source, name);
	Failure failure = {.message = "the server has no such table now"};
	Finding finding = {.table = fitted(history->source, present, map, &failure),
					   .origin = ORIGIN_ASSUMED};

	finding.obstacle.reason =
		psprintf("option \"assume_no_ddl\" is set, but the present definition "
				 "does not hold: %s",
				 failure.message);
	return finding;
}

static Finding
finding_of_sketch(Source *source, const Rewound *rewound, const TableMap *map)
{
	Finding finding = {.origin =
						   rewound->unchanged ? ORIGIN_CATALOG : ORIGIN_REWOUND,
					   .obstacle = rewound->obstacle};
	MapReader reader = map_reader(source, map);
	Failure failure;

	if (rewound->sketch == NULL)
		return finding;
	finding.keys_lost = rewound->sketch->keys_lost;
	finding.table = map ? sketch_align(rewound->sketch, &reader, &failure)
						: sketch_table(rewound->sketch);
	if (finding.table != NULL || map == NULL)
		return finding;

	if (failure.kind == FAILURE_MISMATCH)
		finding.obstacle = (Obstacle){
			.reason = "the rows fit neither the present definition nor what "
					  "the logged DDL leads back to, so the table was also "
					  "changed with logging off"};
	else
		finding.obstacle = (Obstacle){.blame = rewound->sketch->blame,
									  .reason = pstrdup(failure.message)};
	return finding;
}

static TableDef *
stored_definition(Source *source, TableName name, const Place *place)
{
	Position at = place->at;
	SourceOffset *witness;
	TableDef *table;

	if (!IsTransactionState() || IsInParallelMode())
		return NULL;
	at.pos += place->passed;
	table =
		schema_history_find(source_info(source)->identity, name, &at, &witness);
	if (table == NULL || witness->file_created == 0)
		return NULL;
	return log_match(source_log(source), witness) == LOG_SAME ? table : NULL;
}

/* A definition from the past knows nothing of changes that were not logged. */
static const TableDef *
cross_checked(Source *source, const TableDef *table, const Sketch *sketch,
			  const TableMap *map)
{
	Failure failure;

	if (table == NULL || (sketch != NULL && !sketch_allows(sketch, table)))
		return NULL;
	if (sketch != NULL && table_has_unknown(table, UNKNOWN_ANY))
		table = sketch_complete(sketch, table);
	return fitted(source, table, map, &failure);
}

static bool
is_readable(const TableDef *table)
{
	return table != NULL && !table_has_unknown(table, UNKNOWN_TO_READ);
}

static bool
search_past(SchemaHistory *history, TableName name, const Place *place,
			const Sketch *sketch, const TableMap *map, Finding *finding)
{
	Source *source = history->source;
	const TableDef *stored = cross_checked(
		source, stored_definition(source, name, place), sketch, map);
	const TableDef *replayed = NULL;

	if (!is_readable(stored))
		replayed = cross_checked(
			source, trace_replay(&history->log, name, place), sketch, map);

	if (is_readable(stored))
		*finding = (Finding){.table = stored, .origin = ORIGIN_STORED};
	else if (is_readable(replayed) ||
			 (replayed != NULL && !is_readable(finding->table)))
		*finding = (Finding){.table = replayed, .origin = ORIGIN_REPLAYED};
	return finding->table != NULL;
}

/*
 * On a busy server each reading of the catalog takes a scan to prove it.  Once
 * those have cost as much as reading all tables at once, do that.
 */
static void
consider_bulk(SchemaHistory *history)
{
	List *names;

	if (history->log.scans < Max(history->scans_for_bulk, SCANS_BEFORE_BULK))
		return;
	names = history_present_tables(history);
	history->scans_for_bulk = list_length(names) / TABLES_PER_SCAN;
	if (history->log.scans < history->scans_for_bulk)
		return;
	trace_in_bulk(&history->log, names);
	history->scans_for_bulk = PG_INT32_MAX;
}

Finding
learn_definition(SchemaHistory *history, TableName name, const Position *at,
				 const TableMap *map)
{
	Place place = history_place(history, at);
	MapReader reader = map_reader(history->source, map);
	const Sketch *sketch;
	Rewound rewound;
	Finding finding;

	if (history->assume_no_ddl)
		return assume_present(history, name, map);

	ddl_log_visit(&history->log, at);
	consider_bulk(history);
	rewound = trace_rewind(&history->log, name, &place);
	finding = finding_of_sketch(history->source, &rewound, map);
	sketch = rewound.sketch;
	if (is_readable(finding.table) &&
		(!history->keeps_entries ||
		 (sketch->blame == NULL && !sketch->keys_lost)))
		return finding;
	if (map == NULL && sketch == NULL && rewound.obstacle.absent)
		return finding;

	/* A sketch that the map disproves is no witness against the others. */
	if (map != NULL && finding.table == NULL)
		sketch = NULL;
	if (search_past(history, name, &place, sketch, map, &finding) ||
		map == NULL)
		return finding;

	finding.origin = ORIGIN_TABLE_MAP;
	finding.keys_lost = true;
	finding.table = table_from_map(
		&reader, finding.obstacle.blame ? finding.obstacle.blame
										: "a change that was not logged");
	return finding;
}

const TableDef *
learn_more(SchemaHistory *history, const TableDef *table, const Position *at)
{
	Place place = history_place(history, at);
	Sketch *sketch;

	if (history->assume_no_ddl)
		return table;
	ddl_log_visit(&history->log, at);
	sketch = trace_rewind(&history->log, table->name, &place).sketch;
	return sketch != NULL && sketch_allows(sketch, table)
			   ? sketch_complete(sketch, table)
			   : table;
}

void
note_database_charset(SchemaHistory *history, const char *database,
					  CharsetSpec charset)
{
	TableName name = {database, ""};
	KnownDatabase *known =
		hash_search(history->databases, &name, HASH_REMOVE, NULL);

	if (known != NULL)
		pfree(unconstify(char *, known->name.database));
	if (charset.charset == NULL)
		return;
	name.database = MemoryContextStrdup(history->context, database);
	known = hash_search(history->databases, &name, HASH_ENTER, NULL);
	strlcpy(known->charset, charset.charset, NAMEDATALEN);
	strlcpy(known->collation, charset.collation ? charset.collation : "",
			NAMEDATALEN);
}

CharsetSpec
learn_database_charset(SchemaHistory *history, const char *database,
					   const Position *at)
{
	Place place = history_place(history, at);
	TableName name = {database, ""};
	KnownDatabase *known =
		hash_search(history->databases, &name, HASH_FIND, NULL);
	CharsetSpec charset;

	if (known != NULL)
		return (CharsetSpec){known->charset,
							 known->collation[0] ? known->collation : NULL};
	if (history->assume_no_ddl)
		charset = present_database_charset(history->source, database);
	else
	{
		ddl_log_visit(&history->log, at);
		charset = trace_database_charset(&history->log, database, &place);
	}
	note_database_charset(history, database, charset);
	return charset;
}

void
refuse_table(SchemaHistory *history, TableName name, const Position *at,
			 const Obstacle *obstacle)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot tell which columns table %s had at " POSITION_FORMAT,
				   table_name_label(name), POSITION_ARGS(at)),
			obstacle->blame
				? errdetail("The statement %s cannot be undone: %s. The log no "
							"longer shows how the table was created.",
							printable(obstacle->blame),
							printable(obstacle->reason))
				: errdetail("The cause: %s.", printable(obstacle->reason)),
			errhint("Give the CREATE TABLE of that time in option "
					"\"table_definitions\", or start after the change."));
}

/*
 * learn.c
 *		Learns the definition of a table that a reader meets for the first time.
 *
 * These sources are tried, cheapest first, until one gives a complete answer:
 *
 * 1. the server's current definition, with the later DDL undone;
 * 2. what a subscription or a slot stored when it passed the position, or
 *    later if no DDL lies between;
 * 3. its CREATE TABLE in an older part of the log or a schema file, replayed;
 * 4. the column names in the table map.
 *
 * A scan only needs enough to read values.  A reader that stores definitions
 * also acts on keys and defaults, so for it the search goes on until those are
 * known too.
 */
#include "postgres.h"

#include "access/xact.h"

#include "history/internal.h"
#include "logread/boundary.h"

/* One scan of the log costs about as much as this many SHOW CREATE TABLEs. */
#define TABLES_PER_SCAN 50
#define SCANS_BEFORE_BULK 8

static LearnedTable
assume_current(SchemaHistory *history, TableName name, const MapReader *reader)
{
	LearnedTable learned = {.table = current_definition(history->source, name),
							.origin = ORIGIN_ASSUMED};
	Failure failure = {.message = "the server has no such table now"};

	if (learned.table != NULL && reader->map != NULL)
		learned.table = table_fit(reader, learned.table, &failure);
	learned.obstacle.reason =
		psprintf("option \"assume_no_ddl\" is set, but the current definition "
				 "does not fit: %s",
				 failure.message);
	return learned;
}

/* Makes a definition of a rewound table, with the table map if there is one. */
static LearnedTable
resolve_rewound(const Rewound *rewound, const MapReader *reader)
{
	const PartialTable *partial = rewound->partial;
	LearnedTable learned = {.origin = rewound->unchanged ? ORIGIN_CATALOG
														 : ORIGIN_REWOUND,
							.obstacle = rewound->obstacle};
	Failure failure;

	if (partial == NULL)
		return learned;
	learned.keys_lost = partial->keys_lost;
	learned.table = reader->map ? partial_align(partial, reader, &failure)
								: partial_to_table(partial);
	if (learned.table != NULL || reader->map == NULL)
		return learned;

	if (failure.kind == FAILURE_MISMATCH)
		learned.obstacle = (Obstacle){
			.reason = "the rows fit neither the current definition nor what "
					  "the logged DDL leads back to, so the table was also "
					  "changed with logging off"};
	else
		learned.obstacle =
			(Obstacle){partial->blame, pstrdup(failure.message), false};
	return learned;
}

static bool
has_ddl_between(DdlLog *log, TableName name, const LogPoint *point,
				const Position *until)
{
	ddl_log_extend(log);
	for (const DdlStep *step =
			 ddl_log_first_on(log, name, step_after(log, point));
		 step != NULL && step_precedes(step, until);
		 step = ddl_log_next_on(log, name, step))
	{
		if (step_touches(step, name) && !ddl_log_is_temporary(log, step))
			return true;
	}
	return false;
}

/* What another reader of this very log stored for the point, or NULL. */
static TableDef *
stored_definition(DdlLog *log, TableName name, const LogPoint *point)
{
	Source *source = log->source;
	const char *identity = source_info(source)->identity;
	SourceOffset *offset;
	Position since;
	TableDef *table;

	if (!IsTransactionState() || IsInParallelMode())
		return NULL;
	table = schema_history_find(identity, name, &point->at, &offset);
	if (table == NULL)
	{
		table = schema_history_find_later(identity, name, &point->at, &since,
										  &offset);
		if (table != NULL && has_ddl_between(log, name, point, &since))
			return NULL;
	}
	if (table == NULL || offset->file_created == 0)
		return NULL;
	return log_match(source_log(source), offset) == LOG_SAME ? table : NULL;
}

/*
 * A stored or replayed definition misses any change that was not logged.  So
 * validate it against the rewound table and the table map, where we have them.
 * Returns it completed from both, or NULL.
 */
static const TableDef *
validate_older(const TableDef *table, const PartialTable *partial,
			   const MapReader *reader)
{
	Failure failure;

	if (table == NULL || (partial != NULL && !partial_allows(partial, table)))
		return NULL;
	if (partial != NULL && (table_has_unknown(table, UNKNOWN_ANY) ||
							table_lacks_expressions(table)))
		table = partial_complete(partial, table);
	return reader->map ? table_fit(reader, table, &failure) : table;
}

/*
 * On a busy server, each read of the catalog needs a scan of the log to verify
 * it.  Once those scans have cost as much as reading all tables, do that.
 */
static void
consider_bulk_read(SchemaHistory *history)
{
	List *names;

	if (!source_has_server(history->source) ||
		history->log.scans < Max(history->scans_for_bulk, SCANS_BEFORE_BULK))
		return;
	names = history_current_tables(history);
	history->scans_for_bulk = list_length(names) / TABLES_PER_SCAN;
	if (history->log.scans < history->scans_for_bulk)
		return;
	trace_in_bulk(&history->log, names);
	history->scans_for_bulk = PG_INT32_MAX;
}

/*
 * DDL may spell a column's old name in any letter case.  That is worth a search
 * of older files unless every name is in lower case, as in most tables.
 */
static bool
letter_case_is_in_doubt(const PartialTable *partial)
{
	for (int i = 0; partial->names_from_ddl && i < partial->table.ncolumns; i++)
		if (strpbrk(partial->columns[i].name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
			return true;
	return false;
}

static LearnedTable
search_sources(SchemaHistory *history, TableName name, const Position *at,
			   const MapReader *reader)
{
	LogPoint point = history_visit(history, at);
	const PartialTable *partial;
	const TableDef *older;
	LearnedTable learned;
	Rewound rewound;

	consider_bulk_read(history);
	rewound = trace_rewind(&history->log, name, &point);
	learned = resolve_rewound(&rewound, reader);
	partial = rewound.partial;
	if (table_is_readable(learned.table) && !partial->foreign_keys_lost &&
		!letter_case_is_in_doubt(partial) &&
		!(history->uses_outlines && partial->keys_lost) &&
		(!history->keeps_entries ||
		 (partial->blame == NULL && !partial->keys_lost)))
		return learned;
	if (reader->map == NULL && partial == NULL && rewound.obstacle.absent)
		return learned;

	/*
	 * If the rewound table does not match the table map, do not use it to
	 * validate the other sources.
	 */
	if (reader->map != NULL && learned.table == NULL)
		partial = NULL;
	older = validate_older(stored_definition(&history->log, name, &point),
						   partial, reader);
	if (table_is_readable(older))
		return (LearnedTable){.table = older, .origin = ORIGIN_STORED};
	older = validate_older(trace_replay(&history->log, name, &point), partial,
						   reader);
	if (table_is_readable(older) ||
		(older != NULL && !table_is_readable(learned.table)))
		return (LearnedTable){.table = older, .origin = ORIGIN_REPLAYED};
	if (learned.table != NULL || reader->map == NULL)
		return learned;

	if (!source_has_server(history->source) && learned.obstacle.blame == NULL)
		learned.obstacle.reason = files_obstacle(history->source, at);
	learned.origin = ORIGIN_TABLE_MAP;
	learned.keys_lost = true;
	learned.table = table_from_map(
		reader, learned.obstacle.blame ? learned.obstacle.blame
									   : "a change that was not logged");
	return learned;
}

/* Given a table map, it is an error if no definition fits or may be made up. */
LearnedTable
learn_definition(SchemaHistory *history, TableName name, const Position *at,
				 const TableMap *map)
{
	MapReader reader = map_reader(history->source, map);
	LearnedTable learned = history->assume_no_ddl
							   ? assume_current(history, name, &reader)
							   : search_sources(history, name, at, &reader);
	const Obstacle *obstacle = &learned.obstacle;

	if (learned.table == NULL && map != NULL &&
		(!history->numbers_unknown || map->widths_in_doubt))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot tell which columns table %s had at " POSITION_FORMAT,
				   table_name_label(name), POSITION_ARGS(at)),
			obstacle->blame
				? errdetail(
					  "The rows are in the log, but the table's CREATE TABLE no longer is. "
					  "The statement %s cannot be undone: %s.",
					  printable(obstacle->blame), printable(obstacle->reason))
				: errdetail("The cause: %s.", printable(obstacle->reason)),
			errhint("Give the CREATE TABLE of that time in option "
					"\"table_definitions\", or start after the change.  "
					"Or have changes() key the values @1, @2 and so on, by "
					"setting option \"on_unknown_columns\" to \"number\"."));
	return learned;
}

LearnedTable
learn_outline(SchemaHistory *history, TableName name, const Position *at)
{
	PartialTable *partial;
	LogPoint point;

	if (history->assume_no_ddl)
		return (LearnedTable){0};
	point = history_visit(history, at);
	partial = trace_rewind(&history->log, name, &point).partial;
	if (partial == NULL)
		return (LearnedTable){0};
	return (LearnedTable){.table = partial_outline(partial),
						  .origin = ORIGIN_REWOUND,
						  .keys_lost = partial->keys_lost,
						  .is_outline = true};
}

/* Fills the gaps in a definition from the server's current one, rewound. */
const TableDef *
learn_more(SchemaHistory *history, const TableDef *table, const Position *at)
{
	PartialTable *partial;
	LogPoint point;

	if (history->assume_no_ddl)
		return table;
	point = history_visit(history, at);
	partial = trace_rewind(&history->log, table->name, &point).partial;
	return partial != NULL && partial_allows(partial, table)
			   ? partial_complete(partial, table)
			   : table;
}

/* Records a database's default character set.  An empty spec forgets it. */
void
track_database_charset(SchemaHistory *history, const char *database,
					   CharsetSpec charset)
{
	TableName name = {database, ""};
	TrackedDatabase *tracked =
		hash_search(history->databases, &name, HASH_REMOVE, NULL);

	if (tracked != NULL)
		pfree(unconstify(char *, tracked->name.database));
	if (charset.charset == NULL)
		return;
	name.database = MemoryContextStrdup(history->context, database);
	tracked = hash_search(history->databases, &name, HASH_ENTER, NULL);
	strlcpy(tracked->charset, charset.charset, NAMEDATALEN);
	strlcpy(tracked->collation, charset.collation ? charset.collation : "",
			NAMEDATALEN);
}

CharsetSpec
learn_database_charset(SchemaHistory *history, const char *database,
					   const Position *at)
{
	TrackedDatabase *tracked = hash_search(
		history->databases, &(TableName){database, ""}, HASH_FIND, NULL);
	CharsetSpec charset;

	if (tracked != NULL)
		return (CharsetSpec){tracked->charset,
							 tracked->collation[0] ? tracked->collation : NULL};
	if (history->assume_no_ddl)
		charset = current_database_charset(history->source, database);
	else
	{
		LogPoint point = history_visit(history, at);

		charset = trace_database_charset(&history->log, database, &point);
	}
	track_database_charset(history, database, charset);
	return charset;
}

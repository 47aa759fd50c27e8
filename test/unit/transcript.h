/*
 * transcript.h
 *		Events as lines of text, for the unit tests and the fuzz targets.
 */
#ifndef TEST_TRANSCRIPT_H
#define TEST_TRANSCRIPT_H

#include "binlog/payload.h"
#include "binlog/query.h"
#include "binlog/rows.h"
#include "value_text.h"

#define MAX_OPEN_MAPS 8

/* Statements and rows always show; these are the rest. */
#define SHOW_MAPS 0x01
#define SHOW_TRANSACTIONS 0x02
#define SHOW_SESSIONS 0x04
#define SHOW_FILES 0x08
#define SHOW_CASCADES 0x10
#define SHOW_ALL 0x1f

typedef struct Transcript
{
	Output out;
	unsigned show;
	LogFormat format;
	TableMap maps[MAX_OPEN_MAPS];
	int nmaps;
	unsigned types_seen[UINT8_MAX + 1];
} Transcript;

static inline bool transcribe(Transcript *log, const Event *event);

static inline void
transcript_open(Transcript *log, unsigned show)
{
	*log = (Transcript){.show = show};
	output_open(&log->out);
}

static inline void
put_xa_id(Output *out, const XaId *xa)
{
	put_string(out, xa->data, xa->gtrid_length, '\'');
	put(out, ", ");
	put_string(out, xa->data + xa->gtrid_length, xa->bqual_length, '\'');
	put(out, ", %d", xa->format_id);
}

static inline const char *
alter_phase_text(AlterPhase phase)
{
	static const char *const texts[] = {"", " (start)", " (commit)",
										" (rollback)"};

	return texts[phase];
}

static inline bool
transcribe_gtid(Transcript *log, const Event *event)
{
	Output *out = &log->out;
	char text[GTID_TEXT_SIZE];
	GtidEvent parsed;

	if (!gtid_event_parse(event, &parsed, &out->failure))
		return false;
	gtid_print(&parsed.gtid, text);
	if (log->show & SHOW_TRANSACTIONS)
		put(out, "GTID %s%s%s%s\n", parsed.is_anonymous ? "ANONYMOUS" : text,
			parsed.standalone ? " standalone" : "",
			parsed.xa_prepared ? " prepares" : "",
			alter_phase_text(parsed.alter_phase));
	return true;
}

static inline bool
transcribe_xa_prepare(Output *out, const Event *event)
{
	XaId xa;
	bool one_phase;

	if (!xa_prepare_parse(event, &xa, &one_phase, &out->failure))
		return false;
	put(out, one_phase ? "XA COMMIT " : "XA PREPARE ");
	put_xa_id(out, &xa);
	put(out, one_phase ? " ONE PHASE\n" : "\n");
	return true;
}

static inline void
put_session(Output *out, const LoggedStatement *statement)
{
	put(out,
		"SESSION in '%s' at %" PRId64 ", sql_mode %" PRIu64
		", collations %d %d %d %d, zone %s, explicit defaults %d%s\n",
		statement->database, statement->time, statement->sql_mode,
		statement->client_collation, statement->connection_collation,
		statement->server_collation, statement->utf8mb4_collation,
		statement->time_zone ? statement->time_zone : "none",
		statement->explicit_defaults_for_timestamp,
		statement->thread_specific ? ", temporary" : "");
}

static inline bool
put_delimiter(Output *out, const QueryEvent *query)
{
	static const char *const words[] = {[QUERY_BEGIN] = "BEGIN",
										[QUERY_COMMIT] = "COMMIT",
										[QUERY_ROLLBACK] = "ROLLBACK",
										[QUERY_SAVEPOINT] = "SAVEPOINT ",
										[QUERY_ROLLBACK_TO] =
											"ROLLBACK TO SAVEPOINT ",
										[QUERY_XA_START] = "XA START ",
										[QUERY_XA_END] = "XA END ",
										[QUERY_XA_COMMIT] = "XA COMMIT ",
										[QUERY_XA_ROLLBACK] = "XA ROLLBACK "};
	XaId xa;

	put(out, "%s", words[query->kind]);
	if (query->kind < QUERY_XA_START)
		fwrite(query->argument, 1, query->argument_length, out->stream);
	else if (xa_id_parse(query->argument, query->argument_length, &xa,
						 &out->failure))
		put_xa_id(out, &xa);
	else
		return false;
	put(out, "\n");
	return true;
}

static inline bool
transcribe_query(Transcript *log, const Event *event)
{
	Output *out = &log->out;
	QueryEvent query;

	if (!query_parse(event, out->arena, &query, &out->failure))
		return false;
	if (query.kind != QUERY_OTHER)
		return !(log->show & SHOW_TRANSACTIONS) || put_delimiter(out, &query);

	fwrite(query.statement.text, 1, query.statement.length, out->stream);
	put(out, "%s", alter_phase_text(query.alter_phase));
	if (query.statement.error_code != 0)
		put(out, " (error %d)", query.statement.error_code);
	put(out, "\n");
	if (log->show & SHOW_SESSIONS)
		put_session(out, &query.statement);
	return true;
}

static inline const char *
type_name(LoggedType type)
{
	static const char *const names[UINT8_MAX + 1] = {
		[LOGGED_TINYINT] = "TINYINT",
		[LOGGED_SMALLINT] = "SMALLINT",
		[LOGGED_MEDIUMINT] = "MEDIUMINT",
		[LOGGED_INT] = "INT",
		[LOGGED_BIGINT] = "BIGINT",
		[LOGGED_FLOAT] = "FLOAT",
		[LOGGED_DOUBLE] = "DOUBLE",
		[LOGGED_DECIMAL] = "DECIMAL",
		[LOGGED_BIT] = "BIT",
		[LOGGED_YEAR] = "YEAR",
		[LOGGED_DATE] = "DATE",
		[LOGGED_TIME] = "TIME",
		[LOGGED_DATETIME] = "DATETIME",
		[LOGGED_TIMESTAMP] = "TIMESTAMP",
		[LOGGED_OLD_TIME] = "OLD_TIME",
		[LOGGED_OLD_DATETIME] = "OLD_DATETIME",
		[LOGGED_OLD_TIMESTAMP] = "OLD_TIMESTAMP",
		[LOGGED_CHAR] = "CHAR",
		[LOGGED_VARCHAR] = "VARCHAR",
		[LOGGED_BLOB] = "BLOB",
		[LOGGED_ENUM] = "ENUM",
		[LOGGED_SET] = "SET",
		[LOGGED_JSON] = "JSON",
		[LOGGED_GEOMETRY] = "GEOMETRY",
		[LOGGED_VECTOR] = "VECTOR",
		[LOGGED_TYPED_ARRAY] = "ARRAY",
		[LOGGED_NULL] = "NULL"};

	CHECK_THAT(names[type] != NULL, "a table map gave the type %d", type);
	return names[type];
}

static inline void
put_column(Output *out, const LoggedColumn *column)
{
	if (column->name != NULL)
		put(out, "%s ", column->name);
	put(out, "%s", type_name(column->type));
	if (column->type == LOGGED_DECIMAL)
		put(out, "(%u,%d)", column->length, column->scale);
	else if (column->length != 0 || column->scale != 0)
		put(out, "(%u)", column->length + column->scale);

	for (int i = 0; i < column->nlabels; i++)
	{
		put(out, i == 0 ? "(" : ",");
		put_string(out, column->labels[i].text, column->labels[i].length, '\'');
	}
	put(out, "%s%s%s%s%s", column->nlabels > 0 ? ")" : "",
		column->signedness == SIGNEDNESS_SIGNED ? " SIGNED" : "",
		column->signedness == SIGNEDNESS_UNSIGNED ? " UNSIGNED" : "",
		column->compressed ? " COMPRESSED" : "",
		column->nullable ? "" : " NOT NULL");
	if (column->collation != 0)
		put(out, " COLLATE %u", column->collation);
}

static inline void
put_map(Output *out, const TableMap *map)
{
	put(out, "MAP %s.%s (", map->database, map->table);
	for (int i = 0; i < map->ncolumns; i++)
	{
		CHECK(map->has_names == (map->columns[i].name != NULL));
		put(out, i == 0 ? "" : ", ");
		put_column(out, &map->columns[i]);
	}
	for (int i = 0; i < map->nkey_parts; i++)
	{
		CHECK(map->key_parts[i].column < map->ncolumns);
		put(out, "%s%d", i == 0 ? ") KEY (" : ", ", map->key_parts[i].column);
		if (map->key_parts[i].prefix != 0)
			put(out, "(%u)", map->key_parts[i].prefix);
	}
	put(out, ")\n");
}

/* With no definitions at hand, a column named t3 has three digits. */
static inline void
guess_fractions(TableMap *map)
{
	for (int i = 0; map->has_names && i < map->ncolumns; i++)
	{
		const char *digit = strpbrk(map->columns[i].name, "0123456789");

		if (digit != NULL)
			table_map_set_fraction(map, i, *digit - '0');
	}
}

static inline bool
transcribe_map(Transcript *log, const Event *event)
{
	Output *out = &log->out;
	TableMapHead head;
	TableMap map;

	if (!table_map_peek(event, &head, &out->failure) ||
		!table_map_parse(event, &log->format, out->arena, &map, &out->failure))
		return false;
	CHECK_INT(head.table_id, map.table_id);
	CHECK_STR(head.database, map.database);
	CHECK_STR(head.table, map.table);

	if (map.widths_in_doubt)
		guess_fractions(&map);
	if (log->show & SHOW_MAPS)
		put_map(out, &map);
	if (log->nmaps < MAX_OPEN_MAPS)
		log->maps[log->nmaps++] = map;
	return true;
}

static inline bool
put_image(Output *out, const TableMap *map, const Cell *cells)
{
	for (int i = 0; i < map->ncolumns; i++)
	{
		put(out, i == 0 ? "(" : ", ");
		if (!put_cell(out, &map->columns[i], cells[i]))
			return false;
	}
	put(out, ")");
	return true;
}

static inline bool
put_change(Output *out, const RowsEvent *rows, const TableMap *map,
		   const Cell *before, const Cell *after)
{
	if (rows->kind == ROWS_INSERT)
		put(out, "INSERT INTO %s VALUES ", map->table);
	else
	{
		put(out, rows->kind == ROWS_UPDATE ? "UPDATE %s " : "DELETE FROM %s ",
			map->table);
		if (!put_image(out, map, before))
			return false;
		put(out, rows->kind == ROWS_UPDATE ? " TO " : "");
	}
	if (rows->kind != ROWS_DELETE && !put_image(out, map, after))
		return false;
	put(out, rows->foreign_key_checks ? "\n" : " unchecked\n");
	return true;
}

static inline bool
put_rows(Output *out, RowsEvent *rows, const TableMap *map)
{
	Cell *before = arena_alloc(out->arena, map->ncolumns * sizeof(Cell));
	Cell *after = arena_alloc(out->arena, map->ncolumns * sizeof(Cell));
	uint64_t counted;
	bool countable;

	if (!rows_open(rows, map, out->arena, &out->failure))
		return false;
	countable = rows_count(rows, &counted, &out->failure);
	for (; rows_remain(rows); counted--)
	{
		if (!rows_next(rows, before, after, &out->failure))
		{
			CHECK(!countable);
			return false;
		}
		if (!put_change(out, rows, map, before, after))
			return false;
	}
	CHECK(countable && counted == 0);
	return true;
}

static inline bool
transcribe_rows(Transcript *log, const Event *event)
{
	int nmaps = log->nmaps;
	RowsEvent rows;

	if (!rows_parse(event, &rows, &log->out.failure))
		return false;
	if (rows.cascades_logged && (log->show & SHOW_CASCADES))
		put(&log->out, "CASCADES LOGGED\n");
	if (rows.ends_statement)
		log->nmaps = 0;
	for (int i = 0; i < nmaps; i++)
	{
		if (log->maps[i].table_id == rows.table_id)
			return put_rows(&log->out, &rows, &log->maps[i]);
	}
	return rows.is_empty ||
		   fail(&log->out.failure, FAILURE_CORRUPT, "rows have no table map");
}

static inline bool
transcribe_payload(Transcript *log, const Event *event)
{
	PayloadReader *reader = payload_reader_create();
	bool ok = payload_open(reader, event, &log->out.failure);
	bool done = false;
	Event inner;

	while (ok && !done)
		ok = payload_next(reader, &inner, &done, &log->out.failure) &&
			 (done || transcribe(log, &inner));
	payload_reader_free(reader);
	return ok;
}

static inline bool
transcribe_rotate(Transcript *log, const Event *event)
{
	Position next;

	if (!rotate_parse(event, &next, &log->out.failure))
		return false;
	if (log->show & SHOW_FILES)
		put(&log->out, "ROTATE " POSITION_FORMAT "\n", POSITION_ARGS(&next));
	return true;
}

static inline bool
transcribe_incident(Output *out, const Event *event)
{
	Incident incident;

	if (!incident_parse(event, &incident, &out->failure))
		return false;
	put(out, "INCIDENT %d %s\n", incident.number, incident.message);
	return true;
}

/* After a failure, the transcript may end in part of a line. */
static inline bool
transcribe(Transcript *log, const Event *event)
{
	log->types_seen[event->type]++;
	switch (event_class(event))
	{
		case CLASS_FORMAT:
			return format_parse(event, &log->format, &log->out.failure);
		case CLASS_ROTATE:
			return transcribe_rotate(log, event);
		case CLASS_INCIDENT:
			return transcribe_incident(&log->out, event);
		case CLASS_GTID:
			return transcribe_gtid(log, event);
		case CLASS_QUERY:
			return transcribe_query(log, event);
		case CLASS_XID:
			if (log->show & SHOW_TRANSACTIONS)
				put(&log->out, "COMMIT\n");
			return true;
		case CLASS_XA_PREPARE:
			return transcribe_xa_prepare(&log->out, event);
		case CLASS_TABLE_MAP:
			return transcribe_map(log, event);
		case CLASS_ROWS:
			return transcribe_rows(log, event);
		case CLASS_PAYLOAD:
			return transcribe_payload(log, event);
		case CLASS_HEARTBEAT:
		case CLASS_GTID_STATE:
		case CLASS_IGNORABLE:
			return true;
		case CLASS_UNKNOWN:
			break;
	}
	return fail(&log->out.failure, FAILURE_UNSUPPORTED, "unknown event type");
}

#endif

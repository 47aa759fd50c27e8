/*
 * ddl_log.c
 *		A cache of the DDL in one contiguous range of the log.
 *
 * For each server the process keeps one range, which grows at both ends.  So a
 * reader that polls near the end of the log scans only what is new.  After a
 * long scan the range is saved for the other sessions; see ddl_file.c.
 *
 * The contents of a log never change, unless it is reset.  A reset makes files
 * with the same names but later creation times, so each reader checks once that
 * the newest file scanned is still the same (same_log.c).  If that file was
 * scanned in the very second of its creation, the check proves little, and the
 * range is not passed on to another reader.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "codec/definition.h"
#include "history/ddl_file.h"
#include "history/ddl_log.h"
#include "history/step_index.h"
#include "logread/cursor.h"

#define DDL_LOG_MAX_MB 64
#define DDL_LOG_MAX_BYTES ((Size) DDL_LOG_MAX_MB * 1024 * 1024)

/* The longest gap that is scanned only to keep the range contiguous. */
#define MAX_GAP_BYTES (UINT64CONST(64) * 1024 * 1024)

/* A shorter scan costs about as much as saving or loading its result. */
#define MIN_SHARED_BYTES (UINT64CONST(1024) * 1024)

/* A definition that is known to be valid at the end of the range. */
typedef struct VerifiedTable
{
	TableName name;
	uint64 digest;	/* of the definition; 0 once a step has touched the table */
	uint64 changes; /* as in the range; DDL on a parent changes its children */
} VerifiedTable;

struct DdlRange
{
	const char *server;
	MemoryContext context; /* of all below */
	const char *identity;  /* NULL if there is no range */
	ScannedRange scanned;
	StepIndex index;
	HTAB *verified;
	uint64 changes;		  /* counts the steps that were added at the end */
	bool reusable;		  /* see the file header */
	uint64 unsaved_bytes; /* of log that were scanned */
};

/* What one scan has found. */
typedef struct Part
{
	MemoryContext context;
	ScannedRange scanned;
	List *steps;
	uint64 bytes;
} Part;

static List *ranges = NIL;

static DdlRange *
range_for_server(const char *server)
{
	MemoryContext old;
	DdlRange *range;

	foreach_ptr(DdlRange, other, ranges)
		if (strcmp(other->server, server) == 0)
			return other;
	old = MemoryContextSwitchTo(TopMemoryContext);
	range = palloc0(sizeof(DdlRange));
	range->server = pstrdup(server);
	range->context = AllocSetContextCreate(
		TopMemoryContext, "mysql_cdc scanned DDL", ALLOCSET_SMALL_SIZES);
	ranges = lappend(ranges, range);
	MemoryContextSwitchTo(old);
	return range;
}

static Size
bytes_used(const DdlRange *range)
{
	return MemoryContextMemAllocated(range->context, true);
}

static bool
log_is_unchanged(Source *source, const ScannedRange *scanned)
{
	SourceOffset end = {.position = scanned->last_event_end,
						.file_created = scanned->last_file_created,
						.anchor = scanned->anchor};

	return log_match(source_log(source), &end) == LOG_SAME;
}

/* Whether "to" is more than so many bytes after "from", or in a later file. */
static bool
is_far_ahead(const Position *to, const Position *from, uint64 bytes)
{
	return position_compare(to, from) > 0 &&
		   (strcmp(to->file, from->file) != 0 || to->pos - from->pos > bytes);
}

/* Whether a folder has every file from one position to the other. */
static bool
can_scan(DdlLog *log, const Position *from, const Position *to)
{
	RetainedLog retained = retained_log(source_log(log->source));
	int first = retained_file(&retained, from->file);
	int last = retained_file(&retained, to->file);

	while (last > first && !retained.files[last].follows_gap)
		last--;
	pfree(retained.files);
	return first >= 0 && last == first;
}

static bool
range_is_usable(DdlLog *log, const DdlRange *range, const Position *at)
{
	if (range->identity == NULL ||
		strcmp(range->identity, source_info(log->source)->identity) != 0)
		return false;

	/*
	 * Start afresh rather than scan a long gap, or keep much DDL that is behind
	 * us.  Without a server, a fresh range would have to grow back over the
	 * gap.
	 */
	if (is_far_ahead(at, &range->scanned.to, MAX_GAP_BYTES) &&
		!(source_log(log->source)->is_folder &&
		  can_scan(log, &range->scanned.to, at)))
		return false;
	if (position_compare(at, &range->scanned.from) < 0 &&
		source_log(log->source)->is_folder &&
		!can_scan(log, at, &range->scanned.from))
		return false;
	if (bytes_used(range) > DDL_LOG_MAX_BYTES / 2 &&
		binlog_name_compare(at->file, range->scanned.from.file) > 0)
		return false;
	return log->range != NULL ||
		   (range->reusable && log_is_unchanged(log->source, &range->scanned));
}

static void
invalidate_verified(HTAB *verified, const DdlStep *step)
{
	const TableName names[] = {step->name, step->other};
	HASH_SEQ_STATUS status;
	VerifiedTable *entry;

	if (step->name.table == NULL)
	{
		hash_seq_init(&status, verified);
		while ((entry = hash_seq_search(&status)) != NULL)
			if (step_touches(step, entry->name))
				entry->digest = 0;
	}
	for (size_t i = 0; i < lengthof(names) && names[i].table != NULL; i++)
		if ((entry = hash_search(verified, &names[i], HASH_FIND, NULL)))
			entry->digest = 0;
}

/* Appends a statement's steps to the part, copied into its context. */
static void
scan_statement(Source *source, const LoggedDdl *found, Part *part)
{
	const LoggedStatement *logged = &found->statement;
	DdlStatement statement;
	Failure failure;
	bool parsed = logged_ddl_parse(source, logged, &statement, &failure);
	List *steps = logged_ddl_steps(source, found, &statement, parsed);
	Arena arena = context_arena(part->context);
	LoggedDdl *ddl;
	MemoryContext old;

	if (steps == NIL || statement.kind == DDL_TRUNCATE ||
		statement.kind == DDL_REPAIR)
		return;
	old = MemoryContextSwitchTo(part->context);
	ddl = arena_copy(arena, found, sizeof(LoggedDdl));
	ddl->file = pstrdup(found->file);
	ddl->statement.text = arena_copy(arena, logged->text, logged->length);
	ddl->statement.database = pstrdup(logged->database);
	ddl->statement.time_zone = arena_strdup(arena, logged->time_zone);
	foreach_ptr(DdlStep, step, steps)
	{
		step = arena_copy(arena, step, sizeof(DdlStep));
		step->name = table_name_copy(step->name);
		step->other = table_name_copy(step->other);
		step->ddl = ddl;
		part->steps = lappend(part->steps, step);
	}
	MemoryContextSwitchTo(old);
}

/*
 * Scans the part's range, and fills in the rest of it.  Returns false if the
 * steps need more than "room" bytes.  With "record", a reader that has yet to
 * pass that range will not have it sent again.
 */
static bool
scan_part(Source *source, Part *part, Size room, bool record)
{
	ScannedRange *scanned = &part->scanned;
	Cursor *cursor =
		cursor_open(source_log(source), &(Boundary){.position = scanned->from},
					&scanned->to);
	const Boundary *boundary = cursor_boundary(cursor);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc DDL scan", ALLOCSET_DEFAULT_SIZES);
	const CursorEvent *next;
	bool fits = true;

	if (record)
		cursor_record(cursor);
	while (fits && (next = cursor_next(cursor)) != NULL)
	{
		MemoryContext old;

		if (event_class(&next->event->event) == CLASS_FORMAT ||
			scanned->last_event_end.file[0] == '\0')
		{
			scanned->last_event_end = next->event->at;
			scanned->last_file_created = next->event->file_created;
		}
		scanned->last_event_end.pos = next->event->end;
		part->bytes += next->event->event.size;
		if (next->kind != ROLE_STATEMENT)
			continue;
		old = MemoryContextSwitchTo(scratch);
		scan_statement(source,
					   &(LoggedDdl){next->query.statement,
									boundary->position.file,
									boundary->position.pos},
					   part);
		MemoryContextSwitchTo(old);
		MemoryContextReset(scratch);
		fits = MemoryContextMemAllocated(part->context, true) < room;
	}
	scanned->anchor = boundary->anchor;
	cursor_close(cursor);
	MemoryContextDelete(scratch);
	return fits;
}

static Part
part_create(const Position *from, const Position *to)
{
	return (Part){.context = AllocSetContextCreate(CurrentMemoryContext,
												   "mysql_cdc scanned DDL",
												   ALLOCSET_SMALL_SIZES),
				  .scanned = {.from = *from, .to = *to}};
}

/* Adds the part at either end of the range. */
static void
join_part(DdlRange *range, const Part *part, bool forward)
{
	ScannedRange whole = range->scanned;

	if (part->steps == NIL)
		MemoryContextDelete(part->context);
	else
		MemoryContextSetParent(part->context, range->context);
	if (forward)
	{
		step_index_append(&range->index, part->steps);
		range->changes += list_length(part->steps);
		foreach_ptr(DdlStep, step, part->steps)
			invalidate_verified(range->verified, step);
	}
	else
		step_index_prepend(&range->index, part->steps);

	if (part->scanned.last_event_end.file[0] != '\0' &&
		(forward || whole.last_event_end.file[0] == '\0'))
		range->scanned = part->scanned;
	range->scanned.from = forward ? whole.from : part->scanned.from;
	range->scanned.to = forward ? part->scanned.to : whole.to;
	range->unsaved_bytes += part->bytes;
}

static void
save_range(Source *source, DdlRange *range)
{
	List *statements = NIL;

	foreach_ptr(DdlStep, step, range->index.steps)
		if (statements == NIL || llast(statements) != step->ddl)
			statements =
				lappend(statements, unconstify(LoggedDdl *, step->ddl));
	ddl_file_write(source, &range->scanned, statements);
	list_free(statements);
	range->unsaved_bytes = 0;
}

static int64
source_clock(Source *source)
{
	if (!source_has_server(source))
		return timestamptz_to_time_t(GetCurrentTimestamp());
	return pg_strtoint64(
		connection_value(source_connection(source), "SELECT UNIX_TIMESTAMP()"));
}

/*
 * Extends the range to "edge", on either side.  The new part is scanned apart
 * and joined afterward, so an error leaves the range as it was.  Returns false
 * if there is no room for it.
 */
static bool
grow(DdlLog *log, const Position *edge)
{
	DdlRange *range = log->range;
	const ScannedRange *scanned = &range->scanned;
	bool forward = position_compare(edge, &scanned->to) > 0;
	int64 now = source_clock(log->source);
	Size room = DDL_LOG_MAX_BYTES - Min(bytes_used(range), DDL_LOG_MAX_BYTES);
	Part part = forward ? part_create(&scanned->to, edge)
						: part_create(edge, &scanned->from);

	log->scans++;
	if (!scan_part(log->source, &part, room, forward))
	{
		MemoryContextDelete(part.context);
		return false;
	}
	join_part(range, &part, forward);
	if (part.bytes > 0 && position_compare(&scanned->last_event_end,
										   &part.scanned.last_event_end) == 0)
		range->reusable = now > scanned->last_file_created;
	if (range->reusable &&
		range->unsaved_bytes > MIN_SHARED_BYTES + bytes_used(range))
		save_range(log->source, range);
	return true;
}

static void
grow_or_fail(DdlLog *log, const Position *edge)
{
	if (!grow(log, edge))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the log of server \"%s\" has more than %d MB of DDL "
					   "after the position being read",
					   source_name(log->source), DDL_LOG_MAX_MB),
				errhint("Start later, give the definitions in option "
						"\"table_definitions\", or set option "
						"\"assume_no_ddl\" if these tables have not changed."));
}

static void
reset_range(DdlRange *range, const char *identity, const Position *at)
{
	MemoryContext old = MemoryContextSwitchTo(range->context);

	*range = (DdlRange){.server = range->server,
						.context = range->context,
						.scanned = {.from = *at, .to = *at}};
	MemoryContextReset(range->context);
	step_index_init(&range->index);
	range->verified =
		table_hash_create("mysql_cdc verified", sizeof(VerifiedTable));
	range->identity = pstrdup(identity);
	MemoryContextSwitchTo(old);
}

/* Whether a reader at "at" would scan much less with the saved range. */
static bool
saves_a_scan(const ScannedRange *saved, const ScannedRange *own,
			 const Position *at)
{
	if (is_far_ahead(&saved->to, &own->to, MIN_SHARED_BYTES))
		return position_compare(at, &saved->to) < 0;
	return is_far_ahead(&own->from, at, MIN_SHARED_BYTES) &&
		   position_compare(&saved->from, at) <= 0 &&
		   !is_far_ahead(&own->to, &saved->to, MAX_GAP_BYTES);
}

/* Replaces the range by the one that another session has saved, if it helps. */
static void
adopt_saved_range(Source *source, DdlRange *range, const Position *at)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc saved DDL", ALLOCSET_DEFAULT_SIZES);
	MemoryContext old = MemoryContextSwitchTo(scratch);
	ScannedRange saved;
	List *statements;

	/* Half the room stays free for what has been logged since. */
	if (ddl_file_read(source, &saved, NULL) &&
		saves_a_scan(&saved, &range->scanned, at) &&
		ddl_file_read(source, &saved, &statements) &&
		log_is_unchanged(source, &saved))
	{
		Part part = part_create(&saved.from, &saved.to);
		MemoryContext parser = AllocSetContextCreate(
			scratch, "mysql_cdc DDL scan", ALLOCSET_DEFAULT_SIZES);

		MemoryContextSwitchTo(parser);
		foreach_ptr(LoggedDdl, ddl, statements)
		{
			scan_statement(source, ddl, &part);
			MemoryContextReset(parser);
		}
		if (MemoryContextMemAllocated(part.context, true) <
			DDL_LOG_MAX_BYTES / 2)
		{
			part.scanned = saved;
			reset_range(range, source_info(source)->identity, &saved.from);
			join_part(range, &part, true);
			range->reusable = true;
		}
	}
	MemoryContextSwitchTo(old);
	MemoryContextDelete(scratch);
}

/* The number of the step "next", where NULL is the end of the range. */
static int
number_of(const DdlLog *log, const DdlStep *next)
{
	Assert(log->range != NULL);
	return next ? next->number : step_index_end(&log->range->index);
}

/* Extends the range over the group that starts at "at", and no further. */
static void
grow_past(DdlLog *log, const Position *at)
{
	Position edge = source_log_end(log->source, NULL);

	if (position_compare(at, &edge) < 0)
	{
		Cursor *cursor = cursor_open(source_log(log->source),
									 &(Boundary){.position = *at}, &edge);
		const CursorEvent *next;

		do
			next = cursor_next(cursor);
		while (next != NULL && next->end == GROUP_GOES_ON);
		cursor_pass(cursor);
		edge = cursor_finish(cursor).position;
	}
	if (position_compare(&edge, &log->range->scanned.to) > 0)
		grow_or_fail(log, &edge);
}

void
ddl_log_visit(DdlLog *log, const Position *at)
{
	DdlRange *range = range_for_server(source_name(log->source));

	if (!range_is_usable(log, range, at))
		reset_range(range, source_info(log->source)->identity, at);
	if (log->range == NULL)
		adopt_saved_range(log->source, range, at);
	log->range = range;
	if (position_compare(at, &range->scanned.from) < 0)
		grow_or_fail(log, at);
	else if (position_compare(at, &range->scanned.to) < 0)
		return;
	else if (source_has_server(log->source))
		ddl_log_extend(log);
	else
		grow_past(log, at); /* there is no catalog to undo later DDL from */
}

DdlStep *
ddl_log_extend(DdlLog *log)
{
	Position end = source_log_end(log->source, NULL);
	int first_new = number_of(log, NULL);

	if (position_compare(&end, &log->range->scanned.to) > 0)
		grow_or_fail(log, &end);
	return step_index_get(&log->range->index, first_new);
}

/* A hash of the definition that is never 0. */
static uint64
digest_of(const TableDef *table)
{
	const char *json = definition_to_json(table);

	return hash_bytes_extended((const unsigned char *) json, (int) strlen(json),
							   0) |
		   1;
}

void
ddl_log_set_verified(DdlLog *log, const TableDef *table)
{
	DdlRange *range = log->range;
	uint64 digest = digest_of(table);
	VerifiedTable *entry =
		hash_search(range->verified, &table->name, HASH_FIND, NULL);

	if (entry == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(range->context);
		TableName name = table_name_copy(table->name);

		entry = hash_search(range->verified, &name, HASH_ENTER, NULL);
		MemoryContextSwitchTo(old);
	}
	entry->digest = digest;
	entry->changes = range->changes;
}

bool
ddl_log_is_verified(DdlLog *log, const TableDef *table)
{
	VerifiedTable *entry =
		hash_search(log->range->verified, &table->name, HASH_FIND, NULL);

	return entry != NULL && entry->digest == digest_of(table) &&
		   (table->nforeign_keys == 0 || entry->changes == log->range->changes);
}

DdlStep *
ddl_log_next(DdlLog *log, const DdlStep *step)
{
	return step_index_get(&log->range->index, step->number + 1);
}

DdlStep *
ddl_log_first_on(DdlLog *log, TableName name, const DdlStep *first)
{
	return step_index_from(&log->range->index, name, number_of(log, first));
}

DdlStep *
ddl_log_next_on(DdlLog *log, TableName name, const DdlStep *step)
{
	return step_index_from(&log->range->index, name, step->number + 1);
}

DdlStep *
ddl_log_previous_on(DdlLog *log, TableName name, const DdlStep *next)
{
	return step_index_before(&log->range->index, name, number_of(log, next));
}

DdlStep *
ddl_log_seek(DdlLog *log, const Position *at)
{
	return step_index_seek(&log->range->index, at);
}

bool
ddl_log_touches(DdlLog *log, const DdlStep *step, TableName name)
{
	step = ddl_log_first_on(log, name, step);
	while (step != NULL && !step_touches(step, name))
		step = ddl_log_next_on(log, name, step);
	return step != NULL;
}

/*
 * Extends the range to the start of its first file, or else of the one before.
 */
static bool
grow_backward(DdlLog *log)
{
	const Position *from = &log->range->scanned.from;
	RetainedLog retained = retained_log(source_log(log->source));
	int file = retained_file(&retained, from->file);
	Position start;

	if (from->pos <= BINLOG_FIRST_EVENT && file >= 0)
		file = retained.files[file].follows_gap ? -1 : file - 1;
	if (file < 0)
		return false;
	start = retained_file_start(&retained, file);
	pfree(retained.files);
	return grow(log, &start);
}

bool
ddl_log_reaches(const DdlLog *log, const Position *position)
{
	return position != NULL &&
		   position_compare(&log->range->scanned.from, position) <= 0;
}

bool
ddl_log_ends_before(const DdlLog *log, const Position *position)
{
	return position_compare(&log->range->scanned.to, position) < 0;
}

void
ddl_log_reach_back(DdlLog *log, const Position *position)
{
	while (!ddl_log_reaches(log, position) && grow_backward(log))
		;
}

DdlStep *
ddl_log_search_since(DdlLog *log, TableName name, const DdlStep *next,
					 const Position *since)
{
	DdlStep *step;

	while ((step = ddl_log_previous_on(log, name, next)) == NULL)
		if (ddl_log_reaches(log, since) || !grow_backward(log))
			return NULL;
	return since != NULL && step_precedes(step, since) ? NULL : step;
}

DdlStep *
ddl_log_search_previous(DdlLog *log, TableName name, const DdlStep *next)
{
	return ddl_log_search_since(log, name, next, NULL);
}

/* Makes the range reach back to the start of the file before this one. */
static void
reach_previous_file(DdlLog *log, const char *file)
{
	const Position *from = &log->range->scanned.from;

	while (binlog_name_compare(from->file, file) >= 0)
		if (!grow_backward(log))
			return;
	if (from->pos > BINLOG_FIRST_EVENT)
		grow_backward(log);
}

/*
 * The server flags a statement on a temporary table as thread-specific, but
 * also all later ones in the same stored procedure.  So require that the log
 * also has a CREATE TEMPORARY TABLE for the name.
 */
bool
ddl_log_is_temporary(DdlLog *log, const DdlStep *step)
{
	Position after = {.pos = step->ddl->pos + 1};
	TableName name = step->name;
	const DdlStep *older;

	if (!step->ddl->statement.thread_specific || name.table == NULL ||
		(step->kind != DDL_STEP_ALTER && step->kind != DDL_STEP_RENAME &&
		 step->kind != DDL_STEP_TRUNCATE && step->kind != DDL_STEP_OPAQUE))
		return false;

	strlcpy(after.file, step->ddl->file, sizeof(after.file));
	reach_previous_file(log, after.file);
	older = ddl_log_seek(log, &after);
	while ((older = ddl_log_previous_on(log, name, older)) != NULL)
	{
		if (older->kind == DDL_STEP_CREATE_TEMPORARY &&
			table_name_equal(older->name, name))
			return true;
		if (older->kind == DDL_STEP_RENAME &&
			older->ddl->statement.thread_specific &&
			table_name_equal(older->other, name))
			name = older->name;
	}
	return false;
}

/*
 * xa_commits.c
 *		Whether the XA transactions in MariaDB's log are visible yet.
 *
 * MariaDB moves the position of consistent snapshots past an XA COMMIT when it
 * logs it, but commits the rows only afterwards.  A snapshot begun in between
 * claims a transaction that it does not show.
 *
 * XA RECOVER lists a transaction from its PREPARE until its rows are committed.
 * So all XA commits before a position are visible once each transaction that
 * was listed then has left the list.  One that stays may just be waiting for
 * its coordinator, perhaps for weeks.  Only the log can tell: it is harmless
 * unless its XA COMMIT is there.
 */
#include "postgres.h"

#include "nodes/pg_list.h"

#include "logread/cursor.h"
#include "snapshot/xa_commits.h"

/*
 * How many milliseconds to wait before reading the log.  The first read can be
 * two files long, and later ones go on from where the last proof ended.
 */
#define FIRST_WAIT_ATTEMPTS 500
#define WAIT_ATTEMPTS 10

static XaId *
find_xa(List *ids, const XaId *xa)
{
	ListCell *cell;

	foreach(cell, ids)
		if (memcmp(lfirst(cell), xa, sizeof(XaId)) == 0)
			return lfirst(cell);
	return NULL;
}

/* The transactions that are prepared now; unless NIL, only those of "among". */
static List *
list_prepared(Source *source, List *among)
{
	Connection *connection = source_connection(source);
	List *prepared = NIL;
	const Cell *row;

	connection_query(connection, "XA RECOVER");
	while ((row = connection_fetch(connection, 4)) != NULL)
	{
		XaId xa = {.format_id = (int32) cell_to_uint64(&row[0]),
				   .gtrid_length = (uint16) cell_to_uint64(&row[1]),
				   .bqual_length = (uint16) cell_to_uint64(&row[2])};
		XaId *entry;

		if (row[3].state == CELL_VALUE)
			memcpy(xa.data, row[3].data, Min(row[3].length, sizeof(xa.data)));
		entry = among == NIL ? memcpy(palloc(sizeof(xa)), &xa, sizeof(xa))
							 : find_xa(among, &xa);
		if (entry != NULL)
			prepared = lappend(prepared, entry);
	}
	list_free(among);
	return prepared;
}

/*
 * Whether one of the transactions, or with NIL any at all, commits in that part
 * of the log.  An id can be used again only once its commit is complete, so a
 * commit does not count if a PREPARE of the same id follows.
 */
static bool
find_commit(Source *source, List *ids, const Position *from,
			const Position *until)
{
	Cursor *cursor =
		cursor_open(source_log(source), &(Boundary){.position = *from}, until);
	List *committed = NIL;
	bool any = false;
	const CursorEvent *current;

	while (!any && (current = cursor_next(cursor)) != NULL)
	{
		XaId *xa;

		if (current->end != GROUP_XA_COMMIT && current->end != GROUP_XA_PREPARE)
			continue;
		xa = find_xa(ids, &cursor_group(cursor)->xa);
		if (current->end == GROUP_XA_PREPARE)
			committed = list_delete_ptr(committed, xa);
		else if (xa != NULL)
			committed = lappend(committed, xa);
		else
			any = ids == NIL;
	}
	cursor_close(cursor);
	return any || committed != NIL;
}

/*
 * Where an unfinished commit can lie at the earliest.  We assume that no commit
 * takes as long as the server needs to fill a whole file.
 */
static Position
search_start(Source *source, const Position *until)
{
	const Position *proven = source_visible_until(source);
	RetainedLog log = retained_log(source_log(source));
	Position start =
		retained_file_start(&log, Max(retained_file(&log, until->file) - 1, 0));

	return proven->file[0] != '\0' && position_compare(proven, &start) > 0
			   ? *proven
			   : start;
}

bool
xa_commits_are_visible(Source *source, const Position *until)
{
	Position *proven = source_visible_until(source);
	int attempts =
		proven->file[0] == '\0' ? FIRST_WAIT_ATTEMPTS : WAIT_ATTEMPTS;
	List *prepared = list_prepared(source, NIL);

	while (prepared != NIL && attempts-- > 0)
	{
		pg_usleep(1000);
		prepared = list_prepared(source, prepared);
	}
	if (prepared != NIL)
	{
		Position from = search_start(source, until);

		if (find_commit(source, prepared, &from, until))
			return false;
	}
	*proven = *until;
	return true;
}

bool
xa_commit_is_between(Source *source, const Position *from,
					 const Position *until)
{
	return find_commit(source, NIL, from, until);
}

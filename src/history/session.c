/*
 * session.c
 *		Makes up for the state of a session that the log does not record.
 *
 * The text of a statement does not always tell what it did:
 *
 * - A table's engine can come from default_storage_engine, or be substituted
 *   for a missing one.  The engine decides whether foreign keys exist.
 * - MariaDB's old_mode decides whether "utf8" is utf8mb3 or utf8mb4.
 * - MariaDB logs RENAME TABLE of a temporary table like any other.
 *
 * The server's catalog shows the result.  Usually it agrees at once with the
 * obvious reading.  Otherwise the later DDL is scanned, to tell a wrong reading
 * from a later change.
 */
#include "postgres.h"

#include "history/internal.h"

/* Whether the definition that the statement makes depends on the session. */
static bool
depends_on_session(const DdlStatement *statement)
{
	if (statement->has_ambiguous_charset)
		return true;
	if (find_clause(statement, CLAUSE_ENGINE) == NULL)
		return statement->kind == DDL_CREATE_TABLE;
	return !(statement->context.sql_mode & SQL_MODE_NO_ENGINE_SUBSTITUTION);
}

/* Whether the catalog disproves "table", our reading of the statement. */
bool
session_disproves(SchemaHistory *history, const DdlStatement *statement,
				  const TableDef *table, const Position *at)
{
	PartialTable *partial;
	TableDef *current;
	LogPoint point;

	if (!depends_on_session(statement) || history->assume_no_ddl ||
		!source_has_server(history->source))
		return false;

	/* A later ALTER TABLE ... ENGINE would not bring foreign keys back. */
	current = current_definition_quick(history->source, table->name);
	if (current != NULL && current->nforeign_keys == table->nforeign_keys &&
		partial_agrees(partial_create(current_arena(), current, false), table))
		return false;

	point = history_visit(history, at);
	partial = trace_rewind(&history->log, table->name, &point).partial;
	return partial != NULL && !partial_agrees(partial, table);
}

/* The scanned step that follows the reader's own copy of a step. */
static const DdlStep *
scanned_step_after(DdlLog *log, const DdlStep *step, const Position *at)
{
	const DdlStep *scanned = ddl_log_seek(log, at);

	while (scanned != NULL && (scanned->kind != step->kind ||
							   !table_name_equal(scanned->name, step->name) ||
							   !table_name_equal(scanned->other, step->other)))
		scanned = ddl_log_next(log, scanned);
	return scanned ? ddl_log_next(log, scanned) : NULL;
}

/*
 * Whether a step of RENAME TABLE was on a temporary table that hid a base
 * table. Then the base table is still there afterward, and the new name has not
 * become a base table by this step.
 */
bool
session_renamed_temporary(SchemaHistory *history, const DdlStep *step,
						  const Position *at)
{
	Source *source = history->source;
	DdlLog *log = &history->log;
	const DdlStep *next;
	bool old_exists;
	bool new_exists;
	bool new_was_taken;

	if (!source_info(source)->is_mariadb || step->kind != DDL_STEP_RENAME ||
		history->assume_no_ddl || !source_has_server(source))
		return false;
	old_exists = current_is_base_table(source, step->name);
	new_exists = current_is_base_table(source, step->other);
	new_was_taken = history_tracked(history, step->other, at) != NULL;
	if (new_exists && !(old_exists && new_was_taken))
		return false;

	ddl_log_visit(log, at);
	ddl_log_extend(log);
	next = scanned_step_after(log, step, at);
	return trace_table_existed(log, step->name, next, old_exists) &&
		   (new_was_taken ||
			!trace_table_existed(log, step->other, next, new_exists));
}

/*
 * rewind.c
 *		Works out a definition from the server's current one, by undoing DDL.
 *
 * The catalog is read between two scans to the end of the log.  If the second
 * scan finds DDL on the table, the catalog is read again.  Otherwise the
 * definition is valid at the end of the scanned range, and the steps from there
 * back can be undone.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "history/trace.h"

#define MAX_CATALOG_READS 100

static bool
undo_step(Source *source, PartialTable *partial, const DdlStep *step,
		  Obstacle *obstacle)
{
	DdlStatement statement;
	Failure failure;
	char *blame;

	if (step->kind == DDL_STEP_RENAME)
	{
		partial->table.name = table_name_copy(step->name);
		return true;
	}
	blame = logged_ddl_label(source, step->ddl);
	if (step_parse(source, step, &statement, &failure) &&
		partial_undo(partial, &statement, blame, &failure))
		return true;
	*obstacle = (Obstacle){blame, pstrdup(failure.message), false};
	return false;
}

/* The last step before "next" that is on the table or a parent, or NULL. */
static const DdlStep *
previous_in_family(DdlLog *log, const TableDef *table, const DdlStep *next)
{
	const DdlStep *last = ddl_log_previous_on(log, table->name, next);

	for (int i = 0; i < table->nforeign_keys; i++)
	{
		const DdlStep *step =
			ddl_log_previous_on(log, table->foreign_keys[i].parent, next);

		if (last == NULL || (step != NULL && step->number > last->number))
			last = step;
	}
	return last;
}

/* Takes a table from the point before "from" back to the point before "to". */
static bool
undo_steps(DdlLog *log, PartialTable *partial, const LaterDdl *later,
		   const DdlStep *from, const DdlStep *to, Obstacle *obstacle)
{
	const DdlStep *step = from;

	while (to != NULL &&
		   (step = previous_in_family(log, &partial->table, step)) != NULL &&
		   step->number >= to->number)
	{
		ForeignKeyDef *keys;

		if (step_touches(step, partial->table.name) &&
			list_member_ptr(later->steps, step) &&
			!undo_step(log->source, partial, step, obstacle))
			return false;
		keys = step_apply_to_child(log->source, step, &partial->table, true);
		if (keys != NULL && !ddl_log_is_temporary(log, step))
			partial->table.foreign_keys = partial->foreign_keys = keys;
	}
	return true;
}

/* Explains why the table is not in the catalog any more. */
static Obstacle
obstacle_at_end(Source *source, const LaterDdl *later)
{
	Obstacle obstacle = {.absent = later->existence == DID_NOT_EXIST};
	DdlStatement statement;
	Failure failure;

	if (later->end == NULL || step_makes_name(later->end, later->name))
	{
		obstacle.reason = "the table has since gone with no trace in the log, "
						  "or the account cannot see it";
		return obstacle;
	}
	obstacle.blame = logged_ddl_label(source, later->end->ddl);
	if (later->end->kind != DDL_STEP_OPAQUE)
		obstacle.reason = "it removed the table";
	else if (step_parse(source, later->end, &statement, &failure))
		obstacle.reason = "it failed part-way";
	else
		obstacle.reason =
			psprintf("it is not understood (%s)", failure.message);
	return obstacle;
}

/*
 * Rewinds a dropped table from a copy that CREATE TABLE ... LIKE made of it, as
 * gh-ost does.  Such a copy lacks the foreign keys.
 */
static PartialTable *
rewind_by_copy(DdlLog *log, const LaterDdl *later, const LogPoint *point)
{
	foreach_ptr(DdlStep, copy, later->copies)
	{
		LogPoint after = {.at.pos = copy->ddl->pos + 1};
		PartialTable *partial;
		Obstacle ignored;

		strlcpy(after.at.file, copy->ddl->file, sizeof(after.at.file));
		partial = trace_rewind(log, copy->name, &after).partial;
		if (partial == NULL)
			continue;
		partial->table.name = table_name_copy(copy->other);
		partial->table.nforeign_keys = 0;
		partial->keys_lost = partial->foreign_keys_lost = true;
		if (undo_steps(log, partial, later, copy, step_after(log, point),
					   &ignored))
			return partial;
	}
	return NULL;
}

/* Whether DDL from that step on may have changed a parent's name or columns. */
static bool
touches_parent(DdlLog *log, const DdlStep *step, const TableDef *table)
{
	for (int i = 0; table != NULL && i < table->nforeign_keys; i++)
	{
		if (ddl_log_touches(log, step, table->foreign_keys[i].parent))
			return true;
	}
	return false;
}

/*
 * Returns the table's definition at the end of the scanned range, or NULL if it
 * does not survive until there.  Sets *later to the DDL on the way.
 */
static TableDef *
read_current(DdlLog *log, TableName name, const LogPoint *point,
			 LaterDdl *later)
{
	for (int attempt = 0; attempt < MAX_CATALOG_READS; attempt++)
	{
		TableDef *current;
		DdlStep *meanwhile;

		*later = trace_later_ddl(log, name, step_after(log, point));
		if (later->end != NULL)
			return NULL;
		current = current_definition_if_readable(log->source, later->name);
		if (current != NULL && ddl_log_is_verified(log, current))
			return current;
		meanwhile = ddl_log_extend(log);
		if (ddl_log_touches(log, meanwhile, later->name) ||
			touches_parent(log, meanwhile, current))
			continue;
		if (current != NULL)
			ddl_log_set_verified(log, current);
		return current;
	}
	ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("DDL on server \"%s\" overtook each of %d readings of "
				   "its catalog",
				   source_name(log->source), MAX_CATALOG_READS),
			errhint("Try again when the tables have stopped changing."));
}

/* Reads the definitions of these TableNames, and verifies all in one scan. */
void
trace_in_bulk(DdlLog *log, List *names)
{
	List *tables = NIL;
	DdlStep *meanwhile;

	foreach_ptr(TableName, name, names)
		tables = lappend(tables, current_definition_quick(log->source, *name));
	meanwhile = ddl_log_extend(log);
	foreach_ptr(TableDef, table, tables)
		if (table != NULL && !ddl_log_touches(log, meanwhile, table->name) &&
			!touches_parent(log, meanwhile, table))
			ddl_log_set_verified(log, table);
}

/* Without a server, a schema file that is later than the point can serve. */
static Rewound
rewind_schema_file(DdlLog *log, TableName name, const LogPoint *point)
{
	const SchemaFile *file = schema_file_of(log->source);
	Rewound result = {.obstacle.reason = "there is no server to ask"};
	const DdlStep *stop;
	LaterDdl later;

	if (file == NULL || schema_file_before(log, step_after(log, point)))
		return result;
	ddl_log_extend(log);
	if (ddl_log_ends_before(log, &file->at))
		return result;
	stop = ddl_log_seek(log, &file->at);
	later = trace_ddl_between(log, name, step_after(log, point), stop);
	if (later.end != NULL)
		result.obstacle = obstacle_at_end(log->source, &later);
	else if (schema_script_statement(file->script, later.name) != NULL)
	{
		PartialTable *partial = partial_create(
			current_arena(), schema_file_definition(file, later.name),
			source_info(log->source)->is_mariadb);

		if (undo_steps(log, partial, &later, stop, step_after(log, point),
					   &result.obstacle))
			result.partial = partial;
	}
	return result;
}

Rewound
trace_rewind(DdlLog *log, TableName name, const LogPoint *point)
{
	Rewound result = {0};
	LaterDdl later;
	TableDef *current;

	check_stack_depth();
	if (!source_has_server(log->source))
		return rewind_schema_file(log, name, point);
	current = read_current(log, name, point, &later);
	if (current == NULL)
		result.obstacle = obstacle_at_end(log->source, &later);
	else
	{
		result.unchanged = later.steps == NIL;
		result.partial = partial_create(current_arena(), current,
										source_info(log->source)->is_mariadb);
		if (undo_steps(log, result.partial, &later, NULL,
					   step_after(log, point), &result.obstacle))
			return result;
	}

	/* If no DDL touched it, a table that is missing now was missing then. */
	result.obstacle.absent |= later.end == NULL && later.steps == NIL;
	result.partial = rewind_by_copy(log, &later, point);
	return result;
}

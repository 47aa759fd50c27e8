/*
 * step.c
 *		Splits a logged statement into what it does to each name.
 *
 * Steps are all that the history keeps of a statement besides its text, which
 * is parsed again when a step turns out to concern a table of interest.
 */
#include "postgres.h"

#include "history/step.h"

static List *
add_step(List *steps, const LoggedDdl *ddl, DdlStepKind kind, bool conditional,
		 TableName name, TableName other)
{
	DdlStep *step = palloc(sizeof(DdlStep));

	*step = (DdlStep){.kind = kind,
					  .conditional = conditional,
					  .name = name,
					  .other = other,
					  .ddl = ddl};
	return lappend(steps, step);
}

static const TableName no_name = {NULL, NULL};

/* If it did nothing, MariaDB does not log it, and MySQL 8 gives it no XID. */
static bool
creation_in_doubt(Source *source, const LoggedDdl *ddl,
				  const DdlStatement *statement)
{
	return statement->conditional && !source_info(source)->is_mariadb &&
		   !ddl->statement.has_xid;
}

static List *
create_steps(Source *source, const LoggedDdl *ddl,
			 const DdlStatement *statement, bool parsed)
{
	TableName name = statement->tables[0];
	bool conditional = creation_in_doubt(source, ddl, statement);
	List *steps = NIL;

	if (statement->temporary)
		return add_step(NIL, ddl, DDL_STEP_CREATE_TEMPORARY, false, name,
						no_name);
	if (statement->or_replace)
		steps = add_step(steps, ddl, DDL_STEP_DROP, true, name, no_name);
	if (parsed && statement->kind == DDL_CREATE_TABLE)
		return add_step(steps, ddl, DDL_STEP_CREATE, conditional, name,
						no_name);

	/* With that flag the model may be a temporary table. */
	if (parsed && statement->kind == DDL_CREATE_LIKE &&
		!ddl->statement.thread_specific)
		return add_step(steps, ddl, DDL_STEP_CREATE_LIKE, conditional, name,
						statement->tables[1]);
	return add_step(steps, ddl, DDL_STEP_CREATE_UNSEEN, conditional, name,
					no_name);
}

static List *
alter_steps(const LoggedDdl *ddl, const DdlStatement *statement, bool parsed)
{
	TableName name = statement->tables[0];
	bool conditional = statement->conditional;
	List *steps = NIL;

	if (statement->new_name.table != NULL &&
		!table_name_equal(name, statement->new_name))
	{
		steps = add_step(steps, ddl, DDL_STEP_RENAME, conditional, name,
						 statement->new_name);
		name = statement->new_name;
	}
	if (!parsed || statement->nclauses > 0 || steps == NIL)
		steps = add_step(steps, ddl, parsed ? DDL_STEP_ALTER : DDL_STEP_OPAQUE,
						 conditional, name, no_name);
	if (statement->ntables < 2)
		return steps;

	if (parsed && statement->partner == PARTNER_CREATED)
		return add_step(steps, ddl, DDL_STEP_CREATE_LIKE, false,
						statement->tables[1], name);
	if (parsed && statement->partner == PARTNER_DROPPED)
		return add_step(steps, ddl, DDL_STEP_DROP, false, statement->tables[1],
						no_name);
	return add_step(steps, ddl, parsed ? DDL_STEP_ALTER : DDL_STEP_OPAQUE,
					false, statement->tables[1], no_name);
}

/* A statement that failed part-way did its work on some of these. */
static List *
list_steps(const LoggedDdl *ddl, const DdlStatement *statement)
{
	const TableName *tables = statement->tables;
	bool failed = ddl->statement.error_code != 0;
	List *steps = NIL;

	for (int i = 0; i < statement->ntables; i++)
	{
		if (failed)
			steps =
				add_step(steps, ddl, DDL_STEP_OPAQUE, true, tables[i], no_name);
		else if (statement->kind == DDL_DROP_TABLES)
			steps = add_step(steps, ddl, DDL_STEP_DROP, statement->conditional,
							 tables[i], no_name);
		else if (statement->kind == DDL_TRUNCATE)
			steps = add_step(steps, ddl, DDL_STEP_TRUNCATE, false, tables[i],
							 no_name);
		else if (i % 2 == 1)
			steps = add_step(steps, ddl, DDL_STEP_RENAME,
							 statement->conditional, tables[i - 1], tables[i]);
	}
	return steps;
}

static List *
database_steps(const LoggedDdl *ddl, const DdlStatement *statement)
{
	TableName name = {statement->database, NULL};
	List *steps = NIL;

	if (statement->kind == DDL_ALTER_DATABASE)
		return add_step(NIL, ddl, DDL_STEP_ALTER_DATABASE, false, name,
						no_name);
	if (statement->kind == DDL_DROP_DATABASE || statement->or_replace)
		steps = add_step(steps, ddl, DDL_STEP_DROP_DATABASE,
						 statement->conditional || statement->or_replace, name,
						 no_name);
	if (statement->kind == DDL_CREATE_DATABASE)
		steps = add_step(steps, ddl, DDL_STEP_CREATE_DATABASE,
						 statement->conditional && !ddl->statement.has_xid,
						 name, no_name);
	return steps;
}

List *
logged_ddl_steps(Source *source, const LoggedDdl *ddl,
				 const DdlStatement *statement, bool parsed)
{
	bool whole = parsed && ddl->statement.error_code == 0;

	switch (statement->kind)
	{
		case DDL_NONE:
		case DDL_WRITE:
			return NIL;
		case DDL_CREATE_TABLE:
		case DDL_CREATE_LIKE:
		case DDL_CREATE_SELECT:
		case DDL_CREATE_SEQUENCE:
			if (statement->ntables > 0)
				return create_steps(source, ddl, statement, whole);
			break;
		case DDL_ALTER_TABLE:
			if (statement->ntables > 0)
				return alter_steps(ddl, statement, whole);
			break;
		case DDL_RENAME_TABLES:
		case DDL_DROP_TABLES:
		case DDL_TRUNCATE:
			if (statement->temporary)
				return NIL;
			if (parsed)
				return list_steps(ddl, statement);
			break;
		case DDL_CREATE_DATABASE:
		case DDL_ALTER_DATABASE:
		case DDL_DROP_DATABASE:
			if (statement->database != NULL)
				return database_steps(ddl, statement);
			break;
	}
	return add_step(NIL, ddl, DDL_STEP_OPAQUE, true, no_name, no_name);
}

bool
step_parse(Source *source, const DdlStep *step, DdlStatement *statement,
		   Failure *failure)
{
	static const AlterClause exchange = {
		.kind = CLAUSE_REPLACE_ROWS,
		.name = "it traded its rows with a partition"};

	if (!logged_ddl_parse(source, &step->ddl->statement, statement, failure))
		return false;
	if (step->kind == DDL_STEP_ALTER && statement->ntables > 1 &&
		table_name_equal(step->name, statement->tables[1]))
	{
		statement->nclauses = 1;
		statement->clauses = &exchange;
	}
	return true;
}

bool
step_touches(const DdlStep *step, TableName name)
{
	switch (step->kind)
	{
		case DDL_STEP_CREATE_TEMPORARY:
		case DDL_STEP_TRUNCATE:
		case DDL_STEP_ALTER_DATABASE:
			return false;
		case DDL_STEP_CREATE_DATABASE:
			return !step->conditional &&
				   strcmp(step->name.database, name.database) == 0;
		case DDL_STEP_DROP_DATABASE:
			return strcmp(step->name.database, name.database) == 0;
		case DDL_STEP_RENAME:
			return table_name_equal(step->name, name) ||
				   table_name_equal(step->other, name);
		default:
			return step->name.table == NULL ||
				   table_name_equal(step->name, name);
	}
}

bool
step_makes_name(const DdlStep *step, TableName name)
{
	if (step->kind == DDL_STEP_RENAME)
		return !table_name_equal(step->name, name);
	return step_creates_table(step) || step->kind == DDL_STEP_CREATE_DATABASE;
}

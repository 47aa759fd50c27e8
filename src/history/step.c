/*
 * step.c
 *		Splits a logged statement into what it does to each name.
 *
 * Steps are all that the history keeps of a statement besides its text, which
 * is parsed again when a step turns out to concern a table of interest.
 */
#include "postgres.h"

#include "history/step.h"

/* A statement while it is being split. */
typedef struct Splitter
{
	const LoggedDdl *ddl;
	const DdlStatement *statement;
	bool complete; /* it was parsed whole, and did not fail on the server */
	List *steps;
} Splitter;

static DdlStep *
add_step(Splitter *splitter, DdlStepKind kind, TableName name, bool conditional)
{
	DdlStep *step = palloc(sizeof(DdlStep));

	*step = (DdlStep){.kind = kind,
					  .conditional = conditional,
					  .name = name,
					  .ddl = splitter->ddl};
	splitter->steps = lappend(splitter->steps, step);
	return step;
}

static void
split_create(Splitter *splitter, bool is_mariadb)
{
	const DdlStatement *statement = splitter->statement;
	const LoggedStatement *logged = &splitter->ddl->statement;
	TableName name = statement->tables[0];

	/*
	 * If CREATE TABLE IF NOT EXISTS did nothing, MariaDB does not log it, and
	 * MySQL 8 logs it without an XID.
	 */
	bool conditional =
		statement->conditional && !is_mariadb && !logged->has_xid;

	if (statement->or_replace && !statement->temporary)
		add_step(splitter, DDL_STEP_DROP, name, true);
	if (statement->temporary)
		add_step(splitter, DDL_STEP_CREATE_TEMPORARY, name, false);
	else if (splitter->complete && statement->kind == DDL_CREATE_TABLE)
		add_step(splitter, DDL_STEP_CREATE, name, conditional);
	/* The model of a thread-specific statement may be a temporary table. */
	else if (splitter->complete && statement->kind == DDL_CREATE_LIKE &&
			 !logged->thread_specific)
		add_step(splitter, DDL_STEP_CREATE_LIKE, name, conditional)->other =
			statement->tables[1];
	else
		add_step(splitter, DDL_STEP_CREATE_UNSEEN, name, conditional);
}

static void
split_alter(Splitter *splitter)
{
	const DdlStatement *statement = splitter->statement;
	bool complete = splitter->complete;
	DdlStepKind kind = complete ? DDL_STEP_ALTER : DDL_STEP_OPAQUE;
	TableName name = statement->tables[0];

	if (statement->new_name.table != NULL &&
		!table_name_equal(name, statement->new_name))
	{
		add_step(splitter, DDL_STEP_RENAME, name, statement->conditional)
			->other = statement->new_name;
		name = statement->new_name;
	}
	if (!complete || statement->nclauses > 0 || splitter->steps == NIL)
		add_step(splitter, kind, name, statement->conditional);
	if (statement->ntables < 2)
		return;

	/* The second table traded rows with a partition. */
	if (complete && statement->partner == PARTNER_CREATED)
		add_step(splitter, DDL_STEP_CREATE_LIKE, statement->tables[1], false)
			->other = name;
	else if (complete && statement->partner == PARTNER_DROPPED)
		add_step(splitter, DDL_STEP_DROP, statement->tables[1], false);
	else
		add_step(splitter, kind, statement->tables[1], false);
}

/* For statements on a list of tables.  One that failed may have done a part. */
static void
split_table_list(Splitter *splitter)
{
	const DdlStatement *statement = splitter->statement;
	const TableName *tables = statement->tables;
	bool conditional = statement->conditional;

	for (int i = 0; i < statement->ntables; i++)
	{
		if (statement->kind == DDL_REPAIR)
			add_step(splitter, DDL_STEP_REPAIR, tables[i], false);
		else if (!splitter->complete)
			add_step(splitter, DDL_STEP_OPAQUE, tables[i], true);
		else if (statement->kind == DDL_DROP_TABLES)
			add_step(splitter, DDL_STEP_DROP, tables[i], conditional);
		else if (statement->kind == DDL_TRUNCATE)
			add_step(splitter, DDL_STEP_TRUNCATE, tables[i], false);
		else if (i % 2 == 1)
			add_step(splitter, DDL_STEP_RENAME, tables[i - 1], conditional)
				->other = tables[i];
	}
}

static void
split_database(Splitter *splitter)
{
	const DdlStatement *statement = splitter->statement;
	TableName name = {statement->database, NULL};

	if (statement->kind == DDL_ALTER_DATABASE)
		add_step(splitter, DDL_STEP_ALTER_DATABASE, name, false);
	if (statement->kind == DDL_DROP_DATABASE || statement->or_replace)
		add_step(splitter, DDL_STEP_DROP_DATABASE, name,
				 statement->conditional || statement->or_replace);
	if (statement->kind == DDL_CREATE_DATABASE)
		add_step(splitter, DDL_STEP_CREATE_DATABASE, name,
				 statement->conditional && !splitter->ddl->statement.has_xid);
}

List *
logged_ddl_steps(Source *source, const LoggedDdl *ddl,
				 const DdlStatement *statement, bool parsed)
{
	Splitter splitter = {ddl, statement,
						 parsed && ddl->statement.error_code == 0, NIL};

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
				split_create(&splitter, source_info(source)->is_mariadb);
			break;
		case DDL_ALTER_TABLE:
			if (statement->ntables > 0)
				split_alter(&splitter);
			break;
		case DDL_RENAME_TABLES:
		case DDL_DROP_TABLES:
		case DDL_TRUNCATE:
		case DDL_REPAIR:
			if (statement->temporary)
				return NIL;
			if (parsed)
				split_table_list(&splitter);
			break;
		case DDL_CREATE_DATABASE:
		case DDL_ALTER_DATABASE:
		case DDL_DROP_DATABASE:
			if (statement->database != NULL)
				split_database(&splitter);
			break;
	}
	if (splitter.steps == NIL)
		add_step(&splitter, DDL_STEP_OPAQUE, (TableName){NULL, NULL}, true);
	return splitter.steps;
}

bool
step_precedes(const DdlStep *step, const Position *at)
{
	int order = binlog_name_compare(step->ddl->file, at->file);

	return order < 0 || (order == 0 && step->ddl->pos < at->pos);
}

bool
step_touches(const DdlStep *step, TableName name)
{
	switch (step->kind)
	{
		case DDL_STEP_CREATE_TEMPORARY:
		case DDL_STEP_TRUNCATE:
		case DDL_STEP_REPAIR:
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
	Assert(step_touches(step, name));
	if (step->kind == DDL_STEP_RENAME)
		return !table_name_equal(step->name, name);
	return step_creates_table(step) || step->kind == DDL_STEP_CREATE_DATABASE;
}

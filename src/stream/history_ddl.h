/*
 * history_ddl.h
 *		Logged statements, parsed and split into what they do to each name.
 *
 * Results are in the current memory context.
 */
#ifndef STREAM_HISTORY_DDL_H
#define STREAM_HISTORY_DDL_H

#include "lib/ilist.h"
#include "nodes/pg_list.h"

#include "base/statement.h"
#include "client/source.h"
#include "schema/alter.h"
#include "schema/fit.h"

typedef struct LoggedDdl
{
	LoggedStatement statement;

	/* Where its transaction starts. */
	const char *file;
	uint64 pos;
} LoggedDdl;

typedef enum DdlStepKind
{
	DDL_STEP_CREATE,
	DDL_STEP_CREATE_LIKE,	/* "other" is the model */
	DDL_STEP_CREATE_UNSEEN, /* the statement does not give the columns */
	DDL_STEP_CREATE_TEMPORARY,
	DDL_STEP_ALTER,
	DDL_STEP_RENAME, /* "other" is the new name */
	DDL_STEP_TRUNCATE,
	DDL_STEP_DROP,

	/* Not understood.  Without a name it may have been on any table. */
	DDL_STEP_OPAQUE,

	/* These have a database and no table for a name. */
	DDL_STEP_CREATE_DATABASE,
	DDL_STEP_ALTER_DATABASE,
	DDL_STEP_DROP_DATABASE
} DdlStepKind;

/*
 * A statement is a sequence of these.  An ALTER TABLE that also renames does
 * that first, so that any other step leaves its table as the statement does.
 */
typedef struct DdlStep
{
	dlist_node node; /* in the log of DDL */
	DdlStepKind kind;
	bool conditional; /* it may have done nothing */
	TableName name;
	TableName other;
	const LoggedDdl *ddl;
} DdlStep;

static inline bool
step_creates_table(const DdlStep *step)
{
	return step->kind == DDL_STEP_CREATE ||
		   step->kind == DDL_STEP_CREATE_LIKE ||
		   step->kind == DDL_STEP_CREATE_UNSEEN;
}

/* For text from the server's catalog, or from a user. */
extern DdlContext catalog_ddl_context(Source *source, const char *database);

/* On failure the statement has what ddl_parse() leaves in it. */
extern bool logged_ddl_parse(Source *source, const LoggedStatement *logged,
							 DdlStatement *statement, Failure *failure);

/* The DdlSteps of a statement, which point into it and to "ddl". */
extern List *logged_ddl_steps(Source *source, const LoggedDdl *ddl,
							  const DdlStatement *statement, bool parsed);

/* The step's statement, with the clauses that apply to the step's table. */
extern bool step_parse(Source *source, const DdlStep *step,
					   DdlStatement *statement, Failure *failure);

/* The statement in UTF-8, cut after about so many bytes. */
extern char *logged_ddl_text(Source *source, const LoggedStatement *logged,
							 size_t limit);

/* The statement and its position, for a message. */
extern char *logged_ddl_blame(Source *source, const LoggedDdl *ddl);

extern Position logged_ddl_position(const LoggedDdl *ddl);

/* The default charset that a statement gave its database, if it says so. */
extern CharsetSpec charset_set_by(Source *source, const DdlStep *step);

/* Whether the step may change which table has this name, or its definition. */
extern bool step_touches(const DdlStep *step, TableName name);

/* Whether a DDL_CREATE_TABLE or DDL_ALTER_TABLE uses the database's charset. */
extern bool inherits_charset(const DdlStatement *statement);

/* The table, with "blame" for each unknown fact that had nobody to blame. */
extern TableDef *table_blamed(const TableDef *table, const char *blame);

/*
 * Makes the table's foreign keys follow a step that renames their parent or its
 * columns, or with "undo" take that back.  NULL if the step does not.
 */
extern ForeignKeyDef *foreign_keys_after(Source *source, const TableDef *table,
										 const DdlStep *step, bool undo);

extern MapReader map_reader(Source *source, const TableMap *map);

#endif

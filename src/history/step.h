/*
 * step.h
 *		Logged statements, split into what they do to each name.
 *
 * Results are in the current memory context.
 */
#ifndef HISTORY_STEP_H
#define HISTORY_STEP_H

#include "lib/ilist.h"
#include "nodes/pg_list.h"

#include "history/parse.h"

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

/* The DdlSteps of a statement, which point into it and to "ddl". */
extern List *logged_ddl_steps(Source *source, const LoggedDdl *ddl,
							  const DdlStatement *statement, bool parsed);

/* The step's statement, with the clauses that apply to the step's table. */
extern bool step_parse(Source *source, const DdlStep *step,
					   DdlStatement *statement, Failure *failure);

/* Whether the step may change which table has this name, or its definition. */
extern bool step_touches(const DdlStep *step, TableName name);

/* Of a step that touches the name: whether the name was free before it. */
extern bool step_makes_name(const DdlStep *step, TableName name);

/*
 * The table's foreign keys after a step that renames their parent or its
 * columns, or with "undo" before it.  NULL if the step changes none of them.
 */
extern ForeignKeyDef *foreign_keys_after(Source *source, const TableDef *table,
										 const DdlStep *step, bool undo);

#endif

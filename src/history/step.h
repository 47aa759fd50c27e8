/*
 * step.h
 *		Logged statements, split into what they do to each name.
 *
 * Results are in the current memory context.
 */
#ifndef HISTORY_STEP_H
#define HISTORY_STEP_H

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
	DDL_STEP_REPAIR,
	DDL_STEP_DROP,

	/* Not understood.  Without a name it may have been on any table. */
	DDL_STEP_OPAQUE,

	/* The name of these has a database, and a NULL table. */
	DDL_STEP_CREATE_DATABASE,
	DDL_STEP_ALTER_DATABASE,
	DDL_STEP_DROP_DATABASE
} DdlStepKind;

/*
 * A statement is a sequence of steps.  An ALTER TABLE that also renames does
 * the rename first, so its other step is on the new name.
 */
typedef struct DdlStep
{
	int number; /* in the StepIndex */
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

/* Splits a statement into DdlSteps, which point into it and to "ddl". */
extern List *logged_ddl_steps(Source *source, const LoggedDdl *ddl,
							  const DdlStatement *statement, bool parsed);

static inline bool
step_parse(Source *source, const DdlStep *step, DdlStatement *statement,
		   Failure *failure)
{
	return logged_ddl_parse(source, &step->ddl->statement, statement, failure);
}

/* Whether the step's transaction starts before the position. */
extern bool step_precedes(const DdlStep *step, const Position *at);

/* Whether the step may change which table has this name, or its definition. */
extern bool step_touches(const DdlStep *step, TableName name);

/* For a step that touches the name: whether the name was free before it. */
extern bool step_makes_name(const DdlStep *step, TableName name);

/* How step_apply() looks up the state just before a step. */
typedef struct StepContext
{
	Source *source;
	const TableDef *(*find_model)(void *arg, const DdlStep *step); /* of LIKE */
	CharsetSpec (*find_database_charset)(void *arg, const DdlStep *step);
	void *arg;
} StepContext;

/*
 * Applies a step that creates, alters or renames a table.  "before" is NULL for
 * a creation.  On success, change->after is a newly made definition.
 */
extern bool step_apply(const StepContext *context, const DdlStep *step,
					   const TableDef *before, TableChange *change,
					   Failure *failure);

/*
 * When a table or a column is renamed, the server rewrites the foreign keys
 * that refer to it, and logs nothing for that.  Returns the child's foreign
 * keys after the step, or with "undo" before it; NULL if the step changes none
 * of them.
 */
extern ForeignKeyDef *step_apply_to_child(Source *source, const DdlStep *step,
										  const TableDef *child, bool undo);

/* The default that a step on a database leaves it with, or an empty spec. */
extern CharsetSpec step_database_charset(Source *source, const DdlStep *step);

#endif

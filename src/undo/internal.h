/*
 * internal.h
 *		What the files of this folder share.  Others use undo.h.
 */
#ifndef UNDO_INTERNAL_H
#define UNDO_INTERNAL_H

#include "nodes/bitmapset.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/spool.h"
#include "common/table_hash.h"
#include "feed/cascades.h"
#include "undo/undo.h"

typedef enum OnConflict
{
	ON_CONFLICT_ERROR,
	ON_CONFLICT_SKIP,
	ON_CONFLICT_OVERWRITE
} OnConflict;

/*
 * A table that the range changed.  Columns go by their numbers in "then", which
 * holds throughout the range, since DDL in it is refused.
 */
typedef struct UndoTable
{
	const ServerInfo *server;
	const TableDef *then;
	TableDef *today;	/* as far as the log has been read */
	List *former_names; /* TableNames, which later renames have freed */
	int *places;		/* by column: its number in "today", or -1 if dropped */
	List *identity;		/* the columns by which a row is found */
	bool keyed;			/* they are a key, and not just all columns */
	Bitmapset *stamps;	/* ON UPDATE CURRENT_TIMESTAMP */
	Bitmapset *updated; /* by any update in the range */
	int writes;			/* SCRIPT_*: what undoing the range takes */
	bool was_warned_of_cascade;
	bool was_doubted;
	bool lost_track; /* a cascade in the range may have given rows other keys */
} UndoTable;

/* The literals of a row's identity, each with its NUL. */
typedef struct RowKey
{
	UndoTable *table;
	const char *literals;
	int length;
} RowKey;

/* A row that the range changed, followed through changes of its key. */
typedef struct UndoRow
{
	RowKey key; /* the last that it had */
	struct UndoRow
		*twin;			/* another that has that key, in a table without one */
	Bitmapset *changed; /* in the range */
	Bitmapset *changed_later;
	const char *
		*last_values; /* of one that was deleted later, to overwrite that */
	const Position *conflict_at;
	bool was_inserted; /* in the range */
	bool moved_later;
	bool deleted_later;
	bool is_skipped;
} UndoRow;

typedef struct Undo
{
	const UndoRequest *request;
	MemoryContext context;
	OnConflict on_conflict;
	KeyGraph *graph;
	const Position *at; /* the transaction that is being read */

	/* tables.c */
	List *tables;
	HTAB *by_name; /* by today's names */

	/* rows.c */
	struct places_hash *places;
	List *rows;
	List *handovers;
	Position *kept_at; /* a lasting copy of "at" */

	/* steps.c */
	Spool *steps;
	List *block_sizes;
	StringInfoData block;	/* the steps that are not in the spool yet */
	bool restores_cascades; /* it has the rows that foreign keys changed */
} Undo;

/* A row change, and where its images have the table's columns. */
typedef struct RowChange
{
	const Change *change;
	UndoTable *table;
	const int *cells; /* by column; -1 if it was dropped */
} RowChange;

/* tables.c */
extern void tables_begin(Undo *undo);
extern UndoTable *undo_table_find(const Undo *undo, TableName name);
extern UndoTable *undo_table_add(Undo *undo, const TableDef *def);
extern void follow_later_ddl(Undo *undo, const StatementOutcome *statement);
extern void warn_of_side_effects(Undo *undo);

/* rows.c */
extern void rows_begin(Undo *undo);
extern void track_change(Undo *undo, const RowChange *row);
extern void track_later_change(Undo *undo, const RowChange *row);
extern void settle_conflicts(Undo *undo, Script *script);

/* steps.c */
extern void steps_begin(Undo *undo);
extern bool has_cell(const RowChange *row, const Cell *image, int column);
extern void append_cell(StringInfo sql, const RowChange *row, const Cell *image,
						int column);
extern const char **old_values(const RowChange *row);
extern void add_step(Undo *undo, const RowChange *row, UndoRow *tracked,
					 const Bitmapset *columns);
extern char *row_condition(RowKey key);
extern void write_insert(Script *script, UndoTable *table, const char **values);
extern void write_delete(Script *script, RowKey key);
extern void write_steps(Undo *undo, Script *script);

/* undo.c */
extern void refuse_undo(const Undo *undo, TableName table, const char *detail)
	__attribute__((noreturn));

/* Later changes to the table may be hidden, for that reason. */
extern void doubt_later_changes(const Undo *undo, UndoTable *table,
								const char *detail);

/* Whether a statement can give the column a value. */
static inline bool
is_writable(const TableColumn *column)
{
	return !column->generated && !column->hidden;
}

#endif

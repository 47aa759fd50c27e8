/*
 * schema_history.h
 *		The stored table definitions of each subscription and slot.
 *
 * They commit with the reader's offset, so the last entry of each table holds
 * at that offset.
 */
#ifndef CATALOG_SCHEMA_HISTORY_H
#define CATALOG_SCHEMA_HISTORY_H

#include "nodes/pg_list.h"

#include "catalog/offsets.h"
#include "schema/table.h"

/* Where a definition came from, or why it was discarded. */
typedef enum HistoryOrigin
{
	ORIGIN_CATALOG,	   /* the source's catalog, with no DDL since */
	ORIGIN_DDL,		   /* a statement that the reader passed */
	ORIGIN_REWOUND,	   /* the source's catalog, with later DDL undone */
	ORIGIN_REPLAYED,   /* an earlier CREATE TABLE and the DDL after it */
	ORIGIN_STORED,	   /* another reader's schema history */
	ORIGIN_TABLE_MAP,  /* the metadata of a table map event */
	ORIGIN_SUPPLIED,   /* the option table_definitions */
	ORIGIN_ASSUMED,	   /* the source's catalog, under assume_no_ddl */
	ORIGIN_UNLOGGED,   /* relearned, as the table changed with logging off */
	ORIGIN_UNFOLLOWED, /* discarded: the table has left the subscription */
	ORIGIN_RESYNC	   /* discarded: the user asked for a new copy */
} HistoryOrigin;

typedef struct HistoryEntry
{
	TableName name;
	const TableDef *table; /* NULL if it is gone, or no longer followed */
	const char *identity;  /* of the server whose log the position is in */
	const Position *position;
	HistoryOrigin origin;
	const char *ddl; /* UTF-8, or NULL */
} HistoryEntry;

/* A name that a column of a table used to have. */
typedef struct ColumnAlias
{
	TableName table;
	const char *former;
	const char *current; /* NULL if the column has been dropped */
} ColumnAlias;

extern void schema_history_add(ReaderId reader, const HistoryEntry *entry);

/* The TableDefs that hold at the reader's offset. */
extern List *schema_history_current(ReaderId reader);

/* Every TableDef that the reader has stored. */
extern List *schema_history_all(ReaderId reader);

/* The last statement that has changed the table, or NULL. */
extern char *schema_history_last_ddl(ReaderId reader, TableName name);

/*
 * The definition at a position, if a subscription or slot on that server has
 * read past it; else NULL.  The caller must check that *reader_offset, where
 * that reader is now, is in the log that the server has today.
 *
 * A reader's owner can make it store any definition.  So a reader counts only
 * if its owner could act as the current user anyway.
 */
extern TableDef *schema_history_find(const char *identity, TableName name,
									 const Position *at,
									 SourceOffset **reader_offset);

/* Removes the entries that were replaced before the oldest retained file. */
extern void schema_history_prune(ReaderId reader, const char *identity,
								 const char *oldest_file);

/* Removes the entries after a position, for a reader that moves back to it. */
extern void schema_history_rewind(ReaderId reader, const char *identity,
								  const Position *to);
extern void schema_history_delete(ReaderId reader);

/*
 * Like schema_history_find(), for the first definition of a reader that began
 * after "at".  It holds from "since" on.
 */
extern TableDef *schema_history_find_later(const char *identity, TableName name,
										   const Position *at, Position *since,
										   SourceOffset **reader_offset);

/* Whether the reader has followed DDL on the table at that place or later. */
extern bool schema_history_has_ddl_since(ReaderId reader, TableName name,
										 const Position *since);

#endif

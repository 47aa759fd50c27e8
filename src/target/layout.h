/*
 * layout.h
 *		The local columns that a table definition and its options call for.
 */
#ifndef TARGET_LAYOUT_H
#define TARGET_LAYOUT_H

#include "target/transform.h"

/* A btree entry holds 2704 bytes; the rest is for headers and an origin. */
#define MAX_BTREE_KEY_BYTES 2200

typedef struct LocalColumn
{
	const char *name; /* NULL if it is hidden or excluded */
	PgType type;
	bool type_is_mapped; /* no option has changed it */
	bool type_is_given;	 /* by column_types */
	bool is_recoded;	 /* by source_charset, so it is not MySQL's own text */
	bool not_null;
	bool in_key;
	const Transform *transform; /* NULL unless it is masked or computed */
} LocalColumn;

typedef struct Layout
{
	const TableDef *source;
	const TableDef *def;  /* the same, with the computed columns at its end */
	LocalColumn *columns; /* one for each of def's */
	List *key;			  /* column numbers; NIL if rows have no key */
	bool key_is_long;	  /* it can outgrow a btree entry */
	bool key_is_secret;	  /* it is masked, so no key range may be stored */
	bool key_is_given;	  /* by the option "key", and not the source's own */
	bool key_is_nullable; /* then NULL matches NULL */
	bool
		key_may_repeat; /* the source does not keep even non-NULL keys unique */
	bool has_transforms;
} Layout;

extern Layout *layout_build(SyncTable *table, const TableDef *def);

/*
 * The source names of the columns of its key that the option "key" has made
 * unnecessary, and that the local table lacks.
 */
extern List *layout_spare_key_columns(const Layout *layout, Oid relid);

/* Whether a transform reads that source column. */
extern bool layout_computes_from(const Layout *layout, int column);

/* Whether that column's cells are needed, to be stored or for a transform. */
extern bool layout_reads(const Layout *layout, int column);

/* The local name of a source column, unless another shard has renamed it. */
extern const char *layout_column_name(const SyncTable *table, const char *name);

/* The column with that local name, or NULL. */
extern const LocalColumn *layout_find(const Layout *layout, const char *name);

/* The most bytes that a value of the column takes in an index here. */
extern uint64 largest_size(const TableColumn *column);

extern char *type_sql(PgType type);

/* The columns as CREATE TABLE lists them, with NOT NULL if "constrained". */
extern StringInfo layout_sql(const Layout *layout, bool constrained);

/* Appends an item to a list with commas. */
extern void append_item(StringInfo list, const char *item);

static inline bool
is_date(const TableColumn *column)
{
	return column->type == COLUMN_DATE || column->type == COLUMN_DATETIME ||
		   column->type == COLUMN_TIMESTAMP;
}

/* Whether the key can be a primary key. */
static inline bool
key_can_be_primary(const Layout *layout)
{
	return layout->key != NIL && !layout->key_is_long &&
		   !layout->key_is_nullable;
}

static inline bool
same_type(PgType a, PgType b)
{
	return a.oid == b.oid && a.typmod == b.typmod;
}

#endif

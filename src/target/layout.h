/*
 * layout.h
 *		The local columns that a table definition and its options call for.
 */
#ifndef TARGET_LAYOUT_H
#define TARGET_LAYOUT_H

#include "access/attnum.h"

#include "target/sync.h"

/* The columns that the modes add. */
#define DELETED_AT_COLUMN "_deleted_at"
#define HISTORY_COLUMN_DEFINITIONS                                             \
	"_op text NOT NULL, _commit_time timestamptz NOT NULL, "                   \
	"_file text NOT NULL, _pos bigint NOT NULL, _seq bigint NOT NULL"

/* A btree entry holds 2704 bytes; the rest is for headers and an origin. */
#define MAX_BTREE_KEY_BYTES 2200

typedef struct LocalColumn
{
	const char *name; /* NULL if it is hidden or excluded */
	PgType type;
	bool type_is_mapped; /* no option has changed it */
	bool type_is_given;	 /* by column_types */
	bool not_null;
	bool in_key;
} LocalColumn;

typedef struct Layout
{
	const TableDef *def;
	LocalColumn *columns; /* one for each of def's */
	List *key;			  /* column numbers; NIL if rows have no key */
	bool key_is_long;	  /* it can outgrow a btree entry */
} Layout;

/* A column as a local table has it. */
typedef struct Attribute
{
	AttrNumber number;
	const char *name;
	PgType type;
	bool not_null;
	bool generated;
} Attribute;

extern Layout *layout_build(Sync *sync, SyncTable *table, const TableDef *def);

/* The column with that local name, or NULL. */
extern const LocalColumn *layout_find(const Layout *layout, const char *name);

/* The numbers of the columns that tell rows apart: the key, or else all. */
extern List *layout_identity(const Layout *layout);

/* By exact name, else by the only name that differs in case alone; or NULL. */
extern Attribute *attribute_find(Oid relid, const char *name);

/* The same, but a missing one is an error. */
extern Attribute *attribute_get(Oid relid, const char *name);

/* The most bytes that a value of the column takes in an index here. */
extern uint64 largest_size(const TableColumn *column);

extern char *type_sql(PgType type);

/* A cell in FORMAT_LITERAL as SQL, for that owner's table; NULL for NULL. */
extern char *literal_sql(Oid owner, ConvertContext *context,
						 const TableColumn *column, const Cell *cell,
						 PgType type, bool in_key);

/* By the output function of the converter's type; NULL for NULL. */
extern char *convert_to_text(Converter *converter, const Cell *cell, Oid type);

static inline bool
same_type(PgType a, PgType b)
{
	return a.oid == b.oid && a.typmod == b.typmod;
}

#endif

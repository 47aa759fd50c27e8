/*
 * binding.h
 *		Which column of a local table each source column goes to, and how.
 */
#ifndef TARGET_BINDING_H
#define TARGET_BINDING_H

#include "access/attnum.h"
#include "nodes/bitmapset.h"

#include "target/layout.h"

/* A column as a local table has it. */
typedef struct Attribute
{
	AttrNumber number;
	const char *name;
	const char *quoted; /* the name, for SQL */
	PgType type;
	bool not_null;
	bool generated;
} Attribute;

typedef struct BoundColumn
{
	const Attribute *local; /* NULL if the column is hidden or excluded */
	AttrNumber number;		/* to write; 0 also if the local one is generated */
	bool is_recoded;
	bool in_key;
	bool in_identity; /* the replica identity: the key, or else every column */
	const Transform *transform; /* if set, its value comes from compute.h */
} BoundColumn;

typedef struct Binding
{
	const Layout *layout;
	const TableDef *def;  /* the layout's; computed columns have no cells */
	BoundColumn *columns; /* one for each of def's */
	Bitmapset *written;	  /* attribute numbers */
	Bitmapset *identity;
	bool keyed;
} Binding;

/*
 * In the current memory context.  A missing local column is an error.  Without
 * a table, it binds to the one that the layout would create.
 */
extern Binding *binding_create(const Layout *layout, Oid relid);

/*
 * The converter from column i to its local type; NULL if it is not written, or
 * has a transform.  The map is for FORMAT_LOG.  The caller acts as the local
 * table's owner.
 */
extern Converter *binding_converter(const Binding *binding, int i,
									ConvertContext *context, CellFormat format,
									const TableMap *map);

/* The same for all columns. */
extern Converter **binding_converters(const Binding *binding,
									  ConvertContext *context,
									  CellFormat format, const TableMap *map);

/* The quoted names of the written columns, or of the key's, after a prefix. */
extern char *binding_names(const Binding *binding, const char *prefix,
						   bool key_only);

/* SQL for a digest of a list of values, and of all those of a row "t". */
extern char *digest_sql(const char *values);
extern char *row_digest_sql(const Binding *binding);

/* The layout of just the written columns, with their local types. */
extern Layout *binding_local_layout(const Binding *binding);

/* Whether the table stores values of its own, besides those attributes. */
extern bool has_extra_columns(Oid relid, const Bitmapset *written);

/* By exact name, else by the one that differs in case alone; or NULL. */
extern Attribute *attribute_find(Oid relid, const char *name);

/* The same, but a missing one is an error. */
extern Attribute *attribute_get(Oid relid, const char *name);

/*
 * A cell in FORMAT_LITERAL, converted, as a constant for DDL on that owner's
 * table; NULL for NULL.
 */
extern char *literal_sql(Oid owner, ConvertContext *context,
						 const TableColumn *column, const Cell *cell,
						 PgType type, bool in_key);

/* By the output function of the converter's type; NULL for NULL. */
extern char *convert_to_text(Converter *converter, const Cell *cell, Oid type);

#endif

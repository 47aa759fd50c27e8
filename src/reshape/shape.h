/*
 * shape.h
 *		How a new definition differs from the one that a target is shaped for.
 */
#ifndef RESHAPE_SHAPE_H
#define RESHAPE_SHAPE_H

#include "target/target.h"

typedef struct Reshape
{
	SyncTable *table;
	Target target;
	Layout *old;
	Layout *new;
	int *sources; /* by new column: its old number, or -1 */
	const ColumnOrigin *origins;
	bool refilling;			/* the values will be replaced afterwards */
	bool lost_primary;		/* we have dropped the primary key, or had none */
	bool borrowed_identity; /* REPLICA IDENTITY FULL stands in for that key */
	List *emptied_views;	/* OIDs, for dependents_refresh() */
} Reshape;

/* Without a change, columns are matched by name. */
extern Reshape *compare_shapes(SyncTable *table, const TableDef *def,
							   const TableChange *change);

/* What new column i was before; NULL if it is new, or not stored. */
extern const LocalColumn *old_column(const Reshape *r, int i);

extern bool column_is_renamed(const Reshape *r, int i);
extern bool column_survives(const Reshape *r, int old);
extern bool key_changes(const Reshape *r);
extern bool casts_safely(PgType from, PgType to);

/* Whether each column of the new key was there before, and passes the test. */
extern bool key_types_pass(const Reshape *r,
						   bool (*test)(PgType old, PgType new));

/* The type that the local column for new column i is to have. */
extern PgType final_type(const Reshape *r, int i, const Attribute *attribute);

/* Whether the old rows, with their columns changed, still have valid keys. */
extern bool identity_survives(const Reshape *r);

/*
 * Where it does not: the numbers of the new columns by which an old row can be
 * told among the new ones, or NIL.
 */
extern List *pairing_columns(const Reshape *r);

extern bool shapes_differ(const Reshape *r);

#endif

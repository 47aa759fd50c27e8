/*
 * columns.h
 *		Dropping, renaming, retyping and adding a target's columns.
 */
#ifndef RESHAPE_COLUMNS_H
#define RESHAPE_COLUMNS_H

#include "reshape/shape.h"
#include "target/owner.h"

#define alter(r, format, ...)                                                  \
	execute_as((r)->target.owner, "ALTER TABLE %s " format, (r)->target.name,  \
			   __VA_ARGS__)

/*
 * Locks what is built on a target whose columns are about to change.  It must
 * come before anything else locks the target; see target/locks.c.
 */
extern void lock_changing_columns(Reshape *r);

extern void drop_not_null(const Reshape *r, const Attribute *attribute);
extern void drop_columns(Reshape *r);
extern void rename_columns(Reshape *r);

/* Raises if a new source column would overwrite an extra one of its name. */
extern void check_extra_columns(const Reshape *r);

extern void retype_columns(Reshape *r);
extern void add_columns(Reshape *r);

/* Records the values that an ALTER has given the rows in its new columns. */
extern void record_new_values(const Reshape *r);

/* The column that other shards already have under the new name; or NULL. */
extern Attribute *shared_successor(const Reshape *r, int i);

/*
 * Whether a local column, kept from a dropped one of the same name, must be
 * renamed because its type or its values would be wrong for the new one.
 */
extern bool is_in_the_way(const Reshape *r, const LocalColumn *column,
						  const Attribute *attribute);

/*
 * Whether a column is renamed, and a new one added, because past rows may not
 * fit its new type.  They are only here: a copy could not restore their values.
 */
extern bool moves_aside(const Reshape *r, int i, const Attribute *attribute);

/* Whether column_types has changed since the target got its types. */
extern bool lacks_given_type(const Reshape *r);

#endif

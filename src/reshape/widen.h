/*
 * widen.h
 *		Types that hold all the values of other types.
 */
#ifndef RESHAPE_WIDEN_H
#define RESHAPE_WIDEN_H

#include "target/layout.h"

/* Whether two types differ only in size, as integer and bigint do. */
extern bool same_family(PgType a, PgType b);

/* Whether "wide" is "narrow", or a larger type of its family. */
extern bool widens(PgType narrow, PgType wide);

/*
 * Sets a type to which a column of type "now" can be cast without loss, and
 * that holds all the values of "other" too.  False if there is none.
 */
extern bool common_type(PgType now, PgType other, PgType *common);

/* SQL for the value of the quoted column in another type. */
extern char *cast_sql(const char *name, PgType from, PgType to);

#endif

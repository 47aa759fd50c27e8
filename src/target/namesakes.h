/*
 * namesakes.h
 *		Local tables whose names differ from a given one only by letter case.
 */
#ifndef TARGET_NAMESAKES_H
#define TARGET_NAMESAKES_H

#include "nodes/pg_list.h"

/* Their OIDs.  The name of the schema may differ in case too. */
extern List *find_namesakes(const char *schema, const char *name);

#endif

/*
 * time_zone.h
 *		The option source_time_zone.
 */
#ifndef COMMON_TIME_ZONE_H
#define COMMON_TIME_ZONE_H

#include "nodes/pg_list.h"

#define TIME_ZONE_OPTION "source_time_zone"
#define ZONE_UTC ":UTC"

/*
 * The zone in a checked list of options, spelled so that pg_tzset() and AT TIME
 * ZONE both take it as the user meant it.  NULL if the option is not given.
 */
extern const char *time_zone_option(List *options);

#endif

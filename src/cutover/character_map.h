/*
 * character_map.h
 *		A MySQL collation's weights and letter cases, as the server gives them.
 */
#ifndef CUTOVER_CHARACTER_MAP_H
#define CUTOVER_CHARACTER_MAP_H

#include "client/source.h"
#include "translate/translate.h"

/*
 * SQL that does to the text $1 what HELPER_WEIGHTS, HELPER_UPPER or
 * HELPER_LOWER stands for.  NULL if the collation does not map characters one
 * to one, or does not treat ASCII in the usual way.
 */
extern char *character_map_sql(Source *source, HelperKind kind,
							   const char *collation);

#endif

/*
 * slots.h
 *		The part of set_position() that is about slots.
 */
#ifndef COMMANDS_SLOTS_H
#define COMMANDS_SLOTS_H

#include "fmgr.h"
#include "nodes/pg_list.h"

/*
 * Decides whether set_position() names a slot or a subscription, and takes the
 * option "kind" out of its unchecked options.
 */
extern bool position_is_of_slot(const char *name, List **options);

extern void set_slot_position(FunctionCallInfo fcinfo, const char *name,
							  List *options);

#endif

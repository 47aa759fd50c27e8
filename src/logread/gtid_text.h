/*
 * gtid_text.h
 *		GTID sets to and from the text of a server or a user.
 */
#ifndef LOGREAD_GTID_TEXT_H
#define LOGREAD_GTID_TEXT_H

#include "base/gtid.h"
#include "client/source.h"

/* In the current memory context; a malformed one is an error. */
extern GtidSet *gtids_from_text(Source *source, const char *gtid_set);
extern char *gtids_to_text(const GtidSet *set);

/* The GTIDs that a variable of the server holds. */
extern GtidSet *gtids_of_variable(Source *source, const char *variable);

#endif

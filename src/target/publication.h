/*
 * publication.h
 *		Fitting targets and staging tables to PostgreSQL's logical replication.
 */
#ifndef TARGET_PUBLICATION_H
#define TARGET_PUBLICATION_H

#include "target/target.h"

/* Whether a table made now could be published without anyone naming it. */
extern bool publication_may_take_new_table(void);

/*
 * Gives REPLICA IDENTITY FULL to a target, or each part of it, that has no
 * replica identity.  Says whether there was any.  Unless "unpublished_too", it
 * does so only where updates or deletes would fail without.
 */
extern bool publication_ensure_identity(Target target, bool unpublished_too);

/*
 * For a target that has just got its key, or turned out to have none.  A
 * primary key takes over from REPLICA IDENTITY FULL, unless that is the user's
 * choice.
 */
extern void publication_settle_identity(Target target, bool full_is_ours);

#endif

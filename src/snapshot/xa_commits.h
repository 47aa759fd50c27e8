/*
 * xa_commits.h
 *		Whether the XA transactions in MariaDB's log are visible yet.
 */
#ifndef SNAPSHOT_XA_COMMITS_H
#define SNAPSHOT_XA_COMMITS_H

#include "client/source.h"

/*
 * Whether a snapshot begun from now on shows every XA COMMIT before the
 * boundary "until".  If not, ask again, with a later boundary.
 */
extern bool xa_commits_are_visible(Source *source, const Position *until);

/* Whether the log has any XA COMMIT between two boundaries. */
extern bool xa_commit_is_between(Source *source, const Position *from,
								 const Position *until);

#endif

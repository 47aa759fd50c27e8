/*
 * landmarks.h
 *		Boundaries that readers have passed, shared by all sessions.
 */
#ifndef LOGREAD_LANDMARKS_H
#define LOGREAD_LANDMARKS_H

#include "logread/boundary.h"

/* One landmark is kept for each segment of this many bytes. */
#define LANDMARK_SPACING (UINT64CONST(1) << 20)

extern void landmark_remember(LogSource *source, const Boundary *boundary);

/*
 * The last known boundary of the file at or before the position, which must
 * not be past the file's end.  At worst that is the file's start.
 */
extern Boundary landmark_before(LogSource *source, const Position *position);

#endif

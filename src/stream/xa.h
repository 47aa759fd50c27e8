/*
 * xa.h
 *		The prepared halves of XA transactions, until they commit.
 */
#ifndef STREAM_XA_H
#define STREAM_XA_H

#include "stream/records.h"

typedef struct PreparedSet PreparedSet;

/* Lives in the current memory context. */
extern PreparedSet *prepared_create(LogSource *source);

/* Takes note of a half that starts there, and whose records are complete. */
extern void prepared_add(PreparedSet *set, const XaId *xa,
						 const Position *start, Records *records);
extern void prepared_drop(PreparedSet *set, const XaId *xa);

/*
 * Fills the empty records with the half that the XA COMMIT at "commit" ends,
 * and returns where it starts.  If the log no longer has it, that is an error,
 * or with "missing_ok" gives a position without a file.
 */
extern Position prepared_load(PreparedSet *set, const XaId *xa,
							  const Position *commit, bool missing_ok,
							  Records *records);

#endif

/*
 * as_of.h
 *		The options that make a foreign table show its rows at a past moment.
 */
#ifndef FDW_AS_OF_H
#define FDW_AS_OF_H

#include "client/source.h"
#include "logread/start.h"

/* as_of, as_of_file and as_of_pos. */
extern const OptionSpec as_of_specs[];

/*
 * The moment that checked options give, as a start; START_UNSPECIFIED if they
 * give none.  It is an error if they have others that do not go with it.
 */
extern Start as_of_from_options(List *options);

/* Finds its position.  A time in the future or before the log is an error. */
extern SourceOffset *as_of_resolve(Source *source, const Start *moment);

#endif

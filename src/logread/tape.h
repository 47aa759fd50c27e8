/*
 * tape.h
 *		A dump that one reader records, so that another need not fetch it.
 */
#ifndef LOGREAD_TAPE_H
#define LOGREAD_TAPE_H

#include "logsource/log_source.h"

/* Begins a recording, in a child of the current memory context. */
extern Tape *tape_create(const Position *from);

/* Returns false, and adds nothing, once the tape is full. */
extern bool tape_append(Tape *tape, const uint8 *packet, size_t length);

/* Leaves the tape with the source, unless that has one or this one is short. */
extern void tape_offer(Tape *tape, LogSource *source);

/*
 * If the source's tape would save a reader at that position much, moves it to
 * the current memory context and returns it as a dump for tape_methods.  That
 * dump starts at *start, in the position's file.
 */
extern Dump *tape_take(LogSource *source, const Position *at, uint64 *start);

/* Only read(), wait() and close(). */
extern const LogSourceMethods tape_methods;

#endif

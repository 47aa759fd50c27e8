/*
 * retained.h
 *		The files that a server still has, and where its log ends.
 */
#ifndef LOGREAD_RETAINED_H
#define LOGREAD_RETAINED_H

#include "client/source.h"

typedef struct RetainedLog
{
	BinlogFile *files;
	int count;
	Position end;
} RetainedLog;

extern RetainedLog retained_log(Source *source);

/* The index in "files", or -1. */
extern int retained_file(const RetainedLog *log, const char *name);
extern Position retained_file_start(const RetainedLog *log, int file);

#endif

/*
 * offset.h
 *		Where a reader stands, and on whose log.
 */
#ifndef CODEC_OFFSET_H
#define CODEC_OFFSET_H

#include "base/position.h"

/* An event shortly before a position, by which to know its log again. */
typedef struct Anchor
{
	uint64 pos; /* 0 if there is none */
	uint32 digest;
} Anchor;

typedef struct SourceOffset
{
	Position position;	  /* a transaction boundary */
	const char *gtid_set; /* all that lies before it; NULL without GTIDs */
	const char *identity; /* ServerInfo.identity */
	int64 file_created;	  /* tells the file from its namesake after a reset */
	bool by_gtid;		  /* the set is ahead of the position: resume by it */
	bool local_gtids;	  /* the set means nothing on another server */
	Anchor anchor;
} SourceOffset;

/* Flink's form, with the fields that it lacks added to "sourceOffset". */
extern char *offset_to_json(const SourceOffset *offset,
							const char *server_name);

/*
 * Reads that, plain Flink's form, or Debezium's.  With GTIDs alone the position
 * has no file name.
 */
extern SourceOffset *offset_from_json(const char *text);

#endif

/*
 * file_tail.h
 *		The last boundary of a binlog file, and the GTIDs there.
 */
#ifndef LOGSOURCE_FILE_TAIL_H
#define LOGSOURCE_FILE_TAIL_H

#include "nodes/pg_list.h"

#include "base/gtid.h"
#include "logsource/binlog_file.h"

/* All zero for a file that has not been scanned. */
typedef struct FileTail
{
	uint64 boundary;
	bool is_damaged;  /* the scan met bytes that are no event */
	GtidSet *gtids;	  /* before the boundary; NULL if the file does not tell */
	List *per_server; /* MariaDB: the last Gtid of each server in each domain */
} FileTail;

/*
 * Scans on from the tail's boundary to the file's last one.  What the tail
 * keeps goes in the current memory context.
 */
extern void file_tail_scan(FileTail *tail, FileReader *reader);

#endif

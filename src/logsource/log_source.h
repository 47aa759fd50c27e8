/*
 * log_source.h
 *		Where the bytes of a binary log come from.
 *
 * This is all that logread/ needs to read a log and to search it.  A MySQL
 * server provides it over the network, and a folder from its files; see
 * source_log().
 */
#ifndef LOGSOURCE_LOG_SOURCE_H
#define LOGSOURCE_LOG_SOURCE_H

#include "base/gtid.h"
#include "base/position.h"

typedef struct LogSource LogSource;

/* One sequential read of the log.  Each kind of source defines its own. */
typedef struct Dump Dump;
typedef struct Tape Tape;

/* The server that writes the log. */
typedef struct LogWriter
{
	const char *identity; /* as in ServerInfo */
	uint32 server_id;
	bool is_mariadb;
	bool has_gtids;
	bool has_local_gtids; /* its peers give the same GTIDs other meanings */
} LogWriter;

typedef struct BinlogFile
{
	char name[BINLOG_NAME_SIZE];
	uint64 size;
	bool is_copy;	  /* in a folder, where it may be incomplete */
	bool follows_gap; /* the file before it is missing from a folder */
} BinlogFile;

typedef enum GtidState
{
	GTIDS_COMMITTED,
	GTIDS_COMMITTING, /* MySQL: may be in the log, but are not committed yet */
	GTIDS_PURGED,	  /* MySQL: committed, but in no retained file */
	GTIDS_PER_SERVER  /* MariaDB: the last of each server in each domain */
} GtidState;

/* Results are in the current memory context. */
typedef struct LogSourceMethods
{
	LogWriter (*writer)(LogSource *source);

	/* The retained files, oldest first; at least one. */
	BinlogFile *(*files)(LogSource *source, int *count);

	/* The end of the log, which is always a transaction boundary. */
	Position (*end)(LogSource *source);

	/* As the server prints them; empty if there are none. */
	const char *(*gtids)(LogSource *source, GtidState state);

	/*
	 * Starts a dump at an offset below 4 GB.  At the end of the log, one that
	 * "waits" sends heartbeats until there is more, and any other ends.
	 */
	Dump *(*open)(LogSource *source, const Position *from, bool waits);
	void (*close)(Dump *dump);

	/*
	 * The next event, valid until the next call, and never shorter than an
	 * event's header.  Each file opens with an artificial rotate event and its
	 * format description.  Returns NULL at end-of-file.  Also returns NULL, and
	 * sets *refusal to the reason, if the log cannot be read at that place.
	 */
	const uint8 *(*read)(Dump *dump, size_t *length, char **refusal);

	/*
	 * Whether read() has something to return.  Waits that long for it, or until
	 * the latch is set, which it then resets.
	 *
	 * A source that cannot tell answers no if the timeout is 0.  Otherwise it
	 * answers yes, and read() may then wait for the next heartbeat.
	 */
	bool (*wait)(Dump *dump, int timeout_ms);
} LogSourceMethods;

struct LogSource
{
	const LogSourceMethods *methods;
	const char *name; /* for messages */
	bool is_folder;	  /* no server stands behind it */
	int raised;		  /* the SQLSTATE last given to errsource(), or 0 */
	MemoryContext context;
	Tape *tape; /* awaits its reader, or is NULL; see logread/tape.c */
};

#define log_writer(source) ((source)->methods->writer(source))
#define log_end(source) ((source)->methods->end(source))

/* The files that a source still has, and where its log ends. */
typedef struct RetainedLog
{
	BinlogFile *files;
	int count;
	Position end;
} RetainedLog;

extern RetainedLog retained_log(LogSource *source);

/* The index in "files", or -1. */
extern int retained_file(const RetainedLog *log, const char *name);
extern Position retained_file_start(const RetainedLog *log, int file);

/* An errdetail() with the range that the files cover. */
extern int errdetail_retained(const RetainedLog *log);

/*
 * Raises an error that names the retained range, unless the position is in it.
 * A missing file counts as purged.
 */
extern void log_check_position(LogSource *source, const Position *position);

/*
 * A SQLSTATE does not tell where an error came from: a trigger can raise any,
 * and can even read from a source of its own.  So the errors that a worker acts
 * on are raised with errsource() in place of errcode(), which notes them in the
 * source.  See source_take_error().
 */
extern int errsource(LogSource *source, int sqlstate);

/* These allocate in the current memory context.  Malformed text is an error. */
extern GtidSet *log_gtids(LogSource *source, GtidState state);
extern GtidSet *gtids_from_text(LogSource *source, const char *gtid_set);
extern char *gtids_to_text(const GtidSet *set);

#endif

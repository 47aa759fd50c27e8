/*
 * transaction.h
 *		The events that begin and end a transaction.
 */
#ifndef BINLOG_TRANSACTION_H
#define BINLOG_TRANSACTION_H

#include "binlog/event.h"

#define GTID_EVENT_TAG_SIZE 33
#define XA_PART_SIZE 64

/* Unused bytes are zero, so that memcmp() compares two of these. */
typedef struct XaId
{
	int32_t format_id;
	uint16_t gtrid_length;
	uint16_t bqual_length;
	uint8_t data[2 * XA_PART_SIZE]; /* gtrid, then bqual */
} XaId;

/* The parts of MariaDB's two-phase ALTER.  Only the commit takes effect. */
typedef enum AlterPhase
{
	ALTER_WHOLE,
	ALTER_START,
	ALTER_COMMIT,
	ALTER_ROLLBACK
} AlterPhase;

/* From the byte that both its GTID event and its query event have. */
extern AlterPhase alter_phase_from_flags(uint8_t flags);

typedef enum GtidEventKind
{
	GTID_EVENT_ANONYMOUS,
	GTID_EVENT_MYSQL,
	GTID_EVENT_MARIADB
} GtidEventKind;

typedef struct GtidEvent
{
	GtidEventKind kind;
	uint64_t number; /* within its UUID and tag, or its domain */

	/* MySQL.  The times and the length are 0 before 8.0. */
	uint8_t uuid[16];
	char tag[GTID_EVENT_TAG_SIZE]; /* "" if none */
	int64_t commit_time;		   /* on this server; microseconds since 1970 */
	int64_t original_commit_time;  /* on the server where it first ran */
	uint64_t transaction_length;   /* in the file, with this event */

	/* MariaDB, where this event stands for BEGIN unless "standalone". */
	uint32_t domain;
	uint32_t server_id;
	bool standalone; /* one statement follows, and no COMMIT */
	bool is_ddl;
	bool xa_prepared;  /* the rows of "xa", up to its XA PREPARE */
	bool xa_completed; /* the XA COMMIT or XA ROLLBACK of "xa" */
	XaId xa;
	AlterPhase alter_phase;
} GtidEvent;

/* For every event of CLASS_GTID. */
extern bool gtid_event_parse(const Event *event, GtidEvent *gtid,
							 Failure *failure);

extern bool xid_parse(const Event *event, uint64_t *xid, Failure *failure);

/* With "one_phase" the event is itself the commit. */
extern bool xa_prepare_parse(const Event *event, XaId *xa, bool *one_phase,
							 Failure *failure);

/* Reads X'gtrid',X'bqual',format_id, as servers write it after XA COMMIT. */
extern bool xa_id_parse(const char *text, size_t length, XaId *xa,
						Failure *failure);

#endif

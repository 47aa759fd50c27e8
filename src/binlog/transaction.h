/*
 * transaction.h
 *		The events that begin and end a transaction.
 */
#ifndef BINLOG_TRANSACTION_H
#define BINLOG_TRANSACTION_H

#include "base/gtid.h"
#include "binlog/event.h"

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

typedef struct GtidEvent
{
	bool is_anonymous; /* so "gtid" means nothing */
	Gtid gtid;

	/* On this server, in microseconds since 1970; 0 before MySQL 8. */
	int64_t commit_time;

	/* MariaDB, where this event stands for BEGIN unless "standalone". */
	bool standalone;  /* one statement follows, and no COMMIT */
	bool xa_prepared; /* the rows of an XA transaction, up to its XA PREPARE */
	AlterPhase alter_phase;
	uint32_t thread_id; /* 0 before MariaDB 11.5 */
} GtidEvent;

/* For every event of CLASS_GTID. */
extern bool gtid_event_parse(const Event *event, GtidEvent *parsed,
							 Failure *failure);

/* With "one_phase" the event is itself the commit. */
extern bool xa_prepare_parse(const Event *event, XaId *xa, bool *one_phase,
							 Failure *failure);

/* Reads X'gtrid',X'bqual',format_id, as servers write it after XA COMMIT. */
extern bool xa_id_parse(const char *text, size_t length, XaId *xa,
						Failure *failure);

#endif

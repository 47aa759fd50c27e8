/*
 * events.h
 *		A bounded record of what has happened to each subscription.
 */
#ifndef CATALOG_EVENTS_H
#define CATALOG_EVENTS_H

#include "base/position.h"
#include "schema/table.h"

typedef enum RecordedEvent
{
	RECORDED_DDL,
	RECORDED_COPY,
	RECORDED_SET_ASIDE,
	RECORDED_SKIP,
	RECORDED_POSITION,
	RECORDED_ERROR,
	RECORDED_REJECTION,
	RECORDED_DIFFERENCE,
	RECORDED_REPAIR,
	RECORDED_WITHDRAWAL,
	RECORDED_COMMAND
} RecordedEvent;

/*
 * Adds a row to the view "events", in the current transaction, without waiting
 * for any other.  The table and the position may be NULL.  The detail is in the
 * database's encoding, and must not hold an excluded or transformed value.
 */
extern void event_record(const char *subscription, RecordedEvent kind,
						 const TableName *table, const Position *position,
						 const char *detail);

extern void events_delete_of_table(const char *subscription, TableName table);
extern void events_delete_all(const char *subscription);

#endif

/*
 * checksum.h
 *		Checksums of a table's rows, which each server works out for itself.
 */
#ifndef VERIFY_CHECKSUM_H
#define VERIFY_CHECKSUM_H

#include "common/sha2.h"

#include "snapshot/key_range.h"
#include "verify/source_rows.h"

typedef struct Checksum
{
	bool is_void; /* it proves nothing, and equals no other */
	int64 rows;
	int64 bytes; /* of the rows' text; known only for the target */

	/* One of these is zero. */
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	uint64 sum;
} Checksum;

typedef struct ChecksumPlan ChecksumPlan;

/* NULL if equal checksums would not prove the table's rows equal. */
extern ChecksumPlan *checksum_plan(const SourceRows *source);

/*
 * The source's checksum, in two steps.  One that is "in_order" matches only if
 * both servers have the rows in the same order, but takes a third of the time.
 * If the source refuses the query, the checksum is void.
 */
extern void checksum_request(const ChecksumPlan *plan, Connection *reader,
							 const KeyRange *range, bool in_order);
extern Checksum checksum_receive(Connection *reader, bool in_order);

/* Of the live rows "t" that meet a condition.  "order" is SQL, or NULL. */
extern Checksum checksum_local(const ChecksumPlan *plan, const char *condition,
							   const char *order);

/* Adds the checksum of further rows.  Neither may be one in order. */
extern void checksum_add(Checksum *total, const Checksum *part);

extern bool checksums_match(const Checksum *a, const Checksum *b);

#endif

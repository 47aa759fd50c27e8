/*
 * gtid.h
 *		Sets of global transaction ids.
 *
 * A MySQL set holds ranges of numbers for each UUID and tag.  A MariaDB set is
 * a replication position: the last transaction of each domain, which stands for
 * all of that domain with a number up to its own.
 */
#ifndef BASE_GTID_H
#define BASE_GTID_H

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

#define GTID_UUID_SIZE 16
#define GTID_TAG_SIZE 33

/* Room for one GTID as text. */
#define GTID_TEXT_SIZE 96

/* In a set that is parsed or read. */
#define GTID_SET_MAX_RANGES 1000000
#define GTID_SET_MAX_DOMAINS 10000

typedef struct Gtid
{
	bool is_mariadb;
	uint64_t number;

	/* MySQL */
	uint8_t uuid[GTID_UUID_SIZE];
	char tag[GTID_TAG_SIZE]; /* in lower case; "" if none */

	/* MariaDB */
	uint32_t domain;
	uint32_t server_id;
} Gtid;

/* Grows in the arena that it was made in, with its ranges, not its GTIDs. */
typedef struct GtidSet GtidSet;

extern GtidSet *gtid_set_create(Arena arena, bool is_mariadb);
extern GtidSet *gtid_set_copy(Arena arena, const GtidSet *set);

/* As the server prints it, in any case, order and spacing.  NULL on failure. */
extern GtidSet *gtid_set_parse(Arena arena, bool is_mariadb, const char *text,
							   Failure *failure);

/* From the body of a Previous_gtids or Gtid_list event.  NULL on failure. */
extern GtidSet *gtid_set_read(Arena arena, bool is_mariadb, const uint8_t *body,
							  size_t length, Failure *failure);

/* On MariaDB it becomes its domain's last, so add in the order of the log. */
extern void gtid_set_add(GtidSet *set, const Gtid *gtid);

/* The union; of a MariaDB domain, the higher number. */
extern void gtid_set_merge(GtidSet *set, const GtidSet *other);

extern bool gtid_set_contains(const GtidSet *set, const Gtid *gtid);
extern bool gtid_set_is_subset(const GtidSet *part, const GtidSet *whole);

/* The last GTID of each MariaDB domain, valid until the set changes. */
extern const Gtid *gtid_set_domains(const GtidSet *set, int *count);

/* As the server prints it, but on one line. */
extern char *gtid_set_print(Arena arena, const GtidSet *set);
extern void gtid_print(const Gtid *gtid, char text[GTID_TEXT_SIZE]);

#endif

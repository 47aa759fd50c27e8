/*
 * gtid.c
 *		Sets of global transaction ids.
 */
#include "base/gtid.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/reader.h"

#define MAX_MYSQL_NUMBER (INT64_MAX - 1)

/* A Previous_gtids with tags has this byte on either side of its count. */
#define FORMAT_TAGGED 1

/* The bits above are flags. */
#define GTID_LIST_COUNT_MASK 0x0fffffff

typedef struct Range
{
	Gtid first;
	uint64_t last;
} Range;

/* MySQL's has ranges, in order and not touching; MariaDB's, sorted domains. */
struct GtidSet
{
	Arena arena;
	bool is_mariadb;
	size_t count;
	size_t capacity;
	union
	{
		void *items;
		Range *ranges;
		Gtid *domains;
	};
};

GtidSet *
gtid_set_create(Arena arena, bool is_mariadb)
{
	GtidSet *set = arena_alloc(arena, sizeof(GtidSet));

	set->arena = arena;
	set->is_mariadb = is_mariadb;
	return set;
}

static size_t
item_size(const GtidSet *set)
{
	return set->is_mariadb ? sizeof(Gtid) : sizeof(Range);
}

static void
insert_item(GtidSet *set, size_t index, const void *item)
{
	size_t size = item_size(set);
	char *slot;

	if (set->count == set->capacity)
	{
		void *smaller = set->items;

		set->capacity = set->capacity ? 2 * set->capacity : 4;
		set->items = arena_alloc(set->arena, set->capacity * size);
		if (smaller != NULL)
			memcpy(set->items, smaller, set->count * size);
	}
	slot = (char *) set->items + index * size;
	memmove(slot + size, slot, (set->count - index) * size);
	memcpy(slot, item, size);
	set->count++;
}

GtidSet *
gtid_set_copy(Arena arena, const GtidSet *set)
{
	GtidSet *copy = gtid_set_create(arena, set->is_mariadb);

	copy->count = copy->capacity = set->count;
	if (set->count > 0)
		copy->items =
			arena_copy(arena, set->items, set->count * item_size(set));
	return copy;
}

/* By UUID and tag. */
static int
compare_origins(const Gtid *a, const Gtid *b)
{
	int by_uuid = memcmp(a->uuid, b->uuid, GTID_UUID_SIZE);

	return by_uuid != 0 ? by_uuid : strcmp(a->tag, b->tag);
}

static int
compare_gtids(const Gtid *a, const Gtid *b)
{
	int by_origin = compare_origins(a, b);

	if (by_origin != 0)
		return by_origin;
	return (a->number > b->number) - (a->number < b->number);
}

static int
compare_ranges(const void *a, const void *b)
{
	return compare_gtids(&((const Range *) a)->first,
						 &((const Range *) b)->first);
}

/* How many ranges start, or domains lie, at or before the GTID. */
static size_t
count_up_to(const GtidSet *set, const Gtid *gtid)
{
	size_t low = 0;
	size_t high = set->count;

	while (low < high)
	{
		size_t middle = low + (high - low) / 2;

		if (set->is_mariadb
				? set->domains[middle].domain <= gtid->domain
				: compare_gtids(&set->ranges[middle].first, gtid) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Extends a range by one that starts no earlier, if the two touch. */
static bool
absorb(Range *range, const Range *next)
{
	if (compare_origins(&range->first, &next->first) != 0 ||
		next->first.number > range->last + 1)
		return false;
	if (next->last > range->last)
		range->last = next->last;
	return true;
}

/* Restores the order after ranges were appended. */
static void
normalize(GtidSet *set)
{
	size_t kept = 1;

	if (set->is_mariadb || set->count == 0)
		return;
	qsort(set->ranges, set->count, sizeof(Range), compare_ranges);
	for (size_t i = 1; i < set->count; i++)
		if (!absorb(&set->ranges[kept - 1], &set->ranges[i]))
			set->ranges[kept++] = set->ranges[i];
	set->count = kept;
}

void
gtid_set_add(GtidSet *set, const Gtid *gtid)
{
	size_t next = count_up_to(set, gtid);
	Range range = {*gtid, gtid->number};

	if (set->is_mariadb)
	{
		if (next > 0 && set->domains[next - 1].domain == gtid->domain)
			set->domains[next - 1] = *gtid;
		else
			insert_item(set, next, gtid);
		return;
	}

	if (next == 0 || !absorb(&set->ranges[next - 1], &range))
		insert_item(set, next++, &range);
	if (next < set->count && absorb(&set->ranges[next - 1], &set->ranges[next]))
	{
		set->count--;
		memmove(&set->ranges[next], &set->ranges[next + 1],
				(set->count - next) * sizeof(Range));
	}
}

/* Whether the set has all from "first" to the number "last". */
static bool
covers(const GtidSet *set, const Gtid *first, uint64_t last)
{
	size_t next = count_up_to(set, first);

	if (next == 0 || set->is_mariadb != first->is_mariadb)
		return false;
	if (set->is_mariadb)
		return set->domains[next - 1].domain == first->domain &&
			   set->domains[next - 1].number >= last;
	return compare_origins(&set->ranges[next - 1].first, first) == 0 &&
		   set->ranges[next - 1].last >= last;
}

bool
gtid_set_contains(const GtidSet *set, const Gtid *gtid)
{
	return covers(set, gtid, gtid->number);
}

bool
gtid_set_is_subset(const GtidSet *part, const GtidSet *whole)
{
	for (size_t i = 0; i < part->count; i++)
		if (part->is_mariadb
				? !gtid_set_contains(whole, &part->domains[i])
				: !covers(whole, &part->ranges[i].first, part->ranges[i].last))
			return false;
	return true;
}

const Gtid *
gtid_set_domains(const GtidSet *set, int *count)
{
	*count = set->is_mariadb ? (int) set->count : 0;
	return set->domains;
}

void
gtid_set_merge(GtidSet *set, const GtidSet *other)
{
	if (set == other || set->is_mariadb != other->is_mariadb)
		return;
	for (size_t i = 0; i < other->count; i++)
		if (!set->is_mariadb)
			insert_item(set, set->count, &other->ranges[i]);
		else if (!gtid_set_contains(set, &other->domains[i]))
			gtid_set_add(set, &other->domains[i]);
	normalize(set);
}

static bool
check_size(const GtidSet *set, Failure *failure)
{
	int limit = set->is_mariadb ? GTID_SET_MAX_DOMAINS : GTID_SET_MAX_RANGES;

	return set->count <= (size_t) limit ||
		   fail(failure, FAILURE_LIMIT, "a GTID set may have at most %d %s",
				limit, set->is_mariadb ? "domains" : "ranges");
}

/*
 * Reading text
 */

static void
skip_spaces(const char **text)
{
	*text += strspn(*text, " \t\r\n");
}

static bool
accept_symbol(const char **text, char symbol)
{
	skip_spaces(text);
	if (**text != symbol)
		return false;
	(*text)++;
	skip_spaces(text);
	return true;
}

static bool
is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static char
lower(char c)
{
	return (char) (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool
parse_number(const char **text, uint64_t maximum, uint64_t *number)
{
	const char *c = *text;

	for (*number = 0; is_digit(*c); c++)
	{
		uint64_t digit = (uint64_t) (*c - '0');

		if (*number > (maximum - digit) / 10)
			return false;
		*number = *number * 10 + digit;
	}
	if (c == *text)
		return false;
	*text = c;
	return true;
}

static bool
dash_precedes(int uuid_byte)
{
	return uuid_byte == 4 || uuid_byte == 6 || uuid_byte == 8 ||
		   uuid_byte == 10;
}

static bool
parse_uuid(const char **text, uint8_t uuid[GTID_UUID_SIZE])
{
	const char *c = *text;

	for (int i = 0; i < 2 * GTID_UUID_SIZE; i++)
	{
		char digit;

		if (i % 2 == 0 && dash_precedes(i / 2) && *c++ != '-')
			return false;
		digit = lower(*c++);
		if (!is_digit(digit) && (digit < 'a' || digit > 'f'))
			return false;
		uuid[i / 2] =
			(uint8_t) (uuid[i / 2] << 4 |
					   (is_digit(digit) ? digit - '0' : digit - 'a' + 10));
	}
	*text = c;
	return true;
}

/* Copies the tag that the text begins with, and returns its length. */
static size_t
copy_tag(char tag[GTID_TAG_SIZE], const char *text, size_t limit)
{
	size_t length = 0;

	for (; length < limit && length < GTID_TAG_SIZE - 1; length++)
	{
		char c = lower(text[length]);

		if (c != '_' && (c < 'a' || c > 'z') && !(length > 0 && is_digit(c)))
			break;
		tag[length] = c;
	}
	tag[length] = '\0';
	return length;
}

static bool
parse_range(const char **text, Range *range)
{
	if (!parse_number(text, MAX_MYSQL_NUMBER, &range->first.number))
		return false;
	range->last = range->first.number;
	if (accept_symbol(text, '-') &&
		!parse_number(text, MAX_MYSQL_NUMBER, &range->last))
		return false;
	return range->first.number >= 1 && range->first.number <= range->last;
}

/* uuid:1-5:7:tag:1-3 */
static bool
parse_mysql_item(const char **text, GtidSet *set)
{
	Range range = {0};
	bool ends_in_range = false;

	if (!parse_uuid(text, range.first.uuid))
		return false;
	while (set->count <= GTID_SET_MAX_RANGES && accept_symbol(text, ':'))
	{
		ends_in_range = is_digit(**text);
		if (ends_in_range)
		{
			if (!parse_range(text, &range))
				return false;
			insert_item(set, set->count, &range);
			continue;
		}
		*text += copy_tag(range.first.tag, *text, SIZE_MAX);
		if (range.first.tag[0] == '\0')
			return false;
	}
	return ends_in_range;
}

/* domain-server-number */
static bool
parse_mariadb_item(const char **text, GtidSet *set)
{
	Gtid gtid = {.is_mariadb = true};
	uint64_t domain;
	uint64_t server_id;

	if (!parse_number(text, UINT32_MAX, &domain) || !accept_symbol(text, '-') ||
		!parse_number(text, UINT32_MAX, &server_id) ||
		!accept_symbol(text, '-') ||
		!parse_number(text, UINT64_MAX, &gtid.number))
		return false;
	gtid.domain = (uint32_t) domain;
	gtid.server_id = (uint32_t) server_id;
	if (!gtid_set_contains(set, &gtid))
		gtid_set_add(set, &gtid);
	return true;
}

GtidSet *
gtid_set_parse(Arena arena, bool is_mariadb, const char *text, Failure *failure)
{
	GtidSet *set = gtid_set_create(arena, is_mariadb);
	const char *next = text;

	for (skip_spaces(&next); *next != '\0';)
	{
		bool parsed =
			*next == ',' || (is_mariadb ? parse_mariadb_item(&next, set)
										: parse_mysql_item(&next, set));

		if (!check_size(set, failure))
			return NULL;
		if (!parsed || (!accept_symbol(&next, ',') && *next != '\0'))
		{
			fail(
				failure, FAILURE_SYNTAX,
				"invalid GTID set at character %td: this server's look like %s",
				next - text + 1,
				is_mariadb ? "0-1-23,1-2-7"
						   : "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23:25");
			return NULL;
		}
	}
	normalize(set);
	return set;
}

/*
 * Reading events
 */

static void
read_origin(Reader *reader, bool has_tags, Gtid *origin)
{
	const uint8_t *uuid = read_bytes(reader, GTID_UUID_SIZE);
	uint64_t length = has_tags ? read_varlen(reader) : 0;
	const uint8_t *tag = read_bytes(reader, length);

	if (reader->overrun ||
		copy_tag(origin->tag, (const char *) tag, length) != length)
		reader_fail(reader);
	else
		memcpy(origin->uuid, uuid, GTID_UUID_SIZE);
}

static void
read_previous_gtids(Reader *reader, GtidSet *set)
{
	uint64_t origins = read_u64(reader);
	bool has_tags = origins >> 56 == FORMAT_TAGGED;

	if (has_tags)
		origins = origins << 8 >> 16;
	for (; origins > 0 && !reader->overrun; origins--)
	{
		Range range = {0};

		read_origin(reader, has_tags, &range.first);
		for (uint64_t left = read_u64(reader);
			 left > 0 && !reader->overrun && set->count <= GTID_SET_MAX_RANGES;
			 left--)
		{
			range.first.number = read_u64(reader);
			range.last = read_u64(reader) - 1;
			if (range.first.number < 1 || range.first.number > range.last ||
				range.last > MAX_MYSQL_NUMBER)
				reader_fail(reader);
			insert_item(set, set->count, &range);
		}
	}
}

/* It has a GTID for each domain and server, with each domain's newest last. */
static void
read_gtid_list(Reader *reader, GtidSet *set)
{
	for (uint32_t left = read_u32(reader) & GTID_LIST_COUNT_MASK;
		 left > 0 && !reader->overrun && set->count <= GTID_SET_MAX_DOMAINS;
		 left--)
	{
		Gtid gtid = {.is_mariadb = true};

		gtid.domain = read_u32(reader);
		gtid.server_id = read_u32(reader);
		gtid.number = read_u64(reader);
		gtid_set_add(set, &gtid);
	}
}

GtidSet *
gtid_set_read(Arena arena, bool is_mariadb, const uint8_t *body, size_t length,
			  Failure *failure)
{
	GtidSet *set = gtid_set_create(arena, is_mariadb);
	Reader reader = reader_over(body, length);

	if (is_mariadb)
		read_gtid_list(&reader, set);
	else
		read_previous_gtids(&reader, set);
	if (!check_size(set, failure))
		return NULL;
	if (reader.overrun)
	{
		fail(failure, FAILURE_CORRUPT,
			 "the list of earlier GTIDs is cut short or damaged");
		return NULL;
	}
	normalize(set);
	return set;
}

/*
 * Printing
 */

static char *
print_uuid(char *to, const uint8_t uuid[GTID_UUID_SIZE])
{
	static const char digits[] = "0123456789abcdef";

	for (int i = 0; i < GTID_UUID_SIZE; i++)
	{
		if (dash_precedes(i))
			*to++ = '-';
		*to++ = digits[uuid[i] >> 4];
		*to++ = digits[uuid[i] & 0xf];
	}
	return to;
}

/* Leaves out the UUID and tag that "previous", which may be NULL, shares. */
static char *
print_gtid(char *to, const Gtid *gtid, const Gtid *previous)
{
	bool same_uuid = previous != NULL && !gtid->is_mariadb &&
					 memcmp(previous->uuid, gtid->uuid, GTID_UUID_SIZE) == 0;

	if (previous != NULL && !same_uuid)
		*to++ = ',';
	if (gtid->is_mariadb)
		return to + sprintf(to, "%" PRIu32 "-%" PRIu32 "-%" PRIu64,
							gtid->domain, gtid->server_id, gtid->number);
	if (!same_uuid)
		to = print_uuid(to, gtid->uuid);
	if (strcmp(gtid->tag, same_uuid ? previous->tag : "") != 0)
		to += sprintf(to, ":%s", gtid->tag);
	return to + sprintf(to, ":%" PRIu64, gtid->number);
}

void
gtid_print(const Gtid *gtid, char text[GTID_TEXT_SIZE])
{
	print_gtid(text, gtid, NULL);
}

char *
gtid_set_print(Arena arena, const GtidSet *set)
{
	size_t widest_range = GTID_TEXT_SIZE + sizeof("-18446744073709551615");
	char *text = arena_alloc(arena, set->count * widest_range + 1);
	char *to = text;
	const Gtid *previous = NULL;

	for (size_t i = 0; i < set->count; i++)
	{
		const Gtid *gtid =
			set->is_mariadb ? &set->domains[i] : &set->ranges[i].first;

		to = print_gtid(to, gtid, previous);
		if (!set->is_mariadb && set->ranges[i].last != gtid->number)
			to += sprintf(to, "-%" PRIu64, set->ranges[i].last);
		previous = gtid;
	}
	return text;
}

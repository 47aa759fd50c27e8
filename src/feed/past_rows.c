/*
 * past_rows.c
 *		Today's rows, less those that came since a moment, plus those that went.
 *
 * Rows are sorted by their identity, and within it by the order of the log.
 * With a key, the first one decides: an old row is what the key had at the
 * moment, and a new row shows that it had none.  Without a key, they are
 * counted.
 *
 * Most of a large table has not changed.  A Bloom filter of the log's
 * identities lets those rows bypass the sort.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "common/compat.h"
#include "feed/past_rows.h"

/*
 * Beyond this many changed rows, more and more unchanged ones are sorted too.
 */
#define FILTERED_ROWS 2000000

/*
 * A record is a bytea, which sorts bytewise: a Head, the identity, a Tail, and
 * for each cell its length or -1 and its bytes.
 */
typedef struct Head
{
	uint32 hash; /* so that most comparisons end here */
	uint32 length;
} Head;

typedef struct Tail
{
	uint64 order; /* big-endian */
	void *layout;
	RowRole role;
} Tail;

struct PastRows
{
	int ncells;
	bool is_keyed;
	MemoryContext context;
	Tuplesortstate *sort;
	bloom_filter *changed; /* NULL until the log has had a row */
	uint64 added;
	StringInfoData record;

	/* Reading. */
	bool is_sorted;
	bytea *next;   /* the first record of the next identity, or NULL */
	bytea *shown;  /* the record that is returned for this one */
	int64 repeats; /* how often it is still to be returned */
	PastRow row;
	Cell *cells;
	bool is_short;
};

PastRows *
past_rows_create(int ncells, bool is_keyed)
{
	PastRows *rows = palloc0(sizeof(PastRows));

	rows->ncells = ncells;
	rows->is_keyed = is_keyed;
	rows->context = CurrentMemoryContext;
	rows->sort = tuplesort_begin_datum(
		BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
		InvalidOid, false, work_mem, NULL, TUPLESORT_NONE);
	rows->cells = palloc((ncells + 1) * sizeof(Cell));
	initStringInfo(&rows->record);
	return rows;
}

void
past_rows_free(PastRows *rows)
{
	tuplesort_end(rows->sort);
}

static void
append(StringInfo record, const void *data, size_t length)
{
	appendBinaryStringInfoNT(record, data, (int) length);
}

static void
put_record(PastRows *rows, RowRole role, StringInfo identity, PastRow row)
{
	StringInfo record = &rows->record;
	Head head = {hash_bytes((uint8 *) identity->data, identity->len),
				 (uint32) identity->len};
	Tail tail;

	memset(&tail, 0, sizeof(tail));
	tail.order = pg_hton64(rows->added++);
	tail.layout = row.layout;
	tail.role = role;
	record->len = VARHDRSZ;
	append(record, &head, sizeof(head));
	append(record, identity->data, identity->len);
	append(record, &tail, sizeof(tail));
	for (int i = 0; role != ROW_NEW && i < rows->ncells; i++)
	{
		const Cell *cell = &row.cells[i];
		int32 length = cell->state == CELL_VALUE ? (int32) cell->length : -1;

		append(record, &length, sizeof(length));
		if (length > 0)
			append(record, cell->data, length);
	}
	SET_VARSIZE(record->data, record->len);
	tuplesort_putdatum(rows->sort, PointerGetDatum(record->data), false);
}

bool
past_rows_add(PastRows *rows, RowRole role, StringInfo identity, PastRow row)
{
	uint8 *bytes = (uint8 *) identity->data;

	Assert(!rows->is_sorted);
	if (role == ROW_CURRENT &&
		(rows->changed == NULL ||
		 bloom_lacks_element(rows->changed, bytes, identity->len)))
		return false;
	if (rows->changed == NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(rows->context);

		rows->changed = bloom_create(FILTERED_ROWS, work_mem / 2, 0);
		MemoryContextSwitchTo(old);
	}
	if (role != ROW_CURRENT)
		bloom_add_element(rows->changed, bytes, identity->len);
	put_record(rows, role, identity, row);
	return true;
}

/* The length of the record's Head and identity. */
static size_t
identity_end(const bytea *record)
{
	Head head;

	memcpy(&head, VARDATA(record), sizeof(head));
	return sizeof(head) + head.length;
}

static Tail
tail_of(const bytea *record)
{
	Tail tail;

	memcpy(&tail, VARDATA(record) + identity_end(record), sizeof(tail));
	return tail;
}

static bool
same_identity(const bytea *a, const bytea *b)
{
	return identity_end(a) == identity_end(b) &&
		   memcmp(VARDATA(a), VARDATA(b), identity_end(a)) == 0;
}

static bytea *
get_record(PastRows *rows)
{
	MemoryContext old = MemoryContextSwitchTo(rows->context);
	Datum record;
	bool isnull;
	bool found = tuplesort_copy_datum(rows->sort, &record, &isnull);

	MemoryContextSwitchTo(old);
	CHECK_FOR_INTERRUPTS();
	return found ? (bytea *) DatumGetPointer(record) : NULL;
}

static void
unpack(PastRows *rows, const bytea *record)
{
	const char *next = VARDATA(record) + identity_end(record) + sizeof(Tail);

	rows->row = (PastRow){tail_of(record).layout, rows->cells};
	for (int i = 0; i < rows->ncells; i++)
	{
		int32 length;

		memcpy(&length, next, sizeof(length));
		next += sizeof(length);
		rows->cells[i] = (Cell){(const uint8 *) next, Max(length, 0),
								length < 0 ? CELL_NULL : CELL_VALUE};
		next += rows->cells[i].length;
	}
}

/* Reads all records of the next identity, and sets "shown" and "repeats". */
static void
settle_identity(PastRows *rows)
{
	bool was_there = tail_of(rows->next).role != ROW_NEW;
	int64 count = was_there ? 1 : -1;

	if (rows->shown != NULL)
		pfree(rows->shown);
	rows->shown = rows->next;
	while ((rows->next = get_record(rows)) != NULL &&
		   same_identity(rows->next, rows->shown))
	{
		bool has_cells = tail_of(rows->shown).role != ROW_NEW;

		count += tail_of(rows->next).role == ROW_NEW ? -1 : 1;
		pfree(has_cells ? rows->next : rows->shown);
		if (!has_cells)
			rows->shown = rows->next;
	}
	rows->repeats = rows->is_keyed ? was_there : count;
	rows->is_short |= rows->repeats < 0;
	if (rows->repeats > 0)
		unpack(rows, rows->shown);
}

PastRow
past_rows_next(PastRows *rows)
{
	if (!rows->is_sorted)
	{
		tuplesort_performsort(rows->sort);
		rows->is_sorted = true;
		rows->next = get_record(rows);
	}
	while (rows->repeats <= 0 && rows->next != NULL)
		settle_identity(rows);
	return rows->repeats-- > 0 ? rows->row : (PastRow){0};
}

bool
past_rows_are_short(const PastRows *rows)
{
	return rows->is_short;
}

/*
 * key_index.h
 *		The index by which a target's rows are found.
 */
#ifndef TARGET_KEY_INDEX_H
#define TARGET_KEY_INDEX_H

#include "catalog/pg_attribute.h"
#include "nodes/bitmapset.h"
#include "utils/relcache.h"

#include "target/target.h"

#define ROW_HASH_FORMAT "hash_record_extended(ROW(%s), 0)"

typedef struct KeyIndex
{
	Oid oid;		/* InvalidOid if no index helps */
	int nkeys;		/* its leading columns that the attributes determine */
	int nhashed;	/* the attributes in its hash */
	bool is_hash;	/* it is ours, on a hash of the attributes */
	bool selective; /* it leads to few rows besides the wanted one */
} KeyIndex;

/* The best btree for finding rows by the values of those attributes. */
extern KeyIndex key_index_choose(Oid relid, const Bitmapset *attributes);

/* Whether the index is one of ours, on a hash. */
extern bool key_index_is_row_hash(Relation index);

/* The attribute numbers that an index of ours hashes, in their order. */
extern List *key_index_hashed_attributes(Oid index_oid);

/* Whether it has a nondeterministic collation, as one that ignores case. */
extern bool attribute_ignores_differences(Oid relid,
										  const Attribute *attribute);

/* The same as the next function, for a value that is sought in a column. */
extern const char *key_index_sought_sql(const char *value,
										Form_pg_attribute column);

/* What such an index hashes for a value; NULL if it leaves the type out. */
extern const char *key_index_hashed_sql(const char *value, Oid type);

/*
 * Adds a primary key or an index on the replica identity, unless an index is
 * selective already.  The kind is NULL for a staging table.  A journal's leads
 * to the records of a key, in their order.
 */
extern void key_index_ensure(Target target, const Layout *layout,
							 const TargetKind *kind, bool as_primary_key);

/* Drops the primary key if it is the layout's, and says whether it was. */
extern bool key_index_drop_primary(Target target, const Layout *layout,
								   const TargetKind *kind);
extern void key_index_drop_hash(Target target);

/* Drops the btree on that layout's key that a journal has got from us. */
extern void key_index_drop_of_journal(Target target, const Layout *layout,
									  const TargetKind *kind);

/* Adds the index of a journal's VOIDING_RECORDS, if it is missing. */
extern void key_index_ensure_voiding(Target target);

/* SQL that a journal's index serves: the records "t" and "o" have one key. */
extern char *key_index_match_sql(const Binding *binding);

/* A condition: the identities of the rows "t" and "s" have the same hash. */
extern char *key_index_same_hash_sql(const Binding *binding, Oid relid);

/* "left = right", by the equality of the type whatever the search_path. */
extern char *equality_sql(const char *left, const char *right, Oid type);

#endif

/*
 * key_index.c
 *		The index by which a target's rows are found.
 *
 * That is the primary key where there can be one.  A table without a key, or
 * with one too long for a btree, gets an index on a hash of the columns.  A
 * journal has many records for each key, so its index is not unique.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_proc.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "target/helper_index.h"
#include "target/key_index.h"
#include "target/owner.h"

bool
key_index_is_row_hash(Relation index)
{
	List *expressions = RelationGetIndexExpressions(index);

	return index->rd_index->indkey.values[0] == 0 && expressions != NIL &&
		   IsA(linitial(expressions), FuncExpr) &&
		   ((FuncExpr *) linitial(expressions))->funcid ==
			   F_HASH_RECORD_EXTENDED;
}

/* How well an index serves to find rows by the values of those attributes. */
static KeyIndex
rate_index(Relation index, const Bitmapset *attributes)
{
	Form_pg_index form = index->rd_index;
	KeyIndex rating = {.oid = RelationGetRelid(index)};

	if (index->rd_rel->relam != BTREE_AM_OID || !form->indisvalid ||
		RelationGetIndexPredicate(index) != NIL)
		return rating;
	if (key_index_is_row_hash(index))
	{
		List *hashed = key_index_hashed_attributes(rating.oid);

		foreach_int(number, hashed)
		{
			if (!bms_is_member(number, attributes))
				return rating;
		}
		return (KeyIndex){rating.oid, 1, list_length(hashed), true, true};
	}
	while (rating.nkeys < form->indnkeyatts &&
		   bms_is_member(form->indkey.values[rating.nkeys], attributes))
		rating.nkeys++;
	rating.selective =
		rating.nkeys > 0 &&
		(rating.nkeys == bms_num_members(attributes) ||
		 (form->indisprimary && rating.nkeys == form->indnkeyatts));
	return rating;
}

static bool
is_better(KeyIndex a, KeyIndex b)
{
	if (a.selective != b.selective)
		return a.selective;
	return a.is_hash && b.is_hash ? a.nhashed > b.nhashed : a.nkeys > b.nkeys;
}

KeyIndex
key_index_choose(Oid relid, const Bitmapset *attributes)
{
	Relation relation = relation_open(relid, AccessShareLock);
	KeyIndex best = {0};

	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		KeyIndex rating = rate_index(index, attributes);

		index_close(index, NoLock);
		if (is_better(rating, best))
			best = rating;
	}
	relation_close(relation, NoLock);
	return best;
}

List *
key_index_hashed_attributes(Oid index_oid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	List *columns =
		pull_var_clause((Node *) RelationGetIndexExpressions(index), 0);
	List *result = NIL;

	index_close(index, NoLock);
	foreach_ptr(Var, column, columns)
		result = lappend_int(result, column->varattno);
	return result;
}

static List *
key_attributes(const Binding *binding)
{
	List *attributes = NIL;

	foreach_int(column, binding->layout->key)
		attributes =
			lappend(attributes, (void *) binding->columns[column].local);
	return attributes;
}

/* The Attributes of the replica identity, with a shard's origin. */
static List *
identity_attributes(Oid relid, const Layout *layout, const TargetKind *kind)
{
	Binding *binding = binding_create(layout, relid);
	List *attributes = key_attributes(binding);

	for (int i = 0; !binding->keyed && i < layout->def->ncolumns; i++)
	{
		if (binding->columns[i].in_identity)
			attributes =
				lappend(attributes, (void *) binding->columns[i].local);
	}
	if (kind != NULL && kind->is_shared)
		attributes = lappend(attributes,
							 attribute_get(relid, kind->added[ADDED_ORIGIN]));
	return attributes;
}

static bool
is_hashable(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC)
						  ->hash_extended_proc);
}

/* For a type without a hash: a function to its bytes, or InvalidOid. */
static Oid
hashable_stand_in(Oid type)
{
	int16 length;
	bool by_value;
	char alignment;
	char delimiter;
	Oid parameter;
	Oid send;

	if (is_hashable(type))
		return InvalidOid;
	get_type_io_data(type, IOFunc_send, &length, &by_value, &alignment,
					 &delimiter, &parameter, &send);
	return OidIsValid(send) && func_volatile(send) == PROVOLATILE_IMMUTABLE
			   ? send
			   : InvalidOid;
}

const char *
key_index_hashed_sql(const char *value, Oid type)
{
	Oid function = hashable_stand_in(type);

	if (!OidIsValid(function))
		return is_hashable(type) ? value : NULL;
	return psprintf("%s(%s)",
					quote_qualified_identifier(
						get_namespace_name(get_func_namespace(function)),
						get_func_name(function)),
					value);
}

bool
attribute_ignores_differences(Oid relid, const Attribute *attribute)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(relid, attribute->number, &type, &typmod, &collation);
	return OidIsValid(collation) && !get_collation_isdeterministic(collation);
}

/* Under a nondeterministic collation, text has another hash. */
const char *
key_index_sought_sql(const char *value, Form_pg_attribute column)
{
	if (OidIsValid(column->attcollation) &&
		!get_collation_isdeterministic(column->attcollation))
		value = psprintf("%s COLLATE %s", value,
						 generate_collation_name(column->attcollation));
	return key_index_hashed_sql(value, column->atttypid);
}

static char *
column_list(List *attributes, const char *prefix, bool for_hash)
{
	StringInfo list = makeStringInfo();

	foreach_ptr(Attribute, attribute, attributes)
	{
		const char *item = psprintf("%s%s", prefix, attribute->quoted);

		if (for_hash)
			item = key_index_hashed_sql(item, attribute->type.oid);
		if (item != NULL)
			append_item(list, item);
	}
	return list->data;
}

static Bitmapset *
attribute_numbers(List *attributes, int offset)
{
	Bitmapset *numbers = NULL;

	foreach_ptr(Attribute, attribute, attributes)
		numbers = bms_add_member(numbers, attribute->number - offset);
	return numbers;
}

static List *
journal_attributes(Oid relid, const Layout *layout, const TargetKind *kind)
{
	if (layout->key == NIL || layout->key_is_long)
		return key_attributes(binding_create(layout, relid));
	return lappend(identity_attributes(relid, layout, kind),
				   attribute_get(relid, "_id"));
}

/* A hash that leaves out a BIT column, say, can lead to every row. */
static bool
has_index_for(Oid relid, List *attributes)
{
	KeyIndex index = key_index_choose(relid, attribute_numbers(attributes, 0));

	foreach_ptr(Attribute, attribute, index.is_hash ? attributes : NIL)
	{
		if (OidIsValid(hashable_stand_in(attribute->type.oid)) &&
			!list_member_int(key_index_hashed_attributes(index.oid),
							 attribute->number))
			return false;
	}
	return index.selective;
}

void
key_index_ensure(Target target, const Layout *layout, const TargetKind *kind,
				 bool as_primary_key)
{
	bool is_journal = kind != NULL && kind->is_journal;
	List *attributes = is_journal
						   ? journal_attributes(target.relid, layout, kind)
						   : identity_attributes(target.relid, layout, kind);
	bool fits_btree = layout->key != NIL && !layout->key_is_long;
	char *columns = column_list(attributes, "", !fits_btree);
	Oid constraint;

	if (get_rel_relkind(target.relid) == RELKIND_FOREIGN_TABLE ||
		columns[0] == '\0')
		return;
	if (key_can_be_primary(layout) && as_primary_key && !is_journal &&
		get_rel_relkind(target.relid) == RELKIND_RELATION &&
		get_primary_key_attnos(target.relid, true, &constraint) == NULL)
		execute_as(target.owner, "ALTER TABLE %s ADD PRIMARY KEY (%s)",
				   target.name, columns);
	else if (has_index_for(target.relid, attributes))
		return;
	else if (fits_btree)
		helper_index_create(target.owner, target, columns);
	else
		helper_index_create(
			target.owner, target,
			psprintf(ROW_HASH_FORMAT "%s", columns, is_journal ? ", _id" : ""));
}

bool
key_index_drop_primary(Target target, const Layout *layout,
					   const TargetKind *kind)
{
	Oid constraint;
	Bitmapset *primary =
		get_primary_key_attnos(target.relid, true, &constraint);

	if (primary == NULL || layout->key == NIL ||
		!bms_equal(primary, attribute_numbers(
								identity_attributes(target.relid, layout, kind),
								FirstLowInvalidHeapAttributeNumber)))
		return false;
	execute_as(target.owner, "ALTER TABLE %s DROP CONSTRAINT %s", target.name,
			   quote_identifier(get_constraint_name(constraint)));
	return true;
}

void
key_index_drop_hash(Target target)
{
	foreach_oid(index_oid, index_oids(target.relid))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		bool ours = key_index_is_row_hash(index);

		index_close(index, NoLock);
		if (ours)
			execute_as(target.owner, "DROP INDEX %s",
					   target_describe(index_oid).name);
	}
}

void
key_index_drop_of_journal(Target target, const Layout *layout,
						  const TargetKind *kind)
{
	KeyIndex index;

	if (layout->key == NIL || layout->key_is_long)
		return;
	index = key_index_choose(
		target.relid,
		attribute_numbers(journal_attributes(target.relid, layout, kind), 0));
	if (index.selective && index.nkeys > list_length(layout->key) &&
		!OidIsValid(get_index_constraint(index.oid)))
		execute_as(target.owner, "DROP INDEX %s",
				   target_describe(index.oid).name);
}

void
key_index_ensure_voiding(Target target)
{
	if (get_rel_relkind(target.relid) != RELKIND_FOREIGN_TABLE &&
		execute_as(
			target.owner,
			"SELECT FROM pg_index WHERE indrelid = %u AND pg_get_expr(indpred, indrelid) LIKE '%%''rekey''%%'",
			target.relid) == 0)
		execute_as(target.owner,
				   "CREATE INDEX ON %s (_id) WHERE " VOIDING_RECORDS,
				   target.name);
}

char *
key_index_match_sql(const Binding *binding)
{
	List *key = key_attributes(binding);
	char *hashed = column_list(key, "t.", true);
	char *sql = binding->layout->key_is_long && hashed[0] != '\0'
					? psprintf(ROW_HASH_FORMAT " = " ROW_HASH_FORMAT, hashed,
							   column_list(key, "o.", true))
					: "true";

	foreach_ptr(Attribute, attribute, key)
		sql = psprintf("%s AND %s", sql,
					   equality_sql(psprintf("t.%s", attribute->quoted),
									psprintf("o.%s", attribute->quoted),
									attribute->type.oid));
	return sql;
}

char *
key_index_same_hash_sql(const Binding *binding, Oid relid)
{
	List *identity = identity_attributes(relid, binding->layout, NULL);
	char *hashed = column_list(identity, "t.", true);

	return hashed[0] == '\0'
			   ? "true"
			   : psprintf(ROW_HASH_FORMAT " = " ROW_HASH_FORMAT, hashed,
						  column_list(identity, "s.", true));
}

char *
equality_sql(const char *left, const char *right, Oid type)
{
	Oid operator_oid = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
	StringInfoData sql;

	if (!OidIsValid(operator_oid))
		return psprintf("record_image_eq(ROW(%s), ROW(%s))", left, right);
	initStringInfo(&sql);
	generate_operator_clause(&sql, left, type, operator_oid, right, type);
	return sql.data;
}

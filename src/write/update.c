/*
 * update.c
 *		SQL that changes rows, also where UPDATE is not allowed to.
 *
 * UPDATE has no OVERRIDING SYSTEM VALUE, and cannot move a row out of a foreign
 * partition, a Citus shard or a TimescaleDB chunk.  There the row is deleted
 * and inserted again, with the values of its extra columns.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/compat.h"
#include "target/engine.h"
#include "target/target.h"
#include "write/update.h"

typedef struct Assignment
{
	AttrNumber number;
	const char *value;
} Assignment;

bool
is_always_identity(Oid relid, AttrNumber number)
{
	Relation relation = relation_open(relid, AccessShareLock);
	char identity =
		TupleDescAttr(RelationGetDescr(relation), number - 1)->attidentity;

	relation_close(relation, NoLock);
	return identity == ATTRIBUTE_IDENTITY_ALWAYS;
}

void
update_assign(Update *update, AttrNumber number, const char *value)
{
	Assignment *assignment = palloc(sizeof(Assignment));

	*assignment = (Assignment){number, value};
	update->assignments = lappend(update->assignments, assignment);
	update->reinserts |= is_always_identity(update->relid, number);
}

static const char *
quoted_name(const Update *update, AttrNumber number)
{
	return quote_identifier(get_attname(update->relid, number, false));
}

static const char *
new_value(const Update *update, AttrNumber number)
{
	foreach_ptr(Assignment, assignment, update->assignments)
	{
		if (assignment->number == number)
			return assignment->value;
	}
	return psprintf("t.%s", quoted_name(update, number));
}

/* The names of the columns that an INSERT can write, and their new values. */
static void
list_columns(const Update *update, StringInfo names, StringInfo values,
			 const char *(*value)(const Update *, AttrNumber))
{
	Relation relation = relation_open(update->relid, AccessShareLock);

	for (int i = 0; i < RelationGetDescr(relation)->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(RelationGetDescr(relation), i);

		if (form->attisdropped || form->attgenerated)
			continue;
		append_item(names, quoted_name(update, form->attnum));
		append_item(values, value(update, form->attnum));
	}
	relation_close(relation, NoLock);
}

static char *
reinsert_sql(const Update *update, const char *table)
{
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	list_columns(update, names, values, new_value);

	/* Counting makes the DELETE finish before the first row is inserted. */
	return psprintf(
		"WITH moved (%s) AS (DELETE FROM %s t%s%s WHERE %s RETURNING %s) "
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE "
		"SELECT * FROM moved WHERE (SELECT count(*) FROM moved) > 0",
		names->data, table, update->from ? " USING " : "",
		update->from ? update->from : "", update->where, values->data, table,
		names->data);
}

static const char *
value_of_first(const Update *update, AttrNumber number)
{
	return psprintf("CASE mysql_cdc_place WHEN 1 THEN %s ELSE t.%s END",
					new_value(update, number), quoted_name(update, number));
}

char *
update_one_sql(const Update *update)
{
	const char *table = target_describe(update->relid).name;
	StringInfo names = makeStringInfo();
	StringInfo values = makeStringInfo();

	list_columns(update, names, values, value_of_first);
	return psprintf(
		"WITH taken AS (DELETE FROM %s t WHERE %s RETURNING %s) "
		"INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s "
		"FROM (SELECT *, row_number() OVER () AS mysql_cdc_place FROM taken) t "
		"WHERE mysql_cdc_place > %d",
		table, update->where, names->data, table, names->data, values->data,
		update->assignments == NIL);
}

static bool
moves_rows(const Update *update)
{
	Bitmapset *placing = engine_placing_columns(update->relid);

	foreach_ptr(Assignment, assignment, update->assignments)
	{
		if (bms_is_member(assignment->number, placing))
			return true;
	}
	return false;
}

char *
update_sql(const Update *update)
{
	const char *table = target_describe(update->relid).name;
	StringInfo set = makeStringInfo();

	if (update->reinserts || moves_rows(update))
		return reinsert_sql(update, table);
	foreach_ptr(Assignment, assignment, update->assignments)
		append_item(set,
					psprintf("%s = %s", quoted_name(update, assignment->number),
							 assignment->value));
	return psprintf("UPDATE %s t SET %s%s%s WHERE %s", table, set->data,
					update->from ? " FROM " : "",
					update->from ? update->from : "", update->where);
}

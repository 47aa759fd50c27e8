/*
 * local_key.c
 *		Finding the rows of a range of the source's key in the target.
 *
 * Numbers, times and bytes sort alike on both servers.  Text need not, though
 * codes and UUIDs mostly do.  Its ranges are tried all the same: they divide
 * the rows on each side, so if all their checksums match, the tables are equal.
 * A row that falls into another range here only makes both ranges differ.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "common/glue.h"
#include "snapshot/key_range.h"
#include "target/owner.h"
#include "verify/local_key.h"

typedef enum PartKind
{
	PART_UNORDERED,
	PART_NUMBER,
	PART_DATE,
	PART_TIME,
	PART_BYTES,
	PART_TEXT
} PartKind;

static PartKind
part_kind(const SourceRows *source, const TableColumn *column, PgType type)
{
	bool is_mapped = same_type(type, mapped_type(column));

	if (reading_of(&source->table->convert, column, type.oid) == READ_RECODED)
		return PART_UNORDERED;
	if (column_is_integer(column))
		return is_mapped || type.oid == INT2OID || type.oid == INT4OID ||
					   type.oid == INT8OID
				   ? PART_NUMBER
				   : PART_UNORDERED;
	if (is_binary_string(column))
		return type.oid == BYTEAOID ||
					   (type.oid == UUIDOID && column->type == COLUMN_CHAR)
				   ? PART_BYTES
				   : PART_UNORDERED;
	if (column_is_string(column))
		return type.oid == TEXTOID || type.oid == VARCHAROID ? PART_TEXT
															 : PART_UNORDERED;
	if (!is_mapped)
		return PART_UNORDERED;
	switch (column->type)
	{
		case COLUMN_DECIMAL:
		case COLUMN_YEAR:
			return PART_NUMBER;
		case COLUMN_DATE:
		case COLUMN_DATETIME:
		case COLUMN_TIMESTAMP:
			return PART_DATE;
		case COLUMN_TIME:
			return PART_TIME;
		default:
			return PART_UNORDERED;
	}
}

/* Whether a btree begins with that column, or with a shard's origin and it. */
static bool
has_index_on(const SourceRows *source, AttrNumber first)
{
	const char *origin = source->table->kind.added[ADDED_ORIGIN];
	Oid relid = source->target.relid;
	Relation relation = relation_open(relid, AccessShareLock);
	bool found = false;

	foreach_oid(index_oid, RelationGetIndexList(relation))
	{
		Relation index = index_open(index_oid, AccessShareLock);
		Form_pg_index form = index->rd_index;
		int place =
			origin != NULL && form->indnkeyatts > 1 &&
			form->indkey.values[0] == attribute_get(relid, origin)->number;

		found |= index->rd_rel->relam == BTREE_AM_OID && form->indisvalid &&
				 RelationGetIndexPredicate(index) == NIL &&
				 form->indkey.values[place] == first;
		index_close(index, NoLock);
	}
	relation_close(relation, NoLock);
	return found;
}

LocalKey *
local_key_create(const SourceRows *source)
{
	const Binding *binding = source->binding;
	const KeyDef *definition = table_row_key(binding->def);
	LocalKey *key = palloc0(sizeof(LocalKey));
	StringInfo order = makeStringInfo();
	StringInfo nullable = makeStringInfo();

	if (!key_range_possible(binding->def) || binding->layout->key_is_secret ||
		binding->layout->key_is_given)
		return NULL;
	key->same_order = true;
	for (int part = 0; part < definition->nparts; part++)
	{
		int i = definition->parts[part].column;
		const Attribute *local = binding->columns[i].local;
		PartKind kind =
			part_kind(source, &binding->def->columns[i], local->type);

		if (kind == PART_UNORDERED || binding->columns[i].transform != NULL ||
			definition->parts[part].descending ||
			(part == 0 && !has_index_on(source, local->number)))
			return NULL;
		key->same_order &= kind != PART_TEXT;
		key->columns = lappend(key->columns, psprintf("t.%s", local->quoted));
		append_item(order, llast(key->columns));
		if (!local->not_null)
			appendStringInfo(nullable, " OR t.%s IS NULL", local->quoted);
	}
	key->source = source;
	key->order = order->data;

	/* A NULL key is in no range.  A journal has no such live row. */
	if (nullable->len > 0 && !source->table->kind.is_journal &&
		execute_as(source->target.owner,
				   "SELECT FROM %s t WHERE %s AND (false%s) LIMIT 1",
				   source->target.name, source->table->kind.scope,
				   nullable->data) > 0)
		return NULL;
	return key;
}

/* The value of a literal of a string, by a function of the source's. */
static char *
ask_source(const LocalKey *key, const char *format, const char *literal)
{
	char *value =
		connection_value(source_connection(key->source->table->set->source),
						 psprintf("SELECT %s v", psprintf(format, literal)));

	return value ? value : "";
}

/* NULL for a date that does not exist.  The literal is in quotes. */
static const char *
date_literal(const char *literal)
{
	char *end;
	long year = strtol(literal + 1, &end, 10);
	long month = *end == '-' ? strtol(end + 1, &end, 10) : 0;
	long day = *end == '-' ? strtol(end + 1, &end, 10) : 0;

	if (year == 0 && month == 0 && day == 0)
		return "'-infinity'";
	return year > 0 && month >= 1 && month <= MONTHS_PER_YEAR && day >= 1 &&
				   day <= day_tab[isleap(year)][month - 1]
			   ? literal
			   : NULL;
}

static const char *
text_literal(const LocalKey *key, const Attribute *local, const char *literal)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(key->source->target.relid, local->number, &type,
						  &typmod, &collation);
	return psprintf("%s::text COLLATE %s",
					quote_literal_cstr(printable(
						ask_source(key, "CONVERT(%s USING utf8mb4)", literal))),
					generate_collation_name(collation));
}

/* NULL if the local type has no such value. */
static const char *
local_literal(const LocalKey *key, int i, const char *literal)
{
	const Binding *binding = key->source->binding;
	const Attribute *local = binding->columns[i].local;
	const char *type = type_sql(local->type);

	switch (part_kind(key->source, &binding->def->columns[i], local->type))
	{
		case PART_TEXT:
			return text_literal(key, local, literal);
		case PART_BYTES:
			literal = ask_source(key, "HEX(%s)", literal);
			if (local->type.oid == BYTEAOID)
				literal = psprintf("\\x%s", literal);
			return psprintf("%s::%s", quote_literal_cstr(literal), type);
		case PART_DATE:
			literal = date_literal(literal);
			return literal ? psprintf("%s::%s", literal, type) : NULL;
		case PART_TIME:
			return psprintf("%s::%s", literal, type);
		default:
			return literal;
	}
}

/* The items from the nth on, as a row. */
static char *
row_sql(List *items, int first)
{
	StringInfo list = makeStringInfo();

	for (int i = first; i < list_length(items); i++)
		append_item(list, list_nth(items, i));
	return psprintf("(%s)", list->data);
}

static bool
sorts_before(const LocalKey *key, List *a, List *b)
{
	return a != NIL && b != NIL &&
		   execute_as(key->source->target.owner, "SELECT WHERE %s < %s",
					  row_sql(a, 0), row_sql(b, 0)) > 0;
}

List *
local_key_bound(LocalKey *key, List *literals, const Range *range)
{
	const KeyDef *definition = table_row_key(key->source->binding->def);
	List *bound = NIL;

	for (int part = 0; part < definition->nparts; part++)
	{
		int i = definition->parts[part].column;
		const char *literal = local_literal(key, i, list_nth(literals, part));

		/* Any other value divides the rows too, if not as the source does. */
		if (literal == NULL)
		{
			key->same_order = false;
			literal = local_literal(key, i, "'0000-00-00'");
		}
		bound = lappend(bound, unconstify(char *, literal));
	}
	if (!key->same_order && sorts_before(key, bound, range->after.local))
		return range->after.local;
	if (!key->same_order && sorts_before(key, range->upto.local, bound))
		return range->upto.local;
	return bound;
}

/*
 * A btree ends its scan by only the first column of a row comparison.  So the
 * parts in which the bounds agree are given as equalities.
 */
const char *
local_key_condition(const LocalKey *key, const Range *range)
{
	List *after = range->after.local;
	List *upto = range->upto.local;
	StringInfo sql = makeStringInfo();
	int part = 0;

	appendStringInfoString(sql, "true");
	if (key == NULL)
		return sql->data;
	for (; after != NIL && upto != NIL && part < list_length(after) - 1 &&
		   strcmp(list_nth(after, part), list_nth(upto, part)) == 0;
		 part++)
		appendStringInfo(sql, " AND %s = %s",
						 (char *) list_nth(key->columns, part),
						 (char *) list_nth(after, part));
	if (after != NIL)
		appendStringInfo(sql, " AND %s > %s", row_sql(key->columns, part),
						 row_sql(after, part));
	if (upto != NIL)
		appendStringInfo(sql, " AND %s <= %s", row_sql(key->columns, part),
						 row_sql(upto, part));
	return sql->data;
}

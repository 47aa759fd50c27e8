/*
 * sequences.c
 *		Making new ids go on after those that the source has given out.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "common/glue.h"
#include "cutover/action.h"
#include "cutover/sequences.h"
#include "snapshot/statistics.h"
#include "target/owner.h"

/* A sequence, and how far the columns that it fills have got. */
typedef struct UsedSequence
{
	Oid oid;
	const CutTable *table; /* the first that uses it */
	int column;
	StringInfo next_ids; /* a list of numbers */
} UsedSequence;

typedef struct UsedSequences
{
	List *all; /* in the order of their tables */
	HTAB *by_oid;
} UsedSequences;

/* nextval('name'::text) has a name, which its caller's search_path resolves. */
static Oid
sequence_by_name(Oid relid, Datum name)
{
	RangeVar *sequence =
		makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(name)));
	Oid schemas[] = {get_rel_namespace(relid),
					 get_namespace_oid("public", true)};
	Oid found = InvalidOid;

	if (sequence->schemaname != NULL)
		return get_relname_relid(sequence->relname,
								 get_namespace_oid(sequence->schemaname, true));
	for (size_t i = 0; i < lengthof(schemas) && !OidIsValid(found); i++)
		found = get_relname_relid(sequence->relname, schemas[i]);
	return found;
}

/* Skips the casts, explicit ones too, around an expression. */
static Node *
without_casts(Node *node)
{
	node = strip_implicit_coercions(node);
	if (node != NULL && IsA(node, FuncExpr) &&
		((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST)
		return without_casts(linitial(((FuncExpr *) node)->args));
	return node;
}

static Oid
sequence_of_default(Oid relid, Node *node)
{
	Const *argument;

	if (IsA(node, NextValueExpr))
		return ((NextValueExpr *) node)->seqid;
	if (!IsA(node, FuncExpr) || ((FuncExpr *) node)->funcid != F_NEXTVAL)
		return InvalidOid;
	argument = (Const *) without_casts(linitial(((FuncExpr *) node)->args));
	if (!IsA(argument, Const) || argument->constisnull)
		return InvalidOid;
	return argument->consttype == REGCLASSOID
			   ? DatumGetObjectId(argument->constvalue)
			   : sequence_by_name(relid, argument->constvalue);
}

static bool
calls_nextval(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NEXTVAL) ||
		   expression_tree_walker(node, calls_nextval, context);
}

/* NULL if it has none. */
static Node *
default_of(Oid relid, const Attribute *column)
{
	Relation relation = relation_open(relid, AccessShareLock);
	Node *value = without_casts(build_column_default(relation, column->number));

	relation_close(relation, NoLock);
	return value;
}

Oid
column_sequence(Target target, const Attribute *column)
{
	Oid relid = target.relid;
	Node *value = default_of(relid, column);
	Oid sequence = value ? sequence_of_default(relid, value) : InvalidOid;
	char *owned;

	if (get_rel_relkind(sequence) == RELKIND_SEQUENCE)
		return sequence;
	if (getOwnedSequences(relid) == NIL)
		return InvalidOid;
	owned = value_as(
		target.owner,
		psprintf("SELECT pg_get_serial_sequence(%s, %s)::regclass::oid::text",
				 quote_literal_cstr(target.name),
				 quote_literal_cstr(column->name)));
	return owned ? atooid(owned) : InvalidOid;
}

/* Each shard's counter is past the ids of its deleted rows too. */
static char *
next_id(Cutover *cutover, const CutTable *table, int column)
{
	StringInfoData counters;

	initStringInfo(&counters);
	foreach_ptr(CutTable, shard,
				cutover_tables_of(cutover, table->target.relid))
	{
		if (table->def->columns[column].auto_increment)
			appendStringInfo(
				&counters, UINT64_FORMAT ", ",
				table_next_auto_increment(cutover->tables->source,
										  shard->table->state.name));
	}
	return value_as(
		table->target.owner,
		psprintf(
			"SELECT greatest(%sfloor(max(%s)::numeric) + 1, 1)::text FROM %s",
			counters.data, table->binding->columns[column].local->quoted,
			table->target.name));
}

static bool
holds_numbers(const Attribute *column)
{
	Oid type = getBaseType(column->type.oid);

	return type == INT2OID || type == INT4OID || type == INT8OID ||
		   type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID;
}

static void
leave_exhausted(Cutover *cutover, const CutTable *table, int column)
{
	cutover_leave(cutover, table, table->def->columns[column].name, "identity",
				  "Its next value is beyond its type, or beyond its sequence.");
}

static void
plan_new_identity(Cutover *cutover, const CutTable *table, int column)
{
	const Attribute *local = table->binding->columns[column].local;
	Oid type = local->type.oid;
	char *next = next_id(cutover, table, column);
	uint64 last = type == INT2OID	? PG_INT16_MAX
				  : type == INT4OID ? PG_INT32_MAX
									: PG_INT64_MAX;
	char *sql;

	if (strtou64(next, NULL, 10) > last)
	{
		leave_exhausted(cutover, table, column);
		return;
	}
	if (type == INT2OID || type == INT4OID || type == INT8OID)
		sql = psprintf(
			"ALTER TABLE %s ALTER %s SET NOT NULL, ALTER %s ADD GENERATED BY DEFAULT AS IDENTITY (START WITH %s)",
			table->target.name, local->quoted, local->quoted, next);
	else
	{
		/* An identity cannot be numeric, which BIGINT UNSIGNED is. */
		char *sequence = companion_name(table, local, "seq");

		sql = psprintf(
			"CREATE SEQUENCE %s START WITH %s OWNED BY %s.%s; ALTER TABLE %s ALTER %s SET DEFAULT nextval(%s)",
			sequence, next, table->target.name, local->quoted,
			table->target.name, local->quoted, quote_literal_cstr(sequence));
	}
	cutover_add(cutover, table, table->def->columns[column].name, "identity",
				sql);
}

/*
 * A sequence never moves back: another table may have had values from it.
 * RESTART is undone if the cutover fails, but needs the sequence's owner.
 */
static void
plan_move(Cutover *cutover, const UsedSequence *used)
{
	Target sequence = target_describe(used->oid);
	bool as_owner =
		can_become_role(cutover->tables->subscription->owner, sequence.owner);
	Oid role = as_owner ? sequence.owner : used->table->target.owner;
	char *next = value_as(
		role,
		psprintf(
			"SELECT next::text FROM pg_sequence, LATERAL (SELECT greatest(%s, "
			"last_value::numeric + seqincrement * is_called::integer) FROM %s) s (next) "
			"WHERE seqrelid = %u AND seqincrement > 0 AND next <= seqmax",
			used->next_ids->data, sequence.name, used->oid));

	if (next == NULL)
		leave_exhausted(cutover, used->table, used->column);
	else
		cutover_add(cutover, used->table,
					used->table->def->columns[used->column].name, "identity",
					as_owner
						? psprintf("ALTER SEQUENCE %s RESTART WITH %s",
								   sequence.name, next)
						: psprintf("SELECT setval(%s, %s, false)",
								   quote_literal_cstr(sequence.name), next))
			->run_as = role;
}

static void
note_use(UsedSequences *sequences, UsedSequence use, const char *next)
{
	bool found;
	UsedSequence *used =
		hash_search(sequences->by_oid, &use.oid, HASH_ENTER, &found);

	if (!found)
	{
		*used = use;
		used->next_ids = makeStringInfo();
		sequences->all = lappend(sequences->all, used);
	}
	append_item(used->next_ids, next);
}

static void
plan_column_ids(Cutover *cutover, const CutTable *table, int column,
				UsedSequences *sequences)
{
	const BoundColumn *bound = &table->binding->columns[column];
	const TableColumn *source = &table->def->columns[column];
	Oid sequence = column_sequence(table->target, bound->local);

	if (OidIsValid(sequence) && holds_numbers(bound->local))
		note_use(sequences, (UsedSequence){sequence, table, column, NULL},
				 next_id(cutover, table, column));
	else if (OidIsValid(sequence) ||
			 (source->auto_increment && !holds_numbers(bound->local)))
		cutover_leave(cutover, table, source->name, "identity",
					  "The column does not hold numbers here.");
	else if (calls_nextval(default_of(table->target.relid, bound->local), NULL))
		cutover_leave(
			cutover, table, source->name, "identity",
			"Its default computes with nextval(), or names a sequence that was not found.  Move that sequence with setval().");
	else if (source->auto_increment && !table->was_created)
		cutover_leave(
			cutover, table, source->name, "identity",
			"The source numbers its rows, and the column has no sequence here.");
	else if (source->auto_increment && bound->transform == NULL)
		plan_new_identity(cutover, table, column);
}

void
plan_sequences(Cutover *cutover)
{
	HASHCTL control = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(UsedSequence),
					   .hcxt = CurrentMemoryContext};
	UsedSequences sequences = {
		.by_oid = hash_create("mysql_cdc sequences", 64, &control,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};

	foreach_ptr(CutTable, table, cutover->cut_tables)
	{
		for (int i = 0; is_to_be_used(table) && i < table->def->ncolumns; i++)
		{
			if (table->binding->columns[i].number != 0)
				plan_column_ids(cutover, table, i, &sequences);
		}
	}
	foreach_ptr(UsedSequence, used, sequences.all)
		plan_move(cutover, used);
}

/*
 * expressions.c
 *		Proving and planning checks, generated columns, defaults that are
 *		expressions, and functional and full-text indexes.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/access.h"
#include "common/glue.h"
#include "cutover/proof.h"
#include "target/owner.h"
#include "value/names.h"

#define SAMPLE_BYTES 300
#define SAMPLE_WORDS 20
#define ROWS_FOR_WORDS 1000

static const KeyDef *
key_of(const CutTable *table, const Claim *claim)
{
	return claim->excerpt == EXCERPT_KEY_PART ? &table->def->keys[claim->index]
											  : NULL;
}

static const char *
only_sql(const Claim *claim)
{
	return ((Counterparts *) linitial(claim->expressions))->value.sql;
}

/* The column of the stand-in that has the source's result. */
static char *
result_name(const Counterparts *both)
{
	return psprintf("\"result %d\"", both->number);
}

/* A claim's columns, and the key by which the user finds a sample row. */
static Bitmapset *
shown_columns(const CutTable *table, const Claim *claim)
{
	Bitmapset *columns = bms_copy(claim->inputs);

	foreach_int(i, table->binding->layout->key)
	{
		if (!claim->reads_no_rows &&
			!column_obstacle(&table->def->columns[i],
							 &table->binding->columns[i]))
			columns = bms_add_member(columns, i);
	}
	return columns;
}

/* What the source computes, with the conversion that storing it does. */
static const char *
source_expression(const CutTable *table, const Claim *claim,
				  const Counterparts *both)
{
	const char *text = both->mysql;

	switch (claim->excerpt)
	{
		case EXCERPT_CHECK:
			return psprintf("IF(%s IS NULL, NULL, %s IS TRUE)", text, text);
		case EXCERPT_GENERATED:
			return mysql_identifier(table->def->columns[claim->index].name);
		case EXCERPT_DEFAULT:
			if (both->value.kind == VALUE_INTEGER ||
				both->value.kind == VALUE_DECIMAL)
				return psprintf("CAST(%s AS DECIMAL(65, %d))", text,
								both->value.scale);
			if (both->value.kind == VALUE_DATETIME)
				return psprintf("CAST(%s AS DATETIME(%d))", text,
								both->value.scale);
			return both->value.kind == VALUE_DATE ? psprintf("DATE(%s)", text)
												  : text;
		default:
			return text;
	}
}

static void
add_columns(StandIn *rows, const CutTable *table, List *claims)
{
	Bitmapset *columns = NULL;

	foreach_ptr(Claim, claim, claims)
	{
		columns = bms_join(columns, shown_columns(table, claim));
		foreach_ptr(Counterparts, both, claim->expressions)
		{
			both->number = list_length(rows->columns);
			stand_in_add_result(rows, result_name(both), both->value,
								source_expression(table, claim, both));
		}
	}
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		stand_in_add(rows, table->binding->columns[i].local->quoted,
					 &table->def->columns[i], NULL, NULL);
}

/* The alias "new" lets a trigger's expression run as it is. */
static void
judge(const StandIn *rows, const CutTable *table, Claim *claim)
{
	Bitmapset *columns = shown_columns(table, claim);
	StringInfo shown = makeStringInfo();
	char *difference = NULL;

	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		append_item(shown, psprintf("new.%s",
									table->binding->columns[i].local->quoted));
	foreach_ptr(Counterparts, both, claim->expressions)
	{
		char *there = psprintf("new.%s", result_name(both));

		/* This fails if the expression depends on a setting. */
		if (claim->excerpt == EXCERPT_KEY_PART &&
			key_of(table, claim)->kind != KEY_FULLTEXT)
			execute_as(rows->owner, "CREATE INDEX ON %s ((%s)) WHERE false",
					   rows->name, both->value.sql);
		if (difference == NULL)
			difference = value_as(
				rows->owner,
				psprintf(
					"SELECT format('In the row %%s, MySQL gives %%L and PostgreSQL %%L.', "
					"left((SELECT to_jsonb(shown) FROM (SELECT %s) shown)::text, %d), "
					"left(%s::text, %d), left(%s::text, %d)) COLLATE \"C\" "
					"FROM %s AS new WHERE %s IS DISTINCT FROM %s LIMIT 1",
					shown->data, SAMPLE_BYTES, there, SAMPLE_BYTES,
					both->value.sql, SAMPLE_BYTES, rows->name,
					proof_form(NULL, both->value, there),
					proof_form(NULL, both->value, both->value.sql)));
	}
	claim_settle(claim, difference, rows->name, rows->owner);
}

static const ProofMethods expression_proof = {add_columns, judge};

/*
 * The two sides cut text into words by rules of their own.  So the proof of a
 * full-text index is that they find the same rows for words from the table,
 * apart from those that MySQL does not index.  Returns the indexed expression.
 */
static char *
search_for_words(Cutover *cutover, const CutTable *table, Claim *claim)
{
	Connection *connection = source_connection(cutover->tables->source);
	const char *words = ((Helper *) linitial(claim->helpers))->name;
	Counterparts *both = palloc(sizeof(Counterparts));
	StringInfo source_columns = makeStringInfo();
	StringInfo columns = makeStringInfo();
	StringInfo there = makeStringInfo();
	StringInfo here = makeStringInfo();
	char *vector;

	foreach_ptr(Counterparts, column, claim->expressions)
	{
		append_item(source_columns, column->mysql);
		append_item(columns, column->value.sql);
	}
	vector = psprintf("to_tsvector('simple', %s(%s))", words, columns->data);
	foreach_ptr(
		char, word,
		array_text_to_strings(value_as(
			table->target.owner,
			psprintf(
				"SELECT array_agg(word)::text FROM (SELECT word FROM (SELECT %s FROM %s LIMIT %d) t, "
				"regexp_split_to_table(lower(concat_ws(' ', %s) COLLATE \"C\"), '[ -@]+') word "
				"WHERE word ~ '^[a-z]{3,20}$' GROUP BY word ORDER BY md5(word) LIMIT %d) words",
				columns->data, table->target.name, ROWS_FOR_WORDS,
				columns->data, SAMPLE_WORDS))))
	{
		char *match = psprintf("MATCH (%s) AGAINST ('%s' IN BOOLEAN MODE)",
							   source_columns->data, word);

		if (connection_value(
				connection, psprintf("SELECT 1 FROM %s WHERE %s LIMIT 1",
									 mysql_table_name(table->table->state.name),
									 match)) == NULL)
			continue;
		appendStringInfo(there, ", IF(%s, '%s', NULL)", match, word);
		appendStringInfo(here, ", CASE WHEN found @@ '%s' THEN '%s' END", word,
						 word);
	}
	both->mysql = psprintf("CONCAT_WS(' ', NULL%s)", there->data);
	both->value = (SqlValue){
		.kind = VALUE_TEXT,
		.sql = psprintf("(SELECT concat_ws(' ', NULL%s) FROM %s AS found)",
						here->data, vector)};
	claim->expressions = list_make1(both);
	claim->advice = psprintf(
		"For MATCH ... AGAINST, write: %s @@ plainto_tsquery('simple', %s('some words'))",
		vector, words);
	return vector;
}

static char *
index_sql(const CutTable *table, const KeyDef *key, const char *definition)
{
	Oid relid = table->target.relid;
	char *name = local_name(
		psprintf("%s_%s", to_utf8(get_rel_name(relid)), key->name), false);
	Oid holder = get_relname_relid(name, get_rel_namespace(relid));

	if (IndexGetRelation(holder, true) == relid)
		return NULL;
	return psprintf("CREATE %sINDEX %s ON %s %s%s",
					key->kind == KEY_UNIQUE ? "UNIQUE " : "",
					OidIsValid(holder) ? "" : quote_identifier(name),
					table->target.name, definition,
					key->kind == KEY_UNIQUE && table->table->kind.soft_deletes
						? " WHERE " DELETED_AT_COLUMN " IS NULL"
						: "");
}

static void
draft_functional_index(const CutTable *table, Claim *claim)
{
	const KeyDef *key = key_of(table, claim);
	const char *origin = table->table->kind.added[ADDED_ORIGIN];
	StringInfo parts = makeStringInfo();
	List *unique = NIL;

	foreach_ptr(Counterparts, both, claim->expressions)
	{
		append_item(parts, psprintf("(%s)%s", both->value.sql,
									key->parts[list_length(unique)].descending
										? " DESC"
										: ""));
		unique = lappend(unique, pstrdup(both->value.sql));
	}
	if (key->kind == KEY_UNIQUE && origin != NULL)
	{
		unique = lappend(unique, pstrdup(quote_identifier(origin)));
		append_item(parts, llast(unique));
	}
	claim->sql = index_sql(table, key, psprintf("(%s)", parts->data));
	if (key->kind == KEY_UNIQUE)
		claim->offenders = rows_with_duplicates(
			table, unique,
			table->table->kind.soft_deletes ? DELETED_AT_COLUMN " IS NULL"
											: "true");
}

/*
 * PostgreSQL cannot make an existing column a generated one.  Adding it anew
 * would move it to the end, and rewrite the table while the application waits.
 * Triggers fire in the order of their names: these come last, and by column.
 */
static char *
generating_trigger_sql(const CutTable *table, const Claim *claim)
{
	const Attribute *local = table->binding->columns[claim->index].local;
	char *function = companion_name(table, local, "generated");
	char *trigger = local_name(
		psprintf("~%04d_%s_generated", claim->index + 1, to_utf8(local->name)),
		false);

	return psprintf(
		"CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS %s; "
		"CREATE OR REPLACE TRIGGER %s BEFORE INSERT OR UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION %s()",
		function,
		quote_literal_cstr(psprintf("BEGIN new.%s := (%s); RETURN new; END",
									always_quoted(local), only_sql(claim))),
		quote_identifier(trigger), table->target.name, function);
}

/* Gives the claim the statement that would carry it over. */
static void
draft(Cutover *cutover, const CutTable *table, Claim *claim)
{
	const KeyDef *key = key_of(table, claim);

	claim->phase = key != NULL ? PHASE_INDEXES : PHASE_SWITCH;
	if (key != NULL && key->kind == KEY_FULLTEXT)
		claim->sql =
			index_sql(table, key,
					  psprintf("USING gin (%s)",
							   search_for_words(cutover, table, claim)));
	else if (key != NULL)
		draft_functional_index(table, claim);
	else if (claim->excerpt == EXCERPT_GENERATED)
		claim->sql = generating_trigger_sql(table, claim);
	else if (claim->excerpt == EXCERPT_DEFAULT)
		claim->sql = psprintf(
			"ALTER TABLE %s ALTER %s SET DEFAULT %s", table->target.name,
			table->binding->columns[claim->index].local->quoted,
			only_sql(claim));
	else
		draft_check(table, claim,
					local_name(claim->part,
							   cutover->tables->subscription->lowercase_names),
					only_sql(claim));
}

void
plan_expressions(Cutover *cutover, const CutTable *table, const char *create)
{
	HelperSet *helpers =
		proof_helpers(cutover, get_rel_namespace(table->target.relid));
	List *of_rows = NIL;
	List *defaults = NIL;

	foreach_ptr(Claim, claim,
				claims_of_table(helpers, table->def, table->binding, create))
	{
		if (cutover_recall_if(cutover, table, claim->part, claim->kind,
							  printable(claim->text)))
			continue;
		if (claim->verdict == NULL)
			draft(cutover, table, claim);
		if (claim->reads_no_rows)
			defaults = lappend(defaults, claim);
		else
			of_rows = lappend(of_rows, claim);
	}
	prove_claims(cutover, table, of_rows, &expression_proof);
	prove_claims(cutover, table, defaults, &expression_proof);
	foreach_ptr(Claim, claim, list_concat(of_rows, defaults))
		claim_report(cutover, table, claim);
}

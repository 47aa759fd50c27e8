/*
 * claims.c
 *		The expressions of a table, translated and not yet proved.
 *
 * They are taken from SHOW CREATE TABLE, not from the table's definition: only
 * there are they spelled by the server.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "base/text.h"
#include "common/glue.h"
#include "cutover/claims.h"
#include "cutover/stand_in.h"

typedef struct TableTranslation
{
	HelperSet *helpers;
	TranslateContext context;
	const TableDef *def;
	Input *input;
	DdlStatement statement;
	List *claims;
} TableTranslation;

void
claim_leave(Claim *claim, const char *reason)
{
	claim->verdict = VERDICT_LEFT;
	claim->finding = reason;
}

void
claim_refuse(Claim *claim, const Failure *failure)
{
	claim_leave(claim,
				psprintf("Not translated: %s.", printable(failure->message)));
}

void
claim_check_encoding(Claim *claim, const char *sql)
{
	if (GetDatabaseEncoding() != PG_UTF8 && !pg_is_ascii(sql))
		claim_leave(claim,
					"It is not all ASCII, and this database is not in UTF8.");
}

bool
claim_is_proved(const Claim *claim)
{
	return same_string(claim->verdict, VERDICT_PROVED);
}

char *
claim_detail(const Claim *claim)
{
	if (claim_is_proved(claim))
		return psprintf("%s%s%s", claim->finding, claim->advice ? "  " : "",
						claim->advice ? claim->advice : "");
	return psprintf("%s  On MySQL: %s", claim->finding, printable(claim->text));
}

static bool
is_exact_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID ||
		   type == NUMERICOID;
}

static bool
is_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

const char *
column_obstacle(const TableColumn *column, const BoundColumn *bound)
{
	PgType mapped = mapped_type(column);

	if (bound->local == NULL)
		return "is excluded";
	if (bound->transform != NULL)
		return "is transformed";
	if (bound->is_recoded)
		return "is read by source_charset";
	if (same_type(bound->local->type, mapped) ||
		(is_text(mapped.oid) && is_text(bound->local->type.oid)) ||
		(column_is_integer(column) && is_exact_number(bound->local->type.oid)))
		return NULL;
	return "has another type here";
}

Input *
table_input(const TableDef *def, const Binding *binding)
{
	Input *input = palloc(sizeof(Input));

	*input = (Input){.def = def,
					 .ncolumns = def->ncolumns,
					 .columns = palloc0(def->ncolumns * sizeof(InputColumn))};
	for (int i = 0; i < def->ncolumns; i++)
	{
		const TableColumn *column = &def->columns[i];
		const BoundColumn *bound = binding ? &binding->columns[i] : NULL;
		const char *name = bound && bound->local
							   ? always_quoted(bound->local)
							   : quote_identifier(printable(column->name));

		input->columns[i] = (InputColumn){
			.name = column->name,
			.value = column_value(column, name),
			.obstacle = bound ? column_obstacle(column, bound) : NULL};
	}
	return input;
}

char *
show_create_table(Source *source, TableName name)
{
	Connection *connection = source_connection(source);
	char *text = "";
	const Cell *row;

	connection_query(connection,
					 psprintf("SHOW CREATE TABLE %s", mysql_table_name(name)));
	while ((row = connection_fetch(connection, 2)) != NULL)
		text = cell_to_string(&row[1]);
	return text;
}

bool
key_is_functional(const TableDef *def, const KeyDef *key)
{
	for (int i = 0; i < key->nparts; i++)
	{
		if (key->parts[i].column < 0 ||
			def->columns[key->parts[i].column].hidden)
			return true;
	}
	return false;
}

static Claim *
add_claim(TableTranslation *t, ExcerptKind excerpt, const char *part,
		  const char *kind, int index)
{
	Claim *claim = palloc(sizeof(Claim));

	*claim =
		(Claim){.part = part, .kind = kind, .excerpt = excerpt, .index = index};
	t->claims = lappend(t->claims, claim);
	t->helpers->needed = NIL;
	return claim;
}

static void
add_expression(TableTranslation *t, Claim *claim, Bytes text, Purpose purpose,
			   const TableColumn *target)
{
	Counterparts *both = palloc(sizeof(Counterparts));
	Failure failure;

	both->mysql = text.data;
	for (int i = 0; i < t->input->ncolumns; i++)
		t->input->columns[i].is_used = false;
	if (!translate_expression(&t->context, t->input, text, purpose, target,
							  &both->value, &failure))
	{
		claim_refuse(claim, &failure);
		return;
	}
	claim_check_encoding(claim, both->value.sql);
	for (int i = 0; i < t->input->ncolumns; i++)
	{
		if (t->input->columns[i].is_used)
			claim->inputs = bms_add_member(claim->inputs, i);
	}
	claim->expressions = lappend(claim->expressions, both);
	claim->helpers = t->helpers->needed;
}

static void
add_column_claim(TableTranslation *t, const Excerpt *excerpt)
{
	int index = table_find_column(t->def, excerpt->name);
	bool is_default = excerpt->kind == EXCERPT_DEFAULT;
	const TableColumn *column = index < 0 ? NULL : &t->def->columns[index];
	const char *obstacle;
	Claim *claim;

	if (column == NULL || column->auto_increment ||
		(is_default ? column->default_kind != DEFAULT_EXPRESSION
					: !column->generated))
		return;
	claim = add_claim(t, excerpt->kind, column->name,
					  is_default ? "default" : "generated column", index);
	claim->text = excerpt->text.data;
	claim->reads_no_rows = is_default;
	if ((obstacle = t->input->columns[index].obstacle) != NULL)
		claim_leave(claim, psprintf("The column %s.", obstacle));
	else if (is_default && claim->text[strlen(claim->text) - 1] != ')')
		claim_leave(claim, "The server may not print this value exactly.");
	else
		add_expression(t, claim, excerpt->text,
					   is_default ? PURPOSE_DEFAULT : PURPOSE_GENERATED,
					   column);
}

static void
add_check_claim(TableTranslation *t, const Excerpt *excerpt)
{
	Claim *claim = add_claim(t, EXCERPT_CHECK,
							 excerpt->kind == EXCERPT_CHECK
								 ? excerpt->name
								 : psprintf("%s_check", excerpt->name),
							 "check", -1);

	claim->text = excerpt->text.data;
	add_expression(t, claim, excerpt->text, PURPOSE_CHECK, NULL);
}

static const Excerpt *
find_excerpt(const TableTranslation *t, ExcerptKind kind, const KeyDef *key,
			 int part)
{
	for (int i = 0; i < t->statement.nexcerpts; i++)
	{
		const Excerpt *excerpt = &t->statement.excerpts[i];

		if (excerpt->kind == kind && excerpt->part == part &&
			name_equal(excerpt->name, key->name))
			return excerpt;
	}
	return NULL;
}

/* NULL for MariaDB's WITHOUT OVERLAPS. */
static const char *
key_part_text(const TableTranslation *t, const KeyDef *key, int i)
{
	const Excerpt *excerpt = find_excerpt(t, EXCERPT_KEY_PART, key, i);
	const KeyPart *part = &key->parts[i];
	char *name;

	if (excerpt != NULL || part->column < 0)
		return excerpt ? excerpt->text.data : NULL;
	name = mysql_identifier(t->def->columns[part->column].name);
	return part->prefix ? psprintf("left(%s,%u)", name, part->prefix) : name;
}

/* A full-text index gets an expression for each of its columns. */
static void
add_key_claim(TableTranslation *t, int index)
{
	const KeyDef *key = &t->def->keys[index];
	bool is_fulltext = key->kind == KEY_FULLTEXT;
	Claim *claim =
		add_claim(t, EXCERPT_KEY_PART, key->name,
				  is_fulltext ? "full-text index" : "functional index", index);
	StringInfo parts = makeStringInfo();

	if (is_fulltext && find_excerpt(t, EXCERPT_KEY_PARSER, key, 0) != NULL)
		claim_leave(claim, "It has a parser of its own.");
	else if (is_fulltext && !helper_name(t->helpers, HELPER_WORDS, NULL))
		claim_leave(claim, "This database is not in UTF8.");
	for (int i = 0; i < key->nparts; i++)
	{
		const char *text = key_part_text(t, key, i);

		append_item(parts, text ? text : "a period WITHOUT OVERLAPS");
		if (text == NULL)
			claim_leave(claim, "It needs an exclusion constraint.");
		if (claim->verdict == NULL)
			add_expression(t, claim, (Bytes){text, strlen(text)},
						   is_fulltext ? PURPOSE_DOCUMENT : PURPOSE_INDEX,
						   NULL);
	}
	claim->text = psprintf("%sKEY (%s)",
						   is_fulltext				 ? "FULLTEXT "
						   : key->kind == KEY_UNIQUE ? "UNIQUE "
													 : "",
						   parts->data);
}

List *
claims_of_table(HelperSet *helpers, const TableDef *def, const Binding *binding,
				const char *create)
{
	TableTranslation t = {.helpers = helpers,
						  .context =
							  helpers_context(helpers, def->name.database),
						  .def = def,
						  .input = table_input(def, binding)};
	Failure failure;

	if (!ddl_parse(&t.context.ddl, create, strlen(create), &t.statement,
				   &failure))
		raise_failure(&failure);
	for (int i = 0; i < t.statement.nexcerpts; i++)
	{
		const Excerpt *excerpt = &t.statement.excerpts[i];

		if (excerpt->kind == EXCERPT_CHECK ||
			excerpt->kind == EXCERPT_COLUMN_CHECK)
			add_check_claim(&t, excerpt);
		else if (excerpt->kind == EXCERPT_GENERATED ||
				 excerpt->kind == EXCERPT_DEFAULT)
			add_column_claim(&t, excerpt);
	}
	for (int i = 0; i < def->nkeys; i++)
	{
		if (def->keys[i].kind == KEY_FULLTEXT ||
			key_is_functional(def, &def->keys[i]))
			add_key_claim(&t, i);
	}
	return t.claims;
}

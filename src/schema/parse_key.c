/*
 * parse_key.c
 *		Keys, foreign keys and the other constraints of a table.
 */
#include "schema/parser.h"

void
parser_add_key(Parser *parser, const KeySpec *key, bool conditional)
{
	AlterClause *clause = parser_add_clause(parser, CLAUSE_ADD_KEY);

	clause->key = arena_copy(parser->context->arena, key, sizeof(KeySpec));
	clause->conditional = conditional;
}

void
parser_add_foreign_key(Parser *parser, const ForeignKeySpec *key,
					   const char *index_name, bool conditional)
{
	Arena arena = parser->context->arena;
	int count = key->key.ncolumns;
	KeyPartSpec *parts = arena_alloc(arena, count * sizeof(KeyPartSpec));
	KeySpec index = {index_name, KEY_PLAIN, count, parts, true};
	AlterClause *clause = parser_add_clause(parser, CLAUSE_ADD_FOREIGN_KEY);

	clause->foreign_key = arena_copy(arena, key, sizeof(ForeignKeySpec));
	clause->conditional = conditional;
	for (int i = 0; i < count; i++)
		parts[i].column = key->columns[i];
	parser_add_key(parser, &index, conditional);
}

static KeyPartSpec
parse_key_part(Parser *parser, const KeySpec *key)
{
	const char *start = parser->lexer.token.start;
	KeyPartSpec part = {0};

	if (parser_at(parser, "("))
	{
		parser_skip(parser);
		keep_excerpt(parser,
					 (Excerpt){.kind = EXCERPT_KEY_PART,
							   .name = key->name,
							   .part = key->nparts},
					 start);
	}
	else
		part.column = parse_name(parser);
	if (parser_take(parser, "("))
	{
		part.prefix = parse_count(parser);
		parser_need(parser, ")");
	}
	part.descending = parser_at(parser, "DESC");
	parser_take(parser, "ASC|DESC");
	return part;
}

static void
parse_key_parts(Parser *parser, KeySpec *key)
{
	KeyPartSpec *parts = NULL;

	parser_need(parser, "(");
	do
	{
		if (key->nparts == DDL_MAX_KEY_PARTS)
			parser_over_limit(parser, "columns in a key", DDL_MAX_KEY_PARTS);
		if (parser->nkey_parts++ == DDL_MAX_ALL_KEY_PARTS)
			parser_over_limit(parser, "columns in all keys",
							  DDL_MAX_ALL_KEY_PARTS);
		parts = arena_extend(parser->context->arena, parts, key->nparts,
							 sizeof(KeyPartSpec));
		parts[key->nparts] = parse_key_part(parser, key);
		key->nparts++;

		/*
		 * The last part named a period of MariaDB's.  The other parts are not
		 * unique by themselves, so it stands in the key as an expression.
		 */
		if (parser_take(parser, "WITHOUT OVERLAPS"))
			parts[key->nparts - 1].column = NULL;
	} while (parser_take(parser, ","));
	parser_need(parser, ")");
	key->parts = parts;
}

void
parse_index_type(Parser *parser)
{
	parser_take(parser, "USING|TYPE BTREE|HASH|RTREE");
}

static bool
parse_key_option(Parser *parser, const KeySpec *key)
{
	if (parser_take(parser, "WITH PARSER"))
	{
		const char *start = parser->lexer.token.start;

		parser_skip(parser);
		keep_excerpt(parser,
					 (Excerpt){.kind = EXCERPT_KEY_PARSER, .name = key->name},
					 start);
		return true;
	}
	if (parser_take(parser, "KEY_BLOCK_SIZE|COMMENT|USING|TYPE|"
							"ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE"))
	{
		parser_take(parser, "=");
		parser_skip(parser);
		return true;
	}
	return parser_take(parser, "VISIBLE|INVISIBLE|IGNORED") ||
		   parser_take(parser, "NOT IGNORED") || parse_engine_option(parser);
}

/* Parses a key from its opening parenthesis on. */
void
parse_key_body(Parser *parser, KeySpec *key)
{
	parse_key_parts(parser, key);
	while (parse_key_option(parser, key))
		;
}

static const char *const *
parse_column_list(Parser *parser, int *count)
{
	KeySpec key = {0};
	const char **names;

	parse_key_parts(parser, &key);
	names = arena_alloc(parser->context->arena, key.nparts * sizeof(char *));
	for (int i = 0; i < key.nparts; i++)
	{
		names[i] = key.parts[i].column;
		if (names[i] == NULL)
			parser_unexpected(parser);
	}
	*count = key.nparts;
	return names;
}

/* InnoDB takes SET DEFAULT for RESTRICT. */
static ForeignAction
parse_action(Parser *parser)
{
	if (parser_take(parser, "CASCADE"))
		return ACTION_CASCADE;
	if (parser_take(parser, "SET NULL"))
		return ACTION_SET_NULL;
	if (!parser_take(parser, "NO ACTION") &&
		!parser_take(parser, "SET DEFAULT"))
		parser_need(parser, "RESTRICT");
	return ACTION_RESTRICT;
}

/* From the word REFERENCES on.  The key has its own columns already. */
void
parse_references(Parser *parser, ForeignKeySpec *spec)
{
	ForeignKeyDef *key = &spec->key;
	int count = key->ncolumns;

	parser_need(parser, "REFERENCES");
	if (parser->failed)
		return;

	/* The parent's database defaults to the child's, not to the session's. */
	key->parent = parse_table_name(parser, parser->tables[0].database);
	if (parser_at(parser, "("))
		key->parent_columns = parse_column_list(parser, &count);
	else if (parser->context->mariadb)
		key->parent_columns = spec->columns;
	if (count != key->ncolumns)
		parser_fail(parser, FAILURE_SYNTAX,
					"foreign key with unequal lists of columns");

	parser_take(parser, "MATCH FULL|PARTIAL|SIMPLE");
	for (;;)
	{
		if (parser_take(parser, "ON DELETE"))
			key->on_delete = parse_action(parser);
		else if (parser_take(parser, "ON UPDATE"))
			key->on_update = parse_action(parser);
		else
			break;
	}
}

static void
parse_foreign_key(Parser *parser, const char *name, bool conditional)
{
	ForeignKeySpec spec = {0};
	const char *index_name;

	conditional |= parser_take(parser, "IF NOT EXISTS");
	index_name = parser_at(parser, "(") ? NULL : parse_name(parser);
	spec.key.name = name || !parser->context->mariadb ? name : index_name;
	spec.columns = parse_column_list(parser, &spec.key.ncolumns);
	parse_references(parser, &spec);
	parser_add_foreign_key(parser, &spec, name ? name : index_name,
						   conditional);
}

static bool
parse_key_kind(Parser *parser, KeyKind *kind)
{
	if (parser_take(parser, "PRIMARY"))
		*kind = KEY_PRIMARY;
	else if (parser_take(parser, "UNIQUE"))
		*kind = KEY_UNIQUE;
	else if (parser_take(parser, "FULLTEXT"))
		*kind = KEY_FULLTEXT;
	else if (parser_take(parser, "SPATIAL"))
		*kind = KEY_SPATIAL;
	else if (parser_at(parser, "KEY|INDEX") ||
			 parser_take(parser, "VECTOR KEY|INDEX"))
		*kind = KEY_PLAIN;
	else
		return false;
	parser_take(parser, "KEY|INDEX");
	return true;
}

static void
parse_key(Parser *parser, KeySpec *key)
{
	bool conditional = parser_take(parser, "IF NOT EXISTS");

	if (!parser_at(parser, "(|USING"))
		key->name = parse_name(parser);
	parse_index_type(parser);
	parse_key_body(parser, key);
	parser_add_key(parser, key, conditional);
}

/* Takes an element of a table that is not a column, if one comes. */
bool
parse_constraint(Parser *parser)
{
	bool named = parser_take(parser, "CONSTRAINT");
	bool conditional = named && parser_take(parser, "IF NOT EXISTS");
	KeySpec key = {0};

	if (named && !parser_at(parser, "PRIMARY|UNIQUE|FOREIGN|CHECK"))
		key.name = parse_name(parser);

	if (parser_take(parser, "FOREIGN KEY"))
		parse_foreign_key(parser, key.name, conditional);
	else if (parse_key_kind(parser, &key.kind))
		parse_key(parser, &key);
	else if (parser_take(parser, "CHECK"))
	{
		const char *start = parser->lexer.token.start;

		parser_skip(parser);
		if (!parser_take(parser, "NOT ENFORCED"))
			keep_excerpt(parser,
						 (Excerpt){.kind = EXCERPT_CHECK, .name = key.name},
						 start);
		parser_take(parser, "ENFORCED");
	}
	else if (parser_take(parser, "PERIOD FOR") ||
			 parser_take(parser, "PERIOD IF NOT EXISTS FOR"))
	{
		parse_name(parser);
		parser_skip(parser);
	}
	else if (named)
		parser_unexpected(parser);
	else
		return false;
	return true;
}

/*
 * parse_column.c
 *		A column's definition: its type, then attributes in any order.
 */
#include "schema/parser.h"

/* A column while it is read, with the keys that its attributes ask for. */
typedef struct ColumnDraft
{
	ColumnSpec *spec;
	CharsetSpec charset;
	bool primary;
	bool unique;
	ForeignKeySpec *foreign_key;
} ColumnDraft;

static void
make_serial(ColumnDraft *draft)
{
	draft->spec->column.auto_increment = true;
	draft->spec->column.nullable = false;
	draft->unique = true;
}

static bool
parse_charset_attribute(Parser *parser, ColumnDraft *draft)
{
	if (parser_take(parser, "BINARY"))
		draft->spec->binary_collation = true;
	else if (parser_take(parser, "ASCII"))
		draft->charset.charset = "latin1";
	else if (parser_take(parser, "UNICODE"))
		draft->charset.charset = "ucs2";
	else if (parser_take(parser, "BYTE"))
		draft->charset.charset = "binary";
	else
		return parse_charset_option(parser, &draft->charset);
	return true;
}

static void
parse_generation(Parser *parser, ColumnSpec *spec)
{
	const char *start = parser->lexer.token.start;

	spec->column.generated = true;
	spec->row_end = parser_at(parser, "ROW END");
	if (parser_take(parser, "ROW START|END"))
	{
		spec->column.nullable = false;
		spec->column.stored = true;
		spec->column.expression = "()";
	}
	else if (parser_at(parser, "("))
	{
		keep_expression(parser, &spec->column);
		keep_excerpt(
			parser,
			(Excerpt){.kind = EXCERPT_GENERATED, .name = spec->column.name},
			start);
	}
	else
		parser_unexpected(parser);
}

static bool
parse_value_attribute(Parser *parser, ColumnDraft *draft)
{
	ColumnSpec *spec = draft->spec;
	TableColumn *column = &spec->column;

	if (parser_take(parser, "NOT NULL"))
		column->nullable = spec->explicit_null = false;
	else if (parser_take(parser, "NULL"))
		column->nullable = spec->explicit_null = true;
	else if (parser_take(parser, "DEFAULT"))
	{
		const char *start = parser->lexer.token.start;

		spec->default_value = parse_default(parser);
		keep_excerpt(parser,
					 (Excerpt){.kind = EXCERPT_DEFAULT, .name = column->name},
					 start);
	}
	else if (parser_take(parser, "ON UPDATE"))
		column->on_update_now = parse_default(parser).kind == LITERAL_NOW;
	else if (parser_take(parser, "AUTO_INCREMENT"))
	{
		/*
		 * It implies NOT NULL, but SHOW CREATE TABLE prints that if it holds.
		 */
		column->auto_increment = true;
		column->nullable &= parser->from_show_create;
	}
	else if (parser_take(parser, "SERIAL DEFAULT VALUE"))
		make_serial(draft);
	else if (parser_take(parser, "GENERATED ALWAYS AS") ||
			 parser_take(parser, "AS"))
		parse_generation(parser, spec);
	else if (parser_take(parser, "STORED|PERSISTENT"))
		column->stored = true;
	else if (parser_take(parser, "COMMENT"))
		column->comment = parse_comment(parser);
	else if (parser_take(parser, "COMPRESSED"))
	{
		column->compressed = true;
		if (parser_take(parser, "="))
			parser_skip(parser);
	}
	else
		return false;
	return true;
}

static bool
parse_constraint_attribute(Parser *parser, ColumnDraft *draft)
{
	const char *name = NULL;
	bool named = parser_take(parser, "CONSTRAINT");

	if (named && !parser_at(parser, "CHECK|REFERENCES"))
		name = parse_name(parser);
	if (parser_take(parser, "PRIMARY KEY") || parser_take(parser, "KEY"))
	{
		/* This holds even if IF NOT EXISTS leaves the key out. */
		draft->spec->column.nullable = false;
		draft->primary = true;
	}
	else if (parser_take(parser, "UNIQUE KEY") || parser_take(parser, "UNIQUE"))
		draft->unique = true;
	else if (parser_take(parser, "CHECK"))
	{
		const char *start = parser->lexer.token.start;

		parser_skip(parser);
		keep_excerpt(parser,
					 (Excerpt){.kind = EXCERPT_COLUMN_CHECK,
							   .name = draft->spec->column.name},
					 start);
	}
	else if (parser_at(parser, "REFERENCES"))
	{
		ForeignKeySpec *key =
			arena_alloc(parser->context->arena, sizeof(ForeignKeySpec));

		key->key.name = name;
		key->key.ncolumns = 1;
		key->columns = &draft->spec->column.name;
		parse_references(parser, key);
		draft->foreign_key = key;
	}
	else
		return named;
	return true;
}

static bool
skip_ignored_attribute(Parser *parser)
{
	if (parser_take(parser, "SRID|REF_SYSTEM_ID|COLUMN_FORMAT|STORAGE|"
							"ENGINE_ATTRIBUTE|SECONDARY_ENGINE_ATTRIBUTE") ||
		parser_take(parser, "WITH COMPRESSION_DICTIONARY"))
	{
		parser_take(parser, "=");
		parser_skip(parser);
		return true;
	}
	return parser_take(parser, "VIRTUAL|VISIBLE|INVISIBLE|ENFORCED|ENABLE") ||
		   parser_take(parser, "NOT ENFORCED|SECONDARY") ||
		   parser_take(parser, "WITHOUT SYSTEM VERSIONING") ||
		   parse_engine_option(parser);
}

static bool
parse_attribute(Parser *parser, ColumnDraft *draft)
{
	if (parser_take(parser, "WITH SYSTEM VERSIONING"))
	{
		/* In CREATE TABLE, one such column makes the table versioned. */
		if (parser->statement->kind == DDL_CREATE_TABLE)
			parser_add_clause(parser, CLAUSE_ADD_VERSIONING);
		return true;
	}
	return parse_value_attribute(parser, draft) ||
		   parse_charset_attribute(parser, draft) ||
		   parse_constraint_attribute(parser, draft) ||
		   skip_ignored_attribute(parser);
}

static void
add_own_key(Parser *parser, const char *column, KeyKind kind, bool conditional)
{
	KeyPartSpec part = {.column = column};
	KeySpec key = {.kind = kind, .nparts = 1};

	key.parts = arena_copy(parser->context->arena, &part, sizeof(part));
	parser_add_key(parser, &key, conditional);
}

/* Older servers parse REFERENCES on a column, and then ignore it. */
static bool
honors_column_references(const DdlContext *context)
{
	return context->version >= (context->mariadb ? 100500 : 90000);
}

void
parse_column(Parser *parser, AlterClause clause, const char *name)
{
	ColumnSpec *spec = arena_alloc(parser->context->arena, sizeof(ColumnSpec));
	ColumnDraft draft = {.spec = spec};
	bool serial;

	spec->column.name = name;
	spec->column.nullable = true;
	parse_type(parser, spec, &serial);
	if (serial)
		make_serial(&draft);
	draft.charset.charset = spec->column.charset;
	while (parse_attribute(parser, &draft))
		;
	spec->column.charset = draft.charset.charset;
	spec->column.collation = draft.charset.collation;

	clause.column = spec;
	clause.first = parser_take(parser, "FIRST");
	if (parser_take(parser, "AFTER"))
		clause.after = parse_name(parser);
	*parser_add_clause(parser, clause.kind) = clause;

	if (draft.primary)
		add_own_key(parser, name, KEY_PRIMARY, clause.conditional);
	if (draft.unique && !(draft.primary && parser->context->mariadb))
		add_own_key(parser, name, KEY_UNIQUE, clause.conditional);
	if (draft.foreign_key && honors_column_references(parser->context))
		parser_add_foreign_key(parser, draft.foreign_key,
							   draft.foreign_key->key.name, clause.conditional);
}

/*
 * translate_fuzz.c
 *		Any text is refused with a reason, or translated to SQL in which no
 *		string escapes its quotes.
 */
#include "translation.h"

/* Outside its strings, SQL has balanced parentheses and one statement. */
static void
check_sql(const char *sql)
{
	bool quoted = false;
	int depth = 0;

	for (const char *at = sql; *at != '\0'; at++)
	{
		quoted ^= *at == '\'';
		if (quoted)
			continue;
		depth += (*at == '(') - (*at == ')');
		CHECK_THAT(depth >= 0 && *at != ';' && strncmp(at, "--", 2) != 0 &&
					   strncmp(at, "/*", 2) != 0,
				   "%s", sql);
	}
	CHECK_THAT(sql[0] != '\0' && !quoted && depth == 0, "%s", sql);
}

/* Quoting names is the caller's job. */
static const char *
any_identifier(void *arg, const char *name)
{
	return "name";
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Arena arena = test_arena_create();
	TranslateContext context = sample_context(arena, size % 2);
	Input *table = context.arg;
	Bytes text = {(const char *) data, size};
	Purpose purpose = (Purpose) (size / 2 % (PURPOSE_DOCUMENT + 1));
	bool stores = purpose == PURPOSE_GENERATED || purpose == PURPOSE_DEFAULT;
	Failure failure = {0};
	const ViewDef *view;
	const Input *query;
	SqlValue value;

	context.identifier = any_identifier;
	if (translate_expression(
			&context, table, text, purpose,
			stores ? &table->def->columns[size / 10 % table->ncolumns] : NULL,
			&value, &failure))
		check_sql(value.sql);
	else
		CHECK(failure.message[0] != '\0');

	context.literal_collation = "utf8mb4_general_ci";
	if ((view = syntax_parse_view(&context.ddl, text, &failure)) != NULL &&
		(query = translate_view(&context, view, &failure)) != NULL)
		check_sql(query->sql);
	test_arena_destroy(arena);
	return 0;
}

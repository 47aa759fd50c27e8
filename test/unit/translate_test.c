/*
 * translate_test.c
 *		The shape of trees, refusals and limits.  test/translate/ checks what
 *		translations compute, with MySQL as the judge.
 */
#include "translation.h"

static TranslateContext context;
static Failure failure;

static Bytes
bytes(const char *text)
{
	return (Bytes){text, strlen(text)};
}

static char *
print_tree(char *out, const Term *term)
{
	if (term->kind != TERM_CALL)
		return stpcpy(out, term->kind == TERM_STRING ? term->string.data
													 : term->name);
	out = stpcpy(stpcpy(out, "["), term->name);
	for (int i = 0; i < term->arguments.count; i++)
		out = print_tree(stpcpy(out, " "), term->arguments.items[i]);
	return stpcpy(out, "]");
}

static void
check_tree(const char *text, const char *expected)
{
	const Term *term =
		syntax_parse_expression(&context.ddl, bytes(text), &failure);
	char tree[200];

	CHECK_THAT(term != NULL, "%s: %s", text, failure.message);
	print_tree(tree, term);
	CHECK_STR(tree, expected);
}

static void
test_precedence(void)
{
	check_tree("a DIV 2 + a MOD 3 - -a * (a + 1)",
			   "[- [+ [div a 2] [mod a 3]] [* [negate a] [+ a 1]]]");
	check_tree("a or b xor c and not d = 1 or e",
			   "[or a [xor b [and c [not [= d 1]]]] e]");
	check_tree("a not between 1 and 2 and !b is null",
			   "[and [not [between a 1 2]] [isnull [not b]]]");
	check_tree("`größe` + 1", "[+ größe 1]");
	check_tree("a <=> b | c & d << 1", "[<=> a [| b [& c [<< d 1]]]]");
	check_tree("a = b in (1,2) is not true",
			   "[not [is true [= a [in b 1 2]]]]");
	check_tree("m + interval 1 day - interval a + 1 hour",
			   "[sub interval [add interval m 1] [+ a 1]]");
	check_tree("trim(leading _utf8mb4'it\\'s' from `db`.`t`.`a`)",
			   "[trim a it's]");
}

/* The SQL, or else the reason. */
static const char *
translation(const char *text)
{
	SqlValue value;

	return translate_expression(&context, context.arg, bytes(text),
								PURPOSE_CHECK, NULL, &value, &failure)
			   ? value.sql
			   : failure.message;
}

static const char *
view_translation(const char *query)
{
	char text[500];
	const ViewDef *view;
	const Input *result = NULL;

	snprintf(text, sizeof(text), "CREATE VIEW `v` AS %s", query);
	if ((view = syntax_parse_view(&context.ddl, bytes(text), &failure)) != NULL)
		result = translate_view(&context, view, &failure);
	return result ? result->sql : failure.message;
}

static void
test_translations(void)
{
	CHECK_STR(translation("(`i` + 1) > 0"), "((i::bigint + 1) > 0)");
	CHECK_STR(translation("`n` = 'a''\\\\'"),
			  "((n COLLATE ci) = (E'a''\\\\' COLLATE ci))");
	CHECK_STR(view_translation(
				  "select `t`.`i` AS `a` from `db`.`t` group by `t`.`id`"),
			  "SELECT t.i AS a FROM db.t AS t GROUP BY t.id, t.i");
}

static void
test_refusals(void)
{
	CHECK_CONTAINS(translation("`s` + 1"), "column s (text) as a number");
	CHECK_CONTAINS(translation("`s` = `n`"), "collation");
	CHECK_CONTAINS(translation("`n` < 'a'"), "cannot order text");
	CHECK_CONTAINS(translation("`s` = '????x'"), "exactly");
	CHECK_CONTAINS(translation("`s` = 'a\\0'"), "NUL");
	CHECK_CONTAINS(translation("`m` > '0000-00-00'"), "does not exist");
	CHECK_CONTAINS(translation("`y` > 69"), "YEAR");
	CHECK_CONTAINS(translation("`s` regexp '\\\\d'"), "from \"\\d\"");
	CHECK_CONTAINS(translation("`db`.`f`(1)"), "stored function");
	CHECK_CONTAINS(translation("sleep(1)"), "sleep() has no translation");
	CHECK_CONTAINS(translation("1; 2"), "unrecognized syntax");
	CHECK_CONTAINS(
		view_translation("select `t`.`d` AS `d` from `t` group by `t`.`i`"),
		"any row of a group");
	CHECK_CONTAINS(view_translation(
					   "select `a`.`d` AS `d` from (`t` `a` left join `t` `b` "
					   "on((`a`.`id` = `b`.`id`))) group by `b`.`id`"),
				   "any row of a group");
	CHECK_CONTAINS(view_translation("select 1 AS `a` from `db`.`other`"),
				   "db.other, which is not subscribed");
}

static const char *
repeated(const char *before, const char *middle, const char *after, int times)
{
	char *text = arena_alloc(context.ddl.arena,
							 (strlen(before) + strlen(after)) * times +
								 strlen(middle) + 1);
	char *out = text;

	for (int i = 0; i < times; i++)
		out = stpcpy(out, before);
	out = stpcpy(out, middle);
	for (int i = 0; i < times; i++)
		out = stpcpy(out, after);
	return text;
}

static void
test_limits(void)
{
	CHECK_CONTAINS(translation(repeated("(", "1", ")", 100000)),
				   "levels of nesting");
	CHECK_CONTAINS(translation(repeated("", "1", " + 1", 100000)),
				   "levels of nesting");
	CHECK_CONTAINS(translation(repeated("nullif(", "`i`", ",1)", 60)),
				   "too large");
	CHECK_CONTAINS(translation(repeated("`i` = 1 or ", "`i` = 2", "", 10000)),
				   "(i = 1) OR (i = 2))");
}

static void
test_excerpts(void)
{
	const char *text =
		"CREATE TABLE t (a INT DEFAULT (1 + 2) CHECK (a > 0), g INT AS (a) STORED,\n"
		"KEY k (a, (-a) DESC), CONSTRAINT on_ CHECK (a < 9),\n"
		"CONSTRAINT off CHECK (a < 5) /*!80016 NOT ENFORCED */)";
	static const char *const expected[][2] = {{"a", "(1 + 2)"},
											  {"a", "(a > 0)"},
											  {"g", "(a)"},
											  {"k", "(-a)"},
											  {"on_", "(a < 9)"}};
	DdlStatement statement;

	CHECK(ddl_parse(&context.ddl, text, strlen(text), &statement, &failure));
	CHECK_INT(statement.nexcerpts, 5);
	for (int i = 0; i < statement.nexcerpts; i++)
	{
		CHECK_STR(statement.excerpts[i].name, expected[i][0]);
		CHECK_STR(statement.excerpts[i].text.data, expected[i][1]);
	}
	CHECK_INT(statement.excerpts[3].part, 1);
}

int
main(void)
{
	context = sample_context(test_arena_create(), false);
	test_precedence();
	test_translations();
	test_refusals();
	test_limits();
	test_excerpts();
	test_arena_destroy(context.ddl.arena);
	return 0;
}

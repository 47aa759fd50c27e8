/*
 * helpers.c
 *		The collations and functions that translations call.
 *
 * A column gets a nondeterministic ICU collation, so that "=", unique indexes,
 * GROUP BY and ORDER BY ignore what MySQL ignores.  ICU is not exactly any of
 * MySQL's older collations, though.  So a translated expression compares
 * through functions that are built from the server's own tables.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "cutover/character_map.h"
#include "cutover/helpers.h"
#include "history/parse.h"
#include "translate/collation.h"
#include "value/names.h"

#define PURE "IMMUTABLE PARALLEL SAFE"

/*
 * Before PostgreSQL 18, LIKE fails under such a collation.  This replaces each
 * character by the first one in the pattern that equals it, and then matches
 * by bytes.  So it compares character by character, as MySQL does.
 */
static const char *const like_body =
	"DECLARE letters text[]; folded text; "
	"BEGIN "
	"IF octet_length(value || pattern) = length(value || pattern) THEN "
	"RETURN lower(value COLLATE \"C\") LIKE lower(pattern COLLATE \"C\"); END IF; "
	"letters := string_to_array(translate(pattern, '%_' || chr(92), ''), NULL); "
	"SELECT string_agg(CASE WHEN ascii(letter) IN (37, 92, 95) THEN letter "
	"ELSE coalesce(letters[array_position(letters, letter)], letter) END, '') "
	"INTO folded FROM unnest(string_to_array(value || pattern, NULL)) AS letter; "
	"RETURN left(folded, length(value)) COLLATE \"C\" LIKE substr(folded, length(value) + 1); "
	"END";

/* Up to a wildcard, or a character that ICU may sort together with the next. */
static const char *const prefix_body =
	"BEGIN RETURN substring($1 COLLATE \"C\" FROM "
	"E'^[ -$&-Z^`-\\\\u02FF\\\\u0370-\\\\u052F]*'); END";

/*
 * Accents go.  So does punctuation, since to_tsvector() would keep an address
 * or a path in one piece.  To MySQL "_" is a letter.
 */
static const char *const words_body =
	"translate(regexp_replace(normalize(array_to_string($1, ' ') COLLATE \"C\", NFD), "
	"E'[\\\\u0300-\\\\u036F]', '', 'g'), './@:<>&+~-_', '          ')";

static Oid
schema_oid(const HelperSet *set)
{
	return get_namespace_oid(set->schema, true);
}

/* An object of that name is one of ours only if nobody else could make it. */
static bool
is_trusted(const HelperSet *set, Oid owner)
{
	return !OidIsValid(set->owner) || owner == set->owner ||
		   superuser_arg(owner);
}

/* Whether the schema has such an object.  If so, tells whether it will do. */
static bool
find_existing(const HelperSet *set, const char *name, bool is_collation,
			  bool *is_usable)
{
	CatCList *found = SearchSysCacheList1(
		is_collation ? COLLNAMEENCNSP : PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid schema = schema_oid(set);
	bool exists = false;

	*is_usable = true;
	for (int i = 0; i < found->n_members; i++)
	{
		void *form = GETSTRUCT(&found->members[i]->tuple);
		Form_pg_collation collation = form;
		Form_pg_proc function = form;

		if ((is_collation ? collation->collnamespace
						  : function->pronamespace) != schema)
			continue;
		exists = true;
		*is_usable &= is_trusted(set, is_collation ? collation->collowner
												   : function->proowner);
	}
	ReleaseSysCacheList(found);
	return exists;
}

static char *
collation_sql(const char *name, const char *collation)
{
#ifdef USE_ICU
	CollationTraits traits = collation_traits(collation);

	if (traits.ignores_case && traits.locale != NULL)
		return psprintf(
			"CREATE COLLATION %s (provider = icu, locale = '%s-u-ks-level%d', deterministic = false)",
			name, traits.locale, traits.ignores_accents ? 1 : 2);
#endif
	return NULL;
}

static char *
helper_sql(const HelperSet *set, const char *name, HelperKind kind,
		   const char *collation)
{
	const char *map;

	if (kind == HELPER_COLLATION)
		return collation_sql(name, collation);
	if (kind == HELPER_LIKE)
		return psprintf(
			"CREATE FUNCTION %s(value text, pattern text) RETURNS boolean LANGUAGE plpgsql STRICT " PURE
			" AS %s",
			name, quote_literal_cstr(like_body));
	if (kind == HELPER_WORDS)
		return psprintf("CREATE FUNCTION %s(VARIADIC text[]) RETURNS text " PURE
						" RETURN %s",
						name, words_body);
	if ((map = character_map_sql(set->source, kind, collation)) == NULL)
		return NULL;
	return psprintf("CREATE FUNCTION %s(text) RETURNS text " PURE " RETURN %s",
					name, map);
}

/* A new one has no kind yet. */
static Helper *
find_helper(HelperSet *set, const char *name)
{
	char *qualified = quote_qualified_identifier(set->schema, name);
	Helper *helper;

	foreach_ptr(Helper, known, *set->known)
	{
		if (strcmp(known->name, qualified) == 0)
			return known;
	}
	helper = palloc0(sizeof(Helper));
	helper->name = qualified;
	*set->known = lappend(*set->known, helper);
	return helper;
}

const char *
helper_name(void *arg, HelperKind kind, const char *collation)
{
	static const char *const names[] = {
		[HELPER_COLLATION] = "",	  [HELPER_WEIGHTS] = "_weights",
		[HELPER_UPPER] = "_upper",	  [HELPER_LOWER] = "_lower",
		[HELPER_LIKE] = "mysql_like", [HELPER_WORDS] = "mysql_words"};
	HelperSet *set = arg;
	char *name =
		psprintf("%s%s", kind >= HELPER_LIKE ? "" : collation, names[kind]);
	Helper *helper;

	if (GetDatabaseEncoding() != PG_UTF8 ||
		strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") < strlen(name))
		return NULL;
	helper = find_helper(set, name);
	if (helper->kind == NULL)
	{
		helper->kind = kind == HELPER_COLLATION ? "ICU collation" : "function";
		if (!find_existing(set, name, kind == HELPER_COLLATION,
						   &helper->is_possible))
		{
			helper->sql = helper_sql(set, helper->name, kind, collation);
			helper->is_possible = helper->sql != NULL;
		}
	}
	if (!helper->is_possible)
		return NULL;
	set->needed = list_append_unique_ptr(set->needed, helper);
	return helper->name;
}

/*
 * The parser prefers these to the built-in ones for text.  Under any other
 * collation the planner reduces them to those, once it has the pattern.  The
 * range lets an ordinary index serve a pattern with a prefix: ICU sorts U+FFFF
 * after every other character.
 */
static void
append_operators(StringInfo sql, const char *schema, const char *like,
				 const char *word, const char *symbol)
{
	char *prefix = psprintf("%s.mysql_like_prefix($2)", schema);
	char *body = psprintf(
		"SELECT CASE WHEN left($2, 0) || 'a' = 'A' "
		"THEN $1 >= %s AND $1 < %s || chr(65535) AND %s($1, $2) ELSE $1::text %s $2 END",
		prefix, prefix, like, word);

	for (int negated = 0; negated < 2; negated++)
	{
		char *function =
			psprintf("%s.varchar_%s%s", schema, negated ? "not_" : "", word);

		appendStringInfo(
			sql,
			"; CREATE FUNCTION %s(varchar, text) RETURNS boolean LANGUAGE sql " PURE
			" AS %s; CREATE OPERATOR %s.%s%s (LEFTARG = varchar, RIGHTARG = text, FUNCTION = %s)",
			function, quote_literal_cstr(body), schema, negated ? "!" : "",
			symbol, function);
		body = psprintf("SELECT NOT %s($1, $2)", function);
	}
}

void
need_like_operators(HelperSet *set)
{
	const char *like = helper_name(set, HELPER_LIKE, NULL);
	const char *schema = quote_identifier(set->schema);
	Helper *helper = find_helper(set, "varchar_like");
	StringInfo sql = makeStringInfo();

	if (like == NULL)
		return;
	set->needed = list_append_unique_ptr(set->needed, helper);
	if (helper->kind != NULL)
		return;
	helper->kind = "operator";
	helper->is_possible = true;
	if (SearchSysCacheExists4(
			OPERNAMENSP, CStringGetDatum("~~"), ObjectIdGetDatum(VARCHAROID),
			ObjectIdGetDatum(TEXTOID), ObjectIdGetDatum(schema_oid(set))))
		return;
	appendStringInfo(
		sql,
		"CREATE FUNCTION %s.mysql_like_prefix(text) RETURNS text LANGUAGE plpgsql STRICT " PURE
		" AS %s",
		schema, quote_literal_cstr(prefix_body));
	append_operators(sql, schema, like, "like", "~~");
	append_operators(sql, schema, like, "ilike", "~~*");
	helper->sql = sql->data;
}

/* In another encoding, SQL that is not ASCII is given up afterwards. */
static const char *
local_identifier(void *set, const char *name)
{
	if (GetDatabaseEncoding() != PG_UTF8 && !pg_is_ascii(name))
		return name;
	return quote_identifier(
		local_column_name(name, ((HelperSet *) set)->lowercase_names));
}

TranslateContext
helpers_context(HelperSet *set, const char *database)
{
	return (TranslateContext){.ddl = catalog_ddl_context(set->source, database),
							  .helper = helper_name,
							  .identifier = local_identifier,
							  .arg = set};
}

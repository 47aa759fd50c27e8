/*
 * patterns.c
 *		Sets of tables written as database.table, with *, ! and backticks.
 *
 * A table is in the set if a pattern includes it and none excludes it,
 * whatever their order.  Exclusions alone start from every table.  A wildcard
 * never includes a system database, nor the helper tables into which an online
 * schema change copies an excluded table.
 *
 * Each half of a pattern is kept unquoted, in UTF-8, with a byte that UTF-8
 * never uses in the place of each wildcard.
 */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "catalog/pg_type_d.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "common/glue.h"
#include "common/options.h"
#include "common/patterns.h"
#include "common/table_hash.h"

#define WILDCARD '\xff'
#define MAX_PATTERN_BYTES 1024
#define PATTERNS_WITHOUT_INDEX 16

typedef struct Pattern
{
	const char *text; /* as it was written */
	TableName name;
	TableName lower_case;
	bool excludes;
} Pattern;

struct Patterns
{
	List *items;
	bool ignore_case;

	/* With many items, the same ones again; see build_index(). */
	HTAB *exact;
	List *wildcards;
};

typedef struct ExactPatterns
{
	TableName name;
	List *items;
} ExactPatterns;

static const char *const system_databases[] = {
	"mysql", "sys", "information_schema", "performance_schema"};

static void __attribute__((noreturn))
reject_pattern(const char *pattern, const char *detail)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("invalid table pattern \"%s\"", pattern),
		errdetail("%s", detail),
		errhint(
			"Write database.table, where * is a wildcard, a leading ! excludes, and backticks quote a name."));
}

static void
check_length(const char *pattern)
{
	if (strlen(pattern) > MAX_PATTERN_BYTES)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("table pattern is longer than %d bytes", MAX_PATTERN_BYTES));
}

/* Reads one name, up to an unquoted "stop" or the end of the text. */
static char *
read_name(const char *pattern, const char **cursor, char stop, bool may_quote)
{
	const char *c = *cursor;
	bool quoted = false;
	int kept = 0;
	StringInfoData name;

	initStringInfo(&name);
	while (scanner_isspace(*c))
		c++;
	for (; *c != '\0' && (quoted || *c != stop); c++)
	{
		if (*c == '`' && quoted && c[1] == '`')
			appendStringInfoChar(&name, *c++);
		else if (*c == '`' && may_quote)
			quoted = !quoted;
		else
			appendStringInfoChar(&name, *c == '*' && !quoted ? WILDCARD : *c);
		if (quoted || !scanner_isspace(*c))
			kept = name.len;
	}
	if (quoted)
		reject_pattern(pattern, "A backtick is not closed.");
	if (kept == 0)
		reject_pattern(pattern, "A name is empty.");
	name.data[kept] = '\0';
	*cursor = c;
	return name.data;
}

static TableName
read_table_name(const char *pattern, const char *cursor)
{
	TableName name;

	name.database = read_name(pattern, &cursor, '.', true);
	if (*cursor == '\0' && name.database[0] == WILDCARD &&
		name.database[1] == '\0')
		return (TableName){name.database, name.database};
	if (*cursor++ != '.')
		reject_pattern(pattern,
					   "It does not name both a database and a table.");
	name.table = read_name(pattern, &cursor, '.', true);
	if (*cursor != '\0')
		reject_pattern(pattern, "It has more than one dot.");
	return name;
}

static char *
lower_case_utf8(const char *text)
{
	return to_utf8(str_tolower(text, strlen(text), DEFAULT_COLLATION_OID));
}

static void
add_pattern(Patterns *patterns, const char *text)
{
	Pattern *pattern = palloc(sizeof(Pattern));
	const char *body = trim_spaces(text);

	check_length(text);
	pattern->text = body;
	pattern->excludes = *body == '!';
	if (pattern->excludes)
		body++;
	pattern->name = read_table_name(text, to_utf8(body));
	pattern->lower_case = read_table_name(text, lower_case_utf8(body));
	patterns->items = lappend(patterns->items, pattern);
}

static TableName
effective_name(const Patterns *patterns, const Pattern *pattern)
{
	return patterns->ignore_case ? pattern->lower_case : pattern->name;
}

static bool
has_wildcard(const char *name)
{
	return strchr(name, WILDCARD) != NULL;
}

/* Lets a list of thousands of names be matched as fast as a short one. */
static void
build_index(Patterns *patterns)
{
	MemoryContext old;

	if (list_length(patterns->items) <= PATTERNS_WITHOUT_INDEX)
		return;
	old = MemoryContextSwitchTo(GetMemoryChunkContext(patterns));
	patterns->exact =
		table_hash_create("mysql_cdc patterns", sizeof(ExactPatterns));
	patterns->wildcards = NIL;
	foreach_ptr(Pattern, pattern, patterns->items)
	{
		TableName name = effective_name(patterns, pattern);
		ExactPatterns *same;
		bool found;

		if (has_wildcard(name.database) || has_wildcard(name.table))
		{
			patterns->wildcards = lappend(patterns->wildcards, pattern);
			continue;
		}
		same = hash_search(patterns->exact, &name, HASH_ENTER, &found);
		same->items = lappend(found ? same->items : NIL, pattern);
	}
	MemoryContextSwitchTo(old);
}

static Patterns *
complete(Patterns *patterns)
{
	bool includes = false;

	foreach_ptr(Pattern, pattern, patterns->items)
		includes |= !pattern->excludes;
	if (!includes)
		add_pattern(patterns, "*.*");
	build_index(patterns);
	return patterns;
}

Patterns *
patterns_from_array(ArrayType *array)
{
	Patterns *patterns = palloc0(sizeof(Patterns));
	Datum *elements;
	int count;

	if (array == NULL)
		return complete(patterns);
	if (ARR_NDIM(array) == 0 || array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the list of tables must not be empty or contain nulls"),
				errhint("The pattern *.* stands for every table."));
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		add_pattern(patterns, TextDatumGetCString(elements[i]));
	return complete(patterns);
}

Patterns *
patterns_from_string(const char *pattern)
{
	Patterns *patterns = palloc0(sizeof(Patterns));

	add_pattern(patterns, pattern);
	return complete(patterns);
}

static char *
read_lone_name(const char *text, const char *cursor)
{
	check_length(text);
	return read_name(text, &cursor, '\0', trim_spaces(text)[0] == '`');
}

Patterns *
patterns_from_names(const char *database, const char *table)
{
	Patterns *patterns = palloc0(sizeof(Patterns));
	Pattern *pattern = palloc0(sizeof(Pattern));

	pattern->text = psprintf("%s.%s", database, table);
	pattern->name.database = read_lone_name(database, to_utf8(database));
	pattern->name.table = read_lone_name(table, to_utf8(table));
	pattern->lower_case.database =
		read_lone_name(database, lower_case_utf8(database));
	pattern->lower_case.table = read_lone_name(table, lower_case_utf8(table));
	patterns->items = list_make1(pattern);
	return patterns;
}

void
patterns_ignore_case(Patterns *patterns)
{
	if (patterns->ignore_case)
		return;
	patterns->ignore_case = true;
	build_index(patterns);
}

/* On a mismatch only the latest wildcard needs to grow, so no recursion. */
static bool
name_matches(const char *pattern, const char *name, bool ignore_case)
{
	const char *after_wildcard = NULL;
	const char *retry = NULL;

	while (*name != '\0')
	{
		if (*pattern == WILDCARD)
		{
			after_wildcard = ++pattern;
			retry = name;
		}
		else if (*pattern ==
				 (char) (ignore_case ? pg_ascii_tolower(*name) : *name))
		{
			pattern++;
			name++;
		}
		else if (after_wildcard == NULL)
			return false;
		else
		{
			pattern = after_wildcard;
			name = ++retry;
		}
	}
	while (*pattern == WILDCARD)
		pattern++;
	return *pattern == '\0';
}

static bool
is_system_database(const char *name)
{
	for (size_t i = 0; i < lengthof(system_databases); i++)
		if (strcmp(name, system_databases[i]) == 0)
			return true;
	return false;
}

static void
lower_name(char lower[MAX_PATTERN_BYTES + 1], const char *name)
{
	int length = 0;

	for (; name[length] != '\0' && length < MAX_PATTERN_BYTES; length++)
		lower[length] = (char) pg_ascii_tolower(name[length]);
	lower[length] = '\0';
}

/* The indexed patterns that spell out the name. */
static List *
exact_patterns(const Patterns *patterns, TableName name)
{
	char database[MAX_PATTERN_BYTES + 1];
	char table[MAX_PATTERN_BYTES + 1];
	ExactPatterns *same;

	if (patterns->ignore_case)
	{
		lower_name(database, name.database);
		lower_name(table, name.table);
		name = (TableName){database, table};
	}
	same = hash_search(patterns->exact, &name, HASH_FIND, NULL);
	return same ? same->items : NIL;
}

/* Returns whether one of the items excludes the name. */
static bool
match_items(const Patterns *patterns, List *items, TableName name,
			bool *included)
{
	foreach_ptr(Pattern, pattern, items)
	{
		TableName wanted = effective_name(patterns, pattern);

		if (!name_matches(wanted.table, name.table, patterns->ignore_case) ||
			!name_matches(wanted.database, name.database,
						  patterns->ignore_case))
			continue;
		if (pattern->excludes)
			return true;
		*included |= !has_wildcard(wanted.database) ||
					 !is_system_database(name.database);
	}
	return false;
}

char *
helper_stem(const char *name)
{
	static const char *const suffixes[] = {"_new", "_gho", "_old", "_del"};
	size_t length = strlen(name);

	for (size_t i = 0; name[0] == '_' && length > 5 && i < lengthof(suffixes);
		 i++)
	{
		if (strcmp(name + length - 4, suffixes[i]) == 0)
			return pnstrdup(name + 1, length - 5);
	}
	return NULL;
}

/* As match_items(), for all of them. */
static bool
match_all(const Patterns *patterns, TableName name, bool *included)
{
	if (patterns->exact == NULL)
		return match_items(patterns, patterns->items, name, included);
	return match_items(patterns, exact_patterns(patterns, name), name,
					   included) ||
		   match_items(patterns, patterns->wildcards, name, included);
}

/* Whether a pattern has the table's name without a wildcard. */
static bool
is_named(const Patterns *patterns, TableName name)
{
	foreach_ptr(Pattern, pattern, patterns->items)
	{
		TableName wanted = effective_name(patterns, pattern);

		if (!has_wildcard(wanted.table) &&
			name_matches(wanted.table, name.table, patterns->ignore_case) &&
			name_matches(wanted.database, name.database, patterns->ignore_case))
			return true;
	}
	return false;
}

static bool
is_helper_of_excluded(const Patterns *patterns, TableName name)
{
	char *stem = helper_stem(name.table);
	bool excluded = false;
	bool included = false;

	if (stem == NULL)
		return false;

	/* pt-online-schema-change adds underscores until the name is free. */
	for (size_t i = 0; !excluded && i <= strspn(stem, "_"); i++)
		excluded = match_all(patterns, (TableName){name.database, stem + i},
							 &included);
	pfree(stem);
	return excluded;
}

bool
patterns_match(const Patterns *patterns, TableName name)
{
	bool included = false;

	return !match_all(patterns, name, &included) && included &&
		   (!is_helper_of_excluded(patterns, name) || is_named(patterns, name));
}

bool
patterns_match_database(const Patterns *patterns, const char *database)
{
	bool included = false;
	ListCell *cell;

	foreach(cell, patterns->items)
	{
		const Pattern *pattern = lfirst(cell);
		TableName wanted = effective_name(patterns, pattern);

		if (!name_matches(wanted.database, database, patterns->ignore_case))
			continue;
		if (pattern->excludes && name_matches(wanted.table, "", false))
			return false;
		included |= !pattern->excludes;
	}
	return included;
}

List *
patterns_exact_names(const Patterns *patterns)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, patterns->items)
	{
		TableName name = effective_name(patterns, lfirst(cell));

		if (!has_wildcard(name.database) && !has_wildcard(name.table) &&
			patterns_match(patterns, name))
			names = lappend(names,
							memcpy(palloc(sizeof(name)), &name, sizeof(name)));
	}
	return names;
}

static bool
includes_by_wildcard(const Pattern *pattern)
{
	return !pattern->excludes && (has_wildcard(pattern->name.database) ||
								  has_wildcard(pattern->name.table));
}

List *
patterns_split_wildcards(const Patterns *patterns)
{
	List *parts = NIL;
	ListCell *cell;

	foreach(cell, patterns->items)
	{
		Pattern *pattern = lfirst(cell);
		Patterns *part;

		if (!includes_by_wildcard(pattern))
			continue;
		part = palloc(sizeof(Patterns));
		*part = (Patterns){.items = list_make1(pattern),
						   .ignore_case = patterns->ignore_case};
		parts = lappend(parts, part);
	}
	return parts;
}

const char *
patterns_text(const Patterns *single)
{
	Assert(list_length(single->items) == 1);
	return ((Pattern *) linitial(single->items))->text;
}

bool
patterns_have_wildcards(const Patterns *patterns)
{
	ListCell *cell;

	foreach(cell, patterns->items)
		if (includes_by_wildcard(lfirst(cell)))
			return true;
	return false;
}

/* Whether each pattern of "some" is also written in "all". */
static bool
all_written_in(const Patterns *some, const Patterns *all)
{
	ListCell *cell;

	foreach(cell, some->items)
	{
		const Pattern *pattern = lfirst(cell);
		TableName name = effective_name(some, pattern);
		bool found = false;
		ListCell *other;

		foreach(other, all->items)
		{
			const Pattern *candidate = lfirst(other);
			TableName written = effective_name(all, candidate);

			found |= candidate->excludes == pattern->excludes &&
					 strcmp(written.database, name.database) == 0 &&
					 strcmp(written.table, name.table) == 0;
		}
		if (!found)
			return false;
	}
	return true;
}

bool
patterns_equal(const Patterns *a, const Patterns *b)
{
	return all_written_in(a, b) && all_written_in(b, a);
}

static void
append_pattern_name(StringInfo pattern, const char *name)
{
	const char *quote = strpbrk(name, "`.*! \t\r\n\f\v") ? "`" : "";

	appendStringInfoString(pattern, quote);
	for (const char *c = name; *c != '\0'; c++)
		appendStringInfo(pattern, "%s%c", *c == '`' ? "`" : "", *c);
	appendStringInfoString(pattern, quote);
}

char *
pattern_for_name(TableName name)
{
	StringInfo pattern = makeStringInfo();

	append_pattern_name(pattern, name.database);
	appendStringInfoChar(pattern, '.');
	append_pattern_name(pattern, name.table);
	return from_utf8(pattern->data);
}

static const TableName *
first_match(TableName pattern, List *names, bool ignore_case)
{
	foreach_ptr(TableName, name, names)
	{
		if (name_matches(pattern.table, name->table, ignore_case) &&
			name_matches(pattern.database, name->database, ignore_case))
			return name;
	}
	return NULL;
}

void
patterns_check_case(const Patterns *patterns, List *names)
{
	HTAB *known = list_length(patterns->items) > PATTERNS_WITHOUT_INDEX
					  ? table_name_set(names)
					  : NULL;

	foreach_ptr(Pattern, pattern, patterns->ignore_case ? NIL : patterns->items)
	{
		const TableName *near =
			(known && hash_search(known, &pattern->name, HASH_FIND, NULL)) ||
					first_match(pattern->name, names, false)
				? NULL
				: first_match(pattern->lower_case, names, true);

		if (near != NULL)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg(
					"a table pattern differs from table %s in letter case, and matches no table",
					table_name_label(*near)),
				errhint("Write the name as the server has it."));
	}
}

List *
patterns_split(const Patterns *patterns)
{
	List *parts = NIL;

	foreach_ptr(Pattern, pattern, patterns->items)
	{
		Patterns *part = palloc(sizeof(Patterns));

		*part = (Patterns){.items = list_make1(pattern),
						   .ignore_case = patterns->ignore_case};
		parts = lappend(parts, part);
	}
	return parts;
}

bool
pattern_excludes(const Patterns *single)
{
	return ((Pattern *) linitial(single->items))->excludes;
}

/* Taken as a name, a pattern's wildcards are matched only by wildcards. */
bool
pattern_covers(const Patterns *a, const Patterns *b)
{
	TableName wide = effective_name(a, linitial(a->items));
	TableName narrow = effective_name(b, linitial(b->items));

	if (!pattern_excludes(a) && has_wildcard(wide.database) &&
		is_system_database(narrow.database))
		return false;
	return name_matches(wide.database, narrow.database, false) &&
		   name_matches(wide.table, narrow.table, false);
}

/* If both have a wildcard, only what is before the first and after the last
 * counts. */
static bool
names_overlap(const char *a, const char *b)
{
	const char *a_end = a + strlen(a);
	const char *b_end = b + strlen(b);

	if (!has_wildcard(a) || !has_wildcard(b))
		return name_matches(a, b, false) || name_matches(b, a, false);
	for (; *a != WILDCARD && *b != WILDCARD; a++, b++)
	{
		if (*a != *b)
			return false;
	}
	while (*--a_end != WILDCARD && *--b_end != WILDCARD)
	{
		if (*a_end != *b_end)
			return false;
	}
	return true;
}

bool
patterns_overlap(const Patterns *a, const Patterns *b)
{
	TableName one = effective_name(a, linitial(a->items));
	TableName other = effective_name(b, linitial(b->items));

	return names_overlap(one.database, other.database) &&
		   names_overlap(one.table, other.table);
}

/*
 * options.c
 *		Options as people type them, checked against tables of valid ones.
 *
 * Names and choices are compared without regard to letter case or spaces
 * around them, with "-" and "." read as "_".  Text values are kept as they
 * are, and never shown in a message, since they may be passwords.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "common/compat.h"
#include "common/foreign_options.h"
#include "common/options.h"

/* The defnamespace of an option whose value is JSON text. */
#define JSON_MARK "json"

/* A suggestion is at most this many edits away, and fewer for a short word. */
#define MAX_HINTED_DISTANCE 4

/* Longer words are not compared in search of a hint. */
#define MAX_HINTED_LENGTH 128

typedef struct Closest
{
	const char *word; /* as fold() leaves it */
	const char *match;
	int distance;
} Closest;

char *
trim_spaces(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	length = strlen(text);
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return pnstrdup(text, length);
}

static char *
fold(const char *word)
{
	char *folded = trim_spaces(word);

	for (char *c = folded; *c != '\0'; c++)
		*c = (char) (*c == '-' || *c == '.' ? '_' : pg_ascii_tolower(*c));
	return folded;
}

/* Makes "match" the suggestion, if "candidate" is the nearest word so far. */
static void
consider(Closest *closest, const char *candidate, const char *match)
{
	char *folded = fold(candidate);
	int length = (int) strlen(closest->word);
	int distance = MAX_HINTED_LENGTH;

	if (length <= MAX_HINTED_LENGTH)
		distance = varstr_levenshtein(closest->word, length, folded,
									  (int) strlen(folded), 1, 1, 1, true);

	/*
	 * "user" is nearer to "username", and "warning" to "warn", than edits say.
	 */
	if (distance > 2 && length > 3 &&
		(strstr(folded, closest->word) != NULL ||
		 (length < 2 * (int) strlen(folded) &&
		  strstr(closest->word, folded) != NULL)))
		distance = 2;
	if (closest->match == NULL || distance < closest->distance)
	{
		closest->match = match;
		closest->distance = distance;
	}
	pfree(folded);
}

static bool
is_close(const Closest *closest)
{
	int length = (int) strlen(closest->word);

	return closest->match != NULL &&
		   closest->distance <=
			   Min(length < 4 ? 1 : Max(length / 3, 2), MAX_HINTED_DISTANCE);
}

static const char *
hint_for_name(const Closest *closest, const OptionSpec *const *groups)
{
	const char *foreign = foreign_option_hint(closest->word);
	StringInfoData valid;

	if (foreign != NULL)
		return foreign;
	if (is_close(closest))
		return psprintf("The closest valid option is \"%s\".", closest->match);
	initStringInfo(&valid);
	for (; *groups != NULL; groups++)
		for (const OptionSpec *spec = *groups; spec->name != NULL; spec++)
			appendStringInfo(&valid, "%s%s", valid.len ? ", " : "", spec->name);
	return valid.len
			   ? psprintf("Valid options in this context are %s.", valid.data)
			   : "There are no valid options in this context.";
}

static const OptionSpec *
find_spec(const char *name, const OptionSpec *const *groups)
{
	Closest closest = {.word = fold(name)};

	for (const OptionSpec *const *group = groups; *group != NULL; group++)
		for (const OptionSpec *spec = *group; spec->name != NULL; spec++)
		{
			consider(&closest, spec->name, spec->name);
			for (int i = 0; spec->aliases && spec->aliases[i]; i++)
				consider(&closest, spec->aliases[i], spec->name);
			if (closest.distance == 0)
				return spec;
		}

	ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
			errmsg("invalid option \"%s\"", name),
			errhint("%s", hint_for_name(&closest, groups)));
}

static void __attribute__((noreturn))
reject_value(const OptionSpec *spec, const char *value, const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		errmsg("invalid value for option \"%s\": \"%s\"", spec->name, value),
		errhint("%s", hint));
}

static const char *
check_boolean(const OptionSpec *spec, const char *value)
{
	bool result;

	if (!parse_bool(trim_spaces(value), &result))
		reject_value(spec, value, "Valid values are \"true\" and \"false\".");
	return result ? "true" : "false";
}

static const char *
check_integer(const OptionSpec *spec, const char *value)
{
	char *digits = trim_spaces(value);
	char *end;
	long long result;

	errno = 0;
	result = strtoll(digits, &end, 10);
	if (errno != 0 || end == digits || *end != '\0' || result < 0 ||
		result > spec->maximum)
		reject_value(spec, value,
					 psprintf("Give a whole number from 0 to %lld.",
							  (long long) spec->maximum));
	return psprintf("%lld", result);
}

static const char *
check_choice(const OptionSpec *spec, const char *value)
{
	Closest closest = {.word = fold(value)};
	StringInfoData valid;

	initStringInfo(&valid);
	for (int i = 0; spec->choices[i] != NULL; i++)
	{
		consider(&closest, spec->choices[i], spec->choices[i]);
		if (closest.distance == 0)
			return closest.match;
		appendStringInfo(&valid, "%s%s", i > 0 ? ", " : "", spec->choices[i]);
	}
	reject_value(spec, value,
				 is_close(&closest)
					 ? psprintf("Valid values are %s.  The closest is \"%s\".",
								valid.data, closest.match)
					 : psprintf("Valid values are %s.", valid.data));
}

static void
name_option(void *name)
{
	errcontext("option \"%s\"", (char *) name);
}

Datum
option_input(const char *name, const char *value, PGFunction input)
{
	ErrorContextCallback callback = {error_context_stack, name_option,
									 (void *) name};
	Datum result;

	error_context_stack = &callback;
	result =
		DirectFunctionCall3(input, CStringGetDatum(value),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	error_context_stack = callback.previous;
	return result;
}

static const char *
check_value(const OptionSpec *spec, const char *value)
{
	switch (spec->type)
	{
		case OPTION_BOOLEAN:
			return check_boolean(spec, value);
		case OPTION_INTEGER:
			return check_integer(spec, value);
		case OPTION_CHOICE:
			return check_choice(spec, value);
		case OPTION_JSON:
			option_input(spec->name, value, jsonb_in);
			break;
		case OPTION_TEXT:
			break;
	}
	return value;
}

static DefElem *
make_option(const char *name, const char *value, bool is_json)
{
	Node *arg = value ? (Node *) makeString(pstrdup(value)) : NULL;

	return makeDefElemExtended(is_json ? pstrdup(JSON_MARK) : NULL,
							   pstrdup(name), arg, DEFELEM_UNSPEC, -1);
}

List *
options_check(List *options, const OptionSpec *const *groups)
{
	List *checked = NIL;

	foreach_ptr(DefElem, option, options)
	{
		const OptionSpec *spec = find_spec(option->defname, groups);
		const char *value;

		if (option->arg == NULL)
			continue;
		if (option_text(checked, spec->name) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("option \"%s\" is given more than once", spec->name),
				errhint(
					"Letter case is ignored, and so is the difference between an option and its aliases."));
		value = check_value(spec, strVal(option->arg));
		checked = lappend(
			checked, make_option(spec->name, value, spec->type == OPTION_JSON));
	}
	return checked;
}

bool
options_mention(List *options, const char *name,
				const OptionSpec *const *groups)
{
	foreach_ptr(DefElem, option, options)
	{
		if (strcmp(find_spec(option->defname, groups)->name, name) == 0)
			return true;
	}
	return false;
}

static char *
json_value_text(JsonbValue *value)
{
	Jsonb *json;

	if (value->type == jbvNull)
		return NULL;
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	json = JsonbValueToJsonb(value);
	return JsonbToCString(NULL, &json->root, (int) VARSIZE(json));
}

List *
options_from_jsonb(Jsonb *object)
{
	List *options = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;
	char *name = NULL;

	if (object == NULL)
		return NIL;
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("options must be a JSON object"),
				errhint("Write them as '{\"name\": \"value\"}'."));

	iterator = JsonbIteratorInit(&object->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			name = json_value_text(&value);
		else if (token == WJB_VALUE)
			options =
				lappend(options, make_option(name, json_value_text(&value),
											 value.type == jbvBinary));
	}
	return options;
}

static JsonbValue
json_string(char *text)
{
	return (JsonbValue){.type = jbvString,
						.val.string = {.len = (int) strlen(text), .val = text}};
}

Jsonb *
options_to_jsonb(List *options)
{
	JsonbParseState *state = NULL;

	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	foreach_ptr(DefElem, option, options)
	{
		JsonbValue key = json_string(option->defname);
		JsonbValue value = {.type = jbvNull};

		if (option->arg != NULL && option->defnamespace != NULL)
			JsonbToJsonbValue(
				DatumGetJsonbP(option_input(option->defname,
											strVal(option->arg), jsonb_in)),
				&value);
		else if (option->arg != NULL)
			value = json_string(strVal(option->arg));
		pushJsonbValue(&state, WJB_KEY, &key);
		pushJsonbValue(&state, WJB_VALUE, &value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

const char *
option_text(List *options, const char *name)
{
	foreach_ptr(DefElem, option, options)
	{
		if (strcmp(option->defname, name) == 0)
			return option->arg ? strVal(option->arg) : NULL;
	}
	return NULL;
}

bool
option_is_among(const DefElem *option, const OptionSpec *specs)
{
	for (; specs->name != NULL; specs++)
		if (strcmp(specs->name, option->defname) == 0)
			return true;
	return false;
}

bool
option_boolean(List *options, const char *name, bool otherwise)
{
	const char *value = option_text(options, name);

	return value ? strcmp(value, "true") == 0 : otherwise;
}

int64
option_integer(List *options, const char *name, int64 otherwise)
{
	const char *value = option_text(options, name);

	return value ? pg_strtoint64(value) : otherwise;
}

int
option_choice(List *options, const char *name, const char *const *choices)
{
	const char *value = option_text(options, name);

	for (int i = 0; value != NULL && choices[i] != NULL; i++)
		if (strcmp(choices[i], value) == 0)
			return i;
	return 0;
}

DefElem *
text_option(const char *name, const char *value)
{
	return make_option(name, value, false);
}

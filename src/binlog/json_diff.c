/*
 * json_diff.c
 *		The edits that a partial JSON update logs in place of the new document.
 *
 * The server prints each path itself, so it has no spaces, wildcards or ranges.
 */
#include "binlog/json_diff.h"

#include <string.h>

#include "binlog/json.h"

bool
json_edit_read(Reader *edits, JsonEdit *edit, Failure *failure)
{
	uint8_t kind = read_u8(edits);
	Reader path = read_part(edits, read_packed(edits));
	Reader value = reader_over(NULL, 0);

	if (kind != JSON_EDIT_REMOVE)
		value = read_part(edits, read_packed(edits));
	if (edits->overrun || kind > JSON_EDIT_REMOVE ||
		(kind != JSON_EDIT_REMOVE && value.left == 0))
		return fail(failure, FAILURE_CORRUPT,
					"a partial JSON update is cut short or damaged");

	*edit = (JsonEdit){kind, (const char *) path.next, path.left, value.next,
					   value.left};
	return true;
}

static void
read_index(Reader *path, JsonPathStep *step)
{
	uint64_t index = 0;

	step->from_end = accept_text(path, "last");
	if (step->from_end && accept_text(path, "]"))
		return;
	if (step->from_end && !accept_text(path, "-"))
		reader_fail(path);

	do
	{
		index = index * 10 + read_digit(path, 10);
		if (index > UINT32_MAX)
			reader_fail(path);
	} while (!path->overrun && !accept_text(path, "]"));
	step->index = (uint32_t) index;
}

/* What follows a backslash.  Only control characters are given by number. */
static char
read_escape(Reader *path)
{
	uint8_t letter = read_u8(path);
	unsigned code = 0;

	switch (letter)
	{
		case '"':
		case '\\':
		case '/':
			return (char) letter;
		case 'b':
			return '\b';
		case 'f':
			return '\f';
		case 'n':
			return '\n';
		case 'r':
			return '\r';
		case 't':
			return '\t';
		case 'u':
			for (int i = 0; i < 4; i++)
				code = code << 4 | read_digit(path, 16);
			if (code < 0x80)
				return (char) code;
			break;
		default:
			break;
	}
	reader_fail(path);
	return '\0';
}

static size_t
read_quoted_key(Reader *path, char *key)
{
	size_t length = 0;

	while (path->left > 0 && *path->next != '"')
	{
		if (accept_text(path, "\\"))
			key[length++] = read_escape(path);
		else
			key[length++] = (char) read_u8(path);
	}
	if (!accept_text(path, "\""))
		reader_fail(path);
	return length;
}

/* A key that JavaScript would take as an identifier has no quotes. */
static size_t
read_bare_key(Reader *path, char *key)
{
	size_t length = 0;

	while (path->left > 0 && !strchr(".[*\" ", *path->next))
		key[length++] = (char) read_u8(path);
	if (length == 0)
		reader_fail(path);
	return length;
}

/* A key is put at "keys", which has room for the rest of the path. */
static JsonPathStep
read_step(Reader *path, char *keys)
{
	JsonPathStep step = {0};

	if (accept_text(path, "["))
		read_index(path, &step);
	else if (accept_text(path, "."))
	{
		step.key = keys;
		step.key_length = accept_text(path, "\"") ? read_quoted_key(path, keys)
												  : read_bare_key(path, keys);
	}
	else
		reader_fail(path);
	return step;
}

bool
json_edit_path(const JsonEdit *edit, Arena arena, JsonPathStep **steps,
			   int *nsteps, Failure *failure)
{
	Reader path = reader_over(edit->path, edit->path_length);
	char *keys = arena_alloc(arena, edit->path_length);

	*steps = NULL;
	*nsteps = 0;
	if (!accept_text(&path, "$"))
		reader_fail(&path);

	while (path.left > 0)
	{
		JsonPathStep step = read_step(&path, keys);

		if (*nsteps == BINARY_JSON_MAX_DEPTH)
			return fail(failure, FAILURE_LIMIT,
						"the path of a partial JSON update is longer than the "
						"limit of %d steps",
						BINARY_JSON_MAX_DEPTH);
		*steps = arena_extend(arena, *steps, *nsteps, sizeof(JsonPathStep));
		(*steps)[(*nsteps)++] = step;
		keys += step.key_length;
	}
	return !path.overrun || fail(failure, FAILURE_CORRUPT,
								 "a partial JSON update has a malformed path");
}

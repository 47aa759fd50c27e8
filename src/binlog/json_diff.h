/*
 * json_diff.h
 *		The edits that a partial JSON update logs in place of the new document.
 */
#ifndef BINLOG_JSON_DIFF_H
#define BINLOG_JSON_DIFF_H

#include "base/arena.h"
#include "base/error.h"
#include "base/reader.h"

typedef enum JsonEditKind
{
	JSON_EDIT_REPLACE, /* the value at the path, which exists */
	JSON_EDIT_INSERT,  /* a new member, or an element before the one named */
	JSON_EDIT_REMOVE
} JsonEditKind;

typedef struct JsonEdit
{
	JsonEditKind kind;
	const char *path; /* such as $.a[1]."b c"; UTF-8, with no NUL after it */
	size_t path_length;
	const uint8_t *value; /* a binary JSON document; NULL for a removal */
	size_t value_length;
} JsonEdit;

/*
 * Takes the next edit from a reader over a CELL_JSON_DIFF, which has one while
 * any bytes are left.  Each applies to the result of those before it.  An
 * empty cell leaves the document as it was.
 */
extern bool json_edit_read(Reader *edits, JsonEdit *edit, Failure *failure);

typedef struct JsonPathStep
{
	const char *key; /* unescaped, and may hold NULs; NULL for an element */
	size_t key_length;

	/* An insertion past either end of an array is at that end. */
	uint32_t index;
	bool from_end; /* [last-index] */
} JsonPathStep;

/* The steps from the document's root, in the arena; none for "$". */
extern bool json_edit_path(const JsonEdit *edit, Arena arena,
						   JsonPathStep **steps, int *nsteps, Failure *failure);

#endif

/*
 * undo.h
 *		The statements that take back a stretch of the log.
 */
#ifndef UNDO_UNDO_H
#define UNDO_UNDO_H

#include "common/options.h"
#include "common/patterns.h"
#include "script/script.h"

typedef struct UndoRequest
{
	Source *source;
	Patterns *tables;
	List *options; /* checked by undo_option_specs and history_option_specs */
	Position from;
	Position until; /* its file is empty for just the transaction at "from" */
} UndoRequest;

/* on_conflict and on_cascade. */
extern const OptionSpec undo_option_specs[];

/*
 * Adds the statements to the script, and returns the WrittenTables.  It asks
 * the server nothing that reading its log would not.
 */
extern List *undo_write(const UndoRequest *request, Script *script);

#endif

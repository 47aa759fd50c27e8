/*
 * fold.h
 *		Holding edits back, to apply them in key order and once for each key.
 */
#ifndef WRITE_FOLD_H
#define WRITE_FOLD_H

#include "write/edit.h"

/* NULL if the table has no key, or its store must see each single write. */
extern struct HeldEdits *fold_prepare(const Writer *writer);

/* Applies the edit now, or holds it; it lives in the set's edit_context. */
extern void fold_submit(Writer *writer, Edit *edit);

/* Applies the edits that are held.  The caller acts as the table's owner. */
extern void fold_apply(Writer *writer);

#endif

/*
 * hex_text.h
 *		Decoding the bytes that release 1.0 has stored in text columns.
 */
#ifndef RESHAPE_HEX_TEXT_H
#define RESHAPE_HEX_TEXT_H

#include "target/table_set.h"

/* Before the table is written.  Returns whether it has locked the target. */
extern bool hex_text_decode(SyncTable *table);

#endif

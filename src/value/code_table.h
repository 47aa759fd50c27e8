/*
 * code_table.h
 *		What each code of a character set means to one server.
 */
#ifndef VALUE_CODE_TABLE_H
#define VALUE_CODE_TABLE_H

#include "client/source.h"

/* An entry is a code point and these flags, or 0 for ill-formed bytes. */
#define CODE_POINT_MASK 0x1FFFFF
#define CODE_VALID 0x40000000
#define CODE_AMBIGUOUS 0x20000000 /* another code has the same code point */

typedef struct CodeTable CodeTable;

/* Asks the server, if there is one.  The table is in the current memory
 * context. */
extern CodeTable *code_table_fetch(Source *source, const char *charset,
								   int max_bytes);

/* The entry for the code at the start of the bytes, and its size. */
extern uint32 code_table_read(const CodeTable *table, const uint8 *bytes,
							  size_t left, int *size);

/* Appends a code point's code; false if the table does not know one. */
extern bool code_table_write(const CodeTable *table, uint32 point,
							 StringInfo out);

#endif

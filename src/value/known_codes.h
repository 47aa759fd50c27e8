/*
 * known_codes.h
 *		What the codes of a character set mean, for when no server can be asked.
 */
#ifndef VALUE_KNOWN_CODES_H
#define VALUE_KNOWN_CODES_H

typedef struct KnownCodes KnownCodes;

/* Lives in the current memory context. */
extern KnownCodes *known_codes_begin(const char *charset);

/*
 * Call this for each of code_table.c's candidates, in ascending order.  Returns
 * false for one that is ill formed.  An unassigned code is "?".
 */
extern bool known_codes_read(KnownCodes *codes, const uint8 *code, int size,
							 uint32 *point);

/* Raises an error unless the answers were those that a server would give. */
extern void known_codes_check(const KnownCodes *codes);

#endif

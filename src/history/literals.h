/*
 * literals.h
 *		A statement's text, without the values of any column.
 */
#ifndef HISTORY_LITERALS_H
#define HISTORY_LITERALS_H

/* The text is UTF-8, and may have been cut.  Each value becomes a "?". */
extern char *hide_literals(const char *text, uint64 sql_mode);

/* The same for all literals of a text of unknown sql_mode and charset. */
extern char *hide_all_literals(const char *text);

#endif

/*
 * window.h
 *		What the stream has done to a table while some of its rows were read.
 */
#ifndef WRITE_WINDOW_H
#define WRITE_WINDOW_H

#include "write/writer.h"

/* Lives in the current memory context.  Opened at the read's low mark. */
extern CopyWindow *window_create(void);

/* From the high mark on, a change is certainly not in the rows read. */
extern void window_settle(CopyWindow *window);
extern bool window_is_settled(const CopyWindow *window);

/* The rows read cannot be brought up to date, and must be read again. */
extern void window_spoil(CopyWindow *window);
extern bool window_is_spoiled(const CopyWindow *window);

/* A row that is gone, and that the read must not bring back. */
extern void window_bury(CopyWindow *window, const Writer *writer,
						const RowValue *identity);

/* Without a key, each burial answers for just one of the equal rows. */
extern bool window_is_buried(CopyWindow *window, const Writer *writer,
							 const RowValue *identity);

/* Whether a row without a key was buried that the read never brought. */
extern bool window_has_strays(const CopyWindow *window);

#endif

/*
 * version.h
 *		Whether the library and the extension's SQL objects belong together.
 */
#ifndef CATALOG_VERSION_H
#define CATALOG_VERSION_H

/*
 * Raises unless this database has the extension at the library's version.
 * Every entry point calls it first; it costs one index lookup.
 */
extern void catalog_check_version(void);

#endif

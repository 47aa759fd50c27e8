/*
 * names.h
 *		The PostgreSQL names of MySQL's databases, tables and columns.
 */
#ifndef VALUE_NAMES_H
#define VALUE_NAMES_H

/* From UTF-8 to a name that fits, in the database's encoding. */
extern char *local_name(const char *name, bool lowercase);

/* The same, but never the name of a system column. */
extern char *local_column_name(const char *name, bool lowercase);

#endif

/*
 * views.h
 *		Giving a view or a materialized view its query anew, in place.
 *
 * The caller has locked the view, and acts as its owner.
 */
#ifndef RESHAPE_VIEWS_H
#define RESHAPE_VIEWS_H

/* Replaces the query by one of NULLs, which depends on no relation. */
extern void view_blank(Oid relid);

/*
 * Stores a query with the same columns, whose types may have changed.  Returns
 * false if a materialized view has lost its rows by that.
 */
extern bool view_redefine(Oid relid, const char *sql);

#endif

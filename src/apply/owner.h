/*
 * owner.h
 *		Acting as the owner of a table.
 */
#ifndef APPLY_OWNER_H
#define APPLY_OWNER_H

typedef struct OwnerScope
{
	Oid user;
	int security;
	int settings;
} OwnerScope;

/* Settings that the owner's code changes are undone on leaving. */
extern void become_owner(Oid owner, OwnerScope *scope);
extern void leave_owner(const OwnerScope *scope);

extern Oid relation_owner(Oid relid);

/* Runs a statement with a safe search_path; returns its count of rows. */
extern uint64 execute_as(Oid owner, const char *format, ...)
	pg_attribute_printf(2, 3);

/* Until the enclosing nest level of settings ends. */
extern void use_safe_search_path(void);

#endif

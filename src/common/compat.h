/*
 * compat.h
 *		Every difference between the supported PostgreSQL versions.
 */
#ifndef COMMON_COMPAT_H
#define COMMON_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "mysql_cdc needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 160000
#define pg_foreign_server_aclcheck(server, role, mode)                         \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#endif

/* Whether LIKE works under a nondeterministic collation. */
#define LIKE_IS_NONDETERMINISTIC (PG_VERSION_NUM >= 180000)

/* The role whose user mapping a ForeignScanState uses; InvalidOid for ours. */
#if PG_VERSION_NUM >= 160000
#define foreign_scan_check_as_user(node)                                       \
	(((ForeignScan *) (node)->ss.ps.plan)->checkAsUser)
#else
#define foreign_scan_check_as_user(node)                                       \
	(exec_rt_fetch(((Scan *) (node)->ss.ps.plan)->scanrelid,                   \
				   (node)->ss.ps.state)                                        \
		 ->checkAsUser)
#endif

/* Loops over a List, and declares the variable. */
#if PG_VERSION_NUM < 170000
/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types */
#define foreach_element(type, star, var, lst, nth)                             \
	for (type star var = 0, star var##__outer = (type star) 1; var##__outer;   \
		 var##__outer = 0)                                                     \
		for (ForEachState var##__state = {(lst), 0};                           \
			 var##__state.i < list_length(var##__state.l) &&                   \
			 (var = nth(var##__state.l, var##__state.i), true);                \
			 var##__state.i++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define foreach_ptr(type, var, lst) foreach_element(type, *, var, lst, list_nth)
#define foreach_int(var, lst) foreach_element(int, , var, lst, list_nth_int)
#define foreach_oid(var, lst) foreach_element(Oid, , var, lst, list_nth_oid)
#endif

/* The signature of ExecutorCheckPerms_hook. */
#if PG_VERSION_NUM >= 160000
#define CHECK_PERMS_PARAMETERS List *range_table, List *permissions, bool raise
#define CHECK_PERMS_ARGUMENTS range_table, permissions, raise
#else
#define CHECK_PERMS_PARAMETERS List *range_table, bool raise
#define CHECK_PERMS_ARGUMENTS range_table, raise
#endif

/* The setting transaction_timeout came with version 17. */
#if PG_VERSION_NUM < 170000
#define TransactionTimeoutPending false
#endif

/* Before version 17 all of an extension's waits are shown as "Extension". */
#if PG_VERSION_NUM < 170000
#define WaitEventExtensionNew(name) ((void) (name), PG_WAIT_EXTENSION)
#endif

/* An unsorted path over all of a foreign table. */
#if PG_VERSION_NUM >= 180000
#define plain_foreign_path(root, rel, startup, total)                          \
	create_foreignscan_path(root, rel, NULL, (rel)->rows, 0, startup, total,   \
							NIL, (rel)->lateral_relids, NULL, NIL, NIL)
#elif PG_VERSION_NUM >= 170000
#define plain_foreign_path(root, rel, startup, total)                          \
	create_foreignscan_path(root, rel, NULL, (rel)->rows, startup, total, NIL, \
							(rel)->lateral_relids, NULL, NIL, NIL)
#else
#define plain_foreign_path(root, rel, startup, total)                          \
	create_foreignscan_path(root, rel, NULL, (rel)->rows, startup, total, NIL, \
							(rel)->lateral_relids, NULL, NIL)
#endif

/* Parts of commands/explain.h before version 18. */
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM >= 160000
#define parse_type_name(text) typeStringToTypeName(text, NULL)
#define can_become_role(user, role) member_can_set_role(user, role)
#else
#define parse_type_name(text) typeStringToTypeName(text)
#define can_become_role(user, role) is_member_of_role(user, role)
#endif

/*
 * With "defers", it returns the indexes with a conflict instead of raising.
 * "which" is what table_tuple_update() says of the indexes.
 */
#if PG_VERSION_NUM >= 160000
#define IndexesToUpdate TU_UpdateIndexes
#define ALL_INDEXES TU_All
#define insert_index_tuples(result, slot, estate, is_update, defers, which)    \
	ExecInsertIndexTuples(result, slot, estate, is_update, defers, NULL, NIL,  \
						  (which) == TU_Summarizing)
#else
#define IndexesToUpdate bool
#define ALL_INDEXES true
#define insert_index_tuples(result, slot, estate, is_update, defers, which)    \
	ExecInsertIndexTuples(result, slot, estate, is_update, defers, NULL, NIL)
#endif

/* The next Datum of a sort, in the current memory context. */
#if PG_VERSION_NUM >= 160000
#define tuplesort_copy_datum(sort, value, isnull)                              \
	tuplesort_getdatum(sort, true, true, value, isnull, NULL)
#else
#define tuplesort_copy_datum(sort, value, isnull)                              \
	tuplesort_getdatum(sort, true, value, isnull, NULL)
#endif

#if PG_VERSION_NUM >= 180000
#define begin_index_scan(table, index, snapshot, nkeys)                        \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define begin_index_scan(table, index, snapshot, nkeys)                        \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

#endif

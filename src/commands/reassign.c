/*
 * reassign.c
 *		REASSIGN OWNED, for subscriptions and slots.
 */
#include "postgres.h"

#include "commands/extension.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"

#include "catalog/owners.h"
#include "catalog/version.h"
#include "commands/reassign.h"
#include "common/compat.h"
#include "control/request.h"

static ProcessUtility_hook_type next_hook = NULL;

static void
reassign_owned(const ReassignOwnedStmt *statement)
{
	Oid new_role = get_rolespec_oid(statement->newrole, false);

	catalog_check_version();
	foreach_ptr(RoleSpec, spec, statement->roles)
	{
		Oid old_role = get_rolespec_oid(spec, false);

		/* PostgreSQL is about to refuse the command, in its own words. */
		if (!has_privs_of_role(GetUserId(), old_role) ||
			!has_privs_of_role(GetUserId(), new_role))
			return;
		foreach_ptr(char, name, owned_subscriptions(old_role))
			request_activation(name, request_begin_named(name)->activation);
		owners_reassign(old_role, new_role);
	}
}

/*
 * Our part comes first.  The rest locks the targets, and waiting for a worker
 * while holding those locks could deadlock.
 */
static void
process_utility(PlannedStmt *planned, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *receiver,
				QueryCompletion *completion)
{
	if (IsA(planned->utilityStmt, ReassignOwnedStmt) &&
		OidIsValid(get_extension_oid("mysql_cdc", true)))
		reassign_owned((ReassignOwnedStmt *) planned->utilityStmt);
	(next_hook ? next_hook : standard_ProcessUtility)(
		planned, text, read_only_tree, context, parameters, environment,
		receiver, completion);
}

void
reassign_install(void)
{
	next_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}

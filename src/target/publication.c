/*
 * publication.c
 *		Fitting targets and staging tables to PostgreSQL's logical replication.
 *
 * PostgreSQL refuses to update or delete the rows of a published table that has
 * no replica identity, as is the case for a target without a primary key.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "commands/trigger.h"
#include "replication/logicalworker.h"
#include "utils/rel.h"

#include "target/owner.h"
#include "target/publication.h"

PG_FUNCTION_INFO_V1(mysql_cdc_skip_relayed);

/*
 * FOR ALL TABLES also publishes our catalogs.  A subscriber that has the
 * extension must not come to run the publisher's subscriptions by that.
 */
Datum
mysql_cdc_skip_relayed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function can only be called as a trigger"));
	return PointerGetDatum(
		IsLogicalWorker() ? NULL
						  : ((TriggerData *) fcinfo->context)->tg_trigtuple);
}

bool
publication_may_take_new_table(void)
{
	/* Where one would work, it could also be created at any moment. */
	return XLogLogicalInfoActive() || GetAllTablesPublications() != NIL;
}

static bool
publishes_changes(Relation table)
{
	PublicationDesc published;

	RelationBuildPublicationDesc(table, &published);
	return published.pubactions.pubupdate || published.pubactions.pubdelete;
}

static bool
lacks_identity(Oid relid, bool unpublished_too)
{
	Relation table = relation_open(relid, AccessShareLock);

	/* One that a writer has open cannot be altered; the next batch will do. */
	bool lacks = table->rd_rel->relkind != RELKIND_FOREIGN_TABLE &&
				 table->rd_rel->relreplident != REPLICA_IDENTITY_FULL &&
				 table->rd_refcnt == 1 &&
				 (unpublished_too || publishes_changes(table)) &&
				 !OidIsValid(RelationGetReplicaIndex(table));

	relation_close(table, NoLock);
	return lacks;
}

static void
set_identity(Oid relid, const char *identity)
{
	Target part = target_describe(relid);

	execute_as(part.owner, "ALTER TABLE %s REPLICA IDENTITY %s", part.name,
			   identity);
}

bool
publication_ensure_identity(Target target, bool unpublished_too)
{
	bool any = false;

	foreach_oid(part, find_all_inheritors(target.relid, AccessShareLock, NULL))
	{
		if (!lacks_identity(part, unpublished_too))
			continue;
		set_identity(part, "FULL");
		any = true;
	}
	return any;
}

static bool
has_needless_identity(Oid relid)
{
	Relation table = relation_open(relid, AccessShareLock);
	bool is_full = table->rd_rel->relreplident == REPLICA_IDENTITY_FULL;
	Oid constraint;

	relation_close(table, NoLock);
	return is_full && get_primary_key_attnos(relid, false, &constraint) != NULL;
}

void
publication_settle_identity(Target target, bool full_is_ours)
{
	if (full_is_ours && has_needless_identity(target.relid))
		set_identity(target.relid, "DEFAULT");
	publication_ensure_identity(target, true);
}

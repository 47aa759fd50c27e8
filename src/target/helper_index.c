/*
 * helper_index.c
 *		The indexes that a target gets only for the worker's sake.
 *
 * A comment marks them, so that a cutover can drop them again.  It also tells
 * whoever finds one where it came from, and it survives a dump.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "commands/comment.h"
#include "utils/relcache.h"

#include "base/text.h"
#include "target/helper_index.h"
#include "target/owner.h"

#define HELPER_COMMENT "made by mysql_cdc to find the rows that it changes"

List *
index_oids(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(relation);

	relation_close(relation, NoLock);
	return indexes;
}

void
helper_index_create(Oid role, Target target, const char *columns)
{
	List *before = index_oids(target.relid);

	execute_as(role, "CREATE INDEX ON %s (%s)", target.name, columns);
	foreach_oid(index, list_difference_oid(index_oids(target.relid), before))
		CreateComments(index, RelationRelationId, 0, HELPER_COMMENT);
	CommandCounterIncrement();
}

bool
is_helper_index(Oid index)
{
	return same_string(GetComment(index, RelationRelationId, 0),
					   HELPER_COMMENT);
}

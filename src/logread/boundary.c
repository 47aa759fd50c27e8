/*
 * boundary.c
 *		A place between two transactions.
 */
#include "postgres.h"

#include "common/glue.h"
#include "logread/boundary.h"

static GtidSet *
copy_gtids(const GtidSet *set)
{
	return set ? gtid_set_copy(context_arena(CurrentMemoryContext), set) : NULL;
}

Boundary
boundary_copy(const Boundary *boundary)
{
	Boundary copy = *boundary;

	copy.logged = copy_gtids(boundary->logged);
	copy.done = copy_gtids(boundary->done);
	return copy;
}

SourceOffset *
boundary_to_offset(const Boundary *boundary, LogWriter writer)
{
	SourceOffset *offset = palloc0(sizeof(SourceOffset));
	const GtidSet *gtids = boundary->done ? boundary->done : boundary->logged;

	offset->position = boundary->position;
	offset->gtid_set = gtids ? gtids_to_text(gtids) : NULL;
	offset->identity = pstrdup(writer.identity);
	offset->local_gtids = writer.has_local_gtids;
	offset->file_created = boundary->file_created;
	offset->anchor = boundary->anchor;
	offset->by_gtid = boundary->done != NULL;
	return offset;
}

Boundary
boundary_from_offset(LogSource *source, const SourceOffset *offset)
{
	Boundary boundary = {.position = offset->position,
						 .file_created = offset->file_created,
						 .anchor = offset->anchor};

	if (offset->gtid_set != NULL && log_writer(source).has_gtids)
		boundary.logged = gtids_from_text(source, offset->gtid_set);
	return boundary;
}

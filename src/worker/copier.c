/*
 * copier.c
 *		The connections and the open round that the steps of a copy share.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/server.h"
#include "reshape/reshape.h"
#include "reshape/shape.h"
#include "worker/batch.h"
#include "worker/copier.h"
#include "worker/recovery.h"

Copier *
create_copier(TableSet *tables)
{
	MemoryContext context = AllocSetContextCreate(
		tables->context, "mysql_cdc copy", ALLOCSET_SMALL_SIZES);
	MemoryContext old = MemoryContextSwitchTo(context);
	Copier *copier = palloc0(sizeof(Copier));

	copier->context = context;
	copier->source_readers =
		reader_pool_create(tables->source, tables->subscription->copy_workers);
	copier->ahead.context = AllocSetContextCreate(context, "mysql_cdc bounds",
												  ALLOCSET_SMALL_SIZES);
	copier->round_context = AllocSetContextCreate(context, "mysql_cdc chunks",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(old);
	return copier;
}

/*
 * Raises if the owner may not use that server, as batch.c does for the source.
 */
ReaderPool *
replica_readers(Worker *worker)
{
	Copier *copier = worker->copier;
	const Subscription *subscription = worker->applier->tables->subscription;
	const char *name = subscription->copy_server;
	MemoryContext old;

	if (copier->replica_readers != NULL)
	{
		if (!equal(copier->replica_credentials,
				   batch_credentials(name, subscription->owner)))
			recovery_restart(worker);
		return copier->replica_readers;
	}
	old = MemoryContextSwitchTo(copier->context);
	copier->replica_credentials = batch_credentials(name, subscription->owner);
	copier->replica_readers =
		reader_pool_create(source_for_server(name, subscription->owner),
						   subscription->copy_workers);
	MemoryContextSwitchTo(old);
	return copier->replica_readers;
}

bool
is_on_replica(const Copier *copier)
{
	return ((Chunk *) linitial(copier->chunks))->pool ==
		   copier->replica_readers;
}

Position
ask_log_end(Worker *worker)
{
	Position end = source_log_end(worker->applier->tables->source, NULL);

	worker->copier->asked_at = GetCurrentTimestamp();
	return end;
}

/* NULL once the chunk is of no use.  The stream may have dropped its table. */
SyncTable *
chunk_table(const Worker *worker, const Chunk *chunk)
{
	SyncTable *table = tables_find(worker->applier->tables, chunk->def->name);

	if (table == NULL || chunk->parts == NIL)
		return NULL;
	return !chunk->is_requested || copy_has_chunk(table) ? table : NULL;
}

/* Says which table an error is about; NULL for none. */
void
work_on(Worker *worker, SyncTable *table)
{
	worker->applier->tables->activity =
		(Activity){.table = table, .verb = table ? "copy" : NULL};
}

/* A refusal usually means DDL that the stream is about to bring, or a lock. */
void
note_refusal(Worker *worker, SyncTable *table)
{
	work_on(worker, table);
	copy_advance(table, CHUNK_INVALIDATED, NULL);
	copy_advance(table, CHUNK_REFUSED, NULL);
	if (copy_doubts_definition(table))
		history_forget(worker->applier->history, table->state.name);
	work_on(worker, NULL);
}

/* Takes those chunks out of the round that are loaded, refused or of no use. */
void
drop_spent_chunks(Worker *worker)
{
	Copier *copier = worker->copier;
	ListCell *cell;

	foreach(cell, copier->chunks)
	{
		Chunk *chunk = lfirst(cell);

		if (chunk->is_refused)
			note_refusal(
				worker, tables_find(worker->applier->tables, chunk->def->name));
		else if (chunk_table(worker, chunk) != NULL)
			continue;
		chunk_keep_parts(chunk, 0);
		copier->chunks = foreach_delete_current(copier->chunks, cell);
	}
}

/*
 * The layout of a second copy, if its merge will leave the columns as they are.
 */
const Layout *
unchanged_layout(SyncTable *table, const TableDef *def)
{
	Reshape *shapes = compare_shapes(table, def, NULL);

	return !shapes_differ(shapes) && identity_survives(shapes)
			   ? reshaped_layout(table, def)
			   : NULL;
}

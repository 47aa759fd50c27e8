/*
 * copier.h
 *		What the files of the copy share.  copy.c describes a round.
 */
#ifndef WORKER_COPIER_H
#define WORKER_COPIER_H

#include "target/layout.h"
#include "worker/copy_plan.h"
#include "worker/worker.h"

/* What lasts for as long as there are tables to copy. */
typedef struct Copier
{
	MemoryContext context;
	ReaderPool *source_readers;
	ReaderPool *replica_readers; /* NULL until a table needs them */
	List *replica_credentials;
	Lookahead ahead;
	TimestampTz asked_at; /* where the log ends */

	/* The round that is open, if it has chunks. */
	MemoryContext round_context;
	List *chunks;
	SourceOffset *since;
	TimestampTz planned_at;
	bool is_sent;
} Copier;

/* copier.c */
extern Copier *create_copier(TableSet *tables);
extern ReaderPool *replica_readers(Worker *worker);
extern bool is_on_replica(const Copier *copier);
extern Position ask_log_end(Worker *worker);
extern SyncTable *chunk_table(const Worker *worker, const Chunk *chunk);
extern void work_on(Worker *worker, SyncTable *table);
extern void note_refusal(Worker *worker, SyncTable *table);
extern void drop_spent_chunks(Worker *worker);
extern const Layout *unchanged_layout(SyncTable *table, const TableDef *def);

/* copy_request.c */
extern void note_low_watermark(Worker *worker);
extern bool replica_is_ready(Worker *worker);
extern void request_chunks(Worker *worker);

/* copy_load.c */
extern void load_chunks(Worker *worker);

#endif

/*
 * rejected.c
 *		The source rows that a target has refused, under on_error "reject_row".
 *
 * Each entry stands for one row of the source that the target does not have as
 * it is now: the target lacks it, or has an older version under the same key.
 * The row's next change finds the entry by a digest of its identity, and ends
 * or replaces it.  A copy starts without entries, and makes them anew.  So a
 * table without entries is complete.
 *
 * A journal's entries stay until its next copy, since a later record does not
 * make up for the one that is missing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_index.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/events.h"
#include "common/attempt.h"
#include "common/glue.h"
#include "target/prepared.h"
#include "write/rejected.h"

#define MAX_DETAIL_BYTES 1000
#define DIGEST_BYTES 16
#define IDENTITY_SIZE (2 * DIGEST_BYTES + 1)

/* Spares each change of the table a look into the catalog. */
typedef struct KnownIdentity
{
	char identity[IDENTITY_SIZE];
	int64 rows;
} KnownIdentity;

typedef struct Attempt
{
	WriterSet *writers;
	void (*work)(void *arg);
	void *arg;
} Attempt;

bool
error_is_of_row(const ErrorData *error)
{
	switch (error->sqlerrcode)
	{
		case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
			/* This is on_conflict "stop". */
			return false;
		case ERRCODE_UNIQUE_VIOLATION:
			return error->constraint_name != NULL;
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
		case ERRCODE_RAISE_EXCEPTION:
			return true;
		default:
			return ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
					   ERRCODE_DATA_EXCEPTION ||
				   ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
					   ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
	}
}

static bool
index_has_column(Form_pg_index index, const char *name)
{
	const Attribute *attribute = attribute_find(index->indrelid, name);

	for (int i = 0; attribute != NULL && i < index->indnkeyatts; i++)
	{
		if (index->indkey.values[i] == attribute->number)
			return true;
	}
	return false;
}

/*
 * Whether two keys of the source have become one here.  Leaving one row out
 * would not do: its later changes would be written to the other.
 */
static bool
violates_key(SyncTable *table, const ErrorData *error)
{
	const Layout *layout;
	HeapTuple index;
	bool has_key;

	if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION ||
		error->schema_name == NULL || table->kind.is_journal)
		return false;
	layout = layout_build(table, table->state.shape);
	index = SearchSysCache1(INDEXRELID,
							ObjectIdGetDatum(get_relname_relid(
								error->constraint_name,
								get_namespace_oid(error->schema_name, true))));
	if (!HeapTupleIsValid(index))
		return false;
	has_key = layout->key != NIL;
	foreach_int(column, layout->key)
		has_key &= index_has_column((Form_pg_index) GETSTRUCT(index),
									layout->columns[column].name);
	ReleaseSysCache(index);
	return has_key;
}

/* A writer's pins and locks belong to the subtransaction that opened it. */
static bool
work_and_close(void *arg)
{
	Attempt *attempt = arg;

	attempt->work(attempt->arg);
	if (attempt->writers != NULL)
		writers_close_unchecked(attempt->writers);
	return true;
}

ErrorData *
attempt_write(SyncTable *table, WriterSet *writers, void (*work)(void *arg),
			  void *arg)
{
	Activity activity = table->set->activity;
	int64 conflicts;
	int64 replaced_values;
	ErrorData *error;

	if (writers != NULL)
		writers_close_unchecked(writers);
	conflicts = table->state.conflicts;
	replaced_values = table->state.replaced_values;
	error = attempt_work(work_and_close, &(Attempt){writers, work, arg});
	if (error == NULL)
		return NULL;
	if (writers != NULL)
		writers_abandon(writers);
	table->set->activity = activity;
	table->state.conflicts = conflicts;
	table->state.replaced_values = replaced_values;
	if (!error_is_of_row(error) || violates_key(table, error) ||
		prepared_to_blame(table, error) != NIL)
		ReThrowError(error);
	return error;
}

static char *
digest(const char *text)
{
	bytea *hash = DatumGetByteaPP(
		DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(text)));
	char *hex = palloc0(IDENTITY_SIZE);

	hex_encode(VARDATA_ANY(hash), DIGEST_BYTES, hex);
	return hex;
}

char *
local_identity(const Binding *binding, const RowValue *values)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		const BoundColumn *column = &binding->columns[i];
		char *value;
		Oid output;
		bool is_varlena;

		if (column->number == 0 || !column->in_identity)
			continue;
		if (values[column->number - 1].state != CELL_VALUE)
		{
			appendStringInfoChar(&text, ',');
			continue;
		}
		getTypeOutputInfo(column->local->type.oid, &output, &is_varlena);
		value = OidOutputFunctionCall(output, values[column->number - 1].datum);
		appendStringInfo(&text, "%zu:%s", strlen(value), value);
	}
	return digest(text.data);
}

char *
source_identity(const char *text)
{
	return digest(psprintf("source %s", text));
}

static void
count_identity(HTAB *known, const char *identity)
{
	bool found;
	KnownIdentity *entry = hash_search(known, identity, HASH_ENTER, &found);

	entry->rows = found ? entry->rows + 1 : 1;
}

static HTAB *
known_identities(SyncTable *table)
{
	TableState *state = &table->state;
	HASHCTL control = {.keysize = IDENTITY_SIZE,
					   .entrysize = sizeof(KnownIdentity),
					   .hcxt = table->context};

	if (state->rejected_identities != NULL)
		return state->rejected_identities;
	state->rejected_identities =
		hash_create("mysql_cdc rejected rows", 16, &control,
					HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	foreach_ptr(
		char, identity,
		rejection_identities(table->set->subscription->name, state->name))
		count_identity(state->rejected_identities, identity);
	return state->rejected_identities;
}

void
rejected_add(SyncTable *table, Rejection *rejection, const ErrorData *error)
{
	const char *subscription = table->set->subscription->name;
	const Transaction *transaction = table->set->transaction;

	if (!table->set->subscription->reject_failed_rows)
		ReThrowError(unconstify(ErrorData *, error));
	rejection->position = transaction ? &transaction->start : NULL;
	rejection->sqlstate = error->sqlerrcode;
	rejection->error =
		error->detail ? psprintf("%s\nDETAIL: %s", error->message,
								 abbreviate(error->detail, MAX_DETAIL_BYTES))
					  : error->message;
	if (table->state.rejected_rows == 0)
	{
		ereport(
			LOG,
			errmsg("subscription \"%s\" has rejected a row of table %s",
				   subscription, table_name_label(table->state.name)),
			errdetail(
				"The view mysql_cdc.rejected_rows has it, and any that follow."));
		event_record(subscription, RECORDED_REJECTION, &table->state.name,
					 rejection->position, error->message);
	}
	count_identity(known_identities(table), rejection->identity);
	rejection_insert(subscription, table->state.name, rejection);
	table->state.rejected_rows++;
	table_mark_dirty(table);
}

bool
rejected_has(SyncTable *table, const char *identity)
{
	return table->state.rejected_rows > 0 &&
		   hash_search(known_identities(table), identity, HASH_FIND, NULL) !=
			   NULL;
}

bool
rejected_take(SyncTable *table, const char *identity)
{
	KnownIdentity *entry;

	if (!rejected_has(table, identity) ||
		!rejection_delete(table->set->subscription->name, table->state.name,
						  identity))
		return false;
	entry = hash_search(known_identities(table), identity, HASH_FIND, NULL);
	if (--entry->rows == 0)
		hash_search(known_identities(table), identity, HASH_REMOVE, NULL);
	table->state.rejected_rows--;
	table_mark_dirty(table);
	return true;
}

void
rejected_clear(SyncTable *table)
{
	hash_destroy(table->state.rejected_identities);
	table->state.rejected_identities = NULL;
	if (table->state.rejected_rows == 0)
		return;
	rejections_delete(table->set->subscription->name, &table->state.name);
	table->state.rejected_rows = 0;
	table_mark_dirty(table);
}

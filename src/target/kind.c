/*
 * kind.c
 *		The kind of a target: how it keeps the rows of a source table.
 *
 * The mode, origin_column and on_ddl are read here, once for each table.  Other
 * code asks the kind for the property that it depends on.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "common/glue.h"
#include "target/kind.h"

static const char *const journal_columns[] = {
	"_op", "_commit_time", "_file", "_pos", "_seq", "_found_by"};

TargetKind
target_kind(const Subscription *subscription, const TableOptions *options,
			TableName name)
{
	TargetKind kind = {.is_shared = options->origin_column != NULL,
					   .is_journal = options->mode == MODE_HISTORY,
					   .soft_deletes = options->mode == MODE_SOFT_DELETE,
					   .added[ADDED_ORIGIN] = options->origin_column,
					   .scope = "true"};

	kind.keeps_past_rows = kind.is_journal || kind.soft_deletes;
	kind.is_plain = !kind.keeps_past_rows && !kind.is_shared;
	kind.keeps_dropped =
		kind.is_journal || subscription->ddl_policy == DDL_KEEP;
	if (kind.is_journal)
		memcpy(&kind.added[ADDED_OP], journal_columns, sizeof(journal_columns));
	if (kind.soft_deletes)
	{
		kind.added[ADDED_DELETED_AT] = DELETED_AT_COLUMN;
		kind.scope = "t." DELETED_AT_COLUMN " IS NULL";
	}
	if (kind.is_shared)
	{
		kind.origin =
			options->origin_form == ORIGIN_IS_DATABASE
				? pstrdup(from_utf8(name.database))
				: psprintf("%s.%s.%s", subscription->server,
						   from_utf8(name.database), from_utf8(name.table));
		kind.scope = psprintf("%s AND t.%s = %s", kind.scope,
							  quote_identifier(options->origin_column),
							  quote_literal_cstr(kind.origin));
	}
	return kind;
}

const char *
kind_column_name(const TargetKind *kind, const char *name)
{
	bool taken = pg_strcasecmp(name, "_id") == 0;

	for (size_t i = 0; i < lengthof(journal_columns); i++)
		taken |= pg_strcasecmp(name, journal_columns[i]) == 0;
	return taken && kind->is_journal ? psprintf("%s_", name) : name;
}

Oid
added_column_type(AddedColumn column)
{
	static const Oid types[ADDED_COLUMNS] = {
		TEXTOID, TIMESTAMPTZOID, TEXTOID, TIMESTAMPTZOID,
		TEXTOID, INT8OID,		 INT8OID, TEXTOID};

	return types[column];
}

const char *
kind_origin_sql(const TargetKind *kind)
{
	return kind->is_shared
			   ? psprintf("%s = %s",
						  quote_identifier(kind->added[ADDED_ORIGIN]),
						  quote_literal_cstr(kind->origin))
			   : "true";
}

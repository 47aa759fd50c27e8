/*
 * hex_text.c
 *		Decoding the bytes that release 1.0 has stored in text columns.
 *
 * It stored "/etc/" as "\x2f6574632f".  Those values are rewritten in place,
 * since a second copy would not reach a history's records or soft-deleted rows.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/attempt.h"
#include "reshape/hex_text.h"
#include "target/owner.h"
#include "target/target.h"

typedef struct Decoding
{
	const SyncTable *table;
	Target target;
	const Attribute *column;
	Reading reading;
} Decoding;

/* As value/text.c would have it: without padding, and with U+2400 for NUL. */
static bool
decode_column(void *arg)
{
	const Decoding *d = arg;
	const TargetKind *kind = &d->table->kind;
	const char *name = d->column->quoted;
	char *pairs = psprintf(
		"regexp_replace(substr(%s::text COLLATE \"C\", 3), '..', '\\& ', 'g')",
		name);

	if (d->reading == READ_AS_PADDED_UTF8)
		pairs = psprintf("regexp_replace(%s, '(00 )+$', '')", pairs);
	execute_as(
		d->target.owner,
		"UPDATE %s SET %s = convert_from(decode(replace(%s, '00 ', 'e29080'), 'hex'), 'UTF8')::%s "
		"WHERE %s::text COLLATE \"C\" ~ '^\\\\x(?:[0-9a-f][0-9a-f])*$' AND %s",
		d->target.name, name, pairs, type_sql(d->column->type), name,
		kind_origin_sql(kind));
	return true;
}

static void
raise_undecodable(const Decoding *d, ErrorData *error)
{
	if (error->sqlerrcode != ERRCODE_CHARACTER_NOT_IN_REPERTOIRE)
		ReThrowError(error);
	ereport(
		ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
		errmsg("column \"%s\" of %s holds bytes that are not valid UTF-8",
			   d->column->name, d->target.name),
		errdetail(
			"Release 1.0 has stored them as hex.  Bytes in a text column are now read as UTF-8."),
		errhint(
			"Use ALTER TABLE %s ALTER %s TYPE bytea USING %s::bytea, and take the column out of column_types.",
			d->target.name, d->column->quoted, d->column->quoted));
}

bool
hex_text_decode(SyncTable *table)
{
	const TableDef *shape = table->state.shape;
	Oid relid = table->state.target_oid;
	Layout *layout = NULL;
	bool decoded = false;

	for (int i = 0; i < shape->ncolumns && get_rel_name(relid) != NULL; i++)
	{
		Decoding d = {.table = table};
		ErrorData *error;

		if (!is_binary_string(&shape->columns[i]))
			continue;
		if (layout == NULL)
			layout = layout_build(table, shape);
		if (layout->columns[i].name == NULL ||
			layout->columns[i].transform != NULL)
			continue;
		d.column = attribute_find(relid, layout->columns[i].name);
		if (d.column == NULL || d.column->generated)
			continue;
		d.reading =
			reading_of(&table->convert, &shape->columns[i], d.column->type.oid);
		if (!reads_utf8(d.reading))
			continue;
		d.target = target_lock(table);
		if ((error = attempt_work(decode_column, &d)) != NULL)
			raise_undecodable(&d, error);
		decoded = true;
	}

	/* A filter has judged the hex, and a staging table holds it. */
	if (decoded && (table->options.filter != NULL ||
					table->state.copy.staging_table != NULL))
		copy_request(table, "its bytes are now read as UTF-8");
	table_state_note_no_hex(table->set->subscription->name, table->state.name);
	return layout != NULL;
}

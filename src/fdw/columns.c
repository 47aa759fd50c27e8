/*
 * columns.c
 *		The columns of a foreign table, filled from a feed's items.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "common/glue.h"
#include "fdw/columns.h"
#include "fdw/table_options.h"

typedef enum RowKind
{
	ROW_INSERTED,
	ROW_BEFORE_UPDATE,
	ROW_AFTER_UPDATE,
	ROW_DELETED,
	ROW_CASCADED,
	ROW_TRUNCATED
} RowKind;

static const char *const row_kind_names[] = {"+I", "-U", "+U",
											 "-D", "-C", "-T"};

typedef struct DataColumn
{
	int index; /* in the foreign table */
	const char *name;
	PgType type;
} DataColumn;

typedef struct MetadataColumn
{
	int index;
	Metadata metadata;

	/* If another type is declared, the value is converted through text. */
	bool is_converted;
	FmgrInfo input;
	Oid input_parameter;
	int32 typmod;
} MetadataColumn;

struct Columns
{
	List *declared_names;
	int ndata;
	DataColumn *data;
	int nmetadata;
	MetadataColumn *metadata;
	Datum row_kinds[lengthof(row_kind_names)];
};

static void
prepare_metadata(MetadataColumn *column, Form_pg_attribute attribute)
{
	Oid input;

	column->is_converted =
		attribute->atttypid != metadata_type(column->metadata) ||
		attribute->atttypmod >= 0;
	column->typmod = attribute->atttypmod;
	getTypeInputInfo(attribute->atttypid, &input, &column->input_parameter);
	fmgr_info(input, &column->input);
}

Columns *
columns_create(Relation relation, List *used)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	Columns *columns = palloc0(sizeof(Columns));

	for (size_t i = 0; i < lengthof(row_kind_names); i++)
		columns->row_kinds[i] = CStringGetTextDatum(row_kind_names[i]);
	columns->data = palloc(descriptor->natts * sizeof(DataColumn));
	columns->metadata = palloc(descriptor->natts * sizeof(MetadataColumn));
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		ColumnOptions options;

		if (attribute->attisdropped)
			continue;
		options =
			foreign_column_options(attribute->attrelid, attribute->attnum);
		if (options.metadata == METADATA_NONE)
			columns->declared_names =
				lappend(columns->declared_names, (char *) options.name);
		if (!list_member_int(used, attribute->attnum))
			continue;
		if (options.metadata == METADATA_NONE)
			columns->data[columns->ndata++] = (DataColumn){
				i, options.name, {attribute->atttypid, attribute->atttypmod}};
		else
		{
			MetadataColumn *column = &columns->metadata[columns->nmetadata++];

			column->index = i;
			column->metadata = options.metadata;
			prepare_metadata(column, attribute);
		}
	}
	return columns;
}

List *
columns_declared_names(const Columns *columns)
{
	return columns->declared_names;
}

void
columns_fill_request(Columns *columns, FeedRequest *request)
{
	for (int i = 0; i < columns->nmetadata; i++)
	{
		Metadata metadata = columns->metadata[i].metadata;

		request->selection.needs_seq |= metadata == METADATA_SEQ;
		request->selection.needs_gtid |= metadata == METADATA_GTID;
		request->selection.needs_query |= metadata == METADATA_QUERY;
		request->needs_table_names |= metadata == METADATA_DATABASE_NAME ||
									  metadata == METADATA_TABLE_NAME;
		request->needs_positions |=
			metadata == METADATA_POS || metadata == METADATA_NEXT_POS;
	}
	for (int i = 0; i < columns->ndata; i++)
		request->columns = lappend(request->columns,
								   unconstify(char *, columns->data[i].name));
}

/* Binds each DataColumn.  One that the table lacks gets no converter. */
static BoundColumn *
bind_columns(const Columns *columns, const FeedItem *item)
{
	const StreamTable *table = item->entry->change.table;
	MemoryContext old = MemoryContextSwitchTo(table->context);
	BoundColumn *sources = palloc0(columns->ndata * sizeof(BoundColumn));

	for (int i = 0; i < columns->ndata; i++)
	{
		int column = feed_find_column(item, table->def, columns->data[i].name);

		if (column >= 0)
			sources[i] =
				bind_column(item->values, table, column, columns->data[i].type);
	}
	MemoryContextSwitchTo(old);
	return sources;
}

/* For a cell that is absent, or holds the edits of a partial JSON update. */
static Datum
rebuild_value(const Change *change, const BoundColumn *source, const Cell *cell)
{
	bool is_diff = cell->state == CELL_JSON_DIFF;
	Datum value;

	if (!is_diff || !apply_partial_json(source, change, &value))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the log lacks the value of column \"%s\"",
				   printable(change->table->def->columns[source->column].name)),
			is_diff
				? errdetail(
					  "It holds a partial JSON update without the old value.")
				: errdetail(
					  "The row was written with binlog_row_image set to MINIMAL or NOBLOB."),
			errhint(
				"Have every MySQL session use binlog_row_image=FULL.  To read this change, leave the column out of the query or use mysql_cdc.changes()."));
	return value;
}

static void
store_data(const Columns *columns, const FeedItem *item, const Cell *cells,
		   TupleTableSlot *slot)
{
	const Change *change = &item->entry->change;
	const BoundColumn *sources = change->table->plan;

	if (sources == NULL)
		sources = change->table->plan = bind_columns(columns, item);
	for (int i = 0; i < columns->ndata; i++)
	{
		const Cell *cell = &cells[sources[i].column];
		int index = columns->data[i].index;

		if (sources[i].converter == NULL)
			continue;
		if (likely(cell->state == CELL_VALUE || cell->state == CELL_NULL))
			slot->tts_values[index] =
				convert(sources[i].converter, cell, &slot->tts_isnull[index]);
		else
		{
			slot->tts_values[index] = rebuild_value(change, &sources[i], cell);
			slot->tts_isnull[index] = false;
		}
	}
}

/* Stores the old values of the foreign key's columns, if the log tells them. */
static void
store_cascade(const Columns *columns, const FeedItem *item,
			  TupleTableSlot *slot)
{
	const Cascade *cascade = item->entry->cascade;
	const Change *change = &item->entry->change;

	for (int i = 0; cascade->sources != NULL && i < columns->ndata; i++)
	{
		const DataColumn *data = &columns->data[i];
		int column = feed_find_column(item, cascade->child, data->name);

		for (int k = 0; k < cascade->key->ncolumns; k++)
		{
			BoundColumn source;

			if (cascade->key->columns[k] != column)
				continue;
			source = bind_column(item->values, change->table,
								 cascade->sources[k], data->type);
			slot->tts_values[data->index] = convert(
				source.converter, cascade_cell(cascade, change, k, true),
				&slot->tts_isnull[data->index]);
		}
	}
}

static RowKind
row_kind(Operation operation, bool old_row)
{
	switch (operation)
	{
		case OPERATION_INSERT:
			return ROW_INSERTED;
		case OPERATION_UPDATE:
			return old_row ? ROW_BEFORE_UPDATE : ROW_AFTER_UPDATE;
		case OPERATION_DELETE:
			return ROW_DELETED;
		case OPERATION_CASCADE:
			return ROW_CASCADED;
		default:
			return ROW_TRUNCATED;
	}
}

/* Prints a time in UTC and ISO form, whatever the session's settings are. */
static char *
utc_text(TimestampTz time)
{
	char *text = palloc(MAXDATELEN + 1);
	struct pg_tm fields;
	fsec_t fraction;

	if (timestamp2tm(time, NULL, &fields, &fraction, NULL, NULL) != 0)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"));
	fields.tm_isdst = 0;
	EncodeDateTime(&fields, fraction, true, 0, NULL, USE_ISO_DATES, text);
	return text;
}

static char *
print_metadata(Metadata metadata, Datum value)
{
	switch (metadata_type(metadata))
	{
		case INT8OID:
			return psprintf(INT64_FORMAT, DatumGetInt64(value));
		case TIMESTAMPTZOID:
			return utc_text(DatumGetTimestampTz(value));
		default:
			return TextDatumGetCString(value);
	}
}

static void
store_metadata(MetadataColumn *column, const FeedItem *item, Datum kind,
			   TupleTableSlot *slot)
{
	bool *isnull = &slot->tts_isnull[column->index];
	Datum value;

	*isnull = false;
	if (column->metadata == METADATA_OP)
		value = kind;
	else
		value = metadata_value(column->metadata, item, isnull);
	if (column->is_converted && !*isnull)
		value = InputFunctionCall(&column->input,
								  print_metadata(column->metadata, value),
								  column->input_parameter, column->typmod);
	slot->tts_values[column->index] = value;
}

void
columns_store(const Columns *columns, const FeedItem *item, bool old_row,
			  TupleTableSlot *slot)
{
	const Change *change = &item->entry->change;

	Assert(TTS_EMPTY(slot));
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts);
	if (item->entry->cascade != NULL)
		store_cascade(columns, item, slot);
	else if (change->statement == NULL)
		store_data(columns, item, old_row ? change->before : change->after,
				   slot);
	for (int i = 0; i < columns->nmetadata; i++)
		store_metadata(&columns->metadata[i], item,
					   columns->row_kinds[row_kind(item->operation, old_row)],
					   slot);
	ExecStoreVirtualTuple(slot);
}

/*
 * row_set.c
 *		Rows of a table that wait to become the parameters of one statement.
 *
 * Each column becomes an array, which the statement unnests.  There are no
 * arrays of arrays, so such a column goes as text.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "common/compat.h"
#include "write/row_set.h"
#include "write/store.h"

#define FULL_ROWS 10000
#define FULL_BYTES ((Size) 4 * 1024 * 1024)

RowSet *
row_set_create(TupleDesc descriptor)
{
	RowSet *set = palloc0(sizeof(RowSet));

	set->descriptor = descriptor;
	set->context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc row set", ALLOCSET_DEFAULT_SIZES);
	return set;
}

void
row_set_add(RowSet *set, TupleTableSlot *row, const Bitmapset *attributes)
{
	MemoryContext old = MemoryContextSwitchTo(set->context);
	bool *isnull = palloc(set->descriptor->natts * sizeof(bool));
	HeapTuple tuple;

	for (int i = 0; i < set->descriptor->natts; i++)
	{
		isnull[i] = row->tts_isnull[i] || !bms_is_member(i + 1, attributes);
		if (!isnull[i] && TupleDescAttr(set->descriptor, i)->attlen == -1)
			set->bytes += toast_raw_datum_size(row->tts_values[i]);
	}
	tuple = heap_form_tuple(set->descriptor, row->tts_values, isnull);
	set->rows = lappend(set->rows, tuple);
	pfree(isnull);
	MemoryContextSwitchTo(old);
}

bool
row_set_is_full(const RowSet *set)
{
	return list_length(set->rows) >= FULL_ROWS || set->bytes >= FULL_BYTES;
}

/* One column of the rows, as an array of its own type or of text. */
static Datum
column_array(const RowSet *set, AttrNumber number, Oid type, bool as_text)
{
	ArrayBuildState *array =
		initArrayResult(as_text ? TEXTOID : type, CurrentMemoryContext, true);
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	foreach_ptr(HeapTupleData, tuple, set->rows)
	{
		bool isnull;
		Datum value = heap_getattr(tuple, number, set->descriptor, &isnull);

		if (as_text && !isnull)
			value = CStringGetTextDatum(OidOutputFunctionCall(output, value));
		accumArrayResult(array, value, isnull, array->element_type,
						 CurrentMemoryContext);
	}
	return makeArrayResult(array, CurrentMemoryContext);
}

char *
row_set_take(RowSet *set, const Bitmapset *attributes,
			 ParamListInfo *parameters)
{
	StringInfo columns = makeStringInfo();
	int count = 0;

	*parameters = makeParamList(bms_num_members(attributes));
	foreach_attribute(number, attributes)
	{
		Oid type =
			getBaseType(TupleDescAttr(set->descriptor, number - 1)->atttypid);
		bool as_text =
			!OidIsValid(get_array_type(type)) || type_is_rowtype(type);

		(*parameters)->params[count++] = (ParamExternData){
			column_array(set, (AttrNumber) number, type, as_text), false,
			PARAM_FLAG_CONST, as_text ? TEXTARRAYOID : get_array_type(type)};
		appendStringInfo(
			columns, ", unnest($%d)::%s AS a%d", count,
			format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN), number);
	}
	count = list_length(set->rows);
	MemoryContextReset(set->context);
	set->rows = NIL;
	set->bytes = 0;

	/* For a CTE, Citus sends the rows to each node once, not to each shard. */
	return psprintf(
		"(WITH s AS MATERIALIZED (SELECT generate_series(1, %d) AS place%s) SELECT * FROM s) s",
		count, columns->data);
}

/*
 * window.c
 *		What a short stretch of the log does to a table and its ancestors.
 *
 * Values from the log and from a query are compared by the digests of their
 * Datums.  The server only narrows the search, so its collations do not matter.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "binlog/rows.h"
#include "common/compat.h"
#include "common/glue.h"
#include "history/history.h"
#include "logread/cursor.h"
#include "schema/fit.h"
#include "snapshot/internal.h"
#include "snapshot/locks.h"
#include "snapshot/window.h"

#define MAX_TOUCHES 50000

/* Together these keep a query well below the smallest max_allowed_packet. */
#define MAX_LITERAL_BYTES 255
#define MAX_CONDITION_BYTES (1024 * 1024)

#define NULL_DIGEST 1

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_column(i, set)                                                 \
	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
/* NOLINTEND(bugprone-macro-parentheses) */

/* How the cells of one format become digests. */
typedef struct RowReader
{
	Window *window;
	WindowTable *table;
	TableMap *map; /* NULL for a query's result */
	Converter **converters;
	int16 *lengths;
	bool *by_value;
} RowReader;

static bool
is_temporal(const TableColumn *column)
{
	return column->type >= COLUMN_DATE && column->type <= COLUMN_TIMESTAMP;
}

static bool
is_exact_number(const TableColumn *column)
{
	return column_is_integer(column) || column->type == COLUMN_DECIMAL;
}

static WindowTable *
find_table(const Window *window, TableName name)
{
	bool folds = source_info(window->source)->lower_case_table_names != 0;

	foreach_ptr(WindowTable, table, window->tables)
	{
		TableName own = table->def->name;

		if (folds ? name_equal(own.database, name.database) &&
						name_equal(own.table, name.table)
				  : table_name_equal(own, name))
			return table;
	}
	return NULL;
}

/* Of an ancestor, "wanted" has no column: only its key is compared. */
static WindowTable *
add_table(Window *window, const TableDef *def, const bool *wanted)
{
	const KeyDef *key = table_row_key(def);
	WindowTable *table = palloc0(sizeof(WindowTable));
	Bitmapset *acted_on = NULL;

	table->def = def;
	table->keyed = key != NULL;
	for (int i = 0; key != NULL && i < key->nparts; i++)
		table->identity = bms_add_member(table->identity, key->parts[i].column);
	for (int k = 0; k < def->nforeign_keys; k++)
	{
		const ForeignKeyDef *foreign = &def->foreign_keys[k];

		table->has_actions |= foreign->on_delete != ACTION_RESTRICT ||
							  foreign->on_update != ACTION_RESTRICT;
		for (int i = 0; i < foreign->ncolumns; i++)
		{
			if (foreign->on_update != ACTION_RESTRICT ||
				foreign->on_delete == ACTION_SET_NULL)
				acted_on = bms_add_member(acted_on, foreign->columns[i]);
		}
	}
	for (int i = 0; i < def->ncolumns; i++)
	{
		const TableColumn *column = &def->columns[i];

		if (column->hidden || (wanted != NULL && !wanted[i]))
			continue;
		if (column->generated || (key != NULL && bms_is_member(i, acted_on)))
			table->ignored = bms_add_member(table->ignored, i);
		else
			table->compared = bms_add_member(table->compared, i);
	}
	table->has_moving_key = bms_overlap(table->identity, acted_on);
	if (key == NULL)
		table->identity = bms_copy(table->compared);
	table->compared = bms_add_members(table->compared, table->identity);
	table->is_traceable = key != NULL || window->tables == NIL;
	table->rows = hash_create("mysql_cdc touched rows", 64,
							  &(HASHCTL){.keysize = sizeof(Digest),
										 .entrysize = sizeof(TouchedRow),
										 .hcxt = CurrentMemoryContext},
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	window->tables = lappend(window->tables, table);
	return table;
}

static void
add_ancestors(Window *window, const TableDef *child)
{
	check_stack_depth();
	for (int k = 0; k < child->nforeign_keys; k++)
	{
		const ForeignKeyDef *key = &child->foreign_keys[k];
		WindowTable *parent = find_table(window, key->parent);
		const TableDef *def;

		if (key->on_delete == ACTION_RESTRICT &&
			key->on_update == ACTION_RESTRICT)
			continue;
		if (parent == NULL)
		{
			if ((def = current_definition(window->source, key->parent)) == NULL)
				continue;
			parent = add_table(window, def, palloc0(def->ncolumns));
			add_ancestors(window, def);
		}
		parent->acts_on_delete |= key->on_delete != ACTION_RESTRICT;
		for (int i = 0; key->on_update != ACTION_RESTRICT && i < key->ncolumns;
			 i++)
		{
			int column = referenced_column(key, i, parent->def);

			if (column >= 0)
				parent->referenced = bms_add_member(parent->referenced, column);
		}
	}
}

static RowReader *
create_reader(Window *window, WindowTable *table, TableMap *map)
{
	int ncolumns = table->def->ncolumns;
	RowReader *reader = palloc(sizeof(RowReader));

	*reader = (RowReader){.window = window,
						  .table = table,
						  .map = map,
						  .converters = palloc(ncolumns * sizeof(Converter *)),
						  .lengths = palloc(ncolumns * sizeof(int16)),
						  .by_value = palloc(ncolumns * sizeof(bool))};
	foreach_column(i, table->compared)
	{
		const TableColumn *column = &table->def->columns[i];

		/* Text keeps zero dates apart, and serves as a literal too. */
		PgType type = is_temporal(column) || is_exact_number(column)
						  ? (PgType){TEXTOID, -1}
						  : mapped_type(column);

		reader->converters[i] = converter_create(
			&window->convert, column, map ? FORMAT_LOG : FORMAT_RESULT,
			map ? &map->columns[i] : NULL, type,
			table->keyed && bms_is_member(i, table->identity));
		get_typlenbyval(type.oid, &reader->lengths[i], &reader->by_value[i]);
	}
	return reader;
}

static Digest
value_digest(const RowReader *reader, int i, const Cell *cell)
{
	const void *bytes;
	int length = reader->lengths[i];
	bool isnull;
	Datum datum;

	if (cell->state >= CELL_ABSENT)
		return 0;
	datum = convert(reader->converters[i], cell, &isnull);
	if (isnull)
		return NULL_DIGEST;
	bytes = reader->by_value[i] ? (Pointer) &datum : DatumGetPointer(datum);
	if (reader->by_value[i])
		length = sizeof(Datum);
	else if (length == -1)
	{
		length = (int) VARSIZE_ANY_EXHDR(bytes);
		bytes = VARDATA_ANY(bytes);
	}
	return Max(hash_bytes_extended(bytes, length, i), NULL_DIGEST + 1);
}

static Digest *
row_digests(const RowReader *reader, const Cell *cells)
{
	Digest *values = palloc0(reader->table->def->ncolumns * sizeof(Digest));

	foreach_column(i, reader->table->compared) values[i] =
		value_digest(reader, i, &cells[i]);
	return values;
}

/* 0 if a part is not known. */
static Digest
identity_digest(const WindowTable *table, const Digest *values)
{
	Digest identity = 1;

	foreach_column(i, table->identity)
	{
		if (values[i] == 0)
			return 0;
		identity = hash_bytes_extended((const uint8 *) &values[i],
									   sizeof(Digest), identity);
	}
	return identity;
}

/* SQL that equals a logged value; NULL if we cannot be sure of any. */
static char *
logged_literal(const RowReader *reader, int i, const Cell *cell)
{
	const TableColumn *column = &reader->table->def->columns[i];
	StringInfoData literal;
	bool isnull;

	if (cell->state == CELL_NULL)
		return "NULL";
	if (is_exact_number(column) || is_temporal(column))
	{
		char *digits =
			TextDatumGetCString(convert(reader->converters[i], cell, &isnull));

		/* The server would not take a zero date for a TIMESTAMP. */
		if (digits[strspn(digits, "0123456789-:. ")] != '\0' ||
			strstr(digits, "-00") != NULL)
			return NULL;
		return is_temporal(column) ? psprintf("'%s'", digits) : digits;
	}
	if ((column->type != COLUMN_CHAR && column->type != COLUMN_VARCHAR) ||
		column->compressed || cell->length > MAX_LITERAL_BYTES)
		return NULL;
	initStringInfo(&literal);
	append_mysql_string(&literal, column->charset, cell->data, cell->length);

	/* The log leaves out the padding of a BINARY. */
	if (column->type == COLUMN_CHAR && is_binary_string(column))
	{
		literal.len--;
		for (size_t n = cell->length; n < column->length; n++)
			appendStringInfoString(&literal, "00");
		appendStringInfoChar(&literal, '\'');
	}
	return literal.data;
}

static void
add_touch(const RowReader *reader, Digest identity, const Cell *cells,
		  Touch touch)
{
	WindowTable *table = reader->table;
	bool found;
	TouchedRow *row = hash_search(table->rows, &identity, HASH_ENTER, &found);

	if (!found)
	{
		*row = (TouchedRow){.identity = identity,
							.literals =
								palloc0(table->def->ncolumns * sizeof(char *))};
		foreach_column(i, table->identity) row->literals[i] =
			logged_literal(reader, i, &cells[i]);
	}
	row->touches = lappend(
		row->touches, memcpy(palloc(sizeof(Touch)), &touch, sizeof(Touch)));
	reader->window->touches++;
}

static bool
changes_any(const Bitmapset *columns, const Cell *before, const Cell *after)
{
	foreach_column(i, columns)
	{
		if (after[i].state != CELL_ABSENT && !same_cell(&before[i], &after[i]))
			return true;
	}
	return false;
}

/* Either image may be NULL. */
static void
note_change(const RowReader *reader, const Cell *before, Cell *after)
{
	Window *window = reader->window;
	WindowTable *table = reader->table;
	Step *step = llast(window->steps);
	Touch touch = {.step = list_length(window->steps) - 1};
	Digest old = 0;
	Digest new = 0;

	for (int i = 0; before != NULL && after != NULL && i < table->def->ncolumns;
		 i++)
	{
		if (after[i].state == CELL_ABSENT)
			after[i] = before[i];
		step->is_unclear |= after[i].state == CELL_JSON_DIFF;
	}
	if (before != NULL && after != NULL)
		step->is_unclear |= changes_any(table->ignored, before, after);
	else if (after != NULL)
		step->is_unclear |= table->keyed && !bms_is_empty(table->ignored);

	window->convert.replaced = 0;
	window->convert.ambiguous_key = false;
	if (before != NULL)
		old =
			identity_digest(table, touch.before = row_digests(reader, before));
	if (after != NULL)
	{
		new = identity_digest(table, touch.after = row_digests(reader, after));
		foreach_column(i, table->compared) step->is_unclear |=
			old != new &&touch.after[i] == 0;
	}
	step->is_unclear |= window->convert.replaced > 0;
	if ((before != NULL && old == 0) || (after != NULL && new == 0) ||
		window->convert.ambiguous_key)
		table->is_traceable = false;
	if (!table->is_traceable)
		return;

	if (table == linitial(window->tables))
		step->balance += new - old;
	if (old == new)
		add_touch(reader, old, before, touch);
	if (old != new &&before != NULL)
		add_touch(reader, old, before, (Touch){touch.step, touch.before, NULL});
	if (old != new &&after != NULL)
		add_touch(reader, new, after, (Touch){touch.step, NULL, touch.after});
}

static void
note_actions(const RowReader *reader, const RowsEvent *rows, const Cell *before,
			 const Cell *after)
{
	Step *step = llast(reader->window->steps);

	if (!rows->foreign_key_checks || rows->cascades_logged)
		return;
	if (rows->kind == ROWS_DELETE && reader->table->acts_on_delete)
		step->cascades = true;
	if (rows->kind == ROWS_UPDATE &&
		changes_any(reader->table->referenced, before, after))
		step->cascades = step->moves_keys = true;
}

/* The state of window_read(). */
typedef struct WindowReader
{
	Window *window;
	List *readers;	 /* RowReaders, one for each table map that was met */
	bool is_in_step; /* the last of the window's steps has not ended */
} WindowReader;

static bool
read_table_map(WindowReader *state, const LogEvent *event)
{
	Arena arena = context_arena(CurrentMemoryContext);
	WindowTable *table;
	RowReader *reader;
	TableMapHead head;
	TableMap *map;
	Failure failure;

	if (!table_map_peek(&event->event, &head, &failure))
		return false;
	table = find_table(state->window, (TableName){head.database, head.table});
	foreach_ptr(RowReader, known, state->readers)
	{
		if (known->map->table_id == head.table_id)
			return known->table == table;
	}
	if (table == NULL)
		return true;

	map = palloc(sizeof(TableMap));
	if (!table_map_parse(&event->event, event->format, arena, map, &failure))
		return false;
	for (int i = 0; i < table->def->ncolumns; i++)
	{
		if (!table->def->columns[i].hidden &&
			(i >= map->ncolumns ||
			 !column_can_be_logged_as(&table->def->columns[i],
									  map->columns[i].type)))
			return false;
	}
	reader = create_reader(state->window, table, map);
	state->readers = lappend(state->readers, reader);
	return true;
}

static bool
read_rows(WindowReader *state, const LogEvent *event, const Position *start)
{
	Window *window = state->window;
	RowReader *reader = NULL;
	RowsEvent rows;
	Failure failure;
	Cell *before;
	Cell *after;
	int ncolumns;

	if (!rows_parse(&event->event, &rows, &failure))
		return false;
	foreach_ptr(RowReader, known, state->readers)
		reader = known->map->table_id == rows.table_id ? known : reader;
	if (reader == NULL || rows.is_empty)
		return true;
	if (!rows_open(&rows, reader->map, context_arena(CurrentMemoryContext),
				   &failure))
		return false;
	if (!state->is_in_step)
	{
		window->steps = lappend(window->steps, palloc0(sizeof(Step)));
		((Step *) llast(window->steps))->start = *start;
		state->is_in_step = true;
	}

	ncolumns = Max(reader->map->ncolumns, reader->table->def->ncolumns);
	before = palloc0(ncolumns * sizeof(Cell));
	after = palloc0(ncolumns * sizeof(Cell));
	while (rows_remain(&rows) && window->touches <= MAX_TOUCHES)
	{
		if (!rows_next(&rows, before, after, &failure))
			return false;
		note_actions(reader, &rows, before, after);
		note_change(reader, rows.kind == ROWS_INSERT ? NULL : before,
					rows.kind == ROWS_DELETE ? NULL : after);
	}
	return window->touches <= MAX_TOUCHES;
}

/* Returns false if the event's effect on the tables is unknown. */
static bool
read_event(WindowReader *state, const CursorEvent *current,
		   const Position *start)
{
	bool was_in_step;

	if (current->kind == ROLE_STATEMENT || current->kind == ROLE_OBSTACLE ||
		(current->kind == ROLE_ROLLBACK_TO && state->is_in_step) ||
		(current->kind == ROLE_TABLE_MAP &&
		 !read_table_map(state, current->event)) ||
		(current->kind == ROLE_ROWS &&
		 !read_rows(state, current->event, start)))
		return false;
	if (current->end == GROUP_GOES_ON)
		return true;
	was_in_step = state->is_in_step;
	state->is_in_step = false;
	return current->end == GROUP_COMMIT ||
		   (!was_in_step && current->end != GROUP_XA_COMMIT);
}

Window *
window_read(Source *source, const TableDef *table, const bool *wanted,
			const Position *from, const Position *until)
{
	Window *window = palloc0(sizeof(Window));
	WindowReader state = {.window = window};
	const CursorEvent *current;
	bool known = true;
	Cursor *cursor;

	window->source = window->convert.source = source;
	add_table(window, table, wanted);
	add_ancestors(window, table);
	cursor =
		cursor_open(source_log(source), &(Boundary){.position = *from}, until);
	while (known && (current = cursor_next(cursor)) != NULL)
		known = read_event(&state, current, &cursor_boundary(cursor)->position);
	cursor_close(cursor);
	return known ? window : NULL;
}

/*
 * A condition on one column that all touched rows meet; NULL if there is none.
 */
static char *
column_condition(const WindowTable *table, int i)
{
	StringInfo name = makeStringInfo();
	StringInfo list = makeStringInfo();
	bool has_null = false;
	bool complete = true;
	HASH_SEQ_STATUS scan;
	TouchedRow *row;

	hash_seq_init(&scan, table->rows);
	while ((row = hash_seq_search(&scan)) != NULL)
	{
		if (row->literals[i] == NULL)
			complete = false;
		else if (strcmp(row->literals[i], "NULL") == 0)
			has_null = true;
		else
			appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "",
							 row->literals[i]);
	}
	append_mysql_identifier(name, table->def->columns[i].name);
	if (!complete)
		return NULL;
	if (list->len == 0)
		return psprintf("%s IS NULL", name->data);
	return psprintf(has_null ? "(%s IN (%s) OR %s IS NULL)" : "%s IN (%s)",
					name->data, list->data, name->data);
}

static char *
probe_query(const WindowTable *table)
{
	bool *selected = palloc0(table->def->ncolumns);
	StringInfo sql = makeStringInfo();

	foreach_column(i, table->compared) selected[i] = true;
	appendStringInfoString(sql, range_select(table->def,
											 column_list(table->def, selected),
											 &(KeyRange){0}));
	foreach_column(i, table->identity)
	{
		char *condition = column_condition(table, i);

		if (condition != NULL &&
			sql->len + strlen(condition) < MAX_CONDITION_BYTES)
			appendStringInfo(sql, " AND %s", condition);
	}
	return sql->data;
}

bool
window_probe(Window *window, WindowTable *table, Connection *connection)
{
	RowReader *reader = create_reader(window, table, NULL);
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mysql_cdc probed row", ALLOCSET_DEFAULT_SIZES);
	Size size = table->def->ncolumns * sizeof(Digest);
	int timeout = connection_limit_waits(connection, SILENT_SCAN_TIMEOUT_MS);
	HASH_SEQ_STATUS scan;
	const Cell *cells;
	TouchedRow *row;
	bool accepted;

	hash_seq_init(&scan, table->rows);
	while ((row = hash_seq_search(&scan)) != NULL)
		row->count = 0;
	give_way_to_ddl(connection, table->def, true);
	accepted = connection_try_query(connection, probe_query(table)) == 0;
	while (accepted &&
		   (cells = connection_fetch(connection, table->def->ncolumns)) != NULL)
	{
		MemoryContext old = MemoryContextSwitchTo(context);
		Digest *values = row_digests(reader, cells);
		Digest identity = identity_digest(table, values);

		MemoryContextSwitchTo(old);
		row = hash_search(table->rows, &identity, HASH_FIND, NULL);
		if (row != NULL && row->count++ == 0)
			row->values = memcpy(palloc(size), values, size);
		MemoryContextReset(context);
	}
	connection_limit_waits(connection, timeout);
	MemoryContextDelete(context);
	return accepted;
}

/*
 * alter.c
 *		Applies CREATE TABLE and ALTER TABLE to table definitions.
 *
 * CREATE TABLE is an ALTER of a table without columns.  The clauses do not act
 * one after another.  As in the servers, each old column is first matched to
 * the clause that names it; then new and moved columns take their places, in
 * the order written; and keys come last, under the new names.
 */
#include "schema/alter.h"

#include <string.h>

#include "schema/charsets.h"
#include "schema/column.h"
#include "schema/edit.h"
#include "schema/expression.h"

const AlterClause *
find_clause(const DdlStatement *statement, ClauseKind kind)
{
	for (int i = statement->nclauses - 1; i >= 0; i--)
		if (statement->clauses[i].kind == kind)
			return &statement->clauses[i];
	return NULL;
}

bool
inherits_charset(const DdlStatement *statement)
{
	bool inherits = statement->kind == DDL_CREATE_TABLE;

	for (int i = 0; i < statement->nclauses; i++)
	{
		const AlterClause *clause = &statement->clauses[i];

		if (clause->kind != CLAUSE_DEFAULT_CHARSET &&
			clause->kind != CLAUSE_CONVERT_CHARSET)
			continue;
		if (clause->charset.charset == NULL)
			return true;
		inherits = false;
	}
	return inherits;
}

static CharsetSpec
table_charset(const TableDef *table)
{
	return (CharsetSpec){table->charset, table->collation};
}

/* A collation that names no charset goes with the table's current one. */
static CharsetSpec
clause_charset(const TableEdit *edit, const AlterClause *clause,
			   CharsetSpec database)
{
	return charset_resolve(
		&edit->statement->context, clause->charset,
		clause->charset.collation ? table_charset(edit->before) : database);
}

static void
edit_options(TableEdit *edit, CharsetSpec database)
{
	const DdlStatement *statement = edit->statement;
	const AlterClause *charset = find_clause(statement, CLAUSE_DEFAULT_CHARSET);
	const AlterClause *convert = find_clause(statement, CLAUSE_CONVERT_CHARSET);
	const AlterClause *engine = find_clause(statement, CLAUSE_ENGINE);
	const AlterClause *comment = find_clause(statement, CLAUSE_COMMENT);
	TableDef *after = edit->after;

	/* Before MySQL 8.0, the later of the two sets the table's default. */
	if (charset == NULL || (convert != NULL && convert > charset &&
							statement->context.version < 80000))
		charset = convert;
	if (charset != NULL)
	{
		CharsetSpec resolved = clause_charset(edit, charset, database);

		after->charset = resolved.charset;
		after->collation = resolved.collation;
	}
	if (engine != NULL)
		after->engine = engine->name;
	if (comment != NULL)
		after->comment = comment->name;
	if (find_clause(statement, CLAUSE_ADD_VERSIONING))
		after->system_versioned = true;
	if (find_clause(statement, CLAUSE_DROP_VERSIONING))
		after->system_versioned = false;
}

static bool
no_such_column(TableEdit *edit, const char *name)
{
	return fail(edit->failure, FAILURE_MISMATCH,
				"column \"%.200s\" does not exist", name);
}

static int
find_edited(const TableEdit *edit, const char *name)
{
	for (int i = 0; i < edit->nedited; i++)
		if (name_equal(edit->edited[i].column.name, name))
			return i;
	return -1;
}

static void
insert_edited(TableEdit *edit, int place, EditedColumn column)
{
	memmove(&edit->edited[place + 1], &edit->edited[place],
			(edit->nedited++ - place) * sizeof(EditedColumn));
	edit->edited[place] = column;
}

static EditedColumn
remove_edited(TableEdit *edit, int place)
{
	EditedColumn column = edit->edited[place];

	memmove(&edit->edited[place], &edit->edited[place + 1],
			(--edit->nedited - place) * sizeof(EditedColumn));
	return column;
}

/* The first clause of that kind that names the column and is not used yet. */
static const AlterClause *
claim_clause(const TableEdit *edit, ClauseKind kind, const char *name,
			 bool *used)
{
	for (int i = 0; i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];

		if (clause->kind == kind && !used[i] && name_equal(clause->name, name))
		{
			used[i] = true;
			return clause;
		}
	}
	return NULL;
}

static void
carry_old_columns(TableEdit *edit, bool *used)
{
	for (int i = 0; i < edit->before->ncolumns; i++)
	{
		EditedColumn edited = {.column = edit->before->columns[i],
							   .old_column = i};
		const char *name = edited.column.name;
		const AlterClause *clause;

		if (edited.column.hidden ||
			claim_clause(edit, CLAUSE_DROP_COLUMN, name, used))
			continue;
		if ((clause = claim_clause(edit, CLAUSE_CHANGE_COLUMN, name, used)))
		{
			edited.spec = clause->column;
			edited.column.name = clause->column->column.name;
		}
		else if ((clause =
					  claim_clause(edit, CLAUSE_RENAME_COLUMN, name, used)))
			edited.column.name = clause->new_name;
		edit->edited[edit->nedited++] = edited;
	}
}

static bool
place_column(TableEdit *edit, const AlterClause *clause, EditedColumn column)
{
	int place = clause->first ? 0 : edit->nedited;

	if (clause->after != NULL)
		place = find_edited(edit, clause->after) + 1;
	if (clause->after != NULL && place == 0)
		return no_such_column(edit, clause->after);
	if (edit->nedited >= DDL_MAX_COLUMNS)
		return fail(edit->failure, FAILURE_LIMIT, "more than %d columns",
					DDL_MAX_COLUMNS);
	insert_edited(edit, place, column);
	return true;
}

static bool
add_column(TableEdit *edit, const AlterClause *clause)
{
	const ColumnSpec *spec = clause->column;

	if (clause->conditional &&
		(table_find_column(edit->before, spec->column.name) >= 0 ||
		 find_edited(edit, spec->column.name) >= 0))
		return true;
	return place_column(
		edit, clause,
		(EditedColumn){.column = spec->column, .old_column = -1, .spec = spec});
}

static bool
move_column(TableEdit *edit, const AlterClause *clause)
{
	for (int i = 0; i < edit->nedited; i++)
		if (edit->edited[i].spec == clause->column &&
			(clause->first || clause->after))
			return place_column(edit, clause, remove_edited(edit, i));
	return true;
}

/* MariaDB lets a statement redefine a column that it has just added. */
static bool
redefine_new_column(TableEdit *edit, const AlterClause *clause)
{
	int place = find_edited(edit, clause->column->column.name);

	/* IF EXISTS asks the old table, whatever other clauses do to the column. */
	if (clause->conditional &&
		table_find_column(edit->before, clause->name) < 0)
		return true;
	if (place < 0 || edit->edited[place].old_column >= 0)
		return no_such_column(edit, clause->name);
	remove_edited(edit, place);
	return place_column(edit, clause,
						(EditedColumn){.column = clause->column->column,
									   .old_column = -1,
									   .spec = clause->column});
}

static bool
place_columns(TableEdit *edit, const bool *used)
{
	bool placed = true;

	for (int i = 0; placed && i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];
		bool unmatched = !used[i] && !clause->conditional;

		if (clause->kind == CLAUSE_ADD_COLUMN)
			placed = add_column(edit, clause);
		else if (clause->kind == CLAUSE_CHANGE_COLUMN)
			placed = used[i] ? move_column(edit, clause)
							 : redefine_new_column(edit, clause);
		else if (unmatched && (clause->kind == CLAUSE_DROP_COLUMN ||
							   clause->kind == CLAUSE_RENAME_COLUMN))
			placed = no_such_column(edit, clause->name);
	}
	return placed;
}

static bool
check_names(TableEdit *edit)
{
	if (edit->nedited == 0)
		return fail(edit->failure, FAILURE_MISMATCH, "table has no columns");
	for (int i = 0; i < edit->nedited; i++)
	{
		const EditedColumn *edited = &edit->edited[i];

		if (find_edited(edit, edited->column.name) != i)
			return fail(edit->failure, FAILURE_MISMATCH,
						"column \"%.200s\" already exists",
						edited->column.name);
	}
	return true;
}

static void
build_columns(TableEdit *edit, CharsetSpec database)
{
	const DdlContext *context = &edit->statement->context;
	const AlterClause *convert =
		find_clause(edit->statement, CLAUSE_CONVERT_CHARSET);
	CharsetSpec charset = convert ? clause_charset(edit, convert, database)
								  : table_charset(edit->after);

	for (int i = 0; i < edit->nedited; i++)
	{
		EditedColumn *edited = &edit->edited[i];

		if (edited->spec != NULL)
		{
			ColumnSpec spec = *edited->spec;

			if (convert)
				column_convert_spec(
					context, &spec,
					edited->old_column < 0
						? NULL
						: &edit->before->columns[edited->old_column],
					charset);
			edited->column = column_build(context, &spec, charset);
		}
		else
		{
			column_carry_default(&edited->column);
			if (convert)
				column_convert(context, &edited->column, charset);
		}
	}
}

static void
forget_renamed_in_expressions(TableEdit *edit)
{
	for (int i = 0; i < edit->nedited; i++)
	{
		const EditedColumn *base = &edit->edited[i];
		const char *old_name =
			base->old_column < 0 ? base->column.name
								 : edit->before->columns[base->old_column].name;

		for (int g = 0;
			 !name_equal(old_name, base->column.name) && g < edit->nedited; g++)
			expression_forget_name(&edit->edited[g].column, old_name);
	}
}

static int
find_default_target(const TableEdit *edit, const char *name)
{
	int old_column = table_find_column(edit->before, name);
	int place = find_edited(edit, name);

	for (int i = 0; place < 0 && old_column >= 0 && i < edit->nedited; i++)
		if (edit->edited[i].old_column == old_column)
			place = i;
	return place;
}

static void
set_default(const DdlContext *context, EditedColumn *edited,
			const Literal *value)
{
	bool has_now = edited->column.default_kind == DEFAULT_NOW;

	/* MariaDB keeps a CURRENT_TIMESTAMP that the same statement has given. */
	if (has_now && context->mariadb && edited->spec != NULL)
		return;
	edited->dropped_now = has_now && value->kind == LITERAL_ABSENT;
	column_replace_default(context, &edited->column, value);
}

static bool
set_defaults(TableEdit *edit)
{
	for (int i = 0; i < edit->statement->nclauses; i++)
	{
		const AlterClause *clause = &edit->statement->clauses[i];
		int place;

		if (clause->kind != CLAUSE_SET_DEFAULT)
			continue;
		place = find_default_target(edit, clause->name);
		if (place >= 0)
			set_default(&edit->statement->context, &edit->edited[place],
						&clause->default_value);
		else if (!clause->conditional)
			return no_such_column(edit, clause->name);
	}
	return true;
}

/*
 * Gives a TIMESTAMP NOT NULL its implicit default.  If the statement only
 * carries the column over, MySQL adds just ON UPDATE.  MariaDB sets the default
 * on some runs and not on others, so there it is unknown.
 */
static void
promote_timestamp(const DdlContext *context, EditedColumn *edited, bool first)
{
	static const Literal zero = {.kind = LITERAL_NUMBER, .bytes = {"0", 1}};
	TableColumn *column = &edited->column;
	bool automatic = first && !column->on_update_now;

	/* MariaDB gives back what was dropped, and ON UPDATE with it. */
	if (context->mariadb && first && !column->nullable && edited->dropped_now)
		column->on_update_now = true;

	if (column->nullable || column->generated ||
		column->default_kind != DEFAULT_NONE ||
		(column->unknown & UNKNOWN_DEFAULT))
		return;

	if (edited->spec != NULL && automatic)
	{
		column->default_kind = DEFAULT_NOW;
		column->on_update_now = true;
	}
	else if (edited->spec != NULL)
		column_set_default(context, column, &zero);
	else if (automatic && context->mariadb)
		column->default_kind = DEFAULT_EXPRESSION;
	else if (automatic)
		column->on_update_now = true;
}

/* What the servers do when explicit_defaults_for_timestamp is off. */
static void
promote_timestamps(TableEdit *edit)
{
	int seen = 0;

	for (int i = 0; i < edit->nedited; i++)
		if (edit->edited[i].column.type == COLUMN_TIMESTAMP)
			promote_timestamp(&edit->statement->context, &edit->edited[i],
							  seen++ == 0);
}

static void
add_period_column(TableEdit *edit, const char *name, int old_column)
{
	TableColumn column = {.name = name,
						  .type = COLUMN_TIMESTAMP,
						  .scale = 6,
						  .generated = true,
						  .hidden = true};

	edit->edited[edit->nedited++] =
		(EditedColumn){.column = column, .old_column = old_column};
}

/* Finds the row end of a versioned table, or adds the hidden pair. */
static void
set_row_end(TableEdit *edit)
{
	int old_end =
		edit->before->system_versioned ? edit->before->row_end_column : -1;

	edit->after->row_end_column = 0;
	if (!edit->after->system_versioned)
		return;
	for (int i = 0; i < edit->nedited; i++)
	{
		const EditedColumn *edited = &edit->edited[i];

		if (edited->spec ? edited->spec->row_end
						 : edited->old_column == old_end)
		{
			edit->after->row_end_column = i;
			return;
		}
	}
	if (old_end < 1 || !edit->before->columns[old_end].hidden)
		old_end = -1;
	add_period_column(edit, "row_start", old_end < 0 ? -1 : old_end - 1);
	add_period_column(edit, "row_end", old_end);
	edit->after->row_end_column = edit->nedited - 1;
}

static bool
edit_table(TableEdit *edit, CharsetSpec database)
{
	const DdlStatement *statement = edit->statement;
	bool *used = arena_alloc(edit->arena, statement->nclauses + 1);

	edit->after = arena_copy(edit->arena, edit->before, sizeof(TableDef));
	edit->edited = arena_alloc(
		edit->arena, (edit->before->ncolumns + statement->nclauses + 2) *
						 sizeof(EditedColumn));
	edit_options(edit, database);
	carry_old_columns(edit, used);
	if (!place_columns(edit, used) || !check_names(edit))
		return false;
	build_columns(edit, database);
	forget_renamed_in_expressions(edit);
	if (!set_defaults(edit))
		return false;
	if (!statement->context.explicit_defaults_for_timestamp)
		promote_timestamps(edit);
	set_row_end(edit);

	edit->columns =
		arena_alloc(edit->arena, edit->nedited * sizeof(TableColumn));
	for (int i = 0; i < edit->nedited; i++)
		edit->columns[i] = edit->edited[i].column;
	edit->after->columns = edit->columns;
	edit->after->ncolumns = edit->nedited;
	return edit_keys(edit);
}

TableDef *
table_create(const DdlStatement *statement, CharsetSpec database,
			 Failure *failure)
{
	/* The log does not tell the session's default_storage_engine. */
	TableDef empty = {.name = statement->tables[0], .engine = "innodb"};
	TableEdit edit = {.arena = statement->context.arena,
					  .statement = statement,
					  .before = &empty,
					  .failure = failure};

	database = charset_resolve(&statement->context, database, database);
	empty.charset = database.charset;
	empty.collation = database.collation;
	return edit_table(&edit, database) ? edit.after : NULL;
}

TableDef *
table_create_like(Arena arena, TableName name, const TableDef *model)
{
	TableDef table = *model;

	table.name = name;
	table.nforeign_keys = 0;
	return table_copy(arena, &table);
}

/*
 * Refuses a table in which some column's place is unknown.  Redefining that
 * column, or adding one next to it, would make a guess look certain.
 */
static bool
check_places(const TableDef *table, Failure *failure)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].unknown & UNKNOWN_PLACE)
			return fail(failure, FAILURE_UNSUPPORTED,
						"the place of column \"%.200s\" is not known",
						table->columns[i].name);
	return true;
}

bool
table_alter(const DdlStatement *statement, const TableDef *before,
			CharsetSpec database, TableChange *change, Failure *failure)
{
	TableEdit edit = {.arena = statement->context.arena,
					  .statement = statement,
					  .before = before,
					  .failure = failure};

	if (!check_places(before, failure) ||
		!edit_table(&edit,
					charset_resolve(&statement->context, database, database)))
		return false;
	*change = (TableChange){.kind = TABLE_ALTERED,
							.name = before->name,
							.before = before,
							.after = edit.after};
	edit_trace_rows(&edit, change);
	return true;
}

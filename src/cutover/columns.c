/*
 * columns.c
 *		The cutover's defaults, NOT NULL, ON UPDATE triggers and comments.
 *
 * Nothing made here depends on the extension, which can be dropped afterwards.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/attempt.h"
#include "common/glue.h"
#include "cutover/action.h"
#include "target/owner.h"
#include "target/prepared.h"
#include "value/names.h"

/* A column on both sides. */
typedef struct CutColumn
{
	const TableColumn *source;
	const Attribute *local;
	bool in_key;
	const char *alter; /* the start of a statement that alters it */
} CutColumn;

/* MySQL cuts the fraction off; PostgreSQL would round it up into the future. */
static char *
now_sql(const CutColumn *column)
{
	bool has_zone = getBaseType(column->local->type.oid) == TIMESTAMPTZOID;
	bool is_instant = column->source->type == COLUMN_TIMESTAMP;
	const char *now =
		is_instant || has_zone ? "CURRENT_TIMESTAMP" : "LOCALTIMESTAMP";
	char *cut = column->source->scale == 0
					? psprintf("date_trunc('second', %s)", now)
					: psprintf("%s(%d)", now, column->source->scale);

	/* In a type without a zone, the copy has stored a TIMESTAMP in UTC. */
	return is_instant && !has_zone ? psprintf("timezone('UTC', %s)", cut) : cut;
}

typedef struct ConstantDefault
{
	const CutTable *table;
	const CutColumn *column;
	Cell cell;
	const char *sql; /* NULL for an invalid date */
} ConstantDefault;

/* Raises if the local type, or source_charset, does not take the value. */
static bool
convert_default(void *arg)
{
	ConstantDefault *constant = arg;
	const CutColumn *column = constant->column;
	ConvertContext context = constant->table->table->convert;

	context.invalid_is_error = false;
	constant->sql =
		literal_sql(constant->table->target.owner, &context, column->source,
					&constant->cell, column->local->type, column->in_key);
	return true;
}

/* Returns whether the default is a value on the source, and NULL here. */
static bool
plan_default(Cutover *cutover, const CutTable *table, const CutColumn *column)
{
	const TableColumn *source = column->source;
	const char *value = NULL;

	if (source->default_kind == DEFAULT_NOW)
		value = now_sql(column);
	else if (source->default_kind == DEFAULT_CONSTANT ||
			 (source->default_kind == DEFAULT_NONE &&
			  source->type == COLUMN_ENUM))
	{
		Cell cell = column_default(context_arena(CurrentMemoryContext), source);
		ConstantDefault constant = {table, column, cell, NULL};
		ErrorData *error = cell.state == CELL_VALUE
							   ? attempt_work(convert_default, &constant)
							   : NULL;

		if (cell.state == CELL_NULL)
			return false;
		if (error != NULL)
		{
			int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

			if (category != ERRCODE_DATA_EXCEPTION &&
				category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
				ReThrowError(error);
			cutover_leave(
				cutover, table, source->name, "default",
				psprintf("It does not fit here: %s.", error->message));
			return false;
		}
		value = constant.sql;
		if (cell.state == CELL_VALUE && value == NULL &&
			!column->local->not_null)
		{
			cutover_add(cutover, table, source->name, "default", NULL)->detail =
				"It is an invalid date, which is NULL here.";
			return true;
		}
	}
	else
		return false; /* plan_expressions() takes an expression */

	if (value != NULL)
		cutover_add(cutover, table, source->name, "default",
					psprintf("%s SET DEFAULT %s", column->alter, value));
	else
		cutover_leave(cutover, table, source->name, "default",
					  "It is a value that does not exist here.");
	return false;
}

/* Dates were left nullable, since an invalid one becomes NULL. */
static void
plan_not_null(Cutover *cutover, const CutTable *table, const CutColumn *column,
			  bool defaults_to_null)
{
	const char *name = column->source->name;
	char *is_null = psprintf("%s IS NULL", column->local->quoted);
	CutoverAction *action;

	if (defaults_to_null)
	{
		cutover_leave(
			cutover, table, name, "not null",
			"Its default is an invalid date, which is NULL here.  An INSERT that leaves it out must not fail.");
		return;
	}
	if (cutover_recall(cutover, table, name, "not null"))
		return;
	if (execute_as(table->target.owner, "SELECT FROM %s WHERE %s LIMIT 1",
				   table->target.name, is_null) > 0)
	{
		cutover_leave(cutover, table, name, "not null",
					  "Some rows are NULL here, as for an invalid date.");
		return;
	}
	action = cutover_add(cutover, table, name, "not null",
						 psprintf("%s SET NOT NULL", column->alter));
	action->phase = PHASE_CONSTRAINTS;
	action->offenders = rows_where(table, is_null);
	action->undo = drop_not_null_sql(column->local->name);
}

static void
plan_column(Cutover *cutover, const CutTable *table, const CutColumn *column)
{
	const TableColumn *source = column->source;

	if (!source->auto_increment && !source->generated)
	{
		bool defaults_to_null = plan_default(cutover, table, column);

		if (!source->nullable && !column->local->not_null)
			plan_not_null(cutover, table, column, defaults_to_null);
	}
	if (source->comment != NULL && source->comment[0] != '\0')
		cutover_add(cutover, table, source->name, "comment",
					psprintf("COMMENT ON COLUMN %s.%s IS %s",
							 table->target.name, column->local->quoted,
							 quote_literal_cstr(from_utf8(source->comment))));
}

/* A trigger's condition that a foreign key's action makes the update. */
static char *
is_cascade_sql(const CutTable *table)
{
	StringInfo changes = makeStringInfo();

	appendStringInfoString(changes, "false");
	for (int i = 0; i < table->def->nforeign_keys; i++)
	{
		const ForeignKeyDef *key = &table->def->foreign_keys[i];
		bool updates = key->on_update != ACTION_RESTRICT ||
					   key->on_delete == ACTION_SET_NULL;

		for (int part = 0; updates && part < key->ncolumns; part++)
		{
			const Attribute *local =
				table->binding->columns[key->columns[part]].local;

			if (local != NULL)
				appendStringInfo(
					changes, " OR record_image_ne(ROW(NEW.%s), ROW(OLD.%s))",
					always_quoted(local), always_quoted(local));
		}
	}
	return psprintf("pg_trigger_depth() > 1 AND (%s)", changes->data);
}

/*
 * As on MySQL: if the row changes, other than by a cascade, and the update does
 * not assign the column.  Even its old value counts as an assignment, which
 * only UPDATE OF can see.  So such a trigger, whose name sorts first, tells the
 * other one through a setting.
 */
static void
plan_on_update(Cutover *cutover, const CutTable *table, const CutColumn *column)
{
	const char *name = always_quoted(column->local);
	char *suffix = psprintf("%s_on_update", to_utf8(column->local->name));
	char *assigned = psprintf("!%s_assigned", to_utf8(column->local->name));
	char *function = companion_name(table, column->local, "on_update");
	char *body = psprintf(
		"DECLARE is_assigned text := 'on_update.column_%d_of_' || TG_RELID; BEGIN "
		"IF TG_NARGS > 0 THEN PERFORM set_config(is_assigned, 'on', true); "
		"ELSIF current_setting(is_assigned, true) = 'on' THEN PERFORM set_config(is_assigned, '', true); "
		"ELSIF NEW *<> OLD AND NEW.%s IS NOT DISTINCT FROM OLD.%s AND NOT (%s) THEN NEW.%s := %s; "
		"END IF; RETURN NEW; END",
		column->local->number, name, name, is_cascade_sql(table), name,
		now_sql(column));

	cutover_add(
		cutover, table, column->source->name, "on update",
		psprintf(
			"CREATE OR REPLACE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS %s; "
			"CREATE OR REPLACE TRIGGER %s BEFORE UPDATE OF %s ON %s FOR EACH ROW EXECUTE FUNCTION %s('assigned'); "
			"CREATE OR REPLACE TRIGGER %s BEFORE UPDATE ON %s FOR EACH ROW EXECUTE FUNCTION %s()",
			function, quote_literal_cstr(body),
			quote_identifier(local_name(assigned, false)), name,
			table->target.name, function,
			quote_identifier(local_name(suffix, false)), table->target.name,
			function));
}

void
plan_columns(Cutover *cutover, const CutTable *table)
{
	const TableDef *def = table->def;

	for (int i = 0; i < def->ncolumns; i++)
	{
		CutColumn column = {.source = &def->columns[i],
							.local = table->binding->columns[i].local,
							.in_key = table->binding->columns[i].in_key};

		if (table->binding->columns[i].number == 0 ||
			table->binding->columns[i].transform != NULL)
			continue;
		column.alter = psprintf("ALTER TABLE %s ALTER %s", table->target.name,
								column.local->quoted);

		plan_column(cutover, table, &column);
		if (column.source->on_update_now)
			plan_on_update(cutover, table, &column);
	}
	if (def->comment != NULL && def->comment[0] != '\0')
		cutover_add(cutover, table, NULL, "comment",
					psprintf("COMMENT ON %sTABLE %s IS %s",
							 get_rel_relkind(table->target.relid) ==
									 RELKIND_FOREIGN_TABLE
								 ? "FOREIGN "
								 : "",
							 table->target.name,
							 quote_literal_cstr(from_utf8(def->comment))));
}

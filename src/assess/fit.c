/*
 * fit.c
 *		Whether a source table fits the target that it would get.
 *
 * The errors are the worker's own.  Its steps run here column by column, so
 * that one fault does not hide the next.  What the worker would learn only from
 * a row, such as that a value is too long, is a warning.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "assess/fit.h"
#include "common/glue.h"
#include "reshape/attach.h"
#include "reshape/widen.h"
#include "target/compute.h"
#include "target/owner.h"

typedef struct Fit
{
	Report *report;
	WriterSet *writers;
	SyncTable *table;
	const char *label;
	const TableDef *def;
	Layout *layout;
	Target target; /* its relid is InvalidOid if it is to be created */
	int column;
	Binding *binding;
} Fit;

static char *
column_label(const Fit *fit, const char *name)
{
	return psprintf("%s.%s", fit->label, printable(name));
}

static void
read_definition(void *arg)
{
	Fit *fit = arg;

	fit->def =
		current_definition(fit->table->set->source, fit->table->state.name);
}

/* An index of that name would be moved aside. */
static void
find_target(void *arg)
{
	Fit *fit = arg;
	SyncTable *table = fit->table;
	Oid relid;
	char kind;

	target_choose_name(table);
	relid = target_find_by_name(table);
	kind = get_rel_relkind(relid);
	fit->target = (Target){.owner = table->set->subscription->owner,
						   .name = target_chosen_name(table)};
	if (!OidIsValid(relid) || kind == RELKIND_INDEX ||
		kind == RELKIND_PARTITIONED_INDEX)
		return;
	fit->target = target_describe(relid);
	target_check_writable(table, fit->target);
	table->state.target_oid = relid;
}

static void
check_unshared(void *arg)
{
	target_check_unshared(((Fit *) arg)->table);
}

/* The worker leaves out a spare key, and adds what a shard's target lacks. */
static void
build_layout(void *arg)
{
	Fit *fit = arg;
	SyncTable *table = fit->table;

	fit->layout = layout_build(table, fit->def);
	if (!OidIsValid(fit->target.relid) || table->kind.is_shared)
		return;
	table->options.excluded_columns =
		list_concat(table->options.excluded_columns,
					layout_spare_key_columns(fit->layout, fit->target.relid));
	fit->layout = layout_build(table, fit->def);
}

/* Binds just one column, and plans its values. */
static void
plan_column(void *arg)
{
	Fit *fit = arg;
	Layout alone = *fit->layout;
	Oid relid = fit->target.relid;
	int i = fit->column;
	OwnerScope scope;

	alone.columns = palloc0(alone.def->ncolumns * sizeof(LocalColumn));
	alone.columns[i] = fit->layout->columns[i];
	if (fit->table->kind.is_shared && OidIsValid(relid) &&
		attribute_find(relid, alone.columns[i].name) == NULL)
		relid = InvalidOid;
	fit->binding = binding_create(&alone, relid);
	become_owner(fit->target.owner, &scope);
	binding_converter(fit->binding, i, &fit->table->convert, FORMAT_RESULT,
					  NULL);
	computation_create(fit->binding, i, &fit->table->convert, FORMAT_RESULT,
					   NULL);
	leave_owner(&scope);
	pfree(alone.columns);
}

static bool
holds_every_value(const TableColumn *column, PgType local)
{
	PgType mapped = mapped_type(column);

	if (local.oid == JSONBOID || local.oid == JSONOID)
		return !column_is_string(column) || is_binary_string(column);
	if (local.oid == TEXTOID || local.oid == BYTEAOID)
		return true;
	if (local.oid == TIMESTAMPOID || local.oid == TIMESTAMPTZOID)
		return is_date(column) &&
			   (local.typmod < 0 || local.typmod >= column->scale);
	return widens(mapped, local);
}

static void
warn_of_values(const Fit *fit, const TableColumn *column,
			   const BoundColumn *bound)
{
	const ConvertContext *context = &fit->table->convert;
	char *label = column_label(fit, column->name);
	PgType local = bound->local->type;

	local.oid = getBaseTypeAndTypmod(local.oid, &local.typmod);
	if (reads_utf8(reading_of(context, column, local.oid)))
		report_add(
			fit->report, SEVERITY_WARNING, "type", label,
			"Bytes go into a type for text.  Any that are not UTF-8 are an error.",
			"If the column holds binary data, give it the type bytea, or a transform.");
	else if (!holds_every_value(column, local))
		report_add(
			fit->report, SEVERITY_WARNING, "type", label,
			psprintf(
				"The source's type maps to %s, and the local %s may not hold all its values.",
				format_type_be(mapped_type(column).oid),
				format_type_be(local.oid)),
			"A value that does not fit is an error.  To list such rows, set on_error to reject_row.");
	if (!bound->local->not_null)
		return;
	if (column->nullable)
		report_add(
			fit->report, SEVERITY_WARNING, "not null", label,
			"The column may be NULL on the source, but not here.",
			"If it has NULLs, replace them by a transform with coalesce().");
	else if (is_date(column) && !bound->in_key &&
			 column->default_kind == DEFAULT_CONSTANT &&
			 column->default_value.length >= 4 &&
			 memcmp(column->default_value.data, "0000", 4) == 0)
		report_add(
			fit->report, SEVERITY_WARNING, "not null", label,
			"Its default is the zero date, which becomes NULL, but it is NOT NULL here.",
			"Replace the NULLs by a transform with coalesce().");
}

/* Takes the columns that the target lacks or refuses out of the layout. */
static void
assess_columns(Fit *fit)
{
	for (int i = 0; i < fit->layout->def->ncolumns; i++)
	{
		const TableColumn *column = &fit->layout->def->columns[i];
		LocalColumn *local = &fit->layout->columns[i];
		const BoundColumn *bound;

		if (local->name == NULL ||
			(local->transform != NULL && local->transform->problem != NULL))
			continue;
		fit->column = i;
		fit->binding = NULL;
		if (!report_attempt(fit->report, "column",
							column_label(fit, column->name), plan_column, fit))
		{
			if (fit->binding == NULL)
				local->name = NULL;
			continue;
		}
		bound = &fit->binding->columns[i];
		if (bound->number != 0 && bound->transform == NULL)
			warn_of_values(fit, column, bound);
		pfree(fit->binding->columns);
	}
}

static void
bind_table(void *arg)
{
	Fit *fit = arg;

	fit->binding = binding_create(fit->layout, fit->table->kind.is_shared
												   ? InvalidOid
												   : fit->target.relid);
}

/* A row would get NULL there, unless a trigger fills the column. */
static void
check_extra_columns(void *arg)
{
	Fit *fit = arg;
	Relation relation = relation_open(fit->target.relid, AccessShareLock);

	for (int i = 0; i < RelationGetDescr(relation)->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(RelationGetDescr(relation), i);

		if (!form->attisdropped && form->attnotnull && !form->atthasdef &&
			!form->attidentity && get_typdefault(form->atttypid) == NULL &&
			!bms_is_member(form->attnum, fit->binding->written))
			report_add(
				fit->report,
				relation->trigdesc && relation->trigdesc->trig_insert_before_row
					? SEVERITY_WARNING
					: SEVERITY_ERROR,
				"column",
				psprintf("%s.%s", fit->target.name,
						 quote_identifier(NameStr(form->attname))),
				"The local column is NOT NULL, has no default, and gets no value from the source.",
				"Name its source column with column_names, or compute it with a transform, in table_options.");
	}
	relation_close(relation, NoLock);
}

/* This checks the filter, the columns that a mode adds, and foreign tables. */
static void
open_writer(void *arg)
{
	Fit *fit = arg;

	writer_open(fit->writers, fit->table, fit->def);
	writers_close(fit->writers);
}

static void
assess_key(const Fit *fit)
{
	if (fit->layout->key == NIL)
		report_add(
			fit->report, SEVERITY_INFO, "key", fit->label,
			"The table has no key.  It is copied in one piece, and its rows are found by all their values.",
			"If some columns identify a row, name them with \"key\" in table_options.");
	else if (fit->layout->key_may_repeat || fit->layout->key_is_nullable)
		report_add(
			fit->report, SEVERITY_WARNING, "key", fit->label,
			"The source does not keep the option \"key\" unique in every row.  Two rows with one key are an error.",
			"Make sure that the application writes no such rows.");
}

CutTable *
assess_fit(Report *report, WriterSet *writers, SyncTable *table)
{
	Fit fit = {.report = report,
			   .writers = writers,
			   .table = table,
			   .label = table_name_label(table->state.name)};
	int errors;
	CutTable *cut;

	if (!report_attempt(report, "source", fit.label, read_definition, &fit) ||
		fit.def == NULL)
		return NULL;
	if (!copy_check_supported(table, fit.def))
	{
		report_add(report, SEVERITY_ERROR, "source", fit.label,
				   psprintf("The table cannot be followed: %s.",
							table->state.copy.error),
				   "Leave it out with a pattern that starts with \"!\".");
		return NULL;
	}
	if (!report_attempt(report, "target", fit.label, find_target, &fit) ||
		!report_attempt(report, "options", fit.label, build_layout, &fit))
		return NULL;
	report_attempt(report, "target", fit.label, check_unshared, &fit);
	table->state.shape = fit.def;
	errors = report->errors;
	assess_key(&fit);
	assess_columns(&fit);
	if (!report_attempt(report, "column", fit.label, bind_table, &fit))
		return NULL;

	/* The worker would first add columns to the other kinds of target. */
	if (OidIsValid(fit.target.relid) && !table->kind.is_shared &&
		!table->kind.is_journal)
	{
		if (report->errors == errors &&
			!report_attempt(report, "target", fit.label, open_writer, &fit))
			writers_abandon(writers);
		report_attempt(report, "column", fit.label, check_extra_columns, &fit);
	}
	cut = palloc(sizeof(CutTable));
	*cut = (CutTable){.table = table,
					  .def = fit.def,
					  .binding = fit.binding,
					  .target = fit.target,
					  .is_first_of_target = !table->kind.is_shared ||
											!OidIsValid(fit.target.relid),
					  .was_created = !OidIsValid(fit.target.relid)};
	return cut;
}

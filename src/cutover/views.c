/*
 * views.c
 *		Translating, proving and planning views.
 *
 * The views, and the columns that they read, are copied from one snapshot of
 * the source.  Each translation then runs on the copies of its inputs, and must
 * give the rows of its own copy.  So it is translated twice: once with the
 * names of the targets, and once with those of the stand-ins.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/glue.h"
#include "cutover/proof.h"
#include "schema/charsets.h"
#include "snapshot/locks.h"
#include "target/owner.h"
#include "value/names.h"

#define SAMPLE_BYTES 300

/* A table that a view reads, or a view. */
typedef struct Readable
{
	TableName name;
	const char *local_name; /* qualified and quoted */
	Input *input;			/* NULL until it is translated */
	bool locks;				/* reading it keeps writers out */
	StandIn *stand_in;

	/* Of a view */
	Claim claim;
	Oid schema;
	const char *literal_collation;
	bool is_visited;
	bool is_carried;
	List *reads; /* Readables */
} Readable;

typedef struct ViewPlan
{
	Cutover *cutover;
	Oid owner;
	List *readables;
	List *ordered; /* the views, each after those that it reads */
	Connection *connection;
	List *proving; /* the views that are being proved together */
	Readable *view;
	bool for_proof;
} ViewPlan;

static void draft_view(ViewPlan *plan, Readable *view);

static Readable *
add_readable(ViewPlan *plan, TableName name)
{
	Readable *readable = palloc0(sizeof(Readable));

	readable->name = name;
	plan->readables = lappend(plan->readables, readable);
	return readable;
}

static const char *
table_obstacle(const CutTable *table)
{
	if (table == NULL)
		return "is not subscribed";
	if (!table->was_created)
		return "was there before the subscription";
	if (!table->table->kind.is_plain || table->table->options.filter != NULL)
		return "holds other rows here";
	return NULL;
}

static Readable *
find_readable(ViewPlan *plan, TableName name, const char **obstacle)
{
	const CutTable *table;
	Readable *readable;

	foreach_ptr(Readable, known, plan->readables)
	{
		if (table_name_equal(known->name, name))
			return known;
	}
	table = cutover_find_table(plan->cutover, name);
	if ((*obstacle = table_obstacle(table)) != NULL)
		return NULL;
	readable = add_readable(plan, table->table->state.name);
	readable->local_name = table->target.name;
	readable->input = table_input(table->def, table->binding);
	readable->locks =
		table_reads_lock(plan->cutover->tables->source, table->def);
	return readable;
}

static Input *
find_input(void *helpers, TableName name, const char **obstacle)
{
	ViewPlan *plan = ((HelperSet *) helpers)->arg;
	Readable *reader = plan->view;
	Readable *readable = find_readable(plan, name, obstacle);

	if (readable == NULL)
		return NULL;
	if (readable->claim.kind != NULL)
		draft_view(plan, readable);
	plan->view = reader;
	*obstacle = "is not carried over";
	if (readable->input == NULL)
		return NULL;
	reader->locks |= readable->locks;
	reader->reads = list_append_unique_ptr(reader->reads, readable);
	readable->input->sql =
		plan->for_proof ? readable->stand_in->name : readable->local_name;
	return readable->input;
}

/* Returns NULL after it has left the view to the user. */
static Input *
translate_once(ViewPlan *plan, Readable *view, const ViewDef **def)
{
	HelperSet *helpers = proof_helpers(plan->cutover, view->schema);
	TranslateContext context = helpers_context(helpers, view->name.database);
	Bytes text = {view->claim.text, strlen(view->claim.text)};
	Input *result = NULL;
	Failure failure;

	check_stack_depth();
	helpers->arg = plan;
	plan->view = view;
	context.find_input = find_input;
	context.literal_collation = view->literal_collation;
	if ((*def = syntax_parse_view(&context.ddl, text, &failure)) != NULL)
		result = translate_view(&context, *def, &failure);
	if (result == NULL)
		claim_refuse(&view->claim, &failure);
	else
		claim_check_encoding(&view->claim, result->sql);
	view->claim.helpers = helpers->needed;
	return view->claim.verdict == NULL ? result : NULL;
}

static void
draft_view(ViewPlan *plan, Readable *view)
{
	const ViewDef *def;
	Input *result;

	if (view->is_visited)
		return;
	view->is_visited = true;
	if (view->claim.verdict == NULL &&
		(result = translate_once(plan, view, &def)))
	{
		view->input = result;
		view->claim.sql = psprintf(
			"CREATE VIEW %s%s AS %s%s", view->local_name,
			def->runs_as_invoker ? " WITH (security_invoker)" : "", result->sql,
			def->check_option
				? psprintf(" WITH %s CHECK OPTION", def->check_option)
				: "");
	}
	plan->ordered = lappend(plan->ordered, view);
}

static void
read_view(ViewPlan *plan, Readable *view)
{
	Connection *connection = source_connection(plan->cutover->tables->source);
	int error = connection_try_query(
		connection,
		psprintf("SHOW CREATE VIEW %s", mysql_table_name(view->name)));
	const Cell *row;

	view->claim.text = "(not shown)";
	if (error != 0)
		claim_leave(
			&view->claim,
			psprintf(
				"MySQL does not show it (error %d).  The account needs the privilege SHOW VIEW.",
				error));
	while (error == 0 && (row = connection_fetch(connection, 4)) != NULL)
	{
		view->claim.text = cell_to_string(&row[1]);
		view->literal_collation = collation_spelling(
			context_arena(CurrentMemoryContext), cell_to_string(&row[3]));
	}
}

static void
add_view(ViewPlan *plan, TableName name, Oid schema)
{
	char *local = local_name(
		name.table, plan->cutover->tables->subscription->lowercase_names);
	char *qualified =
		quote_qualified_identifier(get_namespace_name(schema), local);
	bool is_taken = OidIsValid(get_relname_relid(local, schema));
	Readable *view;

	foreach_ptr(Readable, other, plan->readables)
		is_taken |= strcmp(other->local_name, qualified) == 0;
	view = add_readable(plan, name);
	view->schema = schema;
	view->local_name = qualified;
	view->claim = (Claim){.part = psprintf("%s.%s", name.database, name.table),
						  .kind = "view",
						  .phase = PHASE_VIEWS};
	read_view(plan, view);
	if (is_taken)
		claim_leave(&view->claim, psprintf("%s exists already.", qualified));
}

/* They go to the schema of the database's first table. */
static void
add_views_of(ViewPlan *plan, const CutTable *table)
{
	Connection *connection = source_connection(plan->cutover->tables->source);
	const char *database = table->table->state.name.database;
	StringInfo sql = makeStringInfo();
	List *names = NIL;
	const Cell *row;

	appendStringInfoString(
		sql,
		"SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'VIEW' AND table_schema = ");
	append_mysql_string(sql, "utf8", database, strlen(database));
	connection_query(connection, psprintf("%s ORDER BY 2", sql->data));
	while ((row = connection_fetch(connection, 2)) != NULL)
	{
		if (strcmp(cell_to_string(&row[0]), database) == 0)
			names = lappend(names, cell_to_string(&row[1]));
	}
	foreach_ptr(char, name, names)
		add_view(plan, (TableName){database, name}, target_namespace(table));
}

/* Without its indexes, a correlated subquery could take hours. */
static void
index_stand_in(const Readable *table)
{
	const TableDef *def = table->input->def;
	Bitmapset *indexed = NULL;

	for (int i = 0; i < def->nkeys; i++)
	{
		int first = def->keys[i].parts[0].column;

		if (first < 0 || !table->input->columns[first].is_used ||
			!column_is_integer(&def->columns[first]) ||
			bms_is_member(first, indexed))
			continue;
		indexed = bms_add_member(indexed, first);
		execute_as(table->stand_in->owner, "CREATE INDEX ON %s (%s)",
				   table->stand_in->name,
				   table->input->columns[first].value.sql);
	}
}

static void
fill_stand_in(ViewPlan *plan, Readable *readable)
{
	const Input *input = readable->input;
	StandIn *rows;

	if (readable->stand_in != NULL)
		return;
	rows = readable->stand_in = stand_in_begin(plan->owner);
	for (int i = 0; i < input->ncolumns; i++)
	{
		const InputColumn *column = &input->columns[i];

		if (input->def == NULL && column->value.column != NULL &&
			column->value.kind != VALUE_TEXT &&
			column->value.kind != VALUE_DECIMAL)
		{
			TableColumn *renamed = palloc(sizeof(TableColumn));

			*renamed = *column->value.column;
			renamed->name = column->name;
			stand_in_add(rows, column->value.sql, renamed, NULL, NULL);
		}
		else if (input->def == NULL)
			stand_in_add_result(rows, column->value.sql, column->value,
								mysql_identifier(column->name));
		else if (column->is_used)
			stand_in_add(rows, column->value.sql, &input->def->columns[i], NULL,
						 NULL);
	}
	stand_in_create(rows);
	stand_in_query(rows, plan->cutover->tables->source, plan->connection,
				   &(TableDef){.name = readable->name}, readable->locks);
	if (input->def != NULL)
		index_stand_in(readable);
	execute_as(plan->owner, "ANALYZE %s", rows->name);
}

static void
judge_view(void *arg)
{
	ViewPlan *plan = arg;
	Readable *view = plan->view;
	HelperSet *helpers = proof_helpers(plan->cutover, view->schema);
	StringInfo forms = makeStringInfo();
	const ViewDef *def;
	const Input *result = translate_once(plan, view, &def);
	char *difference;

	if (result == NULL)
		return;
	for (int i = 0; i < result->ncolumns; i++)
		append_item(
			forms,
			psprintf("%s AS %s",
					 proof_form(helpers, result->columns[i].value,
								psprintf("t.%s", result->columns[i].value.sql)),
					 result->columns[i].value.sql));
	difference = value_as(
		plan->owner,
		psprintf(
			"WITH \"on MySQL\" AS MATERIALIZED (SELECT %s FROM %s t), "
			"\"on PostgreSQL\" AS MATERIALIZED (SELECT %s FROM (%s) t) "
			"SELECT string_agg(format('Only %%s gives the row %%s.', side, left(sample::text, %d)), '  ') FROM ("
			"(SELECT 'MySQL', to_jsonb(t.*) FROM (TABLE \"on MySQL\" EXCEPT ALL TABLE \"on PostgreSQL\") t LIMIT 1) UNION ALL "
			"(SELECT 'PostgreSQL', to_jsonb(t.*) FROM (TABLE \"on PostgreSQL\" EXCEPT ALL TABLE \"on MySQL\") t LIMIT 1)"
			") samples (side, sample)",
			forms->data, view->stand_in->name, forms->data, result->sql,
			SAMPLE_BYTES));
	claim_settle(&view->claim, difference, view->stand_in->name, plan->owner);
}

static void
read_and_judge(void *arg)
{
	ViewPlan *plan = arg;
	List *helpers = NIL;

	foreach_ptr(Readable, readable, plan->readables)
		readable->stand_in = NULL;
	connection_execute(
		plan->connection,
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
	connection_execute(plan->connection,
					   "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
	foreach_ptr(Readable, view, plan->proving)
	{
		helpers = list_concat_unique_ptr(helpers, view->claim.helpers);
		fill_stand_in(plan, view);
		foreach_ptr(Readable, readable, view->reads)
			fill_stand_in(plan, readable);
	}
	connection_execute(plan->connection, "COMMIT");
	proof_create_helpers(helpers, plan->owner);
	foreach_ptr(Readable, view, plan->proving)
	{
		char *problem;

		plan->view = view;
		if ((problem = proof_attempt(judge_view, plan)) != NULL)
			claim_leave(&view->claim, problem);
	}
}

/* One that the source cannot read must not take the others with it. */
static void
prove_views(ViewPlan *plan, List *views)
{
	int half = list_length(views) / 2;
	char *problem;

	plan->proving = views;
	plan->connection = proof_connect(plan->cutover->tables->source);
	problem = proof_attempt(read_and_judge, plan);
	connection_close(plan->connection);
	if (problem != NULL && half == 0)
		claim_leave(&((Readable *) linitial(views))->claim, problem);
	else if (problem != NULL)
	{
		prove_views(plan, list_truncate(list_copy(views), half));
		prove_views(plan, list_copy_tail(views, half));
	}
}

/* A view is proved anew if its text or its translation changes. */
static char *
basis_of(const Readable *view)
{
	StringInfo basis = makeStringInfo();

	appendStringInfoString(basis, printable(view->claim.text));
	append_item(basis, view->claim.sql ? view->claim.sql : view->claim.finding);
	return basis->data;
}

static void
report_view(ViewPlan *plan, Readable *view)
{
	Cutover *cutover = plan->cutover;

	foreach_ptr(Readable, readable, view->reads)
	{
		if (readable->claim.kind != NULL && !readable->is_carried &&
			view->input != NULL)
		{
			claim_leave(&view->claim,
						psprintf("It reads %s, which is not carried over.",
								 table_name_label(readable->name)));
			view->claim.recalled = NULL;
		}
	}
	if (view->claim.recalled != NULL)
		cutover->actions = lappend(cutover->actions, view->claim.recalled);
	else
		claim_report(cutover, NULL, &view->claim);
	view->is_carried =
		((CutoverAction *) llast(cutover->actions))->carried_over;
}

static ViewPlan
draft_views(Cutover *cutover, List *first_tables)
{
	ViewPlan plan = {.cutover = cutover,
					 .owner = cutover->tables->subscription->owner};

	foreach_ptr(CutTable, table, first_tables)
		add_views_of(&plan, table);
	foreach_ptr(Readable, view, list_copy(plan.readables))
		draft_view(&plan, view);
	return plan;
}

void
forecast_views(Cutover *cutover, List *first_tables)
{
	foreach_ptr(Readable, view, draft_views(cutover, first_tables).ordered)
	{
		if (view->claim.verdict != NULL)
			claim_report(cutover, NULL, &view->claim);
	}
}

void
plan_views(Cutover *cutover, List *first_tables)
{
	ViewPlan plan = draft_views(cutover, first_tables);
	List *open = NIL;

	/*
	 * A recalled action must wait for its turn, after the views that it reads.
	 */
	foreach_ptr(Readable, view, plan.ordered)
	{
		if (cutover_recall_if(cutover, NULL, view->claim.part, "view",
							  basis_of(view)))
		{
			view->claim.recalled = llast(cutover->actions);
			cutover->actions = list_delete_last(cutover->actions);
		}
		else if (view->claim.verdict == NULL)
			open = lappend(open, view);
	}
	plan.for_proof = true;
	if (open != NIL)
		prove_views(&plan, open);
	foreach_ptr(Readable, view, plan.ordered)
		report_view(&plan, view);
}

/*
 * tables.c
 *		Follows the tables of the range through later DDL, to today's names.
 */
#include "postgres.h"

#include "base/text.h"
#include "undo/internal.h"

typedef struct NameEntry
{
	TableName name;
	UndoTable *table;
} NameEntry;

void
tables_begin(Undo *undo)
{
	undo->by_name =
		table_hash_create("mysql_cdc undone tables", sizeof(NameEntry));
}

UndoTable *
undo_table_find(const Undo *undo, TableName name)
{
	NameEntry *entry = hash_search(undo->by_name, &name, HASH_FIND, NULL);

	return entry ? entry->table : NULL;
}

static void
enter_name(Undo *undo, UndoTable *table)
{
	NameEntry *entry =
		hash_search(undo->by_name, &table->today->name, HASH_ENTER, NULL);

	entry->table = table;
}

UndoTable *
undo_table_add(Undo *undo, const TableDef *def)
{
	MemoryContext old = MemoryContextSwitchTo(undo->context);
	UndoTable *table = palloc0(sizeof(UndoTable));
	const KeyDef *key = table_row_key(def);

	table->server = source_info(undo->request->source);
	table->then = table_copy(context_arena(undo->context), def);
	table->today = table_copy(context_arena(undo->context), def);
	table->places = palloc(def->ncolumns * sizeof(int));
	table->keyed = key != NULL;
	for (int i = 0; i < def->ncolumns; i++)
	{
		table->places[i] = def->columns[i].hidden ? -1 : i;
		if (def->columns[i].on_update_now)
			table->stamps = bms_add_member(table->stamps, i);
		if (key == NULL && is_writable(&def->columns[i]))
			table->identity = lappend_int(table->identity, i);
	}
	for (int part = 0; key != NULL && part < key->nparts; part++)
		table->identity = lappend_int(table->identity, key->parts[part].column);
	undo->tables = lappend(undo->tables, table);
	enter_name(undo, table);
	MemoryContextSwitchTo(old);
	return table;
}

/* Whether each number still stands for the same label. */
static bool
keeps_labels(const TableColumn *old, const TableColumn *new)
{
	for (int i = 0; i < old->nlabels; i++)
		if (i >= new->nlabels || !label_equal(old->labels[i], new->labels[i]))
			return false;
	return true;
}

/*
 * Whether a literal of the old column gives the new one what the statement made
 * of that value.  One that finds rows must even be spelled as before.
 */
static bool
keeps_literals(const TableColumn *old, const TableColumn *new,
			   const ColumnOrigin *origin, bool finds_rows)
{
	if (origin->narrows || origin->rewritten ||
		(old->nullable && !new->nullable) || old->generated != new->generated)
		return false;
	if (column_is_integer(old))
		return column_is_integer(new);
	if (column_is_string(old))
		return column_is_string(new) &&
			   (!finds_rows || same_string(old->charset, new->charset));
	return old->type == new->type &&keeps_labels(old, new) &&
		   (!finds_rows || old->scale == new->scale);
}

static int
successor(const TableChange *change, int old_column)
{
	for (int i = 0; old_column >= 0 && i < change->after->ncolumns; i++)
		if (change->origins[i].old_column == old_column)
			return i;
	return -1;
}

static void
follow_column(Undo *undo, UndoTable *table, const TableChange *change, int i)
{
	const char *name = table->today->columns[table->places[i]].name;
	int old = table_find_column(change->before, name);
	int new = successor(change, old);
	bool finds_rows = list_member_int(table->identity, i);
	bool is_restored =
		is_writable(&table->then->columns[i]) &&
		((table->writes & SCRIPT_INSERTS) || bms_is_member(i, table->updated));

	table->places[i] = new;
	if (new < 0 && finds_rows)
		refuse_undo(
			undo, change->name,
			psprintf("It has dropped column \"%s\", by which rows are found.",
					 printable(name)));
	if (new < 0 && is_restored)
		ereport(
			WARNING,
			errmsg(
				"column \"%s\" of %s was dropped at %s, so its values are not restored",
				printable(name), table_name_label(change->name),
				position_label(undo->at)));
	if (new >= 0 && table->then->columns[i].generated &&
		is_writable(&change->after->columns[new]) &&
		(table->writes & (SCRIPT_INSERTS | SCRIPT_UPDATES)))
		refuse_undo(
			undo, change->name,
			psprintf(
				"It has made column \"%s\" an ordinary one, which MySQL would no longer compute.",
				printable(name)));
	if (new >= 0 && (finds_rows || is_restored) &&
		!keeps_literals(&change->before->columns[old],
						&change->after->columns[new], &change->origins[new],
						finds_rows))
		refuse_undo(
			undo, change->name,
			psprintf(
				"It has altered column \"%s\" in a way that may change its old values.",
				printable(name)));
}

/* Whether the columns that found one row then still do. */
static bool
identity_is_unique(const UndoTable *table)
{
	Bitmapset *columns = NULL;

	foreach_int(i, table->identity)
		columns = bms_add_member(columns, table->places[i]);
	for (int i = 0; i < table->today->nkeys; i++)
	{
		const KeyDef *key = &table->today->keys[i];
		bool is_covered = key->kind == KEY_PRIMARY || key->kind == KEY_UNIQUE;

		for (int part = 0; part < key->nparts; part++)
			is_covered &= key->parts[part].column >= 0 &&
						  bms_is_member(key->parts[part].column, columns);
		if (is_covered)
			return true;
	}
	return false;
}

static void
follow_alter(Undo *undo, UndoTable *table, const TableChange *change)
{
	TableName name = table->today->name;

	if (change->before == NULL || change->after == NULL)
		refuse_undo(undo, name,
					"It has altered the table in a way that is not known.");
	if (change->replaces_rows ||
		(change->rows_unknown != NULL && !change->keeps_rows))
		doubt_later_changes(
			undo, table,
			"It is an ALTER TABLE that may have added or removed rows.");
	for (int i = 0; i < table->then->ncolumns; i++)
		if (table->places[i] >= 0)
			follow_column(undo, table, change, i);
	table->today = table_copy(context_arena(undo->context), change->after);
	table->today->name = name;
	if (table->keyed && !identity_is_unique(table))
		refuse_undo(undo, name,
					"It has dropped the key by which rows are found.");
}

/* An online schema change leaves the rows in a copy that takes the name. */
static void
warn_of_replacement(const Undo *undo, TableName taken)
{
	foreach_ptr(UndoTable, table, undo->tables)
		if (table_name_is_among(taken, table->former_names) &&
			!table_name_equal(taken, table->today->name))
			ereport(WARNING,
					errmsg("another table took the place of %s at %s",
						   table_name_label(taken), position_label(undo->at)),
					errdetail(
						"The statements are for the original, which became %s.",
						table_name_label(table->today->name)));
}

void
follow_later_ddl(Undo *undo, const StatementOutcome *statement)
{
	List *renamed = NIL;

	foreach_ptr(TableChange, change, statement->changes)
	{
		UndoTable *table;

		/*
		 * Renames happen at once, so the new names count only after the last.
		 */
		if (change->kind != TABLE_RENAMED)
			foreach_ptr(UndoTable, moved, renamed)
				enter_name(undo, moved);
		if (change->dropped_unknown_key &&
			patterns_match(undo->request->tables, change->name))
			ereport(
				WARNING,
				errmsg(
					"%s lost a foreign key at %s that the log does not describe",
					table_name_label(change->name), position_label(undo->at)),
				errdetail(
					"Rows that it may have deleted or changed are not restored."));
		if ((table = undo_table_find(undo, change->name)) == NULL)
			continue;
		if (change->kind == TABLE_ALTERED)
			follow_alter(undo, table, change);
		else if (change->kind == TABLE_RENAMED)
		{
			MemoryContext old = MemoryContextSwitchTo(undo->context);

			hash_search(undo->by_name, &change->name, HASH_REMOVE, NULL);
			table->former_names =
				lappend(table->former_names,
						memcpy(palloc(sizeof(TableName)), &table->today->name,
							   sizeof(TableName)));
			table->today->name = table_name_copy(change->new_name);
			MemoryContextSwitchTo(old);
			renamed = lappend(renamed, table);
		}
		else
			refuse_undo(undo, change->name,
						change->kind == TABLE_TRUNCATED
							? "It has truncated the table."
							: "It has dropped the table.");
	}
	foreach_ptr(UndoTable, moved, renamed)
		enter_name(undo, moved);
	foreach_ptr(TableChange, change, statement->changes)
		if (change->kind == TABLE_CREATED || change->kind == TABLE_RENAMED)
			warn_of_replacement(undo, change->kind == TABLE_RENAMED
										  ? change->new_name
										  : change->name);
}

static bool
would_act(const UndoTable *table, const ForeignKeyDef *key)
{
	if (!table_name_equal(key->parent, table->today->name))
		return false;
	if ((table->writes & SCRIPT_DELETES) && key->on_delete != ACTION_RESTRICT)
		return true;
	for (int part = 0;
		 key->on_update != ACTION_RESTRICT && part < key->ncolumns; part++)
		for (int i = -1; (i = bms_next_member(table->updated, i)) >= 0;)
			if (table->places[i] == referenced_column(key, part, table->today))
				return true;
	return false;
}

static void
warn_of_cascades(Undo *undo, const UndoTable *table)
{
	foreach_ptr(TableDef, child,
				key_graph_children(undo->graph, table->today->name, undo->at))
		for (int i = 0; i < child->nforeign_keys; i++)
			if (would_act(table, &child->foreign_keys[i]))
				ereport(
					WARNING,
					errmsg(
						"the statements on %s would cascade to %s, through the foreign key \"%s\"",
						table_name_label(table->today->name),
						table_name_label(child->name),
						printable(child->foreign_keys[i].name)));
}

void
warn_of_side_effects(Undo *undo)
{
	if (undo->restores_cascades)
		ereport(
			WARNING,
			errmsg(
				"the statements turn foreign keys off, to restore the rows that those have changed"),
			errdetail(
				"Rows that were written later are not checked against them."));
	foreach_ptr(UndoTable, table, undo->tables)
	{
		if (!undo->restores_cascades)
			warn_of_cascades(undo, table);
		warn_if_irrevocable(table->today);
	}
}

/*
 * key.c
 *		A parent's key, as the values by which its local children are found.
 *
 * InnoDB compares and copies the stored bytes of a key, whatever the types of
 * the two columns.  We have only the local values.  Where those cannot tell
 * which rows InnoDB has changed, or to what, the child is copied again instead.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/timestamp.h"

#include "base/text.h"
#include "cascade/key.h"
#include "common/attempt.h"
#include "schema/charsets.h"

#define UNLIKE_TYPES                                                           \
	"a foreign key has cascaded between columns of unlike types"

#define NO_PARENT_INDEX "the parent of a foreign key has no index for it"

/* What convert_key() works on. */
typedef struct Conversion
{
	const Link *link;
	const Change *change;
	const int *columns;
	KeyValue *key;
} Conversion;

int
link_place(const Link *link, int column)
{

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		if (link->key->columns[i] == column)
			return i;
	}
	return -1;
}

bool
cell_changes(const Change *change, int column)
{
	return change->after != NULL &&
		   change->after[column].state != CELL_ABSENT &&
		   !same_cell(&change->before[column], &change->after[column]);
}

static bool
is_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

static bool
is_character_string(const TableColumn *column)
{
	return column_is_string(column) && !is_binary_string(column);
}

/* Whether InnoDB's stored bytes mean the same in both columns. */
static bool
stored_alike(const TableColumn *a, const TableColumn *b)
{
	if (a->type != b->type || a->is_unsigned != b->is_unsigned ||
		a->scale != b->scale || a->nlabels != b->nlabels ||
		!same_string(a->charset, b->charset))
		return false;
	for (int i = 0; i < a->nlabels; i++)
	{
		if (!label_equal(a->labels[i], b->labels[i]))
			return false;
	}
	return a->length == b->length || a->type == COLUMN_VARCHAR ||
		   is_character_string(a) || column_is_integer(a);
}

/* CHAR and VARCHAR, which differ in padding that their collation ignores. */
static bool
differ_in_padding(const TableColumn *a, const TableColumn *b)
{
	return a->type != b->type && is_character_string(a) &&
		   is_character_string(b) && a->collation != NULL &&
		   strstr(a->collation, "_0900_") == NULL &&
		   strstr(a->collation, "nopad") == NULL;
}

/*
 * InnoDB acts on a foreign key through the parent's index.  MariaDB lets that
 * index be dropped, after which the key does nothing.
 */
static bool
parent_has_index(const ForeignKeyDef *key, const TableDef *parent)
{
	for (int k = 0; k < parent->nkeys; k++)
	{
		const KeyDef *index = &parent->keys[k];
		int i = 0;

		while (i < key->ncolumns && i < index->nparts &&
			   index->parts[i].column == referenced_column(key, i, parent))
			i++;

		/* An index ends with the primary key, though it does not say so. */
		if (i == key->ncolumns || (i > 0 && i == index->nparts))
			return true;
	}
	return false;
}

/*
 * Strings that the user keeps in another type, such as uuid, may fall together:
 * '1' and '01' are one integer.  They have not, if the parent has them all as
 * its key in that type too.
 */
static bool
finds_only_own_children(const Link *link, int i, const TableDef *parent_def,
						int column)
{
	SyncTable *parent = tables_find(link->table->set, link->key->parent);
	Oid type = link_column(link, i)->local->type.oid;
	const Binding *binding;

	if (!is_character_string(&parent_def->columns[column]) || is_text(type))
		return true;
	if ((type != UUIDOID && type != INT4OID && type != INT8OID) ||
		parent == NULL || parent->state.copy.state != COPY_DONE ||
		parent->options.filter != NULL)
		return false;
	binding = writer_open(link->writers, parent, parent_def)->binding;
	return binding->columns[column].in_key && !binding->layout->key_is_secret &&
		   list_length(binding->layout->key) == link->key->ncolumns &&
		   binding->columns[column].local->type.oid == type;
}

/* A child gets a CHAR with its padding, and a CHAR child drops any. */
static Datum
repad(const TableColumn *parent, Datum value)
{
	if (parent->type != COLUMN_CHAR)
		return DirectFunctionCall1(rtrim1, value);
	return DirectFunctionCall3(rpad, value, Int32GetDatum(parent->length),
							   CStringGetTextDatum(" "));
}

/* Converts the key as the child's columns were converted. */
static bool
convert_key(void *arg)
{
	const Conversion *c = arg;
	const StreamTable *parent = c->change->table;
	OwnerScope scope;

	become_owner(link_writer(c->link)->owner, &scope);
	for (int i = 0; i < c->link->key->ncolumns; i++)
	{
		ConvertContext context = {.source = c->link->table->set->source,
								  .time_zone =
									  c->link->table->convert.time_zone};
		PgType type = link_column(c->link, i)->local->type;
		KeyValue *value = &c->key[i];
		int at = c->columns[i];
		Converter *converter;
		bool isnull;

		/* A parent's string may be too long for any child to have it. */
		if (is_text(type.oid))
			type.typmod = -1;
		converter =
			converter_create(&context, &parent->def->columns[at], FORMAT_LOG,
							 &parent->map->columns[at], type, false);
		*value = (KeyValue){
			.type = type.oid,
			.old = convert(converter, &c->change->before[at], &isnull),
			.changed = cell_changes(c->change, at),
			.new.isnull = true};
		if (value->changed)
			value->new.value =
				convert(converter, &c->change->after[at], &value->new.isnull);
		value->doubtful = context.replaced > 0;
	}
	leave_owner(&scope);
	return true;
}

const char *
key_from_parent(const Link *link, LinkAction action, const Change *change,
				const int *columns, KeyValue *key)
{
	const TableDef *def = change->table->def;
	Conversion conversion = {link, change, columns, key};
	bool may_not_fit = false;

	if (!parent_has_index(link->key, def))
		return NO_PARENT_INDEX;

	for (int i = 0; i < link->key->ncolumns; i++)
		may_not_fit |= !same_type(link_column(link, i)->local->type,
								  mapped_type(&def->columns[columns[i]])) &&
					   (!is_text(link_column(link, i)->local->type.oid) ||
						is_binary_string(&def->columns[columns[i]]));
	if (may_not_fit ? attempt_work(convert_key, &conversion) != NULL
					: !convert_key(&conversion))
		return "the key of a parent row does not fit the child's local type";

	for (int i = 0; i < link->key->ncolumns; i++)
	{
		const TableColumn *parent = &def->columns[columns[i]];
		const TableColumn *child = &link->child->columns[link->key->columns[i]];

		if (key[i].doubtful)
			return "the key of a parent row has a value that PostgreSQL lacks";
		if (!finds_only_own_children(link, i, def, columns[i]))
			return "a foreign key has cascaded by a string of another local type";
		if (stored_alike(parent, child))
			continue;
		if (!differ_in_padding(parent, child) || !is_text(key[i].type))
			return UNLIKE_TYPES;
		if (action != LINK_UPDATE || key[i].new.isnull)
			continue;

		/* In other charsets the padding depends on the row format. */
		if (parent->type == COLUMN_CHAR && charset_width(parent->charset) > 1)
			return UNLIKE_TYPES;
		key[i].new.value = repad(parent, key[i].new.value);
	}
	return NULL;
}

static bool
is_replaced_date(const TableColumn *column, const KeyValue *value)
{
	if (column->type != COLUMN_DATE && column->type != COLUMN_DATETIME &&
		column->type != COLUMN_TIMESTAMP)
		return false;
	if (value->new.isnull)
		return true;
	if (value->type == DATEOID)
		return DATE_NOT_FINITE(DatumGetDateADT(value->new.value));
	return (value->type == TIMESTAMPOID || value->type == TIMESTAMPTZOID) &&
		   TIMESTAMP_NOT_FINITE(DatumGetTimestamp(value->new.value));
}

bool
key_from_child(const Link *link, LinkAction action, const KeyValue *key,
			   TupleTableSlot *child, const Link *next, KeyValue *result)
{
	bool changed = action == LINK_DELETE;

	for (int i = 0; i < next->key->ncolumns; i++)
	{
		int column = referenced_column(next->key, i, link->child);
		int place = link_place(link, column);
		KeyValue *value = &result[i];
		int at = 0;

		if (column < 0)
			return false;
		while (list_nth_int(link->returned, at) != column)
			at++;
		value->type = TupleDescAttr(child->tts_tupleDescriptor, at)->atttypid;
		value->new.value = slot_getattr(child, at + 1, &value->new.isnull);

		/* A NULL date may stand for a zero date, which does refer to rows. */
		value->doubtful =
			place < 0 && is_replaced_date(&link->child->columns[column], value);
		if (place < 0 && value->new.isnull && !value->doubtful)
			return false;
		value->old = place >= 0 ? key[place].old : value->new.value;
		value->changed =
			place >= 0 && (action == LINK_SET_NULL || key[place].changed);
		changed |= value->changed;
	}
	return changed;
}

const char *
key_check_onward(const Link *link, const Link *next, LinkAction action,
				 const KeyValue *key)
{
	if (!parent_has_index(next->key, link->child))
		return NO_PARENT_INDEX;
	for (int i = 0; i < next->key->ncolumns; i++)
	{
		int column = referenced_column(next->key, i, link->child);
		const TableColumn *parent = &link->child->columns[column];
		const TableColumn *child = &next->child->columns[next->key->columns[i]];
		PgType type = link_column(next, i)->local->type;

		if (key[i].doubtful)
			return "the key of a parent row has a value that PostgreSQL lacks";
		if (!stored_alike(parent, child) &&
			(action == LINK_UPDATE || !differ_in_padding(parent, child)))
			return UNLIKE_TYPES;

		/* A local value cannot be converted again without its source's. */
		if (!(is_text(key[i].type) && is_text(type.oid)) &&
			(key[i].type != type.oid ||
			 (link_place(link, column) < 0 &&
			  !finds_only_own_children(next, i, link->child, column))))
			return "a foreign key has cascaded from a column of another local type";
	}
	return NULL;
}

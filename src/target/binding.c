/*
 * binding.c
 *		Which column of a local table each source column goes to, and how.
 *
 * A layout says what a table's local columns should be; a binding matches that
 * with the columns that a local table really has.  The stream, the copy, the
 * merge, cascades, verify() and cutover() all go by it.  A source value reaches
 * a local type only through a converter, since an SQL cast may round, cut or
 * reinterpret it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "common/glue.h"
#include "target/binding.h"
#include "target/owner.h"

static AttrNumber
attribute_ignoring_case(Relation relation, const char *name)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	const char *wanted = to_utf8(name);
	AttrNumber found = InvalidAttrNumber;

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(descriptor, i);

		if (form->attisdropped ||
			!name_equal(to_utf8(NameStr(form->attname)), wanted))
			continue;
		if (found != InvalidAttrNumber)
			ereport(
				ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg(
					"several columns of table \"%s\" differ from \"%s\" only by letter case",
					RelationGetRelationName(relation), name),
				errhint("Choose one with column_names in table_options."));
		found = form->attnum;
	}
	return found;
}

Attribute *
attribute_find(Oid relid, const char *name)
{
	Relation relation = relation_open(relid, AccessShareLock);
	AttrNumber number = get_attnum(relid, name);
	Attribute *attribute = NULL;

	if (number <= 0)
		number = attribute_ignoring_case(relation, name);
	if (number > 0)
	{
		Form_pg_attribute form =
			TupleDescAttr(RelationGetDescr(relation), number - 1);

		attribute = palloc(sizeof(Attribute));
		*attribute =
			(Attribute){number,
						pstrdup(NameStr(form->attname)),
						quote_identifier(pstrdup(NameStr(form->attname))),
						{form->atttypid, form->atttypmod},
						form->attnotnull,
						form->attgenerated != '\0'};
	}
	relation_close(relation, NoLock);
	return attribute;
}

Attribute *
attribute_get(Oid relid, const char *name)
{
	Attribute *attribute = attribute_find(relid, name);

	if (attribute == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("target table \"%s\" has no column \"%s\"",
				   get_rel_name(relid), name),
			errhint(
				"Add the column, or leave it out with exclude_columns in table_options."));
	return attribute;
}

bool
has_extra_columns(Oid relid, const Bitmapset *written)
{
	Relation relation = relation_open(relid, AccessShareLock);
	bool found = false;

	for (int i = 0; i < RelationGetDescr(relation)->natts; i++)
	{
		Form_pg_attribute form = TupleDescAttr(RelationGetDescr(relation), i);

		found |= !form->attisdropped && !form->attgenerated &&
				 !bms_is_member(form->attnum, written);
	}
	relation_close(relation, NoLock);
	return found;
}

static Attribute *
future_attribute(const LocalColumn *column, int i)
{
	Attribute *attribute = palloc(sizeof(Attribute));

	*attribute = (Attribute){.number = (AttrNumber) (i + 1),
							 .name = column->name,
							 .quoted = quote_identifier(column->name),
							 .type = column->type,
							 .not_null = column->not_null};
	return attribute;
}

Binding *
binding_create(const Layout *layout, Oid relid)
{
	Binding *binding = palloc(sizeof(Binding));

	*binding = (Binding){
		.layout = layout,
		.def = layout->def,
		.columns = palloc0(layout->def->ncolumns * sizeof(BoundColumn)),
		.keyed = layout->key != NIL};
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		const LocalColumn *column = &layout->columns[i];
		BoundColumn *bound = &binding->columns[i];

		if (column->name == NULL)
			continue;
		bound->local = OidIsValid(relid) ? attribute_get(relid, column->name)
										 : future_attribute(column, i);
		bound->transform = column->transform;
		bound->is_recoded = column->is_recoded;
		if (bound->local->generated && column->in_key)
			ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
					errmsg("key column \"%s\" of the target is generated",
						   column->name),
					errhint("Use ALTER TABLE ... DROP EXPRESSION."));
		if (bound->local->generated)
			continue;
		if (bms_is_member(bound->local->number, binding->written))
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("two columns of %s would both go to \"%s\"",
					   table_name_label(layout->def->name), bound->local->name),
				errhint(
					"Give one another name with column_names, or leave it out with exclude_columns."));
		bound->number = bound->local->number;
		bound->in_key = column->in_key;
		bound->in_identity = column->in_key || !binding->keyed;
		binding->written = bms_add_member(binding->written, bound->number);
		if (bound->in_identity)
			binding->identity =
				bms_add_member(binding->identity, bound->number);
	}
	return binding;
}

Converter *
binding_converter(const Binding *binding, int i, ConvertContext *context,
				  CellFormat format, const TableMap *map)
{
	const BoundColumn *bound = &binding->columns[i];

	Assert((format == FORMAT_LOG) == (map != NULL));
	if (bound->number == 0 || bound->transform != NULL)
		return NULL;
	return converter_create(context, &binding->def->columns[i], format,
							map ? &map->columns[i] : NULL, bound->local->type,
							bound->in_key);
}

Converter **
binding_converters(const Binding *binding, ConvertContext *context,
				   CellFormat format, const TableMap *map)
{
	Converter **converters =
		palloc(binding->def->ncolumns * sizeof(Converter *));

	for (int i = 0; i < binding->def->ncolumns; i++)
		converters[i] = binding_converter(binding, i, context, format, map);
	return converters;
}

Layout *
binding_local_layout(const Binding *binding)
{
	Layout *layout =
		memcpy(palloc(sizeof(Layout)), binding->layout, sizeof(Layout));

	layout->columns = palloc0(layout->def->ncolumns * sizeof(LocalColumn));
	for (int i = 0; i < layout->def->ncolumns; i++)
	{
		if (binding->columns[i].number == 0)
			continue;
		layout->columns[i] = binding->layout->columns[i];
		layout->columns[i].name = binding->columns[i].local->name;
		layout->columns[i].type = binding->columns[i].local->type;
	}
	return layout;
}

char *
binding_names(const Binding *binding, const char *prefix, bool key_only)
{
	StringInfo names = makeStringInfo();

	for (int i = 0; i < binding->def->ncolumns; i++)
	{
		const BoundColumn *bound = &binding->columns[i];

		if (bound->number != 0 && (bound->in_key || !key_only))
			append_item(names, psprintf("%s%s", prefix, bound->local->quoted));
	}
	return names->data;
}

char *
digest_sql(const char *values)
{
	return psprintf("sha256(textsend(ROW(%s)::text))", values);
}

char *
row_digest_sql(const Binding *binding)
{
	return digest_sql(binding_names(binding, "t.", false));
}

char *
literal_sql(Oid owner, ConvertContext *context, const TableColumn *column,
			const Cell *cell, PgType type, bool in_key)
{
	OwnerScope scope;
	char *text;

	become_owner(owner, &scope);
	text = convert_to_text(
		converter_create(context, column, FORMAT_LITERAL, NULL, type, in_key),
		cell, type.oid);
	leave_owner(&scope);
	return text ? psprintf("%s::%s", quote_literal_cstr(text), type_sql(type))
				: NULL;
}

char *
convert_to_text(Converter *converter, const Cell *cell, Oid type)
{
	Oid output;
	bool varlena;
	bool isnull;
	Datum value = convert(converter, cell, &isnull);

	getTypeOutputInfo(type, &output, &varlena);
	return isnull ? NULL : OidOutputFunctionCall(output, value);
}

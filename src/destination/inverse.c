/*
 * inverse.c
 *		The expressions that undo a column's conversion or transform on its way to MySQL.
 *
 * Replication may have changed values on their way from MySQL: by converting them to another type,
 * by replacing zero dates, or by a user's transform.  To send a row back, each such change has to
 * be undone.  For a transform the user supplies the inverse, in the option reverse_transforms.  For
 * a conversion it comes from the table in shape/casts.c.
 *
 * After a cut-over the source is gone, so a published table keeps its own copy of the options that
 * say how its values were made.  The inverses are not stored.  They are derived from those options
 * and from the relation's current types, so a column that is added later gets an inverse too.  Like
 * all options, the expressions use MySQL's column names, so renaming a column in Postgres does not
 * break them.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "destination/inverse.h"
#include "shape/conversion.h"
#include "types/equality.h"

struct Inverter
{
	const PublishedRecord *published;
	Oid owner;
	Mapping row;		 /* the relation's attributes, as expressions see them */
	OptionMap own_names; /* from a column's Postgres name to its name in `row` */
	Evaluator *evaluator;
};

/*
 * The name by which expressions refer to an attribute: that of the MySQL column that it is sent to,
 * or else its own.  Returns "" if it is dropped, or if another attribute already goes by its name.
 */
static const char *
name_in_expressions(const PublishedRecord *published, TupleDesc descriptor,
					Form_pg_attribute attribute)
{
	const char *sent_to = published_column_name(published, attribute);

	if (attribute->attisdropped)
		return "";
	if (sent_to != NULL)
		return sent_to;
	for (int i = 0; i < descriptor->natts; i++)
	{
		const char *other = published_column_name(published, TupleDescAttr(descriptor, i));

		if (other != NULL && schema_names_equal(other, NameStr(attribute->attname)))
			return "";
	}
	return pstrdup(NameStr(attribute->attname));
}

/* As in relation/author.c, an expression never runs with more rights than its author has. */
static Oid
choose_role(const PublishedRecord *published, Oid owner)
{
	if (published->options.reverse_transforms.names == NIL)
		return owner;
	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(published->author)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the reverse transforms for MySQL table %s.%s have no role to run as",
					   published->database, published->name),
				errdetail("The role that wrote them is gone."),
				errhint("Unpublish the table, empty it in MySQL, and publish it again."));
	return has_privs_of_role(published->author, owner) ? owner : published->author;
}

Inverter *
inverter_create(const PublishedRecord *published, Relation relation)
{
	int count = RelationGetNumberOfAttributes(relation);
	Inverter *inverter = palloc0(sizeof(Inverter));
	SchemaTable *definition = palloc0(sizeof(SchemaTable));
	TableRecord *table = palloc0(sizeof(TableRecord));
	ValueCodec *codecs = palloc(count * sizeof(ValueCodec));

	table->database = published->database;
	table->name = published->name;
	table->options.date_order = published->options.date_order;
	definition->column_count = count;
	definition->columns = palloc0(count * sizeof(SchemaColumn));
	for (int i = 0; i < count; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		definition->columns[i].name =
			name_in_expressions(published, RelationGetDescr(relation), attribute);
		codecs[i] = (ValueCodec){.column = &definition->columns[i],
								 .type = attribute->attisdropped ? INT4OID : attribute->atttypid,
								 .typmod = attribute->atttypmod};
	}
	for (int i = 0; published->options.reverse_transforms.names != NIL && i < count; i++)
	{
		char *own = pstrdup(NameStr(TupleDescAttr(RelationGetDescr(relation), i)->attname));

		if (schema_find_column(definition, own) >= 0 || definition->columns[i].name[0] == '\0')
			continue;
		inverter->own_names.names = lappend(inverter->own_names.names, own);
		inverter->own_names.texts =
			lappend(inverter->own_names.texts, pstrdup(definition->columns[i].name));
	}
	inverter->published = published;
	inverter->owner = relation->rd_rel->relowner;
	inverter->row = (Mapping){table, definition, {count, codecs, -1}};
	return inverter;
}

/* A function in SQL or PL/pgSQL needs an active snapshot, and logical decoding sets none. */
static bool
push_missing_snapshot(void)
{
	if (ActiveSnapshotSet())
		return false;
	PushActiveSnapshot(HistoricSnapshotActive() ? GetCatalogSnapshot(RelationRelationId) :
												  GetTransactionSnapshot());
	return true;
}

static const Expression *
compile(Inverter *inverter, const char *text, const char *purpose)
{
	bool pushed = push_missing_snapshot();
	const Expression *expression;

	if (inverter->evaluator == NULL)
		inverter->evaluator = evaluator_create(
			&inverter->row, choose_role(inverter->published, inverter->owner), false);
	expression = expression_compile(inverter->evaluator, text, purpose, InvalidOid, -1);
	if (pushed)
		PopActiveSnapshot();
	return expression;
}

/*
 * Wraps the SQL expression `value`, of type `type`, so that it undoes the option zero_dates.
 * `instead` is what that option has put in place of MySQL's zero date: a date, or "null".  The
 * result has '-infinity' there, or '0000-00-00' if it is text, and either is written as the zero
 * date.
 */
static char *
restore_zero_dates_sql(const char *value, Oid type, const SchemaColumn *column, const char *instead)
{
	bool is_text = TypeCategory(type) == TYPCATEGORY_STRING;
	const char *zero = is_text ? "'0000-00-00'" : "'-infinity'";
	const char *compared = is_text ? "text" : "timestamp";
	ValueCodec mapped;

	if (pg_strcasecmp(instead, "null") == 0)
		return psprintf("coalesce(%s, %s)", value, zero);
	value_codec_init(&mapped, column, InvalidOid, 0);
	return psprintf("CASE WHEN (%s)::%s = %s::%s::%s THEN %s ELSE %s END", value, compared,
					quote_literal_cstr(instead), type_name_sql(mapped.type, mapped.typmod),
					compared, zero, value);
}

/*
 * Whether the option zero_dates has to be undone for a column.  It is never applied to key columns.
 * And if it turns zero dates into NULL, a NULL stays NULL in a MySQL column that allows it.
 */
static bool
restores_zero_dates(const PublishedRecord *published, int attribute, const SchemaColumn *column)
{
	const char *instead = published->options.zero_dates;

	return instead != NULL && column_is_date(column) &&
		   !list_member_int(published->key, attribute + 1) &&
		   (column->not_null || pg_strcasecmp(instead, "null") != 0);
}

static const char *
undo_conversion_sql(Inverter *inverter, int attribute, const SchemaColumn *column,
					const char *purpose)
{
	const TableOptions *options = &inverter->published->options;
	const char *operand = quote_identifier(inverter->row.definition->columns[attribute].name);
	const char *text = conversion_inverse_sql(operand, column,
											  inverter->row.codec.columns[attribute].type, options);

	if (!restores_zero_dates(inverter->published, attribute, column))
		return text;
	text = text ? text : operand;
	return restore_zero_dates_sql(text, compile(inverter, text, purpose)->type, column,
								  options->zero_dates);
}

Inverse *
inverse_create(Inverter *inverter, int attribute, const SchemaColumn *column)
{
	const char *users =
		option_map_find(inverter->published->options.reverse_transforms, column->name);
	const char *purpose =
		psprintf("the %s of \"%s\"", users ? "reverse transform" : "way back", column->name);
	const char *text = users ? expression_respell(users, inverter->own_names) :
							   undo_conversion_sql(inverter, attribute, column, purpose);
	Inverse *inverse;
	ListCell *cell;

	if (text == NULL)
		return NULL;
	inverse = palloc(sizeof(Inverse));
	*inverse = (Inverse){inverter, compile(inverter, text, purpose), .is_users = users != NULL};
	inverse->type = inverse->expression->type;
	foreach(cell, expression_names(text, purpose))
		inverse->inputs = bms_add_member(
			inverse->inputs, schema_find_column(inverter->row.definition, lfirst(cell)));
	return inverse;
}

Datum
inverse_evaluate(const Inverse *inverse, const Datum *values, const bool *nulls, bool *isnull)
{
	Row row = {unconstify(Datum *, values), unconstify(bool *, nulls)};
	bool pushed = push_missing_snapshot();
	Datum value =
		expression_evaluate(inverse->inverter->evaluator, inverse->expression, &row, isnull);

	if (pushed)
		PopActiveSnapshot();
	return value;
}

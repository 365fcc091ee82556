/*
 * outbound.c
 *		How the rows of one Postgres relation become those of one MySQL table.
 *
 * Texts that differ in Postgres may be equal in a MySQL collation.  So wherever a row is looked
 * for, text is compared twice: as MySQL does, which uses the index, and then byte for byte.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "destination/outbound.h"
#include "types/value.h"

/* The most bytes of a value that an error quotes. */
#define QUOTED_LENGTH 100

typedef struct Conversion
{
	const Outbound *outbound;
	const Datum *values;
	const bool *nulls;
} Conversion;

SchemaTable *
outbound_describe(Upstream *server, const char *database, const char *name)
{
	SchemaTable *definition = upstream_describe(server, database, name);

	if (definition == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("MySQL table %s.%s does not exist", database, name),
				errhint("Create it in MySQL, or publish to another with target => '...'."));
	if (strcmp(definition->engine, "innodb") != 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("MySQL table %s.%s is not an InnoDB table", database, name),
				errdetail("Its rows could not commit together with the position."),
				errhint("ALTER TABLE %s ENGINE = InnoDB;", quote_mysql_table(database, name)));
	return definition;
}

/* Whether a MySQL index is unique, and has exactly the columns of the published key. */
static bool
is_unique_key(const Outbound *outbound, const SchemaIndex *index)
{
	int covered = 0;

	if (index->kind != INDEX_PRIMARY && index->kind != INDEX_UNIQUE)
		return false;
	for (int i = 0; i < outbound->column_count; i++)
		for (int part = 0; outbound->columns[i].in_key && part < index->part_count; part++)
			covered += outbound->columns[i].column - outbound->definition->columns ==
					   index->parts[part].column;
	return covered == index->part_count && covered == outbound->key_count;
}

/* The MySQL column that a column of the published relation goes to, or NULL. */
static const SchemaColumn *
find_column(const PublishedRecord *published, const SchemaTable *definition,
			Form_pg_attribute attribute)
{
	const char *name = published_column_name(published, attribute);
	int found;

	if (name == NULL)
		return NULL;
	found = schema_find_column(definition, name);
	if (found < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("MySQL table %s.%s has no column \"%s\"", definition->database,
					   definition->name, name),
				errhint("Add the column in MySQL."));
	return column_is_computed(&definition->columns[found]) ? NULL : &definition->columns[found];
}

/*
 * The columns of the replica identity.  RelationGetIndexAttrBitmap() locks the indexes, so during
 * logical decoding we use the function that is meant for a historic snapshot.
 */
static Bitmapset *
identity_columns(Relation relation)
{
	if (HistoricSnapshotActive())
		return RelationGetIdentityKeyBitmap(relation);
	return RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_IDENTITY_KEY);
}

/*
 * Whether a column's Postgres type is of another kind than the default for its MySQL type, or needs
 * an inverse.  Postgres's value may then have lost something that MySQL's original has.
 */
static bool
is_converted(const OutboundColumn *column)
{
	ValueCodec mapped;

	value_codec_init(&mapped, column->column, InvalidOid, 0);
	return column->inverse != NULL || column->type == JSONBOID ||
		   (TypeCategory(column->type) != TypeCategory(mapped.type) && !type_is_enum(column->type));
}

/* Raises if an earlier column is sent to the same MySQL column, which can hold only one. */
static void
check_not_taken(const Outbound *outbound, Relation relation, const OutboundColumn *column)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	int other = outbound_find_column(outbound, column->column);

	if (other >= 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			errmsg(
				"columns \"%s\" and \"%s\" of table \"%s\" would both be sent to MySQL column \"%s\"",
				NameStr(TupleDescAttr(descriptor, outbound->columns[other].attribute)->attname),
				NameStr(TupleDescAttr(descriptor, column->attribute)->attname),
				RelationGetRelationName(relation), column->column->name),
			errdetail(
				"A column that is renamed in Postgres keeps its MySQL column, and MySQL's names ignore case."),
			errhint(
				"Give each a MySQL column of its own name.  If the table is published already, unpublish it, empty it in MySQL, and publish it again."));
}

static void
add_columns(Outbound *outbound, const PublishedRecord *published, Relation relation)
{
	Bitmapset *identity = identity_columns(relation);
	Inverter *inverter = inverter_create(published, relation);

	outbound->columns = palloc(sizeof(OutboundColumn) * RelationGetNumberOfAttributes(relation));
	outbound->logs_key = published->key != NIL;
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		OutboundColumn column = {.attribute = i};

		if (attribute->attisdropped)
			continue;
		column.column = find_column(published, outbound->definition, attribute);
		if (column.column == NULL)
			continue;
		check_not_taken(outbound, relation, &column);
		if (attribute->attgenerated != '\0' &&
			attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("virtual column \"%s\" cannot be sent", NameStr(attribute->attname)),
					errhint("Make it a stored column, or a generated one in MySQL."));
		column.name = quote_mysql_name(column.column->name);
		column.type = getBaseType(attribute->atttypid);
		column.inverse = inverse_create(inverter, i, column.column);
		column.inputs = column.inverse ? column.inverse->inputs : bms_make_singleton(i);
		column.codec = literal_codec_create(column.column, column.inverse ? column.inverse->type :
																			attribute->atttypid);
		column.in_key = list_member_int(published->key, attribute->attnum);
		outbound->key_count += column.in_key;
		if (column.in_key)
			outbound->key = bms_add_member(outbound->key, outbound->column_count);

		/*
		 * If the table was published with a copy, MySQL's values are those that we have written, so
		 * there is no original that could differ from them.
		 */
		if (!published->copy && is_converted(&column))
		{
			outbound->is_converted = true;
			outbound->key_is_converted |= column.in_key;
		}
		if (column.in_key && !bms_is_member(i + 1 - FirstLowInvalidHeapAttributeNumber, identity))
			outbound->logs_key = false;
		outbound->columns[outbound->column_count++] = column;
	}
}

int
outbound_find_column(const Outbound *outbound, const SchemaColumn *column)
{
	int number = outbound->column_count - 1;

	while (number >= 0 && outbound->columns[number].column != column)
		number--;
	return number;
}

/* Notes a MySQL column that we do not write, and raises if an INSERT could not leave it out. */
static void
note_own_column(Outbound *outbound, const SchemaColumn *column)
{
	const SchemaTable *definition = outbound->definition;

	if (outbound_find_column(outbound, column) >= 0 || column_is_computed(column))
		return;
	outbound->has_own_columns = true;
	if (column->not_null && column->default_kind == DEFAULT_NONE && !column->auto_increment)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" of MySQL table %s.%s would get no value", column->name,
					   definition->database, definition->name),
				errhint("Give it a default in MySQL, or add it in Postgres."));
}

Outbound *
outbound_create(const PublishedRecord *published, Relation relation, const SchemaTable *definition)
{
	Outbound *outbound = palloc0(sizeof(Outbound));

	outbound->published = published;
	outbound->descriptor = CreateTupleDescCopy(RelationGetDescr(relation));
	outbound->definition = definition;
	outbound->table = quote_mysql_table(definition->database, definition->name);
	add_columns(outbound, published, relation);
	if (outbound->column_count == 0 || outbound->key_count != list_length(published->key))
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg(outbound->column_count == 0 ?
						   "no column of table \"%s\" can be written to MySQL" :
						   "a column of the key of table \"%s\" cannot be written to MySQL",
					   RelationGetRelationName(relation)),
				errhint("Publish the table with another key."));
	for (int i = 0; i < definition->index_count; i++)
		outbound->key_is_unique |= is_unique_key(outbound, &definition->indexes[i]);
	for (int i = 0; i < definition->column_count; i++)
		note_own_column(outbound, &definition->columns[i]);
	return outbound;
}

static void
name_row(void *arg)
{
	const Conversion *conversion = arg;
	const Outbound *outbound = conversion->outbound;
	StringInfoData values;

	initStringInfo(&values);
	for (int i = 0; i < outbound->column_count; i++)
	{
		int attribute = outbound->columns[i].attribute;
		const char *text = "NULL";
		Oid output;
		bool is_varlena;

		if (outbound->key_count > 0 && !outbound->columns[i].in_key)
			continue;
		getTypeOutputInfo(TupleDescAttr(outbound->descriptor, attribute)->atttypid, &output,
						  &is_varlena);
		if (!conversion->nulls[attribute])
			text = OidOutputFunctionCall(output, conversion->values[attribute]);
		appendStringInfo(&values, ", %.*s", pg_mbcliplen(text, (int) strlen(text), QUOTED_LENGTH),
						 text);
	}
	errcontext("row %s=(%s) for MySQL table %s.%s",
			   outbound_names(outbound, outbound->key_count > 0), values.data + 2,
			   outbound->definition->database, outbound->definition->name);
}

static void
check_null(const OutboundColumn *column)
{
	/*
	 * We cannot leave this check to MySQL.  It would silently replace the NULL in an AUTO_INCREMENT
	 * or TIMESTAMP column, and a NULL in a key never matches another, so the row would be
	 * duplicated.
	 */
	if (column->column->not_null || column->in_key)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg(column->in_key ? "key column \"%s\" is null" :
										"MySQL column \"%s\" cannot hold NULL",
					   column->column->name));
}

/* Returns false for a NULL. */
static bool
append_literal(StringInfo out, const OutboundColumn *column, const Datum *values, const bool *nulls)
{
	bool isnull = nulls[column->attribute];
	Datum value = column->inverse ? inverse_evaluate(column->inverse, values, nulls, &isnull) :
									values[column->attribute];

	if (isnull)
		appendStringInfoString(out, "NULL");
	else
		literal_append(out, column->codec, value);
	return !isnull;
}

char *
outbound_convert_column(const OutboundColumn *column, const Datum *values, const bool *nulls)
{
	StringInfoData out;

	initStringInfo(&out);
	append_literal(&out, column, values, nulls);
	return out.data;
}

Literals
outbound_convert(const Outbound *outbound, const Datum *values, const bool *nulls,
				 const Bitmapset *wanted, const Bitmapset *unchanged)
{
	Conversion conversion = {outbound, values, nulls};
	ErrorContextCallback context = {error_context_stack, name_row, &conversion};
	Literals row = palloc(sizeof(char *) * outbound->column_count);
	int *starts = palloc(sizeof(int) * outbound->column_count);
	StringInfoData out;

	error_context_stack = &context;
	initStringInfo(&out);
	for (int i = 0; i < outbound->column_count; i++)
	{
		const OutboundColumn *column = &outbound->columns[i];

		starts[i] = out.len;
		if (wanted != NULL && !bms_is_member(i, wanted))
			appendStringInfoString(&out, "NULL");
		else if (!append_literal(&out, column, values, nulls) &&
				 (column->in_key || !bms_is_member(i, unchanged)))
			check_null(column);
		appendStringInfoChar(&out, '\0');
	}
	for (int i = 0; i < outbound->column_count; i++)
		row[i] = out.data + starts[i];
	error_context_stack = context.previous;
	return row;
}

Bitmapset *
outbound_columns_from(const Outbound *outbound, const Bitmapset *attributes)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < outbound->column_count; i++)
		if (bms_overlap(outbound->columns[i].inputs, attributes))
			columns = bms_add_member(columns, i);
	return columns;
}

char *
outbound_tuple(const Outbound *outbound, Literals row, bool key_only)
{
	size_t size = sizeof("()");
	char *tuple;
	char *next;

	for (int i = 0; i < outbound->column_count; i++)
		if (outbound->columns[i].in_key || !key_only)
			size += strlen(row[i]) + 1;
	next = tuple = palloc(size);
	for (int i = 0; i < outbound->column_count; i++)
		if (outbound->columns[i].in_key || !key_only)
			next = stpcpy(stpcpy(next, next == tuple ? "(" : ","), row[i]);
	stpcpy(next, ")");
	return tuple;
}

char *
outbound_names(const Outbound *outbound, bool key_only)
{
	Literals names = palloc(sizeof(char *) * outbound->column_count);

	for (int i = 0; i < outbound->column_count; i++)
		names[i] = outbound->columns[i].name;
	return outbound_tuple(outbound, names, key_only);
}

/* MySQL refuses to compare a column with a text that its character set cannot express. */
static const char *
in_own_charset(const SchemaColumn *column, const char *literal)
{
	if (strcmp(column->charset, "utf8mb4") == 0)
		return literal;
	return psprintf("CONVERT(%s USING %s) COLLATE %s", literal, quote_mysql_name(column->charset),
					quote_mysql_name(column->collation));
}

static void
append_comparison(StringInfo out, const OutboundColumn *column, const char *literal)
{
	const char *name = column->name;

	if (strcmp(literal, "NULL") == 0)
		appendStringInfo(out, "%s IS NULL", name);
	else if (column_is_text(column->column) && literal[0] == '\'')
		appendStringInfo(out, "%s=%s AND CAST(CONVERT(%s USING utf8mb4) AS BINARY)=_binary%s", name,
						 in_own_charset(column->column, literal), name, literal);
	else if (column->column->kind == COLUMN_JSON)
		appendStringInfo(out, "%s=CAST(%s AS JSON)", name, literal);
	else if (column->column->kind == COLUMN_JSON_TEXT)
		appendStringInfo(out, "(%s=%s /*M!100700 OR JSON_EQUALS(%s,%s) */)", name, literal, name,
						 literal);
	else if (column->column->kind == COLUMN_SET)
	{
		/* The members may be in any order. */
		appendStringInfo(out, "CHAR_LENGTH(%s)=CHAR_LENGTH(%s) AND %s+0=0", name, literal, name);
		for (int i = 0; i < column->column->label_count; i++)
			appendStringInfo(out, "|IF(FIND_IN_SET(BINARY %s,%s)," UINT64_FORMAT ",0)",
							 quote_mysql_string(column->column->labels[i].data), literal,
							 UINT64CONST(1) << i);
	}
	else if (column->column->kind == COLUMN_GEOMETRY || column->column->kind == COLUMN_VECTOR)
		appendStringInfo(out, "CAST(%s AS BINARY)=%s", name, literal);
	else if (column->column->kind == COLUMN_FLOAT)
		appendStringInfo(out, "%s=%.17e", value_key_expression(column->column),
						 (float) strtod(literal, NULL));
	else
		appendStringInfo(out, "%s=%s", name, literal);
}

char *
outbound_condition(const Outbound *outbound, Literals row)
{
	StringInfoData out;

	initStringInfo(&out);
	for (int i = 0; i < outbound->column_count; i++)
	{
		if (outbound->key_count > 0 && !outbound->columns[i].in_key)
			continue;
		appendStringInfoString(&out, out.len > 0 ? " AND " : "");
		append_comparison(&out, &outbound->columns[i], row[i]);
	}
	return out.data;
}

/*
 * Appends ",column=value" if the column has changed, or if `changed` is NULL.  The value comes from
 * `row`.  If `row` is NULL, it is VALUES(column), for the ON DUPLICATE KEY clause of an INSERT.
 */
static void
append_assignment(StringInfo out, const Outbound *outbound, int number, Literals row,
				  const Bitmapset *changed)
{
	const OutboundColumn *column = &outbound->columns[number];

	if (changed == NULL || bms_is_member(number, changed))
		appendStringInfo(out, row ? ",%s=%s" : ",%s=VALUES(%s)", column->name,
						 row ? row[number] : column->name);
	/* Assigning a column to itself keeps ON UPDATE CURRENT_TIMESTAMP from changing it. */
	else if (column->column->on_update_now)
		appendStringInfo(out, ",%1$s=%1$s", column->name);
}

char *
outbound_update_sql(const Outbound *outbound, Literals row, const Bitmapset *changed,
					const char *condition)
{
	StringInfoData assignments;

	initStringInfo(&assignments);
	for (int i = 0; i < outbound->column_count; i++)
		append_assignment(&assignments, outbound, i, row, changed);
	return psprintf("UPDATE %s SET %s WHERE %s LIMIT 1", outbound->table, assignments.data + 1,
					condition);
}

char *
outbound_upsert_clause(const Outbound *outbound, const Bitmapset *changed)
{
	StringInfoData same_key;
	StringInfoData others;
	const char *first = NULL;

	if (!outbound->key_is_unique)
		return "";
	initStringInfo(&same_key);
	initStringInfo(&others);
	for (int i = 0; i < outbound->column_count; i++)
	{
		const OutboundColumn *column = &outbound->columns[i];

		if (!column->in_key)
		{
			append_assignment(&others, outbound, i, NULL, changed);
			continue;
		}
		appendStringInfo(&same_key,
						 column_is_text(column->column) ?
							 " AND CAST(%s AS BINARY)<=>CAST(VALUES(%s) AS BINARY)" :
							 " AND %s<=>VALUES(%s)",
						 column->name, column->name);
		first = first ? first : column->name;
	}

	/*
	 * The first assignment is a guard that fails unless the existing row has exactly the new row's
	 * key.  MySQL has no function that raises an error, so we cause an overflow: ~0 is the largest
	 * unsigned integer, and 1 is added to it if the keys differ.
	 */
	return psprintf(" ON DUPLICATE KEY UPDATE %s=IF(~0+(NOT(TRUE%s)),%s,NULL)%s", first,
					same_key.data, first, others.data);
}

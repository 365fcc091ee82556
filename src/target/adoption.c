/*
 * adoption.c
 *		Fitting a MySQL table to a target that the user has made.
 *
 * Columns are paired by name.  If the target's type does not hold every value of MySQL's type, the
 * column is converted to the target's type.  Those types are stored among the table's options, as
 * "target_types", and from then on work like the entries of the option "types".  A table that needs
 * no conversion has no target_types, and stays plain.
 *
 * target_types is computed again whenever MySQL's definition or the options change.  But a target
 * that follows DDL is altered to fit instead, so its target_types never gains a column.
 *
 * The target belongs to an application, so no hint here suggests a change that would break that
 * application.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/oids.h"
#include "catalog/source.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/conversion.h"
#include "target/adoption.h"
#include "target/history.h"
#include "target/shard.h"
#include "types/compatibility.h"
#include "types/equality.h"

typedef struct Fitting
{
	TableRecord *table;
	const SchemaTable *definition;
	Shape *shape; /* as the user's own options make it */
	List *names;
	OptionMap types;
	List *mismatches;

	/* The column that is being fitted, and its counterpart. */
	int column;
	Form_pg_attribute attribute;
} Fitting;

static Mismatch *
make_mismatch(const TableRecord *table, const char *column, int code, const char *problem,
			  const char *fix)
{
	Mismatch *mismatch = palloc(sizeof(Mismatch));

	*mismatch = (Mismatch){table, column, code, problem, fix};
	return mismatch;
}

Mismatch *
mismatch_from_error(const TableRecord *table, const char *column, const ErrorData *error)
{
	char *problem = psprintf("%s.%s%s", error->message, error->detail ? "  " : "",
							 error->detail ? error->detail : "");

	problem[0] = (char) pg_ascii_toupper(problem[0]);
	return make_mismatch(table, column, error->sqlerrcode, problem, error->hint);
}

void
mismatches_refuse(List *mismatches)
{
	const Mismatch *first = mismatches ? linitial(mismatches) : NULL;
	bool one_table = true;
	List *fixes = NIL;
	StringInfoData problems;
	StringInfoData hint;
	ListCell *cell;

	if (first == NULL)
		return;
	initStringInfo(&problems);
	initStringInfo(&hint);
	foreach(cell, mismatches)
	{
		const Mismatch *mismatch = lfirst(cell);

		one_table &= mismatch->table == first->table;
		appendStringInfo(&problems, "\n%s%s%s: %s", mismatch->table->name,
						 mismatch->column ? "." : "", mismatch->column ? mismatch->column : "",
						 mismatch->problem);
		if (mismatch->fix == NULL || names_position(fixes, mismatch->fix) >= 0)
			continue;
		appendStringInfo(&hint, "%s%s", fixes ? "\n" : "", mismatch->fix);
		fixes = lappend(fixes, unconstify(char *, mismatch->fix));
	}
	ereport(ERROR, errcode(first->code),
			one_table ?
				errmsg("MySQL table %s does not fit its target", table_label(first->table)) :
				errmsg("some MySQL tables do not fit their targets"),
			errdetail("%s", problems.data + 1), fixes ? errhint("%s", hint.data) : 0);
}

Oid
adoption_find_target(const TableRecord *table)
{
	Oid schema = get_namespace_oid(names_schema(table), true);
	Oid relation = get_relname_relid(table->name, schema);
	SqlRows rows;
	SqlRow row;

	if (!OidIsValid(relation))
		relation = get_relname_relid(names_table(table), schema);
	if (OidIsValid(relation) || !OidIsValid(schema))
		return relation;

	/* MySQL may have folded a name that the application quotes. */
	rows = catalog_query("SELECT oid FROM pg_class WHERE relnamespace = $1"
						 " AND lower(relname::text) = lower($2) AND relkind IN ('r', 'p', 'f')",
						 param_oid(schema), param_text(table->name));
	row = sql_row(&rows, 0);
	return rows.count == 1 ? sql_next_oid(&row) : InvalidOid;
}

void
adoption_check_relation(const TableRecord *table, Oid relation)
{
	Oid owner = target_lock(table, relation, AccessShareLock);
	char kind = get_rel_relkind(relation);
	int user = table_find_by_target(relation);
	const char *schema = get_namespace_name(get_rel_namespace(relation));

	if (!has_privs_of_role(table->owner, owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, relation_name(relation));
	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		 kind != RELKIND_FOREIGN_TABLE) ||
		relation < FirstNormalObjectId || strcmp(schema, EXTENSION_NAME) == 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot be a target", target_qualified_name(relation)),
				errhint("Name an ordinary, partitioned or foreign table of your own."));
	if (table->id >= 0 && user == 0)
		user = history_writer(relation);
	if (user != 0 && user != table->id && !shard_has_siblings(table, relation) &&
		user != table_find_dropped(table->source_id, table->database, table->name))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s is already the target of MySQL table %s",
					   target_qualified_name(relation), table_label(table_load(user))),
				errhint("Call mysql_cdc.remove_table() on that one first."));
	target_check_relatives(relation);
}

static Form_pg_attribute
find_attribute(Oid relation, const char *name)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(relation, name);
	Form_pg_attribute attribute = tuple ? (Form_pg_attribute) GETSTRUCT(tuple) : NULL;

	return attribute != NULL && attribute->attnum > 0 ? attribute : NULL;
}

/* The attributes of a relation that have none of the names. */
static List *
other_attributes(Oid relation, List *names)
{
	Relation heap = table_open(relation, AccessShareLock);
	TupleDesc descriptor = CreateTupleDescCopyConstr(RelationGetDescr(heap));
	List *attributes = NIL;

	table_close(heap, NoLock);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

		if (!attribute->attisdropped && !names_include(names, NameStr(attribute->attname)))
			attributes = lappend(attributes, attribute);
	}
	return attributes;
}

static char *
pair_column(const TableRecord *table, Oid relation, const char *name, List *taken)
{
	return get_attnum(relation, name) > 0 ? pstrdup(name) :
											names_existing_column(table, relation, name, taken);
}

List *
adoption_pair_columns(const Shape *shape, Oid relation)
{
	const SchemaTable *definition = shape->target->definition;
	List *names = NIL;

	for (int i = 0; i < definition->column_count; i++)
		names = lappend(
			names, pair_column(shape->target->table, relation, definition->columns[i].name, names));
	return names;
}

/* An option with one entry, as it is written in a call. */
static char *
map_option_sql(const char *option, const char *name, const char *text)
{
	StringInfoData json;

	initStringInfo(&json);
	escape_json(&json, name);
	appendStringInfoString(&json, ": ");
	escape_json(&json, text);
	return psprintf("%s => %s", option, quote_literal_cstr(psprintf("{%s}", json.data)));
}

static char *
exclusion_sql(const TableRecord *table, const char *column)
{
	return psprintf("exclude_columns => ARRAY[%s]",
					quote_literal_cstr(psprintf("%s.%s", table->name, column)));
}

List *
adoption_check_own_columns(const TableRecord *table, List *names)
{
	List *mismatches = NIL;
	ListCell *cell;

	foreach(cell, other_attributes(table->target, names))
	{
		Form_pg_attribute attribute = lfirst(cell);
		const char *name = NameStr(attribute->attname);

		if (!attribute->attnotnull || attribute->atthasdef || attribute->attidentity)
			continue;
		mismatches = lappend(
			mismatches,
			make_mismatch(
				table, NULL, ERRCODE_INVALID_TABLE_DEFINITION,
				psprintf("Column \"%s\" of %s is NOT NULL, has no default, and gets no value.",
						 name, target_qualified_name(table->target)),
				psprintf("Pair it with one of MySQL's by \"rename\", or compute it with %s.",
						 map_option_sql("transforms", name, "..."))));
	}
	return mismatches;
}

static void
add_mismatch(Fitting *fitting, int code, const char *problem, const char *fix)
{
	fitting->mismatches =
		lappend(fitting->mismatches,
				make_mismatch(fitting->table, fitting->shape->recipes[fitting->column].label, code,
							  problem, fix));
}

static void
report_missing_column(Fitting *fitting)
{
	const TableRecord *table = fitting->table;
	const char *label = fitting->shape->recipes[fitting->column].label;
	const ValueCodec *codec = &fitting->shape->target->codec.columns[fitting->column];
	List *unpaired = other_attributes(table->target, fitting->names);
	const char *other = list_length(unpaired) == 1 ?
							NameStr(((Form_pg_attribute) linitial(unpaired))->attname) :
							"...";
	const char *fix = psprintf("Leave it out with %s.", exclusion_sql(table, label));

	if (unpaired != NIL)
		fix = psprintf("Pair it by %s, or leave it out with %s.",
					   map_option_sql("rename", label, other), exclusion_sql(table, label));
	if (fitting->column >= fitting->shape->data_count)
		fix = psprintf("System columns take one of type %s.", format_type_be(codec->type));
	else if (table->definition != NULL)
		fix = psprintf("%s  If the application has added it, run its migration on Postgres too, "
					   "and call mysql_cdc.resume().",
					   fix);
	add_mismatch(fitting, ERRCODE_UNDEFINED_COLUMN,
				 psprintf("Table %s has no column \"%s\".", target_qualified_name(table->target),
						  (char *) list_nth(fitting->names, fitting->column)),
				 fix);
}

static void
check_conversion(void *arg)
{
	const Fitting *fitting = arg;

	conversion_check_target_type(fitting->shape, fitting->column, fitting->attribute->atttypid,
								 fitting->attribute->atttypmod);
}

static void
note_type(OptionMap *types, const char *label, Form_pg_attribute attribute)
{
	types->names = lappend(types->names, pstrdup(label));
	types->texts = lappend(types->texts, type_name_sql(attribute->atttypid, attribute->atttypmod));
}

static void
fit_column(Fitting *fitting)
{
	const TableRecord *table = fitting->table;
	const Recipe *recipe = &fitting->shape->recipes[fitting->column];
	const ValueCodec *codec = &fitting->shape->target->codec.columns[fitting->column];
	Form_pg_attribute attribute = fitting->attribute;
	ErrorData *error;

	if (attribute == NULL)
		report_missing_column(fitting);
	else if (attribute->attgenerated)
		add_mismatch(
			fitting, ERRCODE_GENERATED_ALWAYS,
			psprintf("Column \"%s\" of %s is generated.", NameStr(attribute->attname),
					 target_qualified_name(table->target)),
			psprintf("Leave it to Postgres with %s.", exclusion_sql(table, recipe->label)));
	else if (fitting->column >= fitting->shape->data_count ||
			 (attribute->atttypid == codec->type && attribute->atttypmod == codec->typmod) ||
			 type_holds(attribute->atttypid, attribute->atttypmod, codec->type, codec->typmod))
		return;
	else if ((error = sql_attempt(check_conversion, fitting)) == NULL)
		note_type(&fitting->types, recipe->label, attribute);
	else if (error_is_transient(error))
		ReThrowError(error);
	else
		fitting->mismatches =
			lappend(fitting->mismatches, mismatch_from_error(table, recipe->label, error));
}

List *
adoption_fit(TableRecord *table, const SchemaTable *definition)
{
	Fitting fitting = {table, definition};

	table->options.target_types = (OptionMap){0};
	fitting.shape = shape_create(table, definition, 0);
	fitting.names = adoption_pair_columns(fitting.shape, table->target);
	for (; fitting.column < list_length(fitting.names); fitting.column++)
	{
		fitting.attribute = find_attribute(table->target, list_nth(fitting.names, fitting.column));
		fit_column(&fitting);
	}
	table->options = options_with_map(&table->options, "target_types", fitting.types);
	return list_concat(fitting.mismatches, adoption_check_own_columns(table, fitting.names));
}

static bool
entries_differ(OptionMap a, OptionMap b, const char *name)
{
	const char *one = option_map_find(a, name);
	const char *other = option_map_find(b, name);

	return strcmp(one ? one : "", other ? other : "") != 0;
}

/*
 * Returns target_types with the types that the columns have now.  A column that has since been
 * named in the option "types" is left out.
 */
static TableOptions
with_present_types(const TableRecord *table)
{
	const Shape *shape = shape_of_target(table);
	OptionMap types = {0};

	for (int i = 0; i < shape->data_count; i++)
	{
		const char *label = shape->recipes[i].label;
		Form_pg_attribute attribute =
			find_attribute(table->target, list_nth(table->target_columns, i));

		if (attribute != NULL && option_map_find(table->options.target_types, label) != NULL &&
			!entries_differ(table->options.types, table->target_options.types, label))
			note_type(&types, label, attribute);
	}
	return options_with_map(&table->options, "target_types", types);
}

void
adoption_refit(TableRecord *table, const SchemaTable *definition)
{
	if (table->naming != NAMING_ADOPTED || table->options.source_column != NULL ||
		!relation_lock_if_exists(table->target, AccessShareLock))
		return;
	if (!table->options.follow_ddl)
		mismatches_refuse(adoption_fit(table, definition));
	else if (table->options.target_types.names != NIL)
		table->options = with_present_types(table);
	table_save_options(table);
}

bool
adoption_is_outdated(const TableRecord *table)
{
	TableOptions present;

	if (table->options.target_types.names == NIL || table->definition == NULL ||
		get_rel_name(table->target) == NULL)
		return false;
	present = with_present_types(table);
	return !options_shape_alike(&present, &table->options);
}

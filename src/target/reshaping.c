/*
 * reshaping.c
 *		What a change of definition means for each column of a target.
 *
 * A Reshaping pairs the target's columns before the change with those after it.  The functions here
 * only answer questions about that, such as whether a column keeps its values.  reshape.c runs the
 * DDL.
 *
 * A column whose values only MySQL knows is "pending".  It has a name that starts with
 * _cdc_pending, so that no reader takes its content for MySQL's values.  It gets its real name when
 * the rows have been mended, by a Reshaping that changes nothing else.  Such a Reshaping is said to
 * "settle" the target.
 *
 * A target that keeps the past loses no value through DDL.  A dropped column stays, and a changed
 * column gets a type that also holds its old values; see past.c.  Only values that have become
 * hidden are erased.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "relation/comparison.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/reshaping.h"
#include "target/retype.h"
#include "types/compatibility.h"
#include "types/equality.h"
#include "types/narrowing.h"

/*
 * A column that must become NOT NULL again gets the longer name.  Nothing else records that, and
 * the NOT NULL may have been the user's.
 */
#define PENDING_NAME "_cdc_pending"
#define PENDING_NOT_NULL_NAME PENDING_NAME "_not_null"

bool
reshaping_keeps_type(const Reshaping *reshaping, int column)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];

	return codec->type == old->type && codec->typmod == old->typmod;
}

bool
reshaping_keeps_values(const Reshaping *reshaping, int column)
{
	int old_place = reshaping->old_places[column];

	if (old_place >= 0 && (reshaping->new_shape->mirrored[column] < 0 ||
						   reshaping->old_shape->mirrored[old_place] < 0))
		return reshaping_keeps_type(reshaping, column);
	return old_place >= 0 &&
		   type_change_keeps_values(&reshaping->old->definition->columns[old_place],
									&reshaping->new->definition->columns[column]);
}

Form_pg_attribute
reshaping_describe_column(const Reshaping *reshaping, const char *name)
{
	Oid relation = reshaping->table->target;
	HeapTuple tuple = SearchSysCacheCopyAttName(relation, name);

	if (tuple == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target %s has no column \"%s\"", target_qualified_name(relation), name));
	return (Form_pg_attribute) GETSTRUCT(tuple);
}

static const Comparison *
old_comparison(const Reshaping *reshaping, int column)
{
	const TableRecord *before = reshaping->old->table;

	return comparison_wanted(before, &before->target_options,
							 &reshaping->old->definition->columns[reshaping->old_places[column]]);
}

static const Comparison *
new_comparison(const Reshaping *reshaping, int column)
{
	return comparison_wanted(reshaping->table, &reshaping->table->options,
							 &reshaping->new->definition->columns[column]);
}

bool
reshaping_was_caseless(const Reshaping *reshaping, int column)
{
	return old_comparison(reshaping, column) != NULL;
}

bool
reshaping_is_narrowed(const Reshaping *reshaping, int column)
{
	const ColumnFills *fills = reshaping->source_fills;
	int source =
		column < reshaping->new_shape->data_count ? reshaping->new_shape->mirrored[column] : -1;

	return fills != NULL && fills->narrowed != NULL && source >= 0 && fills->narrowed[source];
}

const char *
reshaping_narrowing_of(const Reshaping *reshaping, int column, const char *value)
{
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	const ValueCodec *new = &reshaping->new->codec.columns[column];

	return narrowing_sql(old, new, reshaping->source_fills->utc_offset, value).result;
}

/* Whether a column has kept a wider type for its past values, which the new type may not hold. */
static bool
past_may_not_fit(const Reshaping *reshaping, int column)
{
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	Form_pg_attribute attribute;
	int32 typmod;
	Oid type;

	if (!reshaping->keeps_past || reshaping_keeps_type(reshaping, column))
		return false;
	attribute = reshaping_describe_column(reshaping, reshaping_old_name(reshaping, column));
	typmod = attribute->atttypmod;
	type = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
	return (type != old->type || typmod != old->typmod) &&
		   !type_holds(type, typmod, new->type, new->typmod) &&
		   !type_holds(new->type, new->typmod, type, typmod);
}

bool
reshaping_holds_old_values(const Reshaping *reshaping, int column)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];
	const ValueCodec *old;

	if (reshaping->old_places[column] < 0)
		return false;
	if (reshaping_is_narrowed(reshaping, column))
		return true;
	if (past_may_not_fit(reshaping, column))
		return false;
	old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	return reshaping_keeps_values(reshaping, column) || reshaping_keeps_type(reshaping, column) ||
		   type_holds(new->type, new->typmod, old->type, old->typmod);
}

bool
reshaping_type_can_stay(const Reshaping *reshaping, int column, Form_pg_attribute attribute)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	const ValueCodec *old = &reshaping->old->codec.columns[reshaping->old_places[column]];
	Oid type = attribute->atttypid;
	int32 typmod = attribute->atttypmod;
	bool users_choice = type != old->type || typmod != old->typmod;

	if (type == codec->type && typmod == codec->typmod)
		return true;

	/* citext has no length, so it needs no change unless the values do. */
	if (reshaping_was_caseless(reshaping, column) && type_is_citext(type))
		return new_comparison(reshaping, column) != NULL &&
			   reshaping_keeps_values(reshaping, column);
	if ((!reshaping->ours || reshaping->keeps_past || users_choice) &&
		type_holds(type, typmod, codec->type, codec->typmod))
		return true;
	if (reshaping->keeps_past && users_choice && type == TEXTOID)
		return true;
	if (users_choice)
		retype_check_no_domain(attribute, codec->type, codec->typmod);
	return false;
}

Oid
reshaping_choose_past_type(const Reshaping *reshaping, int column, Form_pg_attribute attribute)
{
	const ValueCodec *codec = &reshaping->new->codec.columns[column];

	if (!OidIsValid(reshaping->past_types[column]))
		reshaping->past_types[column] = retype_for_past(attribute, codec->type, codec->typmod);
	return reshaping->past_types[column];
}

Oid
reshaping_type_for_past(const Reshaping *reshaping, int column)
{
	const TableRecord *table = reshaping->table;
	const ValueCodec *codec = &reshaping->new->codec.columns[column];
	Oid owner = target_lock(table, table->target, AccessShareLock);
	Form_pg_attribute attribute =
		reshaping_describe_column(reshaping, reshaping_old_name(reshaping, column));
	RoleScope scope;
	Oid type;

	if (reshaping_type_can_stay(reshaping, column, attribute))
		return getBaseType(attribute->atttypid);
	if (!table->options.follow_ddl || table->options.source_column != NULL ||
		reshaping_holds_old_values(reshaping, column))
		return codec->type;
	role_scope_enter(&scope, owner);
	type = reshaping_choose_past_type(reshaping, column, attribute);
	role_scope_leave(&scope);
	return type;
}

const char *
column_pending_prefix(const char *name)
{
	if (strncmp(name, PENDING_NOT_NULL_NAME, strlen(PENDING_NOT_NULL_NAME)) == 0)
		return PENDING_NOT_NULL_NAME;
	return strncmp(name, PENDING_NAME, strlen(PENDING_NAME)) == 0 ? PENDING_NAME : "";
}

const char *
reshaping_narrowed_sql(const Reshaping *reshaping, int column, const char *value)
{
	if (!reshaping_is_narrowed(reshaping, column) || reshaping_keeps_type(reshaping, column) ||
		reshaping_type_can_stay(
			reshaping, column,
			reshaping_describe_column(reshaping, reshaping_old_name(reshaping, column))))
		return NULL;
	return reshaping_narrowing_of(reshaping, column, value);
}

const char *
reshaping_cast_past_sql(const Reshaping *reshaping, int column)
{
	Form_pg_attribute attribute =
		reshaping_describe_column(reshaping, reshaping_old_name(reshaping, column));

	if (reshaping_keeps_type(reshaping, column) ||
		reshaping_type_can_stay(reshaping, column, attribute))
		return NULL;
	return psprintf(
		"%s::%s", quote_identifier(NameStr(attribute->attname)),
		format_type_with_typemod(reshaping_choose_past_type(reshaping, column, attribute), -1));
}

bool
column_is_pending(const char *name)
{
	return column_pending_prefix(name)[0] != '\0';
}

static bool
awaits_not_null(const char *name)
{
	return strcmp(column_pending_prefix(name), PENDING_NOT_NULL_NAME) == 0;
}

bool
reshaping_is_settling(const Reshaping *reshaping)
{
	return reshaping->source_fills == NULL;
}

bool
reshaping_replaces_rows(const Reshaping *reshaping)
{
	return !reshaping_is_settling(reshaping) && reshaping->source_fills->replaces_rows;
}

static bool
is_guessed(const Reshaping *reshaping, int column)
{
	const Recipe *recipe = &reshaping->new_shape->recipes[column];
	const bool *guessed = reshaping->source_fills->guessed;

	for (int i = 0; guessed != NULL && i < reshaping->definition->column_count; i++)
		if (guessed[i] && (recipe->computed ? recipe->inputs[i] : recipe->source_column == i))
			return true;
	return !row_has(reshaping->fills, column);
}

bool
reshaping_lacks_values(const Reshaping *reshaping, int column)
{
	if (reshaping_is_settling(reshaping) || reshaping_replaces_rows(reshaping) ||
		column >= reshaping->new_shape->data_count)
		return false;
	if (reshaping->old_places[column] < 0)
		return is_guessed(reshaping, column);
	return column_is_pending(reshaping_old_name(reshaping, column)) ||
		   (!reshaping->keeps_past && !reshaping_holds_old_values(reshaping, column) &&
			!reshaping_type_can_stay(
				reshaping, column,
				reshaping_describe_column(reshaping, reshaping_old_name(reshaping, column))));
}

bool
reshaping_changes_kind(const Reshaping *reshaping, int column)
{
	return reshaping_is_narrowed(reshaping, column) &&
		   TypeCategory(reshaping->old->codec.columns[reshaping->old_places[column]].type) !=
			   TypeCategory(reshaping->new->codec.columns[column].type);
}

bool
column_is_in_primary_key(Oid relation, const char *name)
{
	Oid constraint;

	return bms_is_member(get_attnum(relation, name) - FirstLowInvalidHeapAttributeNumber,
						 get_primary_key_attnos(relation, true, &constraint));
}

bool
reshaping_empties_users_key(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;

	if (reshaping->ours || !table->options.follow_ddl || table->options.source_column != NULL)
		return false;
	for (int i = 0; i < reshaping->new_shape->data_count; i++)
		if (reshaping->old_places[i] >= 0 && reshaping_lacks_values(reshaping, i) &&
			!reshaping_holds_old_values(reshaping, i) &&
			column_is_in_primary_key(table->target, reshaping_old_name(reshaping, i)))
			return true;
	return false;
}

bool
reshaping_keeps_id(const Reshaping *reshaping, int column)
{
	const ValueCodec *new = &reshaping->new->codec.columns[column];

	if (reshaping_keeps_values(reshaping, column))
		return true;
	return reshaping_holds_old_values(reshaping, column) &&
		   TypeCategory(reshaping->old->codec.columns[reshaping->old_places[column]].type) ==
			   TypeCategory(new->type) &&
		   (reshaping_is_narrowed(reshaping, column) ||
			column_is_in_primary_key(reshaping->table->target,
									 reshaping_old_name(reshaping, column)));
}

bool
reshaping_becomes_hidden(const Reshaping *reshaping, int column)
{
	const Recipe *recipe = &reshaping->old_shape->recipes[column];
	const TableOptions *options = &reshaping->table->options;

	if (options->edition == reshaping->table->target_options.edition ||
		column >= reshaping->old_shape->data_count)
		return false;
	return rules_retire_values(options, recipe->label, recipe->transform,
							   recipe->source_column < 0);
}

bool
reshaping_becomes_nullable(const Reshaping *reshaping, int column)
{
	return reshaping->old->definition->columns[reshaping->old_places[column]].not_null &&
		   !reshaping->new->definition->columns[column].not_null;
}

const char *
reshaping_pending_name(const Reshaping *reshaping, int column)
{
	const char *old;

	if (!reshaping_lacks_values(reshaping, column))
		return "";
	if (reshaping->old_places[column] < 0 || reshaping_becomes_nullable(reshaping, column))
		return PENDING_NAME;
	old = reshaping_old_name(reshaping, column);
	return awaits_not_null(old) || reshaping_describe_column(reshaping, old)->attnotnull ?
			   PENDING_NOT_NULL_NAME :
			   PENDING_NAME;
}

char *
reshaping_fill_sql(const Reshaping *reshaping, int column)
{
	const Row *fills = reshaping->fills;

	if (!row_has(fills, column) || fills->nulls[column])
		return NULL;
	return quote_literal_cstr(mapping_value_text(reshaping->new, column, fills->values[column]));
}

bool
reshaping_not_null_is_due(const Reshaping *reshaping, int column)
{
	if (reshaping_replaces_rows(reshaping) && bms_is_member(column, reshaping->loosened))
		return true;
	if (reshaping_is_settling(reshaping) && awaits_not_null(reshaping_old_name(reshaping, column)))
		return true;
	if (!reshaping->new->definition->columns[column].not_null)
		return false;
	if (!reshaping_is_settling(reshaping))
		return reshaping->ours && !reshaping->table->life.is_copy;
	return reshaping->ours || column_is_pending(reshaping_old_name(reshaping, column));
}

/*
 * Returns the number of the target's old column that a new column continues.  `sources` is as for
 * target_alter().
 */
static int
find_old_place(const Reshaping *reshaping, const int *sources, int column)
{
	const Shape *old = reshaping->old_shape;
	const Recipe *recipe = &reshaping->new_shape->recipes[column];

	for (int i = 0; i < reshaping->old->codec.column_count; i++)
	{
		const Recipe *candidate = &old->recipes[i];

		if (recipe->source_column >= 0 ?
				candidate->source_column >= 0 &&
					candidate->source_column == sources[recipe->source_column] :
				candidate->source_column < 0 && schema_names_equal(candidate->label, recipe->label))
			return reshaping->keeps_past && reshaping_becomes_hidden(reshaping, i) ? -1 : i;
	}
	return -1;
}

static Row *
shape_fills(Shape *shape, const int *sources, const ColumnFills *fills)
{
	const RowCodec *codec = &shape->source->codec;
	Row *row = row_create_empty(codec->column_count);

	for (int i = 0; i < codec->column_count; i++)
	{
		AlteredValue altered = {0};

		if (sources[i] >= 0 || !shape->used[i])
			continue;
		row->absent[i] = false;
		row->nulls[i] = fills->constants[i].data == NULL;
		if (fills->constants[i].data != NULL)
			row->values[i] = value_from_constant(&codec->columns[i], fills->constants[i], &altered);
	}
	return shape_columns(shape, row, NULL);
}

Reshaping
reshaping_begin(TableRecord *table, SchemaTable *definition, const int *sources,
				const ColumnFills *fills)
{
	TableRecord *before = memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord));
	Reshaping reshaping = {
		.table = table,
		.definition = definition,
		.sources = sources,
		.source_fills = fills,
		.old_shape = shape_of_target(before),
		.new_shape = shape_create(table, definition, 0),
		.ours = table->naming != NAMING_ADOPTED && table->options.follow_ddl,
	};

	reshaping.old = reshaping.old_shape->stored;
	reshaping.new = reshaping.new_shape->stored;
	reshaping.keeps_past =
		mode_keeps_past(table->options.mode) && table->options.mode == reshaping.old_shape->mode;
	reshaping.old_places = palloc(reshaping.new->codec.column_count * sizeof(int));
	for (int i = 0; i < reshaping.new->codec.column_count; i++)
		reshaping.old_places[i] = find_old_place(&reshaping, sources, i);
	reshaping.past_types = palloc0(reshaping.new->codec.column_count * sizeof(Oid));
	reshaping.fills = shape_fills(reshaping.new_shape, sources, fills);
	initStringInfo(&reshaping.actions);
	return reshaping;
}

bool
reshaping_continues(const Reshaping *reshaping, int old_column)
{
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		if (reshaping->old_places[i] == old_column)
			return true;
	return false;
}

bool
reshaping_keeps_key(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old_shape->target->key;
	const RowKey *new = &reshaping->new_shape->target->key;

	for (int i = 0; !new->keyless &&i < new->count; i++)
		if (reshaping->old_places[new->columns[i]] < 0 ||
			!old->includes[reshaping->old_places[new->columns[i]]])
			return false;
	return old->keyless == new->keyless && (new->keyless || old->count == new->count);
}

const char *
reshaping_old_name(const Reshaping *reshaping, int column)
{
	return list_nth(reshaping->old->column_names, reshaping->old_places[column]);
}

bool
reshaping_changes_types_or_key(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old->key;
	const RowKey *key = &reshaping->new->key;
	bool changed = old->keyless != key->keyless || (!key->keyless && old->count != key->count);

	for (int i = 0; !changed && !key->keyless && i < key->count; i++)
		changed = reshaping->old_places[key->columns[i]] != old->columns[i];
	for (int i = 0; !changed && i < reshaping->new->codec.column_count; i++)
		changed = reshaping->old_places[i] >= 0 &&
				  (!reshaping_keeps_type(reshaping, i) ||
				   old_comparison(reshaping, i) != new_comparison(reshaping, i));
	return changed;
}

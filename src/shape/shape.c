/*
 * shape.c
 *		Deriving a target's columns, key and indexes from a definition and the options.
 *
 * The result is a definition like any other, so that creating, altering and writing a shaped target
 * is no different from doing so to a plain one.
 *
 * For a plain table, the target's definition is MySQL's own.  Otherwise make_shaped() derives it in
 * steps, each of which uses the results of those before: the list of columns, with a recipe for
 * each; their types; the key; the indexes; and the NOT NULL constraints.
 *
 * A column has two numbers, one in MySQL's definition and one in the target.  Derivation.places
 * leads from the first to the second, and Recipe.source_column leads back.
 *
 * shape_create() compiles the user's expressions, which gives the types of the computed columns.
 * shape_of_target() describes a target that exists already, so it compiles nothing, and reads those
 * types from the target.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "relation/author.h"
#include "relation/comparison.h"
#include "report/hint.h"
#include "shape/conversion.h"
#include "shape/expression.h"
#include "shape/rules.h"
#include "shape/shape.h"
#include "shape/charsets.h"

static const struct
{
	const char *name;
	Oid type;
} system_columns[SYSTEM_COLUMN_COUNT] = {
	[SYSTEM_OPERATION] = {"_cdc_operation", TEXTOID},
	[SYSTEM_TIMESTAMP] = {"_cdc_timestamp", TIMESTAMPTZOID},
	[SYSTEM_FILE] = {"_cdc_file", TEXTOID},
	[SYSTEM_POSITION] = {"_cdc_position", INT8OID},
	[SYSTEM_GTID] = {"_cdc_gtid", TEXTOID},
	[SYSTEM_ORDER] = {ORDER_COLUMN, INT8OID},
	[SYSTEM_DELETED] = {DELETED_COLUMN, BOOLOID},
};

typedef struct Derivation
{
	Shape *shape;
	const TableRecord *table;
	const TableOptions *options;
	const SchemaTable *source;
	SchemaTable *derived;
	int *places; /* for each source column, its number in the target, or -1 */
} Derivation;

static bool *
no_columns(const Derivation *derivation)
{
	return palloc0(derivation->source->column_count * sizeof(bool));
}

static void
add_columns(const Derivation *derivation, bool *columns, const bool *more)
{
	for (int i = 0; i < derivation->source->column_count; i++)
		columns[i] |= more[i];
}

/*
 * Marks the source columns that an expression reads.  Returns NULL if the table lacks any of them.
 */
static bool *
inputs_of(const Derivation *derivation, const char *text, const char *purpose)
{
	bool *inputs = no_columns(derivation);
	ListCell *cell;

	foreach(cell, expression_names(text, purpose))
	{
		int column = schema_find_column(derivation->source, lfirst(cell));

		if (column < 0)
			return NULL;
		inputs[column] = true;
	}
	return inputs;
}

static int
add_column(Derivation *derivation, Recipe recipe, SchemaColumn column, const char *renamed)
{
	SchemaTable *derived = derivation->derived;
	int number = derived->column_count;

	column.name = renamed ? renamed : recipe.label;
	if (schema_find_column(derived, column.name) >= 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("the target of MySQL table %s would have two columns named \"%s\"",
					   table_label(derivation->table), column.name),
				errhint("Give one of them another name with the option \"rename\"."));
	derived->columns[derived->column_count++] = column;
	derivation->shape->recipes[number] = recipe;
	derivation->shape->mirrored[number] = recipe.computed ? -1 : recipe.source_column;
	return number;
}

/*
 * Zero dates in a key are not replaced, since a key can neither become NULL nor equal another key.
 */
static bool
replaces_zero_dates(const Derivation *derivation, int column)
{
	const SchemaColumn *source = &derivation->source->columns[column];
	const RowKey *key = &derivation->shape->source->key;

	return derivation->options->zero_dates != NULL && column_is_date(source) &&
		   (key->keyless || !key->includes[column]) &&
		   names_position(derivation->options->key, source->name) < 0;
}

static bool
may_make_nulls(const Derivation *derivation, const Recipe *recipe)
{
	return recipe->transform != NULL ||
		   (replaces_zero_dates(derivation, recipe->source_column) &&
			pg_strcasecmp(derivation->options->zero_dates, "null") == 0);
}

/* The name of the type that a column is converted to, or NULL. */
static const char *
type_for(const Derivation *derivation, const Recipe *recipe)
{
	const TableOptions *options = derivation->options;
	const char *type = option_map_find(options->target_types, recipe->label);

	if (type != NULL)
		return type;
	return recipe->source_column >= 0 ?
			   rules_type_of(options, &derivation->source->columns[recipe->source_column]) :
			   option_map_find(options->types, recipe->label);
}

static void
add_source_column(Derivation *derivation, int source_column)
{
	const TableOptions *options = derivation->options;
	const SchemaColumn *column = &derivation->source->columns[source_column];
	Recipe recipe = {column->name, source_column,
					 option_map_find(options->transforms, column->name)};

	recipe.faithful = recipe.transform == NULL && !replaces_zero_dates(derivation, source_column);
	recipe.computed = !recipe.faithful || type_for(derivation, &recipe) != NULL ||
					  charsets_of(options, column) != NULL;
	if (recipe.transform != NULL)
		recipe.inputs =
			inputs_of(derivation, recipe.transform, rules_transform_label(column->name));
	else if (recipe.computed)
	{
		recipe.inputs = no_columns(derivation);
		recipe.inputs[source_column] = true;
	}
	derivation->places[source_column] =
		add_column(derivation, recipe, *column, option_map_find(options->rename, column->name));
}

/*
 * Skips a transform whose inputs the table lacks.  It is meant for other tables of the pattern, or
 * its input has been dropped.
 */
static void
add_new_column(Derivation *derivation, const char *name, const char *transform)
{
	Recipe recipe = {name, -1, transform, true};

	recipe.inputs = inputs_of(derivation, transform, rules_transform_label(name));
	if (recipe.inputs != NULL && schema_find_column(derivation->source, name) < 0 &&
		!rules_omit_new_column(derivation->options, name))
		add_column(derivation, recipe, (SchemaColumn){0},
				   option_map_find(derivation->options->rename, name));
}

static void
list_columns(Derivation *derivation)
{
	const TableOptions *options = derivation->options;
	ListCell *name;
	ListCell *text;

	if (options->source_column != NULL)
		add_column(derivation,
				   (Recipe){options->source_column, -1, quote_literal_cstr(options->shard), true,
							.inputs = no_columns(derivation)},
				   (SchemaColumn){0}, NULL);
	for (int i = 0; i < derivation->source->column_count; i++)
	{
		derivation->places[i] = -1;
		if (!rules_omit_column(options, derivation->source->columns[i].name))
			add_source_column(derivation, i);
	}
	forboth(name, options->transforms.names, text, options->transforms.texts)
		add_new_column(derivation, lfirst(name), lfirst(text));
	derivation->shape->data_count = derivation->derived->column_count;
	if (derivation->shape->data_count == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("the options leave MySQL table %s no column", table_label(derivation->table)));

	for (int i = 0; options->system_columns && i < SYSTEM_COLUMN_COUNT; i++)
		add_column(derivation, (Recipe){system_columns[i].name, -1},
				   (SchemaColumn){.kind = COLUMN_BIGINT}, NULL);
}

static void
compile_conversion(Derivation *derivation, Recipe *recipe, const char *text, const char *type_name)
{
	RoleScope scope;
	Oid type;
	int32 typmod;

	role_scope_enter(&scope, derivation->table->owner);
	parseTypeString(type_name, &type, &typmod, 0);
	role_scope_leave(&scope);
	conversion_compile(derivation->shape, recipe, text, type, typmod);
}

static void
compile_recipe(Derivation *derivation, Recipe *recipe)
{
	const TableOptions *options = derivation->options;
	int source_column = recipe->source_column;
	const char *type = type_for(derivation, recipe);
	const char *text = recipe->transform;
	const char *purpose = rules_transform_label(recipe->label);
	ValueCodec own = {.typmod = -1};

	if (text == NULL)
	{
		own = derivation->shape->source->codec.columns[source_column];
		if (own.type == BYTEAOID && charsets_of(options, own.column) != NULL)
			own.type = TEXTOID;
		text = quote_identifier(recipe->label);
		purpose = psprintf("%s, for \"%s\"", column_is_date(own.column) ? "zero_dates" : "charsets",
						   recipe->label);
		if (replaces_zero_dates(derivation, source_column))
			text = conversion_of_zero_dates_sql(text, own.type, options->zero_dates);
	}
	recipe->expression =
		expression_compile(derivation->shape->evaluator, text, purpose, own.type, own.typmod);

	/*
	 * Without a transform, the expression reads only its own column, whose values are not hidden.
	 */
	recipe->expression->secret &= recipe->transform != NULL;
	recipe->loses_zero_dates = recipe->transform == NULL &&
							   replaces_zero_dates(derivation, source_column) &&
							   !(own.column->not_null && may_make_nulls(derivation, recipe));
	if (type != NULL)
		compile_conversion(derivation, recipe, text, type);
}

/* We assume that a computed value is about as long as the longest of its inputs. */
static bool
fits_in_btree(const Derivation *derivation, const Recipe *recipe, Oid type)
{
	for (int i = 0; get_typlen(type) < 0 && i < derivation->source->column_count; i++)
		if (recipe->inputs != NULL && recipe->inputs[i] &&
			value_max_size(&derivation->source->columns[i]) > MAX_BTREE_KEY_SIZE)
			return false;
	return OidIsValid(GetDefaultOpClass(type, BTREE_AM_OID));
}

/*
 * Defines a column that a transform or a conversion computes.  It has no MySQL type, and its
 * Postgres type is in `codec`.  Its SchemaColumn still needs a kind, from which other code tells
 * whether a B-tree can hold it, so we give it BIGINT if one can and JSON if not.
 */
static void
define_computed(Derivation *derivation, int number, ValueCodec *codec)
{
	Recipe *recipe = &derivation->shape->recipes[number];
	SchemaColumn *column = &derivation->derived->columns[number];
	const TableRecord *table = derivation->table;
	Oid collation;

	if (derivation->shape->evaluator != NULL)
	{
		compile_recipe(derivation, recipe);
		author_check_type(table, recipe->label, recipe->expression->type);
		codec->type = recipe->expression->type;
		codec->typmod = recipe->expression->typmod;
	}
	else
	{
		AttrNumber attribute = get_attnum(table->target, list_nth(table->target_columns, number));

		*codec = (ValueCodec){.type = TEXTOID, .typmod = -1};
		if (attribute > 0)
			get_atttypetypmodcoll(table->target, attribute, &codec->type, &codec->typmod,
								  &collation);
	}
	*column = (SchemaColumn){
		.name = column->name,
		.kind = fits_in_btree(derivation, recipe, codec->type) ? COLUMN_BIGINT : COLUMN_JSON,
		.not_null = column->not_null && !may_make_nulls(derivation, recipe),
		.comment = column->comment,
	};
}

static RowCodec
define_columns(Derivation *derivation)
{
	Shape *shape = derivation->shape;
	SchemaTable *derived = derivation->derived;
	RowCodec codec = {derived->column_count, palloc0(derived->column_count * sizeof(ValueCodec)),
					  -1};

	for (int i = 0; i < derived->column_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];

		if (i >= shape->data_count)
			codec.columns[i] =
				(ValueCodec){.type = system_columns[i - shape->data_count].type, .typmod = -1};
		else if (recipe->computed)
			define_computed(derivation, i, &codec.columns[i]);
		else
		{
			codec.columns[i] = shape->source->codec.columns[recipe->source_column];
			shape->used[recipe->source_column] = true;
			continue;
		}
		codec.columns[i].column = &derived->columns[i];
		if (recipe->inputs != NULL)
			add_columns(derivation, shape->used, recipe->inputs);
	}
	return codec;
}

/*
 * Whether the key has a column that ignores case.  Its index then compares bytes, and is of no use
 * for the user's queries.
 */
static bool
key_is_caseless(const Derivation *derivation)
{
	const Mapping *target = derivation->shape->target;

	for (int i = 0; i < target->key.count; i++)
		if (comparison_wanted(derivation->table, derivation->options,
							  &target->definition->columns[target->key.columns[i]]) != NULL)
			return true;
	return false;
}

/*
 * The index of a key that ignores case has its first column twice (see target/indexes.c), so it may
 * be too long for a B-tree where a primary key would fit.
 */
static void
hash_long_caseless_key(const Derivation *derivation)
{
	Mapping *target = derivation->shape->target;
	RowKey *key = &target->key;
	int64 size = 0;

	if (!key_is_caseless(derivation))
		return;
	for (int i = 0; i <= key->count; i++)
		size += value_max_size(&target->definition->columns[key->columns[i % key->count]]);
	key->hashed |= size > MAX_BTREE_KEY_SIZE || key->count == INDEX_MAX_KEYS;
}

/* Keeps the indexes all of whose columns the target has.  The key's index is derived separately. */
static void
derive_indexes(Derivation *derivation)
{
	const SchemaTable *source = derivation->source;
	SchemaTable *derived = derivation->derived;

	for (int i = 0; derivation->options->mode != MODE_HISTORY && i < source->index_count; i++)
	{
		SchemaIndex index = source->indexes[i];
		bool whole = &source->indexes[i] != schema_row_key(source) ||
					 derivation->options->key != NIL || derivation->shape->target->key.hashed ||
					 key_is_caseless(derivation);

		index.parts = palloc(index.part_count * sizeof(IndexPart));
		for (int j = 0; j < index.part_count; j++)
		{
			IndexPart *part = &index.parts[j];

			*part = source->indexes[i].parts[j];
			part->column = part->column >= 0 ? derivation->places[part->column] : -1;
			whole &= part->column >= 0;
		}
		if (index.kind == INDEX_PRIMARY || index.kind == INDEX_UNIQUE)
			index.kind = INDEX_PLAIN;
		if (whole)
			derived->indexes[derived->index_count++] = index;
	}
}

/* Whether an index can serve as the key of the target. */
static bool
is_whole_key(const Derivation *derivation, const SchemaIndex *index)
{
	bool whole = index->kind == INDEX_PRIMARY || index->kind == INDEX_UNIQUE;

	for (int i = 0; whole && i < index->part_count; i++)
	{
		int column = index->parts[i].column;

		whole = column >= 0 && derivation->places[column] >= 0 &&
				derivation->source->columns[column].not_null;
	}
	return whole;
}

/*
 * Returns the MySQL key that identifies the target's rows, or NULL.  The user's own target may lack
 * the columns of MySQL's primary key.  Its rows are then identified by another unique key, or by
 * all of their columns.
 */
static const SchemaIndex *
inherited_key(const Derivation *derivation)
{
	const SchemaTable *source = derivation->source;
	const SchemaIndex *key = schema_row_key(source);

	if (key == NULL || is_whole_key(derivation, key) || derivation->table->naming != NAMING_ADOPTED)
		return key;
	for (int i = 0; i < source->index_count; i++)
		if (is_whole_key(derivation, &source->indexes[i]))
			return &source->indexes[i];
	return NULL;
}

static List *
key_names(const Derivation *derivation)
{
	const SchemaIndex *own = derivation->options->key == NIL ? inherited_key(derivation) : NULL;
	List *labels = derivation->options->key;
	List *names = NIL;
	ListCell *cell;

	for (int i = 0; own != NULL && i < own->part_count; i++)
		labels = lappend(labels, pstrdup(derivation->source->columns[own->parts[i].column].name));
	foreach(cell, labels)
	{
		const char *renamed = option_map_find(derivation->options->rename, lfirst(cell));
		const char *name = renamed ? renamed : lfirst(cell);
		int column = schema_find_column(derivation->derived, name);

		if (column < 0 || column >= derivation->shape->data_count)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("the target of MySQL table %s would lack key column \"%s\"",
						   table_label(derivation->table), (char *) lfirst(cell)),
					errhint_nearest_column(
						lfirst(cell), derivation->source,
						"Keep the column, mask it with a transform, or name another \"key\"."));
		names = lappend(names, pstrdup(name));
	}
	if (names != NIL && derivation->options->source_column != NULL)
		names = lcons(pstrdup(derivation->options->source_column), names);
	return names;
}

/* Whether rows that MySQL tells apart are sure to have different keys. */
static bool
key_is_faithful(const Derivation *derivation, const RowKey *key)
{
	const RowKey *own = &derivation->shape->source->key;

	for (int i = 0; !own->keyless && i < own->count; i++)
	{
		int place = derivation->places[own->columns[i]];

		if (place < 0 || !key->includes[place] || !derivation->shape->recipes[place].faithful)
			return false;
	}
	return !own->keyless;
}

/* The target's columns for an index, or NULL unless they tell any two of MySQL's rows apart. */
static bool *
faithful_places(const Derivation *derivation, const SchemaIndex *index)
{
	bool *places;

	if (index == NULL || !is_whole_key(derivation, index))
		return NULL;
	places = palloc0(derivation->derived->column_count * sizeof(bool));
	for (int i = 0; i < index->part_count; i++)
	{
		int place = derivation->places[index->parts[i].column];

		if (!derivation->shape->recipes[place].faithful)
			return NULL;
		places[place] = true;
	}
	return places;
}

/* MySQL's row key comes first, since every row image has it. */
static bool *
identifying_columns(const Derivation *derivation)
{
	const SchemaTable *source = derivation->source;
	bool *places = faithful_places(derivation, schema_row_key(source));

	for (int i = 0; places == NULL && i < source->index_count; i++)
		places = faithful_places(derivation, &source->indexes[i]);
	return places;
}

static RowKey
derive_key(Derivation *derivation)
{
	Shape *shape = derivation->shape;
	TableOptions named = {.key = key_names(derivation)};
	RowKey key;

	if (named.key != NIL)
	{
		key = row_key_choose(derivation->derived, &named);
		key.declared = !key_is_faithful(derivation, &key);
	}
	else
	{
		bool *data = palloc0(derivation->derived->column_count * sizeof(bool));

		memset(data, true, shape->data_count);
		key = row_key_of_columns(derivation->derived, data);
	}
	if (key.keyless && shape->mode == MODE_SOFT_DELETE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("MySQL table %s has no key, which mode \"soft_delete\" needs",
					   table_label(derivation->table)),
				errhint("Name a \"key\", or use mode \"history\"."));

	for (int i = 0; i < key.count; i++)
	{
		const Recipe *recipe = &shape->recipes[key.columns[i]];

		if (recipe->inputs != NULL)
			add_columns(derivation, shape->key_inputs, recipe->inputs);
		else
			shape->key_inputs[recipe->source_column] = true;
	}
	return key;
}

/* Rows of the past or of other shards need not fit what MySQL demands today. */
static void
derive_constraints(Derivation *derivation)
{
	const Shape *shape = derivation->shape;
	const RowKey *key = &shape->stored->key;
	bool shared = derivation->options->source_column != NULL;

	for (int i = 0; i < derivation->derived->column_count; i++)
	{
		SchemaColumn *column = &derivation->derived->columns[i];

		column->not_null = (column->not_null && !mode_keeps_past(shape->mode) && !shared) ||
						   (key->includes[i] && !key->keyless);
		if (shared)
			column->default_kind = DEFAULT_NONE;
	}
}

/* A history table is keyed by its order, and indexed to find the versions of a row. */
static Mapping *
history_mapping(Derivation *derivation)
{
	const Shape *shape = derivation->shape;
	const RowKey *key = &shape->target->key;
	Mapping *mapping = memcpy(palloc(sizeof(Mapping)), shape->target, sizeof(Mapping));
	IndexPart *parts = palloc0((key->count + 1) * sizeof(IndexPart));

	mapping->key =
		row_key_choose(derivation->derived, &(TableOptions){.key = list_make1(ORDER_COLUMN)});
	mapping->key.declared = false;
	for (int i = 0; i < key->count; i++)
		parts[i].column = key->columns[i];
	parts[key->count].column = shape->data_count + SYSTEM_ORDER;
	if (!key->keyless)
		derivation->derived->indexes[derivation->derived->index_count++] = (SchemaIndex){
			.name = "versions", .kind = INDEX_PLAIN, .part_count = key->count + 1, .parts = parts};
	return mapping;
}

/*
 * Whether the target can be asked for a row that the filter rejects.  Computing such a row's key
 * may fail, and a key that the user named may be that of another row.
 */
static bool
can_fetch_rejected(const Shape *shape)
{
	const RowKey *key = &shape->target->key;

	if (!shape_can_fetch(shape))
		return false;

	/* A shard's key begins with a constant. */
	for (int i = shape->source->table->options.source_column != NULL; i < key->count; i++)
		if (shape->recipes[key->columns[i]].computed)
			return false;
	return !shape_key_is_named(shape) || shape->identifying != NULL;
}

static void
compile_filter(Derivation *derivation)
{
	Shape *shape = derivation->shape;
	const char *text = derivation->options->row_filter;

	shape->filter = expression_compile(shape->evaluator, text, "row_filter", BOOLOID, -1);
	if (shape->filter->wavers)
		shape->rejection = can_fetch_rejected(shape) ? REJECTION_IS_CHECKED : REJECTION_IS_UNSURE;
	shape->filter_inputs = inputs_of(derivation, text, "row_filter");
	add_columns(derivation, shape->used, shape->filter_inputs);
}

static void
make_plain(Shape *shape)
{
	const SchemaTable *definition = shape->source->definition;

	shape->target = shape->stored = shape->source;
	shape->data_count = definition->column_count;
	memset(shape->used, true, definition->column_count);
	for (int i = 0; i < definition->column_count; i++)
	{
		shape->mirrored[i] = i;
		shape->recipes[i] = (Recipe){definition->columns[i].name, i, .faithful = true};
	}
}

static void
make_shaped(Derivation *derivation, int most_columns)
{
	Shape *shape = derivation->shape;
	const SchemaTable *source = derivation->source;
	SchemaTable *derived = memcpy(palloc(sizeof(SchemaTable)), source, sizeof(SchemaTable));

	derived->column_count = derived->index_count = derived->foreign_key_count = 0;
	derived->columns = palloc(most_columns * sizeof(SchemaColumn));
	derived->indexes = palloc((source->index_count + 1) * sizeof(SchemaIndex));
	derivation->derived = derived;
	derivation->places = palloc(source->column_count * sizeof(int));
	list_columns(derivation);

	shape->target = memcpy(palloc(sizeof(Mapping)), shape->source, sizeof(Mapping));
	shape->source->relation = InvalidOid;
	shape->source->column_names = NIL;
	shape->target->definition = derived;
	shape->target->keeps_past = mode_keeps_past(shape->mode);
	shape->target->codec = define_columns(derivation);
	shape->target->key = derive_key(derivation);
	shape->identifying = identifying_columns(derivation);
	hash_long_caseless_key(derivation);
	derive_indexes(derivation);
	shape->stored = shape->mode == MODE_HISTORY ? history_mapping(derivation) : shape->target;
	derive_constraints(derivation);
	if (shape->filtered && shape->evaluator != NULL)
		compile_filter(derivation);
}

static Shape *
derive(const TableRecord *table, const TableOptions *options, const SchemaTable *definition,
	   int server_version, bool compiles)
{
	Shape *shape = palloc0(sizeof(Shape));
	Derivation derivation = {shape, table, options, definition};
	int most_columns =
		definition->column_count + list_length(options->transforms.names) + SYSTEM_COLUMN_COUNT + 1;

	shape->mode = options->mode;
	shape->plain = options_are_plain(options);
	shape->filtered = options->row_filter != NULL;
	shape->source = mapping_create_keyed(
		table, definition, row_key_choose(definition, shape->plain ? options : &(TableOptions){0}),
		server_version);
	shape->mirrored = palloc(most_columns * sizeof(int));
	shape->recipes = palloc(most_columns * sizeof(Recipe));
	shape->used = no_columns(&derivation);
	shape->filter_inputs = no_columns(&derivation);
	shape->key_inputs = no_columns(&derivation);

	if (compiles && !shape->plain)
		shape->evaluator =
			evaluator_create(shape->source, author_role(table), rules_hide_something(options));
	if (shape->plain)
	{
		make_plain(shape);
		hash_long_caseless_key(&derivation);
	}
	else
		make_shaped(&derivation, most_columns);
	return shape;
}

Shape *
shape_create(const TableRecord *table, const SchemaTable *definition, int server_version)
{
	return derive(table, &table->options, definition, server_version, true);
}

Shape *
shape_of_target(const TableRecord *table)
{
	return derive(table, &table->target_options, table->definition, 0, false);
}

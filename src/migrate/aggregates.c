/*
 * aggregates.c
 *		Translates aggregates and window functions.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "migrate/query.h"

typedef struct Aggregate
{
	Translation *translation;
	const Syntax *call;
	Operand *arguments;
	bool is_distinct;
	const char *over; /* " OVER (...)", or empty */
} Aggregate;

static const char *
translate_keys(Translation *translation, const Syntax *clause)
{
	List *keys = NIL;

	for (int i = 0; i < clause->count; i++)
		keys = lappend(
			keys, pstrdup(translate_key(translation,
										translate_tree(translation, clause->items[i]->items[0]))));
	return join_texts(keys, ", ");
}

const char *
translate_window(Translation *translation, const Syntax *window)
{
	const Syntax *base = syntax_clause(window, "base");
	const Syntax *partition = syntax_clause(window, "partition");
	const Syntax *order = syntax_clause(window, "order");
	const Syntax *frame = syntax_clause(window, "frame");
	List *parts = NIL;

	if (base != NULL)
		parts = lappend(parts, pstrdup(quote_identifier(base->items[0]->text)));
	if (partition != NULL)
		parts = lappend(parts, psprintf("PARTITION BY %s", translate_keys(translation, partition)));
	if (order != NULL)
		parts = lappend(parts, psprintf("ORDER BY %s", translate_order(translation, order)));
	for (int i = 0; frame != NULL && i < frame->count; i++)
		parts = lappend(parts, pstrdup(frame->items[i]->text));
	return join_texts(parts, " ");
}

static const char *
apply(const Aggregate *aggregate, const char *function, const char *argument)
{
	return psprintf("%s(%s%s)%s", function, aggregate->is_distinct ? "DISTINCT " : "", argument,
					aggregate->over);
}

static Operand
translate_count(const Aggregate *aggregate)
{
	const Operand *arguments = aggregate->arguments;
	List *keys = NIL;
	const char *list;

	if (!aggregate->is_distinct)
		return operand_of_integer(
			apply(aggregate, "count", arguments[0].literal ? "*" : arguments[0].sql));
	for (int i = 0; i < aggregate->call->count; i++)
		keys = lappend(keys, pstrdup(translate_key(aggregate->translation, arguments[i])));
	list = join_texts(keys, ", ");
	if (aggregate->call->count == 1)
		return operand_of_integer(apply(aggregate, "count", list));
	return operand_of_integer(
		psprintf("count(DISTINCT (%1$s)) FILTER (WHERE num_nulls(%1$s) = 0)", list));
}

static Operand
translate_sum(const Aggregate *aggregate)
{
	Operand number = operand_as_number(aggregate->arguments[0]);
	bool needs_cast = number.sort == SORT_FLOAT;

	number =
		operand_like(number, apply(aggregate, "sum",
								   needs_cast ? operand_widened(number, SORT_FLOAT) : number.sql));
	number.is_integer = false;
	return number;
}

static Operand
translate_average(const Aggregate *aggregate)
{
	return operand_calculate(
		&aggregate->translation->dialect, translate_sum(aggregate), "/",
		operand_of_integer(apply(aggregate, "count", aggregate->arguments[0].sql)));
}

/* In MIN() and MAX(), unlike in ORDER BY, MySQL compares an ENUM's labels as texts. */
static Operand
translate_extreme(const Aggregate *aggregate)
{
	Dialect *dialect = &aggregate->translation->dialect;
	const char *function = syntax_is_call(aggregate->call, "max") ? "max" : "min";
	Operand value = aggregate->arguments[0];

	if (value.sort == SORT_TEXT)
	{
		value = operand_like(value, psprintf("(%s COLLATE \"C\")",
											 apply(aggregate, function, text_key(dialect, value))));
		value.vagueness |= VAGUE_SPELLING;
		return value;
	}
	if (value.sort == SORT_TRUTH)
		value = operand_as_number(value);
	if (operand_sort_key(dialect, value) == NULL)
		return UNFIT;
	return operand_like(value, apply(aggregate, function, value.sql));
}

/* Translates the ORDER BY of a GROUP_CONCAT, in which a number stands for that argument. */
static const char *
translate_part_order(const Aggregate *aggregate, const Syntax *order)
{
	Syntax resolved = *order;

	resolved.items = palloc(order->count * sizeof(Syntax *));
	for (int i = 0; i < order->count; i++)
	{
		const Syntax *key = order->items[i]->items[0];
		int place =
			key->kind == SYNTAX_NUMBER ? operand_literal_count(operand_of_number(key->text)) : 0;

		resolved.items[i] = memcpy(palloc(sizeof(Syntax)), order->items[i], sizeof(Syntax));
		if (place >= 1 && place <= aggregate->call->count)
			resolved.items[i]->items = &aggregate->call->items[place - 1];
	}
	return psprintf(" ORDER BY %s", translate_order(aggregate->translation, &resolved));
}

/*
 * string_agg(DISTINCT ...) can be sorted only by the value itself.  So for DISTINCT we gather the
 * values into an array in the wanted order, and keep the first occurrence of each.
 */
static Operand
translate_group_concat(const Aggregate *aggregate)
{
	Translation *translation = aggregate->translation;
	const Syntax *order = syntax_clause(aggregate->call, "order");
	const Syntax *separator = syntax_clause(aggregate->call, "separator");
	const char *order_sql = order ? translate_part_order(aggregate, order) : "";
	const char *between = separator ? translate_tree(translation, separator->items[0]).sql : "','";
	Operand part =
		operand_call(&translation->dialect, "concat", aggregate->arguments, aggregate->call->count);
	Operand result = part;

	if (part.sort == SORT_UNFIT || (aggregate->is_distinct && aggregate->call->count > 1))
		return UNFIT;
	result.vagueness = (order ? 0 : VAGUE_ORDER) | (aggregate->is_distinct ? VAGUE_SPELLING : 0);
	result.sql = psprintf("string_agg(%s, %s%s)%s", part.sql, between, order_sql, aggregate->over);
	if (aggregate->is_distinct)
		result.sql = psprintf(
			"(SELECT string_agg(part, %1$s ORDER BY place) FROM (SELECT DISTINCT ON (%2$s) part, place"
			" FROM unnest(array_agg(%3$s::text%4$s)) WITH ORDINALITY AS parts (part, place)"
			" ORDER BY %2$s, place) AS parts)",
			between, text_key(&translation->dialect, operand_like(part, "part")), part.sql,
			order_sql);
	return result;
}

static Operand
translate_rank(const Aggregate *aggregate)
{
	const char *name = aggregate->call->text;
	const char *sql =
		apply(aggregate, name, aggregate->call->count ? aggregate->arguments[0].sql : "");

	if (strcmp(name, "percent_rank") == 0 || strcmp(name, "cume_dist") == 0)
		return (Operand){SORT_FLOAT, sql};
	return operand_of_integer(sql);
}

/*
 * For functions such as LAG(), which give another row's value.  Their further arguments are a
 * distance, and a value for when there is no such row.
 */
static Operand
translate_other_row(const Aggregate *aggregate)
{
	const Dialect *dialect = &aggregate->translation->dialect;
	const Operand *arguments = aggregate->arguments;
	int count = aggregate->call->count;
	Operand type =
		operand_common_type(dialect, arguments[0], count > 2 ? arguments[2] : NULL_OPERAND);
	List *values = NIL;

	if (type.sort == SORT_UNFIT || (count > 1 && operand_literal_count(arguments[1]) < 0))
		return UNFIT;
	for (int i = 0; i < count; i++)
		values = lappend(
			values,
			pstrdup(i == 1 ? arguments[i].sql :
							 operand_typed_sql(operand_convert(dialect, arguments[i], type))));
	type.carried = 0;
	return operand_like(
		type, psprintf(type.sort == SORT_TEXT ? "(%s COLLATE \"C\")" : "%s",
					   apply(aggregate, aggregate->call->text, join_texts(values, ", "))));
}

typedef struct AggregateKind
{
	const char *name;
	int least_arguments;
	int most_arguments;
	Operand (*translate)(const Aggregate *aggregate);
} AggregateKind;

static const AggregateKind kinds[] = {
	{"count", 1, PG_INT32_MAX, translate_count},
	{"sum", 1, 1, translate_sum},
	{"avg", 1, 1, translate_average},
	{"min", 1, 1, translate_extreme},
	{"max", 1, 1, translate_extreme},
	{"any_value", 1, 1, translate_extreme},
	{"group_concat", 1, PG_INT32_MAX, translate_group_concat},
	{"row_number", 0, 0, translate_rank},
	{"rank", 0, 0, translate_rank},
	{"dense_rank", 0, 0, translate_rank},
	{"percent_rank", 0, 0, translate_rank},
	{"cume_dist", 0, 0, translate_rank},
	{"ntile", 1, 1, translate_rank},
	{"lag", 1, 3, translate_other_row},
	{"lead", 1, 3, translate_other_row},
	{"first_value", 1, 1, translate_other_row},
	{"last_value", 1, 1, translate_other_row},
	{"nth_value", 2, 2, translate_other_row},
};

static const AggregateKind *
find_kind(const Syntax *call)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
		if (syntax_is_call(call, kinds[i].name) && call->count >= kinds[i].least_arguments &&
			call->count <= kinds[i].most_arguments)
			return &kinds[i];
	return NULL;
}

bool
is_aggregate(const Syntax *call)
{
	return find_kind(call) != NULL;
}

Operand
translate_aggregate(Translation *translation, const Syntax *call)
{
	Level *level = translation->level;
	const Level before = *level;
	const Syntax *over = syntax_clause(call, "over");
	Aggregate aggregate = {translation, call, palloc((call->count + 1) * sizeof(Operand)),
						   syntax_clause(call, "distinct") != NULL, ""};
	bool is_fit = true;
	Operand result = UNFIT;

	if (syntax_is_call(call, "any_value") && !level->sees_groups)
		return translate_tree(translation, call->items[0]);

	/* An aggregate reads the rows of a group, and a window function reads the groups. */
	level->has_aggregate |= over == NULL;
	level->sees_groups &= over != NULL;
	if (over != NULL)
	{
		const Syntax *window = over->items[0];
		bool is_named = window->clause_count == 1 && syntax_clause(window, "base") != NULL;

		aggregate.over =
			psprintf(is_named ? " OVER %s" : " OVER (%s)", translate_window(translation, window));
	}
	level->name_order = Min(level->name_order, COLUMNS_FIRST);
	for (int i = 0; i < call->count; i++)
	{
		aggregate.arguments[i] = translate_tree(translation, call->items[i]);
		is_fit &= aggregate.arguments[i].sort != SORT_UNFIT;
	}
	if (is_fit)
		result = find_kind(call)->translate(&aggregate);
	level->sees_groups = before.sees_groups;
	level->name_order = before.name_order;
	return result.sort != SORT_UNFIT ?
			   result :
			   translation_refuse_call(translation, call->text, aggregate.arguments, call->count);
}

/*
 * select.c
 *		Translates queries: SELECT, UNION and the like, ORDER BY, LIMIT, and subqueries.
 *
 * In Postgres, DISTINCT, UNION and the ORDER BY of a UNION can compare only the select list as it
 * is.  MySQL may compare those values in another way, such as texts under a collation that ignores
 * case.  We then wrap the query in an outer query, which names the right keys in its own DISTINCT
 * ON or ORDER BY.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "migrate/query.h"
#include "relation/names.h"

const char *
translate_key(Translation *translation, Operand value)
{
	const char *key = operand_group_key(&translation->dialect, value);

	if (key == NULL)
		translation_refuse_call(translation, "group by", &value, 1);
	return key ? key : value.sql;
}

/*
 * MySQL sorts NULL before all other values.  We leave the NULLS clause off for a NOT NULL column,
 * so that an ordinary index can provide the order.
 */
static char *
sort_by(Translation *translation, Operand value, const Syntax *direction)
{
	const char *key = operand_sort_key(&translation->dialect, value);
	bool descends = syntax_is_call(direction, "desc");

	if (key == NULL)
	{
		translation_refuse_call(translation, "order by", &value, 1);
		key = value.sql;
	}
	return psprintf("%s%s%s", key, descends ? " DESC" : "",
					value.not_null ? "" :
					descends	   ? " NULLS LAST" :
									 " NULLS FIRST");
}

const char *
translate_order(Translation *translation, const Syntax *clause)
{
	List *keys = NIL;

	for (int i = 0; i < clause->count; i++)
		keys = lappend(keys,
					   sort_by(translation, translate_tree(translation, clause->items[i]->items[0]),
							   clause->items[i]));
	return join_texts(keys, ", ");
}

void
rowset_name_fields(const Translation *translation, Rowset *rows)
{
	List *taken = NIL;

	for (int i = 0; i < rows->count; i++)
	{
		const char *name = rows->fields[i].name;

		taken = lappend(taken, names_column(translation->options, *name ? name : "value", taken));
		rows->fields[i].sql_name = quote_identifier(llast(taken));
	}
}

/*
 * Returns "SELECT" and the select list.  As a side effect, each field's value becomes a reference
 * to its output column, which is what an outer query sees.
 */
static char *
select_fields(Rowset *rows, const char *distinct, bool keeps_types)
{
	List *outputs = NIL;

	for (int i = 0; i < rows->count; i++)
	{
		Field *field = &rows->fields[i];
		const char *sql =
			keeps_types && field->value.bare ? field->value.bare : operand_typed_sql(field->value);

		outputs = lappend(outputs, psprintf("%s AS %s", sql, field->sql_name));
		field->value = operand_as_column(field->value, field->sql_name);
	}
	return psprintf("SELECT %s%s", distinct, join_texts(outputs, ", "));
}

/*
 * Makes a subquery of `inner`. The result has the fields as an outer query sees them, and its `sql`
 * is the FROM clause for that outer query.
 */
static Rowset *
enclose(Translation *translation, const Rowset *inner)
{
	const char *alias = translation_alias(translation, "q");
	Rowset *rows = palloc(sizeof(Rowset));

	*rows = (Rowset){psprintf(" FROM (%s) AS %s", inner->sql, alias), inner->count,
					 palloc(inner->count * sizeof(Field)), inner->keys};
	for (int i = 0; i < rows->count; i++)
	{
		rows->fields[i] = inner->fields[i];
		rows->fields[i].value = operand_as_column(
			inner->fields[i].value, psprintf("%s.%s", alias, inner->fields[i].sql_name));
	}
	return rows;
}

void
rowset_rename(Rowset *rows, const Syntax *names)
{
	for (int i = 0; names != NULL && i < Min(rows->count, names->count); i++)
		rows->fields[i].name = names->items[i]->text;
}

static bool
has_text(const Rowset *rows)
{
	for (int i = 0; i < rows->count; i++)
		if (rows->fields[i].value.sort == SORT_TEXT)
			return true;
	return false;
}

static Rowset *
remove_duplicates(Translation *translation, const Rowset *inner)
{
	Rowset *rows = enclose(translation, inner);
	List *keys = NIL;

	for (int i = 0; i < rows->count; i++)
	{
		keys = lappend(keys, pstrdup(translate_key(translation, rows->fields[i].value)));
		rows->fields[i].value.vagueness |= VAGUE_SPELLING;
	}
	rows->sql = psprintf(
		"%s%s", select_fields(rows, psprintf("DISTINCT ON (%s) ", join_texts(keys, ", ")), true),
		rows->sql);
	return rows;
}

static const char *
translate_condition_clause(Translation *translation, const char *name, const char *keyword)
{
	const Syntax *clause = syntax_clause(translation->level->select, name);

	return clause ? psprintf(" %s %s", keyword, translate_truth(translation, clause->items[0])) :
					"";
}

static const char *
translate_named_windows(Translation *translation)
{
	const Syntax *clause = syntax_clause(translation->level->select, "window");
	List *windows = NIL;

	for (int i = 0; clause != NULL && i < clause->count; i++)
		windows =
			lappend(windows, psprintf("%s AS (%s)", quote_identifier(clause->items[i]->text),
									  translate_window(translation, clause->items[i]->items[0])));
	return clause ? psprintf(" WINDOW %s", join_texts(windows, ", ")) : "";
}

static const char *
translate_select_order(Translation *translation, const Syntax *order, NameOrder names)
{
	Level *level = translation->level;
	List *keys = NIL;

	for (int i = 0; order != NULL && i < order->count; i++)
	{
		const Syntax *key = order->items[i]->items[0];
		const Syntax *meant = resolve_output(translation, key, names);

		level->name_order = meant == key ? COLUMNS_FIRST : COLUMNS_ONLY;
		keys = lappend(keys,
					   sort_by(translation, translate_tree(translation, meant), order->items[i]));
	}
	return order ? psprintf(" ORDER BY %s", join_texts(keys, ", ")) : "";
}

static Rowset *
translate_outputs(Translation *translation, const Syntax *select)
{
	Rowset *rows = palloc0(sizeof(Rowset));

	rows->count = select->count;
	rows->fields = palloc0(select->count * sizeof(Field));
	for (int i = 0; i < select->count; i++)
	{
		Operand value = translate_tree(translation, select->items[i]->items[0]);

		if (value.sort == SORT_TEXT)
			value = text_as_output(&translation->dialect, value);

		/* The application expects 0 or 1 from a condition.  A boolean column stays a boolean. */
		rows->fields[i].name = select->items[i]->text;
		rows->fields[i].value =
			value.sort == SORT_TRUTH && value.bare == NULL ? operand_as_number(value) : value;
	}
	rowset_name_fields(translation, rows);
	rows->keys = grouping_find_keys(translation);
	return rows;
}

/* `order` may be NULL, or the SELECT's own GROUP BY. */
static Rowset *
translate_select(Translation *translation, const Syntax *select, const Syntax *order)
{
	Level level = {translation->level, select};
	const Syntax *from = syntax_clause(select, "from");
	const Syntax *where = syntax_clause(select, "where");
	bool is_distinct = syntax_clause(select, "distinct") != NULL;
	const char *source = "";
	const char *rest;
	Rowset *rows;

	translation->level = &level;
	if (from != NULL)
		source = psprintf(" FROM %s", translate_from(translation, from->items[0], false));
	source = psprintf("%s%s", source, translate_condition_clause(translation, "where", "WHERE"));
	if (where != NULL)
		grouping_learn(translation, where->items[0], -1, true);
	grouping_begin(translation);
	rows = translate_outputs(translation, select);

	level.name_order = OUTPUTS_FIRST;
	rest = translate_condition_clause(translation, "having", "HAVING");

	/* Without groups, MySQL's HAVING is a WHERE that can name the outputs. */
	if (rest[0] != '\0' && level.group_keys == NIL && !level.has_aggregate)
		rest = psprintf(" %s%s", where ? "AND" : "WHERE", rest + strlen(" HAVING"));
	level.name_order = COLUMNS_FIRST;
	rest = psprintf("%s%s", rest, translate_named_windows(translation));
	rest = psprintf("%s%s", rest,
					translate_select_order(
						translation, order,
						order == syntax_clause(select, "group") ? COLUMNS_FIRST : OUTPUTS_FIRST));
	translation->level = level.outer;
	rows->is_updatable = from != NULL && from->items[0]->kind == SYNTAX_TABLE &&
						 ((Range *) linitial(level.ranges))->rows->is_updatable;

	rows->sql = psprintf(
		"%s%s%s%s", select_fields(rows, is_distinct && !has_text(rows) ? "DISTINCT " : "", true),
		source, grouping_clause(&level), rest);
	return is_distinct && has_text(rows) ? remove_duplicates(translation, rows) : rows;
}

/* Makes a part of a UNION give the types that `result` has. */
static const char *
convert_part(Translation *translation, const Rowset *part, const Rowset *result, bool always)
{
	Rowset *rows;
	bool differs = always;

	for (int i = 0; i < part->count; i++)
		differs |= strcmp(operand_typed_sql(operand_like(part->fields[i].value, "")),
						  operand_typed_sql(operand_like(result->fields[i].value, ""))) != 0;
	if (!differs)
		return part->sql;
	rows = enclose(translation, part);
	for (int i = 0; i < rows->count; i++)
	{
		Operand value = rows->fields[i].value;

		rows->fields[i].value =
			operand_convert(&translation->dialect, value, result->fields[i].value);
		if (rows->fields[i].value.sort == SORT_UNFIT)
			rows->fields[i].value =
				translation_refuse(translation, value.sql,
								   psprintf("the parts of its UNION differ in the type of %s",
											result->fields[i].name));
	}
	return psprintf("%s%s", select_fields(rows, "", false), rows->sql);
}

/*
 * Combines two queries by UNION, INTERSECT or EXCEPT.  A recursive query takes its types from its
 * first part.  It is never wrapped to remove duplicates, since Postgres requires the UNION to be at
 * the top of a recursive query.
 */
static Rowset *
combine(Translation *translation, const char *operation, const Rowset *left, const Rowset *right,
		bool recurses)
{
	Rowset *rows = palloc0(sizeof(Rowset));
	bool by_keys;

	if (left->count != right->count)
	{
		translation_refuse(translation, "", "the parts of its UNION differ in width");
		return unconstify(Rowset *, left);
	}
	rows->count = left->count;
	rows->fields = palloc(rows->count * sizeof(Field));
	for (int i = 0; i < rows->count; i++)
	{
		Operand first = left->fields[i].value;
		Operand second = recurses ? NULL_OPERAND : right->fields[i].value;
		Operand type = operand_common_type(&translation->dialect, first, second);

		type.vagueness = first.vagueness | second.vagueness;
		rows->fields[i] = left->fields[i];
		rows->fields[i].value = operand_as_column(type, left->fields[i].sql_name);
	}
	by_keys = !recurses && has_text(rows) && strcmp(operation, "UNION ALL") != 0;
	if (by_keys && strcmp(operation, "UNION") != 0)
		translation_refuse(translation, "", psprintf("its %s compares texts", operation));
	by_keys &= strcmp(operation, "UNION") == 0;
	rows->sql = psprintf("(%s) %s (%s)", convert_part(translation, left, rows, recurses),
						 by_keys ? "UNION ALL" : operation,
						 convert_part(translation, right, rows, recurses));
	return by_keys ? remove_duplicates(translation, rows) : rows;
}

static Rowset *
translate_body(Translation *translation, const Syntax *body)
{
	const Rowset *left;

	check_stack_depth();
	if (body->kind == SYNTAX_SELECT)
		return translate_select(translation, body, NULL);
	if (body->kind == SYNTAX_QUERY)
		return translate_query(translation, body, false);
	left = translate_body(translation, body->items[0]);
	return combine(translation, body->text, left, translate_body(translation, body->items[1]),
				   false);
}

Rowset *
translate_recursive(Translation *translation, CommonTable *table)
{
	const Syntax *set = table->syntax->items[0]->items[0];
	Rowset *first = translate_body(translation, set->items[0]);
	Rowset *so_far = palloc(sizeof(Rowset));
	const Rowset *rest;

	rowset_rename(first, syntax_clause(table->syntax, "columns"));
	*so_far = (Rowset){table->alias, first->count, palloc(first->count * sizeof(Field))};
	for (int i = 0; i < first->count; i++)
	{
		so_far->fields[i] = first->fields[i];
		so_far->fields[i].value = operand_like(first->fields[i].value, "");
	}
	table->rows = so_far;
	rest = translate_body(translation, set->items[1]);
	return combine(translation, set->text, first, rest, table->is_read);
}

/* The output that a key of ORDER BY names, numbers or repeats, or -1. */
static int
find_sorted_field(const Rowset *rows, const Syntax *body, const Syntax *key)
{
	for (int i = 0; i < rows->count; i++)
		if (key->kind == SYNTAX_NUMBER ?
				strtol(key->text, NULL, 10) == i + 1 :
			key->kind == SYNTAX_COLUMN && key->count == 0 ?
				schema_names_equal(rows->fields[i].name, key->text) :
				body->kind == SYNTAX_SELECT && syntax_equal(body->items[i]->items[0], key))
			return i;
	return -1;
}

static Rowset *
sort_outputs(Translation *translation, const Rowset *inner, const Syntax *body, const Syntax *order)
{
	Rowset *rows = enclose(translation, inner);
	List *keys = NIL;

	for (int i = 0; i < order->count; i++)
	{
		int field = find_sorted_field(rows, body, order->items[i]->items[0]);
		Operand key = field >= 0 ?
						  rows->fields[field].value :
						  translation_refuse(translation, "...",
											 "it is sorted by something that it does not select");

		keys = lappend(keys, sort_by(translation, key, order->items[i]));
	}
	rows->sql = psprintf("%s%s ORDER BY %s", select_fields(rows, "", true), rows->sql,
						 join_texts(keys, ", "));
	return rows;
}

Rowset *
translate_query(Translation *translation, const Syntax *query, bool sorted)
{
	List *common_tables = translation->common_tables;
	const char *with = translate_with(translation, query);
	const Syntax *body = query->items[0];
	const Syntax *order = syntax_clause(query, "order");
	const Syntax *limit = syntax_clause(query, "limit");
	Rowset *rows;

	if (body->kind == SYNTAX_SELECT && syntax_clause(body, "distinct") == NULL)
	{
		if (order == NULL && (sorted || limit != NULL) && translation->dialect.sorts_groups &&
			syntax_clause(body, "rollup") == NULL)
			order = syntax_clause(body, "group");
		rows = translate_select(translation, body, order);
	}
	else if (order != NULL)
		rows = sort_outputs(translation, translate_body(translation, body), body, order);
	else
	{
		rows = body->kind == SYNTAX_QUERY ? translate_query(translation, body, sorted) :
											translate_body(translation, body);
		if (body->kind == SYNTAX_QUERY && (limit != NULL || with[0] != '\0'))
			rows->sql = psprintf("SELECT * FROM (%s) AS q", rows->sql);
	}
	rows->sql = psprintf("%s%s", with, rows->sql);

	/* In MySQL, the only way to write an OFFSET without a limit is to give a very large limit. */
	if (limit != NULL)
	{
		const char *count = limit->items[limit->count - 1]->text;

		rows->sql =
			psprintf("%s LIMIT %s", rows->sql, operand_of_number(count).is_integer ? count : "ALL");
		if (limit->count > 1)
			rows->sql = psprintf("%s OFFSET %s", rows->sql, limit->items[0]->text);
	}
	translation->common_tables = common_tables;
	return rows;
}

/* "a = ANY (query)" and its like, where "a" may be a row. */
static Operand
translate_quantified(Translation *translation, const Syntax *call)
{
	const Syntax *subject = call->items[0];
	int count = syntax_is_call(subject, "row") ? subject->count : 1;
	const char *symbol = call->text + strlen("any ");
	const char *operator= symbol;
	Rowset *rows = enclose(translation, translate_query(translation, call->items[1], false));
	List *lefts = NIL;
	List *rights = NIL;

	for (int i = 0; i < Min(count, rows->count); i++)
	{
		Operand sides[] = {translate_tree(translation, count > 1 ? subject->items[i] : subject),
						   rows->fields[i].value};
		Operand left = sides[0];
		Operand right = sides[1];

		/*
		 * A row comparison has one operator for all its fields.  So we cannot use the operator that
		 * an indexed column's type would need, such as citext's.
		 */
		left.is_indexed &= count == 1;
		right.is_indexed &= count == 1;
		operator= operand_make_comparable(&translation->dialect, &left, symbol, &right);
		if (operator== NULL)
		{
			translation_refuse_call(translation, symbol, sides, lengthof(sides));
			operator= symbol;
			left = sides[0];
			right = sides[1];
		}
		lefts = lappend(lefts, pstrdup(left.sql));
		rights = lappend(rights, pstrdup(right.sql));
	}
	return (Operand){SORT_TRUTH,
					 psprintf("((%s) %s %.3s (SELECT %s%s))", join_texts(lefts, ", "), operator,
							  call->text, join_texts(rights, ", "), rows->sql)};
}

Operand
translate_subquery(Translation *translation, const Syntax *node)
{
	const Rowset *rows;

	if (node->kind == SYNTAX_CALL && node->items[node->count - 1]->kind != SYNTAX_QUERY)
		return translation_refuse_call(translation, node->text, NULL, 0);
	if (syntax_is_call(node, "exists"))
		return (Operand){
			SORT_TRUTH,
			psprintf("(EXISTS (%s))", translate_query(translation, node->items[0], false)->sql)};
	if (node->kind == SYNTAX_CALL)
		return translate_quantified(translation, node);
	rows = translate_query(translation, node, false);
	return operand_like(rows->fields[0].value, psprintf("(%s)", rows->sql));
}

/*
 * apply_columns.c
 *		The new list of columns.
 *
 * We follow the server's order of work, because it decides which column a name refers to.  The
 * first pass, carry_over(), goes through the old columns, and drops, redefines or edits each by its
 * old name.  The second pass, add_or_move(), adds columns and moves those with FIRST or AFTER.  It
 * works in the order of the statement's text, and AFTER refers to the new names.
 *
 * Throughout, draft->old_places stays parallel to the new list of columns, and gives each column's
 * number in the old table, or -1 for an added column.
 */
#include "postgres.h"

#include "schema/apply.h"

static void
insert_column(Draft *draft, int position, SchemaColumn column, int old_place)
{
	SchemaTable *table = draft->table;
	int following = table->column_count++ - position;

	memmove(&table->columns[position + 1], &table->columns[position],
			following * sizeof(SchemaColumn));
	memmove(&draft->old_places[position + 1], &draft->old_places[position],
			following * sizeof(int));
	table->columns[position] = column;
	draft->old_places[position] = old_place;
}

/*
 * Returns true if the server may have given the column a default of CURRENT_TIMESTAMP.  That can
 * happen to a TIMESTAMP that loses its default while explicit_defaults_for_timestamp is off.  We
 * cannot predict it: MySQL does not log that setting with such a statement, and in MariaDB the
 * outcome depends on the ALTER algorithm.
 */
static bool
may_take_to_clock(const Draft *draft, const SchemaColumn *column)
{
	return column->kind == COLUMN_TIMESTAMP && column->not_null && !column->on_update_now &&
		   column->default_kind == DEFAULT_NONE &&
		   !(flavor_has(draft->context->flavor, TRAIT_ALWAYS_TELLS_TIMESTAMP_MODE) &&
			 draft->context->explicit_defaults_for_timestamp);
}

static void
edit_column(Draft *draft, SchemaColumn *column, bool is_old)
{
	const char *name = column->name;
	const Edit *edit;

	if ((edit = draft_take_edit(draft, EDIT_SET_DEFAULT, name)) != NULL)
	{
		/* MariaDB stores DEFAULT CURRENT_TIMESTAMP and ON UPDATE CURRENT_TIMESTAMP in one flag. */
		if (flavor_has(draft->context->flavor, TRAIT_ONE_CLOCK_FLAG) &&
			column->default_kind == DEFAULT_NOW && edit->default_value.kind == LITERAL_ABSENT)
			column->on_update_now = false;
		default_set(draft, column, &edit->default_value);
		if (may_take_to_clock(draft, column))
			draft_fail(draft, psprintf("column \"%s\" may have been given a default", name));
	}
	if (draft_take_edit(draft, EDIT_SET_VISIBLE, name))
		column->invisible = false;
	if (draft_take_edit(draft, EDIT_SET_INVISIBLE, name))
		column->invisible = true;
	if (is_old && (edit = draft_take_edit(draft, EDIT_RENAME_COLUMN, name)) != NULL)
		column->name = edit->new_name;
}

/*
 * The first pass: copies the old columns that remain in their places to the new list.  For each
 * CHANGE or MODIFY, sets its entry in `replaced` to the number of the old column that it redefines.
 */
static void
carry_over(Draft *draft, int *replaced)
{
	const Changes *changes = draft->changes;

	for (int old = 0; old < draft->old->column_count; old++)
	{
		SchemaColumn column = draft->old->columns[old];
		const ColumnChange *change = NULL;

		if (draft_take_edit(draft, EDIT_DROP_COLUMN, column.name))
			continue;
		for (int i = 0; i < changes->column_count && !change; i++)
			if (changes->columns[i].old_name &&
				schema_names_equal(changes->columns[i].old_name, column.name))
			{
				change = &changes->columns[i];
				replaced[i] = old;
			}

		if (!change)
		{
			if (draft->conversion)
				column_convert(draft, &column);
			edit_column(draft, &column, true);
		}
		else if (change->first || change->after)
			continue;
		else
			column = column_define(draft, change);
		insert_column(draft, draft->table->column_count, column, old);
	}
}

/*
 * MariaDB tests IF NOT EXISTS against the old table, and against the columns that the same
 * statement defines before `change`.
 */
static bool
already_exists(const Draft *draft, const ColumnChange *change)
{
	for (const ColumnChange *other = draft->changes->columns; other < change; other++)
		if (schema_names_equal(other->column.name, change->column.name) &&
			(!other->old_name || schema_find_column(draft->old, other->old_name) >= 0))
			return true;
	return schema_find_column(draft->old, change->column.name) >= 0;
}

static bool
starts_with_generated_key(const Draft *draft)
{
	const SchemaColumn *first = draft->old->columns;

	return flavor_has(draft->context->flavor, TRAIT_MY_ROW_ID_STAYS_FIRST) &&
		   draft->old->column_count > 0 && first->auto_increment &&
		   schema_names_equal(first->name, "my_row_id");
}

static void
add_or_move(Draft *draft, const ColumnChange *change, int old_place)
{
	int position = change->first ? 0 : draft->table->column_count;
	SchemaColumn column;

	if (change->old_name && old_place < 0)
	{
		if (!change->conditional || schema_find_column(draft->old, change->old_name) >= 0)
			draft_fail(draft, psprintf("column \"%s\" is not known", change->old_name));
		return;
	}
	if (change->old_name ? !change->first && !change->after :
						   change->conditional && already_exists(draft, change))
		return;

	if (change->after && (position = schema_find_column(draft->table, change->after) + 1) == 0)
		draft_fail(draft, psprintf("column \"%s\" is not known", change->after));

	/*
	 * Whether MySQL keeps its generated invisible primary key, my_row_id, in first place depends on
	 * a session setting that is not logged.
	 */
	if (change->first && starts_with_generated_key(draft))
		draft->copy_reason = "a column was placed before a generated invisible key";
	column = column_define(draft, change);
	edit_column(draft, &column, false);
	insert_column(draft, position, column, old_place);
}

/*
 * Returns true if the statement is known to have run with explicit_defaults_for_timestamp off.
 * MySQL logs that setting only with a statement that defines a TIMESTAMP column.  For other
 * statements we assume that it is on, because any old TIMESTAMP column that needs a default and
 * lacks one must have been defined with the setting on.
 */
static bool
gives_timestamps_defaults(const Draft *draft)
{
	bool is_known = flavor_has(draft->context->flavor, TRAIT_ALWAYS_TELLS_TIMESTAMP_MODE);

	for (int i = 0; i < draft->changes->column_count; i++)
		is_known |= draft->changes->columns[i].column.kind == COLUMN_TIMESTAMP;
	return is_known && !draft->context->explicit_defaults_for_timestamp;
}

/* Without explicit_defaults_for_timestamp, a NOT NULL TIMESTAMP always has a default. */
static void
default_timestamps(Draft *draft)
{
	bool is_first = true;

	for (int i = 0; i < draft->table->column_count; i++)
	{
		SchemaColumn *column = &draft->table->columns[i];

		if (column->kind != COLUMN_TIMESTAMP)
			continue;
		if (column->not_null && column->default_kind == DEFAULT_NONE && !column->generated &&
			!column->row_start && !column->row_end)
		{
			if (is_first && !column->on_update_now)
			{
				column->default_kind = DEFAULT_NOW;
				column->on_update_now = true;
			}
			else
			{
				column->default_kind = DEFAULT_CONSTANT;
				schema_implicit_default(column, &column->default_value);
			}
		}
		is_first = false;
	}
}

static bool
types_differ(const SchemaColumn *a, const SchemaColumn *b)
{
	return strcmp(schema_column_type(a), schema_column_type(b)) != 0 ||
		   (a->collation && strcmp(a->collation, b->collation) != 0);
}

/*
 * Returns true if a generated column involves a TIMESTAMP and may have been recomputed in a
 * different time zone.  Rebuilding a table recomputes the column in the zone of the session that
 * ran the DDL.  The server logs that zone only if the statement used it, so we test whether the
 * zone is known by converting an arbitrary time.
 */
static bool
computed_in_another_zone(const Draft *draft, const SchemaColumn *column)
{
	const StatementContext *context = draft->context;
	const SchemaTable *table = draft->table;
	bool *zoned = palloc(table->column_count);

	for (int i = 0; i < table->column_count; i++)
		zoned[i] = table->columns[i].kind == COLUMN_TIMESTAMP;
	return (column->kind == COLUMN_TIMESTAMP ||
			expression_mentions(column->generated, table, zoned)) &&
		   context->to_utc && context->to_utc(context->arg, "2000-01-01 00:00:00");
}

/*
 * Updates the expressions of generated columns for renamed columns.  Also sets copy_reason if the
 * server may have changed existing values, by recomputing a generated column or by keeping the
 * padding of a CHAR.
 */
static void
review_computed_columns(Draft *draft)
{
	const SchemaTable *old = draft->old;
	SchemaTable *table = draft->table;
	const char **new_names = palloc0((old->column_count + 1) * sizeof(char *));
	bool *changed = palloc0(table->column_count + 1);

	for (int i = 0; i < table->column_count; i++)
	{
		int old_place = draft->old_places[i];

		changed[i] = old_place < 0 || types_differ(&old->columns[old_place], &table->columns[i]);
		if (old_place >= 0 && strcmp(old->columns[old_place].name, table->columns[i].name) != 0)
			new_names[old_place] = table->columns[i].name;
	}

	for (int i = 0; i < table->column_count; i++)
	{
		SchemaColumn *column = &table->columns[i];
		const SchemaColumn *before;
		const char *expression;

		if (draft->old_places[i] < 0)
			continue;
		before = &old->columns[draft->old_places[i]];
		if (before->kind == COLUMN_CHAR && column->kind != COLUMN_CHAR &&
			(draft->context->sql_mode & MODE_PAD_CHAR_TO_FULL_LENGTH))
			draft->copy_reason = psprintf("column \"%s\" may have kept its padding", column->name);
		if (!column->generated)
			continue;

		expression = before->generated ? expression_rename(before->generated, old, new_names) : "";
		if (column->generated == before->generated)
			column->generated = expression;
		if (strcmp(column->generated, expression) != 0 || changed[i] ||
			expression_mentions(column->generated, table, changed) ||
			computed_in_another_zone(draft, column))
			draft->copy_reason =
				psprintf("generated column \"%s\" was computed anew", column->name);
	}
}

static void
require_not_null(Draft *draft, const char *name)
{
	int column = schema_find_column(draft->table, name);

	if (column >= 0)
		draft->table->columns[column].not_null = true;
}

void
apply_columns(Draft *draft)
{
	const Changes *changes = draft->changes;
	SchemaTable *table = draft->table;
	int most = draft->old->column_count + changes->column_count + 1;
	int *replaced = palloc(most * sizeof(int));

	table->columns = palloc(most * sizeof(SchemaColumn));
	table->column_count = 0;
	draft->old_places = palloc(most * sizeof(int));
	for (int i = 0; i < most; i++)
		replaced[i] = -1;

	carry_over(draft, replaced);
	for (int i = 0; i < changes->column_count && !draft->problem; i++)
		add_or_move(draft, &changes->columns[i], replaced[i]);

	if (table->column_count == 0 || table->column_count > MAX_ELEMENTS)
		draft_fail(draft, "the table has no columns, or too many");
	for (int i = 0; i < table->column_count && !draft->problem; i++)
		if (schema_find_column(table, table->columns[i].name) != i)
			draft_fail(draft, psprintf("column \"%s\" exists already", table->columns[i].name));
	if (draft->problem)
		return;

	if (changes->period.name)
	{
		require_not_null(draft, changes->period.start);
		require_not_null(draft, changes->period.end);
	}
	if (gives_timestamps_defaults(draft))
		default_timestamps(draft);
	review_computed_columns(draft);
}

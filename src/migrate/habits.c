/*
 * habits.c
 *		Reports the columns that an application has to use in another way after the cut-over.
 *
 * A habit is something that MySQL does with a column, that an application may rely on, and that no
 * constraint or default gives the target: an ENUM sorts by its labels' places, a TINYINT(1) serves
 * as a condition.  Each habit has a function that looks at one column, and gives the advice for it,
 * or NULL if the habit does not apply there.  The array `habits` lists them.
 */
#include "postgres.h"

#include "common/keywords.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/collation.h"
#include "migrate/habits.h"
#include "migrate/zone.h"

/* The column that a habit's function looks at.  It is neither excluded nor transformed. */
typedef struct Subject
{
	Migration *plan;
	const PlannedTable *table;
	int number;
	const SchemaColumn *source;
	const ShownPart *shown;
	const char *name; /* in the target, quoted */
	Oid type;
	bool has_infinity;
	bool is_displaced;
} Subject;

typedef struct Habit
{
	const char *kind;
	Severity severity;
	int limit; /* for finding_merge() */
	const char *(*advise)(const Subject *column);
} Habit;

/* Whether one label comes before another under any collation that the column may get. */
static bool
surely_precedes(const char *a, const char *b)
{
	static const char *const alphabets[] = {"0123456789abcdefghijklmnopqrstuvwxyz",
											"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"};

	for (; *a != '\0' && *a == *b; b++)
		a++;
	if (*a == '\0' || *b == '\0')
		return *a == '\0';
	for (size_t i = 0; i < lengthof(alphabets); i++)
		if (strchr(alphabets[i], *a) != NULL && strchr(alphabets[i], *b) != NULL)
			return *a < *b;
	return false;
}

static const char *
advise_enum_order(const Subject *column)
{
	const Bytes *labels = column->source->labels;
	List *literals = NIL;
	bool sorted = true;

	if (column->source->kind != COLUMN_ENUM || column->source->collation == NULL ||
		!column->table->columns[column->number].exact)
		return NULL;
	for (int i = 0; i < column->source->label_count; i++)
	{
		sorted &= i == 0 || surely_precedes(labels[i - 1].data, labels[i].data);
		literals = lappend(literals, quote_literal_cstr(labels[i].data));
	}
	if (sorted)
		return NULL;
	return psprintf("Postgres sorts it by the alphabet.  For MySQL's order, write: "
					"ORDER BY array_position(ARRAY[%s], %s::text)",
					join_texts(literals, ", "), column->name);
}

static const char *
advise_enum_label(const Subject *column)
{
	if (column->source->kind != COLUMN_ENUM)
		return NULL;
	return "An ENUM takes a label only as it is spelled there, and no number in its place.  For a "
		   "number, write (ARRAY['first', 'second'])[...].";
}

static const char *
advise_truth_value(const Subject *column)
{
	if (column->source->length != 1)
		return NULL;
	if (column->source->kind == COLUMN_BIT && column->type == BOOLOID)
		return psprintf("It is a boolean, and takes TRUE and FALSE, but not 1 and 0.  Where a "
						"number is needed, write: %s::integer",
						column->name);
	if (column->source->kind == COLUMN_TINYINT && column->type != BOOLOID)
		return psprintf("It is a number, which Postgres takes for no condition, and which takes "
						"neither TRUE nor FALSE.  Make it a boolean with "
						"types => '{\"tinyint(1)\": \"boolean\"}', or write: WHERE %s <> 0",
						column->name);
	return NULL;
}

static const char *
advise_bits(const Subject *column)
{
	if (column->type != BITOID)
		return NULL;
	return psprintf("It is a string of bits, and no number.  Write 1::bit(%d) for 1, and read it "
					"as: %s::bigint",
					column->source->length, column->name);
}

static const char *
advise_set(const Subject *column)
{
	if (column->source->kind != COLUMN_SET || !type_is_array(column->type))
		return NULL;
	return psprintf(
		"It is an array, which keeps the order and the repeats that it is given.  Write "
		"'{a,b}' for 'a,b', and 'a' = ANY (%1$s) for FIND_IN_SET().  Read it as: "
		"array_to_string(%1$s, ',')",
		column->name);
}

static const char *
advise_json(const Subject *column)
{
	if (column->type != JSONBOID ||
		(column->source->kind != COLUMN_JSON && column->source->kind != COLUMN_JSON_TEXT))
		return NULL;
	return psprintf(
		"It is jsonb, which has its own spacing and order of keys, and takes '$.a.b' for "
		"a key, not for a path.  For that path, write: %s #>> '{a,b}'",
		column->name);
}

static bool
holds_dates(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static const char *
advise_infinity(const Subject *column)
{
	bool by_default =
		holds_dates(column->type) && !column->table->adopted &&
		column->table->record->target_options.zero_dates == NULL &&
		column->source->default_kind == DEFAULT_CONSTANT &&
		strncmp(column->source->default_value.data, "0000-00", strlen("0000-00")) == 0;

	if (!column->has_infinity && !by_default)
		return NULL;
	return psprintf("Its zero dates are -infinity, which some drivers cannot read, and Postgres "
					"refuses '0000-00-00'.  Choose another value with the option zero_dates, or "
					"read it as: nullif(%s, '-infinity')",
					column->name);
}

/* The names of the columns that MySQL's SELECT * gives, as far as the target has them. */
static char *
visible_columns(const PlannedTable *table)
{
	List *names = NIL;

	for (int i = 0; i < table->definition->column_count; i++)
		if (table->columns[i].number > 0 && !table->definition->columns[i].invisible)
			names = lappend(names, pstrdup(quote_identifier(get_attname(
									   table->record->target, table->columns[i].number, false))));
	return join_texts(names, ", ");
}

static const char *
advise_column_order(const Subject *column)
{
	if (!column->source->invisible && !column->is_displaced)
		return NULL;
	return psprintf("It %s.  Name the columns in every INSERT, and for SELECT * write: "
					"SELECT %s FROM %s",
					column->is_displaced ? "has another place in the target" :
										   "is no longer invisible",
					visible_columns(column->table), column->table->name);
}

/* Postgres folds the case of a name that is not quoted, so a change of case alone does no harm. */
static const char *
advise_name(const Subject *column)
{
	const char *name = NameStr(column->table->columns[column->number].attribute.attname);
	int keyword = ScanKeywordLookup(name, &ScanKeywords);

	if (!schema_names_equal(name, column->source->name))
		return psprintf("It has another name in the target: %s", column->name);
	if (keyword >= 0 && (ScanKeywordCategories[keyword] == RESERVED_KEYWORD ||
						 ScanKeywordCategories[keyword] == TYPE_FUNC_NAME_KEYWORD))
		return psprintf("Postgres reserves the word, and may give it a meaning of its own.  Always "
						"write it in quotes: %s",
						column->name);
	return NULL;
}

/*
 * MyISAM and Aria keep a separate AUTO_INCREMENT counter for each value of the columns that precede
 * the counter's column in its key, unless some key begins with that column.  Returns the conditions
 * under which a row "t" shares its counter with the row NEW, or NIL if there is only one counter.
 */
static List *
counter_group(const Subject *column)
{
	const SchemaTable *definition = column->table->definition;
	List *group = NIL;

	for (int i = 0; column->source->auto_increment && i < definition->index_count; i++)
	{
		const SchemaIndex *index = &definition->indexes[i];
		List *conditions = NIL;
		int part = 0;

		for (; part < index->part_count && index->parts[part].column != column->number; part++)
		{
			int number = index->parts[part].column;
			const char *name = number >= 0 ? column->table->columns[number].name : NULL;

			conditions = lappend(conditions, name ? psprintf("t.%1$s = NEW.%1$s", name) : "...");
		}
		if (part == 0)
			return NIL;
		if (part < index->part_count && group == NIL)
			group = conditions;
	}
	return group;
}

static const char *
advise_grouped_counter(const Subject *column)
{
	List *group = counter_group(column);

	if (group == NIL)
		return NULL;
	return psprintf("MySQL counts within each group, and a sequence across the table.  For MySQL's "
					"numbers, have a BEFORE INSERT trigger lock the table and run: "
					"NEW.%1$s := (SELECT coalesce(max(t.%1$s), 0) + 1 FROM %2$s t WHERE %3$s)",
					column->name, column->table->name, join_texts(group, " AND "));
}

static const char *
advise_explicit_id(const Subject *column)
{
	if (!column->source->auto_increment || counter_group(column) != NIL)
		return NULL;
	return psprintf(
		"To get the next id, omit the column or write DEFAULT, not NULL or 0.  An id that "
		"a statement supplies does not move the counter, so afterwards run: "
		"SELECT setval(pg_get_serial_sequence(%s, %s), max(%s)::bigint) FROM %s",
		quote_literal_cstr(column->table->name),
		quote_literal_cstr(NameStr(column->table->columns[column->number].attribute.attname)),
		column->name, column->table->name);
}

static const char *
advise_zerofill(const Subject *column)
{
	if (column->source->kind > COLUMN_DOUBLE || column->shown->text == NULL ||
		strstr(column->shown->text, " unsigned zerofill") == NULL)
		return NULL;
	return psprintf("It is read without leading zeros.  For those, write a format such as: "
					"to_char(%s, 'FM00000')",
					column->name);
}

static const char *
advise_stamp(const Subject *column)
{
	const SchemaTable *definition = column->table->definition;

	for (int i = 0; column->source->on_update_now && i < definition->foreign_key_count; i++)
		if (definition->foreign_keys[i].on_update != ACTION_NONE ||
			definition->foreign_keys[i].on_delete == ACTION_SET_NULL)
			return "A row that a foreign key's action changes is stamped too.  To spare the rows "
				   "that such an action or any trigger changes, make the trigger on_update_stamp "
				   "anew with: WHEN (pg_trigger_depth() = 0)";
	return NULL;
}

static const char *
advise_self_reference(const Subject *column)
{
	const SchemaTable *definition = column->table->definition;

	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &definition->foreign_keys[i];

		if (key->columns[0] == column->number &&
			plan_find_parent(column->plan, key) == column->table)
			return "It refers to its own table.  Postgres checks that at the end of a statement, "
				   "and lets a row go that refers to itself, so it accepts some changes that "
				   "InnoDB refused.";
	}
	return NULL;
}

static const char *
advise_cascaded_text(const Subject *column)
{
	const SchemaTable *definition = column->table->definition;

	if (column->source->collation == NULL || collation_is_bytewise(column->source->collation))
		return NULL;
	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &definition->foreign_keys[i];

		if (key->on_update != ACTION_CASCADE || key->column_count == 1)
			continue;
		for (int j = 0; j < key->column_count; j++)
			if (key->columns[j] == column->number)
				return "When an update cascades to another column of its foreign key, Postgres "
					   "also gives this one the parent's spelling, so 'Bob' can become 'bob'.  "
					   "InnoDB left it as it was.  If the spelling matters, keep a copy of it in "
					   "a column outside the key.";
	}
	return NULL;
}

static bool
calculates_with(const char *expression, const SchemaColumn *source)
{
	return expression != NULL && strpbrk(expression, "+-*") != NULL &&
		   strstr(expression, quote_mysql_name(source->name)) != NULL;
}

static const char *
advise_overflow(const Subject *column)
{
	const SchemaColumn *source = column->source;
	bool at_risk =
		source->kind == COLUMN_BIGINT || (source->kind < COLUMN_BIGINT && source->is_unsigned);
	ListCell *cell;

	foreach(cell, at_risk ? column->table->shown->parts : NIL)
	{
		const ShownPart *part = lfirst(cell);

		if (calculates_with(part->check, source) || calculates_with(part->generated, source))
			return "A check or a generated column calculates with it.  MySQL refuses a row for which "
				   "that overflows a BIGINT, or takes an UNSIGNED value below 0, and Postgres does "
				   "not.  If the application relies on that, add a rule such as CHECK (a >= b).";
	}
	return NULL;
}

/* We cannot know the application's time zone, so we assume that it is the calling session's. */
static const char *
advise_time_zone(const Subject *column)
{
	const char *zone;

	if (column->source->kind != COLUMN_TIMESTAMP || column->type != TIMESTAMPTZOID)
		return NULL;
	zone = zone_sql(column->plan, NULL);
	if (sql_run("SELECT FROM generate_series(now(), now() + INTERVAL '1 year', '1 month') t"
				" WHERE t AT TIME ZONE %s <> t::timestamp",
				zone)
			.count == 0)
		return NULL;
	return psprintf("A TIMESTAMP is read and written in the session's time zone, as is now(), and "
					"this session's is not MySQL's.  Have the application's sessions run: "
					"SET TIME ZONE %s",
					zone);
}

static const char *
advise_null_time(const Subject *column)
{
	const ServerInfo *server = column->plan->upstream->server;

	if (column->source->kind != COLUMN_TIMESTAMP || !column->source->not_null ||
		(server->explicit_defaults_for_timestamp &&
		 !flavor_has(server->flavor, TRAIT_NULL_TIMESTAMP_IS_NOW)))
		return NULL;
	return "A TIMESTAMP that is NOT NULL refuses NULL, which MySQL took for the present time.  Write "
		   "CURRENT_TIMESTAMP.";
}

static const char *
advise_null_order(const Subject *column)
{
	const SchemaTable *definition = column->table->definition;

	for (int i = 0; !column->source->not_null && i < definition->index_count; i++)
		for (int part = 0; part < definition->indexes[i].part_count; part++)
			if (definition->indexes[i].kind <= INDEX_PLAIN &&
				definition->indexes[i].parts[part].column == column->number)
				return "Postgres sorts NULL last, in these indexed columns as in any other.  For "
					   "MySQL's order, write NULLS FIRST, or DESC NULLS LAST, in queries and indexes.";
	return NULL;
}

static const char *
advise_rounding(const Subject *column)
{
	ColumnKind kind = column->source->kind;

	if (((kind == COLUMN_FLOAT || kind == COLUMN_DOUBLE) && column->source->length > 0) ||
		(column->source->scale < MAX_TIMESTAMP_PRECISION &&
		 (kind == COLUMN_TIME ||
		  (flavor_has(column->plan->upstream->server->flavor, TRAIT_TRUNCATES_FRACTIONS) &&
		   (kind == COLUMN_DATETIME || kind == COLUMN_TIMESTAMP)))))
		return "A value with more digits after the point than MySQL's column has is not shortened in "
			   "the same way: MariaDB cuts seconds that Postgres rounds, and a TIME or FLOAT(M,D) "
			   "keeps them all.  Shorten it first, as with date_trunc('second', ...).";
	return NULL;
}

static const char *
advise_padding(const Subject *column)
{
	if ((column->source->kind != COLUMN_CHAR && column->source->kind != COLUMN_BINARY) ||
		!column->table->columns[column->number].exact)
		return NULL;
	return "A CHAR keeps the trailing spaces that it is given, and a BINARY is not filled up with "
		   "zeros.  Write rtrim(...) to the one, and values of full length to the other.";
}

static const char *
advise_year(const Subject *column)
{
	if (column->source->kind != COLUMN_YEAR)
		return NULL;
	return "A YEAR is a plain number, and does not take 24 for 2024.  Write all four digits.";
}

static const char *
advise_character_set(const Subject *column)
{
	const char *charset = column->source->charset;

	if (column->source->kind < COLUMN_CHAR || column->source->kind > COLUMN_TEXT ||
		charset == NULL || strcmp(charset, "utf8mb4") == 0)
		return NULL;
	return "The target takes characters that MySQL's character set lacks, and they would stop a way "
		   "back.  To refuse them, add a limit such as CHECK (... !~ '[^\\u0001-\\uFFFF]').";
}

static const Habit habits[] = {
	{"infinity", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_infinity},
	{"column order", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_column_order},
	{"name", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_name},
	{"grouped counter", SEVERITY_CHANGES, ALL_OWN_ROWS, advise_grouped_counter},
	{"explicit id", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_explicit_id},
	{"enum order", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_enum_order},
	{"truth value", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_truth_value},
	{"bits", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_bits},
	{"set", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_set},
	{"json", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_json},
	{"zerofill", SEVERITY_CHANGES, FEW_OWN_ROWS, advise_zerofill},
	{"time zone", SEVERITY_CHANGES, NO_OWN_ROWS, advise_time_zone},
	{"stamp", SEVERITY_NOTE, FEW_OWN_ROWS, advise_stamp},
	{"self reference", SEVERITY_NOTE, FEW_OWN_ROWS, advise_self_reference},
	{"cascaded text", SEVERITY_NOTE, FEW_OWN_ROWS, advise_cascaded_text},
	{"overflow", SEVERITY_NOTE, FEW_OWN_ROWS, advise_overflow},
	{"enum label", SEVERITY_NOTE, NO_OWN_ROWS, advise_enum_label},
	{"null time", SEVERITY_NOTE, NO_OWN_ROWS, advise_null_time},
	{"null order", SEVERITY_NOTE, NO_OWN_ROWS, advise_null_order},
	{"rounding", SEVERITY_NOTE, NO_OWN_ROWS, advise_rounding},
	{"padding", SEVERITY_NOTE, NO_OWN_ROWS, advise_padding},
	{"year", SEVERITY_NOTE, NO_OWN_ROWS, advise_year},
	{"character set", SEVERITY_NOTE, NO_OWN_ROWS, advise_character_set},
};

/* Sets has_infinity for each date column that holds -infinity, in one scan of the table. */
static void
find_infinities(const PlannedTable *table, List *columns)
{
	List *tests = NIL;
	RoleScope scope;
	SqlRows rows;
	SqlRow row;
	ListCell *cell;

	foreach(cell, columns)
	{
		const Subject *column = lfirst(cell);

		if (holds_dates(column->type))
			tests = lappend(tests, psprintf("bool_or(%s = '-infinity')", column->name));
	}
	if (tests == NIL)
		return;
	role_scope_enter(&scope, table->owner);
	rows = sql_run("SELECT %s FROM %s", join_texts(tests, ", "), table->name);
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	foreach(cell, columns)
	{
		Subject *column = lfirst(cell);

		column->has_infinity = holds_dates(column->type) && sql_next_bool(&row);
	}
}

/*
 * Returns the columns that are out of the target's order, going through MySQL's columns in the
 * given direction.
 */
static Bitmapset *
out_of_order(const PlannedTable *table, int direction)
{
	int count = table->definition->column_count;
	int furthest = PG_INT32_MIN;
	Bitmapset *found = NULL;

	for (int i = direction > 0 ? 0 : count - 1; i >= 0 && i < count; i += direction)
	{
		int place = direction * table->columns[i].number;

		if (place != 0 && place < furthest)
			found = bms_add_member(found, i);
		else if (place != 0)
			furthest = place;
	}
	return found;
}

/*
 * Returns the columns that have another place in the target than in MySQL.  If one column has moved
 * past ten others, we report that one column and not the ten.
 */
static Bitmapset *
displaced_columns(const PlannedTable *table)
{
	Bitmapset *too_early = out_of_order(table, 1);
	Bitmapset *too_late = out_of_order(table, -1);

	return bms_num_members(too_early) < bms_num_members(too_late) ? too_early : too_late;
}

static List *
list_subjects(Migration *plan, const PlannedTable *table)
{
	Bitmapset *displaced = displaced_columns(table);
	List *columns = NIL;

	for (int i = 0; i < table->definition->column_count; i++)
	{
		const SchemaColumn *source = &table->definition->columns[i];
		Subject *column;

		if (table->columns[i].name == NULL)
			continue;
		column = palloc(sizeof(Subject));
		*column = (Subject){plan,
							table,
							i,
							source,
							shown_find(table->shown, PART_COLUMN, source->name),
							table->columns[i].name,
							getBaseType(table->columns[i].attribute.atttypid),
							.is_displaced = bms_is_member(i, displaced)};
		columns = lappend(columns, column);
	}
	find_infinities(table, columns);
	return columns;
}

static void
report_column(Migration *plan, const Subject *column)
{
	for (size_t i = 0; i < lengthof(habits); i++)
	{
		const Habit *habit = &habits[i];
		const char *advice;

		/* An application that made its own tables knows their types, but not MySQL's zero dates. */
		if (column->table->adopted && habit->advise != advise_infinity)
			continue;
		if ((advice = habit->advise(column)) != NULL)
			finding_add(plan, column->table, habit->severity, habit->kind, column->shown, advice);
	}
}

void
habits_report(Migration *plan)
{
	ListCell *table;
	ListCell *column;

	foreach(table, plan->tables)
	{
		CHECK_FOR_INTERRUPTS();
		foreach(column, list_subjects(plan, lfirst(table)))
			report_column(plan, lfirst(column));
	}
	for (size_t i = 0; i < lengthof(habits); i++)
		finding_merge(plan, habits[i].kind, habits[i].limit, false);
}

const char *
habits_fulltext_advice(const PlannedTable *table, const SchemaIndex *index)
{
	List *texts = NIL;
	char *document;

	for (int i = 0; i < index->part_count; i++)
	{
		const PlannedColumn *column = &table->columns[index->parts[i].column];

		if (!column->exact)
			return "Create a GIN index on to_tsvector(), and write MATCH ... AGAINST as @@.";
		texts = lappend(texts, psprintf("coalesce(%s::text, '')", column->name));
	}
	document = psprintf("to_tsvector('simple', %s)", join_texts(texts, " || ' ' || "));
	return psprintf("Write MATCH ... AGAINST as %1$s @@ websearch_to_tsquery('simple', 'tea or "
					"coffee'), and index that: CREATE INDEX ON %2$s USING gin (%1$s);",
					document, table->name);
}

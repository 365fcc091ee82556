/*
 * columns.c
 *		Plans what a target's columns do by themselves: counters, ON UPDATE, generated
 *		values and checks.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/settings.h"
#include "catalog/oids.h"
#include "migrate/text.h"
#include "migrate/translate.h"
#include "shape/conversion.h"
#include "target/columns.h"

/*
 * The trigger on_update_assigned_N puts this value into a column to tell on_update_stamp that the
 * statement assigned the column its old value; see plan_on_update().  No MySQL time is equal to it.
 */
#define UNCHANGED_MARK "'4000-01-01 00:00:00+00 BC'"

/* MariaDB's JSON type is text with this check, which jsonb makes needless. */
static bool
is_json_check(const PlannedTable *table, const ShownPart *part)
{
	int column = part->kind == PART_COLUMN ? schema_find_column(table->definition, part->name) : -1;

	return column >= 0 && table->definition->columns[column].kind == COLUMN_JSON_TEXT;
}

void
plan_checks(Migration *plan, PlannedTable *table)
{
	ListCell *cell;

	foreach(cell, table->shown->parts)
	{
		const ShownPart *part = lfirst(cell);
		const char *condition;

		if (part->check == NULL || is_json_check(table, part))
			continue;
		if (table->adopted)
			finding_add(plan, table, SEVERITY_NOTE, "check", part,
						"The target keeps the checks of its own, and does not get this one.");
		else if (part->unenforced)
			finding_add(plan, table, SEVERITY_NOTE, "check", part,
						"MySQL does not enforce it, so it is left out.");
		else if ((condition = translate_condition(table, part->check)) == NULL)
			finding_add(plan, table, SEVERITY_CHANGES, "check", part,
						"It has no exact translation.  Write it with ALTER TABLE ... ADD CHECK.");
		else
			plan_add_check(plan, table, plan_constraint_name(table, part->name), condition);
	}
}

static void
plan_labels(Migration *plan, PlannedTable *table, int number, const ShownPart *shown)
{
	const SchemaColumn *column = &table->definition->columns[number];
	const char *name = table->columns[number].name;
	List *literals = NIL;
	StringInfoData all;

	if (!table->columns[number].exact)
	{
		finding_add(plan, table, SEVERITY_CHANGES, "check", shown,
					"The column has another type.  Add a CHECK by hand.");
		return;
	}
	initStringInfo(&all);
	for (int i = 0; i < column->label_count; i++)
	{
		if (schema_label_is_uncertain(column->labels[i]))
		{
			finding_add(plan, table, SEVERITY_CHANGES, "check", shown,
						"MySQL may have shown a label's character as \"?\".  Add a CHECK by hand.");
			return;
		}
		if (column->kind == COLUMN_ENUM)
			literals =
				lappend(literals, target_constant_sql(table->mapping, number, column->labels[i]));
		appendStringInfoString(&all, i > 0 ? "," : "");
		appendBinaryStringInfo(&all, column->labels[i].data, column->labels[i].length);
	}
	plan_add_check(
		plan, table, plan_column_constraint_name(table, number, "check"),
		column->kind == COLUMN_ENUM ?
			psprintf("%s IN (%s)", text_spelling_sql(&table->columns[number]),
					 join_texts(literals, ", ")) :
			psprintf("%s <@ %s", name,
					 target_constant_sql(table->mapping, number, (Bytes){all.data, all.len})));
}

/* Returns a column's name for PL/pgSQL.  It is always quoted, as PL/pgSQL reserves more words. */
static const char *
field_name(const PlannedTable *table, int column)
{
	const char *name = table->columns[column].name;

	return name[0] == '"' ? name : psprintf("\"%s\"", name);
}

/*
 * Plain SQL cannot make a column generated without moving it and rewriting the table.  So on a
 * subscriber, which lacks declare_generated(), a trigger fills the column.  That trigger's name
 * sorts after those of the ON UPDATE triggers, so that it sees the new timestamps.
 */
static char *
generating_trigger_sql(Migration *plan, PlannedTable *table, int number, const char *value)
{
	const char *column = NameStr(table->columns[number].attribute.attname);
	const char *function = quote_qualified_identifier(
		table->schema, plan_schema_name(plan, table, column, "generate"));
	const char *body = psprintf("\n#variable_conflict use_column\nBEGIN\n"
								"  SELECT %s INTO NEW.%s FROM (SELECT NEW.*) t;\n"
								"  RETURN NEW;\nEND ",
								value, field_name(table, number));

	return psprintf("CREATE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql\n"
					"  SET search_path = " SAFE_SEARCH_PATH " AS %2$s;\n"
					"CREATE TRIGGER recompute_%3$04d BEFORE INSERT OR UPDATE ON %4$s FOR EACH ROW"
					" EXECUTE FUNCTION %1$s()",
					function, dollar_quote(body), number + 1, table->name);
}

/*
 * Plans to make a column generated, and returns whether it will be.  A temporary CHECK proves that
 * the stored values equal the expression's, so that the table need not be rewritten.
 */
static bool
plan_generated(Migration *plan, PlannedTable *table, int number, const ShownPart *shown)
{
	const PlannedColumn *column = &table->columns[number];
	const char *value =
		table->partitioned || !column->exact ? NULL : translate_generated(table, number, false);
	const char *name;

	if (value == NULL)
	{
		finding_add(plan, table, SEVERITY_CHANGES, "generated column", shown,
					"It becomes an ordinary column that nothing fills.  Fill it with a trigger.");
		return false;
	}
	name = plan_column_constraint_name(table, number, "generated");
	if (!plan_add_check(plan, table, name,
						psprintf("%s IS NOT DISTINCT FROM %s", text_spelling_sql(column),
								 translate_generated(table, number, true))))
		return false;
	plan_add_step(plan, table->owner,
				  psprintf("ALTER TABLE %s DROP CONSTRAINT %s, ALTER COLUMN %s DROP DEFAULT",
						   table->name, quote_identifier(name), column->name));
	plan_add_local_step(
		plan, InvalidOid,
		psprintf("SELECT mysql_cdc.declare_generated(%s, %s, %s)", quote_literal_cstr(table->name),
				 quote_literal_cstr(NameStr(column->attribute.attname)), quote_literal_cstr(value)),
		generating_trigger_sql(plan, table, number, value));
	return true;
}

/*
 * Plans NOT NULL for a converted column that lacks it.  A temporary CHECK can be validated ahead of
 * the cut-over, and then spares SET NOT NULL its scan.
 */
static void
plan_not_null(Migration *plan, PlannedTable *table, int number)
{
	const PlannedColumn *column = &table->columns[number];
	const char *zero_dates = table->record->target_options.zero_dates;
	const char *name;

	if (column_is_date(&table->definition->columns[number]) && zero_dates != NULL &&
		pg_strcasecmp(zero_dates, "null") == 0)
		return;
	name = plan_column_constraint_name(table, number, "filled");
	if (!plan_add_check(plan, table, name, psprintf("%s IS NOT NULL", column->name)))
		return;
	plan_add_step(
		plan, table->owner,
		psprintf("ALTER TABLE %s ALTER COLUMN %s SET NOT NULL", table->name, column->name));
	plan_add_step(
		plan, table->owner,
		psprintf("ALTER TABLE %s DROP CONSTRAINT %s", table->name, quote_identifier(name)));
}

/*
 * Returns the next value for an AUTO_INCREMENT column.  MySQL's counter is not enough, because
 * before 8.0 an UPDATE could take the column past the counter.
 */
static uint64
next_value(const PlannedTable *table, const PlannedColumn *column)
{
	SqlRows rows = sql_run("SELECT least(floor(greatest(max(%s)::numeric, 0)) + 1, " UINT64_FORMAT
						   ")::text FROM %s",
						   column->name, PG_UINT64_MAX, table->name);
	SqlRow row = sql_row(&rows, 0);
	uint64 next = strtou64(sql_next_text(&row), NULL, 10);

	return Max(next, table->shown->auto_increment);
}

/*
 * Plans an owned sequence for a column that cannot be an identity column, as it is nullable or not
 * of an integer type.  Changing the type would rewrite the table.
 */
static void
plan_sequence(Migration *plan, PlannedTable *table, const PlannedColumn *column, uint64 next)
{
	const char *sequence = quote_qualified_identifier(
		table->schema, plan_schema_name(plan, table, NameStr(column->attribute.attname), "seq"));
	SqlRows rows = catalog_query(
		"SELECT array_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)"
		" FROM pg_class c, aclexplode(relacl)"
		" WHERE c.oid = $1 AND privilege_type = 'INSERT' AND grantee <> relowner",
		param_oid(table->record->target));
	SqlRow row = sql_row(&rows, 0);
	List *writers = sql_next_texts(&row);

	plan_add_step(plan, table->owner,
				  psprintf("CREATE SEQUENCE %s START WITH " UINT64_FORMAT " OWNED BY %s.%s",
						   sequence, next, table->name, column->name));
	plan_add_step(plan, table->owner,
				  psprintf("ALTER TABLE %s ALTER COLUMN %s SET DEFAULT nextval(%s)", table->name,
						   column->name, quote_literal_cstr(sequence)));
	if (writers != NIL)
		plan_add_local_step(
			plan, table->owner,
			psprintf("GRANT USAGE ON SEQUENCE %s TO %s", sequence, join_texts(writers, ", ")),
			NULL);
}

static void
plan_counter(Migration *plan, PlannedTable *table, const PlannedColumn *column,
			 const ShownPart *shown)
{
	Oid type = column->attribute.atttypid;
	uint64 limit = type == INT2OID ? PG_INT16_MAX : type == INT4OID ? PG_INT32_MAX : PG_INT64_MAX;
	uint64 next = next_value(table, column);

	if (next > limit)
		finding_add(
			plan, table, SEVERITY_CHANGES, "auto_increment", shown,
			"The counter is beyond what a sequence for this type can give.  Add a default.");
	else if (column->attribute.atthasdef)
		finding_add(
			plan, table, SEVERITY_CHANGES, "auto_increment", shown,
			psprintf("The column keeps its own default.  Have that go on from " UINT64_FORMAT ".",
					 next));
	else if (planned_column_is_integer(column) && column->attribute.attnotnull)
		plan_add_step(plan, table->owner,
					  psprintf("ALTER TABLE %s ALTER COLUMN %s ADD GENERATED BY DEFAULT AS IDENTITY"
							   " (START WITH " UINT64_FORMAT ")",
							   table->name, column->name, next));
	else
		plan_sequence(plan, table, column, next);
}

static void
add_trigger(Migration *plan, PlannedTable *table, const char *name, const char *event,
			const char *condition, const char *function)
{
	plan_add_step(plan, table->owner,
				  psprintf("CREATE TRIGGER %s BEFORE %s ON %s FOR EACH ROW%s EXECUTE FUNCTION %s",
						   quote_identifier(name), event, table->name, condition, function));
}

/*
 * Plans the triggers for ON UPDATE CURRENT_TIMESTAMP.  MySQL sets such a column in a changed row
 * unless the statement assigns to the column, even if it assigns the old value.  In Postgres only a
 * trigger for UPDATE OF can detect that assignment.  So each such column gets an UPDATE OF trigger,
 * which fires first and puts UNCHANGED_MARK into the column.  The trigger on_update_stamp then
 * restores the old value where it finds the mark, and sets the time in the other unchanged columns.
 */
static void
plan_on_update(Migration *plan, PlannedTable *table, List *stamped, List *generated)
{
	const char *function =
		quote_qualified_identifier(table->schema, plan_schema_name(plan, table, NULL, "on_update"));
	StringInfoData marking;
	StringInfoData body;
	ListCell *cell;

	initStringInfo(&marking);
	initStringInfo(&body);
	foreach(cell, generated)
	{
		const char *name = field_name(table, lfirst_int(cell));

		appendStringInfo(&body, "  NEW.%s := OLD.%s; -- not computed yet\n", name, name);
	}
	appendStringInfoString(&body, "  marked := NEW;\n");
	foreach(cell, stamped)
	{
		const char *name = field_name(table, lfirst_int(cell));

		appendStringInfo(&marking,
						 "  IF TG_ARGV[0] = '%d' THEN NEW.%s := " UNCHANGED_MARK
						 "; RETURN NEW; END IF;\n",
						 foreach_current_index(cell) + 1, name);
		appendStringInfo(&body, "  IF NEW.%s = " UNCHANGED_MARK " THEN NEW.%s := OLD.%s; END IF;\n",
						 name, name, name);
	}
	appendStringInfoString(&body, "  IF NEW *= OLD THEN RETURN NEW; END IF;\n");
	foreach(cell, stamped)
	{
		const char *name = field_name(table, lfirst_int(cell));

		appendStringInfo(&body,
						 "  IF marked.%s IS NOT DISTINCT FROM OLD.%s THEN NEW.%s := %s; END IF;\n",
						 name, name, name, plan_now_sql(plan, table, lfirst_int(cell)));
	}
	plan_add_step(
		plan, table->owner,
		psprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS %s", function,
				 dollar_quote(psprintf("\nDECLARE marked record;\nBEGIN\n%s%s  RETURN NEW;\nEND ",
									   marking.data, body.data))));
	foreach(cell, stamped)
	{
		const char *name = field_name(table, lfirst_int(cell));
		int number = foreach_current_index(cell) + 1;

		add_trigger(plan, table, psprintf("on_update_assigned_%d", number),
					psprintf("UPDATE OF %s", name),
					psprintf(" WHEN (NEW.%s IS NOT DISTINCT FROM OLD.%s)", name, name),
					psprintf("%s(%d)", function, number));
	}
	add_trigger(plan, table, "on_update_stamp", "UPDATE", "", psprintf("%s()", function));
}

static bool
holds_times(const PlannedColumn *column)
{
	return column->attribute.atttypid == TIMESTAMPOID ||
		   column->attribute.atttypid == TIMESTAMPTZOID;
}

void
plan_columns(Migration *plan, PlannedTable *table)
{
	List *stamped = NIL;
	List *generated = NIL;

	for (int i = 0; i < table->definition->column_count; i++)
	{
		const SchemaColumn *column = &table->definition->columns[i];
		const ShownPart *shown = shown_find(table->shown, PART_COLUMN, column->name);

		if (table->columns[i].name == NULL)
		{
			finding_add(
				plan, table, SEVERITY_CHANGES, "column", shown,
				"The target does not hold MySQL's values, so none of its rules carry over.");
			continue;
		}
		if (column->kind == COLUMN_ENUM || column->kind == COLUMN_SET)
			plan_labels(plan, table, i, shown);
		if (column->not_null && table->columns[i].converted &&
			!table->columns[i].attribute.attnotnull)
			plan_not_null(plan, table, i);
		plan_range(plan, table, i);
		if (column->auto_increment && table->columns[i].exact && !table->columns[i].has_sequence)
			plan_counter(plan, table, &table->columns[i], shown);
		else if (column->generated == NULL)
			plan_default(plan, table, i, shown);
		else if (plan_generated(plan, table, i, shown))
			generated = lappend_int(generated, i);
		if (column->on_update_now && holds_times(&table->columns[i]))
			stamped = lappend_int(stamped, i);
		else if (column->on_update_now)
			finding_add(plan, table, SEVERITY_CHANGES, "default", shown,
						"The column has another type.  Stamp it with a trigger.");
	}
	if (stamped != NIL)
		plan_on_update(plan, table, stamped, generated);
}

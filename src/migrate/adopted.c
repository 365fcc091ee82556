/*
 * adopted.c
 *		Reports what MySQL's table has and an adopted target lacks.
 *
 * An adopted target is a Postgres table that existed before replication began, usually because the
 * application's installer made it.  That application knows what it needs on Postgres, and its later
 * migrations expect to find just that.  So the cut-over adds nothing to such a table.
 */
#include "postgres.h"

#include "migrate/plan.h"

/*
 * Whether the target has an index that serves searches on the attributes `numbers` or, if `unique`,
 * one that keeps them unique.  Non-unique indexes that we made for replication do not count, since
 * the cut-over drops them.
 */
static bool
has_index(const PlannedTable *table, List *numbers, bool unique)
{
	return catalog_query("SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
						 " WHERE indrelid = $1 AND indisvalid AND CASE WHEN $3"
						 "  THEN indisunique AND (indkey::int2[])[0:indnkeyatts - 1]::int4[] <@ $2"
						 "  ELSE (indkey::int2[])[0:cardinality($2) - 1]::int4[] @> $2 END"
						 " AND NOT EXISTS (SELECT FROM mysql_cdc.target_indexes WHERE table_id = $4"
						 "  AND name = relname::text AND source_name = '' AND NOT indisunique)",
						 param_oid(table->record->target), param_ints(numbers), param_bool(unique),
						 param_int(table->record->id))
			   .count > 0;
}

void
plan_note_missing_index(Migration *plan, PlannedTable *table, const SchemaIndex *index)
{
	const ShownPart *shown = shown_find(table->shown, PART_INDEX, index->name);
	bool unique = index->kind != INDEX_PLAIN;
	List *numbers = NIL;

	for (int i = 0; i < index->part_count; i++)
	{
		int number = table->columns[index->parts[i].column].number;

		if (number == 0)
			return;
		numbers = lappend_int(numbers, number);
	}
	if (has_index(table, numbers, unique))
		return;
	if (unique)
		finding_add(plan, table, SEVERITY_CHANGES, "unique key", shown,
					"The target lacks it, and will take rows that MySQL refuses.");
	else
		finding_add(plan, table, SEVERITY_NOTE, "index", shown,
					"The target lacks it.  Create it there if queries need it.");
}

static void
note_foreign_keys(Migration *plan, PlannedTable *table)
{
	for (int i = 0; i < table->definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &table->definition->foreign_keys[i];
		List *numbers = NIL;

		for (int j = 0; j < key->column_count; j++)
			numbers = lappend_int(numbers, table->columns[key->columns[j]].number);
		if (catalog_query("SELECT FROM pg_constraint WHERE conrelid = $1 AND contype = 'f'"
						  " AND conkey::int4[] @> $2",
						  param_oid(table->record->target), param_ints(numbers))
				.count == 0)
			finding_add(plan, table, SEVERITY_CHANGES, "foreign key",
						shown_find(table->shown, PART_CONSTRAINT, key->name),
						"The target lacks it, and its actions.");
	}
}

static void
note_columns(Migration *plan, PlannedTable *table)
{
	for (int i = 0; i < table->definition->column_count; i++)
	{
		const SchemaColumn *source = &table->definition->columns[i];
		const ShownPart *shown = shown_find(table->shown, PART_COLUMN, source->name);
		const PlannedColumn *column = &table->columns[i];
		bool has_default = column->attribute.atthasdef || column->has_sequence;

		if (column->number == 0)
			finding_add(plan, table, SEVERITY_NOTE, "column", shown, "It stays behind in MySQL.");
		else if (source->generated != NULL)
			finding_add(plan, table, SEVERITY_CHANGES, "generated column", shown,
						"It is an ordinary column in the target.");
		else if (source->auto_increment && !has_default)
			finding_add(plan, table, SEVERITY_CHANGES, "auto_increment", shown,
						psprintf("The target's column draws on no sequence.  Its values must go on "
								 "from " UINT64_FORMAT ".",
								 Max(table->shown->auto_increment, 1)));
		else if (source->on_update_now)
			finding_add(plan, table, SEVERITY_NOTE, "default", shown,
						"The application or a trigger of its own has to stamp it.");
		else if (source->default_kind != DEFAULT_NONE && column->name != NULL && !has_default)
			finding_add(plan, table, SEVERITY_NOTE, "default", shown,
						"The target's column has no default.");
	}
}

void
plan_adopted(Migration *plan, PlannedTable *table)
{
	note_foreign_keys(plan, table);
	note_columns(plan, table);
}

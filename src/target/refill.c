/*
 * refill.c
 *		Reshaping a target by way of new storage, so that its readers go on meanwhile.
 *
 * This decides when to do so, and what rows the new storage gets; rebuild.c does the rest.  In the
 * SQL, the old rows are "t".
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "target/rebuild.h"
#include "target/recycle.h"
#include "target/refill.h"

static void
reshape_without_rows(void *reshaping)
{
	reshape_columns(reshaping);
	reshape_constraints(reshaping);
}

/* Whether the rows gain system columns, and so are to be stamped as a snapshot. */
static bool
stamps_rows(const Reshaping *reshaping)
{
	return reshaping->table->options.system_columns &&
		   reshaping->old_places[reshaping->new_shape->data_count] < 0;
}

/* The same values as from stamp_existing_rows() in reshape.c. */
static const char *const stamps_sql[SYSTEM_COLUMN_COUNT] = {
	[SYSTEM_OPERATION] = "'snapshot'",
	[SYSTEM_TIMESTAMP] = "now()",
	[SYSTEM_ORDER] = "row_number() OVER ()",
	[SYSTEM_DELETED] = "false",
};

bool
refill_from(Reshaping *reshaping, List *own_names, List *values, const char *from, bool keeps_rows)
{
	const TableRecord *table = reshaping->table;
	Reshaping trial =
		reshaping_begin(memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord)),
						reshaping->definition, reshaping->sources, reshaping->source_fills);
	bool stamps = stamps_rows(reshaping);
	Rebuild *rebuild;
	int64 count;

	trial.past_types = reshaping->past_types;
	rebuild = rebuild_rehearse(table, reshape_without_rows, &trial);
	if (rebuild == NULL || !(rebuild->writes_files || from != NULL || stamps) ||
		(count = rebuild_fill(rebuild, list_concat(trial.names, own_names), values, from)) < 0)
		return false;
	if (stamps)
		shape_reserve_orders(count);
	rebuild->keeps_rows = keeps_rows;
	rebuild_finish(rebuild, reshape_without_rows, reshaping);
	return true;
}

static bool
recycles_columns(const Reshaping *reshaping)
{
	int added = 0;

	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		added += reshaping->old_places[i] < 0;
	return recycle_is_needed(reshaping->table->target, added);
}

/* A shared target is rebuilt by shard.c. */
static bool
can_be_refilled(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;

	return table->options.follow_ddl && table->options.source_column == NULL &&
		   (stamps_rows(reshaping) ?
				!rebuild_would_hide_changes(table->target) :
				reshaping_changes_types_or_key(reshaping) || recycles_columns(reshaping));
}

bool
refill_target(Reshaping *reshaping)
{
	bool keeps_rows = true;
	List *values = NIL;

	if (!can_be_refilled(reshaping))
		return false;
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
	{
		const char *value = NULL;

		if (reshaping->old_places[i] >= 0)
			value = reshaping_narrowed_sql(
				reshaping, i, psprintf("t.%s", quote_identifier(reshaping_old_name(reshaping, i))));
		else if (i < reshaping->new_shape->data_count)
			value = reshaping_fill_sql(reshaping, i);
		else
			value = stamps_sql[i - reshaping->new_shape->data_count];
		if (reshaping->old_places[i] >= 0 && !reshaping_holds_old_values(reshaping, i))
		{
			if (reshaping->keeps_past)
				value = reshaping_cast_past_sql(reshaping, i);
			else if (reshaping_lacks_values(reshaping, i))
				value = "NULL";
			keeps_rows &= value == NULL;
		}
		values = lappend(values, unconstify(char *, value));
	}
	return refill_from(reshaping, NIL, values, NULL, keeps_rows);
}

/*
 * refill.c
 *		Reshaping a target by way of new storage, so that its readers go on meanwhile.
 *
 * This decides when to do so, and what rows the new storage gets; rebuild.c does the rest.  In the
 * SQL, the old rows are "t".
 */
#include "postgres.h"

#include "relation/relation.h"
#include "utils/builtins.h"

#include "target/rebuild.h"
#include "target/refill.h"

static void
reshape_without_rows(void *reshaping)
{
	reshape_columns(reshaping);
	reshape_constraints(reshaping);
}

bool
refill_from(Reshaping *reshaping, List *own_names, List *values, const char *from, bool keeps_rows)
{
	const TableRecord *table = reshaping->table;
	Reshaping trial =
		reshaping_begin(memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord)),
						reshaping->definition, reshaping->sources, reshaping->source_fills);
	Rebuild *rebuild = rebuild_rehearse(table, reshape_without_rows, &trial);

	if (rebuild == NULL || !(rebuild->writes_files || reshaping->source_fills->replaces_rows) ||
		!rebuild_fill(rebuild, list_concat(trial.names, own_names), values, from))
		return false;
	rebuild->keeps_rows = keeps_rows;
	rebuild_finish(rebuild, reshape_without_rows, reshaping);
	return true;
}

/* Rows that gain system columns are stamped by an UPDATE, which the new storage would not get. */
static bool
can_be_refilled(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;

	for (int i = 0; reshaping->keeps_past && i < reshaping->new->codec.column_count; i++)
		if (reshaping->origins[i] >= 0 && !reshaping_holds_old_values(reshaping, i))
			return false;
	return table->options.follow_ddl && table->options.source_column == NULL &&
		   (table->target_options.system_columns || !table->options.system_columns);
}

bool
refill_target(Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	bool keeps_rows = true;
	List *values = NIL;

	if (!can_be_refilled(reshaping) || !reshaping_changes_types_or_key(reshaping))
		return false;
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
	{
		const char *value = NULL;

		if (reshaping->origins[i] >= 0)
			value = reshaping_narrowed_sql(
				reshaping, i, psprintf("t.%s", quote_identifier(reshaping_old_name(reshaping, i))));
		if (reshaping->origins[i] < 0 && (value = reshaping_fill_sql(reshaping, i)) == NULL)
			value = "NULL";
		if (reshaping->origins[i] >= 0 && reshaping_lacks_values(reshaping, i) &&
			!reshaping_holds_old_values(reshaping, i))
		{
			value = "NULL";
			keeps_rows = false;
		}
		values = lappend(values, unconstify(char *, value));
	}
	return refill_from(reshaping, NIL, values,
					   psprintf("%s t", target_qualified_name(table->target)), keeps_rows);
}

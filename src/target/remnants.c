/*
 * remnants.c
 *		Warning of hidden values that stay readable in a target.
 *
 * Hiding a column erases only the values that we know the table to have written.  A target may have
 * others, which we call "remnants": those that it came with, and those in a column that we no
 * longer write and have no note of, as version 1.0 made none.  They may just as well be the user's
 * own data, so we leave them alone.  But the user must not take them for hidden, so the call that
 * hides them names their columns.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/column_pattern.h"
#include "catalog/oids.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/contents.h"
#include "target/locks.h"
#include "target/past.h"
#include "target/remnants.h"
#include "write/remote.h"

/* Generated columns are left out, since Postgres computes them from the others. */
static List *
list_unwritten_columns(const TableRecord *table)
{
	SqlRows rows = catalog_query(
		"SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = $1 AND attnum > 0"
		" AND NOT attisdropped AND attgenerated = '' AND attname <> ALL ($2) ORDER BY attnum)",
		param_oid(table->target), param_texts(table->target_columns));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

static const DroppedColumn *
find_past_column(List *columns, const char *name)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (strcmp(((const DroppedColumn *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return NULL;
}

static bool
hides_another_column(const TableRecord *table, const TableOptions *before)
{
	for (int i = 0; i < table->definition->column_count; i++)
	{
		const char *name = table->definition->columns[i].name;

		if (rules_hide_column(&table->options, name) && !rules_hide_column(before, name))
			return true;
	}
	return false;
}

/* Guesses MySQL's name for a column of which we have no note. */
static DroppedColumn
guess_column(const TableOptions *options, char *name)
{
	int renamed = names_position(options->rename.texts, name);

	return (DroppedColumn){name, renamed >= 0 ? list_nth(options->rename.names, renamed) : name};
}

/* Whether a column of which we have no note may have values that the options hide. */
static bool
may_be_hidden(const TableRecord *table, const TableOptions *before, const DroppedColumn *column)
{
	const TableOptions *options = &table->options;
	bool keeps_past = mode_keeps_past(options->mode);

	/* When a shard renamed a column, version 1.0 left a copy under a name that we cannot know. */
	if (keeps_past && options->source_column != NULL && hides_another_column(table, before))
		return true;
	if (keeps_past || schema_find_column(table->definition, column->source_name) >= 0)
		return past_hides_dropped(options, before, column);

	/* The option "columns" says nothing about the columns that the user has added to a mirror. */
	return past_is_excluded(options, column);
}

static List *
list_hidden_columns(const TableRecord *table, const TableOptions *before)
{
	TableOptions none = options_parse("{}");
	List *past = past_list_columns(table->target);
	bool erases_past = before != NULL && mode_keeps_past(table->target_options.mode);
	List *names = NIL;
	ListCell *cell;

	if (before == NULL)
		before = &none;
	foreach(cell, list_unwritten_columns(table))
	{
		const DroppedColumn *known = find_past_column(past, lfirst(cell));
		DroppedColumn column = known != NULL ? *known : guess_column(&table->options, lfirst(cell));

		/* If the column was excluded already, an earlier call has given the warning. */
		if (past_is_excluded(before, &column))
			continue;
		if (known != NULL ? !erases_past && past_hides_dropped(&table->options, before, known) :
							may_be_hidden(table, before, &column))
			names = lappend(names, lfirst(cell));
	}
	return names;
}

static List *
list_masked_columns(const TableRecord *table)
{
	List *names = NIL;
	ListCell *name;
	ListCell *source_place;

	forboth(name, table->target_columns, source_place, table->column_origins)
	{
		if (lfirst_int(source_place) >= 0 &&
			rules_hide_column(&table->options,
							  table->definition->columns[lfirst_int(source_place)].name))
			names = lappend(names, lfirst(name));
	}
	return names;
}

/*
 * We cannot tell whether the values were written under the same transform.  If they were, erasing
 * them would lose the table's past for nothing, so the hint offers no statement that erases them.
 */
static void
warn_of_masked_column(const TableRecord *table, const char *name)
{
	ereport(WARNING,
			errmsg("any unmasked values that column \"%s\" of %s already has stay readable", name,
				   target_qualified_name(table->target)),
			errdetail("The transform of MySQL table %s applies only to the rows that are written "
					  "from now on.",
					  table_label(table)),
			errhint("If the target's rows were written under the same transform, nothing need be "
					"done.  Otherwise replace their values with masked ones."));
}

static bool
is_nullable(Oid relation, const char *name)
{
	return catalog_query(
			   "SELECT FROM pg_attribute WHERE attrelid = $1 AND attname = $2 AND NOT attnotnull",
			   param_oid(relation), param_text(name))
			   .count > 0;
}

static void
warn_of_unwritten_column(const TableRecord *table, const char *name)
{
	const char *target = target_qualified_name(table->target);
	const char *update = psprintf("UPDATE %s t SET %s = NULL", target, quote_identifier(name));

	if (table->options.source_column != NULL)
		update = psprintf("%s WHERE %s", update, target_own_rows_sql(table));
	ereport(WARNING,
			errmsg("any values that column \"%s\" of %s already has stay readable", name, target),
			errdetail("They may be values that the options of MySQL table %s hide.  They are not "
					  "erased, since they may also be your own.",
					  table_label(table)),
			is_nullable(table->target, name) ?
				errhint("To hide them, overwrite them, as with %s.", update) :
				errhint("To hide them, overwrite them."));
}

void
remnants_warn(const TableRecord *table, const TableOptions *before)
{
	const TableOptions *options = &table->options;
	bool is_new = before == NULL;
	bool replaces_rows = options->mode == MODE_MIRROR && options->copy;
	bool remote;
	bool scans;
	List *names;
	ListCell *cell;

	/* Under "adopt", the first copy deletes the rows that the target came with. */
	if (!rules_hide_something(options) || (is_new && replaces_rows && options->adopt) ||
		table->definition == NULL)
		return;
	names = list_hidden_columns(table, before);
	if (is_new && !replaces_rows)
		names = list_concat(names, list_masked_columns(table));

	/* The caller has locked the source, so we wait for the target only if we have to read it. */
	if (names == NIL || !relation_lock_if_exists(table->target, AccessShareLock))
		return;

	/*
	 * For the same reason, a large target is not searched.  Even finding one of a shard's rows
	 * could take a scan of all the others.  A remote target is not read at all, since its server
	 * may be down, and a warning is not worth failing for.
	 */
	remote = relation_is_remote(table->target);
	scans = !remote && !relation_is_large(table->target);
	if (!remote && !scans && options->source_column == NULL && !target_has_rows(table))
		return;
	foreach(cell, names)
	{
		if (scans && !target_has_values(table, lfirst(cell)))
			continue;
		if (names_include(table->target_columns, lfirst(cell)))
			warn_of_masked_column(table, lfirst(cell));
		else
			warn_of_unwritten_column(table, lfirst(cell));
	}
}

/*
 * enrol_hiding.c
 *		Making a new table hide the columns that are hidden in the tables that it came from.
 *
 * A hidden column can come back in another table: a copy, the shadow of an online schema change, or
 * the same table under a new name.  So a new table inherits the hiding options of the table that it
 * was made from, and of every pattern that matches it.  If the log does not say which table it was
 * made from, it inherits from each table that it may have been made from.  These functions are
 * declared in enrol.h.
 */
#include "postgres.h"

#include "catalog/column_pattern.h"
#include "catalog/events.h"
#include "feed/scrub.h"
#include "relation/author.h"
#include "shape/reveal.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "source/succession.h"

/* Whether a table has most of the model's columns.  True if its definition is not known. */
static bool
resembles(const SchemaTable *definition, const SchemaTable *model)
{
	int shared = 0;

	if (model == NULL)
		return false;
	for (int i = 0; definition != NULL && i < model->column_count; i++)
		shared += schema_find_column(definition, model->columns[i].name) >= 0;
	return definition == NULL || 2 * shared > model->column_count;
}

/* Online schema changes fill a table whose name contains the original's, such as _orders_gho. */
static bool
may_stand_in_for(Registry *registry, const TableRecord *record, const SchemaTable *definition,
				 Table *other)
{
	return strcmp(record->database, other->name.database) == 0 &&
		   strstr(schema_fold_name(record->name), schema_fold_name(other->name.name)) != NULL &&
		   resembles(definition, registry_open(registry, other)->record->definition);
}

static void
hide_like(TableRecord *record, const TableRecord *model)
{
	TableOptions own = record->options;

	rules_inherit(&record->options, &model->options);
	record->author = author_of_mix(&record->options, &own, record->author, model->author);
	event_record_for(record, "configuration", psprintf("it hides what %s does", table_label(model)),
					 NULL);
}

/* The newest pattern gives a table its options, but must not undo the hiding of an older one. */
static void
hide_like_patterns(const Registry *registry, TableRecord *record, const SchemaTable *definition)
{
	ListCell *cell;

	foreach(cell, registry->patterns)
	{
		const PatternRecord *pattern = lfirst(cell);
		TableOptions own = record->options;

		if (!pattern_matches(pattern, record->database, record->name) ||
			!reveal_prevent(&record->options, &pattern->options, definition))
			continue;
		record->options = column_patterns_bind(&record->options, &pattern->options,
											   record->database, record->name);
		record->options = options_with_text(&record->options, "lenient", "yes");
		record->author = author_of_mix(&record->options, &own, record->author, pattern->author);
	}
}

void
enrol_inherit_rules(Registry *registry, TableRecord *record, const SchemaTable *definition,
					const Table *model)
{
	ListCell *cell;

	hide_like_patterns(registry, record, definition);
	if (model != NULL && model->record != NULL && rules_hide_something(&model->record->options))
		hide_like(record, model->record);
	foreach(cell, model == NULL ? registry_peek_hiders(registry) : NIL)
	{
		Table *table = lfirst(cell);

		if (may_stand_in_for(registry, record, definition, table) &&
			!options_shape_alike(&table->record->options, &record->options))
			hide_like(record, table->record);
	}
}

static bool
shows_column(const TableRecord *table, const char *name)
{
	return table != NULL && table->definition != NULL &&
		   schema_find_column(table->definition, name) >= 0 &&
		   !rules_hide_column(&table->options, name);
}

void
enrol_inherit_from_all(Registry *registry, TableRecord *record, const SchemaTable *definition,
					   const TableRecord *predecessor)
{
	TableOptions *options = &record->options;
	List *absent = options->absent_columns;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, registry_peek_hiders(registry))
	{
		const TableRecord *other = registry_open(registry, lfirst(cell))->record;

		for (int i = 0; other->definition != NULL && i < other->definition->column_count; i++)
		{
			const char *name = other->definition->columns[i].name;

			if (rules_hide_column(&other->options, name) && !rules_hide_column(options, name) &&
				!shows_column(predecessor, name) &&
				(definition == NULL || schema_find_column(definition, name) >= 0))
				names = names_union(names, list_make1(pstrdup(name)));
		}
	}
	if (names == NIL)
		return;
	rules_add_exclusions(options, &(TableOptions){.exclude_columns = names});
	if (definition != NULL)
		*options = options_with_names(options, "absent_columns", absent);
	event_record_for(
		record, "configuration",
		"a query may have filled it, so it excludes the columns that other tables hide", NULL);
}

bool
enrol_hide_for_new_name(Registry *registry, Table *table, const TableName *former)
{
	TableRecord *record = table_load(table->id);
	const SchemaTable *definition = record->definition;
	TableOptions *options = &record->options;
	TableOptions old = *options;
	bool shows_less = false;
	ListCell *cell;

	*options = column_patterns_bind(options, options, record->database, record->name);
	foreach(cell, registry->patterns)
	{
		const PatternRecord *pattern = lfirst(cell);

		if (!pattern_matches(pattern, record->database, record->name))
			continue;
		*options = column_patterns_bind(options, &pattern->options, record->database, record->name);

		/*
		 * Skip patterns that matched the former name too.  If the table lacks their hiding, the
		 * user removed it on purpose.
		 */
		if (!pattern_matches(pattern, former->database, former->name))
			rules_add_exclusions(options, &pattern->options);
	}
	if (options_shape_alike(options, &old))
		return false;

	for (int i = 0; definition != NULL && i < definition->column_count; i++)
		shows_less |= rules_omit_column(options, definition->columns[i].name) &&
					  !rules_omit_column(&old, definition->columns[i].name);
	if (shows_less)
		*options = options_with_text(options, "edition", psprintf("%d", old.edition + 1));
	if (definition != NULL && table->lane == LANE_MAIN)
	{
		*options = options_with_text(options, "lenient", "yes");
		rules_meet_table(options, definition);
	}
	table_save_options(record);
	scrub_altered_table(record, &old, definition);
	registry_reload(registry, table->id);
	return shows_less || options_are_plain(&old);
}

bool
enrol_some_table_hides(Registry *registry)
{
	return !dlist_is_empty(&registry->hiders);
}

typedef struct Description
{
	Upstream *upstream;
	const TableRecord *record;
	SchemaTable *definition;
} Description;

static void
describe(void *arg)
{
	Description *description = arg;

	description->definition = upstream_describe(
		description->upstream, description->record->database, description->record->name);
}

SchemaTable *
enrol_try_to_describe(Upstream *upstream, const TableRecord *record)
{
	Description description = {upstream, record};
	ErrorData *error = sql_attempt(describe, &description);

	if (error != NULL && error_is_transient(error))
		ReThrowError(error);
	return description.definition;
}

/*
 * Lists the tables that hide something and that MySQL no longer has.  Some may not be in the
 * registry.
 */
static List *
list_vanished_hiders(Upstream *upstream)
{
	List *records = NIL;
	ListCell *cell;

	foreach(cell, table_ids(upstream->source->id))
	{
		TableRecord *record = table_load(lfirst_int(cell));

		if (rules_hide_something(&record->options) &&
			upstream_list_tables(upstream, record->database, record->name) == NIL)
			records = lappend(records, record);
	}
	return records;
}

static void
hide_like_resembled(TableRecord *record, const SchemaTable *definition, List *models)
{
	ListCell *cell;

	foreach(cell, models)
	{
		const TableRecord *model = lfirst(cell);

		if (!options_shape_alike(&model->options, &record->options) &&
			resembles(definition, model->definition))
			hide_like(record, model);
	}
}

void
enrol_inherit_from_vanished(Registry *registry, Table *table)
{
	TableRecord *record = table_load(table->id);

	hide_like_resembled(record, enrol_try_to_describe(registry->upstream, record),
						list_vanished_hiders(registry->upstream));
	table_save_options(record);
	registry_reload(registry, table->id);
}

static void
add_unannounced(Registry *registry, List *records)
{
	List *vanished = list_vanished_hiders(registry->upstream);
	bool hides = vanished != NIL || enrol_some_table_hides(registry);
	ListCell *cell;

	foreach(cell, records)
	{
		TableRecord *record = lfirst(cell);
		TableRecord *dropped = succession_last_dropped(
			record->source_id, &(TableName){record->database, record->name});

		if (dropped != NULL && succession_is_built_upon(dropped))
		{
			succession_inherit_rules(registry, dropped, NULL, NULL);
			succession_revive(registry, dropped, (LogPoint){0},
							  upstream_has_log(registry->upstream));
			continue;
		}
		if (hides)
		{
			const SchemaTable *definition = enrol_try_to_describe(registry->upstream, record);

			enrol_inherit_rules(registry, record, definition, NULL);
			hide_like_resembled(record, definition, vanished);
		}
		else
			hide_like_patterns(registry, record, NULL);
		table_insert(record);
	}
}

bool
enrol_add_matches(Registry *registry)
{
	bool added = false;
	ListCell *cell;

	foreach(cell, registry->patterns)
	{
		List *records = enrol_list_matches(registry->upstream, lfirst(cell));

		if (records != NIL)
			add_unannounced(registry, records);
		added |= records != NIL;
	}
	return added;
}

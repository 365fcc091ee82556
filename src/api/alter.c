/*
 * alter.c
 *		Changing the options of a table that is replicated.
 *
 * alter_options() checks the new options against MySQL's present definition of the table, and saves
 * them in the caller's transaction.  If they change which rows or values the target is to hold, it
 * marks the table so that the workers fit the target to the options and then mend it.  The values
 * of newly hidden columns are erased from our catalog at once (feed/scrub.c).
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/syscache.h"

#include "api/alter.h"
#include "api/arguments.h"
#include "api/options.h"
#include "catalog/events.h"
#include "catalog/poll.h"
#include "feed/scrub.h"
#include "poll/columns.h"
#include "relation/author.h"
#include "shape/reveal.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "write/remote.h"
#include "target/adoption.h"
#include "catalog/generation.h"
#include "catalog/column_pattern.h"
#include "api/exclusions.h"
#include "target/caseless.h"
#include "target/history.h"
#include "target/remnants.h"

static void
prepare_to_copy(TableRecord *table, const char *reason)
{
	if (!table->options.copy)
	{
		table->options = options_with_copy(&table->options);
		table_save_options(table);
	}
	event_record_for(table, "recopy", reason, NULL);
}

/*
 * A table that has failed, or has lost its target, gives up its position in the log, so that it
 * does not meet the same trouble again.  A polled table does too, since its definition may have
 * changed without our noticing.
 */
void
alter_copy_again(TableRecord *table, const char *reason)
{
	prepare_to_copy(table, reason);

	/*
	 * We only test that the target exists, and do not lock it.  The source is locked, so waiting
	 * for the target's lock would stop all of the source's tables.
	 */
	if (table->life.failed || table->life.place == PLACE_NOWHERE ||
		source_is_polled(table->source_id) ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table->target)))
		table_lose_definition(table, (LogPoint){0});
	else
		table_doubt(table, false, false);
}

static void
reshape_later(const SourceRecord *source, TableRecord *table, const char *reason)
{
	prepare_to_copy(table, reason);
	table_change_options(table, source->position.point);
}

void
alter_retry(const SourceRecord *source, TableRecord *table)
{
	if (table->life.failed && adoption_is_outdated(table))
		reshape_later(source, table, "a column of its target has another type");
	else
		table_retry(table);
}

static void
check_may_shape(const TableRecord *table)
{
	if (!has_privs_of_role(GetUserId(), table->owner) ||
		!has_privs_of_role(GetUserId(), author_target_owner(table)))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to alter MySQL table %s", table_label(table)),
			errdetail(
				"That takes the privileges of the role that added it, and of its target's owner."));
}

static void
check_mode(const TableRecord *table, const TableOptions *options)
{
	TableMode mode = table->target_options.mode;

	if (mode_keeps_past(mode) && options->mode != mode)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another mode would erase the past of MySQL table %s", table_label(table)),
				errhint("Remove the table, and add it again with another target."));
}

static void
check_names(const TableRecord *table, const TableOptions *options)
{
	if (options->keep_names != table->options.keep_names &&
		(!options->follow_ddl || options->source_column != NULL))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the option \"names\" of MySQL table %s", table_label(table)),
				errdetail("Its target is shared by shards, or does not follow DDL."),
				errhint("Remove the table, rename the target and its columns, and add it again."));
}

/*
 * matched_columns describes the patterns in exclude_columns, so it is discarded when those are
 * replaced.
 */
static TableOptions
merge_options(const OptionChange *change, const TableRecord *table, const TableOptions *old)
{
	TableOptions given = options_parse(change->json);
	TableOptions merged = options_merge(old, change->json);

	if (given.compare_as != COMPARE_AS_UNSAID)
		merged = options_with_names(&merged, "exact_columns", NIL);
	if (!options_mention(&given, "exclude_patterns"))
		return merged;
	merged = options_with_names(&merged, "own_patterns", NIL);
	merged = column_patterns_bind(&merged, &merged, table->database, table->name);
	return options_shape_alike(&merged, old) ? merged :
											   options_with_names(&merged, "matched_columns", NIL);
}

/*
 * Checks the hiding options that this call leaves as they were.  They must still fit the table, or
 * they would silently stop hiding.
 */
static void
check_standing_rules(const OptionChange *change, const TableOptions *old,
					 const SchemaTable *definition)
{
	TableOptions given = options_parse(change->json);
	TableOptions standing = options_without(old, change->json);

	if (options_mention(&given, "exclude_patterns"))
		standing.matched_columns = standing.own_patterns = NIL;
	standing.rename = standing.types = standing.charsets = (OptionMap){0};
	if (!change->by_pattern && (rules_hide_something(&given) || !rules_hide_something(&standing)))
		standing.doubt = NULL;
	rules_check_names(&standing, definition);
}

/*
 * Raises unless the new options fit the table's present definition, and also suit the child tables
 * that its changes cascade to.
 */
static void
fit_options(Upstream *upstream, TableRecord *table, const SchemaTable *definition)
{
	ListCell *cell;

	if (definition != NULL)
	{
		rules_settle(&table->options, definition);
		adoption_refit(table, definition);
		shape_create(table, definition, 0);
		table_save_options(table);
		enrol_check_table(upstream, table, definition);
		options_check_filter(table, definition);
	}
	foreach(cell, options_are_plain(&table->options) && table->options.stream ?
					  NIL :
					  table_ids_of_children(table))
	{
		const TableRecord *child = table_load(lfirst_int(cell));

		if (!child->life.failed && child->id != table->id)
			enrol_check_table(upstream, child, child->definition);
	}
}

/* Merges the given options into `old`.  `definition` is the latest that is known, or NULL. */
static void
take_options(const OptionChange *change, TableRecord *table, const TableOptions *old,
			 const SchemaTable *definition)
{
	TableOptions given = options_parse(change->json);

	table->options = merge_options(change, table, old);
	if (!options_shape_alike(old, &table->options))
		table->options =
			options_with_text(&table->options, "edition", psprintf("%d", old->edition + 1));
	if (table->options.edition != old->edition || given.exclude_patterns != NIL)
		reveal_refuse(table, old, definition);
	if (change->by_pattern && !options_are_plain(&given))
		table->options = options_with_text(&table->options, "lenient", "yes");
	if (definition != NULL)
		rules_meet_table(&table->options, definition);

	/* The caller has the owner's privileges, and wrote the expressions to be run as the owner. */
	table->author =
		author_of_mix(&table->options, &given, author_target_owner(table), table->author);
	poll_check_columns(table, &given, definition, !change->by_pattern);
}

void
alter_options(OptionChange *change, TableRecord *table)
{
	TableOptions given = options_parse(change->json);
	TableOptions old = table->options;
	TableOptions merged = merge_options(change, table, &old);
	bool reshaped = !options_shape_alike(&old, &merged);
	bool respelled = old.keep_names != merged.keep_names;
	bool recompared = comparison_is_asked(table, &old) != comparison_is_asked(table, &merged) ||
					  (old.exact_columns != NIL && merged.exact_columns == NIL);
	bool recopy = reshaped || old.stream != merged.stream ||
				  (table->life.failed && !options_are_plain(&given));
	bool refit = !table->life.dropped &&
				 (recopy || (merged.follow_ddl && relation_is_remote(table->target)));
	const char *old_json = old.json;
	Oid old_author = table->author;
	const SchemaTable *present = NULL;
	const SchemaTable *latest;

	check_may_shape(table);
	options_check(change->source, &merged);
	check_mode(table, &merged);
	check_names(table, &merged);
	if (refit)
	{
		if (change->upstream == NULL)
			change->upstream = source_connect(change->source);
		present = upstream_describe(change->upstream, table->database, table->name);
	}
	if (present != NULL)
	{
		rules_meet_table(&old, present);
		check_standing_rules(change, &old, present);
	}
	latest = present ? present : table->definition;
	if (!change->by_pattern)
		exclusions_check(
			&given,
			list_make1(&((TableRecord){.database = table->database,
									   .name = table->name,
									   .definition = unconstify(SchemaTable *, latest)})),
			false);
	if (!change->by_pattern)
		rules_check_reverse_names(&given, latest);
	take_options(change, table, &old, latest);
	if (refit)
		fit_options(change->upstream, table, present);
	if (!recopy && !table->life.dropped && table->author == old_author &&
		strcmp(table->options.json, old_json) == 0)
		return;

	generation_advance_for_table(change->source, table->id);
	table_save_options(table);
	if (reshaped)
	{
		remnants_warn(table, &old);
		history_warn_of_remnants(table, &old);
	}
	if (options_mention(&given, "history_target"))
		history_provide(table);
	if (reshaped)
		scrub_altered_table(table, &old, latest);

	if (table->life.dropped || (respelled && table->naming == NAMING_DERIVED))
	{
		table->untidy = true;
		table_save(table);
	}
	if (table->life.dropped)
		return;
	if (recopy)
		reshape_later(change->source, table,
					  options_are_plain(&table->options) && options_are_plain(&old) && !respelled &&
							  old.stream == table->options.stream ?
						  "its key was changed" :
						  "its options were changed");
	else if (recompared && !caseless_fit_later(table, change->source->position.point))
		reshape_later(change->source, table, "its options were changed");
	else if (table->life.reading)
		table_void_reads(table);
}

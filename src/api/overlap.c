/*
 * overlap.c
 *		What add_tables() does about matching tables that are replicated already.
 *
 * The caller must not be left believing that an option applies to such a table when it does not.
 * But a call that is meant to add the remaining tables must not change the others either.  So:
 *
 * - A call that repeats a pattern with other options, and finds no table to add, alters the
 *	 tables.
 * - Any other call is refused if a table that came by a pattern lacks one of the call's options.
 *	 A repeating call is refused too, if the user has given a table its own value for that option.
 * - A table that add_table() added keeps its own options, unless it shows what the call would
 *	 hide.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/alter.h"
#include "api/overlap.h"
#include "catalog/column_pattern.h"
#include "catalog/poll.h"
#include "relation/author.h"
#include "relation/names.h"
#include "shape/reveal.h"
#include "shape/rules.h"

typedef struct Overlap
{
	const PatternRecord *pattern;
	const PatternRecord *former; /* the same pattern as an earlier call left it, or NULL */
	List *earlier;				 /* all the patterns of earlier calls */
	bool may_alter;
} Overlap;

/* The options of a call that one table does not have. */
typedef struct Lack
{
	const char *json;
	bool overrules; /* the table has a value of its own for one of them */
} Lack;

List *
overlap_tables(const PatternRecord *pattern)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, pattern->many_databases ?
					  table_ids(pattern->source_id) :
					  table_ids_in_database(pattern->source_id, pattern->database))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (!table->life.dropped && pattern_matches(pattern, table->database, table->name))
			tables = lappend(tables, table);
	}
	return tables;
}

static bool
shows_hidden_column(const TableRecord *table, const TableOptions *options)
{
	TableOptions bound = column_patterns_bind(options, options, table->database, table->name);

	for (int i = 0; table->definition != NULL && i < table->definition->column_count; i++)
	{
		const char *name = table->definition->columns[i].name;

		if (rules_hide_column(&bound, name) && !rules_hide_column(&table->options, name))
			return true;
	}
	return false;
}

/*
 * An option that the earlier call had too is ignored, so that a script can be run twice; the
 * table's value may differ only because it has followed a rename.  It is not ignored if the table
 * shows a column that should be hidden.
 */
static Lack
find_lack(const Overlap *overlap, const TableRecord *table, bool leaks)
{
	SqlRows rows = catalog_query(
		"SELECT coalesce(jsonb_object_agg(key, value), '{}')::text,"
		"  bool_or(own ? key AND own -> key IS DISTINCT FROM former -> key)"
		" FROM jsonb_each($1::jsonb - 'copy' - 'start_at'),"
		"  (SELECT $2::jsonb, $3::jsonb) others (own, former)"
		" WHERE own -> key IS DISTINCT FROM value AND (former -> key IS DISTINCT FROM value"
		"  OR $4 AND key IN ('columns', 'exclude_columns', 'exclude_patterns', 'transforms'))",
		param_text(overlap->pattern->options.json), param_text(table->options.json),
		param_text(overlap->former ? overlap->former->options.json : "{}"), param_bool(leaks));
	SqlRow row = sql_row(&rows, 0);
	Lack lack;

	lack.json = sql_next_text(&row);
	lack.overrules = sql_next_bool(&row);
	return lack;
}

static bool
poll_option_differs(const TableOptions *a, const TableOptions *b, const char *option)
{
	const char *first = poll_option(a, option);
	const char *second = poll_option(b, option);

	return !schema_names_equal(first ? first : "", second ? second : "");
}

/* An option that is spelled out may be just the default. */
static bool
options_differ(const TableOptions *a, const TableOptions *b)
{
	return !options_shape_alike(a, b) || a->drop_target != b->drop_target ||
		   a->follow_ddl != b->follow_ddl || a->stream != b->stream ||
		   a->compare_as != b->compare_as ||
		   !option_maps_are_equal(a->reverse_transforms, b->reverse_transforms) ||
		   poll_option_differs(a, b, "poll_column") || poll_option_differs(a, b, "deleted_column");
}

/* No call can move a target to another schema, or make it a shared one. */
static bool
needs_other_target(const Overlap *overlap, const TableRecord *table, const char *json)
{
	const char *schema = overlap->pattern->target_schema;
	const char *former_schema = overlap->former ? overlap->former->target_schema : NULL;

	return options_parse(json).source_column != NULL ||
		   (options_parse(json).adopt && table->naming != NAMING_ADOPTED) ||
		   (schema != NULL && (former_schema == NULL || strcmp(schema, former_schema) != 0) &&
			table->naming == NAMING_DERIVED && strcmp(schema, names_schema(table)) != 0);
}

static bool
came_by_pattern(const Overlap *overlap, const TableRecord *table)
{
	ListCell *cell;

	foreach(cell, overlap->earlier)
	{
		if (pattern_matches(lfirst(cell), table->database, table->name))
			return true;
	}
	return false;
}

/*
 * Returns the options to give to a table, or NULL.  If the call must be refused because of the
 * table, adds it to `refused`.
 */
static const char *
options_to_apply(const Overlap *overlap, const TableRecord *table, StringInfo refused)
{
	bool leaks = shows_hidden_column(table, &overlap->pattern->options);
	Lack lack = find_lack(overlap, table, leaks);
	TableOptions merged = options_merge(&table->options, lack.json);
	bool moves = needs_other_target(overlap, table, lack.json);

	if (!leaks && !moves && !options_differ(&table->options, &merged))
		return NULL;
	if (overlap->may_alter && !lack.overrules && !moves)
		return lack.json;
	if (leaks || came_by_pattern(overlap, table) ||
		(merged.row_filter != NULL && table->options.row_filter == NULL))
		appendStringInfo(refused, "%s%s", refused->len > 0 ? ", " : "",
						 overlap->pattern->many_databases ? table_label(table) : table->name);
	return NULL;
}

/*
 * As with alter_table(), the options that are not given stay as they were.  The exception is the
 * options about how a table starts.
 */
static void
complete_pattern(PatternRecord *pattern, const PatternRecord *former)
{
	TableOptions given = pattern->options;
	TableOptions standing = options_with_copy(&former->options);

	if (pattern->target_schema == NULL)
		pattern->target_schema = former->target_schema;
	pattern->options = options_merge(&standing, given.json);
	reveal_prevent(&pattern->options, &standing, &(SchemaTable){0});
	pattern->author = author_of_mix(&pattern->options, &given, pattern->author, former->author);
}

TableOptions
overlap_resolve(Upstream *upstream, PatternRecord *pattern, List *tables, bool adds_tables)
{
	Overlap overlap = {.pattern = pattern, .earlier = pattern_load_all(pattern->source_id)};
	TableOptions given = pattern->options;
	StringInfoData refused;
	int altered = 0;
	ListCell *cell;

	foreach(cell, overlap.earlier)
	{
		const PatternRecord *other = lfirst(cell);

		if (strcmp(other->database, pattern->database) == 0 &&
			strcmp(other->pattern, pattern->pattern) == 0)
			overlap.former = other;
	}
	overlap.may_alter = overlap.former != NULL && !adds_tables;

	initStringInfo(&refused);
	foreach(cell, tables)
	{
		OptionChange change = {upstream->source, upstream,
							   options_to_apply(&overlap, lfirst(cell), &refused), true};

		CHECK_FOR_INTERRUPTS();
		if (change.json == NULL)
			continue;
		alter_options(&change, lfirst(cell));
		altered++;
	}
	if (refused.len > 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("some matching MySQL tables are already replicated with other options"),
			errdetail("They are: %s.", refused.data),
			errhint(
				"Give them these options with mysql_cdc.alter_table() first, or list them in \"exclude\"."));
	if (altered > 0)
		ereport(NOTICE, errmsg_plural("changed the options of %d table that was replicated",
									  "changed the options of %d tables that were replicated",
									  altered, altered));
	if (overlap.former == NULL)
		return given;
	complete_pattern(pattern, overlap.former);
	return options_beyond(&given, &overlap.former->options);
}

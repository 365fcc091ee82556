/*
 * pattern.c
 *		The patterns of add_tables(), which also take in tables that are created later.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "catalog/pattern.h"

void
pattern_save(const PatternRecord *pattern)
{
	catalog_query("INSERT INTO mysql_cdc.table_patterns (source_id, source_database, pattern,"
				  " exclude, target_schema, owner, options, added_at, author)"
				  " VALUES ($1, $2, $3, $4, $5, $6, $7::jsonb, $8, coalesce($9, 0))"
				  " ON CONFLICT (source_id, source_database, pattern) DO UPDATE"
				  " SET exclude = $4, target_schema = $5, owner = $6, options = $7::jsonb,"
				  " author = excluded.author",
				  "ittTtotpo", pattern->source_id, pattern->database, pattern->pattern,
				  pattern->exclude, pattern->target_schema, pattern->owner, pattern->options.json,
				  pattern->added_at, pattern->author);
}

List *
pattern_load_all(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT source_database, pattern, exclude, target_schema, owner, options::text, added_at,"
		" coalesce(author, mysql_cdc.presumed_author(source_id, NULL, owner, options))"
		" FROM mysql_cdc.table_patterns WHERE source_id = $1 ORDER BY id DESC",
		"i", source_id);
	List *patterns = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		PatternRecord *pattern = palloc(sizeof(PatternRecord));

		pattern->source_id = source_id;
		pattern->database = sql_next_text(&row);
		pattern->pattern = sql_next_text(&row);
		pattern->exclude = sql_next_texts(&row);
		pattern->target_schema = sql_next_text(&row);
		pattern->owner = sql_next_oid(&row);
		pattern->options = options_parse(sql_next_text(&row));
		pattern->added_at = sql_next_point(&row);
		pattern->author = sql_next_oid(&row);
		patterns = lappend(patterns, pattern);
	}
	return patterns;
}

bool
name_is_like(const char *name, const char *pattern)
{
	return DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID,
												CStringGetTextDatum(schema_fold_name(name)),
												CStringGetTextDatum(schema_fold_name(pattern))));
}

bool
pattern_matches(const PatternRecord *pattern, const char *database, const char *name)
{
	ListCell *cell;

	if (strcmp(database, pattern->database) != 0 || !name_is_like(name, pattern->pattern))
		return false;
	foreach(cell, pattern->exclude)
	{
		if (name_is_like(name, lfirst(cell)))
			return false;
	}
	return true;
}

TableRecord *
pattern_make_table(const PatternRecord *pattern, const char *name)
{
	TableRecord *table = palloc0(sizeof(TableRecord));

	table->source_id = pattern->source_id;
	table->database = pattern->database;
	table->name = name;
	table->owner = pattern->owner;
	table->options = pattern->options;
	table->author = pattern->author;
	table->target_schema = pattern->target_schema;
	return table;
}

char *
pattern_for_name(const char *name)
{
	StringInfoData pattern;

	initStringInfo(&pattern);
	for (const char *next = name; *next != '\0'; next++)
		appendStringInfo(&pattern, "%s%c", strchr("%_\\", *next) ? "\\" : "", *next);
	return pattern.data;
}

void
pattern_exclude_table(const TableRecord *table)
{
	catalog_query("INSERT INTO mysql_cdc.removed_tables VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
				  "itt", table->source_id, table->database, table->name);
	catalog_query("UPDATE mysql_cdc.table_patterns SET exclude = exclude || $3"
				  " WHERE source_id = $1 AND source_database = $2",
				  "itt", table->source_id, table->database, pattern_for_name(table->name));
}

bool
pattern_table_is_excluded(int source_id, const char *database, const char *name)
{
	SqlRows rows =
		catalog_query("SELECT EXISTS (SELECT FROM mysql_cdc.removed_tables"
					  "  WHERE source_id = $1 AND source_database = $2 AND source_table = $3),"
					  " ARRAY(SELECT unnest(exclude) FROM mysql_cdc.table_patterns"
					  "  WHERE source_id = $1 AND source_database = $2)",
					  "itt", source_id, database, name);
	SqlRow row = sql_row(&rows, 0);
	bool excluded = sql_next_bool(&row);
	ListCell *cell;

	foreach(cell, sql_next_texts(&row))
		excluded |= name_is_like(name, lfirst(cell));
	return excluded;
}

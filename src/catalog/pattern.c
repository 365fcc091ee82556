/*
 * pattern.c
 *		The patterns of add_tables(), which also take in tables that are created later.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "catalog/column_pattern.h"
#include "catalog/pattern.h"

bool
pattern_save(const PatternRecord *pattern)
{
	SqlRows saved = catalog_query(
		"INSERT INTO mysql_cdc.table_patterns AS p (source_id, source_database, pattern,"
		" exclude, target_schema, owner, options, added_at, author, many_databases)"
		" VALUES ($1, $2, $3, $4, $5, $6, $7::jsonb, $8, coalesce($9, 0), $10)"
		" ON CONFLICT (source_id, source_database, pattern) DO UPDATE"
		" SET exclude = $4, target_schema = $5, owner = $6, options = $7::jsonb,"
		" author = excluded.author, many_databases = $10"
		" WHERE (p.exclude, p.target_schema, p.owner::oid, p.options, p.author::oid, p.many_databases)"
		"  IS DISTINCT FROM ($4, $5, $6, $7::jsonb, excluded.author::oid, $10)",
		param_int(pattern->source_id), param_text(pattern->database), param_text(pattern->pattern),
		param_texts(pattern->exclude), param_text(pattern->target_schema),
		param_oid(pattern->owner), param_text(pattern->options.json),
		param_point(pattern->added_at), param_oid(pattern->author),
		param_bool(pattern->many_databases));

	return saved.count > 0;
}

List *
pattern_load_all(int source_id)
{
	SqlRows rows = catalog_query(
		"SELECT source_database, pattern, exclude, target_schema, owner, options::text, added_at,"
		" coalesce(author, mysql_cdc.presumed_author(source_id, NULL, owner, options)),"
		" many_databases FROM mysql_cdc.table_patterns WHERE source_id = $1 ORDER BY id DESC",
		param_int(source_id));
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
		pattern->many_databases = sql_next_bool(&row);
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

char *
pattern_from_text(const char *text)
{
	char *pattern = pstrdup(text);

	for (char *at = pattern; *at != '\0'; at++)
	{
		if (*at == '\\' && *++at == '\0')
			ereport(ERROR, errcode(ERRCODE_INVALID_ESCAPE_SEQUENCE),
					errmsg("pattern \"%s\" must not end with the escape character", text));
		else if (*at == '*' && (at == pattern || at[-1] != '\\'))
			*at = '%';
	}
	return pattern;
}

char *
pattern_join(const char *qualifier, const char *name)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%s.", qualifier);
	for (const char *at = name; *at != '\0'; at++)
	{
		if (*at == '\\' || *at == '.')
			appendStringInfoChar(&text, '\\');
		at += *at == '\\';
		appendStringInfoChar(&text, *at);
	}
	return text.data;
}

char *
pattern_split(const char *text, char **qualifier)
{
	const char *dot = NULL;

	for (const char *at = text; *at != '\0'; at += *at == '\\' ? 2 : 1)
		if (*at == '.')
			dot = at;
	*qualifier = dot ? pnstrdup(text, dot - text) : NULL;
	return pstrdup(dot ? dot + 1 : text);
}

/* A wildcard never matches the server's own databases, which hold its accounts among others. */
bool
pattern_matches_database(const PatternRecord *pattern, const char *database)
{
	static const char *const system_databases[] = {"information_schema", "mysql",
												   "performance_schema", "sys"};

	if (!pattern->many_databases)
		return strcmp(database, pattern->database) == 0;
	for (size_t i = 0; i < lengthof(system_databases); i++)
		if (strcmp(database, system_databases[i]) == 0)
			return false;
	return name_is_like(database, pattern->database);
}

static bool
pattern_excludes(const PatternRecord *pattern, const char *database, const char *name)
{
	ListCell *cell;

	foreach(cell, pattern->exclude)
	{
		char *databases = NULL;
		char *tables =
			pattern->many_databases ? pattern_split(lfirst(cell), &databases) : lfirst(cell);

		if (name_is_like(name, tables) && (databases == NULL || name_is_like(database, databases)))
			return true;
	}
	return false;
}

bool
pattern_matches(const PatternRecord *pattern, const char *database, const char *name)
{
	return pattern_matches_database(pattern, database) && name_is_like(name, pattern->pattern) &&
		   !pattern_excludes(pattern, database, name);
}

TableRecord *
pattern_make_table(const PatternRecord *pattern, const char *database, const char *name)
{
	TableRecord *table = palloc0(sizeof(TableRecord));

	table->source_id = pattern->source_id;
	table->database = database;
	table->name = name;
	table->owner = pattern->owner;
	table->options = column_patterns_bind(&pattern->options, &pattern->options, database, name);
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
	char *name = pattern_for_name(table->name);
	char *qualified = pattern_join(pattern_for_name(table->database), name);
	ListCell *cell;

	catalog_query("INSERT INTO mysql_cdc.removed_tables VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
				  param_int(table->source_id), param_text(table->database),
				  param_text(table->name));
	foreach(cell, pattern_load_all(table->source_id))
	{
		PatternRecord *pattern = lfirst(cell);

		if (!pattern_matches(pattern, table->database, table->name))
			continue;
		pattern->exclude = lappend(pattern->exclude, pattern->many_databases ? qualified : name);
		pattern_save(pattern);
	}
}

bool
pattern_table_is_excluded(int source_id, const char *database, const char *name)
{
	bool excluded =
		catalog_query("SELECT FROM mysql_cdc.removed_tables"
					  " WHERE source_id = $1 AND source_database = $2 AND source_table = $3",
					  param_int(source_id), param_text(database), param_text(name))
			.count > 0;
	ListCell *cell;

	foreach(cell, pattern_load_all(source_id))
		excluded |= pattern_matches_database(lfirst(cell), database) &&
					pattern_excludes(lfirst(cell), database, name);
	return excluded;
}

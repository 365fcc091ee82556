/*
 * refill.c
 *		Reshaping a target by way of new storage, so that its readers go on meanwhile.
 *
 * This decides when to do so, and what rows the new storage gets; rebuild.c does the rest.  In the
 * SQL, old rows are "t" and new ones "c".
 */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"

#include "target/contents.h"
#include "target/create.h"
#include "target/provisional.h"
#include "target/rebuild.h"
#include "target/refill.h"
#include "target/relation.h"
#include "types/equality.h"

/* Columns that the user has added, and their values in terms of "t". */
typedef struct OwnColumns
{
	List *names;
	List *values;
} OwnColumns;

static void
reshape_without_rows(void *arg)
{
	Reshaping *reshaping = arg;

	if (!reshaping->follows_log)
		provisional_drop_all(reshaping->table);
	reshape_columns(reshaping);
	reshape_constraints(reshaping);
}

/* `values` has one for each of the new shape's columns; see rebuild_fill(). */
static bool
refill(Reshaping *reshaping, List *values, OwnColumns own, const char *from)
{
	const TableRecord *table = reshaping->table;
	Reshaping trial =
		reshaping_begin(memcpy(palloc(sizeof(TableRecord)), table, sizeof(TableRecord)),
						reshaping->definition, reshaping->sources, reshaping->constants);
	Rebuild *rebuild;

	trial.emptied = reshaping->emptied;
	rebuild = rebuild_rehearse(table, reshape_without_rows, &trial);
	if (rebuild == NULL || (reshaping->follows_log && !rebuild->writes_files) ||
		!rebuild_fill(rebuild, list_concat(trial.names, own.names), list_concat(values, own.values),
					  from))
		return false;
	rebuild->keeps_rows = reshaping->follows_log;
	rebuild_finish(rebuild, reshape_without_rows, reshaping);
	return true;
}

static bool
is_ours_to_alter(const TableRecord *table)
{
	return table->options.follow_ddl && table->options.source_column == NULL;
}

static bool
changes_types_or_key(const Reshaping *reshaping)
{
	const RowKey *old = &reshaping->old->key;
	const RowKey *key = &reshaping->new->key;
	bool changed = old->keyless != key->keyless || (!key->keyless && old->count != key->count);

	for (int i = 0; !changed && !key->keyless && i < key->count; i++)
		changed = reshaping->origins[key->columns[i]] != old->columns[i];
	for (int i = 0; !changed && i < reshaping->new->codec.column_count; i++)
		changed = reshaping->origins[i] >= 0 && !reshaping_keeps_type(reshaping, i);
	return changed;
}

bool
refill_with_old_rows(Reshaping *reshaping)
{
	List *values = NIL;

	if (!is_ours_to_alter(reshaping->table) || !changes_types_or_key(reshaping))
		return false;
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
	{
		char *value = NULL;

		if (reshaping->origins[i] < 0 && (value = reshaping_fill_sql(reshaping, i)) == NULL)
			value = "NULL";
		values = lappend(values, value);
	}
	return refill(reshaping, values, (OwnColumns){0},
				  psprintf("%s t", target_qualified_name(reshaping->table->target)));
}

/*
 * Whether triggers, rules or logical decoding are to hear of each row that changes.  Only pgoutput
 * is known to keep to publications; the plugin of our own destinations does not.
 */
static bool
changes_are_heard(Oid target)
{
	Relation heap = table_open(target, NoLock);
	bool watched = relation_is_watched(heap);

	table_close(heap, NoLock);
	return watched || catalog_query("SELECT FROM pg_publication_tables"
									" WHERE format('%I.%I', schemaname, tablename) = $1"
									" UNION ALL SELECT FROM pg_replication_slots"
									" WHERE database = current_database() AND plugin <> 'pgoutput'",
									"t", target_qualified_name(target))
							  .count > 0;
}

/* A row without a predecessor gets the default.  False if only INSERT can fill a column. */
static bool
find_own_columns(const TableRecord *table, OwnColumns *own)
{
	SqlRows rows = catalog_query(
		"SELECT attidentity <> '' OR attgenerated <> '', attname::text,"
		"  format('CASE WHEN t.ctid IS NULL THEN (%s)::%s ELSE t.%I END',"
		"   coalesce(pg_get_expr(adbin, adrelid), pg_get_expr(typdefaultbin, 0), 'NULL'),"
		"   format_type(atttypid, atttypmod), attname)"
		" FROM pg_attribute JOIN pg_type y ON y.oid = atttypid"
		" LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum"
		" WHERE attrelid = $1 AND attnum > 0 AND attname <> ALL ($2)",
		"oT", table->target, table->target_columns);

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);

		if (sql_next_bool(&row))
			return false;
		own->names = lappend(own->names, sql_next_text(&row));
		own->values = lappend(own->values, sql_next_text(&row));
	}
	return true;
}

static char *
old_cast_sql(const Reshaping *reshaping, int column)
{
	const char *type = target_type_sql(reshaping->new, column);

	if (!reshaping_holds_old_values(reshaping, column))
		return psprintf("NULL::%s", type);
	return psprintf("t.%s::%s", quote_identifier(reshaping_old_name(reshaping, column)), type);
}

static char *
new_cast_sql(const Reshaping *reshaping, int column)
{
	return psprintf("c.c%d::%s", column + 1, target_type_sql(reshaping->new, column));
}

static char *
same_values_sql(const Reshaping *reshaping)
{
	StringInfoData old;
	StringInfoData new;

	initStringInfo(&old);
	initStringInfo(&new);
	for (int i = 0; i < reshaping->new_shape->data_count; i++)
	{
		appendStringInfo(&old, "%s%s", i > 0 ? ", " : "", old_cast_sql(reshaping, i));
		appendStringInfo(&new, "%s%s", i > 0 ? ", " : "", new_cast_sql(reshaping, i));
	}
	return psprintf("record_image_eq(ROW(%s), ROW(%s))", old.data, new.data);
}

static char *
same_key_sql(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new->key;
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];

		appendStringInfo(&sql, "%s%s", i > 0 ? " AND " : "",
						 equality_sql(old_cast_sql(reshaping, column),
									  new_cast_sql(reshaping, column),
									  reshaping->new->codec.columns[column].type));
	}
	return sql.data;
}

/* A row that has not changed keeps its system columns. */
static char *
new_value_sql(const Reshaping *reshaping, int column)
{
	if (column < reshaping->new_shape->data_count || reshaping->origins[column] < 0)
		return psprintf("c.c%d", column + 1);
	return psprintf("CASE WHEN t.ctid IS NOT NULL AND %s THEN t.%s ELSE c.c%d END",
					same_values_sql(reshaping),
					quote_identifier(reshaping_old_name(reshaping, column)), column + 1);
}

/* Whether no new row can have two predecessors.  The lock keeps it so. */
static bool
old_keys_are_unique(const Reshaping *reshaping)
{
	const RowKey *key = &reshaping->new->key;
	List *names = NIL;

	for (int i = 0; i < key->count; i++)
		names = lappend(names, unconstify(char *, reshaping_old_name(reshaping, key->columns[i])));
	target_lock(reshaping->table, reshaping->table->target, ShareRowExclusiveLock);
	return !target_has_repeated_key(reshaping->table->target, names, NULL, "true");
}

/* Any DDL would, but for that which adds indexes. */
static bool
merge_would_lock_out_readers(const Reshaping *reshaping)
{
	const TableRecord *table = reshaping->table;
	const SchemaTable *old = table->definition;
	SchemaTable rest = *schema_table_copy(reshaping->definition);

	rest.index_count = 0;
	for (int i = 0; i < reshaping->definition->index_count; i++)
		for (int j = 0; j < old->index_count; j++)
			if (schema_names_equal(reshaping->definition->indexes[i].name, old->indexes[j].name))
				rest.indexes[rest.index_count++] = reshaping->definition->indexes[i];
	return !schema_tables_equal(old, &rest) || changes_types_or_key(reshaping) ||
		   !options_shape_alike(&table->options, &table->target_options);
}

bool
refill_with_new_rows(Reshaping *reshaping, Oid relation, List *columns)
{
	const TableRecord *table = reshaping->table;
	const char *pairing = "false";
	OwnColumns own = {0};
	List *values = NIL;

	if (!is_ours_to_alter(table) || table->options.mode != MODE_MIRROR ||
		!merge_would_lock_out_readers(reshaping) || changes_are_heard(table->target) ||
		!find_own_columns(table, &own))
		return false;

	if (!reshaping->emptied && (own.names != NIL || table->options.system_columns))
	{
		if (!old_keys_are_unique(reshaping))
			return false;
		pairing = same_key_sql(reshaping);
	}
	for (int i = 0; i < reshaping->new->codec.column_count; i++)
		values = lappend(values, new_value_sql(reshaping, i));
	provisional_note_unchecked(table->id);
	return refill(reshaping, values, own,
				  psprintf("%s LEFT JOIN %s t ON %s",
						   target_rows_sql(reshaping->new, relation, columns),
						   target_qualified_name(table->target), pairing));
}

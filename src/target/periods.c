/*
 * periods.c
 *		Which columns and key the table of a history had at each time.
 *
 * The versions alone do not tell which columns a table had.  When MySQL adds a column, no row is
 * logged, yet the latest versions must equal MySQL's rows, so all old versions get the column's
 * default.  When MySQL drops a column, the old versions keep their values.  So each such change
 * starts a "period", and as_of() shows only the columns of the period that contains its moment.
 *
 * Periods belong to the relation, and outlast the table's removal from its source.  They call each
 * column by its present name.  Shards that share a history each have their own periods.  A history
 * whose table has never changed may have no period yet, which means that the table has always been
 * as it is now.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "relation/relation.h"
#include "target/periods.h"

static bool
is_history(const TableRecord *table)
{
	return table->definition != NULL && table->target_options.mode == MODE_HISTORY &&
		   OidIsValid(table->target);
}

static Period *
present_period(const TableRecord *table)
{
	const Shape *shape = shape_of_target(table);
	const RowKey *key = &shape->target->key;
	Period *period = palloc0(sizeof(Period));

	if (table->options.source_column != NULL)
		period->shards = list_make1(pstrdup(table->options.shard));
	for (int i = 0; !key->keyless && i < key->count; i++)
		period->key = lappend(period->key, list_nth(table->target_columns, key->columns[i]));
	period->columns = list_truncate(list_copy(table->target_columns), shape->data_count);
	period->last_order = PG_INT64_MAX;
	return period;
}

/*
 * Returns facts about the table's last period: its first_order, whether it has the given key,
 * whether it has the given columns, and its start if the table did not exist in it.
 */
static SqlRows
compare_with_last(const TableRecord *table, const Period *period)
{
	return catalog_query("SELECT first_order, key @> $3 AND key <@ $3,"
						 " columns @> $4 AND columns <@ $4, CASE columns WHEN '{}' THEN since END"
						 " FROM mysql_cdc.history_periods"
						 " WHERE target = $1 AND shard = $2 ORDER BY id DESC LIMIT 1",
						 param_oid(table->target), param_text(table_shard(table)),
						 param_texts(period->key), param_texts(period->columns));
}

static void
add_period(const TableRecord *table, const Period *period, TimestampTz since)
{
	catalog_query("INSERT INTO mysql_cdc.history_periods (target, shard, since, first_order, key,"
				  " columns) VALUES ($1, $2, coalesce($3, '-infinity'), $4, $5, $6)",
				  param_oid(table->target), param_text(table_shard(table)), param_time(since),
				  param_int64(period->first_order), param_texts(period->key),
				  param_texts(period->columns));
}

void
periods_begin(const TableRecord *table)
{
	if (is_history(table) && compare_with_last(table, &(Period){0}).count == 0)
		add_period(table, present_period(table), 0);
}

static int64
next_order(const TableRecord *table)
{
	RoleScope scope;
	SqlRows rows;
	SqlRow row;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	rows = sql_run("SELECT max(" ORDER_COLUMN ")::bigint + 1 FROM %s",
				   target_qualified_name(table->target));
	role_scope_leave(&scope);
	row = sql_row(&rows, 0);
	return sql_next_int64(&row);
}

void
periods_advance(const TableRecord *table, const Stamp *stamp)
{
	Period *period;
	SqlRows last;
	SqlRow row;
	TimestampTz dropped_at;
	bool same_key;
	bool same_columns;

	if (!is_history(table))
		return;
	periods_begin(table);
	period = present_period(table);
	last = compare_with_last(table, period);
	row = sql_row(&last, 0);
	period->first_order = sql_next_int64(&row);
	same_key = sql_next_bool(&row);
	same_columns = sql_next_bool(&row);
	dropped_at = sql_next_int64(&row);
	if (same_key && same_columns)
		return;
	if (!same_key)
		period->first_order = next_order(table);

	/*
	 * If MySQL dropped the table and a mend has now found it again, we do not know when it was
	 * created.  The history may get logged changes from before this moment, and as_of() must show
	 * them, so the period starts when the table was last known to be missing.  Where the log shows
	 * the creation, periods_end() has been called for that time too.
	 */
	add_period(table, period,
			   dropped_at != 0 && stamp->found_as != NULL ? dropped_at : stamp->time);
}

#define RENAMED(names)                                                                             \
	"ARRAY(SELECT coalesce($4[array_position($3, name)], name)"                                    \
	" FROM unnest(" names ") WITH ORDINALITY n (name, place) ORDER BY place)"

void
periods_rename(const TableRecord *table, List *old_names, List *new_names)
{
	if (!is_history(table))
		return;
	catalog_query("UPDATE mysql_cdc.history_periods"
				  " SET key = " RENAMED("key") ", columns = " RENAMED(
					  "columns") " WHERE target = $1 AND shard = $2 AND $3 <> $4",
				  param_oid(table->target), param_text(table_shard(table)), param_texts(old_names),
				  param_texts(new_names));
}

void
periods_end(const TableRecord *table, TimestampTz since)
{
	if (!is_history(table))
		return;
	periods_begin(table);
	catalog_query("INSERT INTO mysql_cdc.history_periods (target, shard, since, first_order, key,"
				  " columns) SELECT target, shard, $3, first_order, key, '{}'"
				  " FROM mysql_cdc.history_periods WHERE target = $1 AND shard = $2"
				  " ORDER BY id DESC LIMIT 1",
				  param_oid(table->target), param_text(table_shard(table)), param_time(since));
}

void
periods_forget(Oid target)
{
	catalog_query("WITH p AS (DELETE FROM mysql_cdc.history_periods WHERE target = $1)"
				  " DELETE FROM mysql_cdc.history_targets WHERE target = $1",
				  param_oid(target));
}

List *
periods_at(Oid target, TimestampTz moment)
{
	SqlRows rows = catalog_query(
		"SELECT array_remove(array_agg(shard), ''), key, columns, first_order, last_order FROM ("
		" SELECT DISTINCT ON (shard) *, (SELECT coalesce(min(first_order) - 1, $3)"
		"  FROM mysql_cdc.history_periods later WHERE target = $1 AND shard = p.shard"
		"  AND first_order > p.first_order) AS last_order"
		" FROM mysql_cdc.history_periods p"
		" WHERE target = $1 AND since <= coalesce($2, '2000-01-01 UTC') ORDER BY shard, id DESC) p"
		" GROUP BY 2, 3, 4, 5",
		param_oid(target), param_time(moment), param_int64(PG_INT64_MAX));
	List *periods = NIL;
	ListCell *cell;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Period *period = palloc(sizeof(Period));

		period->shards = sql_next_texts(&row);
		period->key = sql_next_texts(&row);
		period->columns = sql_next_texts(&row);
		period->first_order = sql_next_int64(&row);
		period->last_order = sql_next_int64(&row);
		if (period->columns != NIL)
			periods = lappend(periods, period);
	}
	foreach(cell, sql_ints(catalog_query("SELECT id FROM mysql_cdc.table_config WHERE target = $1",
										 param_oid(target))))
	{
		const TableRecord *table = table_load(lfirst_int(cell));

		if (is_history(table) && compare_with_last(table, &(Period){0}).count == 0)
			periods = lappend(periods, present_period(table));
	}
	if (periods == NIL && rows.count == 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a history", target_qualified_name(target)),
				errhint("Name a history_target, or the target of a table in mode \"history\"."));
	return periods;
}

List *
periods_all_columns(Oid target)
{
	SqlRows rows = catalog_query("SELECT ARRAY(SELECT DISTINCT unnest(columns)"
								 " FROM mysql_cdc.history_periods WHERE target = $1)",
								 param_oid(target));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

bool
periods_have_column(const TableRecord *table, const char *name)
{
	return catalog_query("SELECT FROM mysql_cdc.history_periods"
						 " WHERE target = $1 AND shard = $2 AND $3 = ANY (columns) LIMIT 1",
						 param_oid(table->target), param_text(table_shard(table)), param_text(name))
			   .count > 0;
}

/*
 * dropped.c
 *		The columns that MySQL has dropped, and that a target keeps for their past values.
 *
 * Nothing in the target tells such a column from one that the user has added.  But we must erase
 * its values when a rule comes to hide it, and rename it when MySQL uses its name again.  Rules
 * name a column as MySQL did, which the name in the target need not reveal, so we keep both names.
 *
 * Like a history's periods, the notes belong to the relation and a shard, and outlast the table's
 * removal from its source.
 */
#include "postgres.h"

#include "target/dropped.h"

void
dropped_note(const TableRecord *table, const char *name, const char *source_name)
{
	catalog_query("INSERT INTO mysql_cdc.dropped_columns VALUES ($1, $2, $3, $4)",
				  param_oid(table->target), param_text(table_shard(table)), param_text(name),
				  param_text(source_name));
}

void
dropped_rename(const TableRecord *table, const char *name, const char *new_name)
{
	if (catalog_query("UPDATE mysql_cdc.dropped_columns SET name = $4"
					  " WHERE target = $1 AND shard = $2 AND name = $3 RETURNING name",
					  param_oid(table->target), param_text(table_shard(table)), param_text(name),
					  param_text(new_name))
			.count == 0)
		dropped_note(table, new_name, name);
}

void
dropped_forget_reused(const TableRecord *table)
{
	catalog_query("DELETE FROM mysql_cdc.dropped_columns"
				  " WHERE target = $1 AND shard = $2 AND name = ANY ($3)",
				  param_oid(table->target), param_text(table_shard(table)),
				  param_texts(table->target_columns));
}

void
dropped_forget(Oid target)
{
	catalog_query("DELETE FROM mysql_cdc.dropped_columns WHERE target = $1", param_oid(target));
}

bool
dropped_includes(const TableRecord *table, const char *name)
{
	return catalog_query("SELECT FROM mysql_cdc.dropped_columns"
						 " WHERE target = $1 AND shard = $2 AND name = $3",
						 param_oid(table->target), param_text(table_shard(table)), param_text(name))
			   .count > 0;
}

List *
dropped_list(Oid target)
{
	SqlRows rows = catalog_query(
		"SELECT DISTINCT name, source_name FROM mysql_cdc.dropped_columns WHERE target = $1",
		param_oid(target));
	List *columns = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		DroppedColumn *column = palloc(sizeof(DroppedColumn));

		column->name = sql_next_text(&row);
		column->source_name = sql_next_text(&row);
		columns = lappend(columns, column);
	}
	return columns;
}

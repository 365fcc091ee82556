/*
 * remote.c
 *		Targets that keep rows on other servers.
 *
 * A target is "remote" if it is a foreign table or a Citus table, or has such a partition.
 *
 * A local target commits together with our position in the log, so each change is applied exactly
 * once.  Other servers commit before we do.  After a crash they may be ahead of our position, each
 * by a different amount, and the log is then replayed over rows that already have some of it.  That
 * gives the right result only if each change writes a whole row, or deletes one, by a key that
 * MySQL keeps unique.  The checks here refuse any table or setting that would need more.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "relation/relation.h"
#include "write/remote.h"

bool
relation_is_distributed(Oid relation)
{
	Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Oid index;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	if (!OidIsValid(catalog_id))
		return false;
	index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
	catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyInit(&key, get_attnum(catalog_id, "logicalrelid"), BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relation));
	scan = systable_beginscan(catalog, index, OidIsValid(index), NULL, 1, &key);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

bool
relation_is_remote(Oid relation)
{
	char kind = get_rel_relkind(relation);
	ListCell *cell;

	if (kind == '\0')
		return false;
	if (kind == RELKIND_FOREIGN_TABLE || relation_is_distributed(relation))
		return true;
	foreach(cell, find_inheritance_children(relation, AccessShareLock))
	{
		if (relation_is_remote(lfirst_oid(cell)))
			return true;
	}
	return false;
}

static void
refuse(const TableRecord *table, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot replicate MySQL table %s into %s, which has rows on other servers",
				   table_label(table), target_qualified_name(table->target)),
			errdetail("%s", detail), errhint("%s", hint));
}

static void
check_mode(const TableRecord *table)
{
	if (table->options.mode == MODE_HISTORY || table->options.history_target != NULL)
		refuse(table, "A history would have a change twice if it is applied again after a crash.",
			   "Use another mode, or a local target.");
}

void
remote_choose_options(TableRecord *table)
{
	TableOptions defaults;

	if (!relation_is_remote(table->target))
		return;

	/* Refuse a history now, before another error asks the user to add its columns in vain. */
	check_mode(table);
	defaults = options_parse("{\"follow_ddl\": false}");
	table->options = options_merge(&defaults, table->options.json);
	table_save_options(table);
}

/*
 * Refuses a partition key that an update could change.  Postgres does not move a row out of a
 * foreign partition, so the row would stay where later queries do not look for it.
 */
static void
check_partitioning(const Mapping *mapping, Oid parent)
{
	Bitmapset *changing = NULL;
	Relation relation;
	bool moves;
	ListCell *cell;

	if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE || !relation_is_remote(parent))
		return;
	relation = table_open(parent, AccessShareLock);
	foreach(cell, mapping->column_names)
	{
		if (!mapping->key.includes[foreach_current_index(cell)])
			changing = bms_add_member(changing, get_attnum(parent, lfirst(cell)) -
													FirstLowInvalidHeapAttributeNumber);
	}
	moves = has_partition_attrs(relation, changing, NULL);
	table_close(relation, NoLock);
	if (moves)
		refuse(
			mapping->table,
			"It is partitioned by a column outside the key, and rows cannot move between servers.",
			"Partition it by columns of the key.");
	foreach(cell, find_inheritance_children(parent, AccessShareLock))
		check_partitioning(mapping, lfirst_oid(cell));
}

/*
 * Refuses a distribution column that an update could change, since Citus does not move rows between
 * shards.  A reference table has no distribution column.
 */
static void
check_distribution(const Mapping *mapping, Oid relation)
{
	SqlRows rows;

	if (!relation_is_distributed(relation))
		return;
	rows = catalog_query("SELECT column_to_column_name(logicalrelid, partkey)"
						 " FROM pg_dist_partition WHERE logicalrelid = $1 AND partkey IS NOT NULL",
						 param_oid(relation));
	for (int i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		int column = names_position(mapping->column_names, sql_next_text(&row));

		if (column >= 0 && !mapping->key.includes[column])
			refuse(
				mapping->table,
				"It is distributed by a column outside the key, and rows cannot move between servers.",
				"Distribute it by a column of the key.");
	}
}

void
remote_check_shape(const Shape *shape, bool polled, bool logs_cascades)
{
	const Mapping *mapping = shape->target;
	const TableRecord *table = mapping->table;
	bool reads_log = table->options.stream && !polled;

	check_mode(table);
	if (mapping->key.keyless || (mapping->key.declared && reads_log))
		refuse(
			table,
			"Without a key that MySQL keeps unique, a change cannot be applied again after a crash.",
			"Give the table a primary key in MySQL and keep it, or use a local target.");
	if (reads_log && !logs_cascades && first_cascade(shape->source->definition) != NULL)
		refuse(
			table,
			"MySQL does not log what cascades do to the table, and they cannot be applied again after a crash.",
			"Use a local target.");
	if (polled && table->options.feed)
		refuse(table, "A poll has no event for a row that reached the target before a crash.",
			   "Leave the feed out, or use a local target.");
	if (table->options.follow_ddl)
		refuse(table, "Schema changes would not reach those servers.",
			   "Set follow_ddl => false, and make them yourself.");

	/* The rest needs the names of the target's columns, so use the shape that it has now. */
	mapping = shape_of_target(table)->target;
	check_partitioning(mapping, table->target);
	check_distribution(mapping, table->target);
}

void
remote_check_log(const TableRecord *table, Connection *connection)
{
	QueryResult *settings = connection_query(
		connection, "SHOW GLOBAL VARIABLES WHERE value NOT IN ('FULL', '') AND variable_name IN"
					" ('binlog_row_image', 'binlog_row_value_options')");

	if (settings->row_count > 0)
		refuse(
			table,
			psprintf(
				"With %s = %s the log has parts of rows, which cannot be applied again after a crash.",
				result_value(settings, 0, 0), result_value(settings, 0, 1)),
			"Have MySQL log whole rows, or use a local target.");
}

/*
 * scrub.c
 *		Erasing the values of newly hidden columns from the catalog.
 *
 * The target loses a hidden column when it is fitted to the new options.  This file erases the
 * column's values everywhere else, in the transaction that hides it.  They can be in kept events,
 * the originals of altered values, details in the event log, a poll's place, and prepared XA
 * transactions.  The caller holds the source's lock, so no worker can commit a row of the old shape
 * afterwards.
 *
 * An event's fields have the names that the columns had at the time, and a hidden column may have
 * had any name.  So we list the fields that are known to be harmless, and remove all others.
 * table_config.former_columns has the earlier names of the columns that are still shown.
 */
#include "postgres.h"

#include "access/xact.h"

#include "binlog/table_map.h"
#include "catalog/events.h"
#include "feed/scrub.h"
#include "shape/rules.h"
#include "shape/shape.h"

/* The target's columns, grouped by what the new options mean for their past values. */
typedef struct Verdict
{
	bool hides_more;
	List *shown_ids;
	List *hidden_ids;
	List *unmasked_names; /* of the shown columns that have no transform */
} Verdict;

/*
 * Workers go on committing until the caller gets the source's lock.  An older snapshot would not
 * show their last rows, which would then keep the hidden values.  scrub_added_table() avoids that
 * by taking the latest snapshot for each query.  scrub_altered_table() cannot, because it also
 * relies on the table's record, which the caller has read with the transaction's snapshot.
 */
static void
require_fresh_snapshots(const TableRecord *table)
{
	if (IsolationUsesXactSnapshot())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("hiding a column of MySQL table %s needs the isolation level READ COMMITTED",
				   table_label(table)),
			errdetail(
				"Its values have to be erased from all that was stored up to now, which this transaction may not see."),
			errhint("Make the call after BEGIN ISOLATION LEVEL READ COMMITTED."));
}

static Verdict
judge_columns(const TableRecord *table, const SchemaTable *definition)
{
	const Shape *shape = table->definition ? shape_of_target(table) : NULL;
	Verdict verdict = {0};

	for (int i = 0; shape != NULL && i < shape->data_count; i++)
	{
		const Recipe *recipe = &shape->recipes[i];
		int id = list_nth_int(table->column_ids, i);
		bool hidden = rules_retire_values(&table->options, recipe->label, recipe->transform,
										  recipe->source_column < 0);

		verdict.hides_more |= hidden;

		/* The options know a column by its name in MySQL, where it may have been renamed since. */
		if (hidden || (recipe->source_column >= 0 && definition != NULL &&
					   schema_find_column(definition, recipe->label) < 0))
		{
			verdict.hidden_ids = lappend_int(verdict.hidden_ids, id);
			continue;
		}
		verdict.shown_ids = lappend_int(verdict.shown_ids, id);
		if (recipe->transform == NULL)
			verdict.unmasked_names =
				lappend(verdict.unmasked_names, list_nth(table->target_columns, i));
	}
	return verdict;
}

static List *
harmless_fields(const TableRecord *table, const Verdict *verdict)
{
	SqlRows rows = catalog_query(
		"SELECT ARRAY(SELECT name FROM mysql_cdc.table_config c, LATERAL ("
		"  SELECT * FROM unnest(column_ids, target_columns) UNION ALL"
		"  SELECT * FROM jsonb_to_recordset(former_columns) AS (id integer, name text)) n (id, name)"
		" WHERE c.id = $1 GROUP BY name"
		" HAVING bool_or(n.id = ANY ($2)) AND NOT bool_or(n.id = ANY ($3)))",
		param_int(table->id), param_ints(verdict->shown_ids), param_ints(verdict->hidden_ids));
	SqlRow row = sql_row(&rows, 0);

	return sql_next_texts(&row);
}

static void
scrub_events(List *subjects, List *kept_fields)
{
	if (subjects != NIL)
		catalog_query_latest(
			"UPDATE mysql_cdc.feed_events"
			" SET key = key - ARRAY(SELECT jsonb_object_keys(key - $2)),"
			"  value = value - ARRAY(SELECT jsonb_object_keys(value - $2)),"
			"  old_value = old_value - ARRAY(SELECT jsonb_object_keys(old_value - $2))"
			" WHERE subject = ANY ($1) AND operation <> 'ddl'"
			" AND '{}' <> ANY (ARRAY[key - $2, value - $2, old_value - $2])",
			param_ints(subjects), param_texts(kept_fields));
}

/*
 * Scrubs the events of earlier tables that had this table's name.  We know neither their columns
 * nor their masks, so we keep only the fields that this table shows without a transform.
 */
static void
scrub_predecessors(const TableRecord *table, const Verdict *verdict)
{
	scrub_events(sql_ints(catalog_query_latest(
					 "SELECT id FROM mysql_cdc.feed_subjects WHERE table_id <> $1 AND table_id IN ("
					 " SELECT table_id FROM mysql_cdc.feed_subjects"
					 " JOIN mysql_cdc.source_config c ON c.name = source"
					 " WHERE c.id = $2 AND source_database = $3 AND source_table = $4)",
					 param_int(table->id), param_int(table->source_id), param_text(table->database),
					 param_text(table->name))),
				 verdict->unmasked_names);
}

/*
 * Erases from the event log whatever may quote a hidden value.  That is the detail of each of this
 * table's entries, and for an error also its message.  It is also the detail of every "recopy"
 * entry of the source, which can hold a MySQL statement with values from any table.
 */
static void
scrub_event_log(const TableRecord *table)
{
	catalog_query_latest(
		"UPDATE mysql_cdc.event_log SET detail = NULL, message = CASE event WHEN 'error'"
		"  THEN 'the message is withheld, as it may quote a hidden value' ELSE message END"
		" WHERE source = (SELECT name FROM mysql_cdc.source_config WHERE id = $1)"
		" AND (target = $2 OR source_database = $3 AND source_table = $4 OR event = 'recopy')"
		" AND (detail IS NOT NULL OR event = 'error')",
		param_int(table->source_id), param_oid(table->target), param_text(table->database),
		param_text(table->name));
}

/*
 * Replaces the stored rows by an empty event, which causes the table to be mended when the XA
 * transaction commits.
 */
static void
scrub_prepared_rows(const TableRecord *table)
{
	SqlRows rows = catalog_query_latest(
		"SELECT DISTINCT table_map, mariadb, version FROM mysql_cdc.prepared_transactions"
		" LEFT JOIN mysql_cdc.source_servers USING (source_id)"
		" WHERE source_id = $1 AND length(event) > 0",
		param_int(table->source_id));

	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		Bytes body = sql_next_bytes(&row);
		bool mariadb = sql_next_bool(&row);
		TableMap *map = table_map_parse((const uint8 *) body.data, body.length,
										(Flavor){mariadb, sql_next_int(&row)});

		if (schema_names_equal(map->database, table->database) &&
			schema_names_equal(map->name, table->name))
			catalog_query_latest("UPDATE mysql_cdc.prepared_transactions SET event = ''"
								 " WHERE source_id = $1 AND table_map = $2",
								 param_int(table->source_id), param_bytes(&body));
	}
}

void
scrub_altered_table(const TableRecord *table, const TableOptions *old,
					const SchemaTable *definition)
{
	Verdict verdict = judge_columns(table, definition);

	for (int i = 0; definition != NULL && i < definition->column_count; i++)
		verdict.hides_more |= rules_hide_column(&table->options, definition->columns[i].name) &&
							  !rules_hide_column(old, definition->columns[i].name);
	if (!verdict.hides_more)
		return;

	require_fresh_snapshots(table);
	scrub_events(
		sql_ints(catalog_query("SELECT id FROM mysql_cdc.feed_subjects WHERE table_id = $1",
							   param_int(table->id))),
		harmless_fields(table, &verdict));
	scrub_predecessors(table, &verdict);
	scrub_event_log(table);
	scrub_prepared_rows(table);

	/*
	 * The originals of altered values and the place of a poll may hold hidden values too.  They can
	 * simply be deleted: the new options cause a mend, which records them again.
	 */
	altered_values_forget(table->id);
	catalog_query("DELETE FROM mysql_cdc.poll_progress WHERE table_id = $1", param_int(table->id));
}

bool
scrub_has_events_to_judge(const TableRecord *table)
{
	return catalog_query_latest(
			   "SELECT FROM mysql_cdc.feed_subjects WHERE source_table = $1 LIMIT 1",
			   param_text(table->name))
			   .count > 0;
}

void
scrub_added_table(const TableRecord *table)
{
	const SchemaTable *definition = table->definition;
	bool hides = definition == NULL && rules_hide_something(&table->options);
	Verdict verdict;

	for (int i = 0; definition != NULL && i < definition->column_count; i++)
		hides |= rules_hide_column(&table->options, definition->columns[i].name);
	if (!hides)
		return;
	verdict = judge_columns(table, NULL);
	scrub_predecessors(table, &verdict);
	scrub_event_log(table);
	scrub_prepared_rows(table);
}

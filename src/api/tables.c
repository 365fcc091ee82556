/*
 * tables.c
 *		The SQL functions that list, change, resync and remove tables.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/alter.h"
#include "api/arguments.h"
#include "api/options.h"
#include "base/compat.h"
#include "base/scratch.h"
#include "catalog/events.h"
#include "catalog/pattern.h"
#include "catalog/shared.h"
#include "target/create.h"

PG_FUNCTION_INFO_V1(mysql_cdc_list_tables);
PG_FUNCTION_INFO_V1(mysql_cdc_alter_table);
PG_FUNCTION_INFO_V1(mysql_cdc_remove_table);
PG_FUNCTION_INFO_V1(mysql_cdc_resync);

/* 0 if the table has no key. */
static Datum
key_array(const SchemaTable *definition)
{
	const SchemaIndex *key = definition ? schema_row_key(definition) : NULL;
	ArrayBuildState *names = NULL;

	for (int i = 0; key != NULL && i < key->part_count; i++)
		names = accumArrayResult(
			names, CStringGetTextDatum(definition->columns[key->parts[i].column].name), false,
			TEXTOID, CurrentMemoryContext);
	return names ? makeArrayResult(names, CurrentMemoryContext) : (Datum) 0;
}

static void
list_database(Upstream *upstream, const char *database, ReturnSetInfo *result)
{
	ListCell *cell;

	foreach(cell, upstream_list_tables(upstream, database, NULL))
	{
		const ListedTable *table = lfirst(cell);
		Datum key = key_array(upstream_describe(upstream, database, table->name));
		Datum values[] = {
			CStringGetTextDatum(database),
			CStringGetTextDatum(table->name),
			CStringGetTextDatum(table->engine ? table->engine : ""),
			key,
			Int64GetDatum(table->rows_estimated),
			BoolGetDatum(table_find(upstream->source->id, database, table->name) != 0)};
		bool nulls[lengthof(values)] = {[3] = key == (Datum) 0};

		CHECK_FOR_INTERRUPTS();
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
mysql_cdc_list_tables(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source(fcinfo);
	const char *wanted = PG_ARGISNULL(1) ? NULL : argument_required(fcinfo, 1, "database");
	Upstream *upstream;
	QueryResult *databases;

	source_check_owner(source);
	begin_materialized_result(fcinfo);
	upstream = source_connect(source);
	if (wanted == NULL)
		wanted = upstream->dsn->values[DSN_DATABASE];
	databases =
		connection_query(upstream->connection,
						 "SELECT schema_name FROM information_schema.schemata WHERE schema_name"
						 " NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
						 " ORDER BY 1");
	for (int i = 0; i < databases->row_count; i++)
		if (wanted == NULL || schema_names_equal(wanted, result_value(databases, i, 0)))
			list_database(upstream, upstream_normal_name(upstream, result_value(databases, i, 0)),
						  (ReturnSetInfo *) fcinfo->resultinfo);
	connection_close(upstream->connection);
	return (Datum) 0;
}

Datum
mysql_cdc_alter_table(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_locked(fcinfo);
	TableRecord *table = find_replicated_table(source, argument_required(fcinfo, 1, "table_name"));
	OptionChange change = {.source = source, .json = options_from_arguments(fcinfo, 2)};

	alter_options(&change, table);
	catalog_query("SELECT mysql_cdc.note_idle_triggers($1)", param_oid(table->target));
	if (change.upstream != NULL)
		connection_close(change.upstream->connection);
	PG_RETURN_VOID();
}

static void
refuse_to_orphan(SourceRecord *source, const TableRecord *parent)
{
	ListCell *cell;

	foreach(cell, table_ids_of_children(parent))
	{
		const TableRecord *child = table_load(lfirst_int(cell));

		for (int i = 0; child->id != parent->id && child->options.stream &&
						i < child->definition->foreign_key_count;
			 i++)
		{
			const SchemaForeignKey *foreign_key = &child->definition->foreign_keys[i];

			if (foreign_key_cascades(foreign_key) &&
				schema_names_equal(foreign_key->parent_database, parent->database) &&
				schema_names_equal(foreign_key->parent_name, parent->name) &&
				!source_connect(source)->server->logs_cascades)
				ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("MySQL table %s cannot be replicated without %s", table_label(child),
							   table_label(parent)),
						errdetail("Its foreign key \"%s\" cascades from that table.",
								  foreign_key->name),
						errhint("Remove that table first."));
		}
	}
}

Datum
mysql_cdc_remove_table(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_to_change(fcinfo, false);
	TableRecord *table = find_replicated_table(source, argument_required(fcinfo, 1, "table_name"));

	if (!table->life.dropped)
	{
		refuse_to_orphan(source, table);
		pattern_exclude_table(table);
	}
	event_record_for(table, "configuration", "removed", NULL);

	/* A copy worker's locks would keep us from dropping the table's link table. */
	shared_terminate_copies(source->id, table->id);
	target_forget(table);
	PG_RETURN_VOID();
}

Datum
mysql_cdc_resync(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_to_change(fcinfo, false);
	ListCell *cell;

	if (!PG_ARGISNULL(1))
	{
		TableRecord *table =
			find_replicated_table(source, argument_required(fcinfo, 1, "table_name"));

		if (table->life.dropped)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("MySQL table %s has been dropped", table_label(table)));
		alter_copy_again(table, "resync was called");
		PG_RETURN_VOID();
	}

	foreach(cell, table_ids(source->id))
	{
		MemoryContext caller = scratch_begin();
		TableRecord *table = table_load(lfirst_int(cell));

		if (!table->life.dropped)
			alter_copy_again(table, "resync was called");
		scratch_end(caller);
	}

	/*
	 * A resync of the whole source is how users get past a log that cannot be read, or accept
	 * another server.
	 */
	if (strcmp(source->state, "error") == 0 ||
		(source->last_error != NULL && source->restore_command != NULL))
		source_forget_position(source->id);
	source_set_state(source->id, "streaming", NULL);
	PG_RETURN_VOID();
}

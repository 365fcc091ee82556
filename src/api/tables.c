/*
 * tables.c
 *		The SQL functions that list, change, copy again and remove tables.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "api/options.h"
#include "base/compat.h"
#include "catalog/events.h"
#include "catalog/oids.h"
#include "poll/columns.h"
#include "stream/enrol.h"
#include "target/create.h"
#include "target/relation.h"
#include "target/remote.h"
#include "target/rules.h"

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
list_database(Origin *origin, const char *database, ReturnSetInfo *result)
{
	ListCell *cell;

	foreach(cell, origin_list_tables(origin, database, NULL))
	{
		const ListedTable *table = lfirst(cell);
		Datum key = key_array(origin_describe(origin, database, table->name));
		Datum values[] = {CStringGetTextDatum(database),
						  CStringGetTextDatum(table->name),
						  CStringGetTextDatum(table->engine ? table->engine : ""),
						  key,
						  Int64GetDatum(table->rows_estimated),
						  BoolGetDatum(table_find(origin->source->id, database, table->name) != 0)};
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
	Origin *origin;
	QueryResult *databases;

	source_check_owner(source);
	begin_materialized_result(fcinfo);
	origin = source_connect(source);
	if (wanted == NULL)
		wanted = origin->dsn->values[DSN_DATABASE];
	databases = connection_query(
		origin->connection, "SELECT schema_name FROM information_schema.schemata WHERE schema_name"
							" NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
							" ORDER BY 1");
	for (int i = 0; i < databases->row_count; i++)
		if (wanted == NULL || schema_names_equal(wanted, result_value(databases, i, 0)))
			list_database(origin, origin_normal_name(origin, result_value(databases, i, 0)),
						  (ReturnSetInfo *) fcinfo->resultinfo);
	connection_close(origin->connection);
	return (Datum) 0;
}

static void
copy_again(TableRecord *table, const char *reason)
{
	if (!table->options.copy)
	{
		table->options = options_with_copy(&table->options);
		table_save_options(table);
	}
	event_record_for(table, "recopy", reason, NULL);
	table_reset(table->id, false, false);
}

/* The rules that hide something and are not given anew must still fit, or they would lapse. */
static void
check_standing_rules(const TableOptions *old, const char *json, const SchemaTable *definition)
{
	TableOptions given = options_parse(json);
	TableOptions standing = options_without(old, json);

	standing.rename = standing.types = (OptionMap){0};
	if (rules_hide_something(&given) || !rules_hide_something(&standing))
		standing.doubt = NULL;
	rules_check_names(&standing, definition);
}

/* Raises unless the options fit the table as it is now, and those that cascade from it. */
static void
fit_options(SourceRecord *source, TableRecord *table, const TableOptions *old, const char *json)
{
	Origin *origin = source_connect(source);
	const SchemaTable *definition = origin_describe(origin, table->database, table->name);
	ListCell *cell;

	if (definition != NULL)
	{
		check_standing_rules(old, json, definition);
		rules_settle(&table->options, definition);
		shape_create(table, definition, 0);
		table_save_options(table);
		enrol_check_table(origin, table, definition);
	}
	foreach(cell, options_are_plain(&table->options) && table->options.stream ?
					  NIL :
					  table_ids_with_cascades(source->id))
	{
		const TableRecord *child = table_load(lfirst_int(cell));

		if (child->state != TABLE_ERROR && child->id != table->id)
			enrol_check_table(origin, child, child->definition);
	}
	connection_close(origin->connection);
}

/* Expressions run as the target's owner, or as whoever is to own a new target. */
static void
check_may_shape(const TableRecord *table)
{
	bool exists = relation_lock_if_exists(table->target, AccessShareLock);

	if (!has_privs_of_role(GetUserId(), table->owner) ||
		(exists &&
		 !has_privs_of_role(GetUserId(), target_lock(table, table->target, AccessShareLock))))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to alter MySQL table %s", table_label(table)),
			errdetail(
				"That takes the privileges of the role that added it, and of its target's owner."));
}

Datum
mysql_cdc_alter_table(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_to_change(fcinfo, false);
	TableRecord *table = find_replicated_table(source, argument_required(fcinfo, 1, "table_name"));
	const char *json = options_from_arguments(fcinfo, 2);
	TableOptions given = options_parse(json);
	TableOptions old = table->options;
	TableMode mode = table->target_options.mode;

	check_may_shape(table);
	table->options = options_merge(&old, json);
	if (!options_shape_alike(&old, &table->options))
		table->options =
			options_with_text(&table->options, "edition", psprintf("%d", old.edition + 1));
	options_check(source, &table->options);
	poll_check_columns(table);
	if (mode_keeps_past(mode) && table->options.mode != mode)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another mode would erase the past of MySQL table %s", table_label(table)),
				errhint("Remove the table, and add it again with another target."));
	if (table->options.follow_ddl && relation_is_remote(table->target))
		fit_options(source, table, &old, json);
	table_save_options(table);

	if (table->state == TABLE_DROPPED)
	{
		table->untidy = true;
		table_save(table);
	}
	else if (!options_shape_alike(&old, &table->options) || old.stream != table->options.stream ||
			 (table->state == TABLE_ERROR && !options_are_plain(&given)))
	{
		fit_options(source, table, &old, json);
		copy_again(table, options_are_plain(&table->options) && options_are_plain(&old) &&
								  old.stream == table->options.stream ?
							  "its key was changed" :
							  "its options were changed");
	}
	else if (table->copy_group != 0)
		copy_again(table, "its options were changed while it was being copied");
	PG_RETURN_VOID();
}

static void
refuse_to_orphan(SourceRecord *source, const TableRecord *parent)
{
	ListCell *cell;

	foreach(cell, table_ids_with_cascades(source->id))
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
	SourceRecord *source = argument_source(fcinfo);
	const char *name = argument_required(fcinfo, 1, "table_name");
	TableRecord *table;

	/* A copy worker would be in the way of dropping its staging table. */
	source = argument_source_to_change(fcinfo,
									   OidIsValid(find_replicated_table(source, name)->copy_into));
	table = find_replicated_table(source, name);
	if (table->state != TABLE_DROPPED)
	{
		refuse_to_orphan(source, table);
		pattern_exclude_table(table);
	}
	event_record_for(table, "configuration", "removed", NULL);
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

		if (table->state == TABLE_DROPPED)
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("MySQL table %s has been dropped", table_label(table)));
		copy_again(table, "resync was called");
		PG_RETURN_VOID();
	}

	foreach(cell, table_ids(source->id))
	{
		TableRecord *table = table_load(lfirst_int(cell));

		if (table->state != TABLE_DROPPED)
			copy_again(table, "resync was called");
	}

	/* This is the way past a log that cannot be read, or a server that is not the same. */
	if (strcmp(source->state, "error") == 0 ||
		(source->last_error != NULL && source->restore_command != NULL))
		source_forget_position(source->id);
	source_set_state(source->id, "streaming", NULL);
	PG_RETURN_VOID();
}

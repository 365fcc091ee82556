/*
 * confirm.c
 *		Having the server confirm the cascades and partitions that were read from the text of DDL.
 *
 * Every TABLE_MAP event checks a definition's columns, but nothing in the log checks its foreign
 * keys.  And the text of DDL can mislead.  Only InnoDB keeps the foreign keys that it is given, but
 * the log omits the default engine, and the server may substitute another engine for the one that
 * was named.  So a table whose keys came from such text is compared with the server's own
 * definition.
 *
 * The server shows today's definition, which may be ahead of the stream.  A difference in the keys
 * therefore counts only once the stream has read all that was logged when the difference was found.
 * A difference in the engine counts at once.  Such a difference is rarely due to lag, and if we
 * waited, cascades that never happened would reach the target and its feed.
 *
 * Nothing in the log checks a table's partitions either, and DDL may not tell their bounds.  So
 * after a statement about partitions we adopt the server's, after the same wait.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "source/confirm.h"
#include "source/doubt.h"
#include "source/enrol.h"

/* The stream stands still while the server is asked. */
#define MAX_TABLES_AT_ONCE 200

void
confirm_note_statement(Table *table, const Statement *statement)
{
	/* The statement may be the reason for a difference that was found earlier. */
	table->keys_differed_at = (LogPoint){0};

	/* A rename may hand a definition to another table before it has been confirmed. */
	if (statement_declares_foreign_key(statement) || statement_changes_partitions(statement) ||
		first_cascade(table->record->definition) != NULL ||
		statement->kind == STATEMENT_RENAME_TABLES)
		table_set_keys_unconfirmed(table->id, true);
}

/*
 * Compares two foreign keys, ignoring their names.  `a` is a key of `table_a`, and `b` of
 * `table_b`.
 */
static bool
keys_act_alike(const Upstream *upstream, const SchemaTable *table_a, const SchemaForeignKey *a,
			   const SchemaTable *table_b, const SchemaForeignKey *b)
{
	if (a->on_delete != b->on_delete || a->on_update != b->on_update ||
		a->column_count != b->column_count ||
		strcmp(upstream_normal_name(upstream, a->parent_database),
			   upstream_normal_name(upstream, b->parent_database)) != 0 ||
		strcmp(upstream_normal_name(upstream, a->parent_name),
			   upstream_normal_name(upstream, b->parent_name)) != 0)
		return false;
	for (int i = 0; i < a->column_count; i++)
		if (!schema_names_equal(table_a->columns[a->columns[i]].name,
								table_b->columns[b->columns[i]].name) ||
			!schema_names_equal(a->parent_columns[i], b->parent_columns[i]))
			return false;
	return true;
}

static bool
cascades_agree(const Upstream *upstream, const SchemaTable *ours, const SchemaTable *theirs)
{
	bool *paired = palloc0(theirs->foreign_key_count * sizeof(bool));

	for (int i = 0; i < ours->foreign_key_count; i++)
	{
		bool found = !foreign_key_cascades(&ours->foreign_keys[i]);

		for (int j = 0; !found && j < theirs->foreign_key_count; j++)
			if (!paired[j] && keys_act_alike(upstream, ours, &ours->foreign_keys[i], theirs,
											 &theirs->foreign_keys[j]))
				found = paired[j] = true;
		if (!found)
			return false;
	}
	for (int j = 0; j < theirs->foreign_key_count; j++)
		if (!paired[j] && foreign_key_cascades(&theirs->foreign_keys[j]))
			return false;
	return true;
}

/*
 * Returns a place in the log that is after all the DDL reflected in `definition`, which may be
 * NULL.  DDL on a parent can show in its child's keys before it is logged, but it keeps the parent
 * locked until it is logged.
 */
static LogPoint
point_after(Upstream *upstream, const SchemaTable *definition)
{
	for (int i = 0; definition != NULL && i < definition->foreign_key_count; i++)
	{
		const SchemaForeignKey *key = &definition->foreign_keys[i];

		connection_try_query(upstream->connection,
							 psprintf("SHOW CREATE TABLE %s",
									  quote_mysql_table(key->parent_database, key->parent_name)));
	}
	return server_log_end(upstream->connection, NULL);
}

/* Returns whether the table now has the server's partitions.  It may have been reloaded. */
static bool
adopt_partitions(Registry *registry, Table *table, const SchemaTable *theirs, LogPoint applied)
{
	SchemaTable *ours = table->record->definition;

	if (!point_is_valid(table->partitions_shown_at))
	{
		MemoryContext caller;

		if (partitionings_equal(ours->partitioning, theirs->partitioning))
			return true;
		caller = MemoryContextSwitchTo(table->context);
		table->shown_partitions = partitioning_copy(theirs->partitioning);
		MemoryContextSwitchTo(caller);
		table->partitions_shown_at = server_log_end(registry->upstream->connection, NULL);
	}
	if (point_compare(applied, table->partitions_shown_at) < 0)
		return false;
	ours->partitioning = table->shown_partitions;
	table_save(table->record);
	registry_reload(registry, table->id);
	return true;
}

/* Returns whether the check is over: the keys were confirmed, or the table is to be mended. */
static bool
confirm_table(Registry *registry, Table *table, LogPoint applied)
{
	Upstream *upstream = registry->upstream;
	const SchemaTable *ours = table->record->definition;
	const SchemaTable *theirs = enrol_try_to_describe(upstream, table->record);

	if (theirs != NULL && strcmp(ours->engine, theirs->engine) != 0)
	{
		doubt_definition(registry, table, applied,
						 psprintf("MySQL gave the table the engine \"%s\", not \"%s\"",
								  theirs->engine, ours->engine),
						 NULL);
		return true;
	}
	if (theirs == NULL ||
		!(upstream->server->logs_cascades || cascades_agree(upstream, ours, theirs)))
	{
		if (!point_is_valid(table->keys_differed_at))
			table->keys_differed_at = point_after(upstream, theirs);
		if (point_compare(applied, table->keys_differed_at) < 0)
			return false;

		/* If the account cannot see the table, a mend could not read it either. */
		if (theirs != NULL)
			doubt_definition(registry, table, applied,
							 "the table's cascading foreign keys are not what the log implied",
							 NULL);
	}
	else if (!adopt_partitions(registry, table, theirs, applied))
		return false;
	table_set_keys_unconfirmed(table->id, false);
	return true;
}

bool
confirm_cascades(Registry *registry, LogPoint applied)
{
	bool some_left = false;
	int asked = 0;
	ListCell *cell;

	foreach(cell, table_ids_keys_unconfirmed(registry->upstream->source->id))
	{
		Table *table = registry_peek(registry, lfirst_int(cell));

		CHECK_FOR_INTERRUPTS();
		if (table == NULL || table->lane != LANE_MAIN ||
			point_compare(applied, table->keys_differed_at) < 0 ||
			point_compare(applied, table->partitions_shown_at) < 0 || ++asked > MAX_TABLES_AT_ONCE)
			some_left = true;
		else
			some_left |= !confirm_table(registry, registry_open(registry, table), applied);
	}
	return some_left;
}

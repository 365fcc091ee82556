/*
 * ddl_alter.c
 *		Following ALTER TABLE, exactly where the log says enough, and else by way of a mend.
 *
 * The statement is first applied to the stored definition.  If that fails, MySQL is asked for the
 * definition instead; see ddl_give_up().  Otherwise the target is altered at this very place in the
 * log, so that it fits the row events that follow.
 *
 * MySQL logs no row events for what ALTER TABLE does to the existing rows.  The change is "exact"
 * if we can work that out ourselves: the values of each new column are known, the target's rows
 * prove that each changed column keeps its values (target/proof.c), and the rows of any emptied
 * partition can be found.  Anything that prevents this is an "obstacle".  The target is then
 * altered all the same, and the table is mended.
 *
 * change_target() does all the work on the target.  It may be rolled back, and run again by an
 * alter worker.  It must not query MySQL, so find_fills() does that beforehand.
 */
#include "postgres.h"

#include "pgtime.h"

#include "apply/shaped.h"
#include "catalog/deferred.h"
#include "follow/ddl.h"
#include "follow/redefine.h"
#include "follow/removal.h"
#include "shape/rules.h"
#include "shape/source_key.h"
#include "target/adoption.h"
#include "target/alter.h"
#include "target/proof.h"
#include "types/compatibility.h"
#include "types/narrowing.h"

typedef struct TargetChange
{
	const Ddl *ddl;
	Table *table;
	const Alteration *alteration;
	ColumnFills fills;
} TargetChange;

/* CURRENT_TIMESTAMP as the statement's session saw it, in the form of a constant. */
static const char *
statement_time(const Ddl *ddl, const SchemaColumn *column)
{
	pg_time_t seconds = ddl->timestamp;
	char utc[32];
	const char *time = utc;

	pg_strftime(utc, sizeof(utc), "%Y-%m-%d %H:%M:%S", pg_gmtime(&seconds));
	if (column->kind != COLUMN_TIMESTAMP)
	{
		if (column->kind != COLUMN_DATETIME || ddl->query.time_zone == NULL)
			return NULL;
		time = upstream_convert_time(ddl->registry->upstream, utc, "+00:00", ddl->query.time_zone);
		if (time == NULL)
			return NULL;
	}
	return psprintf("%.19s%.*s", time, column->scale > 0 ? column->scale + 1 : 0,
					psprintf(".%06u", ddl->query.microseconds));
}

/* Finds the value that existing rows got in a new column.  Returns false if only MySQL knows it. */
static bool
find_fill(const Ddl *ddl, const SchemaColumn *column, Bytes *fill)
{
	if (column->default_kind != DEFAULT_NOW || column->generated != NULL || column->row_start ||
		column->row_end)
		return mapping_constant_default(column, fill);
	fill->data = statement_time(ddl, column);
	fill->length = fill->data ? (int) strlen(fill->data) : 0;
	return fill->data != NULL;
}

/* The offset from UTC of the statement's session, if it is the same at all times.  Else NULL. */
static const char *
constant_utc_offset(const Ddl *ddl)
{
	Upstream *upstream = ddl->registry->upstream;
	const char *zone = ddl->query.time_zone;

	if (zone == NULL || zone[0] == '+' || zone[0] == '-')
		return zone;

	/*
	 * The server names its system zone by an abbreviation.  An abbreviation such as "GMT" or "+03"
	 * may hold for only part of the year.
	 */
	if (strcmp(zone, "SYSTEM") == 0 && upstream->online)
		zone = connection_query_value(upstream->connection, "SELECT @@system_time_zone");
	if (zone != NULL && (pg_strcasecmp(zone, "UTC") == 0 || pg_strcasecmp(zone, "Etc/UTC") == 0))
		return "+00:00";
	return NULL;
}

/*
 * Finds the values of all new columns.  This may query MySQL, so it is done before the target is
 * changed.
 */
static ColumnFills
find_fills(const Ddl *ddl, const SchemaTable *old, const Alteration *alteration)
{
	int count = alteration->table->column_count;
	ColumnFills fills = {palloc0(count * sizeof(Bytes)), palloc0(count * sizeof(bool))};

	for (int i = 0; i < count; i++)
	{
		const SchemaColumn *column = &alteration->table->columns[i];
		int old_place = alteration->old_places[i];

		if (old_place < 0)
			fills.guessed[i] = !find_fill(ddl, column, &fills.constants[i]);
		else if (fills.utc_offset == NULL && narrowing_needs_zone(&old->columns[old_place], column))
			fills.utc_offset = constant_utc_offset(ddl);
	}
	return fills;
}

static bool
becomes_counter(const SchemaColumn *old, const SchemaColumn *new)
{
	return new->auto_increment && !old->auto_increment;
}

/*
 * Adds to `proof` the condition that all rows must meet if MySQL has kept the column's values.
 * Returns whether the type becomes narrower.
 */
static bool
demand_column_kept(Proof *proof, const SchemaColumn *old, int old_place, const ValueCodec *codec,
				   const ColumnFills *fills)
{
	const SchemaColumn *new = codec->column;

	if (new->not_null && !old->not_null)
		proof_demand_no_nulls(
			proof, old_place,
			psprintf("MySQL may have replaced NULLs in column \"%s\"", new->name));
	if (becomes_counter(old, new))
		proof_demand_no_zeros(proof, old_place,
							  psprintf("MySQL may have numbered rows in column \"%s\"", new->name));
	if (type_change_keeps_values(old, new))
		return false;
	proof_demand_values_kept(
		proof, old_place, codec, fills->utc_offset,
		psprintf("MySQL may have changed the values of column \"%s\"", new->name));
	return true;
}

/* Says why the change cannot be followed exactly, or gives NULL and notes the narrowed columns. */
static const char *
find_obstacle(const TableRecord *record, const Alteration *alteration, ColumnFills *fills)
{
	const Shape *shape = shape_create(record, alteration->table, 0);
	bool *narrowed = palloc0(alteration->table->column_count * sizeof(bool));
	Proof *proof = proof_begin(record);
	const char *obstacle;

	for (int i = 0; i < alteration->table->column_count; i++)
	{
		const SchemaColumn *column = &alteration->table->columns[i];
		int old_place = alteration->old_places[i];
		const SchemaColumn *old = old_place >= 0 ? &record->definition->columns[old_place] : NULL;

		if (!shape->used[i])
			continue;
		if (!record->options.follow_ddl &&
			(old == NULL || !schema_names_equal(old->name, column->name)))
			return psprintf("column \"%s\" is new to a target that does not follow DDL",
							column->name);
		if (fills->guessed[i])
			proof_demand_no_rows(
				proof, psprintf("MySQL computed the values of new column \"%s\"", column->name));
		if (old != NULL)
			narrowed[i] =
				demand_column_kept(proof, old, old_place, &shape->source->codec.columns[i], fills);
	}
	obstacle = proof_check(proof);
	if (obstacle == NULL)
		fills->narrowed = narrowed;
	return obstacle;
}

/* Deletes the rows that went with partitions, or says why it cannot. */
static const char *
remove_rows(const Ddl *ddl, Table *table, const Alteration *alteration)
{
	if (alteration->truncates)
		shaped_truncate(ddl->applier, table);
	else if (alteration->emptied_partitions != NULL && table->record->rows_misplaced)
		return "an exchange without validation may have left rows in the wrong partition";
	else if (alteration->emptied_partitions != NULL &&
			 !removal_delete_partitions(registry_shape(ddl->registry, table),
										alteration->emptied_partitions,
										applier_stamp(ddl->applier)))
		return "the target cannot tell which of its rows were in the partitions";
	return NULL;
}

/* A column's name after the statement. */
static const char *
new_name_of(const SchemaTable *old, const Alteration *alteration, const char *name)
{
	int column = schema_find_column(old, name);

	for (int i = 0; column >= 0 && i < alteration->table->column_count; i++)
		if (alteration->old_places[i] == column)
			return alteration->table->columns[i].name;
	return name;
}

/* MySQL carries the new name of a column to the foreign keys that refer to it. */
static void
rename_referenced_columns(const Ddl *ddl, Table *parent, const SchemaTable *old,
						  const Alteration *alteration)
{
	List *changed = NIL;
	ListCell *cell;

	registry_link(ddl->registry, parent);
	foreach(cell, parent->children)
	{
		const Link *link = lfirst(cell);

		for (int i = 0; link->child != parent && i < link->foreign_key->column_count; i++)
		{
			const char **name = &link->foreign_key->parent_columns[i];

			if (schema_names_equal(*name, new_name_of(old, alteration, *name)))
				continue;
			*name = new_name_of(old, alteration, *name);
			changed = list_append_unique_ptr(changed, link->child);
		}
	}
	foreach(cell, changed)
	{
		Table *child = lfirst(cell);

		if (child->lane == LANE_NONE)
			ddl_give_up(ddl, child, "a column that a cascade comes from was renamed");
		else
			ddl_save(ddl, child);
	}
}

/*
 * The names of the cascading keys that are new.  The server does not let one statement drop a key
 * and give its name to another.
 */
static List *
gained_cascades(const SchemaTable *old, const SchemaTable *new)
{
	List *names = NIL;

	for (int i = 0; i < new->foreign_key_count; i++)
	{
		const SchemaForeignKey *added = &new->foreign_keys[i];
		bool known = !foreign_key_cascades(added);

		for (int j = 0; j < old->foreign_key_count; j++)
			known |= strcmp(old->foreign_keys[j].name, added->name) == 0 &&
					 old->foreign_keys[j].on_delete == added->on_delete &&
					 old->foreign_keys[j].on_update == added->on_update;
		if (!known)
			names = lappend(names, pstrdup(added->name));
	}
	return names;
}

/*
 * A table that is behind cannot gain a cascading key in place, since the main lane has kept no
 * journal of the parent's changes for it.  Any entries under the key's name are of an earlier key.
 * Returns whether the table gains such a key while it is behind.
 */
static bool
note_missed_cascades(const Ddl *ddl, const Table *table, const Alteration *alteration)
{
	List *names;

	if (table->lane == LANE_MAIN || ddl->registry->upstream->server->logs_cascades)
		return false;
	names = gained_cascades(table->record->definition, alteration->table);
	if (names != NIL)
		journal_forget_keys(table->id, names);
	return names != NIL;
}

/* Whether rows that were read before the statement are still valid after it. */
static bool
keeps_rows(const SchemaTable *old, const Alteration *alteration)
{
	for (int i = 0; i < alteration->table->column_count; i++)
		if (alteration->old_places[i] != i ||
			becomes_counter(&old->columns[i], &alteration->table->columns[i]))
			return false;
	return alteration->copy_reason == NULL && alteration->emptied_partitions == NULL &&
		   !alteration->truncates && definitions_read_alike(old, alteration->table);
}

static void
change_target(void *arg)
{
	TargetChange *change = arg;
	const Ddl *ddl = change->ddl;
	Upstream *upstream = ddl->registry->upstream;
	Table *table = change->table;
	TableRecord *record = table->record;
	const Alteration *alteration = change->alteration;
	const char *obstacle = alteration->copy_reason;
	ColumnFills *fills = &change->fills;

	if (!keeps_rows(record->definition, alteration) ||
		!schema_tables_equal(record->definition, alteration->table))
		ddl_guard_reads(ddl, table, !keeps_rows(record->definition, alteration));

	rules_follow(&record->options, record->definition, alteration->table, alteration->old_places);
	table_save_options(record);
	if (!record->options.follow_ddl)
		adoption_refit(record, alteration->table);
	if (obstacle == NULL)
		obstacle = remove_rows(ddl, table, alteration);
	if (obstacle == NULL)
		obstacle = find_obstacle(record, alteration, fills);
	if (obstacle == NULL && !options_are_plain(&record->options))
		obstacle = target_alter_obstacle(record, alteration->table, alteration->old_places, fills);
	if (note_missed_cascades(ddl, table, alteration) && obstacle == NULL)
		obstacle = "a cascading foreign key was added while the table was behind";
	if (obstacle != NULL)
		ddl_doubt(ddl, table, obstacle);
	else
		fills->guessed = NULL;

	redefine_table(upstream, record, alteration, fills, applier_stamp(ddl->applier));
}

void
ddl_alter_table(const Ddl *ddl, Table *table)
{
	const SchemaTable *old = table->record->definition;
	Alteration *alteration = statement_alter_table(ddl->statement, old);
	TargetChange change = {ddl, table, alteration};

	if (alteration->table == NULL)
	{
		ddl_doubt_rules(ddl, table);
		ddl_announce(ddl, table->record);
		ddl_give_up(ddl, table, alteration->copy_reason);
		return;
	}
	change.fills = find_fills(ddl, old, alteration);
	if (ddl_work_on_target(ddl, table, change_target, &change))
		ddl_save(ddl, table);
	else if (ddl->applier->lane == LANE_MAIN)
		ddl_doubt_rules(ddl, table);

	/* An alter worker skips this, since the stream worker did it when it met the statement. */
	if (ddl->applier->lane != LANE_ALTER)
		rename_referenced_columns(ddl, table, old, alteration);
}

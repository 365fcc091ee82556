/*
 * create.c
 *		Giving a table its target, and later moving or forgetting it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/events.h"
#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "catalog/source.h"
#include "relation/footprint.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/caseless.h"
#include "target/columns.h"
#include "target/create.h"
#include "target/dropped.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/provisional.h"
#include "target/shard.h"
#include "target/staging.h"
#include "write/remote.h"
#include "target/adoption.h"
#include "catalog/claims.h"
#include "target/periods.h"

/*
 * InnoDB leaves a sixteenth of each page free, and so do we: an update that fits on its row's page
 * need not touch the indexes.  A table with few indexes gains too little to be worth the space.
 */
#define ROOM_FOR_UPDATES " WITH (fillfactor = 93)"
#define MIN_INDEXES_FOR_ROOM 3

static void
set_comment(Oid relation, int attribute, const char *old, const char *comment)
{
	if (strcmp(old ? old : "", comment ? comment : "") != 0)
		CreateComments(relation, RelationRelationId, attribute, comment);
}

void
target_set_comments(const TableRecord *table, const SchemaTable *definition, const SchemaTable *old,
					const int *old_places)
{
	set_comment(table->target, 0, old ? old->comment : NULL, definition->comment);
	for (int i = 0; i < definition->column_count; i++)
		set_comment(table->target, get_attnum(table->target, list_nth(table->target_columns, i)),
					old && old_places[i] >= 0 ? old->columns[old_places[i]].comment : NULL,
					definition->columns[i].comment);
	CommandCounterIncrement();
}

static Oid
ensure_schema(const char *name)
{
	if (!OidIsValid(get_namespace_oid(name, true)))
		sql_run("CREATE SCHEMA %s", quote_identifier(name));
	return get_namespace_oid(name, false);
}

void
target_take_shape(TableRecord *table, const Shape *shape, List *names)
{
	table->definition = unconstify(SchemaTable *, shape->source->definition);
	table->target_options = table->options;
	table->target_columns = shape->target->column_names = shape->stored->column_names = names;
	table->column_origins = NIL;
	for (int i = 0; i < list_length(names); i++)
		table->column_origins = lappend_int(table->column_origins, shape->recipes[i].source_column);
}

static void
take_columns(TableRecord *table, const Shape *shape, Oid relation, List *names)
{
	table->target = shape->target->relation = shape->stored->relation = relation;
	target_take_shape(table, shape, names);
	table->column_ids = NIL;
	for (int i = 0; i < list_length(names); i++)
		table->column_ids = lappend_int(table->column_ids, i + 1);
}

/*
 * The target that a shard is to join: the target that it had before MySQL dropped it, or else a
 * shared target that has its name.  InvalidOid if there is neither.
 */
static Oid
shared_target(const TableRecord *table)
{
	const TableRecord *dropped;
	Oid holder;

	if (table->options.source_column == NULL)
		return InvalidOid;
	dropped = table_load(table_find_dropped(table->source_id, table->database, table->name));
	if (dropped != NULL && dropped->options.source_column != NULL &&
		get_rel_name(dropped->target) != NULL)
		return dropped->target;
	holder = target_name_holder(table);
	return shard_has_siblings(table, holder) ? holder : InvalidOid;
}

static bool
gains_from_room(const Shape *shape)
{
	return shape->mode != MODE_HISTORY && !shape->target->key.keyless &&
		   shape->target->definition->index_count >= MIN_INDEXES_FOR_ROOM;
}

void
target_create_table(TableRecord *table, SchemaTable *source, const char *name)
{
	const SchemaTable *definition;
	Shape *shape;
	const char *schema_name = names_schema(table);
	List *names = NIL;
	StringInfoData columns;
	RoleScope scope;
	Mapping *mapping;
	Oid schema;

	role_scope_enter(&scope, table->owner);
	shape = shape_create(table, source, 0);
	mapping = shape->target;
	definition = mapping->definition;
	initStringInfo(&columns);
	for (int i = 0; i < definition->column_count; i++)
	{
		const char *default_sql = target_default_sql(mapping, i);

		/* Another shard may lack the column. */
		if (default_sql == NULL && table->options.source_column != NULL)
			default_sql = target_null_default_sql(mapping->codec.columns[i].type);
		names = lappend(names, names_column(&table->options, definition->columns[i].name, names));
		appendStringInfo(&columns, "%s%s %s%s%s%s", i > 0 ? ", " : "",
						 quote_identifier(llast(names)), target_type_sql(mapping, i),
						 definition->columns[i].not_null ? " NOT NULL" : "",
						 default_sql ? " DEFAULT " : "", default_sql ? default_sql : "");
	}

	schema = ensure_schema(schema_name);
	if (name == NULL)
		name = names_free_table(table, schema, names_table(table));
	sql_run("CREATE TABLE %s (%s)%s", quote_qualified_identifier(schema_name, name), columns.data,
			gains_from_room(shape) ? ROOM_FOR_UPDATES : "");
	take_columns(table, shape, get_relname_relid(name, schema), names);
	footprint_note_relation(table->target, definition->column_count);
	caseless_fit(mapping);
	if (mode_keeps_past(shape->mode))
	{
		periods_forget(table->target);
		dropped_forget(table->target);
	}
	horizon_refuse_older_snapshots(table->target);
	target_set_comments(table, definition, NULL, NULL);
	role_scope_leave(&scope);

	/*
	 * A shared target does not belong to any one shard, so each shard treats it as the user's
	 * table.
	 */
	if (table->options.source_column != NULL)
	{
		indexes_build(table);
		table_save_indexes(table->id, NIL);
		table->naming = NAMING_ADOPTED;
	}
}

void
target_create(TableRecord *table, SchemaTable *source, const char *name)
{
	Oid existing;

	table->target = InvalidOid;
	table->definition = NULL;
	table->naming = name ? NAMING_CHOSEN : NAMING_DERIVED;
	if (table->options.lenient)
	{
		rules_meet_table(&table->options, source);
		table_save_options(table);
	}
	rules_check(&table->options, source);
	existing = name != NULL			? InvalidOid :
			   table->options.adopt ? adoption_find_target(table) :
									  shared_target(table);
	if (OidIsValid(existing))
	{
		target_adopt(table, source, existing);
		return;
	}
	if (table->options.adopt)
		event_record_for(table, "configuration", "there is no table to adopt, so one is created",
						 NULL);

	/* Clear the options that described an adopted target, since this target is ours. */
	if (table->options.adopt || table->options.target_types.names != NIL)
	{
		table->options = options_without(&table->options, "{\"adopt\": 0, \"target_types\": 0}");
		table_save_options(table);
	}
	shard_choose_name(table, InvalidOid, name);
	target_create_table(table, source, name);
}

void
target_pair_columns(TableRecord *table, SchemaTable *source)
{
	Shape *shape = shape_create(table, source, 0);
	List *names = table->options.source_column != NULL ?
					  shard_fit_target(table, shape, NULL, NULL) :
					  adoption_pair_columns(shape, table->target);

	take_columns(table, shape, table->target, names);
	target_close(target_open(shape_create(table, source, 0)->target));
	mismatches_refuse(adoption_check_own_columns(table, names));
}

void
target_adopt(TableRecord *table, SchemaTable *source, Oid relation)
{
	int dropped = table_find_dropped(table->source_id, table->database, table->name);

	adoption_check_relation(table, relation);
	table->naming = NAMING_ADOPTED;
	table->target = relation;
	remote_choose_options(table);
	shard_choose_name(table, relation, relation_name(relation));
	if (table->options.source_column == NULL)
	{
		if (dropped != 0 && dropped == table_find_by_target(relation))
			target_forget(table_load(dropped));
		mismatches_refuse(adoption_fit(table, source));
		table_save_options(table);
	}
	target_pair_columns(table, source);
}

Oid
target_name_holder(const TableRecord *table)
{
	return get_relname_relid(names_table(table), get_namespace_oid(names_schema(table), true));
}

static void
rename_relation(Oid relation, const char *name)
{
	if (strcmp(name, relation_name(relation)) != 0)
		sql_run("ALTER TABLE %s RENAME TO %s", target_qualified_name(relation),
				quote_identifier(name));
}

void
target_rename(const TableRecord *table, bool set_aside)
{
	const char *name =
		set_aside ? makeObjectName(names_table(table), NULL, "dropped") : names_table(table);
	RoleScope scope;
	Oid schema;

	role_scope_enter(&scope, target_lock(table, table->target, AccessExclusiveLock));
	schema = set_aside ? get_rel_namespace(table->target) : ensure_schema(names_schema(table));
	if (schema != get_rel_namespace(table->target))
	{
		/* Give it a temporary name that is free in both schemas. */
		rename_relation(table->target, psprintf("mysql_cdc_moving_%u", table->target));
		sql_run("ALTER TABLE %s SET SCHEMA %s", target_qualified_name(table->target),
				quote_identifier(get_namespace_name(schema)));
	}
	rename_relation(table->target, names_free_table(table, schema, name));
	role_scope_leave(&scope);
}

void
target_forget(const TableRecord *table)
{
	claim_revoke(table->id);
	if (get_rel_name(table->target) != NULL)
		periods_begin(table);
	target_drop_leftover(table);
	provisional_drop_all(table);
	links_drop(unconstify(TableRecord *, table));
	if (!shard_has_siblings(table, table->target))
		horizon_forget(table->target);
	table_delete(table->id);
}

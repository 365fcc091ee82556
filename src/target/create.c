/*
 * create.c
 *		Giving a table its target, and later moving or forgetting it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "catalog/source.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/columns.h"
#include "target/create.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/provisional.h"
#include "target/shard.h"
#include "target/staging.h"
#include "write/remote.h"

/*
 * InnoDB leaves a sixteenth of each page free.  So do we, as an update that fits on its row's page
 * need not touch the indexes.  With few of those, that does not repay the larger table.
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
					const int *origins)
{
	set_comment(table->target, 0, old ? old->comment : NULL, definition->comment);
	for (int i = 0; i < definition->column_count; i++)
		set_comment(table->target, get_attnum(table->target, list_nth(table->target_columns, i)),
					old && origins[i] >= 0 ? old->columns[origins[i]].comment : NULL,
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
		table->column_origins = lappend_int(table->column_origins, shape->recipes[i].origin);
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

/* The target that a shard had before MySQL dropped it, or else the one of its name, if shared. */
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
target_create(TableRecord *table, SchemaTable *source, const char *name)
{
	const SchemaTable *definition;
	Shape *shape;
	const char *schema_name = names_schema(table);
	List *names = NIL;
	StringInfoData columns;
	RoleScope scope;
	Mapping *mapping;
	Oid schema;
	Oid shared;

	table->target = InvalidOid;
	table->definition = NULL;
	table->naming = name ? NAMING_CHOSEN : NAMING_DERIVED;
	if (table->options.lenient)
	{
		rules_settle(&table->options, source);
		table_save_options(table);
	}
	rules_check(&table->options, source);
	shared = name == NULL ? shared_target(table) : InvalidOid;
	if (OidIsValid(shared))
	{
		table->naming = NAMING_ADOPTED;
		target_adopt(table, source, shared);
		return;
	}
	shard_choose_name(table, InvalidOid, name);

	role_scope_enter(&scope, table->owner);
	shape = shape_create(table, source, 0);
	mapping = shape->target;
	definition = mapping->definition;
	initStringInfo(&columns);
	for (int i = 0; i < definition->column_count; i++)
	{
		const char *default_sql = target_default_sql(mapping, i);

		names = lappend(names, names_column(definition->columns[i].name, names));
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
	horizon_refuse_older_snapshots(table->target);
	target_set_comments(table, definition, NULL, NULL);
	role_scope_leave(&scope);

	/* A shared target belongs to no one of its shards, which all treat it as the user's. */
	if (table->options.source_column != NULL)
	{
		indexes_build(table);
		table_save_indexes(table->id, NIL);
		table->naming = NAMING_ADOPTED;
	}
}

static void
check_adoptable(const TableRecord *table, Oid relation)
{
	Oid owner = target_lock(table, relation, RowExclusiveLock);
	char kind = get_rel_relkind(relation);
	int user = table_find_by_target(relation);
	const char *schema = get_namespace_name(get_rel_namespace(relation));

	if (!has_privs_of_role(table->owner, owner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, relation_name(relation));
	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE &&
		 kind != RELKIND_FOREIGN_TABLE) ||
		relation < FirstNormalObjectId || strcmp(schema, EXTENSION_NAME) == 0)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot be a target", target_qualified_name(relation)),
				errhint("Name an ordinary, partitioned or foreign table of your own."));
	if (user != 0 && user != table->id && !shard_has_siblings(table, relation))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s is already the target of MySQL table %s",
					   target_qualified_name(relation), table_label(table_load(user))),
				errhint("Call mysql_cdc.remove_table() on that one first."));
}

/* Every row that MySQL can have must be one that the target can take. */
static void
check_nullability(const Target *target)
{
	const Mapping *mapping = target->mapping;
	TupleDesc descriptor = RelationGetDescr(target->relation);

	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		bool filled = attribute->atthasdef || attribute->attidentity;

		for (int column = 0; column < mapping->codec.column_count; column++)
			if (target->attributes[column] == attribute->attnum)
				filled = mapping->definition->columns[column].not_null ||
						 (mapping->key.includes[column] && !mapping->key.keyless);
		if (attribute->attnotnull && !attribute->attisdropped && !filled)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("column \"%s\" of target %s is NOT NULL, but MySQL may have no value for it",
					   NameStr(attribute->attname), target_qualified_name(mapping->relation)),
				errhint("Drop the constraint, or give a column of your own a default."));
	}
}

void
target_adopt(TableRecord *table, SchemaTable *source, Oid relation)
{
	const SchemaTable *definition;
	Shape *shape;
	List *names = NIL;
	Target *target;

	check_adoptable(table, relation);
	table->target = relation;
	remote_choose_options(table);
	shard_choose_name(table, relation, relation_name(relation));
	shape = shape_create(table, source, 0);
	definition = shape->target->definition;
	for (int i = 0; i < definition->column_count; i++)
	{
		const char *exact = definition->columns[i].name;

		names = lappend(names, get_attnum(relation, exact) > 0 ? pstrdup(exact) :
																 names_column(exact, names));
	}
	if (table->options.source_column != NULL)
		names = shard_fit_target(table, shape, NULL, NULL);
	take_columns(table, shape, relation, names);

	target = target_open(shape_create(table, source, 0)->target);
	check_nullability(target);
	target_close(target);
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
		/* It needs a name that is free in both schemas for the move. */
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
	target_drop_leftover(table);
	provisional_drop_all(table);
	links_drop(unconstify(TableRecord *, table));
	if (!shard_has_siblings(table, table->target))
		horizon_forget(table->target);
	table_delete(table->id);
}

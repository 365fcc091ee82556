/*
 * create.c
 *		Giving a table its target, and later moving or dropping it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "catalog/source.h"
#include "catalog/unpublished.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "shape/rules.h"
#include "target/create.h"
#include "target/indexes.h"
#include "target/links.h"
#include "target/provisional.h"
#include "target/shard.h"
#include "write/remote.h"

/*
 * InnoDB leaves a sixteenth of each page free.  So do we, as an update that fits on its row's page
 * need not touch the indexes.  With few of those, that does not repay the larger table.
 */
#define ROOM_FOR_UPDATES " WITH (fillfactor = 93)"
#define MIN_INDEXES_FOR_ROOM 3

char *
target_type_sql(const Mapping *mapping, int column)
{
	const ValueCodec *codec = &mapping->codec.columns[column];

	return format_type_with_typemod(codec->type, codec->typmod);
}

char *
target_constant_sql(const Mapping *mapping, int column, Bytes constant)
{
	AlteredValue altered = {0};
	Datum value = value_from_constant(&mapping->codec.columns[column], constant, &altered);

	return quote_literal_cstr(mapping_value_text(mapping, column, value));
}

char *
target_default_sql(const Mapping *mapping, int column)
{
	const SchemaColumn *source = &mapping->definition->columns[column];

	if (source->default_kind != DEFAULT_CONSTANT)
		return NULL;
	return target_constant_sql(mapping, column, source->default_value);
}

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

/* A target's grants go with it, but its consumers have yet to read its last events. */
static void
remember_event_readers(Oid target)
{
	catalog_query("UPDATE mysql_cdc.feed_subjects s SET last_readers = ARRAY("
				  " SELECT reader_name FROM mysql_cdc.feed_readers WHERE subject = s.id"
				  " AND reader IN (SELECT owner FROM mysql_cdc.feed_consumers)) WHERE target = $1",
				  "o", target);
}

void
target_drop(const TableRecord *table, Oid relation)
{
	RoleScope scope;

	if (!relation_lock_if_exists(relation, AccessExclusiveLock))
		return;
	role_scope_enter(&scope, target_lock(table, relation, AccessExclusiveLock));
	if (relation == table->target)
	{
		remember_event_readers(relation);
		provisional_drop_all(table);
	}
	sql_run("DROP TABLE %s", target_qualified_name(relation));
	horizon_forget(relation);
	role_scope_leave(&scope);
}

/* Postgres would drop the indexes on a column along with it.  Ours are gone by now. */
void
target_check_column_can_go(Oid relation, const char *column)
{
	SqlRows rows = catalog_query(
		"SELECT indexrelid FROM pg_index WHERE indrelid = $1 AND ($2 = ANY (indkey) OR EXISTS ("
		" SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = indexrelid"
		" AND refclassid = classid AND refobjid = $1 AND refobjsubid = $2)) AND $2 > 0 LIMIT 1",
		"oi", relation, (int) get_attnum(relation, column));
	SqlRow row = sql_row(&rows, 0);

	if (rows.count > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop column \"%s\" of target %s because index %s depends on it",
					   column, target_qualified_name(relation),
					   target_qualified_name(sql_next_oid(&row))));
}

static char *
staging_prefix(const TableRecord *table)
{
	return psprintf("mysql_cdc_staging_%d_", table->id);
}

bool
target_is_staging(const TableRecord *table, Oid relation)
{
	const char *name = get_rel_name(relation);
	const char *prefix = staging_prefix(table);

	return name != NULL && strncmp(name, prefix, strlen(prefix)) == 0;
}

void
target_drop_leftover(const TableRecord *table)
{
	if (target_is_staging(table, table->leftover))
		target_drop(table, table->leftover);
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

List *
target_staging_columns(const Mapping *mapping)
{
	List *names = NIL;

	for (int i = 0; i < mapping->codec.column_count; i++)
		names = lappend(names, psprintf("c%d", i + 1));
	return names;
}

/* Not by CREATE TABLE, which would apply the schema's default privileges. */
Oid
target_create_beside(const TableRecord *table, TupleDesc descriptor, Datum options, bool rewrite)
{
	Oid owner = target_lock(table, table->target, AccessShareLock);
	Oid schema = get_rel_namespace(table->target);
	Oid relation = heap_create_with_catalog(
		ChooseRelationName(staging_prefix(table), NULL, "rows", schema, false), schema,
		rewrite ? get_rel_tablespace(table->target) : InvalidOid, InvalidOid, InvalidOid,
		InvalidOid, owner, HEAP_TABLE_AM_OID, descriptor, NIL, RELKIND_RELATION,
		RELPERSISTENCE_PERMANENT, false, false, ONCOMMIT_NOOP, options, false, false, true,
		rewrite ? table->target : InvalidOid, NULL);

	CommandCounterIncrement();
	return relation;
}

Oid
target_create_staging(const Mapping *mapping)
{
	TupleDesc descriptor = CreateTemplateTupleDesc(mapping->codec.column_count);
	List *names = target_staging_columns(mapping);
	Oid staging;

	for (int i = 0; i < mapping->codec.column_count; i++)
		TupleDescInitEntry(descriptor, (AttrNumber) (i + 1), list_nth(names, i),
						   mapping->codec.columns[i].type, mapping->codec.columns[i].typmod, 0);
	staging = target_create_beside(mapping->table, descriptor, (Datum) 0, false);
	NewRelationCreateToastTable(staging, (Datum) 0);
	unpublished_mark_table(staging);

	/* The target's policies do not cover these rows, and pg_read_all_data needs no grant. */
	catalog_query("UPDATE pg_class SET relrowsecurity = true WHERE oid = $1", "o", staging);
	catalog_tie_to_extension(RelationRelationId, staging);
	horizon_refuse_older_snapshots(staging);
	return staging;
}

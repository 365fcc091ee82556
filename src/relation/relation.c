/*
 * relation.c
 *		A target that is open for reading or writing rows, as its owner.
 *
 * Opening a target locks it, switches to its owner, and checks that it still fits the mapping,
 * since the user may alter it at any time.  The checks cost too much to repeat for every batch.  So
 * their results are kept in the mapping, as TargetFacts, until definitions_version() changes.
 *
 * The rest of the file builds the pieces of SQL by which an open target is read and written.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "rewrite/rewriteDefine.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "catalog/definitions.h"
#include "catalog/oids.h"
#include "catalog/settings.h"
#include "relation/comparison.h"
#include "relation/footprint.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "types/compatibility.h"
#include "types/equality.h"

/* The expression of an index has to fit into one row of pg_index. */
#define MAX_HASHED_COLUMNS 200

Oid
target_lock(const TableRecord *table, Oid relation, LOCKMODE mode)
{
	HeapTuple tuple;
	Oid owner;
	int column_count;

	LockRelationOid(relation, mode);
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("the target of MySQL table %s has been dropped", table_label(table)),
				errhint("Call mysql_cdc.resync() to make a new one, or mysql_cdc.remove_table()."));
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	column_count = ((Form_pg_class) GETSTRUCT(tuple))->relnatts;
	ReleaseSysCache(tuple);
	footprint_note_relation(relation, column_count);
	return owner;
}

char *
target_qualified_name(Oid relation)
{
	const char *name = relation_name(relation);

	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relation)), name);
}

char *
target_column_list(List *names, const bool *chosen)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, names)
	{
		if (chosen == NULL || chosen[foreach_current_index(cell)])
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? ", " : "", quote_identifier(lfirst(cell)));
	}
	return sql.data;
}

bool
target_column_is_caseless(const Target *target, int column)
{
	return column_is_caseless(target->mapping->table, target_attribute(target, column),
							  &target->mapping->codec.columns[column]);
}

static void
find_column(Target *target, int column)
{
	const ValueCodec *codec = &target->mapping->codec.columns[column];
	const char *name = list_nth(target->mapping->column_names, column);
	Oid relation = RelationGetRelid(target->relation);
	Form_pg_attribute attribute;

	target->attributes[column] = get_attnum(relation, name);
	if (target->attributes[column] <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("target %s has no column \"%s\"", target_qualified_name(relation), name),
				errhint("MySQL's column \"%s\" needs one of type %s.", codec->column->name,
						format_type_with_typemod(codec->type, codec->typmod)));

	attribute = target_attribute(target, column);
	if (attribute->atttypid == codec->type && attribute->atttypmod == codec->typmod &&
		!attribute->attgenerated)
		return;
	if (attribute->attgenerated)
		ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
				errmsg("column \"%s\" of target %s is generated", name,
					   target_qualified_name(relation)),
				errhint("Its values come from MySQL, unless it is in \"exclude_columns\"."));

	if (target_column_is_caseless(target, column))
		return;

	/*
	 * As a last resort, text can hold the past values of any type, since we print and read values
	 * under fixed settings.
	 */
	if (target->mapping->keeps_past && attribute->atttypid == TEXTOID)
		return;
	if (!type_holds(attribute->atttypid, attribute->atttypmod, codec->type, codec->typmod))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of target %s cannot hold every value of MySQL's column", name,
					   target_qualified_name(relation)),
				errdetail("It is %s, and MySQL's is %s.",
						  format_type_with_typemod(attribute->atttypid, attribute->atttypmod),
						  codec->state ? schema_column_type(codec->column) :
										 format_type_with_typemod(codec->type, codec->typmod)),
				target->mapping->table->options.adopt ?
					errhint("Call mysql_cdc.resync() to have the values converted to its type.") :
					errhint("Change its type to %s.",
							format_type_with_typemod(codec->type, codec->typmod)));
}

void
target_refuse_unlogged(const char *name)
{
	ereport(
		ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		errmsg("cannot replicate into %s, which is unlogged or temporary", name),
		errdetail("It would lose its rows in a crash and keep its position."),
		errhint("Leave the table out, or use ALTER TABLE ... SET LOGGED while it is replicated."));
}

void
target_check_relatives(Oid relation)
{
	Oid relative = table_find_related_target(relation);

	if (OidIsValid(relative))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("cannot replicate into %s, which shares rows with target %s",
					   target_qualified_name(relation), target_qualified_name(relative)),
				errdetail("A change to a parent table also reaches its children and partitions."),
				errhint("Part them with ALTER TABLE ... NO INHERIT or DETACH PARTITION."));
}

static bool
trigger_fires(const Trigger *trigger)
{
	return trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
		   trigger->tgenabled == TRIGGER_FIRES_ON_REPLICA;
}

List *
relation_unchecked_indexes(Relation relation)
{
	List *indexes = NIL;

	/* A partitioned table has the triggers too, but its partitions have the rows. */
	if (relation->rd_rel->relkind != RELKIND_RELATION)
		return NIL;
	for (int i = 0; relation->trigdesc != NULL && i < relation->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &relation->trigdesc->triggers[i];

		if (trigger->tgfoid == F_UNIQUE_KEY_RECHECK && !trigger_fires(trigger))
			indexes = lappend_oid(indexes, trigger->tgconstrindid);
	}
	return indexes;
}

/* Whatever holds for one partition or child is taken to hold for the whole target. */
static void
examine_members(Target *target)
{
	Oid root = RelationGetRelid(target->relation);
	List *members = target->relation->rd_rel->relhassubclass ?
						find_all_inheritors(root, AccessShareLock, NULL) :
						list_make1_oid(root);
	ListCell *cell;

	foreach(cell, members)
	{
		Relation member = table_open(lfirst_oid(cell), NoLock);

		if (!RelationIsPermanent(member))
			target_refuse_unlogged(target_qualified_name(lfirst_oid(cell)));
		target->watched |= relation_is_watched(member);
		target->has_unchecked_indexes |= relation_unchecked_indexes(member) != NIL;
		table_close(member, NoLock);
	}
}

static bool
facts_are_current(const Mapping *mapping)
{
	const TargetFacts *facts = &mapping->facts;

	return facts->version == definitions_version() && facts->mapping == mapping &&
		   facts->relation == mapping->relation && facts->column_names == mapping->column_names;
}

bool
target_is_known_plain(const Mapping *mapping)
{
	return mapping->facts.takes_direct_writes && mapping->facts.is_unpublished &&
		   facts_are_current(mapping);
}

/* Partitions have to be locked each time, so the facts of a target that has any are not kept. */
static void
learn_facts(Target *target)
{
	Mapping *mapping = target->mapping;
	TargetFacts *facts = &mapping->facts;
	uint64 version = definitions_version();
	uint64 unrelated_at = facts->relation == mapping->relation ? facts->unrelated_at : 0;

	target->attributes = facts->mapping == mapping ?
							 facts->attributes :
							 MemoryContextAlloc(GetMemoryChunkContext(mapping),
												mapping->codec.column_count * sizeof(AttrNumber));
	*facts =
		(TargetFacts){0, mapping, mapping->relation, mapping->column_names, target->attributes};
	examine_members(target);
	for (int i = 0; i < mapping->codec.column_count; i++)
		find_column(target, i);
	facts->watched = target->watched;
	facts->has_unchecked_indexes = target->has_unchecked_indexes;
	if (!target->relation->rd_rel->relhassubclass)
		facts->version = version;
	else if (unrelated_at != definitions_version())
		target_check_relatives(mapping->relation);
	facts->unrelated_at = version;
}

Target *
target_open_for(Mapping *mapping, LOCKMODE mode)
{
	Target *target = palloc0(sizeof(Target));
	const TargetFacts *facts = &mapping->facts;

	role_scope_enter(&target->scope, target_lock(mapping->table, mapping->relation, mode));
	target->mapping = mapping;
	target->relation = table_open(mapping->relation, NoLock);
	if (target->relation->rd_rel->relrowsecurity &&
		check_enable_rls(mapping->relation, InvalidOid, false) == RLS_ENABLED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot replicate into %s, whose owner is subject to row-level security",
					   target_qualified_name(mapping->relation)),
				errhint("Give its owner BYPASSRLS while the table is replicated."));

	if (!facts_are_current(mapping))
		learn_facts(target);
	target->attributes = facts->attributes;
	target->watched = facts->watched;
	target->has_unchecked_indexes = facts->has_unchecked_indexes;
	return target;
}

Target *
target_open(Mapping *mapping)
{
	return target_open_for(mapping, RowExclusiveLock);
}

void
target_close(Target *target)
{
	table_close(target->relation, NoLock);
	role_scope_leave(&target->scope);
}

/*
 * A target's rows are found by joining it to an array of keys.  So beside the scans that read all
 * of it, the joins that would are ruled out too, which leaves a nested loop over the index.
 */
void
target_prefer_indexes(void)
{
	static const char *const settings[] = {"enable_seqscan",   "enable_hashjoin",
										   "enable_mergejoin", "enable_bitmapscan",
										   "enable_material",  "enable_memoize"};

	for (size_t i = 0; i < lengthof(settings); i++)
		setting_for_level(settings[i], "off");
}

bool
relation_is_watched(Relation relation)
{
	for (int i = 0; relation->trigdesc != NULL && i < relation->trigdesc->numtriggers; i++)
		if (trigger_fires(&relation->trigdesc->triggers[i]))
			return true;
	for (int i = 0; relation->rd_rules != NULL && i < relation->rd_rules->numLocks; i++)
	{
		char enabled = relation->rd_rules->rules[i]->enabled;

		if (enabled == RULE_FIRES_ALWAYS || enabled == RULE_FIRES_ON_REPLICA)
			return true;
	}
	return false;
}

static bool
key_is_caseless(const Target *target)
{
	const RowKey *key = &target->mapping->key;

	for (int i = 0; i < key->count; i++)
		if (target_column_is_caseless(target, key->columns[i]))
			return true;
	return false;
}

bool
index_is_loose(Relation index)
{
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		if (equality_is_loose(index->rd_opcintype[i], index->rd_indcollation[i]))
			return true;
	return false;
}

bool
target_index_is_on_key(const Target *target, Relation index)
{
	const RowKey *key = &target->mapping->key;
	bool caseless = key_is_caseless(target);
	Bitmapset *wanted = NULL;
	Bitmapset *indexed = NULL;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		RelationGetIndexPredicate(index) != NIL ||
		(caseless ? index_is_loose(index) : index->rd_index->indnkeyatts != key->count))
		return false;
	for (int i = 0; i < key->count; i++)
		wanted = bms_add_member(wanted, target->attributes[key->columns[i]]);
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		indexed = bms_add_member(indexed, index->rd_index->indkey.values[i]);
	return bms_equal(wanted, indexed);
}

bool
target_enforces_key(const Target *target)
{
	bool enforced = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(target->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		enforced |= index->rd_index->indisunique && index->rd_index->indimmediate &&
					target_index_is_on_key(target, index);
		index_close(index, AccessShareLock);
	}
	return enforced;
}

const char *
target_column_sql(const Target *target, int column)
{
	return quote_identifier(NameStr(target_attribute(target, column)->attname));
}

char *
target_value_sql(const Target *target, int column)
{
	Form_pg_attribute attribute = target_attribute(target, column);

	return psprintf("c.c%d::%s", column + 1,
					format_type_with_typemod(attribute->atttypid, attribute->atttypmod));
}

char *
target_stored_sql(const Target *target, int column)
{
	const ValueCodec *codec = &target->mapping->codec.columns[column];
	Form_pg_attribute attribute = target_attribute(target, column);
	char *value = psprintf("t.%s", target_column_sql(target, column));

	if (attribute->atttypid == codec->type && attribute->atttypmod == codec->typmod)
		return value;
	value = psprintf("%s::%s", value, format_type_with_typemod(codec->type, -1));

	/* A row that was deleted before a change of type may have a value that cannot be cast. */
	if (target->mapping->keeps_past && attribute->atttypid != codec->type &&
		strcmp(NameStr(attribute->attname), DELETED_COLUMN) != 0)
		value = psprintf("CASE WHEN NOT t." DELETED_COLUMN " THEN %s END", value);
	if (codec->type != NUMERICOID || codec->typmod < 0)
		return value;

	/* Give the number at least the mapped scale, by adding a zero of the mapped type. */
	return psprintf("trim_scale(%s) + 0::%s", value,
					format_type_with_typemod(codec->type, codec->typmod));
}

const char *
target_own_rows_sql(const TableRecord *table)
{
	const TableOptions *options = &table->options;

	if (options->source_column == NULL)
		return "true";
	return psprintf(
		"t.%s = %s",
		quote_identifier(names_existing_column(table, table->target, options->source_column, NIL)),
		quote_literal_cstr(options->shard));
}

/*
 * A hash in an index must not depend on the version of another extension, so that extension's types
 * are hashed as text.  Enums and arrays are exceptions, since a cast of them to text cannot be
 * indexed.
 */
static bool
type_is_hashed_as_text(Oid type)
{
	Oid output;
	bool is_varlena;

	if (!OidIsValid(lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc))
		return true;
	getTypeOutputInfo(type, &output, &is_varlena);
	return !type_is_built_in(type) && func_volatile(output) == PROVOLATILE_IMMUTABLE;
}

char *
target_key_hash_sql(const Target *target, List *operands)
{
	const RowKey *key = &target->mapping->key;
	StringInfoData sql;

	Assert(operands != NIL);
	initStringInfo(&sql);
	for (int i = 0; i < Min(key->count, MAX_HASHED_COLUMNS); i++)
	{
		int column = key->columns[i];
		char *operand = list_nth(operands, column);

		if (target_column_is_caseless(target, column))
			operand = exact_text_sql(operand);
		else if (type_is_hashed_as_text(target_attribute(target, column)->atttypid))
			operand = psprintf("%s::text", operand);
		appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "", operand);
	}
	return psprintf("hash_record(ROW(%s))", sql.data);
}

static void
list_operands(const Target *target, List **columns, List **values)
{
	*columns = *values = NIL;
	for (int i = 0; i < target->mapping->codec.column_count; i++)
	{
		*columns = lappend(*columns, psprintf("t.%s", target_column_sql(target, i)));
		*values = lappend(*values, target_value_sql(target, i));
	}
}

static char *
join_operands(List *operands, const bool *chosen)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	foreach(cell, operands)
	{
		if (chosen == NULL || chosen[foreach_current_index(cell)])
			appendStringInfo(&sql, "%s%s", sql.len > 0 ? ", " : "", (char *) lfirst(cell));
	}
	return sql.data;
}

char *
target_same_values_sql(const Target *target, const bool *columns)
{
	List *stored;
	List *values;

	list_operands(target, &stored, &values);
	return psprintf("record_image_eq(ROW(%s), ROW(%s))", join_operands(stored, columns),
					join_operands(values, columns));
}

char *
target_equal_sql(const Target *target, int column, const char *left, const char *right)
{
	Form_pg_attribute attribute = target_attribute(target, column);

	return exact_equality_sql(left, right, attribute->atttypid, attribute->attcollation);
}

char *
target_key_match_sql(const Target *target)
{
	const RowKey *key = &target->mapping->key;
	StringInfoData sql;
	List *stored;
	List *values;

	list_operands(target, &stored, &values);
	Assert(stored != NIL && values != NIL);
	if (key->hashed)
		return psprintf("%s = %s AND %s", target_key_hash_sql(target, stored),
						target_key_hash_sql(target, values),
						target_same_values_sql(target, key->includes));
	initStringInfo(&sql);
	for (int i = 0; i < key->count; i++)
	{
		int column = key->columns[i];

		appendStringInfo(
			&sql, "%s%s", i > 0 ? " AND " : "",
			target_equal_sql(target, column, list_nth(stored, column), list_nth(values, column)));
	}
	return sql.data;
}

char *
target_insert_sql(const Target *target)
{
	List *names = NIL;
	List *values = NIL;

	for (int i = 0; i < target->mapping->codec.column_count; i++)
	{
		names = lappend(names, unconstify(char *, target_column_sql(target, i)));
		values = lappend(values, target_value_sql(target, i));
	}
	return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s",
					target_qualified_name(target->mapping->relation), join_operands(names, NULL),
					join_operands(values, NULL));
}

char *
target_new_value_sql(const Target *target, int column, bool partial)
{
	char *value = target_value_sql(target, column);

	if (!partial)
		return value;
	return psprintf("CASE WHEN get_byte(c.absent, %d) = 1 THEN t.%s ELSE %s END", column,
					target_column_sql(target, column), value);
}

/* An INSERT can override a column that is GENERATED ALWAYS AS IDENTITY, but an UPDATE cannot. */
static bool
is_fixed_identity(const Target *target, int column)
{
	return target_attribute(target, column)->attidentity == ATTRIBUTE_IDENTITY_ALWAYS;
}

char *
target_update_sql(const Target *target, bool partial)
{
	const Mapping *mapping = target->mapping;
	List *assignments = NIL;

	for (int i = 0; i < mapping->codec.column_count; i++)
		if (!mapping->key.includes[i] && !is_fixed_identity(target, i))
			assignments = lappend(assignments, psprintf("%s = %s", target_column_sql(target, i),
														target_new_value_sql(target, i, partial)));
	if (assignments == NIL)
		return NULL;
	return psprintf("UPDATE %s t SET %s", target_qualified_name(mapping->relation),
					join_operands(assignments, NULL));
}

char *
target_renumbers_sql(const Target *target, bool partial)
{
	char *sql = NULL;

	for (int i = 0; i < target->mapping->codec.column_count; i++)
		if (!target->mapping->key.includes[i] && is_fixed_identity(target, i))
			sql = psprintf("t.%s IS DISTINCT FROM %s OR %s", target_column_sql(target, i),
						   target_new_value_sql(target, i, partial), sql ? sql : "false");
	return sql;
}

void
target_refuse_renumbering(const Target *target)
{
	ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
			errmsg("cannot change a value of %s that is GENERATED ALWAYS AS IDENTITY",
				   target_qualified_name(target->mapping->relation)),
			errhint("Use ALTER TABLE ... ALTER COLUMN ... SET GENERATED BY DEFAULT, and call "
					"mysql_cdc.resume()."));
}

/*
 * publication.c
 *		Writing a published target in an order that its subscribers can apply.
 *
 * A subscriber applies one row at a time, and checks its unique indexes after each.  It may well
 * have those of the MySQL table, although the target does not.  So a row must give up a unique
 * value before another row takes it.  Folding and sorting a batch would lose that order.
 *
 * MySQL checks its unique keys after each row too.  So changes from the log are written in the
 * order of the log (see batch.c).
 *
 * A mend, a repair or a poll knows only the final rows, in which two rows may have traded values.
 * No order of updates can bring that about.  So the rows whose unique values change first "make
 * way": all of them are deleted, and then inserted again.  Rows that the log changes also make way,
 * if the user has given the target a unique index that MySQL lacks.
 *
 * An unpublished target's own unique indexes refuse such a trade too, so its rows make way as well.
 * Making way loses nothing there: the rows keep their values in columns that the user has added,
 * and foreign keys do not act under session_replication_role = replica.
 *
 * The row of an inheritance child never makes way, since it would come back in the parent.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"

#include "catalog/oids.h"
#include "write/publication.h"
#include "write/remote.h"

PublicationActions
publication_actions(Oid relation)
{
	PublicationActions actions = {0};
	ListCell *cell;

	foreach(cell, find_all_inheritors(relation, AccessShareLock, NULL))
	{
		Relation member = table_open(lfirst_oid(cell), AccessShareLock);
		PublicationDesc published;

		RelationBuildPublicationDesc(member, &published);
		actions.pubinsert |= published.pubactions.pubinsert;
		actions.pubupdate |= published.pubactions.pubupdate;
		actions.pubdelete |= published.pubactions.pubdelete;
		table_close(member, NoLock);
	}
	return actions;
}

static bool
is_unique(const SchemaIndex *index)
{
	return index->kind == INDEX_PRIMARY || index->kind == INDEX_UNIQUE;
}

bool
publication_needs_exact_copy(Oid relation, const SchemaTable *definition)
{
	for (int i = 0; i < definition->index_count; i++)
		if (is_unique(&definition->indexes[i]) &&
			&definition->indexes[i] != schema_row_key(definition))
			return relation_lock_if_exists(relation, AccessShareLock) &&
				   publication_actions(relation).pubinsert;
	return false;
}

/*
 * Whether an index of the mapping's definition is unique in MySQL.  A shaped definition marks every
 * index as plain, so we look the index up by name in MySQL's own definition.
 */
static bool
is_unique_in_mysql(const Mapping *mapping, const SchemaIndex *index)
{
	const SchemaTable *source = mapping->table->definition;

	for (int i = 0; i < source->index_count; i++)
		if (schema_names_equal(source->indexes[i].name, index->name))
			return is_unique(&source->indexes[i]);
	return false;
}

/* Sets of columns are numbered as pull_varattnos() numbers them. */
static Bitmapset *
add_attribute(Bitmapset *set, AttrNumber attribute)
{
	return bms_add_member(set, attribute - FirstLowInvalidHeapAttributeNumber);
}

static bool
has_attribute(const Bitmapset *set, AttrNumber attribute)
{
	return bms_is_member(attribute - FirstLowInvalidHeapAttributeNumber, set);
}

/*
 * Whether a set of columns includes the whole row key.  No two rows ever agree in all columns of
 * such a set, so no order of changes can violate a unique index on it.
 */
static bool
includes_row_key(const Target *target, const Bitmapset *set)
{
	const RowKey *key = &target->mapping->key;

	for (int i = 0; i < key->count; i++)
		if (!has_attribute(set, target->attributes[key->columns[i]]))
			return false;
	return true;
}

/* A set of attributes for each of MySQL's other unique keys.  An expression may use any column. */
static List *
list_mysql_keys(const Target *target)
{
	const SchemaTable *definition = target->mapping->definition;
	List *keys = NIL;

	for (int i = 0; i < definition->index_count; i++)
	{
		const SchemaIndex *index = &definition->indexes[i];
		Bitmapset *set = NULL;
		bool functional = false;

		for (int part = 0; part < index->part_count; part++)
		{
			if (index->parts[part].column >= 0)
				set = add_attribute(set, target->attributes[index->parts[part].column]);
			else
				functional = true;
		}
		if (!is_unique_in_mysql(target->mapping, index) || includes_row_key(target, set))
			continue;
		for (int column = 0; functional && column < definition->column_count; column++)
			set = add_attribute(set, target->attributes[column]);
		keys = lappend(keys, set);
	}
	return keys;
}

/* A set of attributes for each unique index and exclusion constraint of the target itself. */
static List *
list_target_keys(const Target *target)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(target->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Bitmapset *set = NULL;

		for (int i = 0; i < index->rd_index->indnkeyatts; i++)
			if (index->rd_index->indkey.values[i] != InvalidAttrNumber)
				set = add_attribute(set, index->rd_index->indkey.values[i]);
		if ((index->rd_index->indisunique || index->rd_index->indisexclusion) &&
			!includes_row_key(target, set))
		{
			pull_varattnos((Node *) RelationGetIndexExpressions(index), 1, &set);
			pull_varattnos((Node *) RelationGetIndexPredicate(index), 1, &set);
			keys = lappend(keys, set);
		}
		index_close(index, AccessShareLock);
	}
	return keys;
}

static bool
includes_any(const Bitmapset *set, List *subsets)
{
	ListCell *cell;

	foreach(cell, subsets)
	{
		if (bms_is_subset(lfirst(cell), set))
			return true;
	}
	return false;
}

static UniqueKeys *
gather_keys(const Target *target, List *mysql_keys, bool can_make_way)
{
	int count = target->mapping->codec.column_count;
	UniqueKeys *keys = palloc(sizeof(UniqueKeys));
	Bitmapset *attributes = NULL;
	ListCell *cell;

	keys->held_by_mysql = true;
	keys->can_make_way = can_make_way;
	foreach(cell, list_concat_copy(mysql_keys, list_target_keys(target)))
	{
		attributes = bms_add_members(attributes, lfirst(cell));
		keys->held_by_mysql &= includes_any(lfirst(cell), mysql_keys);
	}
	keys->columns = palloc(count * sizeof(bool));
	for (int i = 0; i < count; i++)
		keys->columns[i] = has_attribute(attributes, target->attributes[i]);
	return memchr(keys->columns, true, count) != NULL ? keys : NULL;
}

UniqueKeys *
publication_unique_keys(const Target *target)
{
	Mapping *mapping = target->mapping;
	PublicationActions published;

	if (mapping->facts.is_unpublished || mapping->relation != mapping->table->target)
		return NULL;
	published = publication_actions(mapping->relation);
	mapping->facts.is_unpublished = !published.pubinsert && !published.pubupdate;
	if (mapping->facts.is_unpublished || relation_is_remote(mapping->relation))
		return NULL;
	return gather_keys(target, list_mysql_keys(target), published.pubinsert && published.pubdelete);
}

UniqueKeys *
publication_keys_for_outcomes(const Target *target)
{
	Oid relation = RelationGetRelid(target->relation);
	UniqueKeys *keys = publication_unique_keys(target);

	/*
	 * Rows must not make way if triggers would fire, or if subscribers get only the deletes.
	 * Either would take the rows for deleted.
	 */
	if (keys != NULL || target->watched || relation_is_remote(relation) ||
		publication_actions(relation).pubdelete)
		return keys;
	return gather_keys(target, NIL, true);
}

static void
append_item(StringInfo list, const char *item)
{
	appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "", item);
}

char *
publication_make_way_sql(const Target *target, const UniqueKeys *keys, const char *new_rows,
						 bool partial)
{
	const char *table = target_qualified_name(target->mapping->relation);
	const char *only = target->relation->rd_rel->relkind == RELKIND_RELATION ? "ONLY " : "";
	TupleDesc descriptor = RelationGetDescr(target->relation);
	StringInfoData names;
	StringInfoData values;
	StringInfoData old_unique;
	StringInfoData new_unique;

	initStringInfo(&names);
	initStringInfo(&values);
	initStringInfo(&old_unique);
	initStringInfo(&new_unique);
	for (int i = 0; i < descriptor->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
		const char *name = quote_identifier(NameStr(attribute->attname));
		const char *old_value = psprintf("t.%s", name);
		const char *value = old_value; /* if the column is the user's own */

		if (attribute->attisdropped || attribute->attgenerated)
			continue;
		for (int column = 0; column < target->mapping->codec.column_count; column++)
		{
			if (target->attributes[column] != attribute->attnum)
				continue;
			value = target_new_value_sql(target, column, partial);
			if (!keys->columns[column])
				continue;
			append_item(&old_unique, old_value);
			append_item(&new_unique, value);
		}
		append_item(&names, name);
		append_item(&values, value);
	}

	/* Counting the deleted rows finishes the DELETE before the first row is inserted. */
	return psprintf("WITH moved AS (DELETE FROM %s%s t USING %s"
					" WHERE %s AND NOT record_image_eq(ROW(%s), ROW(%s)) RETURNING %s)"
					" INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE"
					" SELECT * FROM moved WHERE (SELECT count(*) FROM moved) > 0",
					only, table, new_rows, target_key_match_sql(target), old_unique.data,
					new_unique.data, values.data, table, names.data);
}

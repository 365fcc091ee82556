/*
 * recycle.c
 *		Adding a column to a target that has used up its column numbers.
 *
 * Postgres never reuses the number of a dropped column, not even after a rewrite, and a table has
 * only 1,600 of them.  A new table would lose all that hangs on the target's OID.  So a dropped
 * column is brought back in the catalog, under the new name.  The rows may still hold its old
 * values, so it gets a type that is stored in the same way.  An ordinary ALTER COLUMN ... TYPE then
 * gives it its real type, and rewrites the rows without those values.
 *
 * A stored query remembers how many columns each of its tables had, and expects new ones only after
 * those.  So the views and the like on the target are made again.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "target/dependents.h"
#include "target/locks.h"
#include "target/recycle.h"
#include "write/internals.h"
#include "write/remote.h"

typedef struct Revival
{
	Oid target;
	const char *name;
} Revival;

static int
count_numbers(Oid oid)
{
	Relation relation = table_open(oid, AccessShareLock);
	int count = RelationGetNumberOfAttributes(relation);

	table_close(relation, NoLock);
	return count;
}

/* The number of the last dropped column, and a built-in type for it; 0 if there is none. */
static AttrNumber
find_dropped_column(Oid relation, Oid *type)
{
	SqlRows rows = catalog_query_latest(
		"SELECT attnum::int, t.oid FROM pg_attribute JOIN pg_type t"
		" ON (typlen, typbyval, typalign) = (attlen, attbyval, attalign)"
		" WHERE attrelid = $1 AND attisdropped AND typtype = 'b'"
		" AND typnamespace = 'pg_catalog'::regnamespace ORDER BY attnum DESC, t.oid LIMIT 1",
		"o", relation);
	SqlRow row = sql_row(&rows, 0);
	int number;

	if (rows.count == 0)
		return InvalidAttrNumber;
	number = sql_next_int(&row);
	*type = sql_next_oid(&row);
	return (AttrNumber) number;
}

bool
recycle_is_needed(Oid target, int new_columns)
{
	Oid type;
	ListCell *cell;

	if (!INTERNALS_ARE_CHECKED || get_rel_relkind(target) == RELKIND_FOREIGN_TABLE ||
		relation_is_distributed(target))
		return false;
	foreach(cell, find_all_inheritors(target, AccessShareLock, NULL))
	{
		if (count_numbers(lfirst_oid(cell)) + new_columns > MaxHeapAttributeNumber &&
			find_dropped_column(lfirst_oid(cell), &type) != InvalidAttrNumber)
			return true;
	}
	return false;
}

/* For a partition that is younger than its parent's dropped columns. */
static AttrNumber
take_next_number(Oid relation)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
	AttrNumber number;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	number = ++((Form_pg_class) GETSTRUCT(tuple))->relnatts;
	if (number > MaxHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("tables can have at most %d columns", MaxHeapAttributeNumber));
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	return number;
}

/* The column gets a new entry, since a dropped one may have kept its grants and options. */
static void
revive_column(Oid relation, const char *name, int parents)
{
	Relation catalog = table_open(AttributeRelationId, RowExclusiveLock);
	TupleDesc entry = CreateTemplateTupleDesc(1);
	Form_pg_attribute column = TupleDescAttr(entry, 0);
	Oid type = BOOLOID;
	AttrNumber number = find_dropped_column(relation, &type);

	if (number != InvalidAttrNumber)
	{
		HeapTuple dropped =
			SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relation), Int16GetDatum(number));

		CatalogTupleDelete(catalog, &dropped->t_self);
	}
	else
		number = take_next_number(relation);

	TupleDescInitEntry(entry, 1, name, type, -1, 0);
	column->attnum = number;
	column->attislocal = parents == 0;
	column->attinhcount = (int16) parents;
	InsertPgAttributeTuples(catalog, entry, relation, NULL, NULL);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

static void
revive_in_all_members(void *arg)
{
	const Revival *revival = arg;
	List *parents;
	List *members = find_all_inheritors(revival->target, AccessExclusiveLock, &parents);

	for (int i = 0; i < list_length(members); i++)
		revive_column(list_nth_oid(members, i), revival->name, list_nth_int(parents, i));
}

char *
recycle_column(const TableRecord *table, const char *name, const char *type, const char *fill)
{
	lock_out_readers(table->target);
	dependents_remake_around(table, revive_in_all_members, &(Revival){table->target, name});
	return psprintf("ALTER COLUMN %s TYPE %s USING %s", quote_identifier(name), type, fill);
}

/*
 * recycle.c
 *		Adding a column to a target that has used up its column numbers.
 *
 * Postgres never reuses the number of a dropped column, not even after a rewrite, and a table has
 * only 1,600 numbers.  Replacing the table would lose everything that depends on its OID.  So we
 * revive a dropped column in the catalog, under the new name.  The rows may still hold its old
 * values, so it first gets a type that is stored in the same way.  An ordinary ALTER COLUMN ...
 * TYPE then gives it its real type, and rewrites the rows without those values.
 *
 * A stored query remembers how many columns each of its tables had, and expects new columns only
 * after those.  So the views and other objects that depend on the target are rebuilt.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_inherits.h"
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

/*
 * Chooses a built-in type that is stored like some dropped column of the target, and like some
 * dropped column of each partition that has no number left.  It must be one type, since Postgres
 * requires that of a partitioned table's column.  Returns InvalidOid if there is none.
 */
static Oid
choose_interim_type(Oid target)
{
	SqlRows rows = catalog_query_latest(
		"WITH RECURSIVE members (id) AS ("
		"  SELECT $1 UNION SELECT inhrelid FROM members JOIN pg_inherits ON inhparent = id),"
		" forms AS MATERIALIZED (SELECT DISTINCT id, attlen, attbyval, attalign"
		"  FROM members JOIN pg_attribute ON attrelid = id AND attisdropped)"
		" SELECT t.oid FROM pg_type t WHERE typtype = 'b' AND typnamespace = 'pg_catalog'::regnamespace"
		" AND NOT EXISTS (SELECT FROM members m JOIN pg_class c ON c.oid = id AND relnatts = $2"
		"  WHERE (id, typlen, typbyval, typalign) NOT IN (TABLE forms))"
		" AND (typlen, typbyval, typalign) IN (SELECT attlen, attbyval, attalign FROM forms)"
		" ORDER BY t.oid LIMIT 1",
		param_oid(target), param_int(MaxHeapAttributeNumber));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_oid(&row) : InvalidOid;
}

bool
recycle_is_needed(Oid target, int new_columns)
{
	bool lacks_numbers = false;
	ListCell *cell;

	foreach(cell, find_all_inheritors(target, AccessShareLock, NULL))
		lacks_numbers |= count_numbers(lfirst_oid(cell)) + new_columns > MaxHeapAttributeNumber;
	return lacks_numbers && INTERNALS_ARE_CHECKED &&
		   get_rel_relkind(target) != RELKIND_FOREIGN_TABLE && !relation_is_distributed(target) &&
		   OidIsValid(choose_interim_type(target));
}

/*
 * Adds a dropped column to a partition that has none to revive, as when it was created after its
 * parent's columns were dropped.  Returns the column's number.
 */
static int
append_dropped_column(Oid relation)
{
	Relation classes = table_open(RelationRelationId, RowExclusiveLock);
	Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
	int last = count_numbers(relation);
	HeapTuple class = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
	HeapTuple tuple = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(relation), Int16GetDatum(last));
	Form_pg_attribute column;

	if (!HeapTupleIsValid(class) || !HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relation);
	column = (Form_pg_attribute) GETSTRUCT(tuple);
	column->attnum = ++((Form_pg_class) GETSTRUCT(class))->relnatts;
	namestrcpy(&column->attname, psprintf("........pg.dropped.%d........", column->attnum));
	column->attisdropped = true;
	column->attnotnull = column->atthasdef = column->atthasmissing = false;
	column->attidentity = column->attgenerated = '\0';
	CatalogTupleInsert(attributes, tuple);
	CatalogTupleUpdate(classes, &class->t_self, class);
	table_close(attributes, RowExclusiveLock);
	table_close(classes, RowExclusiveLock);
	CommandCounterIncrement();
	return column->attnum;
}

/*
 * The column's options stay.  Some releases of Postgres keep a version among them, which must not
 * be lower than that of the column before.
 */
static void
revive_column(Oid relation, const char *name, Oid type, int parents)
{
	List *dropped = sql_ints(catalog_query_latest(
		"SELECT attnum::int FROM pg_attribute JOIN pg_type t"
		" ON (typlen, typbyval, typalign) = (attlen, attbyval, attalign)"
		" WHERE attrelid = $1 AND attisdropped AND t.oid = $2 ORDER BY attnum DESC LIMIT 1",
		param_oid(relation), param_oid(type)));

	catalog_query_latest(
		"UPDATE pg_attribute SET attisdropped = false, attname = $3, atttypid = $4, atttypmod = -1,"
		" attlen = typlen, attbyval = typbyval, attalign = typalign, attstorage = typstorage,"
		" attcollation = typcollation, attcompression = '', attndims = 0, attidentity = '',"
		" attislocal = $5 = 0, attinhcount = $5, attacl = NULL, attfdwoptions = NULL,"
		" attmissingval = NULL FROM pg_type t WHERE t.oid = $4 AND attrelid = $1 AND attnum = $2",
		param_oid(relation),
		param_int(dropped != NIL ? linitial_int(dropped) : append_dropped_column(relation)),
		param_text(name), param_oid(type), param_int(parents));
	CommandCounterIncrement();
}

static void
revive_in_all_members(void *arg)
{
	const Revival *revival = arg;
	Oid type = choose_interim_type(revival->target);
	List *parents;
	List *members = find_all_inheritors(revival->target, AccessExclusiveLock, &parents);

	for (int i = 0; i < list_length(members); i++)
		revive_column(list_nth_oid(members, i), revival->name, type, list_nth_int(parents, i));
}

char *
recycle_column(const TableRecord *table, const char *name, const char *type, const char *fill)
{
	lock_out_readers(table->target);
	dependents_remake_around(table, revive_in_all_members, &(Revival){table->target, name});
	return psprintf("ALTER COLUMN %1$s TYPE %2$s USING %3$s, ALTER COLUMN %1$s SET STATISTICS -1,"
					" ALTER COLUMN %1$s RESET (n_distinct, n_distinct_inherited)",
					quote_identifier(name), type, fill);
}

/*
 * staging.c
 *		The private tables beside a target, which hold links, the rows of a swap, or new storage.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/toasting.h"
#include "commands/defrem.h"
#include "utils/lsyscache.h"

#include "catalog/horizon.h"
#include "catalog/source.h"
#include "catalog/unpublished.h"
#include "relation/relation.h"
#include "target/drop.h"
#include "target/staging.h"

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

List *
target_staging_columns(const Mapping *mapping)
{
	List *names = NIL;

	for (int i = 0; i < mapping->codec.column_count; i++)
		names = lappend(names, psprintf("c%d", i + 1));
	return names;
}

/* Avoids CREATE TABLE, which would apply the schema's default privileges. */
Oid
target_create_beside(const TableRecord *table, Oid beside, TupleDesc descriptor, Datum options,
					 bool rewrite)
{
	Oid owner = target_lock(table, beside, AccessShareLock);
	Oid schema = get_rel_namespace(beside);
	Oid relation = heap_create_with_catalog(
		ChooseRelationName(staging_prefix(table), NULL, "rows", schema, false), schema,
		rewrite ? get_rel_tablespace(beside) : InvalidOid, InvalidOid, InvalidOid, InvalidOid,
		owner, HEAP_TABLE_AM_OID, descriptor, NIL, RELKIND_RELATION, RELPERSISTENCE_PERMANENT,
		false, false, ONCOMMIT_NOOP, options, false, false, true, rewrite ? beside : InvalidOid,
		NULL);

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
	staging =
		target_create_beside(mapping->table, mapping->table->target, descriptor, (Datum) 0, false);
	NewRelationCreateToastTable(staging, (Datum) 0);
	unpublished_mark_table(staging);

	/*
	 * Turn on row-level security with no policy.  The target's policies do not cover these rows,
	 * and pg_read_all_data needs no grant.
	 */
	catalog_query("UPDATE pg_class SET relrowsecurity = true WHERE oid = $1", param_oid(staging));
	catalog_tie_to_extension(RelationRelationId, staging);
	horizon_refuse_older_snapshots(staging);
	return staging;
}

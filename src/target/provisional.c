/*
 * provisional.c
 *		The constraints and unique indexes that are put on a target ahead of a cut-over.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/memutils.h"

#include "catalog/events.h"
#include "relation/relation.h"
#include "target/provisional.h"

char *
provisional_name(const char *signature)
{
	uint64 hash =
		hash_bytes_extended((const unsigned char *) signature, (int) strlen(signature), 0);

	return psprintf(PROVISIONAL_PREFIX "%016llx", (unsigned long long) hash);
}

List *
provisional_list(Oid target)
{
	SqlRows rows = catalog_query(
		"SELECT conname::text, conrelid, convalidated,"
		"  format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', conrelid::regclass, conname), 1"
		" FROM pg_constraint WHERE oid = ANY (ARRAY(SELECT objid FROM pg_depend"
		"  WHERE (refclassid, refobjid, classid) = ('pg_class'::regclass, $1, 'pg_constraint'::regclass)))"
		"  AND $1 IN (conrelid, confrelid) AND conname::text ^@ $2 AND coninhcount = 0"
		" UNION ALL SELECT relname::text, indrelid, indisvalid,"
		"  format('DROP INDEX IF EXISTS %s', indexrelid::regclass), 2"
		" FROM pg_index JOIN pg_class c ON c.oid = indexrelid"
		" WHERE indrelid = $1 AND relname::text ^@ $2 ORDER BY 5, 1",
		param_oid(target), param_text(PROVISIONAL_PREFIX));
	List *list = NIL;

	for (int64 i = 0; i < rows.count; i++)
	{
		Provisional *object = palloc(sizeof(Provisional));
		SqlRow row = sql_row(&rows, i);

		object->name = sql_next_text(&row);
		object->relation = sql_next_oid(&row);
		object->valid = sql_next_bool(&row);
		object->drop_sql = sql_next_text(&row);
		list = lappend(list, object);
	}
	return list;
}

bool
provisional_drop_all(const TableRecord *table)
{
	List *objects = provisional_list(table->target);
	ListCell *cell;

	foreach(cell, objects)
	{
		const Provisional *object = lfirst(cell);
		RoleScope scope;

		role_scope_enter(&scope, target_lock(table, object->relation, AccessExclusiveLock));
		sql_run("%s", object->drop_sql);
		role_scope_leave(&scope);
	}
	if (objects != NIL)
		event_record_for(table, "cutover", "dropped what mysql_cdc.prepare_cutover() had added",
						 NULL);
	return objects != NIL;
}

void
provisional_note_unchecked(int table_id)
{
	static TransactionId noted_in;
	static Bitmapset *noted;
	MemoryContext caller;

	/* A history beside a mirror has a negative id, and no part in a cut-over. */
	if (table_id < 0)
		return;
	if (noted_in != GetCurrentTransactionId())
	{
		bms_free(noted);
		noted = NULL;
		noted_in = GetCurrentTransactionId();
	}
	if (bms_is_member(table_id, noted))
		return;
	catalog_query("INSERT INTO mysql_cdc.unchecked_changes AS u VALUES ($1, 1)"
				  " ON CONFLICT (table_id) DO UPDATE SET count = u.count + 1",
				  param_int(table_id));
	caller = MemoryContextSwitchTo(TopMemoryContext);
	noted = bms_add_member(noted, table_id);
	MemoryContextSwitchTo(caller);
}

int64
provisional_count_unchecked(int table_id)
{
	SqlRows rows = catalog_query("SELECT copies + conflicts + coalesce(count, 0)"
								 " FROM mysql_cdc.table_progress"
								 " LEFT JOIN mysql_cdc.unchecked_changes USING (table_id)"
								 " WHERE table_id = $1",
								 param_int(table_id));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_int64(&row) : 0;
}

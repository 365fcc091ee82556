/*
 * drop.c
 *		Dropping a target, or one of its private tables.
 */
#include "postgres.h"

#include "catalog/horizon.h"
#include "catalog/oids.h"
#include "relation/relation.h"
#include "target/drop.h"
#include "target/provisional.h"

/*
 * Saves who may read the target.  Its grants are dropped with it, but consumers have yet to read
 * its last events.
 */
static void
remember_event_readers(Oid target)
{
	catalog_query("UPDATE mysql_cdc.feed_subjects s SET last_readers = ARRAY("
				  " SELECT reader_name FROM mysql_cdc.feed_readers WHERE subject = s.id"
				  " AND reader IN (SELECT owner FROM mysql_cdc.feed_consumers)) WHERE target = $1",
				  param_oid(target));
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

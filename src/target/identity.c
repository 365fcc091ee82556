/*
 * identity.c
 *		The replica identity of the targets that we create.
 */
#include "postgres.h"

#include "access/table.h"

#include "relation/relation.h"
#include "target/identity.h"
#include "target/locks.h"
#include "write/publication.h"

/* REPLICA IDENTITY NOTHING is the user's own choice, and stays. */
static bool
lacks_identity(const TableRecord *table)
{
	Relation heap = table_open(table->target, AccessShareLock);
	char identity = heap->rd_rel->relreplident;
	bool lacks = table->naming != NAMING_ADOPTED && heap->rd_rel->relkind == RELKIND_RELATION &&
				 identity != REPLICA_IDENTITY_FULL && identity != REPLICA_IDENTITY_NOTHING &&
				 !OidIsValid(RelationGetReplicaIndex(heap));

	table_close(heap, NoLock);
	return lacks;
}

static void
set_identity(Oid target, const char *identity)
{
	lock_out_readers(target);
	sql_run("ALTER TABLE ONLY %s REPLICA IDENTITY %s", target_qualified_name(target), identity);
}

/*
 * Uses the index that we made for the key.  That index is not a primary key if compare_as has
 * changed a key column.
 */
static const char *
best_identity(const TableRecord *table)
{
	SqlRows rows = catalog_query(
		"SELECT CASE WHEN indisprimary THEN 'DEFAULT' ELSE format('USING INDEX %I', relname) END"
		" FROM mysql_cdc.target_indexes i JOIN pg_class c ON relname = i.name::name"
		" JOIN pg_index ON indexrelid = c.oid"
		" WHERE table_id = $1 AND source_name = '' AND indrelid = $2 AND indisunique AND NOT EXISTS"
		"  (SELECT FROM pg_attribute WHERE attrelid = $2 AND attnum = ANY (indkey) AND NOT attnotnull)",
		param_int(table->id), param_oid(table->target));
	SqlRow row = sql_row(&rows, 0);

	return rows.count > 0 ? sql_next_text(&row) : "FULL";
}

bool
identity_provide(const TableRecord *table)
{
	if (!lacks_identity(table))
		return false;
	set_identity(table->target, best_identity(table));
	return true;
}

bool
identity_lend(const TableRecord *table)
{
	PublicationActions published = publication_actions(table->target);

	return (published.pubupdate || published.pubdelete) && identity_provide(table);
}

void
identity_take_back(const TableRecord *table)
{
	set_identity(table->target, "DEFAULT");

	/* The new definition may have no primary key. */
	identity_provide(table);
}

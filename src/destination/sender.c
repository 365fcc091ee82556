/*
 * sender.c
 *		Passes the rows of published tables to a Writer: first a copy, then the decoded changes.
 *
 * A destination's worker has three layers.  decoder.c reads the WAL.  This file decides which
 * published tables a change belongs to, and has outbound.c convert it to MySQL literals.  writer.c
 * folds the changes and sends SQL.  What DDL does to rows is left to sender_ddl.c.
 *
 * Changes are logged for the relation that stores the row, which may be a partition of the
 * published table, with its columns in another order.  A Route leads from such a relation to a
 * published table.  Routes are cached by relation.  When one of those relations is invalidated, all
 * routes and Outbounds are dropped before the next change.  The Writer is flushed first, since it
 * points to Outbounds.
 *
 * Each row must reach MySQL exactly once, either by the initial copy or as a change.  Unlike core's
 * table synchronization, the copy needs no slot of its own:
 *
 * 1. Publishing a table locks out its writers, and records the WAL position as its start_lsn.
 *    Changes to the table from before that position are never sent.
 * 2. The worker then restarts.  Before it decodes anything, it takes an ordinary snapshot, notes
 *    the end of the WAL as `copy_end`, and passes all rows of that snapshot to the Writer.
 * 3. It decodes the WAL from where it had stopped.  For a copied table it skips the transactions
 *    that the snapshot saw, all of which committed before `copy_end`.
 * 4. It commits in MySQL only once it has passed `copy_end`.
 *
 * If the worker fails before step 4, MySQL rolls the copy back, and the next worker copies again.
 * After step 4 no transaction that the snapshot saw will be decoded again.  So the snapshot never
 * has to outlive the process.
 */
#include "postgres.h"

#include "access/attmap.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/errcodes.h"
#include "catalog/oids.h"
#include "destination/account.h"
#include "destination/sender_internal.h"
#include "destination/slot.h"

#if PG_VERSION_NUM >= 170000
#define LOGGED_TUPLE(logged) (logged)
#else
#define LOGGED_TUPLE(logged) ((logged) ? &(logged)->tuple : NULL)
#endif

#if PG_VERSION_NUM >= 160000
#define map_by_name(from, to) build_attrmap_by_name(from, to, false)
#else
#define map_by_name(from, to) build_attrmap_by_name(from, to)
#endif

typedef struct RelationRoutes
{
	Oid relation;
	List *routes;
} RelationRoutes;

typedef struct Values
{
	Datum *values;
	bool *nulls;
} Values;

static void
note_invalidation(Datum arg, Oid relation)
{
	Sender *sender = (Sender *) DatumGetPointer(arg);
	const RelationRoutes *found = NULL;

	if (sender->routes != NULL && OidIsValid(relation))
		found = hash_search(sender->routes, &relation, HASH_FIND, NULL);
	sender->routes_are_stale |= found != NULL || !OidIsValid(relation);
	sender_ddl_note_invalidation(sender, relation);
}

Sender *
sender_create(Upstream *server, Writer *writer, List *published)
{
	Sender *sender = palloc0(sizeof(Sender));
	List *definitions = NIL;
	ListCell *cell;

	sender->server = server;
	sender->writer = writer;
	sender->row_context =
		AllocSetContextCreate(CurrentMemoryContext, "row", ALLOCSET_DEFAULT_SIZES);
	sender->route_context =
		AllocSetContextCreate(CurrentMemoryContext, "routes", ALLOCSET_DEFAULT_SIZES);
	sender->ddl_context =
		AllocSetContextCreate(CurrentMemoryContext, "DDL", ALLOCSET_DEFAULT_SIZES);
	sender->routes_are_stale = true;
	foreach(cell, published)
	{
		SentTable *table = palloc0(sizeof(SentTable));

		table->record = lfirst(cell);
		sender_check_logged(table->record->relation);
		table->definition = outbound_describe(server, table->record->database, table->record->name);
		table->described_for = list_length(table->record->columns);
		sender->tables = lappend(sender->tables, table);
		definitions = lappend(definitions, table->definition);
	}
	account_check_tables(server, definitions);
	CacheRegisterRelcacheCallback(note_invalidation, PointerGetDatum(sender));
	CacheRegisterSyscacheCallback(ENUMOID, sender_ddl_note_enum_invalidation,
								  PointerGetDatum(sender));
	return sender;
}

static void
forget_routes(Sender *sender)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(RelationRoutes), .hcxt = sender->route_context};
	ListCell *cell;

	writer_flush(sender->writer);
	foreach(cell, sender->tables)
		((SentTable *) lfirst(cell))->outbound = NULL;
	sender->routes = NULL;
	MemoryContextReset(sender->route_context);
	sender->routes = hash_create("routes", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	sender->routes_are_stale = false;
}

Relation
sender_open_relation(Oid id)
{
	Relation relation = RelationIdGetRelation(id);

	if (!RelationIsValid(relation))
		elog(ERROR, "could not open relation with OID %u", id);
	return relation;
}

static void
open_outbound(Sender *sender, SentTable *table)
{
	Relation relation = sender_open_relation(table->record->relation);

	/*
	 * If the relation has gained a column, read MySQL's definition again.  Users add a column in
	 * MySQL first, and may have done so since we last read it.
	 */
	if (RelationGetNumberOfAttributes(relation) > table->described_for)
	{
		MemoryContext caller = MemoryContextSwitchTo(sender->server->context);

		table->definition =
			outbound_describe(sender->server, table->record->database, table->record->name);
		table->described_for = RelationGetNumberOfAttributes(relation);
		MemoryContextSwitchTo(caller);
	}
	table->outbound = outbound_create(table->record, relation, table->definition);
	table->identity = relation->rd_rel->relreplident;
	RelationClose(relation);
}

List *
sender_routes_of(Sender *sender, Relation relation)
{
	Oid id = RelationGetRelid(relation);
	RelationRoutes *entry;
	MemoryContext caller;
	List *ancestors;
	ListCell *cell;
	bool known;

	if (sender->routes_are_stale)
		forget_routes(sender);
	entry = hash_search(sender->routes, &id, HASH_ENTER, &known);
	if (known)
		return entry->routes;

	caller = MemoryContextSwitchTo(sender->route_context);
	entry->routes = NIL;
	ancestors = relation->rd_rel->relispartition ? get_partition_ancestors(id) : NIL;
	foreach(cell, sender->tables)
	{
		SentTable *table = lfirst(cell);
		Route *route;

		if (table->record->relation != id && !list_member_oid(ancestors, table->record->relation))
			continue;
		route = palloc(sizeof(Route));
		route->table = table;
		route->map = NULL;
		entry->routes = lappend(entry->routes, route);
	}
	MemoryContextSwitchTo(caller);
	return entry->routes;
}

/*
 * A route is opened only when a change is to be sent, and not when the route is made.  We also
 * decode changes from before the table was published, when its columns may not have fitted MySQL's.
 */
const Outbound *
sender_open_route(Sender *sender, Route *route, Relation relation)
{
	MemoryContext caller = MemoryContextSwitchTo(sender->route_context);

	if (route->table->outbound == NULL)
		open_outbound(sender, route->table);
	if (route->map == NULL)
		route->map = map_by_name(RelationGetDescr(relation), route->table->outbound->descriptor);
	MemoryContextSwitchTo(caller);
	return route->table->outbound;
}

static Values
allocate_values(int count)
{
	return (Values){palloc(sizeof(Datum) * count), palloc(sizeof(bool) * count)};
}

static Values
deform(Relation relation, HeapTuple tuple)
{
	Values row = allocate_values(RelationGetNumberOfAttributes(relation));

	heap_deform_tuple(tuple, RelationGetDescr(relation), row.values, row.nulls);
	return row;
}

/* `unchanged` and `wanted` are as for outbound_convert(). */
static Literals
convert(const Route *route, Values row, const Bitmapset *wanted, const Bitmapset *unchanged)
{
	Values mapped = allocate_values(route->map->maplen);

	for (int i = 0; i < route->map->maplen; i++)
	{
		int from = route->map->attnums[i] - 1;

		mapped.nulls[i] = from < 0 || row.nulls[from];
		mapped.values[i] = from < 0 ? (Datum) 0 : row.values[from];
	}
	return outbound_convert(route->table->outbound, mapped.values, mapped.nulls, wanted, unchanged);
}

Literals
route_convert_tuple(const Route *route, Relation relation, HeapTuple tuple)
{
	return convert(route, deform(relation, tuple), NULL, NULL);
}

static bool
wants_copy(const SentTable *table, int copied_up_to)
{
	return table->record->copy && table->record->id > copied_up_to;
}

bool
sender_needs_copy(const Sender *sender, int copied_up_to)
{
	ListCell *cell;

	foreach(cell, sender->tables)
		if (wants_copy(lfirst(cell), copied_up_to))
			return true;
	return false;
}

static void
copy_relation(Sender *sender, Relation relation, Snapshot snapshot)
{
	TupleTableSlot *slot = table_slot_create(relation, NULL);
	TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL);

	while (table_scan_getnextslot(scan, ForwardScanDirection, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(sender->row_context);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(slot);
		foreach(cell, sender_routes_of(sender, relation))
		{
			Route *route = lfirst(cell);
			const Outbound *outbound;

			if (!route->table->copied)
				continue;
			outbound = sender_open_route(sender, route, relation);
			writer_insert(sender->writer, outbound,
						  convert(route, (Values){slot->tts_values, slot->tts_isnull}, NULL, NULL));
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(sender->row_context);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
}

XLogRecPtr
sender_copy(Sender *sender, int copied_up_to)
{
	List *relations = NIL;
	Snapshot snapshot;
	ListCell *cell;

	/*
	 * Lock the tables before taking the snapshot.  TRUNCATE and table rewrites are not MVCC-safe:
	 * if one committed after the snapshot was taken, the table would appear empty.
	 */
	foreach(cell, sender->tables)
	{
		SentTable *table = lfirst(cell);

		table->copied = wants_copy(table, copied_up_to);
		if (!table->copied)
			continue;
		if (relation_lock_if_exists(table->record->relation, AccessShareLock))
			relations = list_concat_unique_oid(
				relations, find_all_inheritors(table->record->relation, AccessShareLock, NULL));
		sender_check_logged(table->record->relation);
	}
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	sender->snapshot = *snapshot;
	sender->snapshot.xip = palloc(sizeof(TransactionId) * snapshot->xcnt);
	for (uint32 i = 0; i < snapshot->xcnt; i++)
		sender->snapshot.xip[i] = snapshot->xip[i];
	sender->copy_end = slot_flush_wal();

	foreach(cell, relations)
	{
		Relation relation = try_table_open(lfirst_oid(cell), NoLock);

		if (relation == NULL)
			continue;
		if (relation->rd_rel->relkind == RELKIND_RELATION)
			copy_relation(sender, relation, snapshot);
		table_close(relation, NoLock);
	}
	UnregisterSnapshot(snapshot);
	return sender->copy_end;
}

/* Whether a committed transaction was visible to the copy's snapshot. */
static bool
copy_has_seen(const Sender *sender, const ReorderBufferTXN *transaction)
{
	if (transaction->final_lsn >= sender->copy_end ||
		TransactionIdFollowsOrEquals(transaction->xid, sender->snapshot.xmax))
		return false;
	for (uint32 i = 0; i < sender->snapshot.xcnt; i++)
		if (sender->snapshot.xip[i] == transaction->xid)
			return false;
	return true;
}

bool
sender_wants(const Sender *sender, const SentTable *table, const ReorderBufferTXN *transaction,
			 XLogRecPtr lsn)
{
	return lsn >= table->record->start_lsn &&
		   !(table->copied && copy_has_seen(sender, transaction)) &&
		   !(sender->maker == MAKER_SOURCE && table->record->goes_back);
}

Writer *
sender_writer_for(const Sender *sender, const SentTable *table)
{
	const PublishedRecord *record = table->record;

	if (sender->maker != MAKER_OTHER)
		ereport(ERROR, errcode(ERRCODE_DERIVED_CHANGE),
				errmsg("a change to table \"%s\" was derived from the destination's own server",
					   get_rel_name(record->relation)),
				sender->maker == MAKER_TRIGGER ?
					errdetail("A trigger made it while a source applied that server's changes.  "
							  "Sending it to %s.%s could start an endless loop.",
							  record->database, record->name) :
					errdetail("A source on that server made it, but not from table %s.%s.  "
							  "Sending it there could start an endless loop.",
							  record->database, record->name),
				errhint("Unpublish the table.  Then publish it to another server, or have a job of "
						"your own write its rows."));
	return sender->writer;
}

static bool
sends_any_of(Sender *sender, Route *route, Relation relation, const bool *attributes, int count)
{
	const Outbound *outbound = sender_open_route(sender, route, relation);
	Bitmapset *mapped = NULL;

	for (int to = 0; to < route->map->maplen; to++)
	{
		int from = route->map->attnums[to] - 1;

		if (from >= 0 && from < count && attributes[from])
			mapped = bms_add_member(mapped, to);
	}
	return outbound_columns_from(outbound, mapped) != NULL;
}

void
sender_check_edit(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
				  const TriggerEdit *edit, int count)
{
	Relation relation = sender_open_relation(edit->relation);
	MemoryContext caller;
	ListCell *cell;

	sender_follow_ddl(sender, transaction, lsn);
	caller = MemoryContextSwitchTo(sender->row_context);
	foreach(cell, sender_routes_of(sender, relation))
	{
		Route *route = lfirst(cell);

		if (sender_wants(sender, route->table, transaction, lsn) &&
			sends_any_of(sender, route, relation, edit->affected, count))
			ereport(
				ERROR, errcode(ERRCODE_DERIVED_CHANGE),
				errmsg("a change to table \"%s\" was derived from the destination's own server",
					   get_rel_name(route->table->record->relation)),
				errdetail("Trigger \"%s\" edited or skipped a row that came from that server, so "
						  "the two sides differ.  Sending the row back could start an endless "
						  "loop.",
						  NameStr(edit->trigger)),
				errhint("Use ALTER TABLE ... ENABLE TRIGGER, so that it fires only for your own "
						"changes.  Then unpublish the table, which gives up its unsent changes, "
						"and publish it again with copy => false.  mysql_cdc.verify() finds the "
						"rows that differ."));
	}
	RelationClose(relation);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

void
sender_set_maker(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
				 ChangeMaker maker)
{
	if (maker != sender->maker)
		sender_follow_ddl(sender, transaction, lsn);
	sender->maker = maker;
}

static __attribute__((noreturn)) void
report_missing_identity(Relation relation)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a change to table \"%s\" was logged without its old values",
				   RelationGetRelationName(relation)),
			errdetail("The table did not have REPLICA IDENTITY FULL."), errhint(REPUBLISH_HINT));
}

/*
 * Fills in the TOASTed values that an update has left alone.  The new row has only a TOAST pointer
 * for them, which cannot be followed during decoding.  The old row has the values themselves.
 */
static void
restore_unchanged(Relation relation, Values row, const Values *old_row)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		if (row.nulls[i] || TupleDescAttr(RelationGetDescr(relation), i)->attlen != -1 ||
			!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row.values[i])))
			continue;
		if (old_row == NULL)
			report_missing_identity(relation);
		row.values[i] = old_row->values[i];
	}
}

/* The numbers of the outbound table's columns to which an update has given other values. */
static Bitmapset *
changed_columns(const Route *route, Relation relation, Values old_row, Values row)
{
	Bitmapset *attributes = NULL;

	for (int to = 0; to < route->map->maplen; to++)
	{
		int i = route->map->attnums[to] - 1;
		Form_pg_attribute attribute;

		if (i < 0 || (old_row.nulls[i] && row.nulls[i]))
			continue;
		attribute = TupleDescAttr(RelationGetDescr(relation), i);
		if (old_row.nulls[i] || row.nulls[i] ||
			(old_row.values[i] != row.values[i] &&
			 !datum_image_eq(old_row.values[i], row.values[i], attribute->attbyval,
							 attribute->attlen)))
			attributes = bms_add_member(attributes, to);
	}
	return outbound_columns_from(route->table->outbound, attributes);
}

static void
send_change(Sender *sender, Route *route, Relation relation, ReorderBufferChange *change)
{
	const Outbound *outbound = sender_open_route(sender, route, relation);
	HeapTuple old_tuple = LOGGED_TUPLE(change->data.tp.oldtuple);
	HeapTuple new_tuple = LOGGED_TUPLE(change->data.tp.newtuple);
	char identity = relation->rd_rel->relreplident;
	bool full = identity == REPLICA_IDENTITY_FULL;
	bool logs_key = outbound->logs_key && identity == route->table->identity &&
					(identity == REPLICA_IDENTITY_DEFAULT ||
					 RelationGetRelid(relation) == route->table->record->relation);
	Values old_row = {0};
	Values row;
	Bitmapset *changed = NULL;
	Bitmapset *unchanged = NULL;

	if (change->action == REORDER_BUFFER_CHANGE_INSERT)
	{
		writer_insert(sender_writer_for(sender, route->table), outbound,
					  route_convert_tuple(route, relation, new_tuple));
		return;
	}
	if (old_tuple == NULL ? !logs_key || new_tuple == NULL : !logs_key && !full)
		report_missing_identity(relation);
	if (old_tuple != NULL)
		old_row = deform(relation, old_tuple);
	if (new_tuple == NULL)
	{
		writer_delete(sender_writer_for(sender, route->table), outbound,
					  convert(route, old_row, outbound->key, NULL));
		return;
	}
	row = deform(relation, new_tuple);
	restore_unchanged(relation, row, full && old_tuple != NULL ? &old_row : NULL);
	if (full && old_tuple != NULL)
	{
		changed = changed_columns(route, relation, old_row, row);
		if (changed == NULL)
			return;
		unchanged = bms_del_members(bms_add_range(NULL, 0, outbound->column_count - 1), changed);
	}
	/*
	 * Without the whole old row we cannot tell which columns have changed, and would write them
	 * all.  That would overwrite the originals of converted values.  And without a unique index the
	 * row would be deleted and inserted, which loses the columns that only MySQL has.
	 */
	else if (outbound->is_converted || (outbound->has_own_columns && !outbound->key_is_unique))
		report_missing_identity(relation);
	writer_update(sender_writer_for(sender, route->table), outbound,
				  old_tuple ? convert(route, old_row, outbound->key, NULL) : NULL,
				  convert(route, row, NULL, unchanged), changed);
}

void
sender_change(Sender *sender, const ReorderBufferTXN *transaction, Relation relation,
			  ReorderBufferChange *change)
{
	/*
	 * While ALTER TABLE rewrites a table, the rows go to a transient heap whose relrewrite names
	 * that table.  The extension's own tables have their own OID in relrewrite, which is not a
	 * rewrite; see catalog/unpublished.c.
	 */
	Oid mark = relation->rd_rel->relrewrite;
	Oid rewritten = mark != RelationGetRelid(relation) ? mark : InvalidOid;
	Relation table = OidIsValid(rewritten) ? sender_open_relation(rewritten) : relation;
	MemoryContext caller;
	ListCell *cell;

	sender_follow_ddl_in_rewrite(sender, transaction, change->lsn, rewritten);
	caller = MemoryContextSwitchTo(sender->row_context);
	foreach(cell, sender_routes_of(sender, table))
	{
		Route *route = lfirst(cell);

		if (!sender_wants(sender, route->table, transaction, change->lsn))
			continue;
		route->table->last_writer = transaction->xid;
		if (table != relation)
			sender_rewritten_row(sender, route, table, relation,
								 LOGGED_TUPLE(change->data.tp.newtuple));
		else
			send_change(sender, route, relation, change);
	}
	if (table != relation)
		RelationClose(table);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

void
sender_truncate(Sender *sender, const ReorderBufferTXN *transaction, int count, Relation *relations,
				const ReorderBufferChange *change)
{
	List *truncated = NIL;
	MemoryContext caller;
	ListCell *cell;

	sender_follow_ddl(sender, transaction, change->lsn);
	caller = MemoryContextSwitchTo(sender->row_context);
	for (int i = 0; i < count; i++)
		truncated = lappend_oid(truncated, RelationGetRelid(relations[i]));
	for (int i = 0; i < count; i++)
		foreach(cell, sender_routes_of(sender, relations[i]))
		{
			Route *route = lfirst(cell);
			Oid published = route->table->record->relation;

			if (!sender_wants(sender, route->table, transaction, change->lsn))
				continue;
			if (!list_member_oid(truncated, published))
				ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("partition \"%s\" of a published table was truncated by itself",
							   RelationGetRelationName(relations[i])),
						errdetail("The log does not say which rows that has removed."),
						errhint(REPUBLISH_HINT));
			if (published == RelationGetRelid(relations[i]))
				writer_truncate(sender_writer_for(sender, route->table),
								sender_open_route(sender, route, relations[i]));
		}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

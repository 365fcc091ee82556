/*
 * sender_ddl.c
 *		Sends what DDL has done to the rows of published tables, or stops the destination.
 *
 * DDL can change rows without logging a change for each.  So before every change and at the
 * commit, the sender looks at what the transaction has done to the relations that it has
 * invalidated.  The default of a new column is sent, and so are the rows that ALTER TABLE rewrites
 * if their keys have stayed the same.  Anything else of that kind stops the destination.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "nodes/value.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "destination/ddl_effects.h"
#include "destination/sender_internal.h"

/* How make_new_heap() names the heap that ALTER TABLE fills. */
#define TRANSIENT_HEAP_PREFIX "pg_temp_"

static void
remember_oid(Sender *sender, List **list, Oid id)
{
	MemoryContext caller = MemoryContextSwitchTo(sender->ddl_context);

	*list = lappend_oid(*list, id);
	MemoryContextSwitchTo(caller);
}

void
sender_ddl_note_invalidation(Sender *sender, Oid relation)
{
	if (sender->ddl.has_any && OidIsValid(relation))
		remember_oid(sender, &sender->ddl.invalidated, relation);
}

static void
check_is_logged(Oid id)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(id));
	Form_pg_class class;

	if (!HeapTupleIsValid(tuple))
		return;
	class = (Form_pg_class) GETSTRUCT(tuple);
	if (class->relkind == RELKIND_FOREIGN_TABLE ||
		(class->relkind == RELKIND_RELATION && class->relpersistence != RELPERSISTENCE_PERMANENT))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table \"%s\" is published, but is unlogged or foreign",
					   NameStr(class->relname)),
				errdetail("Only the changes of ordinary, logged tables can be decoded."),
				errhint(REPUBLISH_HINT));
	ReleaseSysCache(tuple);
}

void
sender_check_logged(Oid id)
{
	ListCell *cell;

	check_is_logged(id);
	if (get_rel_relkind(id) == RELKIND_PARTITIONED_TABLE)
		foreach(cell, find_all_inheritors(id, NoLock, NULL))
			check_is_logged(lfirst_oid(cell));
}

void
sender_begin(Sender *sender, const ReorderBufferTXN *transaction)
{
	sender->ddl = (TransactionDdl){.has_any = rbtxn_has_catalog_changes(transaction),
								   .followed = FirstCommandId};
	MemoryContextReset(sender->ddl_context);
}

void
sender_note_empty_partition(Sender *sender, Oid partition)
{
	remember_oid(sender, &sender->ddl.empty_partitions, partition);
}

static void
check_moved_partitions(const Sender *sender, Relation relation)
{
	ListCell *cell;

	foreach(cell, ddl_effects_moved_partitions(RelationGetRelid(relation), sender->ddl.followed))
	{
		check_is_logged(lfirst_oid(cell));
		if (!list_member_oid(sender->ddl.empty_partitions, lfirst_oid(cell)))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("table \"%s\" has gained or lost a partition that has rows",
						   RelationGetRelationName(relation)),
					errdetail("The log does not say which rows those are."),
					errhint(REPUBLISH_HINT));
	}
}

/* The old rows of a table that gains a column with a constant default are not rewritten. */
static void
send_defaults(Sender *sender, Route *route, Relation relation, List **filled)
{
	TupleDesc descriptor = RelationGetDescr(relation);
	ListCell *cell;

	foreach(cell,
			ddl_effects_added_columns(RelationGetRelid(relation), sender->ddl.followed, false))
	{
		bool is_null;
		Datum value = getmissingattr(descriptor, lfirst_int(cell), &is_null);
		const Outlet *outlet = is_null ? NULL : sender_open_route(sender, route, relation);

		for (int i = 0; outlet != NULL && i < outlet->column_count; i++)
		{
			const OutletColumn *column = &outlet->columns[i];
			String *name = makeString(psprintf("%s.%s", outlet->table, column->name));
			StringInfoData literal;

			/* Each partition has the default, and MySQL needs it once. */
			if (route->map->attnums[column->attribute] != lfirst_int(cell) ||
				list_member(*filled, name))
				continue;
			initStringInfo(&literal);
			literal_append(&literal, column->codec, value);
			writer_fill_column(sender->writer, outlet, column, literal.data);
			*filled = lappend(*filled, name);
		}
	}
}

static void
follow_ddl_on(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn, Oid id,
			  List **filled)
{
	char kind = get_rel_relkind(id);
	Relation relation;
	ListCell *cell;

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(id) == RELPERSISTENCE_TEMP)
		return;
	relation = sender_open_relation(id);
	foreach(cell, sender_routes_of(sender, relation))
	{
		if (!sender_wants(sender, ((Route *) lfirst(cell))->table, transaction, lsn))
			continue;
		check_is_logged(id);
		if (kind == RELKIND_PARTITIONED_TABLE)
			check_moved_partitions(sender, relation);
		else if (!list_member_oid(sender->ddl.empty_partitions, id))
			send_defaults(sender, lfirst(cell), relation, filled);
	}
	RelationClose(relation);
}

/*
 * DDL counts as being at the next change.  That is still before a table's start_lsn if the same
 * transaction goes on to publish the table, because it changes the destination's row first.
 */
void
sender_follow_ddl(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn)
{
	List *invalidated = sender->ddl.invalidated;
	List *filled = NIL;
	MemoryContext caller;
	ListCell *cell;

	if (invalidated == NIL)
		return;
	caller = MemoryContextSwitchTo(sender->row_context);
	sender->ddl.invalidated = NIL;
	list_sort(invalidated, list_oid_cmp);
	list_deduplicate_oid(invalidated);
	foreach(cell, invalidated)
		follow_ddl_on(sender, transaction, lsn, lfirst_oid(cell), &filled);
	list_free(invalidated);
	sender->ddl.empty_partitions = NIL;
	sender->ddl.followed = ddl_effects_next_command();
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

static List *
computed_columns(Sender *sender, Relation heap)
{
	if (sender->ddl.transient_heap != RelationGetRelid(heap))
	{
		MemoryContext caller = MemoryContextSwitchTo(sender->ddl_context);

		sender->ddl.transient_heap = RelationGetRelid(heap);
		sender->ddl.computed_columns =
			ddl_effects_added_columns(heap->rd_rel->relrewrite, FirstCommandId, true);
		MemoryContextSwitchTo(caller);
	}
	return sender->ddl.computed_columns;
}

static __attribute__((noreturn)) void
report_rewrite(Relation relation, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the values that ALTER TABLE has computed for table \"%s\" cannot be sent",
				   RelationGetRelationName(relation)),
			errdetail_internal("%s", reason), errhint(REPUBLISH_HINT));
}

/* The log has only the new row, so the row can be found in MySQL only by an unchanged key. */
void
sender_rewritten_row(Sender *sender, Route *route, Relation relation, Relation heap, HeapTuple row)
{
	const Outlet *outlet = sender_open_route(sender, route, relation);
	List *computed = computed_columns(sender, heap);
	Literals literals;
	Literals old_literals;
	bool changes = false;

	/* Our own rebuild of a source's target fills its heap before the catalog shows the change. */
	if (strncmp(RelationGetRelationName(heap), TRANSIENT_HEAP_PREFIX,
				strlen(TRANSIENT_HEAP_PREFIX)) != 0)
		report_rewrite(relation, "The table was rebuilt to follow DDL from its source.");
	literals = route_convert_tuple(route, relation, row);
	old_literals = palloc(sizeof(char *) * outlet->column_count);
	for (int i = 0; i < outlet->column_count; i++)
	{
		const OutletColumn *column = &outlet->columns[i];
		bool is_computed = list_member_int(computed, route->map->attnums[column->attribute]);

		if (is_computed && (column->in_key || outlet->key_count == 0))
			report_rewrite(relation, column->in_key ? "A column of its key was altered." :
													  "It is published without a key.");
		old_literals[i] = is_computed ? "" : literals[i];
		changes |= is_computed;
	}
	if (changes)
		writer_update(sender->writer, outlet, old_literals, literals);
}

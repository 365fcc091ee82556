/*
 * sender_ddl.c
 *		Sends what DDL has done to the rows of published tables, or stops the destination.
 *
 * DDL can change the contents of rows without logging a change for each row.  If we ignored that,
 * MySQL would silently come to differ from Postgres.  So each such effect is either sent or raises
 * an error, which stops the destination.  These are sent:
 *
 * - The constant default of a new column, as one UPDATE of all rows.
 * - The new name of an enum's label, as one UPDATE of the rows that have the old name.
 * - The rows that ALTER TABLE rewrites, one by one, provided that their key has not been altered.
 *
 * These raise: attaching, detaching or dropping a partition that has rows, making a table unlogged,
 * and any other ALTER TYPE that changes the text of stored values.
 *
 * Logical decoding does not report DDL, but it replays the cache invalidations of the transaction
 * that it decodes.  Our cache callbacks collect those in Sender.ddl.  Before every change, and at
 * the commit, we take a "look": ddl_effects.c compares the catalog entries of the invalidated
 * relations with what they were at the previous look.  So the effects reach MySQL in their proper
 * order among the transaction's changes.
 *
 * ALTER TYPE in another transaction can commit while this one is writing.  sender_commit() handles
 * that race.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_inherits.h"
#include "nodes/value.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "destination/ddl_effects.h"
#include "destination/sender_internal.h"

/* How make_new_heap() names the heap that ALTER TABLE fills. */
#define TRANSIENT_HEAP_PREFIX "pg_temp_"

/* One look at the DDL that has been run since the last look. */
typedef struct Look
{
	Sender *sender;
	const ReorderBufferTXN *transaction;
	XLogRecPtr lsn;

	/* OIDs of the table whose rewritten rows come next, if any, and of its ancestors. */
	List *rewritten;

	List *new_columns;	 /* names of the MySQL columns that have been dealt with */
	Snapshot types_were; /* shows the types as they were before the DDL */
	bool at_others;		 /* the DDL is that of other transactions; see sender_commit() */
} Look;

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

void
sender_ddl_note_enum_invalidation(Datum sender, int cache, uint32 hash)
{
	TransactionDdl *ddl = &((Sender *) DatumGetPointer(sender))->ddl;

	ddl->types_invalidated |= ddl->has_any;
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
	sender->maker = MAKER_OTHER;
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

static __attribute__((noreturn)) void
report_rewrite(Relation relation, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the values that ALTER TABLE has computed for table \"%s\" cannot be sent",
				   RelationGetRelationName(relation)),
			errdetail_internal("%s", reason), errhint(REPUBLISH_HINT));
}

/* The OutboundColumn for an attnum of the relation, or NULL if it is not sent.  Opens the route. */
static const OutboundColumn *
find_sent_column(Sender *sender, Route *route, Relation relation, AttrNumber number)
{
	const Outbound *outbound = sender_open_route(sender, route, relation);

	for (int i = 0; i < outbound->column_count; i++)
		if (route->map->attnums[outbound->columns[i].attribute] == number)
			return &outbound->columns[i];
	return NULL;
}

/* Converts one value of a column to a literal, as if the row's other columns were all NULL. */
static char *
literal_of(const Outbound *outbound, const OutboundColumn *column, Datum value)
{
	Datum *values = palloc0(outbound->descriptor->natts * sizeof(Datum));
	bool *nulls = palloc(outbound->descriptor->natts);

	memset(nulls, true, outbound->descriptor->natts);
	values[column->attribute] = value;
	nulls[column->attribute] = false;
	return outbound_convert_column(column, values, nulls);
}

static bool
has_values(Writer *writer, const Outbound *outbound, const OutboundColumn *column)
{
	return writer_has_row(writer, outbound, psprintf("%s IS NOT NULL", column->name));
}

/*
 * For a new column that is NULL in all of Postgres's rows: raises if MySQL's column has values.  We
 * do not overwrite them with NULL, because MySQL may have the only copy of them.
 */
static void
refuse_own_values(Writer *writer, const Outbound *outbound, const OutboundColumn *column)
{
	if (has_values(writer, outbound, column))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("new column \"%s\" is null in Postgres, but has values in MySQL table %s.%s",
					   column->column->name, outbound->definition->database,
					   outbound->definition->name),
				errhint("In MySQL, make NULL the column's default and its value in every row.  "
						"Then call mysql_cdc.resume()."));
}

/*
 * Sends the value that the existing rows have in a new column.  That is one constant, or NULL,
 * unless ALTER TABLE rewrites the table.  In that case the rows follow one by one, with their
 * values.
 */
static void
follow_new_column(Look *look, Route *route, Relation relation, Form_pg_attribute attribute)
{
	Sender *sender = look->sender;
	const OutboundColumn *column = find_sent_column(sender, route, relation, attribute->attnum);
	const Outbound *outbound = route->table->outbound;
	String *name;
	Datum value;
	Oid type;

	if (column == NULL)
		return;

	/*
	 * A column that is added to a partitioned table brings us here once for each partition.  They
	 * all go to one MySQL table, whose column needs filling only the first time.
	 */
	name = makeString(psprintf("%s.%s", outbound->table, column->name));
	if (list_member(look->new_columns, name))
		return;
	look->new_columns = lappend(look->new_columns, name);

	type = ddl_effects_initial_value(relation, attribute->attnum, sender->ddl.followed, &value);
	if (type == attribute->atttypid)
		writer_fill_column(sender_writer_for(sender, route->table), outbound, column,
						   literal_of(outbound, column, value), "TRUE");
	else if (list_member_oid(look->rewritten, route->table->record->relation))
		return;
	else if (!OidIsValid(type))
		refuse_own_values(sender->writer, outbound, column);
	else if (writer_has_row(sender->writer, outbound, "TRUE"))
		report_rewrite(relation, "A new column was given another type in the same transaction.");
}

static void
follow_new_columns(Look *look, Route *route, Relation relation)
{
	ListCell *cell;

	foreach(cell, ddl_effects_added_columns(RelationGetRelid(relation), look->sender->ddl.followed,
											false))
		follow_new_column(look, route, relation,
						  TupleDescAttr(RelationGetDescr(relation), lfirst_int(cell) - 1));
}

/* Opens an invalidated relation.  Returns NULL if it is gone, or cannot be a published table. */
static Relation
open_table(Oid id)
{
	char kind = get_rel_relkind(id);

	if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
		get_rel_persistence(id) == RELPERSISTENCE_TEMP)
		return NULL;
	return sender_open_relation(id);
}

static bool
wants_route(const Look *look, const Route *route)
{
	return sender_wants(look->sender, route->table, look->transaction, look->lsn);
}

static void
follow_table_ddl(Look *look, Oid id)
{
	Relation relation = open_table(id);
	ListCell *cell;

	if (relation == NULL)
		return;
	foreach(cell, sender_routes_of(look->sender, relation))
	{
		if (!wants_route(look, lfirst(cell)))
			continue;
		check_is_logged(id);
		if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
			check_moved_partitions(look->sender, relation);
		else if (!list_member_oid(look->sender->ddl.empty_partitions, id))
			follow_new_columns(look, lfirst(cell), relation);
	}
	RelationClose(relation);
}

/*
 * Renames enum labels in MySQL's rows.  All are renamed by one UPDATE, since two labels may have
 * traded names.  They are matched byte for byte, whatever the column's collation.
 */
static void
send_labels(Writer *writer, const Outbound *outbound, const OutboundColumn *column,
			List *old_labels)
{
	char *bytes = psprintf("CAST(CONVERT(%s USING utf8mb4) AS BINARY)", column->name);
	StringInfoData cases;
	StringInfoData conditions;
	ListCell *cell;

	initStringInfo(&cases);
	initStringInfo(&conditions);
	foreach(cell, old_labels)
	{
		Form_pg_enum label = lfirst(cell);
		char *condition =
			psprintf("%s=_binary%s", bytes, quote_mysql_string(NameStr(label->enumlabel)));

		/* Skip a label that no row has, so that MySQL's column need not accept its new name. */
		if (!writer_has_row(writer, outbound, condition))
			continue;
		appendStringInfo(&cases, " WHEN %s THEN %s", condition,
						 literal_of(outbound, column, ObjectIdGetDatum(label->oid)));
		appendStringInfo(&conditions, "%s%s", conditions.len > 0 ? " OR " : "", condition);
	}
	if (cases.len > 0)
		writer_fill_column(writer, outbound, column, psprintf("CASE%s END", cases.data),
						   conditions.data);
}

/*
 * Follows an ALTER TYPE for one column.  Values of a user-defined type go to MySQL as text, so
 * altering the type can change what every row should hold there.
 */
static void
follow_type(const Look *look, Route *route, Relation relation, Form_pg_attribute attribute)
{
	Writer *writer = look->sender->writer;
	const OutboundColumn *column;
	List *old_labels;
	Oid type;

	if (!ddl_effects_changed_text(attribute->atttypid, look->types_were))
		return;
	column = find_sent_column(look->sender, route, relation, attribute->attnum);
	if (column == NULL)
		return;

	/* Older minor releases of Postgres still have the labels cached from before the rename. */
	if (look->at_others)
		CatalogCacheFlushCatalog(EnumRelationId);
	type = getBaseType(attribute->atttypid);

	/* If the column has an inverse, MySQL has that expression's results rather than the labels. */
	old_labels = column->inverse ? NIL : ddl_effects_renamed_labels(type, look->types_were);
	if (old_labels != NIL && !(look->at_others && ddl_effects_reuses_label(type, old_labels)))
		send_labels(sender_writer_for(look->sender, route->table), route->table->outbound, column,
					old_labels);
	else if (has_values(writer, route->table->outbound, column))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("ALTER TYPE has changed the values in column \"%s\" of table \"%s\"",
				   NameStr(attribute->attname), RelationGetRelationName(relation)),
			old_labels != NIL ?
				errdetail("Labels traded names while a transaction was writing to the table.") :
				errdetail(
					"Only a renamed label of a column that is itself an enum, and is not converted, can be sent."),
			errhint(REPUBLISH_HINT));
}

static void
follow_types(const Look *look, const SentTable *table)
{
	Relation relation = open_table(table->record->relation);
	ListCell *cell;

	if (relation == NULL)
		return;
	foreach(cell, sender_routes_of(look->sender, relation))
	{
		Route *route = lfirst(cell);

		if (route->table != table || !wants_route(look, route))
			continue;
		for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
			follow_type(look, route, relation, TupleDescAttr(RelationGetDescr(relation), i));
	}
	RelationClose(relation);
}

/*
 * The WAL position of DDL is not known, so we take it to be `lsn`, the position of the next change.
 *
 * If a transaction alters a table and then publishes it, the DDL must not be sent.  That works out:
 * publishing updates the destination's catalog row before it records the table's start_lsn, so the
 * next change after the DDL is still before start_lsn.
 */
void
sender_follow_ddl_in_rewrite(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn,
							 Oid rewritten)
{
	Look look = {sender, transaction, lsn};
	List *invalidated = sender->ddl.invalidated;
	bool types_invalidated = sender->ddl.types_invalidated;
	MemoryContext caller;
	ListCell *cell;

	if (invalidated == NIL && !types_invalidated)
		return;
	caller = MemoryContextSwitchTo(sender->row_context);
	sender->ddl.invalidated = NIL;
	sender->ddl.types_invalidated = false;
	if (OidIsValid(rewritten))
		look.rewritten =
			lcons_oid(rewritten,
					  get_rel_relispartition(rewritten) ? get_partition_ancestors(rewritten) : NIL);
	list_sort(invalidated, list_oid_cmp);
	list_deduplicate_oid(invalidated);
	foreach(cell, invalidated)
		types_invalidated |= get_rel_relkind(lfirst_oid(cell)) == RELKIND_COMPOSITE_TYPE;

	/*
	 * Handle types first.  A new column's default is sent with the labels' new names, and a rename
	 * that was sent afterwards could rename it a second time.
	 */
	look.types_were = ddl_effects_before_command(sender->ddl.followed);
	foreach(cell, types_invalidated ? sender->tables : NIL)
		follow_types(&look, lfirst(cell));
	foreach(cell, invalidated)
		follow_table_ddl(&look, lfirst_oid(cell));
	list_free(invalidated);
	sender->ddl.empty_partitions = NIL;
	sender->ddl.followed = ddl_effects_next_command();
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

void
sender_follow_ddl(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn)
{
	sender_follow_ddl_in_rewrite(sender, transaction, lsn, InvalidOid);
}

/*
 * A transaction's rows are decoded with the enum labels that were current when they were written.
 * Suppose that T1 writes 'a', T2 renames 'a' to 'b' and commits, and then T1 commits.  MySQL gets
 * the rename first and T1's row afterwards, still with 'a'.  So we send the rename again here, for
 * the tables that T1 wrote to.  If labels have traded names, old rows cannot be told from new, and
 * we raise.
 */
void
sender_commit(Sender *sender, const ReorderBufferTXN *transaction, XLogRecPtr lsn)
{
	Look look = {sender, transaction, lsn, .at_others = true};
	MemoryContext caller;
	ListCell *cell;

	sender_follow_ddl(sender, transaction, lsn);

	/*
	 * Below we correct only the tables that have had a change sent.  So the corrections are never
	 * an echo of MySQL's own changes (source/echo.h), whoever made the transaction's last change.
	 */
	sender->maker = MAKER_OTHER;
	caller = MemoryContextSwitchTo(sender->row_context);
	look.types_were = ddl_effects_before_others(transaction->base_snapshot);
	foreach(cell, look.types_were ? sender->tables : NIL)
	{
		const SentTable *table = lfirst(cell);

		if (table->last_writer == transaction->xid)
			follow_types(&look, table);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sender->row_context);
}

/* The attnums of the columns that this transaction has added or altered in a rewritten table. */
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

/* A rewrite logs only the new row, so we can find the row in MySQL only if its key is unchanged. */
void
sender_rewritten_row(Sender *sender, Route *route, Relation relation, Relation heap, HeapTuple row)
{
	const Outbound *outbound = sender_open_route(sender, route, relation);
	List *computed = computed_columns(sender, heap);
	Bitmapset *attributes = NULL;
	Bitmapset *changed;

	/*
	 * target/rebuild.c fills its new heap before the catalog shows the DDL, so we could not tell
	 * which columns it has changed.
	 */
	if (strncmp(RelationGetRelationName(heap), TRANSIENT_HEAP_PREFIX,
				strlen(TRANSIENT_HEAP_PREFIX)) != 0)
		report_rewrite(relation, "The table was rebuilt to follow DDL from its source.");
	for (int i = 0; i < route->map->maplen; i++)
		if (list_member_int(computed, route->map->attnums[i]))
			attributes = bms_add_member(attributes, i);
	changed = outbound_columns_from(outbound, attributes);
	if (changed == NULL)
		return;
	if (outbound->key_count == 0 || bms_overlap(changed, outbound->key))
		report_rewrite(relation, outbound->key_count > 0 ? "A column of its key was altered." :
														   "It is published without a key.");
	writer_update(sender_writer_for(sender, route->table), outbound, NULL,
				  route_convert_tuple(route, relation, row), changed);
}

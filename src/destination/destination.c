/*
 * destination.c
 *		Setting up MySQL as a destination, for the SQL functions and for a cut-over's way back.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xlog.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "replication/slot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/credentials.h"
#include "catalog/oids.h"
#include "catalog/shared.h"
#include "catalog/table.h"
#include "destination/account.h"
#include "destination/destination.h"
#include "destination/outbound.h"
#include "destination/slot.h"
#include "relation/relation.h"
#include "shape/rules.h"

/* A table that has been checked for publishing, but is not in the catalog yet. */
typedef struct Draft
{
	PublishedRecord *record;
	SchemaTable *definition;
	Outbound *outbound;
} Draft;

static void
check_postgres(Oid owner)
{
	shared_require();
	PreventCommandIfReadOnly("a change to a destination");
	if (wal_level < WAL_LEVEL_LOGICAL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a destination needs wal_level = logical"),
				errhint("Run ALTER SYSTEM SET wal_level = logical, and restart the server."));
	if (max_replication_slots == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a destination needs a replication slot"),
				errhint("Raise max_replication_slots, and restart the server."));
	if (GetDatabaseEncoding() != PG_UTF8)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("a destination needs a database with ENCODING 'UTF8'"));
	if (!superuser_arg(owner) && !has_rolreplication(owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("the owner of a destination needs the REPLICATION attribute"),
				errhint("ALTER ROLE %s REPLICATION;",
						quote_identifier(GetUserNameFromId(owner, false))));
}

Upstream *
destination_check(const Dsn *dsn, Oid owner)
{
	Upstream *server = palloc0(sizeof(Upstream));

	check_postgres(owner);
	credentials_check(dsn, owner);
	server->source = palloc0(sizeof(SourceRecord));
	server->dsn = memcpy(palloc(sizeof(Dsn)), dsn, sizeof(Dsn));
	server->context = CurrentMemoryContext;
	upstream_connect(server);
	account_check_position(server);
	return server;
}

static Relation
open_to_publish(Oid id, Oid role, LOCKMODE mode)
{
	Relation relation = table_open(id, AccessShareLock);
	ListCell *cell;

	if (!has_privs_of_role(role, relation->rd_rel->relowner))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, RelationGetRelationName(relation));
	if (mode != NoLock)
		relation_lock(id, mode);
	foreach(cell, published_members(id, mode))
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		if ((kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) ||
			get_rel_persistence(lfirst_oid(cell)) != RELPERSISTENCE_PERMANENT ||
			lfirst_oid(cell) < FirstNormalObjectId)
			ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
					errmsg("cannot publish \"%s\"", relation_name(lfirst_oid(cell))),
					errdetail("Only the changes of ordinary, logged tables can be decoded."));
	}
	return relation;
}

/*
 * Finds how MySQL spells a table's name.  Postgres folds unquoted names to lower case, so a table
 * "orders" may be "Orders" in MySQL.  An exact match is preferred.
 */
static const char *
spell_as_mysql(Upstream *server, const char *database, const char *name)
{
	const char *spelling = name;
	ListCell *cell;

	foreach(cell, upstream_list_tables(server, database, NULL))
	{
		const ListedTable *listed = lfirst(cell);

		if (strcmp(listed->name, name) == 0)
			return name;
		if (schema_names_equal(listed->name, name))
			spelling = listed->name;
	}
	return spelling;
}

List *
destination_one_way_columns(const TableRecord *table, const TableOptions *options)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, table->options.transforms.names)
	{
		int column = schema_find_column(table->definition, lfirst(cell));

		if (column >= 0 && list_member_int(table->column_origins, column) &&
			table->definition->columns[column].generated == NULL &&
			option_map_find(options->reverse_transforms, lfirst(cell)) == NULL)
			names = lappend(names, pstrdup(table->definition->columns[column].name));
	}
	return names;
}

static void
check_reversible(const TableRecord *table, const PublishedRecord *record, List *unsent)
{
	const char *name = relation_name(record->relation);
	ListCell *cell;

	if (mode_keeps_past(table->options.mode))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("table \"%s\" cannot be sent back to %s", name, table_label(table)),
				errdetail("It keeps past rows, which would overwrite those in MySQL."));
	foreach(cell, destination_one_way_columns(table, &record->options))
	{
		if (names_position(unsent, lfirst(cell)) < 0)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("table \"%s\" cannot be sent back to %s", name, table_label(table)),
					errdetail("Its column \"%s\" is transformed.", (char *) lfirst(cell)),
					errhint("Give the column its way back with reverse_transforms."));
	}
}

static TableOptions
given_options(const Publishing *publishing)
{
	return options_parse(publishing->options ? publishing->options : "{}");
}

/* `table` is the replicated table whose target the relation is, or NULL. */
static void
choose_options(PublishedRecord *record, const TableRecord *table, const Publishing *publishing)
{
	TableOptions given = given_options(publishing);

	record->options = table ? options_merge(&table->options, given.json) : given;
	if (given.reverse_transforms.names != NIL)
		record->author = GetUserId();
	else if (table != NULL && record->options.reverse_transforms.names != NIL)
		record->author = table->author;
	if (table != NULL)
		check_reversible(table, record, publishing->unsent);
}

static void
choose_target(PublishedRecord *record, Upstream *server, Relation relation,
			  const Publishing *publishing)
{
	const PublishedRecord *replicated = published_as_replicated(record->relation);

	record->database = upstream_normal_name(
		server, publishing->database ? publishing->database : server->dsn->values[DSN_DATABASE]);
	if (publishing->name != NULL || replicated != NULL)
		record->name =
			upstream_normal_name(server, publishing->name ? publishing->name : replicated->name);
	else
		record->name =
			spell_as_mysql(server, record->database, pstrdup(RelationGetRelationName(relation)));

	if (replicated != NULL && !schema_names_equal(record->name, replicated->name))
		replicated = NULL;
	choose_options(record, replicated ? table_load(table_find_by_target(record->relation)) : NULL,
				   publishing);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);
		char *name = attribute->attisdropped ? NULL : pstrdup(NameStr(attribute->attname));

		if (replicated != NULL)
			name = list_nth(replicated->columns, i);
		if (name != NULL && names_position(publishing->unsent, name) >= 0)
			name = NULL;
		record->columns = lappend(record->columns, name);
	}
}

/* The attnum of the Postgres column that is sent to this MySQL column, or 0 if none is. */
static int
column_sent_to(const PublishedRecord *record, const SchemaColumn *column)
{
	ListCell *cell;

	foreach(cell, record->columns)
		if (lfirst(cell) != NULL && schema_names_equal(lfirst(cell), column->name) &&
			column->generated == NULL)
			return foreach_current_index(cell) + 1;
	return 0;
}

static List *
primary_key(Relation relation, bool *deferrable)
{
	List *key = NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		for (int i = 0; index->rd_index->indisprimary && i < index->rd_index->indnkeyatts; i++)
			key = lappend_int(key, index->rd_index->indkey.values[i]);
		*deferrable |= index->rd_index->indisprimary && !index->rd_index->indimmediate;
		index_close(index, AccessShareLock);
	}
	return key;
}

/*
 * Chooses the attnums by which rows are found in MySQL: those of the relation's primary key, or
 * else those that go to the MySQL table's key.  Returns NIL if neither key has all of its columns
 * sent.
 */
static List *
default_key(const Draft *draft, Relation relation)
{
	const SchemaIndex *row_key = schema_row_key(draft->definition);
	bool deferrable = false;
	List *key = primary_key(relation, &deferrable);
	int sent = 0;

	/* A deferrable key can have duplicates within a transaction, so it cannot identify a row. */
	if (deferrable)
		return NIL;
	for (int i = 0; i < draft->definition->column_count; i++)
		sent += list_member_int(key, column_sent_to(draft->record, &draft->definition->columns[i]));
	if (key != NIL && sent == list_length(key))
		return key;

	key = NIL;
	for (int i = 0; row_key != NULL && i < row_key->part_count; i++)
		key =
			lappend_int(key, column_sent_to(draft->record,
											&draft->definition->columns[row_key->parts[i].column]));
	return list_member_int(key, 0) ? NIL : key;
}

static List *
named_key(Relation relation, List *names)
{
	List *key = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		const char *name = lfirst(cell) ? lfirst(cell) : "";
		AttrNumber number = get_attnum(RelationGetRelid(relation), name);

		if (number <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("table \"%s\" has no column \"%s\"", RelationGetRelationName(relation),
						   name));
		key = list_append_unique_int(key, number);
	}
	return key;
}

static Draft
make_draft(Upstream *server, Oid role, const Publishing *publishing, LOCKMODE mode)
{
	Relation relation = open_to_publish(publishing->relation, role, mode);
	PublishedRecord *record = palloc(sizeof(PublishedRecord));
	TableOptions given = given_options(publishing);
	Draft draft = {record};

	*record = (PublishedRecord){.relation = publishing->relation, .copy = publishing->copy};
	choose_target(record, server, relation, publishing);
	draft.definition = outbound_describe(server, record->database, record->name);
	rules_check_reverse_names(&given, draft.definition);
	record->key =
		publishing->has_key ? named_key(relation, publishing->key) : default_key(&draft, relation);
	draft.outbound = outbound_create(record, relation, draft.definition);

	/*
	 * Release this lock now.  After destination_try_table() the caller may create a slot, which
	 * waits for other transactions, and one of those may be waiting to lock this table.
	 */
	table_close(relation, AccessShareLock);
	return draft;
}

Outbound *
destination_try_table(Upstream *server, Oid owner, const Publishing *publishing)
{
	return make_draft(server, owner, publishing, NoLock).outbound;
}

char *
destination_reserve_slot(void)
{
	return slot_reserve();
}

static void
restart_worker(int id)
{
	/*
	 * The worker holds this lock only while it commits.  Wait for any such commit to finish.  Locks
	 * and shared memory know a destination by the negative of its id.
	 */
	source_lock(-id, ExclusiveLock);
	shared_request(-id);
	shared_terminate(MyDatabaseId, -id);
}

void
destination_interrupt(int id)
{
	restart_worker(id);
	destination_set_state(id, "streaming", NULL);
}

/*
 * Stores `old_name` as the MySQL name of a column that was added after its table was published.
 * The column has had that name since it was added, so the name is also right for the changes that
 * have yet to be sent.  The worker starts over, so that it has read the stored name before it
 * decodes the rename.
 */
void
destination_keep_column_name(Oid relation, AttrNumber number, const char *old_name)
{
	ListCell *cell;

	if (!catalog_lock_extension())
		return;
	foreach(cell, published_name_column(relation, number, old_name))
		restart_worker(lfirst_int(cell));
}

int
destination_create(const char *name, const Dsn *dsn, Oid owner, const char *slot)
{
	int id;

	slot_settle(slot);
	if (destination_find(name) != 0)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("destination \"%s\" already exists", name));
	id = destination_insert(name, owner, credentials_create(name, dsn, owner), slot);
	destination_set_running(id, true);
	destination_interrupt(id);
	return id;
}

static void
check_not_published(List *published, const PublishedRecord *record)
{
	ListCell *cell;

	foreach(cell, published)
	{
		const PublishedRecord *other = lfirst(cell);

		if (other->relation == record->relation ||
			(strcmp(other->database, record->database) == 0 &&
			 strcmp(other->name, record->name) == 0))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
					errmsg("table \"%s\" is already published to %s.%s",
						   get_rel_name(other->relation), other->database, other->name));
	}
}

/*
 * Sets REPLICA IDENTITY FULL.  We need the whole old row of an update: to find the row by any key,
 * to get the TOASTed values that the update left alone, and to tell which columns have changed.
 */
static void
log_old_rows(Oid id)
{
	Relation relation = table_open(id, NoLock);
	bool needed = relation->rd_rel->relkind == RELKIND_RELATION &&
				  relation->rd_rel->relreplident != REPLICA_IDENTITY_FULL;

	table_close(relation, NoLock);
	if (needed)
		sql_run("ALTER TABLE ONLY %s REPLICA IDENTITY FULL", target_qualified_name(id));
}

void
destination_publish(int id, Upstream *server, List *publishings)
{
	List *published = published_load_all(id);
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, publishings)
	{
		/* Changing the replica identity needs this lock, and upgrading to it could deadlock. */
		Draft draft = make_draft(server, GetUserId(), lfirst(cell), AccessExclusiveLock);
		ListCell *member;

		check_not_published(published, draft.record);
		foreach(member, published_members(draft.record->relation, NoLock))
			log_old_rows(lfirst_oid(member));
		draft.record->start_lsn = GetXLogInsertRecPtr();
		published_insert(id, draft.record);
		definitions = lappend(definitions, draft.definition);
	}
	published_note_round_trips(id);
	account_check_tables(server, definitions);
}

/*
 * add_tables.c
 *		The SQL functions that add tables to a source, or tell whether they could be adopted.
 *
 * add_table() adds one MySQL table.  add_tables() adds all tables that match a pattern, and stores
 * the pattern, so that the stream worker also adds matching tables that are created later.  To
 * "enrol" a table is to create or adopt its target, and to insert its record in our catalog.  No
 * rows are copied here: the workers load the targets once the caller has committed.
 *
 * A pattern may match tens of thousands of tables, which are all enrolled in the caller's
 * transaction.  Three measures keep that within bounds: the locks on each new target are released
 * at once, each table is handled in a scratch memory context, and beyond a limit the creation of
 * targets is left to the stream worker.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "funcapi.h"
#include "catalog/pg_namespace.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "api/adopt.h"
#include "api/arguments.h"
#include "api/exclusions.h"
#include "api/options.h"
#include "api/overlap.h"
#include "api/start.h"
#include "base/compat.h"
#include "base/scratch.h"
#include "catalog/column_pattern.h"
#include "catalog/generation.h"
#include "feed/scrub.h"
#include "poll/columns.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "report/hint.h"
#include "shape/rules.h"
#include "source/enrol.h"
#include "target/adoption.h"
#include "target/create.h"
#include "target/history.h"
#include "target/remnants.h"

/*
 * Postgres keeps about this much memory for each table that a transaction creates, until the
 * transaction ends.  So a call creates only a limited number of targets, and leaves the rest to the
 * worker.  One test builds with a lower limit.
 */
#define BYTES_PER_NEW_TARGET (10 * 1024)
#define BYTES_PER_NEW_COLUMN 160
#ifndef MAX_NEW_TARGET_BYTES
#define MAX_NEW_TARGET_BYTES (120 * 1024 * 1024)
#endif

PG_FUNCTION_INFO_V1(mysql_cdc_add_table);
PG_FUNCTION_INFO_V1(mysql_cdc_add_tables);
PG_FUNCTION_INFO_V1(mysql_cdc_check_targets);

/*
 * Returns the database's name as the server spells it.  The user may have typed it in another case.
 */
static const char *
find_database(Upstream *upstream, const char *typed)
{
	QueryResult *databases = connection_query(upstream->connection, "SHOW DATABASES");
	const char *match = NULL;
	List *names = NIL;

	if (typed == NULL)
		typed = upstream->dsn->values[DSN_DATABASE];
	if (typed == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("source \"%s\" has no default database", upstream->source->name),
				errhint("Put the database first, as in 'shop.orders' or 'shop.%%'."));
	for (int i = 0; i < databases->row_count; i++)
	{
		char *name = result_value(databases, i, 0);

		names = lappend(names, name);
		if (strcmp(name, typed) == 0 || (match == NULL && schema_names_equal(name, typed)))
			match = name;
	}
	if (match == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_DATABASE),
			errmsg("MySQL has no database \"%s\" that the account may read", typed),
			errhint_nearest(typed, names, "Check the name, and the account's SELECT privilege."));
	return upstream_normal_name(upstream, match);
}

static ListedTable *
find_listed(Upstream *upstream, const char *database, const char *typed, List **names)
{
	List *exact = upstream_list_tables(upstream, database, upstream_normal_name(upstream, typed));
	ListCell *cell;

	if (exact != NIL)
		return linitial(exact);
	foreach(cell, upstream_list_tables(upstream, database, NULL))
	{
		ListedTable *listed = lfirst(cell);

		if (schema_names_equal(listed->name, typed))
			return listed;
		*names = lappend(*names, unconstify(char *, listed->name));
	}
	return NULL;
}

static void
identify_table(Upstream *upstream, const char *text, TableRecord *record)
{
	TableName name = split_table_name(text);
	ListedTable *listed = NULL;
	List *names = NIL;

	/* The dot may be part of the name. */
	if (name.database != NULL && upstream->dsn->values[DSN_DATABASE] != NULL)
	{
		record->database = find_database(upstream, NULL);
		listed = find_listed(upstream, record->database, text, &names);
	}
	if (listed == NULL)
	{
		names = NIL;
		record->database = find_database(upstream, name.database);
		listed = find_listed(upstream, record->database, name.name, &names);
	}
	if (listed == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("MySQL has no base table %s.%s that the account may read", record->database,
					   name.name),
				errhint_nearest(name.name, names,
								strchr(name.name, '%') ?
									"For a pattern, use mysql_cdc.add_tables()." :
									"mysql_cdc.list_tables() shows those that it has."));
	record->name = listed->name;
	record->rows_estimated = listed->rows_estimated;
}

/*
 * Raises an error if someone else's table has the target's name.  If the target got another name,
 * users would mistake that table for the replica.
 */
static void
refuse_to_shadow(const TableRecord *record)
{
	Oid holder = target_name_holder(record);
	char kind = get_rel_relkind(holder);

	if (OidIsValid(holder) && kind != RELKIND_INDEX && kind != RELKIND_SEQUENCE &&
		table_find_by_target(holder) == 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
			errmsg("relation %s already exists", target_qualified_name(holder)),
			errhint(
				"To replace its rows with MySQL's, give adopt => true.  Otherwise choose another target_schema."));
}

static const char *
target_schema_argument(FunctionCallInfo fcinfo, int number)
{
	const char *text = argument_text(fcinfo, number);

	return text ? linitial(parse_postgres_name(text, "target_schema", 1)) : NULL;
}

static void
give_named_target(TableRecord *record, SchemaTable *definition, const char *text)
{
	List *parts = parse_postgres_name(text, "target", 2);
	Oid existing;

	if (list_length(parts) == 2)
		record->target_schema = linitial(parts);
	existing = RangeVarGetRelid(
		makeRangeVar(unconstify(char *, record->target_schema), llast(parts), -1), NoLock, true);
	if (!OidIsValid(existing) && list_length(parts) == 1)
		existing = get_relname_relid(llast(parts), get_namespace_oid(names_schema(record), true));

	if (OidIsValid(existing))
		target_adopt(record, definition, existing);
	else if (record->options.adopt)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no table %s to adopt", text),
				errhint("Without adopt => true, it would be created."));
	else
		target_create(record, definition, llast(parts));
}

static SchemaTable *
describe(Upstream *upstream, const TableRecord *record)
{
	SchemaTable *definition = upstream_describe(upstream, record->database, record->name);

	if (definition == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("MySQL table %s has just been dropped", table_label(record)),
				errhint("Try again."));
	return definition;
}

static void
enrol(Upstream *upstream, TableRecord *record, const char *target)
{
	SchemaTable *definition = describe(upstream, record);
	int dropped = table_find_dropped(record->source_id, record->database, record->name);

	rules_settle(&record->options, definition);
	if (target != NULL)
	{
		if (dropped != 0)
			target_forget(table_load(dropped));
		give_named_target(record, definition, target);
	}
	else if (record->options.adopt)
		target_create(record, definition, NULL);
	else
	{
		refuse_to_shadow(record);
		target_create(record, definition, NULL);
		if (target_name_holder(record) != record->target)
			ereport(NOTICE, errmsg("MySQL table %s becomes %s, since its name is taken",
								   table_label(record), target_qualified_name(record->target)));
	}
	table_insert(record);
	scrub_added_table(record);
	history_provide(record);
	options_check_filter(record, definition);
	if (record->naming == NAMING_ADOPTED)
	{
		catalog_query("SELECT mysql_cdc.note_idle_triggers($1)", param_oid(record->target));
		remnants_warn(record, NULL);
	}
	if (!record->options.copy)
		start_without_copy(upstream, record);
}

/* Stores a database's default collation, which is needed to follow later DDL in that database. */
static void
prepare_database(Upstream *upstream, const char *database)
{
	const char *collation;

	if (source_database_collation(upstream->source->id, database) == NULL &&
		(collation = upstream_database_collation(upstream, database)) != NULL)
		source_set_database_collation(upstream->source->id, database, collation);
}

/*
 * Returns the end of the server's log, provided that it is the log which the source has been
 * reading.
 */
static LogPoint
present_point(Upstream *upstream)
{
	if (upstream->source->server_identity == NULL ||
		strcmp(upstream->source->server_identity, upstream->server->identity) != 0)
		return (LogPoint){0};
	return upstream_log_end(upstream);
}

Datum
mysql_cdc_add_table(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_to_change(fcinfo, false);
	TableRecord record = {
		.source_id = source->id,
		.owner = GetUserId(),
		.author = GetUserId(),
		.target_schema = target_schema_argument(fcinfo, 3),
		.options = options_for_new_table(source, fcinfo, 4),
	};
	Upstream *upstream = source_connect(source);

	identify_table(upstream, argument_required(fcinfo, 1, "table_name"), &record);
	if (table_find(source->id, record.database, record.name) != 0)
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
			errmsg("MySQL table %s is already replicated", table_label(&record)),
			errhint(
				"Change it with mysql_cdc.alter_table(), or bring it into line with mysql_cdc.resync()."));
	record.options =
		column_patterns_bind(&record.options, &record.options, record.database, record.name);
	if (record.options.adopt && PG_ARGISNULL(2))
		mismatches_refuse(adopt_list_mismatches(upstream, list_make1(&record)));
	prepare_database(upstream, record.database);
	record.added_at = present_point(upstream);
	enrol(upstream, &record, argument_text(fcinfo, 2));
	exclusions_check(&record.options, list_make1(&record), false);
	rules_check_reverse_names(&record.options, record.definition);
	enrol_check_table(upstream, &record, record.definition);
	poll_check_columns(&record, &record.options, record.definition, true);
	connection_close(upstream->connection);
	PG_RETURN_OID(record.target);
}

/*
 * No one else can see a new table, so its locks can go at once.  Thousands of them would overflow
 * the lock table.
 */
static void
enrol_without_keeping_locks(Upstream *upstream, TableRecord *record)
{
	ResourceOwner outer = CurrentResourceOwner;
	ResourceOwner owner = ResourceOwnerCreate(outer, "new target");

	CurrentResourceOwner = owner;
	enrol(upstream, record, NULL);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	CurrentResourceOwner = outer;
	ResourceOwnerDelete(owner);
}

/*
 * Several tables cannot share one history, so a history_target without a dot is taken for a schema.
 */
static TableOptions
options_for_pattern(const SourceRecord *source, FunctionCallInfo fcinfo)
{
	TableOptions options = options_for_new_table(source, fcinfo, 4);
	const char *name = options.history_target;

	if (name == NULL || strchr(name, '%') != NULL ||
		list_length(parse_postgres_name(name, "history_target", 2)) > 1)
		return options;
	return options_with_text(&options, "history_target", psprintf("%s.%%", name));
}

/*
 * If a database has exactly this name, that database is meant, even if the name contains a wildcard
 * character.
 */
static void
choose_databases(Upstream *upstream, PatternRecord *pattern, const char *typed)
{
	pattern->many_databases = typed != NULL && strpbrk(typed, "%*\\") != NULL &&
							  upstream_database_collation(upstream, typed) == NULL;
	pattern->database =
		pattern->many_databases ? pattern_from_text(typed) : find_database(upstream, typed);

	/* Shards share a target only if they share its schema. */
	if (pattern->many_databases && pattern->options.source_column != NULL &&
		pattern->target_schema == NULL)
		pattern->target_schema = names_schema(&(TableRecord){.database = upstream->source->name});
}

static List *
exclude_argument(FunctionCallInfo fcinfo, int number, const PatternRecord *pattern)
{
	List *patterns = NIL;
	ListCell *cell;

	foreach(cell, PG_ARGISNULL(number) ? NIL : text_array_to_list(PG_GETARG_DATUM(number)))
	{
		TableName name;
		char *entry;

		if (lfirst(cell) == NULL)
			continue;
		name = split_table_name(lfirst(cell));
		entry = pattern_from_text(trimmed(name.name));
		if (pattern->many_databases)
			entry = pattern_join(name.database ? pattern_from_text(name.database) : "%", entry);
		else if (name.database != NULL && !schema_names_equal(name.database, pattern->database) &&
				 !name_is_like(pattern->database, pattern_from_text(name.database)))
			entry = pattern_from_text(trimmed(lfirst(cell)));
		patterns = lappend(patterns, entry);
	}
	return patterns;
}

static bool
has_new_matches(Upstream *upstream, const PatternRecord *pattern)
{
	MemoryContext caller = scratch_begin();
	bool found = enrol_list_matches(upstream, pattern) != NIL;

	scratch_end(caller);
	return found;
}

/*
 * Enrols a table, and keeps only two kinds of lock: on the schema, which could otherwise be
 * dropped, and on a target that shards share, which other sessions may be using.
 */
static void
enrol_with_few_locks(Upstream *upstream, TableRecord *record, Oid *last_schema)
{
	Oid schema = get_namespace_oid(names_schema(record), true);

	if (OidIsValid(schema) && schema != *last_schema)
		LockDatabaseObject(NamespaceRelationId, schema, 0, AccessShareLock);
	if (record->options.source_column != NULL)
		enrol(upstream, record, NULL);
	else
		enrol_without_keeping_locks(upstream, record);
	*last_schema = get_rel_namespace(record->target);
}

/* Whether creating the target can be left to the worker, with the same result as enrol() gives. */
static bool
target_can_wait(const TableRecord *record)
{
	const TableOptions *options = &record->options;

	return options->copy && !options->adopt && options->source_column == NULL &&
		   !(rules_hide_something(options) && scrub_has_events_to_judge(record));
}

static void
enrol_without_target(Upstream *upstream, TableRecord *record)
{
	SchemaTable *definition = describe(upstream, record);

	rules_settle(&record->options, definition);
	rules_check(&record->options, definition);
	refuse_to_shadow(record);
	table_insert(record);
	scrub_added_table(record);
}

/*
 * Enrols the tables of `records`.  There may be tens of thousands, so each is enrolled from a
 * short-lived copy of its record, and only the new id is stored back in the list.
 */
static void
enrol_all(Upstream *upstream, List *records, LogPoint added_at)
{
	Oid last_schema = InvalidOid;
	int64 bytes = 0;
	int waiting = 0;
	ListCell *cell;

	foreach(cell, records)
	{
		MemoryContext caller = scratch_begin();
		TableRecord *listed = lfirst(cell);
		TableRecord record = *listed;

		CHECK_FOR_INTERRUPTS();
		record.added_at = added_at;
		if (bytes > MAX_NEW_TARGET_BYTES && target_can_wait(&record))
		{
			enrol_without_target(upstream, &record);
			waiting++;
		}
		else
		{
			enrol_with_few_locks(upstream, &record, &last_schema);
			bytes +=
				BYTES_PER_NEW_TARGET + BYTES_PER_NEW_COLUMN * list_length(record.target_columns);
		}
		listed->id = record.id;
		scratch_end(caller);
	}
	if (waiting > 0)
		ereport(NOTICE,
				errmsg_plural("the target of %d table will be created by the source's worker",
							  "the targets of %d tables will be created by the source's worker",
							  waiting, waiting),
				errhint("Call mysql_cdc.wait() before you use them or grant privileges on them."));
}

typedef struct ColumnSet
{
	uint64 hash; /* of the names */
	SchemaTable *definition;
} ColumnSet;

/*
 * Returns a long-lived definition with the same column names.  Tables with the same columns share
 * it, which saves memory with many tenants.
 */
static SchemaTable *
share_columns(HTAB *sets, const SchemaTable *definition)
{
	uint64 hash = 0;
	ColumnSet *set;
	bool known;

	for (int i = 0; i < definition->column_count; i++)
		hash = hash_bytes_extended((const unsigned char *) definition->columns[i].name,
								   (int) strlen(definition->columns[i].name), hash);
	set = hash_search(sets, &hash, HASH_ENTER, &known);
	if (!known)
		set->definition = schema_table_copy(definition);
	return set->definition;
}

/*
 * Checks tables that have been enrolled.  With `keeps_columns`, each record in the list also gets a
 * definition that has the table's column names; see share_columns().
 */
static void
check_all(Upstream *upstream, List *records, const TableOptions *given, bool keeps_columns)
{
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(ColumnSet), .hcxt = CurrentMemoryContext};
	HTAB *sets = hash_create("column sets", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "check", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	foreach(cell, records)
	{
		TableRecord *listed = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const TableRecord *record = table_load(listed->id);
		const SchemaTable *definition =
			record->definition ? record->definition : describe(upstream, record);

		CHECK_FOR_INTERRUPTS();
		enrol_check_table(upstream, record, definition);
		poll_check_columns(record, given, definition, false);
		MemoryContextSwitchTo(caller);
		if (keeps_columns)
			listed->definition = share_columns(sets, definition);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static bool
some_table_may_have(List *records, const char *column)
{
	ListCell *cell;

	foreach(cell, records)
	{
		const SchemaTable *definition = ((const TableRecord *) lfirst(cell))->definition;

		if (definition == NULL || schema_find_column(definition, column) >= 0)
			return true;
	}
	return false;
}

static List *
all_column_names(List *records)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, records)
	{
		const SchemaTable *definition = ((const TableRecord *) lfirst(cell))->definition;

		for (int i = 0; i < definition->column_count; i++)
			names = lappend(names, pstrdup(definition->columns[i].name));
	}
	return names;
}

/*
 * A pattern's options need not fit all of its tables, but a column name that fits none of them is a
 * mistake.  `news` are those of the `options` that the pattern did not have before.
 */
static void
check_names_are_known(const TableOptions *options, const TableOptions *news, List *records)
{
	ListCell *name;

	foreach(name,
			list_concat(rules_unknown_names(news, &(SchemaTable){0}), poll_column_names(news)))
	{
		if (records != NIL && !some_table_may_have(records, lfirst(name)))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("none of the matching MySQL tables has a column \"%s\"",
						   (char *) lfirst(name)),
					errhint_nearest(lfirst(name), all_column_names(records),
									"Options name columns as MySQL does."));
	}
	foreach(name, news->transforms.names)
	{
		if (!some_table_may_have(records, lfirst(name)))
			rules_check_new_column(options, lfirst(name));
	}
}

Datum
mysql_cdc_add_tables(PG_FUNCTION_ARGS)
{
	SourceRecord *source = argument_source_locked(fcinfo);
	TableName name = split_table_name(argument_required(fcinfo, 1, "pattern"));
	PatternRecord pattern = {
		.source_id = source->id,
		.pattern = pattern_from_text(trimmed(name.name)),
		.target_schema = target_schema_argument(fcinfo, 3),
		.owner = GetUserId(),
		.author = GetUserId(),
		.options = options_for_pattern(source, fcinfo),
	};
	Upstream *upstream = source_connect(source);
	TableOptions given = pattern.options;
	TableOptions news;
	List *replicated;
	List *records;
	ListCell *cell;

	choose_databases(upstream, &pattern, name.database);
	pattern.exclude = exclude_argument(fcinfo, 2, &pattern);

	/*
	 * The log will tell us of tables that are created after this point, and the server's list has
	 * all older tables.
	 */
	pattern.added_at = present_point(upstream);
	foreach(cell, enrol_list_databases(upstream, &pattern))
		prepare_database(upstream, lfirst(cell));
	poll_check_method(source->id, &given);
	replicated = overlap_tables(&pattern);
	news = overlap_resolve(upstream, &pattern, replicated, has_new_matches(upstream, &pattern));
	options_check(source, &pattern.options);
	if (!options_are_plain(&pattern.options))
		pattern.options = options_with_text(&pattern.options, "lenient", "yes");
	if (pattern_save(&pattern))
		generation_advance(source);

	records = enrol_list_matches(upstream, &pattern);
	if (records != NIL)
		generation_advance(source);
	if (pattern.options.adopt)
		mismatches_refuse(adopt_list_mismatches(upstream, records));
	enrol_all(upstream, records, pattern.added_at);
	check_all(upstream, records, &given, strcmp(news.json, "{}") != 0);
	check_names_are_known(&pattern.options, &news, list_concat_copy(records, replicated));
	exclusions_check(&news, list_concat_copy(records, replicated), true);
	if (records == NIL)
		ereport(NOTICE,
				errmsg("no further table of MySQL database \"%s\" matches \"%s\" now",
					   pattern.database, pattern.pattern),
				errdetail("Matching tables will be replicated when they are created."));
	connection_close(upstream->connection);
	PG_RETURN_INT32(list_length(records));
}

Datum
mysql_cdc_check_targets(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	SourceRecord *source = argument_source(fcinfo);
	TableName name = split_table_name(argument_required(fcinfo, 2, "pattern"));
	PatternRecord pattern = {
		.source_id = source->id,
		.pattern = pattern_from_text(trimmed(name.name)),
		.target_schema = target_schema_argument(fcinfo, 1),
		.owner = GetUserId(),
		.author = GetUserId(),
		.options = options_for_new_table(source, fcinfo, 4),
	};
	Upstream *upstream;
	ListCell *cell;

	source_check_owner(source);
	upstream = source_connect(source);
	choose_databases(upstream, &pattern, name.database);
	pattern.exclude = exclude_argument(fcinfo, 3, &pattern);
	pattern.options = options_with_text(&pattern.options, "lenient", "yes");
	begin_materialized_result(fcinfo);
	foreach(cell, adopt_list_mismatches(upstream, enrol_list_matches(upstream, &pattern)))
	{
		const Mismatch *mismatch = lfirst(cell);
		const char *texts[] = {mismatch->table->database, mismatch->table->name, mismatch->column,
							   mismatch->problem, mismatch->fix};

		result_add_texts(result, texts, lengthof(texts));
	}
	connection_close(upstream->connection);
	return (Datum) 0;
}

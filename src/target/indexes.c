/*
 * indexes.c
 *		The indexes that a target gets from us.  Those of the user's are never touched.
 *
 * A definition calls for an index on the key (or on a hash of it), non-unique copies of MySQL's
 * indexes, and the indexes by which cascades find child rows.  An adopted target gets no copies of
 * MySQL's indexes.  The functions here compare that list with the indexes that we have made, which
 * are recorded in target_indexes, and build or drop the difference.
 *
 * The comparison goes by an index's "signature", which is its purpose and its column list, written
 * with column ids in place of names.  So an index that we made is recognized whatever has been
 * renamed since.
 *
 * At the end of a large load, several copy workers build one index each, in concurrent
 * transactions.  They must take no lock that conflicts with CREATE INDEX, so the key's index
 * becomes the primary key only afterwards, in indexes_build().
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/oids.h"
#include "catalog/source.h"
#include "relation/comparison.h"
#include "relation/names.h"
#include "relation/relation.h"
#include "target/allowance.h"
#include "target/identity.h"
#include "target/indexes.h"
#include "target/locks.h"
#include "write/lookup.h"

#define MAX_BYTES_PER_CHARACTER 4

typedef enum IndexPurpose
{
	FOR_KEY,
	FOR_KEY_HASH,
	FOR_MYSQL_INDEX,
	FOR_CASCADE
} IndexPurpose;

typedef struct WantedIndex
{
	IndexPurpose purpose;
	const char *source_name;
	char *columns; /* of the hash, for FOR_KEY_HASH */
	char *signature;
	bool is_exact; /* it compares bytes, so it cannot be a primary key */
} WantedIndex;

static void
append_part(StringInfo sql, const char *part)
{
	appendStringInfo(sql, "%s%s", sql->len > 0 ? ", " : "", part);
}

static char *
key_columns(const RowKey *key, List *names)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < key->count; i++)
		append_part(&sql, list_nth(names, key->columns[i]));
	return sql.data;
}

/*
 * Like key_columns(), for an index that compares bytes.  Returns NULL if compare_as does not change
 * any key column.
 *
 * A foreign key compares by the first unique index that it finds on exactly its columns, and must
 * not pick this index.  So this index has its first column twice.
 */
static char *
exact_key_columns(const Mapping *mapping, List *names)
{
	const TableRecord *table = mapping->table;
	List *parts = list_copy(names);
	bool is_caseless = false;

	for (int i = 0; i < mapping->key.count; i++)
	{
		int column = mapping->key.columns[i];

		if (comparison_wanted(table, &table->options, &mapping->definition->columns[column]) ==
			NULL)
			continue;
		lfirst(list_nth_cell(parts, column)) =
			psprintf("%s COLLATE \"default\" text_ops", (char *) list_nth(names, column));
		is_caseless = true;
	}
	if (!is_caseless)
		return NULL;
	return psprintf("%s, %s", key_columns(&mapping->key, parts),
					(char *) list_nth(parts, mapping->key.columns[0]));
}

/*
 * Returns the column list for one of MySQL's indexes, or NULL if Postgres has no equivalent.  A
 * column that may be too long for a B-tree is cut to a prefix.
 */
static char *
mysql_index_columns(const SchemaTable *definition, const SchemaIndex *index, List *names)
{
	int room = MAX_BTREE_KEY_SIZE;
	StringInfoData sql;

	Assert(names != NIL);
	if (index->kind != INDEX_PRIMARY && index->kind != INDEX_UNIQUE && index->kind != INDEX_PLAIN)
		return NULL;
	initStringInfo(&sql);
	for (int i = 0; i < index->part_count; i++)
	{
		const IndexPart *part = &index->parts[i];
		int share = room / (index->part_count - i);
		const SchemaColumn *column;
		const char *operand;
		int size;

		if (part->column < 0)
			return NULL;
		column = &definition->columns[part->column];
		operand = list_nth(names, part->column);
		size = value_max_size(column);
		if (size > room - (index->part_count - 1 - i) * (MAX_BTREE_KEY_SIZE / INDEX_MAX_KEYS))
		{
			int length = column->charset ? share / MAX_BYTES_PER_CHARACTER - 1 : share - VARHDRSZ;
			bool is_string = column->kind >= COLUMN_CHAR && column->kind <= COLUMN_ENUM;

			if (!is_string)
				return NULL;
			operand = psprintf("substr(%s, 1, %d)", operand,
							   part->prefix > 0 ? Min(part->prefix, length) : length);
			size = share;
		}
		room -= size;
		append_part(&sql, psprintf("%s%s", operand, part->descending ? " DESC" : ""));
	}
	return sql.data;
}

/*
 * Returns the columns of an index that finds a parent row's children, or NULL if our copy of
 * MySQL's own index does that.
 */
static char *
cascade_columns(const SchemaTable *definition, const SchemaForeignKey *foreign_key, List *names,
				bool needed)
{
	StringInfoData sql;

	if (foreign_key->on_delete == ACTION_NONE && foreign_key->on_update == ACTION_NONE)
		return NULL;
	initStringInfo(&sql);
	for (int i = 0; i < foreign_key->column_count; i++)
	{
		int column = foreign_key->columns[i];
		bool loose = lookup_column_is_loose(&definition->columns[column]);
		const char *name = list_nth(names, column);

		append_part(&sql, loose ? psprintf("mysql_cdc.collation_key(%s)", name) : name);
		needed |= loose;
	}
	return needed ? sql.data : NULL;
}

static List *
want(List *wanted, IndexPurpose purpose, const char *source_name, char *columns)
{
	WantedIndex *index;

	if (columns == NULL)
		return wanted;
	index = palloc0(sizeof(WantedIndex));
	*index = (WantedIndex){purpose, source_name, columns};
	return lappend(wanted, index);
}

static List *
list_wanted(const Mapping *mapping, List *names)
{
	const TableRecord *table = mapping->table;
	const SchemaTable *definition = mapping->definition;
	RowKey key = mapping->key;
	char *exact = exact_key_columns(mapping, names);
	List *wanted = want(NIL, key.hashed ? FOR_KEY_HASH : FOR_KEY, "",
						exact ? exact : key_columns(&key, names));

	((WantedIndex *) linitial(wanted))->is_exact = exact != NULL;
	for (int i = 0; table->naming != NAMING_ADOPTED && i < definition->index_count; i++)
	{
		const SchemaIndex *index = &definition->indexes[i];

		if (index != schema_row_key(definition) || key.hashed || table->options.key != NIL ||
			exact != NULL)
			wanted = want(wanted, FOR_MYSQL_INDEX, index->name,
						  mysql_index_columns(definition, index, names));
	}
	for (int i = 0; i < definition->foreign_key_count; i++)
		wanted = want(wanted, FOR_CASCADE, "",
					  cascade_columns(definition, &definition->foreign_keys[i], names,
									  table->naming == NAMING_ADOPTED));
	return wanted;
}

static List *
list_signatures(const Mapping *mapping, List *column_ids)
{
	List *names = NIL;
	List *wanted;
	ListCell *cell;

	foreach(cell, column_ids)
		names = lappend(names, psprintf("%d", lfirst_int(cell)));
	wanted = list_wanted(mapping, names);
	foreach(cell, wanted)
	{
		WantedIndex *index = lfirst(cell);

		index->signature = psprintf("%d: %s", index->purpose, index->columns);
	}
	return wanted;
}

static Oid
index_oid(const TableRecord *table, const IndexRecord *index)
{
	Oid relation = get_relname_relid(index->name, get_rel_namespace(table->target));
	char kind = get_rel_relkind(relation);

	if (kind != RELKIND_INDEX && kind != RELKIND_PARTITIONED_INDEX)
		return InvalidOid;
	return IndexGetRelation(relation, false) == table->target ? relation : InvalidOid;
}

/*
 * Takes out of `made` the index that serves for `wanted`.  If several do, prefers the index that
 * was made for the same MySQL index.
 */
static IndexRecord *
take_match(const TableRecord *table, List **made, const WantedIndex *wanted)
{
	IndexRecord *match = NULL;
	ListCell *cell;

	foreach(cell, *made)
	{
		IndexRecord *index = lfirst(cell);

		if (strcmp(index->signature, wanted->signature) == 0 &&
			OidIsValid(index_oid(table, index)) &&
			(match == NULL || strcmp(index->source_name, wanted->source_name) == 0))
			match = index;
	}
	*made = list_delete_ptr(*made, match);
	return match;
}

static void
drop_index(const TableRecord *table, const IndexRecord *index)
{
	Oid relation = index_oid(table, index);

	if (!OidIsValid(relation))
		return;
	lock_out_readers(table->target);
	if (OidIsValid(get_index_constraint(relation)))
		sql_run("ALTER TABLE %s DROP CONSTRAINT %s", target_qualified_name(table->target),
				quote_identifier(index->name));
	else
		sql_run("DROP INDEX %s", target_qualified_name(relation));
}

void
indexes_drop_unwanted(const Mapping *mapping, List *column_ids)
{
	const TableRecord *table = mapping->table;
	List *made = table_load_indexes(table->id);
	List *kept = NIL;
	RoleScope scope;
	ListCell *cell;

	foreach(cell, list_signatures(mapping, column_ids))
	{
		IndexRecord *match = take_match(table, &made, lfirst(cell));

		if (match != NULL)
			kept = lappend(kept, match);
	}
	if (made == NIL)
		return;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	foreach(cell, made)
		drop_index(table, lfirst(cell));
	role_scope_leave(&scope);
	table_save_indexes(table->id, kept);
}

/* The primary key stays, since the user's objects may depend on it. */
void
indexes_drop_all_but_primary_key(const TableRecord *table)
{
	List *kept = NIL;
	RoleScope scope;
	ListCell *cell;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	foreach(cell, table_load_indexes(table->id))
	{
		if (OidIsValid(get_index_constraint(index_oid(table, lfirst(cell)))))
			kept = lappend(kept, lfirst(cell));
		else
			drop_index(table, lfirst(cell));
	}
	role_scope_leave(&scope);
	table_save_indexes(table->id, kept);
}

static char *
choose_name(const TableRecord *table, const WantedIndex *wanted)
{
	static const char *const labels[] = {[FOR_KEY] = "pkey",
										 [FOR_KEY_HASH] = "hash",
										 [FOR_MYSQL_INDEX] = "idx",
										 [FOR_CASCADE] = "fk"};
	const char *label = labels[wanted->purpose];
	const char *detail =
		wanted->source_name[0] ? names_spell(&table->options, wanted->source_name) : NULL;

	if (wanted->purpose == FOR_KEY && table->naming == NAMING_ADOPTED)
		label = "key";
	else if (wanted->purpose == FOR_KEY && wanted->is_exact)
		label = "exact";
	return ChooseRelationName(relation_name(table->target), detail, label,
							  get_rel_namespace(table->target), true);
}

/* What the target has already, and the key's hash in terms of its columns' real types. */
typedef struct KeySupport
{
	bool indexed;
	bool hashed;
	bool has_primary_key;
	char *hash;
} KeySupport;

/* Takes no writer's lock, which would have to wait for the index builds of other workers. */
static KeySupport
examine_key(Mapping *mapping, List *names)
{
	const TableRecord *table = mapping->table;
	Target *target = target_open_for(mapping, AccessShareLock);
	KeySupport support = {.hash = target_key_hash_sql(target, names)};
	ListCell *cell;

	foreach(cell, RelationGetIndexList(target->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		support.hashed |=
			RelationGetIndexExpressions(index) != NIL &&
			IsA(linitial(RelationGetIndexExpressions(index)), FuncExpr) &&
			linitial_node(FuncExpr, RelationGetIndexExpressions(index))->funcid == F_HASH_RECORD;
		support.has_primary_key |= index->rd_index->indisprimary;
		support.indexed |= target_index_is_on_key(target, index) &&
						   (index->rd_index->indisunique || table->naming == NAMING_ADOPTED);
		index_close(index, AccessShareLock);
	}
	target_close(target);
	return support;
}

/*
 * Returns NULL if the user has already made a suitable index.  `becomes_key_at_once` says that this
 * same transaction goes on to make the key's index the primary key.
 */
static IndexRecord *
build_index(Mapping *mapping, const WantedIndex *wanted, List *names, bool becomes_key_at_once)
{
	const TableRecord *table = mapping->table;
	char *name = choose_name(table, wanted);
	const char *quoted = quote_identifier(name);
	const char *target = target_qualified_name(table->target);
	const char *columns = wanted->columns;
	bool unique = false;
	IndexRecord *index;

	if (wanted->purpose == FOR_KEY || wanted->purpose == FOR_KEY_HASH)
	{
		KeySupport support = examine_key(mapping, names);

		if (wanted->purpose == FOR_KEY_HASH && support.hashed &&
			table->options.source_column != NULL)
			return NULL;
		if (wanted->purpose == FOR_KEY_HASH)
			columns = support.hash;
		else if (wanted->is_exact)
			unique = true;
		else if (support.indexed)
			return NULL;
		else
			unique = table->naming != NAMING_ADOPTED && !support.has_primary_key;
	}

	/*
	 * Build the index now and make it the primary key later, so that readers are not locked out
	 * during the build.  If they cannot be locked out afterwards, fail before doing the work.
	 */
	if (unique && becomes_key_at_once)
		check_readers_can_be_locked_out(table->target);
	sql_run("CREATE %sINDEX %s ON %s (%s)", unique ? "UNIQUE " : "", quoted, target, columns);
	if (wanted->purpose == FOR_CASCADE)
		catalog_tie_to_extension(RelationRelationId,
								 get_relname_relid(name, get_rel_namespace(table->target)));
	index = palloc(sizeof(IndexRecord));
	*index = (IndexRecord){name, wanted->source_name, wanted->signature};
	return index;
}

static void
make_primary_key(const TableRecord *table, const IndexRecord *index)
{
	Relation relation = index_open(index_oid(table, index), AccessShareLock);
	bool due = relation->rd_index->indisunique && !relation->rd_index->indisprimary;

	index_close(relation, AccessShareLock);
	if (!due)
		return;
	lock_out_readers(table->target);
	sql_run("ALTER TABLE %s ADD PRIMARY KEY USING INDEX %s", target_qualified_name(table->target),
			quote_identifier(index->name));
}

/* What a table's definition calls for, and what we have built so far. */
typedef struct IndexPlan
{
	Mapping *mapping;
	List *names;  /* of the target's columns, quoted */
	List *wanted; /* WantedIndexes, with their signatures */
	List *made;	  /* IndexRecords */
} IndexPlan;

static IndexPlan
plan_indexes(const TableRecord *table)
{
	IndexPlan plan = {shape_create(table, table->definition, 0)->stored,
					  .made = table_load_indexes(table->id)};
	List *signatures = list_signatures(plan.mapping, table->column_ids);
	ListCell *cell;

	foreach(cell, table->target_columns)
		plan.names = lappend(plan.names, pstrdup(quote_identifier(lfirst(cell))));
	plan.wanted = list_wanted(plan.mapping, plan.names);
	foreach(cell, plan.wanted)
	{
		WantedIndex *wanted = lfirst(cell);

		wanted->signature =
			((WantedIndex *) list_nth(signatures, foreach_current_index(cell)))->signature;
	}
	return plan;
}

int
indexes_count_wanted(const TableRecord *table)
{
	return list_length(plan_indexes(table).wanted);
}

/*
 * A transaction cannot see the names that others are giving to their indexes.  So if several
 * missing indexes would get the same name, only the first of them is built here.
 */
void
indexes_build_one(const TableRecord *table, int number)
{
	IndexPlan plan = plan_indexes(table);
	List *earlier_names = NIL;
	IndexRecord *index = NULL;
	RoleScope scope;

	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	for (int i = 0; i <= number && i < list_length(plan.wanted); i++)
	{
		const WantedIndex *wanted = list_nth(plan.wanted, i);
		String *name = makeString(choose_name(table, wanted));

		if (take_match(table, &plan.made, wanted) != NULL)
			continue;
		if (i == number && !list_member(earlier_names, name))
			index = build_index(plan.mapping, wanted, plan.names, false);
		earlier_names = lappend(earlier_names, name);
	}
	role_scope_leave(&scope);
	if (index != NULL)
		table_add_index(table->id, index);
}

static void
build_indexes(const TableRecord *table, bool only_for_key)
{
	IndexPlan plan = plan_indexes(table);
	List *kept = NIL;
	IndexRecord *key_index = NULL;
	bool key_is_exact = ((WantedIndex *) linitial(plan.wanted))->is_exact;
	bool lacking = false;
	bool shared;
	RoleScope scope;
	ListCell *cell;

	if (get_rel_relkind(table->target) == RELKIND_FOREIGN_TABLE)
	{
		table_set_lacks_indexes(table->id, false);
		return;
	}
	shared = table->options.source_column != NULL && table->naming == NAMING_ADOPTED;
	role_scope_enter(&scope, target_lock(table, table->target, AccessShareLock));
	foreach(cell, plan.wanted)
	{
		WantedIndex *wanted = lfirst(cell);
		IndexRecord *index = take_match(table, &plan.made, wanted);

		if (index == NULL && only_for_key && wanted->purpose != FOR_KEY)
		{
			lacking = true;
			continue;
		}
		if (index == NULL)
			index = build_index(plan.mapping, wanted, plan.names, true);
		else if (strcmp(index->source_name, wanted->source_name) != 0)
		{
			char *name = choose_name(table, wanted);

			sql_run("ALTER INDEX %s RENAME TO %s", target_qualified_name(index_oid(table, index)),
					quote_identifier(name));
			*index = (IndexRecord){name, wanted->source_name, wanted->signature};
		}
		if (index == NULL)
			continue;
		kept = lappend(kept, index);
		if (wanted->purpose == FOR_KEY)
			key_index = index;
	}
	if (key_index != NULL && !key_is_exact)
		make_primary_key(table, key_index);
	table_save_indexes(table->id, shared ? NIL : kept);
	identity_provide(table);
	role_scope_leave(&scope);
	table_set_lacks_indexes(table->id, lacking);
}

void
indexes_build(const TableRecord *table)
{
	build_indexes(table, false);
}

void
indexes_build_or_put_off(const TableRecord *table)
{
	bool others_wait =
		readers_are_locked_out(table->target) || (allowance_is_imposed() && table->options.stream);

	build_indexes(table, others_wait && relation_is_large(table->target));
}

void
indexes_build_for_links(Mapping *mapping)
{
	const SchemaTable *definition = mapping->definition;
	const char *name = target_qualified_name(mapping->relation);
	List *names = mapping->column_names;
	Target *target = target_open(mapping);
	const char *key = mapping->key.hashed ? target_key_hash_sql(target, names) :
											key_columns(&mapping->key, names);
	bool has_indexes = RelationGetIndexList(target->relation) != NIL;
	RoleScope scope;

	target_close(target);
	if (has_indexes)
		return;
	role_scope_enter(&scope, target_lock(mapping->table, mapping->relation, AccessShareLock));
	sql_run("CREATE %sINDEX ON %s (%s)", mapping->key.hashed ? "" : "UNIQUE ", name, key);
	for (int i = 0; i < definition->foreign_key_count; i++)
	{
		const char *columns =
			cascade_columns(definition, &definition->foreign_keys[i], names, true);

		if (columns != NULL)
			sql_run("CREATE INDEX ON %s (%s)", name, columns);
	}
	role_scope_leave(&scope);
}

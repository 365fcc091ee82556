/*
 * mapping.h
 *		How the rows of one MySQL table become those of one Postgres table.
 */
#ifndef RELATION_MAPPING_H
#define RELATION_MAPPING_H

#include "catalog/table.h"
#include "types/row.h"

/* What a B-tree entry can always hold, with room for its headers. */
#define MAX_BTREE_KEY_SIZE 2600

/* In soft-delete and history tables, true in a row that MySQL no longer has. */
#define DELETED_COLUMN "_cdc_deleted"
#define ORDER_COLUMN "_cdc_order"

#define DECLARED_KEY_HINT "Name another key with mysql_cdc.alter_table(), or '{}' for none."
#define COLLIDING_KEYS_HINT                                                                        \
	"See mysql_cdc.altered_values.  Change one of them in MySQL, or name a key that tells them "   \
	"apart with mysql_cdc.alter_table(); all of the columns will do."

/*
 * The columns that tell rows apart.  A table without a key uses all of its columns, and may have
 * several equal rows.
 */
typedef struct RowKey
{
	int count;
	int *columns;
	bool *includes; /* by column number */
	bool keyless;
	bool declared; /* by the user; MySQL does not keep it unique */
	bool hashed;   /* too long for a B-tree, so rows are found by a hash of it */
} RowKey;

/* The index by which rows are found.  The arrays go by its columns. */
typedef struct KeyIndex
{
	Oid index;
	bool finds_other_keys;			 /* it is on a hash of the key, or ignores letter case */
	int16 positions[INDEX_MAX_KEYS]; /* where the column is in the mapping's key */
	RegProcedure equalities[INDEX_MAX_KEYS];
} KeyIndex;

/* What target_open() has found out about a relation.  It is kept until some definition changes. */
typedef struct TargetFacts
{
	uint64 version; /* see definitions_version(); 0 if they cannot be kept */

	/*
	 * What these facts are about.  A Mapping may be copied, and the copy given another relation or
	 * other names.
	 */
	const struct Mapping *mapping;
	Oid relation;
	const List *column_names;

	AttrNumber *attributes;
	bool watched;
	bool has_unchecked_indexes;
	uint64 unrelated_at; /* the version at which none of its children was a target */

	/* The writers set these once they know. */
	bool is_unpublished;
	bool takes_direct_writes;
	KeyIndex key_index;
} TargetFacts;

typedef struct Mapping
{
	const TableRecord *table;
	const SchemaTable *definition;
	RowCodec codec;
	RowKey key;
	Oid relation; /* the table's target, or its link table */
	List *column_names;
	bool keeps_past; /* so a column may have a wider type for the sake of old versions */
	TargetFacts facts;
} Mapping;

static inline bool
foreign_key_cascades(const SchemaForeignKey *foreign_key)
{
	return foreign_key->on_delete != ACTION_NONE || foreign_key->on_update != ACTION_NONE;
}

/* The first foreign key that cascades into a table, or NULL. */
static inline const SchemaForeignKey *
first_cascade(const SchemaTable *definition)
{
	for (int i = 0; i < definition->foreign_key_count; i++)
		if (foreign_key_cascades(&definition->foreign_keys[i]))
			return &definition->foreign_keys[i];
	return NULL;
}

/* Raises if a declared key names a column that the definition lacks. */
extern RowKey row_key_choose(const SchemaTable *definition, const TableOptions *options);

/* The key of a table that has none of its own, over some of its columns. */
extern RowKey row_key_of_columns(const SchemaTable *definition, const bool *columns);

/*
 * The rows as MySQL has them, which a shaped target does not hold; see shape.h.  `definition` may
 * be newer than the one that the table's target has.
 */
extern Mapping *mapping_create_keyed(const TableRecord *table, const SchemaTable *definition,
									 RowKey key, int server_version);

/*
 * What a row gets in a column that it leaves out, if that is a constant.  No data stands for NULL.
 */
extern bool mapping_constant_default(const SchemaColumn *column, Bytes *fill);

/* A value as its type's output function prints it. */
extern char *mapping_value_text(const Mapping *mapping, int column, Datum value);

/* "(a, b)=(1, 2)", from a value for each of the key's columns. */
extern char *mapping_key_text(const Mapping *mapping, const Datum *values, const bool *nulls);
extern void mapping_extract_key(const Mapping *mapping, const Row *row, Datum *values, bool *nulls);

/* Whether two rows, which must both have the column, differ in it. */
extern bool rows_differ(const Mapping *mapping, const Row *a, const Row *b, int column);

/* Whether a change gives a row another key.  Columns that `new` lacks keep their values. */
extern bool mapping_key_changes(const Mapping *mapping, const Row *old, const Row *new);

/*
 * Raises an error if a second row has come to have this key because the user named the key or we
 * altered a value, and not because the target has diverged.
 */
extern void mapping_check_collision(const Mapping *mapping, const Datum *key, const bool *nulls);

/* Whether some other MySQL key could have become this one. */
extern bool mapping_key_may_be_altered(const Mapping *mapping, const Datum *values);

/* Stores the originals of the row's altered values.  The row must have its key. */
extern void mapping_record_altered(const Mapping *mapping, const Row *row);

#endif

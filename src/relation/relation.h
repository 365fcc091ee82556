/*
 * relation.h
 *		A target that is open for reading or writing rows, as its owner.
 *
 * In the SQL that is built here the target is "t", and source rows are "c", whose columns have the
 * mapped types and are named c1, c2 and so on.
 */
#ifndef RELATION_RELATION_H
#define RELATION_RELATION_H

#include "utils/rel.h"

#include "relation/mapping.h"

typedef struct Target
{
	Mapping *mapping;
	Relation relation;
	AttrNumber *attributes; /* for each source column */
	RoleScope scope;
	bool watched;				/* triggers or rules of the user's will see the changes */
	bool has_unchecked_indexes; /* see deferrable.c */
} Target;

/* Locks a target and returns its owner.  Raises if it is gone. */
extern Oid target_lock(const TableRecord *table, Oid relation, LOCKMODE mode);

extern char *target_qualified_name(Oid relation);

/* Quoted and with commas: the `chosen` names, or all if NULL. */
extern char *target_column_list(List *names, const bool *chosen);

/* Raises if the relation no longer fits the mapping, or if any part of it is unlogged. */
extern Target *target_open(Mapping *mapping);
extern Target *target_open_for(Mapping *mapping, LOCKMODE mode);
extern void target_close(Target *target);

/*
 * Whether earlier batches found the target to be local, unpublished and without triggers or rules,
 * and no DDL has run since.
 */
extern bool target_is_known_plain(const Mapping *mapping);

/* Until the target is closed, plans use its indexes however small it is now. */
extern void target_prefer_indexes(void);

static inline Form_pg_attribute
target_attribute(const Target *target, int column)
{
	return TupleDescAttr(RelationGetDescr(target->relation), target->attributes[column] - 1);
}

/* Whether triggers or rules will see the changes to one relation, not counting its partitions. */
extern bool relation_is_watched(Relation relation);

/* The indexes of its deferrable constraints whose triggers will not fire for us. */
extern List *relation_unchecked_indexes(Relation relation);

/* Raises the error that the target or partition of that name is unlogged. */
extern void target_refuse_unlogged(const char *name);

/* Raises if an ancestor or a descendant of the relation is a target or a history. */
extern void target_check_relatives(Oid relation);

/* Whether a unique index keeps a second row with some key out. */
extern bool target_enforces_key(const Target *target);

/* See column_is_caseless(). */
extern bool target_column_is_caseless(const Target *target, int column);

/* Whether an index's columns are just those of the key. */
extern bool target_index_is_on_key(const Target *target, Relation index);

/* Whether an index takes different values for equal, as when it ignores letter case. */
extern bool index_is_loose(Relation index);

/* The column's quoted name, and the source's value cast to its type. */
extern const char *target_column_sql(const Target *target, int column);
extern char *target_value_sql(const Target *target, int column);

/*
 * Returns SQL for the value in "t" as the mapped type.  A value that is too long or too precise for
 * that type is not cut.
 */
extern char *target_stored_sql(const Target *target, int column);

/* The condition that "t" is one of the table's own rows, and not of another shard. */
extern const char *target_own_rows_sql(const TableRecord *table);

/* The hash by which rows are found.  `operands` has an expression for each source column. */
extern char *target_key_hash_sql(const Target *target, List *operands);

/* The condition that two values of a column are the same. */
extern char *target_equal_sql(const Target *target, int column, const char *left,
							  const char *right);

/* The condition that "t" and "c" have the same key. */
extern char *target_key_match_sql(const Target *target);

/* The condition that "t" and "c" hold the same bytes in the given columns, or in all if NULL. */
extern char *target_same_values_sql(const Target *target, const bool *columns);

/* "INSERT INTO ... SELECT ...", up to its FROM. */
extern char *target_insert_sql(const Target *target);

/*
 * "UPDATE ...  SET ...", up to its FROM, or NULL if there is no column to set.  It leaves out the
 * key and columns that are GENERATED ALWAYS AS IDENTITY.  With `partial`, c.absent says which other
 * columns to leave alone.
 */
extern char *target_update_sql(const Target *target, bool partial);

/*
 * The condition that "c" has a new value for a column that is GENERATED ALWAYS AS IDENTITY, or NULL
 * if there is none.  An update must refuse a row for which it holds.
 */
extern char *target_renumbers_sql(const Target *target, bool partial);
extern void target_refuse_renumbering(const Target *target);

/* The value that target_update_sql() gives to a column. */
extern char *target_new_value_sql(const Target *target, int column, bool partial);

#endif

/*
 * adoption.h
 *		Fitting a MySQL table to a target that the user has made.
 */
#ifndef TARGET_ADOPTION_H
#define TARGET_ADOPTION_H

#include "shape/shape.h"

/* Something that keeps a table from being adopted, in whole sentences. */
typedef struct Mismatch
{
	const TableRecord *table;
	const char *column; /* MySQL's column, or NULL if it is not about one */
	int code;
	const char *problem;
	const char *fix;
} Mismatch;

extern Mismatch *mismatch_from_error(const TableRecord *table, const char *column,
									 const ErrorData *error);

/* Raises one error about all the mismatches, if there are any. */
extern void mismatches_refuse(List *mismatches);

/* The table that has a MySQL table's name in its target schema, or InvalidOid. */
extern Oid adoption_find_target(const TableRecord *table);

/* Raises unless a relation can be the table's target at all. */
extern void adoption_check_relation(const TableRecord *table, Oid relation);

/* Returns the relation's names for the columns of a shape.  The relation may lack some of them. */
extern List *adoption_pair_columns(const Shape *shape, Oid relation);

/* Mismatches for the columns of the target that need a value, and are not in `names`. */
extern List *adoption_check_own_columns(const TableRecord *table, List *names);

/*
 * Notes in the table's options which columns are to be converted to their target's type, and
 * returns the mismatches.  Writes nothing.
 */
extern List *adoption_fit(TableRecord *table, const SchemaTable *definition);

/*
 * Recomputes and saves target_types, if the target is the user's own table.  Raises an error if the
 * target does not fit and we may not alter it.
 */
extern void adoption_refit(TableRecord *table, const SchemaTable *definition);

/* Whether the user has changed the type of a column that is in target_types. */
extern bool adoption_is_outdated(const TableRecord *table);

#endif

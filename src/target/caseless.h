/*
 * caseless.h
 *		Making a target's text columns compare as MySQL's do, and undoing that.
 */
#ifndef TARGET_CASELESS_H
#define TARGET_CASELESS_H

#include "relation/comparison.h"
#include "relation/mapping.h"

/* The type or the collation for a Comparison, which may have yet to be created. */
typedef struct Provision
{
	const char *name;	  /* qualified */
	List *statements;	  /* that create what is missing */
	const char *obstacle; /* why they cannot be run and what to do about it, or NULL */
} Provision;

/* For a target in `schema` that `owner` owns.  The statements are for the current user. */
extern Provision caseless_provision(const Comparison *comparison, Oid schema, Oid owner);

/*
 * Whether the user has given the column a domain, another type or a collation, which we must not
 * change.
 */
extern bool caseless_is_overruled(const FormData_pg_attribute *attribute, const ValueCodec *codec);

/* The action of ALTER TABLE for one column.  `name` is that of the Provision for `wanted`. */
extern char *caseless_action(const FormData_pg_attribute *attribute, const ValueCodec *codec,
							 const Comparison *wanted, const char *name);

/* Gives the columns of the mapping's target what its options want.  To be called as the owner. */
extern void caseless_fit(const Mapping *mapping);

/*
 * For a configuring call that has changed compare_as: has a worker fit the target to it, without a
 * mend.  Returns false if the table has other work under way.
 */
extern bool caseless_fit_later(TableRecord *table, LogPoint main);

#endif

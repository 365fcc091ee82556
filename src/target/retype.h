/*
 * retype.h
 *		Changing the type of a target's column without losing what the user has set on it.
 */
#ifndef TARGET_RETYPE_H
#define TARGET_RETYPE_H

#include "access/tupdesc.h"

/* The action "ALTER COLUMN ... TYPE ...", with the user's collation if the type can have one. */
extern char *retype_action(Oid relation, const char *column, Oid type, int32 typmod);

/* Raises if the column has a domain, whose checks would go with a change to this type. */
extern void retype_check_no_domain(Form_pg_attribute column, Oid type, int32 typmod);

/*
 * Chooses the type, without a length or a scale, for a column that keeps past values and must now
 * also take values of `type`.  That is `type` itself if it can hold every value that the column
 * has.
 */
extern Oid retype_for_past(Form_pg_attribute column, Oid type, int32 typmod);

/* Gives the columns of one relation back the storage and compression that a new type has reset. */
extern void retype_restore_settings(Oid relation, TupleDesc old, TupleDesc new);

/* Whether a column has a default other than `ours`, which is a quoted literal or NULL. */
extern bool retype_default_is_users(Oid relation, AttrNumber column, const char *ours);

/* Whether Postgres can cast a column's default to a new type. */
extern bool retype_default_can_stay(Oid relation, AttrNumber column, Oid type);

#endif

/*
 * oids.h
 *		Using the OIDs that our catalog stores.
 *
 * No dependency ties a stored OID to its object, which a user or another worker may drop at any
 * moment.  Postgres's name lookups then return NULL, and locking the OID still succeeds.  The
 * functions here take the lock first and check afterwards that the object exists, so their answer
 * holds until the transaction ends.
 */
#ifndef CATALOG_OIDS_H
#define CATALOG_OIDS_H

#include "storage/lockdefs.h"

extern bool relation_lock_if_exists(Oid relation, LOCKMODE mode);

/* The rest raise if the object is gone. */
extern void relation_lock(Oid relation, LOCKMODE mode);
extern void role_lock(Oid role);

/* Use this instead of get_rel_name(), unless NULL is an answer that the caller expects. */
extern char *relation_name(Oid relation);

#endif

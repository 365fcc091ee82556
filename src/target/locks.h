/*
 * locks.h
 *		Keeping the readers of a target out for no more than a moment.
 */
#ifndef TARGET_LOCKS_H
#define TARGET_LOCKS_H

/* Whether going through a relation's rows takes more than a moment.  It must be locked. */
extern bool relation_is_large(Oid relation);

/* Whether this transaction keeps the relation's readers waiting. */
extern bool readers_are_locked_out(Oid relation);

/*
 * A reader locks a view before the relation under it.  So DDL that may change the views must do the
 * same, or it would deadlock with each reader that has queued up behind it.
 */
extern void lock_views_on(Oid relation);

/* Takes the exclusive lock after slow work, which a reader in the way should not cost us. */
extern void lock_out_readers(Oid relation);

/*
 * Shows that the named columns have no NULL while readers go on, and only then makes them NOT NULL.
 * Does nothing if one has.
 */
extern void set_not_null_beside_readers(Oid relation, List *names);

/*
 * These bound every wait for a lock until the transaction ends.  A wait for DDL is the shorter one,
 * since the target's readers queue up behind it.
 */
extern void limit_lock_waits_for_rows(void);
extern void limit_lock_waits_for_ddl(void);
extern void unlimit_lock_waits(void);

#endif

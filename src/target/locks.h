/*
 * locks.h
 *		Keeping the readers of a target out for no more than a moment.
 */
#ifndef TARGET_LOCKS_H
#define TARGET_LOCKS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* The target's readers queue up behind DDL that waits for its lock, so that wait is short. */
#define DDL_LOCK_WAIT_MS 200

/* Whether going through the rows of a relation and its partitions takes more than a moment. */
extern bool relation_is_large(Oid relation);

/* Whether this transaction keeps the relation's readers waiting. */
extern bool readers_are_locked_out(Oid relation);

/* Whether another transaction is in the way of such a lock.  Takes none, and never waits. */
extern bool relation_is_locked_against(Oid relation, LOCKMODE mode);

/*
 * A reader locks a view before the relation under it.  So DDL that may change the views must lock
 * them first too, or it would deadlock with each reader that has queued up behind it.
 */
extern void lock_views_on(Oid relation);

/*
 * Locks a relation exclusively, with its partitions and views.  The second form locks the `others`
 * too, as far as they exist.  Either all of the locks are taken, or none.
 */
extern void lock_out_readers(Oid relation);
extern void lock_out_readers_with(Oid relation, List *others);

/*
 * Raises an error if lock_out_readers() would fail now.  Call it before long work that needs the
 * lock at its end.
 */
extern void check_readers_can_be_locked_out(Oid relation);

/*
 * After this call, once the transaction has done work that is worth keeping, lock_out_readers()
 * retries instead of failing.
 */
extern void keep_work_through_lock_waits(int source_id);

/*
 * Locks the source, in a transaction that has called keep_work_through_lock_waits().  If there is
 * work to keep, it waits for a configuring call without a time limit.
 */
extern void lock_source_for_commit(void);

/*
 * Makes the named columns NOT NULL.  The scan for NULLs runs first, while readers can go on.  Does
 * nothing if it finds a NULL.
 */
extern void set_not_null_beside_readers(Oid relation, List *names);

/* These bound every wait for a lock until the transaction ends. */
extern void limit_lock_waits(int milliseconds);
extern void limit_lock_waits_for_rows(void);
extern void limit_lock_waits_for_ddl(void);
extern void unlimit_lock_waits(void);

#endif

/*
 * rewrite.h
 *		ALTER TABLE on a target, made safe for the readers that have an older snapshot.
 */
#ifndef TARGET_REWRITE_H
#define TARGET_REWRITE_H

/* Runs "ALTER TABLE target actions" as the current user.  Readers are locked out from then on. */
extern void rewrite_alter_table(Oid target, const char *actions);

/* For DDL that gives a column other values: no older snapshot may read any of the target. */
extern void rewrite_refuse_older_snapshots(Oid target);

/*
 * Returns the last transaction whose change shows in a heap, if any.  Writers must be locked out.
 */
extern TransactionId rewrite_find_last_change(Oid relation);

#endif

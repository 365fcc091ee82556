/*
 * horizon.h
 *		Refusing a relation to the snapshots that would see the wrong rows in it.
 */
#ifndef CATALOG_HORIZON_H
#define CATALOG_HORIZON_H

extern void horizon_install_hook(void);

/*
 * Records that this transaction gives a relation new storage, whose rows are visible to every
 * snapshot.  `last_change` is the last transaction that changed the old rows.  Snapshots that may
 * not see it as finished are refused the relation from now on.
 */
extern void horizon_advance(Oid relation, TransactionId last_change);

/* The same, for new rows that are wrong for every snapshot that does not see this transaction. */
extern void horizon_refuse_older_snapshots(Oid relation);

extern void horizon_forget(Oid relation);

#endif

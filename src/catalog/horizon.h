/*
 * horizon.h
 *		Refusing a relation to the snapshots that would see the wrong rows in it.
 */
#ifndef CATALOG_HORIZON_H
#define CATALOG_HORIZON_H

extern void horizon_install_hook(void);

/*
 * Says that this transaction gives a relation new storage, whose rows every snapshot sees.  They
 * are the right rows for a snapshot that sees the transactions up to `last_change` as finished.
 */
extern void horizon_advance(Oid relation, TransactionId last_change);

/* The same, where the new storage is right for no snapshot that is older than this transaction. */
extern void horizon_refuse_older_snapshots(Oid relation);

extern void horizon_forget(Oid relation);

#endif

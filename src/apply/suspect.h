/*
 * suspect.h
 *		Listing the rows that a logged change leaves, or may leave, wrong in their target.
 */
#ifndef APPLY_SUSPECT_H
#define APPLY_SUSPECT_H

#include "apply/applier.h"

/* A remote target may get a change twice.  That is harmless only for the change of a whole row. */
#define NOT_REPLAYABLE "a change that cannot be applied twice may already be in the target"
#include "source/watch.h"

#define ROW_IS_UNKNOWN "the log does not say which row was changed"

/*
 * To be called for each change of a table that is being loaded or mended, and for each change that
 * has met an obstacle.  `old` and `new` are source rows, of which one may be NULL.  Lists their
 * keys if need be, tells the table's watch, and clears work->obstacle.
 */
extern void suspect_note_change(Applier *applier, TableWork *work, const Row *old, const Row *new,
								Touch touch);

/*
 * To be called before a cascade looks for rows of a table that is being loaded or mended.  `old`
 * has the foreign key values that are sought.  `new` has the values that ON UPDATE CASCADE gives to
 * those rows, and is NULL for any other action.
 */
extern void suspect_note_cascade(Applier *applier, TableWork *work,
								 const SchemaForeignKey *foreign_key, const Row *old,
								 const Row *new);

/* Whether the row with this key may be wrong in the target. */
extern bool suspect_may_be_wrong(const TableWork *work, const Row *row);

/*
 * For when we cannot tell which rows are affected.  Has the whole table compared with MySQL's, and
 * afterwards its children.
 */
extern void suspect_every_row(Applier *applier, Table *table, const char *reason);

/*
 * To be called when a cascade depends on the rows of a table that is being loaded or mended, which
 * may be wrong.  Has the table's children mended afterwards.
 */
extern void suspect_children(Applier *applier, Table *table);

/*
 * A table without a usable key is read from one snapshot, and is "held" at that snapshot's place in
 * the log.  If the current transaction changes such a table, and the snapshot is not sure to
 * include it, this discards the snapshot and has the table read again.
 */
extern void suspect_check_snapshot(Applier *applier, Table *table);

/* Stores the keys that have been listed. */
extern void suspect_flush(Applier *applier, TableWork *work);

/* Sets the obstacle for a change that needs a row which the target cannot give. */
extern void suspect_note_missing(Applier *applier, TableWork *work);

#endif

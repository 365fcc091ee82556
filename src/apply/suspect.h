/*
 * suspect.h
 *		Listing the rows that a logged change leaves, or may leave, wrong in their target.
 */
#ifndef APPLY_SUSPECT_H
#define APPLY_SUSPECT_H

#include "apply/applier.h"

/* A remote target may get a change twice.  That does no harm only if it is of a whole row. */
#define NOT_REPLAYABLE "a change that cannot be applied twice may already be in the target"
#include "source/watch.h"

#define ROW_IS_UNKNOWN "the log does not say which row was changed"

/*
 * To be called for each change of a table that has a task, and for each that has met an obstacle.
 * `old` and `new` are source rows, of which one may be NULL.  Clears the obstacle.
 */
extern void suspect_note_change(Applier *applier, TableWork *work, const Row *old, const Row *new,
								Touch touch);

/*
 * To be called before a cascade looks for the rows of a table that has a task.  `old` and `new`
 * have the values of the foreign key; `new` is NULL unless rows are given those values.
 */
extern void suspect_note_cascade(Applier *applier, TableWork *work,
								 const SchemaForeignKey *foreign_key, const Row *old,
								 const Row *new);

/* Whether the row with this key may be wrong in the target. */
extern bool suspect_may_be_wrong(const TableWork *work, const Row *row);

/* For changes of rows that cannot be named: all of the table is compared, and its children too. */
extern void suspect_every_row(Applier *applier, Table *table, const char *reason);

/*
 * Discards the snapshot that a table is held for, if the current transaction may be in it or not.
 */
extern void suspect_check_snapshot(Applier *applier, Table *table);

/* Stores the keys that have been listed. */
extern void suspect_flush(Applier *applier, TableWork *work);

/* Sets the obstacle for a change that needs a row which the target cannot give. */
extern void suspect_note_missing(Applier *applier, TableWork *work);

#endif

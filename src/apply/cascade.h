/*
 * cascade.h
 *		Doing to child rows what InnoDB did to them without logging it.
 */
#ifndef APPLY_CASCADE_H
#define APPLY_CASCADE_H

#include "apply/applier.h"

/*
 * To be called before the missing columns of `old` are filled in from the target.  If the change's
 * cascades depend on those columns, and the target's row may be wrong, has the table's children
 * mended.
 */
extern void cascade_check_recall(Applier *applier, TableWork *work, const Row *old, const Row *new);

/* Calls row_change(), and then applies the foreign key actions that the change sets off. */
extern void cascade_change(Applier *applier, TableWork *work, Row *old, Row *new,
						   const RowImage *image, Expectation expectation);

/*
 * Applies one foreign key's action to the rows of its child table.  Of the entry, only the parent's
 * old and new values are read.
 */
extern void cascade_apply_entry(Applier *applier, const Link *link, const JournalEntry *entry);

/* In the catch-up lane: applies the journal's cascades that come before a place in the log. */
extern void cascade_replay_journal(Applier *applier, EventPlace before);

#endif

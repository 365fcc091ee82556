/*
 * cascade.h
 *		Doing to child rows what InnoDB did to them without logging it.
 */
#ifndef APPLY_CASCADE_H
#define APPLY_CASCADE_H

#include "apply/applier.h"

/* Does what row_change() does, and carries the change on to the row's children. */
extern void cascade_change(Applier *applier, TableWork *work, Row *old, Row *new,
						   const RowImage *image, Expectation expectation);

/* Does to a link's child what a change of the parent did.  Only the entry's values are read. */
extern void cascade_apply_entry(Applier *applier, const Link *link, const JournalEntry *entry);

/* Applies what was journalled for the lane's tables before a place. */
extern void cascade_replay_journal(Applier *applier, EventPlace before);

#endif

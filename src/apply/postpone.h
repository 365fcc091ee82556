/*
 * postpone.h
 *		Applying a batch that has many tables one table at a time.
 */
#ifndef APPLY_POSTPONE_H
#define APPLY_POSTPONE_H

#include "apply/applier.h"
#include "log/layout.h"

/*
 * These keep a row event or a cascade for later, or return false if the caller has to apply it now.
 * The event's bytes must last until postponed_apply().
 */
extern bool postpone_rows(Applier *applier, Table *table, TableLayout *layout, uint8 type,
						  Bytes body);
extern bool postpone_cascade(Applier *applier, const Link *link, const JournalEntry *entry);

/* Applies all postponed events and cascades, and flushes the Batches of their tables. */
extern void postponed_apply(Applier *applier);

#endif

/*
 * unsent.h
 *		Telling a published target's faults from changes that it has yet to send to MySQL.
 */
#ifndef API_UNSENT_H
#define API_UNSENT_H

#include "copy/differences.h"

/*
 * Takes out of `differences` those that go away once the table's destinations have caught up.
 * Returns why some of the rest may still be unsent changes, or NULL.
 */
extern const char *unsent_rule_out(Sides *sides, Differences *differences, bool caller_has_written);

/* Warns that a table's differences are not recorded, for a reason from unsent_rule_out(). */
extern void unsent_warn(const TableRecord *table, const char *doubt);

#endif

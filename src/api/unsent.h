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

/* Raises the error for a repair of such a table. */
extern void unsent_refuse_repair(const TableRecord *table, const char *doubt);

/* Raises an error if the table's way back is stopped, which holds up its mends and polls. */
extern void unsent_require_running(const TableRecord *table);

/* Returns a table that cannot catch up until the user resumes its way back, or NULL. */
extern const TableRecord *unsent_find_held_table(int source_id);

#endif

/*
 * scrub.h
 *		Erasing the values of newly hidden columns from the catalog.
 *
 * scrub_altered_table() raises under REPEATABLE READ or SERIALIZABLE, unless nothing new is hidden.
 */
#ifndef FEED_SCRUB_H
#define FEED_SCRUB_H

#include "catalog/table.h"

/*
 * Call this when a table's options change from `old`; the table must then be mended.  `definition`
 * is its present definition, or NULL if that is not known.
 */
extern void scrub_altered_table(const TableRecord *table, const TableOptions *old,
								const SchemaTable *definition);

/* For a table that has just been added, and may have been replicated before. */
extern void scrub_added_table(const TableRecord *table);

/* Whether scrub_added_table() may need the target, to tell which fields of events can stay. */
extern bool scrub_has_events_to_judge(const TableRecord *table);

#endif

/*
 * shadow.h
 *		The tables that gh-ost and pt-online-schema-change make beside the one that they alter.
 */
#ifndef SOURCE_SHADOW_H
#define SOURCE_SHADOW_H

#include "catalog/pattern.h"

/* The name of the table that one of this name would be a shadow of, or NULL. */
extern char *shadow_original(const char *name);

/* Whether it is one of gh-ost's that never takes the original's place. */
extern bool shadow_is_scrap(const char *name);

/* Whether a table that matches the pattern is a shadow that should not be replicated. */
extern bool shadow_is_unwanted(const PatternRecord *pattern, const char *database,
							   const char *name);

/*
 * If a table that a pattern has just matched is a shadow, turns off its events and history, and
 * arranges for its target to be dropped with it.  `peers` are the records that are being added
 * along with it.
 */
extern void shadow_demote(TableRecord *table, List *peers);
extern bool shadow_is_demoted(const TableRecord *table);

#endif

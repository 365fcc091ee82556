/*
 * shadow.h
 *		The tables that gh-ost and pt-online-schema-change make beside the one that they alter.
 */
#ifndef SOURCE_SHADOW_H
#define SOURCE_SHADOW_H

#include "catalog/pattern.h"

/* If `name` has the form of a shadow's name, returns the name of the original table; else NULL. */
extern char *shadow_original(const char *name);

/*
 * Whether the name is that of gh-ost's notes or old table, which never take the original's place.
 */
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

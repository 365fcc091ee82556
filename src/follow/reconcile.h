/*
 * reconcile.h
 *		Setting names right where the log has misled us about them, or has kept silent.
 */
#ifndef FOLLOW_RECONCILE_H
#define FOLLOW_RECONCILE_H

#include "apply/applier.h"

/*
 * Starts replicating a table whose rows are in the log though its creation was not, if the server
 * has it and a pattern wants it.  Also has the tables that it cascades to mended, if we cannot
 * follow those cascades.
 */
extern void reconcile_unannounced(Applier *applier, TableLayout *layout);

/*
 * Takes back the renames that turn out to have been of temporary tables.  `applied` is the main
 * lane's place.  Returns whether any are still in doubt.
 */
extern bool reconcile_renames(Registry *registry, LogPoint applied);

#endif

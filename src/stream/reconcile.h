/*
 * reconcile.h
 *		Setting names right where the log has misled us about them, or has kept silent.
 */
#ifndef STREAM_RECONCILE_H
#define STREAM_RECONCILE_H

#include "stream/applier.h"

/* Whether rows at this point of the log are for a table that we should know, and do not. */
extern bool reconcile_is_stray(TableLayout *layout, Registry *registry, LogPoint point);

/* Takes that table in, if the server has it. */
extern void reconcile_stray(Applier *applier, TableLayout *layout);

/*
 * Takes back the renames that turn out to have been of temporary tables.  `applied` is the main
 * lane's place.  Returns whether any are still in doubt.
 */
extern bool reconcile_renames(Registry *registry, LogPoint applied);

#endif

/*
 * history.h
 *		The history that the option history_target keeps beside a mirror.
 *
 * These functions can be called for any table, and do nothing if the table has no such history.
 */
#ifndef TARGET_HISTORY_H
#define TARGET_HISTORY_H

#include "storage/lockdefs.h"

#include "target/reshape.h"

typedef struct History History;

/* Makes or finds the history that the options name.  Raises if that name will not do. */
extern void history_provide(const TableRecord *table);

/* remnants_warn() for the history, when the table's options have changed. */
extern void history_warn_of_remnants(const TableRecord *table, const TableOptions *before);

/*
 * Call these before and after target_alter() of the mirror, with the same arguments.  The first
 * alters the history's columns, before the mirror's readers are locked out.  The second gives the
 * history any rows of the mirror that it lacks.
 */
extern History *history_alter(const TableRecord *table, SchemaTable *definition, const int *sources,
							  const ColumnFills *fills, const Stamp *stamp);
extern void history_align(const TableRecord *table, History *history, const Stamp *stamp);

/* Sets up the history of a table that starts to stream without a copy. */
extern void history_start(const TableRecord *table);

/* For target_settle(), once the mirror's rows are right. */
extern void history_settle(const TableRecord *table);

/* The shape by which the mirror's changes are to be written to its history, or NULL. */
extern Shape *history_shape(Shape *mirror);

/* Records as `operation` that the mirror has lost all of its rows at once. */
extern void history_end_rows(Shape *mirror, const Stamp *stamp, const char *operation);

/*
 * Notes for as_of() that MySQL has no such table now.  This also works for a table in mode
 * "history".
 */
extern void history_note_drop(const TableRecord *table, const Stamp *stamp);

/* The id of a table that has this relation for its history, or 0. */
extern int history_writer(Oid relation);

/*
 * Whether another transaction holds a conflicting lock on the target or on its history.  Never
 * waits.
 */
extern bool history_or_target_is_locked(const TableRecord *table, LOCKMODE mode);

#endif

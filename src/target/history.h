/*
 * history.h
 *		The history that the option history_target keeps beside a mirror.
 *
 * These functions can be called for any table, and do nothing for one that has no such history.
 */
#ifndef TARGET_HISTORY_H
#define TARGET_HISTORY_H

#include "target/reshape.h"

/* ALTER TABLE, as the mirror has just followed it.  The last two are as for target_alter(). */
typedef struct MirrorChange
{
	const SchemaTable *old;
	const int *sources;
	const ColumnFills *fills;
} MirrorChange;

/* Makes or finds the history that the options name.  Raises if that name will not do. */
extern void history_provide(const TableRecord *table);

/* Also gives it the mirror's columns and rows.  Without `change`, columns are paired by name. */
extern void history_fit(const TableRecord *table, const MirrorChange *change, const Stamp *stamp);

/* For target_settle(), once the mirror's rows are right. */
extern void history_settle(const TableRecord *table);

/* The shape by which the mirror's changes are to be written to its history, or NULL. */
extern Shape *history_shape(Shape *mirror);

/* Records as `operation` that the mirror has lost all of its rows at once. */
extern void history_end_rows(Shape *mirror, const Stamp *stamp, const char *operation);

/* For a table in mode "history" too: notes for as_of() that MySQL has dropped it. */
extern void history_note_drop(const TableRecord *table, const Stamp *stamp);

/* The id of a table that has this relation for its history, or 0. */
extern int history_writer(Oid relation);

#endif

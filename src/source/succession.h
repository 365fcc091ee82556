/*
 * succession.h
 *		Keeping a target with its name while MySQL's tables come and go under that name.
 *
 * Times are those of statements in the log, in Unix seconds.
 */
#ifndef SOURCE_SUCCESSION_H
#define SOURCE_SUCCESSION_H

#include "source/registry.h"

/* Whether something would be lost if the table's target were replaced by a new, plain table. */
extern bool succession_is_built_upon(const TableRecord *table);

/*
 * To be called before a table is renamed to `to`.  `superseded` means that `to` has a target
 * already, which gets the table's rows.  Returns whether the table's own target is kept for the
 * name that the table leaves.
 */
extern bool succession_note_rename(const TableRecord *table, const TableName *to, bool superseded,
								   int64 time);

/*
 * Called when a table is about to take a free name.  Returns the dropped or renamed table whose
 * target is to go on under that name, or NULL.  `taker` is the replicated table that is being
 * renamed to it, or NULL.  *keeps_rows is set if the target's rows exist nowhere in MySQL any more,
 * and so must be kept.
 */
extern TableRecord *succession_find(Registry *registry, const TableName *name, const Table *taker,
									int64 time, bool *keeps_rows);

/*
 * Turns the record that succession_find() returned into a dropped table called `name`, ready to be
 * revived.  If MySQL still has that table under another name, a new record and a new target are
 * made for the other name.
 */
extern void succession_take_name_back(Registry *registry, TableRecord *table,
									  const TableName *name);

/* The last table of a name that was dropped and still has its target, or NULL. */
extern TableRecord *succession_last_dropped(int source_id, const TableName *name);

/*
 * A revived table keeps its options, and also hides whatever enrol_inherit_rules() would hide in a
 * new table.
 */
extern void succession_inherit_rules(Registry *registry, TableRecord *table,
									 const SchemaTable *definition, const Table *model);

/*
 * Has a dropped table go on from `position` with the definition that MySQL shows, and be mended.
 * With `keeps_rows`, succession_keep_rows() is to be called before its rows change.
 */
extern void succession_revive(Registry *registry, TableRecord *table, LogPoint position,
							  bool keeps_rows);

/* Copies the rows that a revived table had when it was dropped, unless that has been done. */
extern void succession_keep_rows(const TableRecord *table);

/* The ids of the other records that have this one's name. */
extern List *succession_list_namesakes(const TableRecord *table);

/* Arranges to drop the targets that were kept of earlier tables with this name. */
extern void succession_limit_dropped(const TableRecord *table);

#endif

/*
 * succession.h
 *		Keeping a target with its name while MySQL's tables come and go under that name.
 *
 * Times are those of statements in the log, in Unix seconds.
 */
#ifndef SOURCE_SUCCESSION_H
#define SOURCE_SUCCESSION_H

#include "source/registry.h"

/* Whether a new, plain table could not take the place of a table's target without some loss. */
extern bool succession_is_built_upon(const TableRecord *table);

/*
 * To be called before a table is renamed to `to`.  If it is `superseded`, the target of that name
 * gets its rows.  Returns whether its own target is kept for the name that it leaves.
 */
extern bool succession_note_rename(const TableRecord *table, const TableName *to, bool superseded,
								   int64 time);

/*
 * For a name that no table has and that one is about to take: the dropped table whose target is to
 * go on under it, or NULL.  `taker` is the replicated table that is being renamed to it, or NULL.
 * *keeps_rows says whether MySQL has nothing left of the target's rows.
 */
extern TableRecord *succession_find(Registry *registry, const TableName *name, const Table *taker,
									int64 time, bool *keeps_rows);

/* The last table of a name that was dropped and still has its target, or NULL. */
extern TableRecord *succession_last_dropped(int source_id, const TableName *name);

/* A revived table keeps its options, and also hides what enrol_inherit_rules() would have it. */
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

/* Has the targets go that were kept of earlier tables of this one's name. */
extern void succession_limit_dropped(const TableRecord *table);

#endif

/*
 * work.h
 *		A table's TableWork, from its first change until a statement or the batch's end.
 */
#ifndef APPLY_WORK_H
#define APPLY_WORK_H

#include "apply/applier.h"

extern TableWork *applier_work(Applier *applier, Table *table);

/*
 * Returns how cautiously to write a table.  `troubled` has a table's id once for each failed write,
 * and each failure raises the WriteCare by one level.
 */
extern WriteCare work_care(List *troubled, int table_id);

/* Flushes all Batches and frees every TableWork, so that the tables' records can change. */
extern void applier_release_tables(Applier *applier);

/* Gives a row whatever it lacks from the target.  False if the target does not have it. */
extern bool work_complete_row(Applier *applier, TableWork *work, Row *row);

/*
 * The parent's column that the foreign key's column with this number refers to.  Returns -1 if the
 * parent has no such column, which can happen if the key was made with foreign_key_checks off.
 */
static inline int
link_parent_column(const Link *link, const Mapping *parent, int number)
{
	return schema_find_column(parent->definition, link->foreign_key->parent_columns[number]);
}

#endif

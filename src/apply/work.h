/*
 * work.h
 *		A table's share of a batch, from its first change until a statement or the batch's end.
 */
#ifndef APPLY_WORK_H
#define APPLY_WORK_H

#include "apply/applier.h"

extern TableWork *applier_work(Applier *applier, Table *table);

/* A table is written with more care for each time that its id is in the list. */
extern WriteCare work_care(List *troubled, int table_id);

/* Flushes, and lets go of the tables, so that they can change. */
extern void applier_release_tables(Applier *applier);

/* Gives a row whatever it lacks from the target.  False if the target does not have it. */
extern bool work_complete_row(Applier *applier, TableWork *work, Row *row);

/* Gives -1 for a foreign key that was made with checks off and points at nothing. */
static inline int
link_parent_column(const Link *link, const Mapping *parent, int number)
{
	return schema_find_column(parent->definition, link->foreign_key->parent_columns[number]);
}

#endif

/*
 * breadth.h
 *		Batches that change more tables than one Postgres transaction can lock.
 */
#ifndef APPLY_BREADTH_H
#define APPLY_BREADTH_H

#include "source/registry.h"

/* Notes that the batch changes a table.  Raises if the lock table is close to full. */
extern void breadth_note_table(int id);
extern void breadth_forget_batch(void);

/* Whether an error means that the batch would get by with fewer tables. */
extern bool breadth_is_to_blame(const ErrorData *error);

/* After such an error: the tables that are to fall behind, so that the rest can be locked. */
extern List *breadth_choose_tables_to_leave(Registry *registry);

#endif

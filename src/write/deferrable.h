/*
 * deferrable.h
 *		Checking a target's deferrable unique and exclusion constraints.
 */
#ifndef WRITE_DEFERRABLE_H
#define WRITE_DEFERRABLE_H

#include "relation/relation.h"

/* The last columns that a statement must return for deferrable_note_rows(). */
#define WRITTEN_ROW_COLUMNS "tableoid, ctid"

/* Adds the rows that a statement has inserted or updated to a list, which starts as NIL. */
extern List *deferrable_note_rows(List *written, SqlRows returned);

/* Raises if a row in a list from deferrable_note_rows() violates a deferrable constraint. */
extern void deferrable_check_rows(List *written);

/* Checks every row of the target.  This is for statements that have written most of them. */
extern void deferrable_check_target(const Target *target);

/* The same for a target that is not open. */
extern void deferrable_check_relation(Oid target);

#endif

/*
 * blame.h
 *		Which table and row are being worked on, so that an error can name them.
 *
 * What this points to must survive the abort of the transaction.  The message is built only after
 * the abort, when it is safe again to call output functions.
 */
#ifndef RELATION_BLAME_H
#define RELATION_BLAME_H

#include "base/errcodes.h"
#include "relation/mapping.h"

typedef struct Blame
{
	const TableRecord *table; /* NULL: the trouble is the source's */
	const Mapping *mapping;
	const Datum *key;
	const bool *key_nulls;
	bool writing; /* a more careful way of writing may get past it */
	bool reading; /* the error came while reading the target */
} Blame;

/* Each of these two forgets all that was noted before. */
extern void blame_table(const TableRecord *table);
extern void blame_rows_of(const Mapping *mapping);

/* Each of these changes one fact.  A key of NULL means that no single row is at fault. */
extern void blame_key(const Datum *key, const bool *nulls);
extern void blame_reading(bool reading);
extern void blame_writing(bool writing);
extern void blame_shift_to(const TableRecord *table);

/*
 * Code that interrupts the work on one table to work on another copies the current Blame, and
 * restores it afterwards.
 */
extern const Blame *blame_current(void);
extern void blame_restore(const Blame *outer);

/* Adds the row's key and the column, as far as they are known, to an error's context. */
extern void blame_annotate(ErrorData *error);

extern __attribute__((noreturn)) void raise_needs_definition(const char *reason);

#endif

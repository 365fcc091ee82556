/*
 * fold.h
 *		How the changes of one key combine into their net effect.
 *
 * Changes are folded on their way to Postgres (batch.c) and to MySQL (destination/effects.c).  Both
 * keep an item for each key in a KeyedSet.  A table without a key is a multiset, in which the whole
 * row serves as the key.
 *
 * The net effect is a "count".  In a table with a key, the count is 1 if the key ends up with a
 * row, else 0.  In a table without a key, it is the number of equal rows to add, or if negative, to
 * delete.
 *
 * The count is enough for a writer that has the whole row, since it can treat a delete followed by
 * an insert as an update.  A MySQL table may have columns that we do not write, for which the two
 * are not the same.  A Fold adds what is needed for such a table.
 */
#ifndef WRITE_FOLD_H
#define WRITE_FOLD_H

#include "nodes/bitmapset.h"

static inline int64
fold_count_put(int64 count, bool keyless)
{
	return keyless ? count + 1 : 1;
}

static inline int64
fold_count_remove(int64 count, bool keyless)
{
	return keyless ? count - 1 : 0;
}

/*
 * A net effect in which a delete followed by an insert stays both, and an update remembers which
 * columns it has changed.  The deletes are to be carried out first.  All zeroes means no change.
 */
typedef struct Fold
{
	int64 count;
	int64 deletes;		/* of rows that were there before the first change */
	Bitmapset *changed; /* the columns to set if the row is there; NULL for all */
} Fold;

/* The number of rows to write after the deletes. */
static inline int64
fold_puts(const Fold *fold, bool keyless)
{
	return keyless ? fold->count + fold->deletes : fold->count;
}

static inline void
fold_insert(Fold *fold, bool keyless)
{
	fold->count = fold_count_put(fold->count, keyless);
	fold->changed = NULL;
}

static inline void
fold_delete(Fold *fold, bool keyless)
{
	fold->count = fold_count_remove(fold->count, keyless);
	fold->deletes = keyless ? Max(fold->deletes, -fold->count) : 1;
}

/*
 * An update that keeps the row's key, in a table that has one.  `changed` is NULL for all columns.
 * Allocates in the current memory context.
 */
static inline void
fold_update(Fold *fold, const Bitmapset *changed)
{
	bool sets_all =
		changed == NULL || fold->deletes > 0 || (fold->count > 0 && fold->changed == NULL);

	fold->changed = sets_all ? NULL : bms_add_members(fold->changed, changed);
	fold->count = fold_count_put(fold->count, false);
}

#endif

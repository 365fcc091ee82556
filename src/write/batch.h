/*
 * batch.h
 *		Changes to one table, folded by key and written together.
 */
#ifndef WRITE_BATCH_H
#define WRITE_BATCH_H

#include "write/change.h"

/*
 * How cautiously a table's changes are written.  When writing fails, the worker rolls back and
 * tries again with the next, slower level; see worker/failure.c.
 */
typedef enum WriteCare
{
	WRITE_QUICKLY,	 /* trusts the log that an inserted key is new */
	WRITE_CAREFULLY, /* uses SQL, and looks for each key before it inserts */
	WRITE_ONE_BY_ONE /* also writes each change alone, so unique values can be swapped */
} WriteCare;

typedef struct Batch Batch;

/* Lasts no longer than the transaction, and lives in the current memory context. */
extern Batch *batch_create(Mapping *mapping, WriteCare care);

/*
 * Tells a new batch that it will get only the final state of each row, as from a mend, and not the
 * changes of the log.  Their order then means nothing to a subscriber; see publication.c.
 */
extern void batch_expect_outcomes(Batch *batch);

/*
 * Whether rows may trade unique values, provided that they are flushed together.  Such rows "make
 * way" by being deleted and inserted again; see publication.c.
 */
extern bool batch_makes_way(const Batch *batch);

/*
 * Lets the batch insert rows without looking for their keys first, even if the target has no unique
 * index that would catch a duplicate.  The caller must then check for duplicates itself.
 */
extern void batch_expect_new_keys(Batch *batch);

/*
 * Record that a key now has a row, or no longer has one.  `key` is a row with at least the key's
 * columns, and `expectation` says whether the target should have had that key before.
 *
 * The new row is `image`, whose bytes must last until the next flush.  If that is NULL it is `row`,
 * which is copied.  Columns that are absent from `row` keep their values.
 */
extern void batch_put(Batch *batch, const Row *key, const RowImage *image, const Row *row,
					  Expectation expectation);
extern void batch_remove(Batch *batch, const Row *key, Expectation expectation);

/*
 * Returns the whole row that a key will have once the batch is written, or NULL if it will have
 * none.  Reads the target if the batch lacks some or all of the row.  The table must have a key.
 */
extern Row *batch_fetch(Batch *batch, const Row *key);

/* These serve search.c.  The Changes last until the next flush. */
extern Change *batch_find(Batch *batch, const Row *key); /* the key's latest, or NULL */
extern List *batch_puts(Batch *batch);					 /* a Change for each call of batch_put() */
extern int64 batch_flush_count(const Batch *batch);

/*
 * Ties a second batch to this one, as a history's is tied to its mirror's.  The companion is
 * flushed whenever `batch` is, and counts towards batch_size().
 */
extern void batch_set_companion(Batch *batch, Batch *companion);

extern void batch_flush(Batch *batch);
extern size_t batch_size(const Batch *batch);
extern int64 batch_conflicts(const Batch *batch);

#endif

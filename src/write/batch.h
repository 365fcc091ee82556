/*
 * batch.h
 *		Changes to one table, folded by key and written together.
 */
#ifndef WRITE_BATCH_H
#define WRITE_BATCH_H

#include "write/change.h"

/* A batch that fails is tried again with each of the slower ways. */
typedef enum WriteCare
{
	WRITE_QUICKLY,	 /* takes the log's word that an inserted key is new */
	WRITE_CAREFULLY, /* looks every key up, through SQL */
	WRITE_ONE_BY_ONE /* and folds nothing, so that unique values may trade places */
} WriteCare;

typedef struct Batch Batch;

/* Lasts no longer than the transaction, and lives in the current memory context. */
extern Batch *batch_create(Mapping *mapping, WriteCare care);

/* Says of a new batch that it will get the outcome for each row, not the changes of the log. */
extern void batch_expect_outcomes(Batch *batch);

/* Has it take inserted keys for new even where no index checks that.  The caller then has to. */
extern void batch_expect_new_keys(Batch *batch);

/*
 * `key` is a row that has at least the key's columns.  The new row is `image`, whose bytes must
 * last until the next flush, or else `row`, which is copied; columns absent from it keep their
 * values.
 */
extern void batch_put(Batch *batch, const Row *key, const RowImage *image, const Row *row,
					  Expectation expectation);
extern void batch_remove(Batch *batch, const Row *key, Expectation expectation);

/* The whole row that a key has once the batch is written, or NULL.  Needs a key. */
extern Row *batch_fetch(Batch *batch, const Row *key);

/* These serve search.c.  The Changes last until the next flush. */
extern Change *batch_find(Batch *batch, const Row *key); /* the key's latest, or NULL */
extern List *batch_puts(Batch *batch);					 /* a Change for each call of batch_put() */
extern int64 batch_flush_count(const Batch *batch);

/* The companion is then flushed whenever the batch is, and counts in its size. */
extern void batch_set_companion(Batch *batch, Batch *companion);

extern void batch_flush(Batch *batch);
extern size_t batch_size(const Batch *batch);
extern int64 batch_conflicts(const Batch *batch);

#endif

/*
 * direct.h
 *		The writer for plain tables, which goes straight to their access methods.
 */
#ifndef WRITE_DIRECT_H
#define WRITE_DIRECT_H

#include "storage/buf.h"

#include "relation/relation.h"
#include "write/lookahead.h"

typedef struct DirectWriter DirectWriter;

/*
 * Whether a target's tuple can be made without the executor: every mapped column takes our Datum
 * without a cast, and every other column can simply be left NULL.
 */
extern bool direct_can_form_rows(const Target *target);

/* Whether writing to the target means nothing more than storing and indexing our values. */
extern bool direct_can_write(const Target *target);

/*
 * `finds_rows` says that the caller will use direct_find().  In that case, returns NULL if the
 * target has no index on the key.
 */
extern DirectWriter *direct_open(Target *target, bool finds_rows);
extern void direct_close(DirectWriter *writer);

/* Whether inserting a key that is already there is sure to raise. */
extern bool direct_key_is_unique(const DirectWriter *writer);

/*
 * Says that `rows` inserts are all that is left to do, so that parallel workers can index the rows
 * while more are being stored.  We may be in parallel mode from now until direct_close(), so the
 * caller must write nothing except by direct_insert().
 */
extern void direct_promise_only_inserts(DirectWriter *writer, size_t rows);

/* Stores new rows through a ring of buffers that outlasts the writer.  Call before any insert. */
extern void direct_use_ring(DirectWriter *writer, BufferAccessStrategy ring);

/* The row need not outlast the call. */
extern void direct_insert(DirectWriter *writer, const Row *row);

/*
 * Finds a row by its key, in the snapshot that direct_open() took.  `key` must last until
 * direct_close().  In a table without a key, direct_find_next() finds each further equal row.
 */
extern bool direct_find(DirectWriter *writer, const Datum *key, const bool *nulls);
extern bool direct_find_next(DirectWriter *writer);

/*
 * Like direct_find(), but looks only at a TID where the row was seen earlier.  Returns false unless
 * a visible row with this key is still there.
 */
extern bool direct_find_at(DirectWriter *writer, ItemPointer place, const Datum *key,
						   const bool *nulls);

/*
 * `written` Changes have been written so far.  If most of them took a descent of the index, starts
 * a Lookahead for the `count` Changes that are still to come.  Returns NULL if none was started.
 */
extern Lookahead *direct_look_ahead(DirectWriter *writer, size_t written, const OrderItem *changes,
									size_t count);

/* These act on the row that was found. */
extern void direct_update(DirectWriter *writer, const Row *row);
extern void direct_delete(DirectWriter *writer);

#endif

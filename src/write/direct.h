/*
 * direct.h
 *		The writer for plain tables, which goes straight to their access methods.
 */
#ifndef WRITE_DIRECT_H
#define WRITE_DIRECT_H

#include "relation/relation.h"

typedef struct DirectWriter DirectWriter;

/* Whether a row of the target is our values as they are, and NULL in any other column. */
extern bool direct_can_form_rows(const Target *target);

/* Whether writing to the target means nothing more than storing and indexing our values. */
extern bool direct_can_write(const Target *target);

/* Gives NULL if rows are to be found and there is no index to find them by. */
extern DirectWriter *direct_open(Target *target, bool finds_rows);
extern void direct_close(DirectWriter *writer);

/* Whether inserting a key that is already there is sure to raise. */
extern bool direct_key_is_unique(const DirectWriter *writer);

/* Lets indexing run beside the inserts.  Until direct_close(), nothing else may be written. */
extern void direct_promise_only_inserts(DirectWriter *writer);

/* The row need not outlast the call. */
extern void direct_insert(DirectWriter *writer, const Row *row);

/*
 * Finds the first row with a key, as of direct_open(), and in a table without a key each further
 * one. The key must last until direct_close().
 */
extern bool direct_find(DirectWriter *writer, const Datum *key, const bool *nulls);
extern bool direct_find_next(DirectWriter *writer);

/* Finds the row at a place where it has been seen before.  False if it is not there any more. */
extern bool direct_find_at(DirectWriter *writer, ItemPointer place, const Datum *key,
						   const bool *nulls);

/* These act on the row that was found. */
extern void direct_update(DirectWriter *writer, const Row *row);
extern void direct_delete(DirectWriter *writer);

#endif

/*
 * change.h
 *		The net effect of a batch on one key, as the writers take it.
 */
#ifndef WRITE_CHANGE_H
#define WRITE_CHANGE_H

#include "storage/itemptr.h"

#include "relation/mapping.h"

#define ROW_IS_MISSING "the log has only part of a row that is missing from the target"

/* What the log implies about a key just before a change. */
typedef enum Expectation
{
	EXPECT_ABSENT,
	EXPECT_PRESENT,
	EXPECT_EITHER /* the target may be wrong, or have had the change already */
} Expectation;

typedef struct Change
{
	/*
	 * The row that the key ends up with, if `count` is positive.  It is in `row`, or if that is
	 * NULL, still undecoded in `image`.
	 */
	Row *row;
	RowImage image;

	int64 count; /* of rows that the key ends up with; see fold.h */

	Expectation expectation;
	bool found;	  /* set by the writer: the target had the key, or all the rows to delete */
	bool altered; /* set by the writer: the row had values that Postgres cannot hold */
	uint16 run;	  /* private to batch.c, which explains runs */
	ItemPointerData place; /* where search.c or lookahead.c saw the stored row, if valid */
	bool *key_nulls;
	Datum key[FLEXIBLE_ARRAY_MEMBER];
} Change;

/* The change's row, in the current memory context. */
extern Row *change_decode(Mapping *mapping, const Change *change);

/* change_decode() for a writer.  It also sets change->altered. */
extern Row *change_row(Mapping *mapping, Change *change);

/* change_row() for a change that has to be inserted.  Raises if the row lacks any column. */
extern Row *change_whole_row(Mapping *mapping, Change *change);

/*
 * Whether a writer is to skip the change.  That is so if it updates only some columns of a row that
 * the target lacks, and the row was not expected to be there for certain.
 */
extern bool change_is_moot(const Mapping *mapping, const Change *change);

#endif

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
	/* The row that the key ends up with, if `count` is positive: decoded, or else as logged. */
	Row *row;
	RowImage image;

	/* 1 or 0.  Without a key, how many such rows to add; negative to delete some. */
	int64 count;

	Expectation expectation;
	bool found;	  /* set by the writer: the target had the key, or all the rows to delete */
	bool altered; /* likewise: its row has values that Postgres cannot hold */
	uint16 run;	  /* private to the batch; neighbours with the same number are written together */
	ItemPointerData place; /* where a search has seen the key's stored row, if that is valid */
	bool *key_nulls;
	Datum key[FLEXIBLE_ARRAY_MEMBER];
} Change;

/* The change's row, in the current memory context. */
extern Row *change_decode(Mapping *mapping, const Change *change);

/* The same for a writer: it notes whether the row is altered. */
extern Row *change_row(Mapping *mapping, Change *change);

/* Likewise, for a change that turns out to be an insert: raises unless the row is whole. */
extern Row *change_whole_row(Mapping *mapping, Change *change);

/* A change to some columns of a row that the target lacks, and is known to be wrong about. */
extern bool change_is_moot(const Mapping *mapping, const Change *change);

#endif

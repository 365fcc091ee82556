/*
 * differences.h
 *		The keys on which two sides differ, in a temporary file.
 */
#ifndef COPY_DIFFERENCES_H
#define COPY_DIFFERENCES_H

#include "storage/buffile.h"

#include "copy/sides.h"

/* The rows that one side has under one key. */
typedef struct Tally
{
	int64 count;
	uint64 sum; /* of their hashes */
} Tally;

typedef struct Difference
{
	uint64 key_hash;
	Tally tallies[SIDE_COUNT];
	bool has_moved[SIDE_COUNT]; /* the side's tally has changed between two comparisons */
	uint32 key_size;
	char key[FLEXIBLE_ARRAY_MEMBER]; /* serialized values; none in a table without a key */
} Difference;

typedef struct Differences
{
	BufFile *file; /* in the order of the keys' hashes; NULL if there are none */
	int64 count;
	int64 row_count;   /* one for each key; without keys, one for each missing or extra row */
	int64 missing;	   /* of those, the rows that only MySQL has */
	int64 unpaired;	   /* keys that only one side has */
	int64 source_rows; /* of the whole table */
	int steady_checks; /* the rechecks in a row that have dropped none */
} Differences;

/* As many consecutive differences as maintenance_work_mem holds. */
typedef struct Slice
{
	Sides *sides;
	Difference **items;
	int count;
	bool by_key; /* fetching their rows is cheaper than reading all */
} Slice;

static inline void
tally_add(Tally *tally, uint64 row_hash)
{
	tally->count++;
	tally->sum += row_hash;
}

static inline bool
tallies_equal(Tally a, Tally b)
{
	return a.count == b.count && a.sum == b.sum;
}

/* Reads all of MySQL's rows, and then all of the target's. */
extern Differences differences_find(Sides *sides);

/* For a caller that reads the rows itself. */
typedef struct Comparison Comparison;

extern Comparison *comparison_begin(Sides *sides);

/* `source` is the source row that `row` was made from, or NULL for a row of the target. */
extern void comparison_add(Comparison *comparison, Side side, const Row *row, const Row *source);
extern Differences comparison_end(Comparison *comparison);

/* In place of comparison_end(), if the outcome is no longer wanted. */
extern void comparison_close(Comparison *comparison);

/*
 * Returns a source row that has only the difference's key, or NULL if the source's key is not
 * known.
 */
extern Row *difference_source_key(const Sides *sides, Difference *difference);

/*
 * Compares the differing keys again.  A key is dropped if the sides now agree on it, or if both
 * sides have changed its row since the first comparison.  Returns whether the remaining keys have
 * differed for too long to be explained by lag.
 */
extern bool differences_recheck(Sides *sides, Differences *differences);

extern void differences_rewind(Differences *differences);
extern void differences_close(Differences *differences);

/* The next slice, of at most `limit`.  It is empty at the end. */
extern Slice differences_slice(Sides *sides, Differences *differences, int limit);

/* Visits the rows that one side has now under a slice's keys. */
extern void slice_visit(const Slice *slice, Side side, RowVisitor *visit, void *arg);

/* The number of the difference that has a row's key, or -1. */
extern int slice_find(const Slice *slice, const Row *row);

#endif

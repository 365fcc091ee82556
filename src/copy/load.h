/*
 * load.h
 *		Appending MySQL's rows to a new target, which has no indexes yet.
 */
#ifndef COPY_LOAD_H
#define COPY_LOAD_H

#include "copy/scan.h"

typedef struct Loader Loader;

/* Whether a table's target can be loaded.  If not, whole_mend() fills it. */
extern bool load_is_possible(Shape *shape);

/* Deletes the rows and the indexes that an earlier, unfinished load has left. */
extern void load_start_over(const TableRecord *table);

/* A loader lasts no longer than the transaction.  Gives NULL if the target cannot be loaded. */
extern Loader *load_begin(Shape *shape, const Stamp *stamp);
extern ScanVisitor load_row;

/* Returns the number of rows that the filter let in. */
extern int64 load_end(Loader *loader);

/* Once the target has all rows, builds one of its indexes; see indexes_build_one(). */
extern void load_build_one_index(Shape *shape, int number);

/* Ends a load: checks the key, and builds the indexes that are still missing. */
extern void load_build_indexes(Shape *shape);

#endif

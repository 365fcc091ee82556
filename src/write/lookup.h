/*
 * lookup.h
 *		Reading rows back from a target, for what the log leaves unsaid.
 */
#ifndef WRITE_LOOKUP_H
#define WRITE_LOOKUP_H

#include "storage/itemptr.h"

#include "relation/mapping.h"

/* A prepared question: which rows have given values in some columns? */
typedef struct Lookup Lookup;

/*
 * `matched` says, for each source column, whether it is compared, and `wanted` whether it is
 * returned.  `wanted` may be NULL for all.
 *
 * With `loosely`, text is compared by its collation key, a hash that is equal for any two texts
 * that some MySQL collation might take as equal.  That can find too many rows, so the caller must
 * check each one.
 */
extern Lookup *lookup_prepare(Mapping *mapping, const bool *matched, const bool *wanted,
							  bool loosely);

/* Returns a list of Rows.  It does not see changes that are still in a batch. */
extern List *lookup_rows(const Lookup *lookup, const Row *sought);

/*
 * Like lookup_rows(), but the rows wait in a tuplestore, so there can be any number of them.  A Row
 * from lookup_next() is valid only until the next call.
 */
typedef struct LookupResult LookupResult;

extern LookupResult *lookup_store(const Lookup *lookup, const Row *sought);
extern int64 lookup_count(const LookupResult *result);
extern Row *lookup_next(LookupResult *result);
extern void lookup_rewind(LookupResult *result);
extern void lookup_close(LookupResult *result);

/* The TID of the result's row with this number, counted from 0, or NULL if it is not known. */
extern const ItemPointerData *lookup_place(const LookupResult *result, int64 number);

/* Narrows a lookup to the one row that is highest in a column. */
extern void lookup_take_last(Lookup *lookup, const char *column);

/*
 * Runs a query as the owner of the mapping's relation, and calls `visit` with each row.  The query
 * must return the mapping's leading columns, in order; the Row has NULL in any others.  It does not
 * see what `visit` writes.  `keys` is NIL, unless the query was built with lookup_keys_sql(), in
 * which case it lists the Rows whose keys are to be found.
 */
extern void lookup_each(const Mapping *mapping, const char *sql, List *keys,
						void (*visit)(Row *row, void *arg), void *arg);

/*
 * Builds two pieces of a query for lookup_each(): a FROM item that unpacks the list of keys, and
 * the condition that the target's row "t" has one of them.
 */
extern void lookup_keys_sql(Mapping *mapping, char **from, char **condition);

/* What mysql_cdc.collation_key() gives for a value. */
extern uint32 lookup_collation_key(const text *value);

/* Whether a column is matched by its collation key when a lookup is loose. */
extern bool lookup_column_is_loose(const SchemaColumn *column);

#endif

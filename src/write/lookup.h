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
 * `matched` and `wanted` go by column number, and `wanted` may be NULL for all.  With `loosely`,
 * text matches whatever some MySQL collation might take as equal, and the caller must sift it.
 */
extern Lookup *lookup_prepare(Mapping *mapping, const bool *matched, const bool *wanted,
							  bool loosely);

/* Returns a list of Rows.  It does not see changes that are still in a batch. */
extern List *lookup_rows(const Lookup *lookup, const Row *sought);

/* The same for any number of rows.  A Row lasts until the next is taken, and no longer. */
typedef struct LookupResult LookupResult;

extern LookupResult *lookup_store(const Lookup *lookup, const Row *sought);
extern int64 lookup_count(const LookupResult *result);
extern Row *lookup_next(LookupResult *result);
extern void lookup_rewind(LookupResult *result);
extern void lookup_close(LookupResult *result);

/* Where in the target the row of that number was, or NULL if that is not known. */
extern const ItemPointerData *lookup_place(const LookupResult *result, int64 number);

/* Narrows a lookup to the one row that is highest in a column. */
extern void lookup_take_last(Lookup *lookup, const char *column);

/*
 * Runs a query as the owner of the mapping's relation, and calls `visit` with each row.  It has the
 * mapping's first columns; any others are NULL.  What is written meanwhile is not seen.  `keys` is
 * NIL, or has the Rows that a query with the pieces from lookup_keys_sql() is to find.
 */
extern void lookup_each(const Mapping *mapping, const char *sql, List *keys,
						void (*visit)(Row *row, void *arg), void *arg);

/* A further FROM item, and the condition that "t" has one of the keys in it. */
extern void lookup_keys_sql(Mapping *mapping, char **from, char **condition);

/* What mysql_cdc.collation_key() gives for a value. */
extern uint32 lookup_collation_key(const text *value);

/* Whether a column is matched by its collation key when a lookup is loose. */
extern bool lookup_column_is_loose(const SchemaColumn *column);

#endif

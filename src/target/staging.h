/*
 * staging.h
 *		The private tables beside a target, which hold links, the rows of a swap, or new storage.
 */
#ifndef TARGET_STAGING_H
#define TARGET_STAGING_H

#include "relation/mapping.h"

/* Makes a bare table for the mapping's rows, beside the target and private to its owner. */
extern Oid target_create_staging(const Mapping *mapping);
extern List *target_staging_columns(const Mapping *mapping);

/* Whether a relation is one that was made for this table by target_create_staging(). */
extern bool target_is_staging(const TableRecord *table, Oid relation);

/*
 * Creates a heap with the schema and the owner of `beside`, as yet without a TOAST table.  With
 * `rewrite`, the heap also gets the tablespace of `beside`, and logical decoding passes over it.
 */
extern Oid target_create_beside(const TableRecord *table, Oid beside, TupleDesc descriptor,
								Datum options, bool rewrite);

/* Drops the staging table of a copy that version 1.0 had under way, if there is one. */
extern void target_drop_leftover(const TableRecord *table);

#endif

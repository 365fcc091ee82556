/*
 * claims.h
 *		Which tables the alter workers have to themselves.
 */
#ifndef CATALOG_CLAIMS_H
#define CATALOG_CLAIMS_H

#include "catalog/shared.h"

/* For an alter worker, which has one table at a time, or 0 for none.  False if another has it. */
extern bool claim_table(SourceSlot *slot, int table_id);

/* Whether another process has the table. */
extern bool claim_is_held(int table_id);

/* To be called before a table's rows in the catalog are changed.  Ends the worker that has it. */
extern void claim_revoke(int table_id);

#endif

/*
 * claims.h
 *		Giving an alter worker or a poll worker exclusive use of one table.
 */
#ifndef CATALOG_CLAIMS_H
#define CATALOG_CLAIMS_H

#include "catalog/shared.h"

/*
 * Claims a table for this worker, in place of any earlier claim; 0 only releases the claim.
 * Returns false if another process has claimed the table.
 */
extern bool claim_table(SourceSlot *slot, int table_id);

/* Whether another process has claimed the table. */
extern bool claim_is_held(int table_id);

/*
 * Terminates any other process that has claimed the table, and waits for it to exit.  Call this
 * before changing the table's rows in table_config or table_progress.
 */
extern void claim_revoke(int table_id);

#endif

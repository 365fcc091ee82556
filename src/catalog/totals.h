/*
 * totals.h
 *		The counts of all of a source's tables, added up.
 */
#ifndef CATALOG_TOTALS_H
#define CATALOG_TOTALS_H

#include "catalog/table.h"

typedef struct SourceTotals
{
	TableCounts counts;
	int64 rows_copied;
	int64 rows_to_copy; /* an estimate */
	int copying;		/* the number of tables that are pending or copying */
	char *trouble;		/* "table: its last error" for one of them, or NULL */
} SourceTotals;

extern SourceTotals totals_of_source(int source_id);

/* About how many rows some tables have. */
extern int64 totals_estimate_rows(List *table_ids);

#endif

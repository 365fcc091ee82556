/*
 * round_trip.h
 *		Proves that a table's values come back from its target as MySQL has them.
 */
#ifndef MIGRATE_ROUND_TRIP_H
#define MIGRATE_ROUND_TRIP_H

#include "destination/outbound.h"
#include "migrate/plan.h"

/*
 * Returns a Finding for each column in which some values would not come back unchanged.  Only the
 * name and the advice of those Findings are set.
 */
extern List *round_trip_prove(const Migration *plan, const TableRecord *table,
							  const Outbound *outbound);

#endif

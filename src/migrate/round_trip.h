/*
 * round_trip.h
 *		Proves that a table's values come back from its target as MySQL has them.
 */
#ifndef MIGRATE_ROUND_TRIP_H
#define MIGRATE_ROUND_TRIP_H

#include "destination/outbound.h"
#include "migrate/plan.h"

/* Gives a Finding, with only its name and advice, for each column in which some do not. */
extern List *round_trip_prove(const Migration *plan, const TableRecord *table,
							  const Outbound *outbound);

#endif

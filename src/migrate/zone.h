/*
 * zone.h
 *		The time zone in which MySQL reads its clock.
 */
#ifndef MIGRATE_ZONE_H
#define MIGRATE_ZONE_H

#include "migrate/plan.h"

/*
 * Returns an operand for AT TIME ZONE.  This is the table's option time_zone if `table` is not NULL
 * and has that option.  Otherwise it is the default zone of MySQL's sessions.
 */
extern const char *zone_sql(Migration *plan, const PlannedTable *table);

#endif

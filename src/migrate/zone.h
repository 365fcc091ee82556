/*
 * zone.h
 *		The time zone in which MySQL reads its clock.
 */
#ifndef MIGRATE_ZONE_H
#define MIGRATE_ZONE_H

#include "migrate/plan.h"

/*
 * An operand for AT TIME ZONE: the option time_zone of `table`, which may be NULL, or else the
 * default zone of MySQL's sessions.
 */
extern const char *zone_sql(Migration *plan, const PlannedTable *table);

#endif

/*
 * way_back.h
 *		Turning a source's targets into the tables of a destination of the same name.
 */
#ifndef MIGRATE_WAY_BACK_H
#define MIGRATE_WAY_BACK_H

#include "migrate/plan.h"

typedef struct WayBack WayBack;

/* Raises unless Postgres and the account are fit for one.  Changes nothing. */
extern WayBack *way_back_check(const Dsn *dsn, const SourceRecord *source);

/*
 * Adds a finding for all that bars the way back of these TableRecords, and notes which of them are
 * to be published.  Without a `way_back` it only proves their round trips, and warns.
 */
extern void way_back_inspect(WayBack *way_back, Migration *plan, List *tables);

/* Must come before the transaction writes or locks anything. */
extern void way_back_reserve(WayBack *way_back);

extern void way_back_open(const WayBack *way_back);

#endif

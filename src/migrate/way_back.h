/*
 * way_back.h
 *		Turning a source's targets into the tables of a destination of the same name.
 */
#ifndef MIGRATE_WAY_BACK_H
#define MIGRATE_WAY_BACK_H

#include "migrate/plan.h"

typedef struct WayBack WayBack;

/* Raises an error unless Postgres and the MySQL account allow a way back.  Changes nothing. */
extern WayBack *way_back_check(const Dsn *dsn, const SourceRecord *source);

/*
 * Adds a finding for each obstacle to the way back of these TableRecords, and notes which of them
 * are to be published.  If `way_back` is NULL, this only tests that converted values can go back,
 * and warns of those that cannot.  Even then, the obstacles of a table with a reverse transform
 * block.
 */
extern void way_back_inspect(WayBack *way_back, Migration *plan, List *tables);

/* Creates the replication slot.  This must come before the transaction writes or locks anything. */
extern void way_back_reserve(WayBack *way_back);

extern void way_back_open(const WayBack *way_back);

#endif

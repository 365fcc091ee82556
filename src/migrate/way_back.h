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
 * are to be published.
 *
 * If `way_back` is NULL, no way back has been asked for.  We then only test that converted values
 * could go back, and warn of those that could not.  The exception is a table with a reverse
 * transform: its user evidently wants a way back, so all of its obstacles block the cut-over.
 */
extern void way_back_inspect(WayBack *way_back, Migration *plan, List *tables);

/* Creates the replication slot.  This must come before the transaction writes or locks anything. */
extern void way_back_reserve(WayBack *way_back);

extern void way_back_open(const WayBack *way_back);

#endif

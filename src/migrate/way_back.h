/*
 * way_back.h
 *		Turning a source's targets into the tables of a destination of the same name.
 */
#ifndef MIGRATE_WAY_BACK_H
#define MIGRATE_WAY_BACK_H

#include "source/origin.h"

typedef struct WayBack WayBack;

/* Raises unless these TableRecords can go back.  Changes nothing. */
extern WayBack *way_back_check(const Dsn *dsn, const SourceRecord *source, List *tables);

/* Must come before the transaction writes or locks anything. */
extern void way_back_reserve(WayBack *way_back);

extern void way_back_open(const WayBack *way_back, List *tables);

#endif

/*
 * start.h
 *		Streaming into a new target without copying it first.
 */
#ifndef API_START_H
#define API_START_H

#include "catalog/table.h"
#include "source/upstream.h"

/*
 * For a table that has just been put in the catalog.  Raises if its start_at is no place to start.
 */
extern void start_without_copy(Upstream *upstream, TableRecord *table);

#endif

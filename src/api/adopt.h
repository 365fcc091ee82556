/*
 * adopt.h
 *		Checking MySQL's tables against an application's own Postgres schema.
 */
#ifndef API_ADOPT_H
#define API_ADOPT_H

#include "source/upstream.h"

/*
 * The mismatches that keep some tables, which are not in the catalog yet, from being adopted
 * together.  Writes nothing, and leaves the records as they are.
 */
extern List *adopt_list_mismatches(Upstream *upstream, List *records);

#endif

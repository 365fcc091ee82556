/*
 * account.h
 *		What a destination's MySQL account may do, and the triggers in its way.
 */
#ifndef DESTINATION_ACCOUNT_H
#define DESTINATION_ACCOUNT_H

#include "source/upstream.h"

/* Raises, with the GRANT, unless the account can keep a position in the DSN's database. */
extern void account_check_position(Upstream *server);

/* Raises unless it can write to these SchemaTables, and none of them has a trigger. */
extern void account_check_tables(Upstream *server, List *definitions);

#endif

/*
 * account.h
 *		Checks that a destination's MySQL account may write, and that the tables have no triggers.
 */
#ifndef DESTINATION_ACCOUNT_H
#define DESTINATION_ACCOUNT_H

#include "source/upstream.h"

/*
 * Raises unless the account can create and write the table that holds the destination's position,
 * in the DSN's database.  The error's hint has the GRANT that is missing.
 */
extern void account_check_position(Upstream *server);

/* Raises unless the account can write to each of these SchemaTables, and none has a trigger. */
extern void account_check_tables(Upstream *server, List *definitions);

#endif

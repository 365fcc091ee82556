/*
 * subscriber.h
 *		The parts of a cut-over's script that only a subscriber of the targets needs.
 */
#ifndef MIGRATE_SUBSCRIBER_H
#define MIGRATE_SUBSCRIBER_H

#include "access/xlogdefs.h"

#include "migrate/plan.h"

/*
 * Each of these functions returns a DO block for the script.  This first block raises an error
 * unless the subscriber has the tables' columns, and receives all changes up to `lsn` in time.
 */
extern char *subscriber_check_sql(List *tables, XLogRecPtr lsn);

/* Drops the provisional objects that the plan has no use for. */
extern char *subscriber_obsolete_sql(const Migration *plan);

/* Gives the rule's provisional object its name, or adds the rule if there is none. */
extern char *subscriber_rule_sql(Rule *rule);

#endif

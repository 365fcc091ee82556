/*
 * subscriber.h
 *		The parts of a cut-over's script that only a subscriber of the targets needs.
 */
#ifndef MIGRATE_SUBSCRIBER_H
#define MIGRATE_SUBSCRIBER_H

#include "access/xlogdefs.h"

#include "migrate/plan.h"

/* Raises unless the subscriber has the tables' columns, and all changes up to `lsn`. */
extern char *subscriber_check_sql(List *tables, XLogRecPtr lsn);

/* Drops the provisional objects that the plan has no use for. */
extern char *subscriber_obsolete_sql(const Migration *plan);

/* Gives the rule's provisional object its name, or adds the rule if there is none. */
extern char *subscriber_rule_sql(Rule *rule);

#endif

/*
 * remote.h
 *		Targets that keep rows on other servers.
 */
#ifndef WRITE_REMOTE_H
#define WRITE_REMOTE_H

#include "mysql/connection.h"
#include "shape/shape.h"

/* Whether Citus has the relation's rows elsewhere, though it looks like an ordinary table. */
extern bool relation_is_distributed(Oid relation);

/* Whether the relation or any of its partitions is a Citus table or a foreign table. */
extern bool relation_is_remote(Oid relation);

/* Gives a table whose target is remote the options that suit it, where the user has not chosen. */
extern void remote_choose_options(TableRecord *table);

/* These raise if a table's changes could not be written to a remote target twice. */
extern void remote_check_shape(const Shape *shape, bool polled, bool logs_cascades);
extern void remote_check_log(const TableRecord *table, Connection *connection);

#endif

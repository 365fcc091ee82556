/*
 * outlet.h
 *		Where a table's shaped changes go: to its target, its history and its feed of events.
 */
#ifndef FEED_OUTLET_H
#define FEED_OUTLET_H

#include "feed/feed.h"
#include "write/sink.h"

typedef struct Outlet
{
	Sink *sink;	   /* the caller flushes its batch, if it has one */
	Sink *history; /* or NULL; it is flushed along with `sink` */
	Feed *feed;	   /* or NULL */
} Outlet;

/* Lasts no longer than the transaction, and lives in the current memory context. */
extern Outlet *outlet_open(Shape *shape, WriteCare care);

/* Takes rows of the target, as sink_change() does.  A feed or a history needs all of `old`. */
extern void outlet_change(Outlet *outlet, Row *old, Row *new, const Stamp *stamp, bool sure);

/* Tells the feed, if the table has one, of TRUNCATE or DDL.  `statement` may be NULL. */
extern void outlet_announce(const TableRecord *table, FeedOperation operation, const Stamp *stamp,
							const char *statement);

/* Sends the feed, if there is one, a row that the target already has. */
extern void outlet_resend(Outlet *outlet, const Row *row, const Stamp *stamp);

#endif

/*
 * store.h
 *		The tables behind mysql_cdc.changes, as the writers of events see them.
 */
#ifndef FEED_STORE_H
#define FEED_STORE_H

#include "feed/sink.h"

/* Stands for a table's present names, target and temporal fields, which may be NULL for any. */
extern int store_subject(const TableRecord *table, const char *temporal_fields,
						 const char *description);

extern void store_add(int subject, const FeedEvent *event);

#endif

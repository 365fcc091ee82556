/*
 * store.h
 *		The tables behind mysql_cdc.changes, as the writers of events see them.
 */
#ifndef FEED_STORE_H
#define FEED_STORE_H

#include "feed/sink.h"

/*
 * Returns the id of the "subject" that events refer to, and creates it if need be.  A subject holds
 * the table's present names, its target, its temporal fields and the description of its columns.
 * If `temporal_fields` is NULL, a subject with any temporal fields and description will do.
 */
extern int store_subject(const TableRecord *table, const char *temporal_fields,
						 const char *description);

extern void store_add(int subject, const FeedEvent *event);

#endif

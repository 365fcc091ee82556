/*
 * store.h
 *		The tables behind mysql_cdc.changes, as the writers of events see them.
 */
#ifndef FEED_STORE_H
#define FEED_STORE_H

#include "feed/feed.h"

/* The jsonb Datums are 0 for NULL. */
typedef struct FeedEvent
{
	int subject;
	FeedOperation operation;
	const FeedPlace *place;
	Datum key;
	Datum value;
	Datum old_value;
} FeedEvent;

/* Stands for a table's present names, target and temporal fields, which may be NULL for any. */
extern int store_subject(const TableRecord *table, const char *temporal_fields);

extern void store_add(const FeedEvent *event);

#endif

/*
 * sink.h
 *		Events, for whatever takes them in.
 */
#ifndef FEED_SINK_H
#define FEED_SINK_H

#include "feed/feed.h"

/* The jsonb Datums are 0 for NULL, and do not outlast the call that hands them over. */
typedef struct FeedEvent
{
	FeedOperation operation;
	const FeedPlace *place;
	Datum key;
	Datum value;
	Datum old_value;
	Datum json_nulls;
} FeedEvent;

/* Numbers the events of each MySQL transaction. */
typedef struct EventCounter
{
	uint64 position;
	int64 next;
} EventCounter;

static inline int64
event_counter_next(EventCounter *counter, const FeedPlace *place)
{
	if (place->position != counter->position)
		*counter = (EventCounter){place->position};
	return counter->next++;
}

extern const char *const feed_operation_names[];

typedef void FeedSink(void *arg, const FeedEvent *event);

/*
 * Creates a feed whose events go to `sink`.  `key` says for each column whether it is in the key.
 * If `key` is NULL, the events have no key.
 */
extern Feed *feed_create(const RowCodec *codec, List *names, const bool *key, FeedSink *sink,
						 void *arg);

/* The JSON text of the column temporal_fields. */
extern char *feed_temporal_fields(const Feed *feed);

/* `statement` may be NULL. */
extern FeedEvent feed_table_event(FeedOperation operation, const FeedPlace *place,
								  const char *statement);

#endif

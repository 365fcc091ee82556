/*
 * feed.h
 *		Offering a table's changes as events, in the view mysql_cdc.changes.
 *
 * Events are buffered.  They are written and given their ids no later than the commit.  Rolling
 * back a transaction or a subtransaction discards its events.  A transaction that has emitted
 * events cannot be prepared.
 *
 * A consumer rebuilds a table by treating snapshot, insert and update events as upserts.  So code
 * that sends all rows without comparing them must emit FEED_TRUNCATE first, if the table may have
 * had events before.
 */
#ifndef FEED_FEED_H
#define FEED_FEED_H

#include "feed/description.h"

typedef enum FeedOperation
{
	FEED_SNAPSHOT,
	FEED_INSERT,
	FEED_UPDATE,
	FEED_DELETE,
	FEED_TRUNCATE,
	FEED_DDL
} FeedOperation;

/* Where and when a change happened.  What is zero or a null pointer shows as NULL. */
typedef struct FeedPlace
{
	TimestampTz commit_time;
	const char *gtid;
	const char *file;
	uint64 position;
	uint32 server_id; /* 0 for a row that was read, and not logged */
	uint32 thread_id;
} FeedPlace;

typedef struct Feed Feed;

/*
 * Opens a table's feed, which lives in the current memory context and lasts no longer than the
 * transaction.  It takes the table, the key and the columns' types from the mapping.  `names` has a
 * field name for each column, or a null pointer for a column that is to be left out.
 * `field_sources` also has an entry for each column.
 */
extern Feed *feed_open(const Mapping *mapping, List *names, const FieldSource *field_sources);

/*
 * A change of one row.  `new` is NULL for a delete, and `old` for a snapshot or an insert.  Absent
 * columns are left out, but each row must have its key.  An update of the key comes out as a delete
 * and an insert.  The rows need not outlast the call, which leaves nothing in the caller's memory.
 */
extern void feed_emit(Feed *feed, FeedOperation operation, const FeedPlace *place, const Row *new,
					  const Row *old);

/* FEED_TRUNCATE or FEED_DDL.  `statement` is valid UTF-8, or NULL. */
extern void feed_emit_for_table(const TableRecord *table, FeedOperation operation,
								const FeedPlace *place, const char *statement);

#endif

/*
 * deferred.h
 *		Changes that are stored to be applied later: the rows of prepared XA transactions, and
 *		cascades into tables that are behind their parents.
 */
#ifndef CATALOG_DEFERRED_H
#define CATALOG_DEFERRED_H

#include "catalog/sql.h"

typedef struct PreparedEvent
{
	int64 id;
	Bytes table_map;
	int type;
	Bytes body;
} PreparedEvent;

extern void prepared_add_event(int source_id, const char *xid, const PreparedEvent *event);
extern void prepared_mark_whole(int source_id, const char *xid);
extern void prepared_commit(int source_id, const char *xid, LogPoint committed_at);
extern void prepared_roll_back(int source_id, const char *xid);
extern bool prepared_is_whole(int source_id, const char *xid, LogPoint committed_at);

/* Replaces *event with the one after it; start with an id of 0. */
extern bool prepared_next_event(int source_id, const char *xid, LogPoint committed_at,
								PreparedEvent *event);

/* Deletes the committed transactions that no table can still need. */
extern void prepared_prune(int source_id);
extern void prepared_forget_all(int source_id);

/* Orders the row events of a log. */
typedef struct EventPlace
{
	LogPoint transaction;
	int64 number;
} EventPlace;

static inline bool
place_precedes(EventPlace a, EventPlace b)
{
	int order = point_compare(a.transaction, b.transaction);

	return order < 0 || (order == 0 && a.number < b.number);
}

/* A parent's referenced columns were changed, or its row was deleted. */
typedef struct JournalEntry
{
	int64 id;
	int table_id; /* the child */
	EventPlace place;
	const char *gtid;
	int64 commit_time;
	const char *foreign_key;
	List *old_values; /* as text */
	List *new_values; /* NIL for a delete */
} JournalEntry;

extern void journal_add(const JournalEntry *entry);

/* Removes and returns, in order, the first few entries for these tables up to a point. */
extern List *journal_take(List *table_ids, LogPoint up_to);
extern void journal_forget(int table_id);

#endif

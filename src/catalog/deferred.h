/*
 * deferred.h
 *		What is stored for later: the rows of prepared XA transactions, and for the tables that are
 *		behind, the cascades into them and the places of the statements about them.
 */
#ifndef CATALOG_DEFERRED_H
#define CATALOG_DEFERRED_H

#include "catalog/sql.h"
#include "schema/statement.h"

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

/* Follows a rename of the table, which renames its foreign keys if MySQL had named them. */
extern void journal_rename_keys(int table_id, const char *old_prefix, const char *new_prefix);

/* Also forgets the statements. */
extern void journal_forget(int table_id);

/* A table had this name in the log, up to a statement that it has yet to catch up on. */
typedef struct FormerName
{
	int table_id;
	LogPoint until;
	TableName name;
} FormerName;

/* The main lane has passed a statement about a table that is behind.  `former` may be NULL. */
extern void journal_note_statement(int table_id, LogPoint end, const TableName *former);

/* The end of the last of those; invalid if there is none. */
extern LogPoint journal_last_statement(int table_id);

/* In the order of the log. */
extern List *journal_former_names(int source_id);

#endif

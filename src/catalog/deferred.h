/*
 * deferred.h
 *		Parts of the log that are stored in the catalog, because they are to be applied later.
 */
#ifndef CATALOG_DEFERRED_H
#define CATALOG_DEFERRED_H

#include "catalog/sql.h"
#include "schema/statement.h"

/* A row event of a prepared XA transaction, with the TABLE_MAP event that describes its table. */
typedef struct PreparedEvent
{
	int64 id;
	Bytes table_map;
	int type;
	Bytes body;
} PreparedEvent;

extern void prepared_add_event(int source_id, const char *xid, const PreparedEvent *event);

/* Notes that all of a transaction's changes have been stored as row events. */
extern void prepared_mark_whole(int source_id, const char *xid);
extern void prepared_commit(int source_id, const char *xid, LogPoint committed_at);
extern void prepared_roll_back(int source_id, const char *xid);

/* Whether the stream has marked the transaction as whole, and has yet to read its outcome. */
extern bool prepared_is_pending(int source_id, const char *xid);

/* Whether the transaction that committed there was marked as whole, and so can be applied. */
extern bool prepared_is_whole(int source_id, const char *xid, LogPoint committed_at);

/* Fetches the event after *event into *event; start with an id of 0.  False at the end. */
extern bool prepared_next_event(int source_id, const char *xid, LogPoint committed_at,
								PreparedEvent *event);

/* Deletes the committed transactions that every table has passed. */
extern void prepared_prune(int source_id);
extern void prepared_forget_all(int source_id);

/* The place of a row event in the log: its transaction, and its number within that transaction. */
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

/* An entry of the cascade journal: a parent row was deleted, or its referenced columns changed. */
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

/*
 * Renames the foreign keys in a table's entries.  MySQL derives the default name of a foreign key
 * from its table's name, and so changes it when the table is renamed.
 */
extern void journal_rename_keys(int table_id, const char *old_prefix, const char *new_prefix);

/* Deletes a table's entries for the foreign keys with these names. */
extern void journal_forget_keys(int table_id, List *names);

/* Deletes a table's journal entries, and the statements that were noted for it. */
extern void journal_forget(int table_id);

/* The name that a table had in the log before a rename that it has yet to catch up on. */
typedef struct FormerName
{
	int table_id;
	LogPoint until;
	TableName name;
} FormerName;

/*
 * Notes that the main lane has passed a statement, ending at `end`, about a table that is behind.
 * `former` is the table's old name if the statement renamed it, else NULL.
 */
extern void journal_note_statement(int table_id, LogPoint end, const TableName *former);

/* The end of the last statement that was noted for a table; invalid if there is none. */
extern LogPoint journal_last_statement(int table_id);

/* The FormerNames of a source's tables, in the order of the log. */
extern List *journal_former_names(int source_id);

#endif

/*
 * destination.h
 *		Destinations and their published tables in the catalog.
 *
 * A destination is a MySQL server that we write to, and a published table is a Postgres table whose
 * changes are sent there.  For locks and shared memory, a destination is treated as a source whose
 * id is the negative of the destination's id.
 */
#ifndef CATALOG_DESTINATION_H
#define CATALOG_DESTINATION_H

#include "access/xlogdefs.h"
#include "catalog/pg_attribute.h"
#include "storage/lockdefs.h"

#include "catalog/options.h"
#include "catalog/sql.h"

typedef struct DestinationRecord
{
	int id;
	char *name;
	Oid owner;
	char *server;
	char *slot;
	bool running;
	XLogRecPtr delivered;
	int64 term;
	char *state;
	char *last_error; /* including its detail, which may hold row data */
} DestinationRecord;

typedef struct PublishedRecord
{
	int id; /* grows in the order of commits */
	Oid relation;
	const char *database;
	const char *name;
	/*
	 * MySQL's name for each column, by attribute number, or NULL for a column that is not sent.
	 * A column that was added later gets its entry when it is first renamed.  Until then it is past
	 * the end of the list or has "", and is sent under its Postgres name.
	 */
	List *columns;
	List *key; /* column numbers */
	XLogRecPtr start_lsn;
	bool copy;
	TableOptions options; /* only those that the columns' inverses are made from */
	Oid author;
	bool goes_back; /* see published_note_round_trips() */
} PublishedRecord;

/* These give NULL and 0 if there is no such destination. */
extern DestinationRecord *destination_load(int id);
extern int destination_find(const char *name);

/* Why a destination sends nothing at present, in words such as "is paused"; or NULL. */
extern const char *destination_stoppage(const DestinationRecord *destination);

extern List *destination_names(void);
extern List *destination_running_ids(void);
extern bool destination_has_slot(const char *slot);

extern int destination_insert(const char *name, Oid owner, const char *server, const char *slot);
extern void destination_delete(int id);
extern void destination_set_server(int id, const char *server);
extern void destination_set_running(int id, bool running);
extern void destination_set_state(int id, const char *state, const ErrorData *error);
extern void destination_save_progress(int id, XLogRecPtr delivered, TimestampTz current_as_of);
extern void destination_save_term(int id, int64 term);
extern void destination_save_server_identity(int id, const char *identity);
extern bool destination_writes_to(int id, const char *server_identity);

/* A destination's PublishedRecords by id, leaving out those whose relation has been dropped. */
extern List *published_load_all(int destination_id);
extern void published_insert(int destination_id, const PublishedRecord *record);
extern bool published_delete(int destination_id, Oid relation);

/*
 * The ids of the destinations that send the changes of a replicated table's target, or of a
 * partition of it, to a MySQL table of the same name, on any server.
 */
extern List *published_ways_back(int table_id);

/*
 * Sets `goes_back` for those of a destination's tables that are replicated from the MySQL table
 * that they are published to, and from no other shard.  Returns whether it has set any.
 * `goes_back` is never cleared, since the WAL may still have a source's changes after the table has
 * been removed from the source.
 */
extern bool published_note_round_trips(int destination_id);

/* The name of the MySQL column that an attribute is sent to, or NULL if it is not sent. */
extern const char *published_column_name(const PublishedRecord *record,
										 Form_pg_attribute attribute);

/*
 * Stores `name` as MySQL's name for a column, wherever the relation is published without one.
 * Returns the ids of those destinations.  A source's target is left alone: its columns are renamed
 * because MySQL's were, and pass through temporary names.
 */
extern List *published_name_column(Oid relation, AttrNumber number, const char *name);

/* The OIDs of a relation and of all its partitions.  The partitions are locked in `mode`. */
extern List *published_members(Oid relation, LOCKMODE mode);

/* The MySQL names of the table and columns that a target is replicated from; NULL if no target. */
extern PublishedRecord *published_as_replicated(Oid relation);

#endif

/*
 * destination.h
 *		Destinations and their published tables in the catalog.
 *
 * For locks and shared memory, a destination counts as the source whose id is the negative of its
 * own.
 */
#ifndef CATALOG_DESTINATION_H
#define CATALOG_DESTINATION_H

#include "access/xlogdefs.h"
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
	char *last_error; /* with any row data */
} DestinationRecord;

typedef struct PublishedRecord
{
	int id; /* grows in the order of commits */
	Oid relation;
	const char *database;
	const char *name;
	List *columns; /* MySQL's name, or NULL, by column number; later columns go by their own */
	List *key;	   /* column numbers */
	XLogRecPtr start_lsn;
	bool copy;
	TableOptions options; /* only those that the columns' inverses are made from */
	Oid author;
} PublishedRecord;

/* These give NULL and 0 if there is no such destination. */
extern DestinationRecord *destination_load(int id);
extern int destination_find(const char *name);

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

/* In the order of their ids, and without those that have been dropped. */
extern List *published_load_all(int destination_id);
extern void published_insert(int destination_id, const PublishedRecord *record);
extern bool published_delete(int destination_id, Oid relation);
extern bool published_anywhere(Oid relation);

/* The OIDs of a relation and of all its partitions, which get the lock. */
extern List *published_members(Oid relation, LOCKMODE mode);

/* The name and columns that a relation has in its source, or NULL if it is no target. */
extern PublishedRecord *published_as_replicated(Oid relation);

#endif

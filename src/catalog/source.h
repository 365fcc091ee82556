/*
 * source.h
 *		Sources and their positions in the catalog.
 *
 * A configuring call holds its source's lock exclusively.  A worker takes the lock in share mode
 * before it commits, and checks that its work is still wanted; see generation.c.
 */
#ifndef CATALOG_SOURCE_H
#define CATALOG_SOURCE_H

#include "storage/lockdefs.h"

#include "base/gtid.h"
#include "catalog/sql.h"
#include "mysql/server.h"

#define EXTENSION_NAME "mysql_cdc"

/* A place between transactions, with what is needed to find it again on any server. */
typedef struct SourcePosition
{
	LogPoint point;
	char file_name[LOG_FILE_NAME_SIZE];
	uint32 file_created; /* 0 until the file has been read */
	GtidSet *gtids;		 /* NULL where the server has none */
} SourcePosition;

typedef struct SourceRecord
{
	int id;
	char *name;
	Oid owner;
	char *server;
	bool owns_server;
	int64 generation;
	bool running;
	char *server_identity; /* NULL: start anew at the end of the log */
	SourcePosition position;
	TimestampTz current_as_of;
	char *state;
	char *last_error;
	char *restore_command; /* or NULL, as is the next */
	char *stop_at;
	bool omits_cascades; /* its log was seen to omit cascades, despite its settings */
} SourceRecord;

/* Keeps the extension from being dropped in this transaction.  False if it is not there. */
extern bool catalog_lock_extension(void);

/* Makes DROP EXTENSION take an object along without CASCADE. */
extern void catalog_tie_to_extension(Oid class_id, Oid object_id);

extern void source_lock(int id, LOCKMODE mode);
extern bool source_try_lock(int id, LOCKMODE mode);

/* These give NULL and 0 if there is no such source. */
extern SourceRecord *source_load(int id);
extern int source_find(const char *name);

extern List *source_names(void);
extern List *source_running_ids(void);

/* The generation of a running source, else -1. */
extern int64 source_running_generation(int id);

extern int source_insert(const char *name, Oid owner, const char *server, bool owns_server);
extern void source_delete(int id);
extern void source_set_server(int id, const char *server, bool owns_server);
extern void source_set_restore_command(int id, const char *command);
extern void source_set_stop(int id, const char *stop_at);
extern void source_set_running(int id, bool running);

/* Repairs what version 1.0 stored for a source, if that has not been done yet. */
extern void source_mend(int id);

/* The caller must hold the source's lock.  A `current_as_of` of 0 keeps the stored value. */
extern void source_save_position(int id, const char *server_identity,
								 const SourcePosition *position, TimestampTz current_as_of);
extern void source_save_replica_state(int id, const ReplicaState *replica,
									  TimestampTz last_asked_at);

/*
 * Notes that the streaming tables had all of MySQL's commits at `time`.  A later time that is
 * stored already is kept.
 */
extern void source_note_current(int id, TimestampTz time);

extern void source_forget_position(int id);
extern void source_set_state(int id, const char *state, const char *last_error);

/*
 * Load and store what is needed to read the server's archived log while the server is down.  The
 * list of collations is a table of texts, flattened row by row.
 */
extern ServerInfo *source_recall_server(int id, List **collations);
extern void source_remember_server(int id, const ServerInfo *server, List *collations);
extern void source_note_omitted_cascades(int id);

/*
 * A log has "gaps" if its server has applied changes without logging them.  We assume gaps if
 * source_note_log_gaps() was called, or if the server's position as a replica differs from the one
 * given to source_reset_log_gaps().  Reset with NULL if the server logs what it applies.
 */
extern bool source_log_has_gaps(int id, const char *replica_position);
extern void source_note_log_gaps(int id, const char *server_identity);
extern void source_reset_log_gaps(int id, const char *replica_position);

/* The default collation of a MySQL database, as of the source's position; NULL if not known. */
extern char *source_database_collation(int id, const char *database);
extern void source_set_database_collation(int id, const char *database, const char *collation);

#endif

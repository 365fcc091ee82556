/*
 * table.h
 *		Replicated tables in the catalog.
 *
 * A table goes from pending through copying and catching_up to streaming, where it shares its
 * source's position.  In catching_up it has a position of its own, which it also keeps in error,
 * unless it was the copy that failed.  From any state it can be sent back to pending.
 */
#ifndef CATALOG_TABLE_H
#define CATALOG_TABLE_H

#include "base/gtid.h"
#include "catalog/options.h"
#include "catalog/sql.h"

typedef enum TableState
{
	TABLE_PENDING,
	TABLE_COPYING,
	TABLE_CATCHING_UP,
	TABLE_STREAMING,
	TABLE_ERROR,
	TABLE_DROPPED,
	TABLE_COPIED /* and not to be streamed */
} TableState;

typedef enum TargetNaming
{
	NAMING_DERIVED, /* we made it, and its name follows MySQL's */
	NAMING_CHOSEN,	/* we made it, under a name that the user gave */
	NAMING_ADOPTED	/* the user made it */
} TargetNaming;

typedef struct TableRecord
{
	/* Saved by table_save(), but for the options. */
	int id;
	int source_id;
	const char *database;
	const char *name;
	Oid owner; /* who added it */
	TableOptions options;
	Oid author; /* of their expressions, and saved with them; see target/author.c */
	LogPoint added_at;
	Oid target;
	const char *target_schema;
	TargetNaming naming;
	bool untidy;
	SchemaTable *definition;	 /* NULL until there is a target */
	TableOptions target_options; /* those that gave the target its columns */
	List *target_columns; /* their names: unless it is shaped, one for each of the definition's */
	List *column_ids;
	List *column_origins; /* for each, the source column that it stands for, or -1 */

	/* Saved by table_save_progress(). */
	TableState state;
	LogPoint position;
	GtidSet *position_gtids;
	LogPoint window_end;
	TimestampTz not_before;
	int copy_group;
	SchemaTable *copy_definition;
	bool copy_exact;
	Oid copy_into;
	const char *copy_resume;
	int64 rows_copied;
	int64 rows_estimated;

	/* Only read. */
	int64 epoch;
	int copies;
	Oid link_table;				 /* see target/links.h */
	const char *former_database; /* these two are mostly NULL; see stream/reconcile.c */
	const char *former_name;
} TableRecord;

typedef struct TableCounts
{
	int64 inserts;
	int64 updates;
	int64 deletes;
	int64 conflicts;
} TableCounts;

/* "db.table", for messages. */
extern char *table_label(const TableRecord *table);

/* These give NULL or 0 if there is none.  table_find() passes over dropped tables. */
extern TableRecord *table_load(int id);
extern int table_find(int source_id, const char *database, const char *name);
extern int table_find_dropped(int source_id, const char *database, const char *name);
extern int table_find_by_target(Oid target);

/* Locks a table's progress against other workers, and returns its epoch, or -1 if it is gone. */
extern int64 table_lock(int id);

/* Lists of ids. */
extern List *table_ids(int source_id);
extern List *table_ids_named(int source_id, const char *name); /* in any database and case */
extern List *table_ids_with_cascades(int source_id);		   /* and perhaps others */
extern List *table_ids_with_target(Oid target);
extern List *table_ids_unscheduled(int source_id);
extern List *table_ids_catching_up(int source_id); /* but not those told to wait */
extern List *table_ids_untidy(int source_id);
extern List *table_ids_in_copy_group(int source_id, int group);
extern List *table_due_copy_groups(int source_id, int limit);

/* The number of tables that are on their way to streaming. */
extern int table_count_under_way(int source_id);

/* Of those, the failed ones, and the ones that stream but still lack indexes. */
extern int table_count_unready(int source_id);

extern List *table_names(int source_id);

/* The first failed table's id and error; 0 if there is none. */
extern int table_first_failure(int source_id, char **error);

extern void table_insert(TableRecord *table);
extern void table_save(const TableRecord *table);
extern void table_save_options(const TableRecord *table);
extern void table_save_progress(const TableRecord *table);
extern void table_save_link_table(const TableRecord *table);
extern void table_set_former_name(int id, const char *database, const char *name);
extern void table_delete(int id);

/* Discards any copy and position.  With `back_off`, repeated copies wait longer and longer. */
extern void table_reset(int id, bool exact, bool back_off);
extern void table_count_copy(int id);
extern void table_add_counts(List *ids, const TableCounts *counts);
extern void table_set_error(int id, const ErrorData *error); /* NULL clears it */
extern void table_retry_failed(int source_id);
extern void table_advance_positions(List *ids, LogPoint point);
extern void table_start_streaming(List *ids);

/* Forgets every place in a log that is no longer the one being read. */
extern void table_forget_places(int source_id);

typedef struct IndexRecord
{
	const char *name;
	const char *source_name;
	const char *signature;
} IndexRecord;

extern List *table_load_indexes(int id);
extern void table_save_indexes(int id, List *indexes);
extern void table_set_lacks_indexes(int id, bool lacks);

/* One that lacks some, and streams or is free to catch up; or 0. */
extern int table_find_lacking_indexes(int source_id);

/* See stream/confirm.c.  The list has only tables that stream or are catching up. */
extern void table_set_keys_unconfirmed(int id, bool unconfirmed);
extern List *table_ids_keys_unconfirmed(int source_id);

/* Whether the target has been filled or streamed into before. */
extern bool table_has_had_rows(const TableRecord *table);

#endif

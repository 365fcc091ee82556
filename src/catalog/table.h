/*
 * table.h
 *		Replicated tables in the catalog.
 *
 * A table has a row in table_config, for what it is, and a row in table_progress, for its state.
 * Its "target" is the Postgres table that gets its rows.  An alter worker may keep both rows locked
 * for hours; see claims.c for what that demands of code that writes them.
 */
#ifndef CATALOG_TABLE_H
#define CATALOG_TABLE_H

#include "catalog/options.h"
#include "catalog/table_state.h"

typedef enum TargetNaming
{
	NAMING_DERIVED, /* we made it, and its name follows MySQL's */
	NAMING_CHOSEN,	/* we made it, under a name that the user gave */
	NAMING_ADOPTED	/* the user made it */
} TargetNaming;

typedef struct TableRecord
{
	/* table_save() saves this group, except that table_save_options() saves the options. */
	int id;
	int source_id;
	const char *database;
	const char *name;
	Oid owner; /* who added it */
	TableOptions options;
	Oid author; /* of the options' expressions; see relation/author.c */
	/* The end of the log when it was added.  Earlier statements are about another table. */
	LogPoint added_at;
	Oid target;
	const char *target_schema;
	TargetNaming naming;
	/* Whether the target has yet to be renamed or dropped; see source/enrol.c. */
	bool untidy;
	SchemaTable *definition;	 /* NULL until there is a target */
	TableOptions target_options; /* those that gave the target its columns */
	List *target_columns;		 /* names; in a plain table, one for each of MySQL's columns */
	List *column_ids;
	List *column_origins; /* for each, the source column that it stands for, or -1 */

	TableLife life; /* changed only by table_state.c */

	/* table_save() does not save the rest. */
	GtidSet *position_gtids; /* transactions after its position that it is to skip */
	int64 rows_copied;
	int64 rows_estimated;
	Oid leftover;				 /* a staging table of version 1.0's */
	Oid link_table;				 /* see target/links.h */
	bool rows_misplaced;		 /* some may be in the wrong partition in MySQL */
	int64 cascades_stalled_at;	 /* Unix time, mostly 0; see apply/cascade.c */
	const char *former_database; /* before an unconfirmed rename; see follow/reconcile.c */
	const char *former_name;
	int64 revision; /* see table_begin_revision() */
} TableRecord;

/* The little that a stream worker knows of each of its tables at all times. */
typedef struct TableOutline
{
	int id;
	const char *database;
	const char *name;
	const char *options;
	bool in_main_stream;
	bool has_cascades;
	List *parent_names; /* a database and a name for each foreign key */
} TableOutline;

typedef struct TableCounts
{
	int64 inserts;
	int64 updates;
	int64 deletes;
	int64 conflicts;
} TableCounts;

/* "db.table", for messages. */
extern char *table_label(const TableRecord *table);

/* The value that marks this table's rows in a shared target, or "" if the target is its own. */
static inline const char *
table_shard(const TableRecord *table)
{
	return table->options.source_column != NULL ? table->options.shard : "";
}

/* These give NULL or 0 if there is no such table.  table_find() passes over dropped tables. */
extern TableRecord *table_load(int id);
extern int table_find(int source_id, const char *database, const char *name);
extern int table_find_dropped(int source_id, const char *database, const char *name);
extern int table_find_by_target(Oid target);

/* Returns an ancestor or descendant of a relation that is a target or a history, or InvalidOid. */
extern Oid table_find_related_target(Oid relation);

/* The outlines of all of a source's tables except the dropped ones, ordered by id. */
extern List *table_load_outlines(int source_id);
extern TableOutline table_outline(const TableRecord *table);

/*
 * Locks a table's row in table_progress, and returns its epoch, or -1 if the table is gone.  This
 * terminates any other worker that has claimed the table.
 */
extern int64 table_lock(int id);
extern int64 table_epoch(int id); /* without the lock */

/*
 * Lists of ids.  table_ids_with_cascades() and table_ids_of_children() may list more tables than
 * their names say.
 */
extern List *table_ids(int source_id);
extern List *table_ids_named(int source_id, const char *name); /* in any database and case */
extern List *table_ids_with_cascades(int source_id);
extern List *table_ids_of_children(const TableRecord *parent);
extern List *table_ids_in_database(int source_id, const char *database);
extern List *table_ids_with_former_names(int source_id);
extern List *table_ids_untidy(int source_id);
extern List *table_ids_in_trouble(int source_id); /* failed, or told to wait */

/* These leave out the tables that have failed, or have been told to wait. */
extern List *table_ids_behind(int source_id, LogPoint from); /* and not before `from` */
extern List *table_ids_due_for_slow_work(int source_id);
extern List *table_ids_awaiting_step(int source_id); /* see worker/schedule.c */

/* The number of tables that are on their way to streaming, up to a limit. */
extern int table_count_under_way(int source_id, int limit);

/*
 * Whether any table is on its way to streaming, has failed, lacks indexes, has foreign keys that
 * MySQL has yet to confirm, or has a target that is about to be dropped.
 */
extern bool table_any_unready(int source_id);

extern List *table_names(int source_id);

/* The first failed table's id and error; 0 if there is none. */
extern int table_first_failure(int source_id, char **error);

/*
 * For an alter worker.  Locks the table's rows and advances its revision.  A process that loaded
 * the record earlier then gets ERRCODE_SUPERSEDED if it tries to save it.
 */
extern void table_begin_revision(int id);

extern void table_insert(TableRecord *table);
extern void table_save(const TableRecord *table);
extern void table_save_options(const TableRecord *table);
extern void table_save_link_table(const TableRecord *table);
extern void table_set_former_name(int id, const char *database, const char *name);
extern void table_set_rows_misplaced(TableRecord *table);
extern void table_set_cascades_stalled(TableRecord *table, int64 since);
extern void table_delete(int id);

/* Clears added_at in a source's tables and patterns, when it goes on in a different log. */
extern void table_forget_places(int source_id);

typedef struct IndexRecord
{
	const char *name;
	const char *source_name;
	const char *signature;
} IndexRecord;

extern List *table_load_indexes(int id);
extern void table_add_index(int id, const IndexRecord *index);
extern void table_save_indexes(int id, List *indexes);
extern void table_set_lacks_indexes(int id, bool lacks);

/* The tables whose index builds were put off, and can be done now. */
extern List *table_ids_lacking_indexes(int source_id);

/* See source/confirm.c.  The list leaves out tables that have failed or left the log. */
extern List *table_ids_keys_unconfirmed(int source_id);

#endif

/*
 * ddl.h
 *		Following the statements in the log.
 */
#ifndef FOLLOW_DDL_H
#define FOLLOW_DDL_H

#include "apply/applier.h"

/* A statement that is being followed. */
typedef struct Ddl
{
	Applier *applier;
	Registry *registry;
	Statement *statement;
	QueryEvent query;
	uint32 timestamp;
	bool is_create_select;
	LogPoint before; /* see SpooledStatement */
} Ddl;

extern void ddl_apply(Applier *applier, const SpooledStatement *spooled);

extern bool ddl_names_are_equal(const Ddl *ddl, const TableName *a, const TableName *b);

/* The replicated table that had this name at the time of the statement, or NULL. */
extern Table *ddl_find(const Ddl *ddl, const TableName *name);

/*
 * Whether this lane is to follow a change to a table.  If the table is behind, the main lane only
 * notes the statement, and the catch-up lane follows it later.
 */
extern bool ddl_follows(const Ddl *ddl, Table *table);

/*
 * Runs `work` on the target of a table that this lane follows.  If that would hold up the other
 * tables, rolls it back, leaves the statement to an alter worker, and returns false.
 */
extern bool ddl_work_on_target(const Ddl *ddl, Table *table, void (*work)(void *arg), void *arg);

/*
 * Must be called before a statement changes a table's rows or columns.  A copy worker's reads are
 * not in step with the log: they may show the table before the statement or after it.
 */
extern void ddl_guard_reads(const Ddl *ddl, Table *table, bool changes_rows);

/*
 * Must be called before a table is renamed.  Copy workers read by name, so they may have loaded or
 * compared the rows of the next table to have that name.
 */
extern void ddl_guard_reads_of_name(const Ddl *ddl, Table *table);

/* Has a table mended, and every table that its cascades can reach.  `detail` may be NULL. */
extern void ddl_doubt_rows(Applier *applier, Table *table, const char *reason, const char *detail);

/* Has only this table mended, and records the statement along with the reason. */
extern void ddl_doubt(const Ddl *ddl, Table *table, const char *reason);

/*
 * Stops following the table's definition from the log.  MySQL is asked for it, and the table goes
 * on after the statement.
 */
extern void ddl_give_up(const Ddl *ddl, Table *table, const char *reason);

/* Tells the table's feed, if it has one, of the statement. */
extern void ddl_announce(const Ddl *ddl, const TableRecord *record);

/*
 * For a statement that we could not follow.  It may have renamed a column that an option hides, so
 * that the option no longer covers it.
 */
extern void ddl_doubt_rules(const Ddl *ddl, Table *table);

/* Saves a table's record, reloads it, and records the statement as followed. */
extern void ddl_save(const Ddl *ddl, Table *table);

/* In ddl_alter.c. */
extern void ddl_alter_table(const Ddl *ddl, Table *table);

/* In ddl_cascades.c, for after a statement, and for rows of a table that was not replicated. */
extern void ddl_check_cascades(const Ddl *ddl);
extern void ddl_check_unknown_parent(const Ddl *ddl, const TableName *name);

/* In ddl_text.c, for a statement that changed rows without logging them. */
extern void ddl_doubt_reached_tables(const Ddl *ddl);

/* In ddl_objects.c, for any statement. */
extern void ddl_follow_objects(const Ddl *ddl);

/*
 * In ddl_rename.c.  The first is for the main lane.  The second does what the main lane has left
 * undone for the tables that were behind.
 */
extern void ddl_rename_tables(const Ddl *ddl, const TableName *pairs, int name_count);
extern void ddl_catch_up_on_renames(const Ddl *ddl, const TableName *pairs, int name_count);

/* In ddl_tables.c; these are for the main lane alone. */
extern void ddl_create_table(const Ddl *ddl);
extern void ddl_drop_table(const Ddl *ddl, Table *table);

/*
 * Must be called before a statement makes a table count as dropped.  Returns false if the statement
 * is put off until this table or another has caught up.
 */
extern bool ddl_take_leave(const Ddl *ddl, Table *table);

/*
 * Called before a parent is detached from its children.  Has the children mended if the parent is
 * behind, or awaits a mend that would have spread to them, since they would otherwise never get
 * some of its cascades.
 */
extern void ddl_part_from_children(const Ddl *ddl, Table *parent);

/* Whether the batch will be rolled back, and the statement followed again later. */
static inline bool
ddl_is_put_off(const Ddl *ddl)
{
	return ddl->applier->awaited_ids != NIL;
}

/*
 * In ddl_return.c, also for the main lane alone.  A table that ddl_return_by_rename() revives is
 * left behind, to await its definition.
 */
extern void ddl_return_by_rename(const Ddl *ddl, const TableName *from, const TableName *to);
extern bool ddl_return_by_appearance(const Ddl *ddl, const TableName *name, SchemaTable *definition,
									 const Table *model);

/* If a query may have filled a new table, has it hide the columns that any other table hides. */
extern void ddl_hide_if_filled_by_query(const Ddl *ddl, TableRecord *record,
										const SchemaTable *definition);

/* To be called when a CREATE TABLE has started a table in the main lane, with no rows. */
extern void ddl_note_creation(const Ddl *ddl, Table *table);

/*
 * Starts replicating a table that has appeared under this name, if the name is wanted.  `model` is
 * the replicated table that it was made from.  Both `definition` and `model` may be NULL.
 */
extern void ddl_table_appears(const Ddl *ddl, const TableName *name, SchemaTable *definition,
							  const Table *model);

#endif

/*
 * create.h
 *		Giving a table its target, and later moving or forgetting it.
 *
 * All of these change the record and leave saving it to the caller.
 */
#ifndef TARGET_CREATE_H
#define TARGET_CREATE_H

#include "shape/shape.h"

/*
 * Makes an empty target without indexes, as the table's owner.  `name` may be NULL.  A shard
 * joins the target of that name, if other shards have made one.  With the option "adopt", any table
 * of that name becomes the target.
 */
extern void target_create(TableRecord *table, SchemaTable *source, const char *name);

/* Takes a table of the user's as the target, or raises and says why it does not fit. */
extern void target_adopt(TableRecord *table, SchemaTable *source, Oid relation);

/* Finds the columns for a definition in a target that is not to be altered, or raises. */
extern void target_pair_columns(TableRecord *table, SchemaTable *source);

/* The relation that holds the name which the target should have, or InvalidOid. */
extern Oid target_name_holder(const TableRecord *table);

/*
 * Renames the target after its MySQL table.  With `set_aside`, renames it out of the way of another
 * table that has taken its name.
 */
extern void target_rename(const TableRecord *table, bool set_aside);

/* Takes a table out of the catalog, and drops its private tables but not its target. */
extern void target_forget(const TableRecord *table);

/* Notes in the record that the target has the shape's columns, under these names. */
extern void target_take_shape(TableRecord *table, const Shape *shape, List *names);

/* Sets the comments that differ from those in `old`, whose columns `old_places` points to. */
extern void target_set_comments(const TableRecord *table, const SchemaTable *definition,
								const SchemaTable *old, const int *old_places);

/* The last step of target_create().  It adopts no table, and takes the options as given. */
extern void target_create_table(TableRecord *table, SchemaTable *source, const char *name);

#endif

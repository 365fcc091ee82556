/*
 * create.h
 *		Giving a table its target, and later moving or dropping it.
 *
 * All of these change the record and leave saving it to the caller.
 */
#ifndef TARGET_CREATE_H
#define TARGET_CREATE_H

#include "shape/shape.h"

/*
 * Makes an empty target without indexes, as the table's owner.  `name` may be NULL.  A shard
 * joins the target of that name, if other shards have made one.
 */
extern void target_create(TableRecord *table, SchemaTable *source, const char *name);

/* Takes a table of the user's as the target, or raises and says why it does not fit. */
extern void target_adopt(TableRecord *table, SchemaTable *source, Oid relation);

/* The relation that holds the name which the target should have, or InvalidOid. */
extern Oid target_name_holder(const TableRecord *table);

/* Renames the target after its MySQL table, or out of the way of one that has taken its name. */
extern void target_rename(const TableRecord *table, bool set_aside);

/* Drops a target or a staging table, if it is there.  Never cascades. */
extern void target_drop(const TableRecord *table, Oid relation);

/* Raises if dropping a column would take an index along. */
extern void target_check_column_can_go(Oid relation, const char *column);

/* Takes a table out of the catalog, and drops its private tables but not its target. */
extern void target_forget(const TableRecord *table);

/* Drops the staging table of a copy that version 1.0 had under way, if there is one. */
extern void target_drop_leftover(const TableRecord *table);

/* Whether a relation is one that was made for this table by target_create_staging(). */
extern bool target_is_staging(const TableRecord *table, Oid relation);

/* Makes a bare table for the mapping's rows, beside the target and private to its owner. */
extern Oid target_create_staging(const Mapping *mapping);
extern List *target_staging_columns(const Mapping *mapping);

/* The parts of a column's definition, as SQL.  Those that it lacks are NULL. */
extern char *target_type_sql(const Mapping *mapping, int column);
extern char *target_constant_sql(const Mapping *mapping, int column, Bytes constant);
extern char *target_default_sql(const Mapping *mapping, int column);

/* Notes in the record that the target has the shape's columns, under these names. */
extern void target_take_shape(TableRecord *table, const Shape *shape, List *names);

/* Sets the comments that differ from those in `old`, whose columns `origins` points to. */
extern void target_set_comments(const TableRecord *table, const SchemaTable *definition,
								const SchemaTable *old, const int *origins);

/*
 * A heap in the target's schema, as yet without a TOAST table.  One for a `rewrite` is in the
 * target's tablespace, and logical decoding passes over it.
 */
extern Oid target_create_beside(const TableRecord *table, TupleDesc descriptor, Datum options,
								bool rewrite);

#endif

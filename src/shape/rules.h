/*
 * rules.h
 *		The names of columns in a table's shaping options, and keeping them true.
 */
#ifndef SHAPE_RULES_H
#define SHAPE_RULES_H

#include "catalog/table.h"

/* Whether a column has no place in the target, and whether its values have none. */
extern bool rules_omit_column(const TableOptions *options, const char *name);
extern bool rules_hide_column(const TableOptions *options, const char *name);

/* Likewise for a column that a transform adds.  Patterns are only for the columns of MySQL. */
extern bool rules_omit_new_column(const TableOptions *options, const char *name);

/* Whether some of what MySQL has is kept out, in any way. */
extern bool rules_hide_something(const TableOptions *options);

/*
 * Whether the options keep out the values that a column has had so far.  Those were made by
 * `transform`, unless that is NULL.  `added` says that MySQL does not have the column.
 */
extern bool rules_retire_values(const TableOptions *options, const char *name,
								const char *transform, bool added);

/* The Postgres type that a column is to have, or NULL for its default one. */
extern const char *rules_type_of(const TableOptions *options, const SchemaColumn *column);

/* For messages: 'the transform of "name"'. */
extern char *rules_transform_label(const char *name);

/* The names that ought to be those of columns, and that the definition lacks. */
extern List *rules_unknown_names(const TableOptions *options, const SchemaTable *definition);

/* Raises if a transform that adds this column looks like a mistyped mask of another. */
extern void rules_check_new_column(const TableOptions *options, const char *name);

/* Raises unless each reverse transform that is given for one table is for a column of it. */
extern void rules_check_reverse_names(const TableOptions *given, const SchemaTable *definition);

/* If the options are a pattern's, notes which of their names this table never had. */
extern void rules_meet_table(TableOptions *options, const SchemaTable *definition);

/* Takes the options to be meant for this definition.  Raises if a name looks like a mistake. */
extern void rules_settle(TableOptions *options, const SchemaTable *definition);

/* Raises unless the options are sure to mean for this definition what they were meant to. */
extern void rules_check_names(const TableOptions *options, const SchemaTable *definition);

/* Likewise, and if a generated column would give a hidden one away. */
extern void rules_check(const TableOptions *options, const SchemaTable *definition);

/* Carries the options, the key included, through ALTER TABLE.  See Alteration for `old_places`. */
extern void rules_follow(TableOptions *options, const SchemaTable *old, const SchemaTable *new,
						 const int *old_places);

/* Whether a statement that could not be followed may have moved a name that hides something. */
extern bool rules_may_be_misled(const TableOptions *options, const char *statement);

/* Adds the exclude_columns of a pattern, whose names the table need not have. */
extern void rules_add_exclusions(TableOptions *options, const TableOptions *pattern);

/* Makes a table that stands in for `model` hide what that one does. */
extern void rules_inherit(TableOptions *options, const TableOptions *model);

/* For a table whose name `successor` takes: unless it hides as much, its rules are in doubt. */
extern void rules_hand_over(TableOptions *options, const TableOptions *successor);

#endif

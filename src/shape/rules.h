/*
 * rules.h
 *		The names of columns in a table's shaping options, and keeping them true.
 */
#ifndef SHAPE_RULES_H
#define SHAPE_RULES_H

#include "catalog/table.h"

/*
 * The first tells whether a column is left out of the target.  The second tells whether its values
 * are kept out, either in that way or by a mask.
 */
extern bool rules_omit_column(const TableOptions *options, const char *name);
extern bool rules_hide_column(const TableOptions *options, const char *name);

/*
 * Like rules_omit_column(), for a column that a transform adds.  Patterns apply only to MySQL's
 * columns.
 */
extern bool rules_omit_new_column(const TableOptions *options, const char *name);

/* Whether some of what MySQL has is kept out, in any way. */
extern bool rules_hide_something(const TableOptions *options);

/*
 * Whether the options now hide the values that a column has had so far.  `transform` is what made
 * those values, or NULL.  `added` says that MySQL does not have the column.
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

/*
 * Records that the options were written for this definition.  Raises an error if a name looks like
 * a mistake.
 */
extern void rules_settle(TableOptions *options, const SchemaTable *definition);

/* Raises an error if a rule may have lost its column in this definition. */
extern void rules_check_names(const TableOptions *options, const SchemaTable *definition);

/*
 * Like rules_check_names(), but also raises an error if a generated column would reveal a hidden
 * one.
 */
extern void rules_check(const TableOptions *options, const SchemaTable *definition);

/* Carries the options, the key included, through ALTER TABLE.  See Alteration for `old_places`. */
extern void rules_follow(TableOptions *options, const SchemaTable *old, const SchemaTable *new,
						 const int *old_places);

/* Whether a statement that we could not follow may have renamed a hidden column. */
extern bool rules_may_be_misled(const TableOptions *options, const char *statement);

/* Adds the exclude_columns of a pattern, whose names the table need not have. */
extern void rules_add_exclusions(TableOptions *options, const TableOptions *pattern);

/* Makes a table that stands in for `model` hide whatever `model` hides. */
extern void rules_inherit(TableOptions *options, const TableOptions *model);

/*
 * For a table whose name is taken by a table with the options `successor`.  Unless those hide at
 * least as much, marks the table's rules as in doubt.
 */
extern void rules_hand_over(TableOptions *options, const TableOptions *successor);

#endif

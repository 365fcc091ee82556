/*
 * source_key.h
 *		MySQL's own key of a table, by which its rows are read in ranges and asked for again.
 */
#ifndef SHAPE_SOURCE_KEY_H
#define SHAPE_SOURCE_KEY_H

#include "shape/shape.h"

/* The index in whose order MySQL can read a table, or NULL. */
extern const SchemaIndex *source_key_index(const SchemaTable *definition);

/*
 * Whether the key is "usable": MySQL can read in its order, its values may be stored in the
 * catalog, and it tells the target's rows apart.
 */
extern bool source_key_is_usable(const Shape *shape);

/* Whether keys and bounds from before a change of definition keep their meaning after it. */
extern bool source_key_stays(const SchemaTable *old, const SchemaTable *new, const int *old_places);

/* Whether rows that MySQL returns under one definition can be decoded by the other. */
extern bool definitions_read_alike(const SchemaTable *a, const SchemaTable *b);

/* Appends the values in a source row's key, as Postgres prints them. */
extern List *source_key_append_texts(List *texts, const Mapping *source, const Row *row);

/* Whether another MySQL key could have been altered into this source row's key. */
extern bool source_key_may_be_altered(const Mapping *source, const Row *row);

/* A source row that has only the given columns, whose values are in `texts` from `first` on. */
extern Row *source_row_from_texts(const Mapping *source, const int *columns, int count, List *texts,
								  int first);

/*
 * A condition in MySQL's SQL that the given columns have the row's values.  NULL if a value has no
 * exact literal.
 */
extern char *source_row_condition(const Mapping *source, const int *columns, int count,
								  const Row *row);

/* Like source_row_condition(), for a condition that matches the key of any of `rows`. */
extern char *source_keys_condition(const Mapping *source, List *rows);

/*
 * A condition in MySQL's SQL for the rows that come after a bound in the order of an index, or
 * without `after`, for the rows up to the bound.  A bound is a list of literals from
 * value_key_literal().  NIL lets all rows through.
 */
extern char *source_bound_condition(const SchemaTable *definition, const SchemaIndex *order,
									List *bound, bool after);

/* The list for ORDER BY that goes with such conditions. */
extern char *source_order_sql(const SchemaTable *definition, const SchemaIndex *order,
							  bool backwards);

/*
 * The source row, with only its key, that a target's row stands for; NULL if there is no telling.
 */
extern Row *source_key_of_target_row(const Shape *shape, const Row *row);

#endif

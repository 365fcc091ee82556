/*
 * reshape.h
 *		The DDL that brings a target from one definition to another.
 */
#ifndef TARGET_RESHAPE_H
#define TARGET_RESHAPE_H

#include "nodes/bitmapset.h"

#include "shape/shape.h"

/* What existing rows get in the new and changed columns.  The arrays go by source column. */
typedef struct ColumnFills
{
	Bytes *constants;	/* no data stands for NULL */
	bool *guessed;		/* only MySQL knows the values; NULL if the whole change is exact */
	bool replaces_rows; /* between the steps; see takeover.c */

	/* The rows have been proved to survive the column's new type; see proof.h.  May be NULL. */
	bool *narrowed;
	const char *utc_offset; /* as for narrowing_sql() */
} ColumnFills;

typedef struct Reshaping
{
	TableRecord *table;
	SchemaTable *definition;
	const int *sources;
	const ColumnFills *source_fills; /* NULL for target_settle() */
	Shape *old_shape;
	Shape *new_shape;
	const Mapping *old;
	const Mapping *new;
	int *old_places; /* for each column of the target, its old number there, or -1 */
	Row *fills;		 /* of the new columns */
	bool keeps_past;
	Oid *past_types; /* by column, as far as they have been chosen */
	bool ours;
	Bitmapset *loosened; /* columns whose NOT NULL had to go for the time being */
	bool lent_identity;	 /* see identity_lend() */
	List *names;
	List *ids;
	StringInfoData actions;
} Reshaping;

/* The arguments are as for target_alter(). */
extern Reshaping reshaping_begin(TableRecord *table, SchemaTable *definition, const int *sources,
								 const ColumnFills *fills);

/* Whether a column's values are unknown after the change, until the rows have been mended. */
extern bool reshaping_lacks_values(const Reshaping *reshaping, int column);

/*
 * Whether such a column is part of the user's primary key, and so cannot hold NULL until the mend.
 */
extern bool reshaping_empties_users_key(const Reshaping *reshaping);

extern bool reshaping_changes_types_or_key(const Reshaping *reshaping);
extern bool reshaping_keeps_key(const Reshaping *reshaping);
extern bool reshaping_keeps_values(const Reshaping *reshaping, int column);

/* Whether the old values can stay in a column until they are mended. */
extern bool reshaping_holds_old_values(const Reshaping *reshaping, int column);

/* For a column that the old definition has too. */
extern bool reshaping_keeps_type(const Reshaping *reshaping, int column);
extern bool reshaping_was_caseless(const Reshaping *reshaping, int column);
extern const char *reshaping_old_name(const Reshaping *reshaping, int column);

/* For such a column of a target that keeps the past: the type that it is going to have. */
extern Oid reshaping_type_for_past(const Reshaping *reshaping, int column);

/* The new value of a narrowed column whose old one is `value`.  NULL if its type stays. */
extern const char *reshaping_narrowed_sql(const Reshaping *reshaping, int column,
										  const char *value);

/*
 * Like reshaping_narrowed_sql(), for a column that keeps the past and whose new type does not hold
 * its old values.
 */
extern const char *reshaping_cast_past_sql(const Reshaping *reshaping, int column);

/* What the existing rows get in a new column, unless that is NULL. */
extern char *reshaping_fill_sql(const Reshaping *reshaping, int column);

/* Whether a column of a target is one that waits for its values under a name of ours. */
extern bool column_is_pending(const char *name);

/*
 * The steps, to be taken as the target's owner.  The first is optional: it only spares readers a
 * wait.
 */
extern void reshape_not_null_ahead(const Reshaping *reshaping);
extern void reshape_columns(Reshaping *reshaping);
extern void reshape_constraints(Reshaping *reshaping);

#endif

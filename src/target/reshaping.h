/*
 * reshaping.h
 *		What a change of definition means for each column of a target.
 */
#ifndef TARGET_RESHAPING_H
#define TARGET_RESHAPING_H

#include "catalog/pg_attribute.h"
#include "nodes/bitmapset.h"

#include "shape/shape.h"

/* What existing rows get in the new and changed columns.  The arrays go by source column. */
typedef struct ColumnFills
{
	Bytes *constants; /* no data stands for NULL */
	bool *guessed;	  /* only MySQL knows the values; NULL if the whole change is exact */

	/*
	 * The caller replaces all rows between reshape_columns() and reshape_constraints(), so no
	 * column has to wait for a mend; see takeover.c.
	 */
	bool replaces_rows;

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
 * Whether a column that loses its values is part of the user's primary key, and so cannot hold NULL
 * until the mend.
 */
extern bool reshaping_empties_users_key(const Reshaping *reshaping);

/* Whether `old_column` of the old shape goes on as some column of the new shape. */
extern bool reshaping_continues(const Reshaping *reshaping, int old_column);

extern bool reshaping_changes_types_or_key(const Reshaping *reshaping);
extern bool reshaping_keeps_key(const Reshaping *reshaping);
extern bool reshaping_keeps_values(const Reshaping *reshaping, int column);

/* Whether the old values can stay in a column until they are mended. */
extern bool reshaping_holds_old_values(const Reshaping *reshaping, int column);

/* These three are only for a column that the old shape has too. */
extern bool reshaping_keeps_type(const Reshaping *reshaping, int column);
extern bool reshaping_was_caseless(const Reshaping *reshaping, int column);
extern const char *reshaping_old_name(const Reshaping *reshaping, int column);

/* The type that an existing column is going to have, in a target that keeps the past. */
extern Oid reshaping_type_for_past(const Reshaping *reshaping, int column);

/*
 * SQL for the new value of a narrowed column, given its old `value`.  NULL if the column is not
 * narrowed, or if its type stays.
 */
extern const char *reshaping_narrowed_sql(const Reshaping *reshaping, int column,
										  const char *value);

/*
 * Like reshaping_narrowed_sql(), for a column that keeps the past and whose new type does not hold
 * its old values.
 */
extern const char *reshaping_cast_past_sql(const Reshaping *reshaping, int column);

/* What the existing rows get in a new column, unless that is NULL. */
extern char *reshaping_fill_sql(const Reshaping *reshaping, int column);

/* Whether this is the name of a pending column, which waits for its values; see reshaping.c. */
extern bool column_is_pending(const char *name);

/* The name that a column is to have while it is pending, or "". */
extern const char *reshaping_pending_name(const Reshaping *reshaping, int column);

/* Returns the prefix for pending columns that this name begins with, or "". */
extern const char *column_pending_prefix(const char *name);

/* Whether this Reshaping only ends the wait of pending columns, after the rows were mended. */
extern bool reshaping_is_settling(const Reshaping *reshaping);

/* Whether all rows are replaced between reshape_columns() and reshape_constraints(). */
extern bool reshaping_replaces_rows(const Reshaping *reshaping);

/* The target's column of that name, as it is at this moment.  Raises if there is none. */
extern Form_pg_attribute reshaping_describe_column(const Reshaping *reshaping, const char *name);

/* Whether a column gets a narrower type, which all of its values have been proved to survive. */
extern bool reshaping_is_narrowed(const Reshaping *reshaping, int column);

/* The SQL that converts a narrowed column's old `value` to the narrower type. */
extern const char *reshaping_narrowing_of(const Reshaping *reshaping, int column,
										  const char *value);

/* Whether a narrowed column becomes another kind of value, to which its indexes may not apply. */
extern bool reshaping_changes_kind(const Reshaping *reshaping, int column);

/*
 * Whether a column may keep its present type, because the user chose that type or because it holds
 * past values.
 */
extern bool reshaping_type_can_stay(const Reshaping *reshaping, int column,
									Form_pg_attribute attribute);

/*
 * Chooses a type that holds both a column's past values and its new ones.  The choice depends on
 * the rows.  It is remembered, since a rebuild later runs the same DDL on an empty heap.
 */
extern Oid reshaping_choose_past_type(const Reshaping *reshaping, int column,
									  Form_pg_attribute attribute);

/*
 * A column that loses its values gets a new id, which makes us drop our indexes on it first.  The
 * primary key is kept if at all possible, since a view that groups by the key depends on it.
 */
extern bool reshaping_keeps_id(const Reshaping *reshaping, int column);

/* Whether an old column may hold values that the new options keep out. */
extern bool reshaping_becomes_hidden(const Reshaping *reshaping, int column);

extern bool reshaping_becomes_nullable(const Reshaping *reshaping, int column);

/*
 * Whether a column is to be made NOT NULL now.  That must wait while any row may be wrong, since
 * such a row may have a NULL that MySQL has replaced.
 */
extern bool reshaping_not_null_is_due(const Reshaping *reshaping, int column);

extern bool column_is_in_primary_key(Oid relation, const char *name);

#endif

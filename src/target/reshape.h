/*
 * reshape.h
 *		The DDL that brings a target from one definition to another.
 */
#ifndef TARGET_RESHAPE_H
#define TARGET_RESHAPE_H

#include "nodes/bitmapset.h"

#include "target/shape.h"

typedef struct Reshaping
{
	TableRecord *table;
	SchemaTable *definition;
	const int *sources;
	const Bytes *constants;
	Shape *old_shape;
	Shape *new_shape;
	const Mapping *old;
	const Mapping *new;
	int *origins; /* for each column of the target, its old number there, or -1 */
	Row *fills;	  /* of the new columns; NULL when the rows are about to be replaced */
	bool follows_log;
	bool keeps_past;
	bool ours;
	bool emptied;		 /* the old rows go, as they cannot be paired with the new */
	Bitmapset *loosened; /* columns whose NOT NULL had to go for the time being */
	bool lent_identity;	 /* see identity_lend() */
	List *names;
	List *ids;
	StringInfoData actions;
} Reshaping;

/* The arguments are as for target_alter(), with no `fills` if the rows are to be replaced. */
extern Reshaping reshaping_begin(TableRecord *table, SchemaTable *definition, const int *sources,
								 const Bytes *fills);

extern bool reshaping_keeps_key(const Reshaping *reshaping);
extern bool reshaping_keeps_values(const Reshaping *reshaping, int column);

/* Whether the old values can stay in a column until a copy's replace them. */
extern bool reshaping_holds_old_values(const Reshaping *reshaping, int column);

/* For a column that has an origin. */
extern bool reshaping_keeps_type(const Reshaping *reshaping, int column);
extern const char *reshaping_old_name(const Reshaping *reshaping, int column);

/* What the existing rows get in a new column, unless that is NULL. */
extern char *reshaping_fill_sql(const Reshaping *reshaping, int column);

/* The steps, to be taken as the target's owner.  The first only spares readers a wait. */
extern void reshape_not_null_ahead(const Reshaping *reshaping);
extern void reshape_columns(Reshaping *reshaping);
extern void reshape_constraints(Reshaping *reshaping);

#endif

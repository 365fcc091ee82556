/*
 * apply.h
 *		Makes a new definition out of an old one and a statement's changes.
 */
#ifndef SCHEMA_APPLY_H
#define SCHEMA_APPLY_H

#include "schema/changes.h"

/*
 * A new definition while it is being built; see apply.c.  `table` shares memory with `old`, and is
 * copied only when it is finished. `old_places` gives each new column's number in the old table, or
 * -1.  `edits_used` marks the edits that have been applied, so that an edit which matched nothing
 * can be reported.
 */
typedef struct Draft
{
	const StatementContext *context;
	const Changes *changes;
	const SchemaTable *old;
	SchemaTable *table;
	int *old_places;
	const char *conversion; /* the collation of CONVERT TO, or NULL */
	bool *edits_used;
	bool *emptied_partitions; /* as in Alteration */
	const char *problem;
	const char *copy_reason;
} Draft;

/* apply.c */
extern void draft_fail(Draft *draft, const char *problem);

/* Returns the first unused edit of this kind and name and marks it as used, or returns NULL. */
extern const Edit *draft_take_edit(Draft *draft, EditKind kind, const char *name);

/* Returns the new number of the column that takes an old column's place in keys, or -1. */
extern int draft_successor(const Draft *draft, int old_column);

/* apply_columns.c, apply_indexes.c, apply_foreign_keys.c, apply_partitions.c */
extern void apply_columns(Draft *draft);
extern void apply_indexes(Draft *draft);
extern void apply_foreign_keys(Draft *draft);
extern void apply_partitions(Draft *draft);

/* partitioning.c: each reads the statement's clause, and gives NULL if it is not understood. */
extern Partitioning *partitioning_read(const Changes *changes);
extern Partitioning *partitioning_read_additions(const Changes *changes, const Partitioning *old);

/* column.c */
extern SchemaColumn column_define(Draft *draft, const ColumnChange *change);
extern void column_convert(Draft *draft, SchemaColumn *column);

/* The most bytes that one character of the column takes. */
extern int column_char_size(const SchemaColumn *column);

extern bool column_charset_extends_ascii(const char *charset);

/* The most bytes that a TEXT or BLOB column holds. */
extern int64 column_capacity(const SchemaColumn *column);

/*
 * Converts a literal to the UTF-8 form of the text that a column in `charset` would store.  For the
 * character set "binary", the bytes are kept.  Returns false if the literal is invalid, or has a
 * character that the character set is known to lack.
 */
extern bool literal_to_text(const Literal *literal, const char *charset, Bytes *text);

/* default.c */
extern void default_set(const Draft *draft, SchemaColumn *column, const Literal *literal);

/*
 * default_temporal.c: returns the value as SELECT would print it in UTC, or NULL if we cannot be
 * sure what the server stores.
 */
extern const char *default_temporal(const StatementContext *context, const SchemaColumn *column,
									const char *text, bool is_number);

/* charset_clause.c */

/*
 * Returns the collation that a clause selects.  `inherited` is the default collation of the
 * enclosing table or database, or NULL.  Returns NULL and sets *problem if the result cannot be
 * determined.
 */
extern const char *collation_choose(const StatementContext *context, CharsetClause clause,
									const char *inherited, const char **problem);
extern const char *collation_charset_name(const char *collation);

#endif

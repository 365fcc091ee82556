/*
 * publication.h
 *		Writing a published target in an order that its subscribers can apply.
 */
#ifndef WRITE_PUBLICATION_H
#define WRITE_PUBLICATION_H

#include "catalog/pg_publication.h"

#include "relation/relation.h"

/* The unique keys that a subscriber may enforce, besides the key by which rows are found. */
typedef struct UniqueKeys
{
	bool *columns;		/* for each column of the mapping, whether one of the keys has it */
	bool held_by_mysql; /* MySQL enforces them all, so the log's order never violates one */
	bool can_make_way;	/* inserts and deletes are both published; see publication.c */
} UniqueKeys;

/* What any publication sends of a table, or of one of its partitions. */
extern PublicationActions publication_actions(Oid relation);

/*
 * Whether the table must be copied from a single snapshot.  Rows that are read at different times
 * could share a unique value for a while, which would stop a subscriber that enforces it.
 */
extern bool publication_needs_exact_copy(Oid relation, const SchemaTable *definition);

/*
 * Returns the unique keys that a subscriber may enforce, or NULL if the target has none or is not
 * published.
 */
extern UniqueKeys *publication_unique_keys(const Target *target);

/*
 * Like publication_unique_keys(), for a writer that knows only the final rows.  Such a writer must
 * also heed the unique indexes of a target that is not published.
 */
extern UniqueKeys *publication_keys_for_outcomes(const Target *target);

/*
 * Builds the statement by which rows "make way": it deletes all rows whose unique values are about
 * to change, and then inserts them with their new values.  `new_rows` is a FROM item with the alias
 * "c" that has those values.  `partial` is as for target_update_sql().
 */
extern char *publication_make_way_sql(const Target *target, const UniqueKeys *keys,
									  const char *new_rows, bool partial);

#endif

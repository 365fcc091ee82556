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
	bool *columns;		/* of any of them, by the mapping's columns */
	bool held_by_mysql; /* so none is broken at any point of the log */
	bool can_make_way;	/* subscribers are sent inserts and deletes */
} UniqueKeys;

/* What any publication sends of a table, or of one of its partitions. */
extern PublicationActions publication_actions(Oid relation);

/* Whether rows that are loaded or mended bit by bit could break a subscriber's unique key. */
extern bool publication_needs_exact_copy(Oid relation, const SchemaTable *definition);

/* NULL unless the target is published and has such keys. */
extern UniqueKeys *publication_unique_keys(const Target *target);

/*
 * The statement that deletes all rows whose unique values are about to change, and then inserts
 * them with their new values.  Those are in `new_rows`, a FROM item "c".  `partial` is as for
 * target_update_sql().
 */
extern char *publication_make_way_sql(const Target *target, const UniqueKeys *keys,
									  const char *new_rows, bool partial);

#endif

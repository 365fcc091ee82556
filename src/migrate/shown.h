/*
 * shown.h
 *		The parts of SHOW CREATE TABLE that SchemaTable, our model of a table, leaves out: CHECKs,
 *		the AUTO_INCREMENT counter, and MySQL's own text for each column, index and constraint.
 */
#ifndef MIGRATE_SHOWN_H
#define MIGRATE_SHOWN_H

#include "source/upstream.h"

typedef enum PartKind
{
	PART_COLUMN,
	PART_INDEX,
	PART_CONSTRAINT
} PartKind;

typedef struct ShownPart
{
	PartKind kind;
	const char *name;
	const char *text;
	const char *check; /* expressions in parentheses, or NULL */
	const char *generated;
	List *expressions; /* of a functional index */
	bool unenforced;
	bool without_overlaps;
} ShownPart;

typedef struct ShownTable
{
	const char *text;
	List *parts;
	uint64 auto_increment;	  /* the next value, or 0 */
	const char *partitioning; /* or NULL */
} ShownTable;

/* Runs SHOW CREATE TABLE.  The result has no parts if MySQL no longer has the table. */
extern ShownTable *shown_read(Upstream *upstream, const char *database, const char *name);

/*
 * Never returns NULL.  If MySQL no longer has the part, only the kind and the name of the result
 * are set, and its `text` is NULL.
 */
extern const ShownPart *shown_find(const ShownTable *table, PartKind kind, const char *name);

/* Returns the output of any SHOW CREATE statement as valid UTF-8. */
extern const char *shown_text(const char *text);

#endif

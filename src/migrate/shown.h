/*
 * shown.h
 *		What SHOW CREATE TABLE says that the model of a table leaves out: CHECKs, the counter, and
 *		MySQL's own words for each part.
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

/* Has no parts if MySQL no longer has the table. */
extern ShownTable *shown_read(Upstream *upstream, const char *database, const char *name);

/* Never NULL: a part that MySQL no longer has is given with only its name. */
extern const ShownPart *shown_find(const ShownTable *table, PartKind kind, const char *name);

/* What SHOW CREATE gave for any object, as valid UTF-8. */
extern const char *shown_text(const char *text);

#endif

/*
 * links.h
 *		The link table, through which cascades find the rows of a shaped table.
 *
 * A shaped target may lack a row, hold its foreign key in another form, or hold no rows at all.  So
 * where MySQL does not log cascades, a private table has the keys and foreign keys of all rows as
 * MySQL has them.  It is laid out like the source, with NULL in every other column, and never holds
 * a value of a hidden column.
 */
#ifndef TARGET_LINKS_H
#define TARGET_LINKS_H

#include "shape/shape.h"

typedef struct Links
{
	Mapping *mapping;
	bool *kept; /* by source column */
} Links;

/* Whether a table with these options and foreign keys needs a link table. */
extern bool links_are_needed(const TableOptions *options, const SchemaTable *definition);

/*
 * A hidden column that the link table would have to hold, or NULL.  links_check() raises if there
 * is one.
 */
extern const char *links_hidden_column(const TableOptions *options, const SchemaTable *definition);
extern void links_check(const TableOptions *options, const SchemaTable *definition);

/* NULL if the table has none. */
extern Links *links_of(const Shape *shape);

/* The row to store for a source row, and the source row that a stored one stands for. */
extern Row *links_row(const Links *links, const Row *source);
extern void links_restore(const Links *links, Row *stored);

/*
 * A shape whose target is the link table, so that the link table can be compared like any target.
 */
extern Shape *links_shape(const Links *links);

extern void links_delete_rows(const TableRecord *table);

/* These change the record, and leave saving it to the caller.  A new link table is empty. */
extern void links_create(TableRecord *table, const Shape *shape, bool indexed);
extern void links_drop(TableRecord *table);

/*
 * Whether the link table for a new shape can be made from the present link table, after ALTER
 * TABLE.
 */
extern bool links_can_follow(const Shape *old, const Shape *new, const int *old_places);
extern void links_follow(TableRecord *table, const Shape *new, const int *old_places);

#endif

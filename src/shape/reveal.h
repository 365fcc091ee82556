/*
 * reveal.h
 *		Keeping new options from showing what earlier ones hid.
 */
#ifndef SHAPE_REVEAL_H
#define SHAPE_REVEAL_H

#include "catalog/table.h"

/*
 * Call this after a table's options have changed from `old`.  Raises an error if a hidden column
 * would be revealed.  Keeps the old rules for columns that the table does not have yet.
 * `definition` is the table's present definition, or NULL if that is not known.
 */
extern void reveal_refuse(TableRecord *table, const TableOptions *old,
						  const SchemaTable *definition);

/*
 * Adds the exclusions and masks of `old` that the options would let lapse, and returns whether
 * there were any.  Without a `definition`, every transform is taken for a mask.
 */
extern bool reveal_prevent(TableOptions *options, const TableOptions *old,
						   const SchemaTable *definition);

#endif

/*
 * redefine.h
 *		Giving a table another definition, and deciding what that means for its rows.
 */
#ifndef FOLLOW_REDEFINE_H
#define FOLLOW_REDEFINE_H

#include "source/registry.h"
#include "target/alter.h"

/*
 * Alters the target, and brings the table's task into line.  Unless the change is exact, the caller
 * must have doubted the table.  The caller saves the record, and reloads the table.
 */
extern void redefine_table(Upstream *upstream, TableRecord *table, const Alteration *alteration,
						   const ColumnFills *fills, const Stamp *stamp);

/*
 * Like redefine_table(), when we do not know which DDL led to the new definition.  Old and new
 * columns are paired by name.
 */
extern void redefine_by_names(Upstream *upstream, TableRecord *table, SchemaTable *definition,
							  const Stamp *stamp);

#endif

/*
 * identity.h
 *		The replica identity of the targets that we create.
 *
 * A publication refuses updates and deletes on a table that has none.  The primary key serves where
 * there is one, and otherwise the whole row.  All of these are to be called as the target's owner,
 * and leave an adopted target alone.
 */
#ifndef TARGET_IDENTITY_H
#define TARGET_IDENTITY_H

#include "catalog/table.h"

/* Sets REPLICA IDENTITY FULL if the target has no identity.  Returns whether it did so. */
extern bool identity_provide(const TableRecord *table);

/*
 * For a target whose rows change before its primary key is built.  Sets an identity only if a
 * publication requires one.  The identity can be taken back in the same transaction, once the key
 * exists.
 */
extern bool identity_lend(const TableRecord *table);
extern void identity_take_back(const TableRecord *table);

#endif

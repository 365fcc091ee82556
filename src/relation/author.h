/*
 * author.h
 *		Whose rights a table's expressions run with.
 */
#ifndef RELATION_AUTHOR_H
#define RELATION_AUTHOR_H

#include "catalog/table.h"

/* The owner of the table's target, or the role that is to own a new one. */
extern Oid author_target_owner(const TableRecord *table);

/* The role to run the table's expressions as.  Raises if there is none. */
extern Oid author_role(const TableRecord *table);

/* Raises unless an expression of the table may give its column this type. */
extern void author_check_type(const TableRecord *table, const char *column, Oid type);

/*
 * The author of a mix of expressions.  `own` are the options of `author` alone, and `mixed` are
 * those together with some of `other`'s.
 */
extern Oid author_of_mix(const TableOptions *mixed, const TableOptions *own, Oid author, Oid other);

#endif

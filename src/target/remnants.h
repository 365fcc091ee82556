/*
 * remnants.h
 *		Warning of hidden values that stay readable in a target.
 */
#ifndef TARGET_REMNANTS_H
#define TARGET_REMNANTS_H

#include "catalog/table.h"

/*
 * Gives a warning if the target may have values that the table's options hide, and that we will not
 * erase.  `before` are the options that these replace, or NULL if the table has just got its
 * target.
 */
extern void remnants_warn(const TableRecord *table, const TableOptions *before);

#endif

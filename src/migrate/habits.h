/*
 * habits.h
 *		Reports the columns that an application has to use in another way after the cut-over.
 */
#ifndef MIGRATE_HABITS_H
#define MIGRATE_HABITS_H

#include "migrate/plan.h"

/* Adds a finding for each such column.  This scans every target that has a date column. */
extern void habits_report(Migration *plan);

/* Returns advice on how to replace a full-text index, and the searches that used it. */
extern const char *habits_fulltext_advice(const PlannedTable *table, const SchemaIndex *index);

#endif

/*
 * habits.h
 *		Reports the columns that an application has to use in another way after the cut-over.
 */
#ifndef MIGRATE_HABITS_H
#define MIGRATE_HABITS_H

#include "migrate/plan.h"

/* Adds the findings.  It reads every row of the targets that have dates. */
extern void habits_report(Migration *plan);

/* What takes the place of a full-text index, and of the searches that used it. */
extern const char *habits_fulltext_advice(const PlannedTable *table, const SchemaIndex *index);

#endif

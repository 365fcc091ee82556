/*
 * finding.h
 *		The rows of the migration report.
 *
 * To add a kind of row, call finding_add() where the fact comes to light, and list the kind in
 * docs/cutover.md.  A finding that blocks must be made by plan_make() or by gate_inspect(), which
 * every call runs.  Any other may be left to report.c.  The gate and leave_out need nothing more.
 */
#ifndef MIGRATE_FINDING_H
#define MIGRATE_FINDING_H

#include "migrate/shown.h"

typedef struct Migration Migration;
typedef struct PlannedTable PlannedTable;

typedef enum Severity
{
	SEVERITY_BLOCKS,  /* the cut-over would lose rows, or leave the application broken */
	SEVERITY_CHANGES, /* the application will behave in another way, unless the user acts */
	SEVERITY_NOTE
} Severity;

typedef struct Finding
{
	Severity severity;
	const char *kind;
	const char *database;
	const char *table;
	const char *name;
	const char *definition;
	const char *advice;
} Finding;

extern const char *severity_name(Severity severity);

extern void finding_record(Migration *plan, Finding finding);

/* The same for a part of a table, or without a `part`, for all of it. */
extern void finding_add(Migration *plan, const PlannedTable *table, Severity severity,
						const char *kind, const ShownPart *part, const char *advice);

/* Limits for finding_merge(). */
#define NO_OWN_ROWS 0
#define FEW_OWN_ROWS 10
#define ALL_OWN_ROWS PG_INT32_MAX

/*
 * A large application has hundreds of columns with a finding of one kind, and nobody would read a
 * row for each.  Where a database has more than `limit`, this makes them one, whose definition
 * lists the columns.  With `by_advice`, only those with the same advice count together.
 */
extern void finding_merge(Migration *plan, const char *kind, int limit, bool by_advice);

/* "table.name", or only the name where that says it all. */
extern const char *finding_label(const Finding *finding);

/*
 * Whether leave_out names the finding.  Only the finding's database, table and name are looked at.
 */
extern bool finding_is_left_out(Migration *plan, const Finding *finding);

/*
 * Raises an error for an entry of leave_out that has matched no finding, since it may be mistyped.
 */
extern void finding_check_leave_out(const Migration *plan);

#endif

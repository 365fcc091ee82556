/*
 * finding.h
 *		The rows of the migration report.
 *
 * A finding is one row of migration_report(): something that blocks the cut-over, or that will not
 * carry over to Postgres.  The user can accept a blocking finding by naming it in leave_out, which
 * is an argument of prepare_cutover() and cutover().  That does not go for a target that is broken
 * or known to be wrong.  Such a finding has its table's name, so an entry that was meant for
 * something else would accept it too.
 *
 * To add a kind of finding, call finding_add() where the fact comes to light, and list the kind in
 * docs/cutover.md.  A finding that blocks must be added under plan_make() or gate_inspect(),
 * because the report, the preparation and the cut-over all run those two.  A finding that does not
 * block may be added in report.c.  A new kind needs no change to gate.c or to the handling of
 * leave_out.
 */
#ifndef MIGRATE_FINDING_H
#define MIGRATE_FINDING_H

#include "catalog/table.h"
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
	bool must_be_mended; /* it blocks even if leave_out names it */
} Finding;

extern const char *severity_name(Severity severity);

extern void finding_record(Migration *plan, Finding finding);

/* Records a finding about a column, index or constraint, or about the table if `part` is NULL. */
extern void finding_add(Migration *plan, const PlannedTable *table, Severity severity,
						const char *kind, const ShownPart *part, const char *advice);

/* Records a finding about a whole table that blocks whatever leave_out says. */
extern void finding_add_fault(Migration *plan, const TableRecord *record, const char *kind,
							  const char *advice);

/* Limits for finding_merge(). */
#define NO_OWN_ROWS 0
#define FEW_OWN_ROWS 10
#define ALL_OWN_ROWS PG_INT32_MAX

/*
 * A large application has hundreds of columns with a finding of one kind, and nobody would read a
 * row for each.  Where a database has more than `limit` findings of this kind, they are merged into
 * one finding, whose definition lists the columns.  With `by_advice`, only findings with the same
 * advice are counted and merged together.
 */
extern void finding_merge(Migration *plan, const char *kind, int limit, bool by_advice);

/* Returns "table.name", or only the name if the finding is about a whole table or about none. */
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

/*
 * migrate.h
 *		Ending a migration: the report, the preparation and the cut-over.
 */
#ifndef MIGRATE_MIGRATE_H
#define MIGRATE_MIGRATE_H

#include "migrate/plan.h"

typedef struct Cutover
{
	Upstream *upstream;
	List *leave_out;
	const Dsn *way_back; /* or NULL */
	const char *owner;	 /* the role that is to own everything, or NULL */
	Datum quiet;		 /* intervals */
	Datum timeout;
	CompareAs compare_as;
} Cutover;

/* The Findings: all that will not carry over by itself. */
extern List *migrate_report(Upstream *upstream);

/* Commits as it goes, so it must be called by a procedure that may. */
extern void migrate_prepare(const Cutover *cutover);

/* Likewise, but all that it changes is left for the caller's commit. */
extern void migrate_cut_over(const Cutover *cutover);

/* The SQL that migrate_cut_over() would run now. */
extern char *migrate_script(const Cutover *cutover);

/*
 * The SQL that does the same on a subscriber of the targets.  Unless it is for a rehearsal, which
 * ends in ROLLBACK, this commits as it waits for MySQL's writes to stop.
 */
extern char *migrate_subscriber_script(const Cutover *cutover, bool is_rehearsal);

/* Makes an ordinary column a generated one, and takes its present values on trust. */
extern void migrate_declare_generated(Oid relation, const char *column, const char *expression);

#endif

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
	Datum quiet;		 /* an interval: how long MySQL's writes must have stopped */
	Datum timeout;		 /* an interval: the limit for each wait for the stream */
	CompareAs compare_as;

	/*
	 * Waits for the stream, and commits as it goes.  Unlike mysql_cdc.wait(), it lets a table that
	 * is known to differ pass, so that the gate can name it along with all else that blocks.
	 */
	void (*catch_up)(SourceRecord *source, TimestampTz deadline);
} Cutover;

/* Returns a list of Findings: what blocks the cut-over, and what will not carry over by itself. */
extern List *migrate_report(Upstream *upstream);

/* Runs the preparation.  It commits as it goes, so the caller must be a non-atomic procedure. */
extern void migrate_prepare(const Cutover *cutover);

/*
 * Runs the cut-over.  It also commits while it waits, but it makes all of its changes in the last
 * transaction, which the caller commits.
 */
extern void migrate_cut_over(const Cutover *cutover);

/* The SQL that migrate_cut_over() would run now. */
extern char *migrate_script(const Cutover *cutover);

/*
 * The script from migrate_script() calls this.  Raises unless the source has caught up, and is
 * still in the `state` that it had when the script was made.  Locks the source and its targets.
 */
extern void migrate_confirm_script(SourceRecord *source, const char *state);

/*
 * Returns the SQL that makes the cut-over on a logical replication subscriber of the targets.  The
 * script for a rehearsal ends in ROLLBACK.  For a real script, this function first waits for
 * MySQL's writes to stop, and commits while it waits.
 */
extern char *migrate_subscriber_script(const Cutover *cutover, bool is_rehearsal);

/* Turns an ordinary column into a generated column, without checking the values that it has. */
extern void migrate_declare_generated(Oid relation, const char *column, const char *expression);

#endif

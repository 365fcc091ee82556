/*
 * home.c
 *		Telling the database in which a source or destination was started from copies of it.
 *
 * A copy must come up paused.  A staging clone would otherwise write to the production MySQL, and
 * a point-in-time restore would at once apply the mistake that it was meant to undo.  A dump
 * simply leaves out the rows that say what runs.  Physical copies have those rows, so each row
 * names its home: the database's OID, and the cluster's system identifier, timeline and files.
 *
 *	What has happened					What differs						Outcome
 *	a restart or a crash				nothing								runs
 *	CREATE DATABASE ... TEMPLATE		the database						paused
 *	a copy of the data directory		the files							paused
 *	a standby was promoted				the timeline, and the files			runs
 *	a backup was recovered				the timeline, and mostly the files	paused
 *	pg_upgrade							the system identifier				runs
 *
 * "The files" are identified by the creation time of pg_control, which no tool can copy.  Postgres
 * rewrites that file in place, while a restore, even into the old directory, creates it anew.  A
 * snapshot of the whole disk cannot be told from a crash.  For a destination, where that would do
 * harm, worker/destination_worker.c has a further defence.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "common/string.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "catalog/events.h"
#include "catalog/home.h"

#define PAUSED_MESSAGE "paused, because this database is a copy or was recovered from a backup"
#define PAUSED_HINT "\nHINT: Call mysql_cdc.resume() if it is to take the original's place."

/* What a timeline's history gives as the reason for a switch at the end of the WAL. */
#define NO_RECOVERY_TARGET "no recovery target specified"

static bool recovers_backup;

void
home_note_recovery(void)
{
	recovers_backup =
		access(RECOVERY_SIGNAL_FILE, F_OK) == 0 && access(STANDBY_SIGNAL_FILE, F_OK) != 0;
}

/* Inode numbers are the second choice, since a restore can be given the same one again. */
static char *
identify_files(void)
{
	struct stat status;

#ifdef STATX_BTIME
	struct statx extended;

	if (statx(AT_FDCWD, XLOG_CONTROL_FILE, 0, STATX_BTIME, &extended) == 0 &&
		(extended.stx_mask & STATX_BTIME) != 0 && extended.stx_btime.tv_sec != 0)
		return psprintf("created " INT64_FORMAT ".%09u", (int64) extended.stx_btime.tv_sec,
						extended.stx_btime.tv_nsec);
#endif
	if (stat(XLOG_CONTROL_FILE, &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat file \"%s\": %m", XLOG_CONTROL_FILE));
	return psprintf("inode " UINT64_FORMAT, (uint64) status.st_ino);
}

char *
home_cluster(void)
{
	return psprintf(UINT64_FORMAT " %u %s", GetSystemIdentifier(), GetWALInsertionTimeLine(),
					identify_files());
}

/*
 * Whether only promotions have led from an earlier timeline to the present one.  The history shows
 * a recovery that had a target.  A recovery that ran to the end of an archive looks like a
 * promotion in the history, and is known only to the postmaster that ran it.
 */
static bool
was_promoted_from(TimeLineID earlier)
{
	bool descends = false;
	bool had_target = false;
	char path[MAXPGPATH];
	StringInfoData line;
	FILE *history;

	if (recovers_backup)
		return false;
	TLHistoryFilePath(path, GetWALInsertionTimeLine());
	history = AllocateFile(path, "r");
	if (history == NULL && errno == ENOENT)
		return false;
	if (history == NULL)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));

	/* Each line has a timeline, the place where it was left, and the reason, oldest first. */
	initStringInfo(&line);
	while (pg_get_line_buf(history, &line))
	{
		TimeLineID left = (TimeLineID) strtoul(line.data, NULL, 10);

		descends |= left == earlier;
		had_target |= left >= earlier && strstr(line.data, NO_RECOVERY_TARGET) == NULL;
	}
	FreeFile(history);
	return descends && !had_target;
}

static bool
is_same_or_successor(const char *cluster)
{
	char *rest;
	uint64 system = strtou64(cluster, &rest, 10);
	TimeLineID timeline = (TimeLineID) strtoul(rest, NULL, 10);

	/* pg_createsubscriber also gives a copy a new identifier, but only after a recovery. */
	if (system != GetSystemIdentifier())
		return GetWALInsertionTimeLine() == 1;
	if (timeline != GetWALInsertionTimeLine())
		return was_promoted_from(timeline);
	return strcmp(cluster, home_cluster()) == 0;
}

bool
home_next_is_here(SqlRow *row)
{
	Oid database = sql_next_oid(row);
	const char *cluster = sql_next_text(row);

	/* Version 1.0 stored no cluster.  A standby shows the state of its primary. */
	return database == MyDatabaseId &&
		   (cluster == NULL || RecoveryInProgress() || is_same_or_successor(cluster));
}

/* `kind` is "source" or "destination", whose tables are alike.  Returns the ids that it paused. */
static List *
settle_kind(const char *kind)
{
	/* The lock keeps a concurrent resume() from being undone. */
	SqlRows rows =
		catalog_query(psprintf("SELECT %1$s_id, database, cluster FROM mysql_cdc.%1$s_running"
							   " WHERE (database, cluster) IS DISTINCT FROM ($1, $2) FOR UPDATE",
							   kind),
					  param_oid(MyDatabaseId), param_text(home_cluster()));
	List *kept = NIL;
	List *paused = NIL;

	if (rows.count == 0)
		return NIL;
	for (int64 i = 0; i < rows.count; i++)
	{
		SqlRow row = sql_row(&rows, i);
		int id = sql_next_int(&row);

		if (home_next_is_here(&row))
			kept = lappend_int(kept, id);
		else
			paused = lappend_int(paused, id);
	}
	catalog_query(
		psprintf("WITH kept AS (UPDATE mysql_cdc.%1$s_running SET cluster = $3"
				 "  WHERE %1$s_id = ANY ($1)),"
				 " paused AS (DELETE FROM mysql_cdc.%1$s_running WHERE %1$s_id = ANY ($2))"
				 " UPDATE mysql_cdc.%1$s_progress SET last_error = $4"
				 " WHERE %1$s_id = ANY ($2)",
				 kind),
		param_ints(kept), param_ints(paused), param_text(home_cluster()),
		param_text(PAUSED_MESSAGE PAUSED_HINT));
	if (paused != NIL)
		ereport(WARNING, errmsg("a %s of mysql_cdc is " PAUSED_MESSAGE, kind));

	/*
	 * This decision must survive a crash, since the next postmaster may no longer know that a
	 * backup was recovered.
	 */
	ForceSyncCommit();
	return paused;
}

void
home_settle(void)
{
	ListCell *cell;

	foreach(cell, settle_kind("source"))
		event_record(lfirst_int(cell), "configuration", PAUSED_MESSAGE);
	settle_kind("destination");
}

/*
 * failure.c
 *		What an error means, for every kind of worker.
 *
 * The stream, polling, copies and destinations all ask failure_decide(), and each carries out the
 * answer in its own way.  The answer depends on whether the error will pass by itself, and on
 * whether a single table caused it.  An error of one table must never stop its source, and an error
 * of the source must never stop a table.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "apply/breadth.h"
#include "relation/blame.h"
#include "worker/failure.h"

#define RETRY_MS 2000

/*
 * We send no queries to MySQL while we read or write a target.  So a connection that is lost at
 * such a time leads to the target's own server, as for a foreign table.
 */
static bool
is_from_target_server(const Blame *blame, int code)
{
	return (blame->reading || blame->writing) &&
		   (ERRCODE_TO_CATEGORY(code) == ERRCODE_CONNECTION_EXCEPTION ||
			code == ERRCODE_ADMIN_SHUTDOWN || code == ERRCODE_CRASH_SHUTDOWN);
}

Remedy
failure_decide(const ErrorData *error, WriteCare care)
{
	const Blame *blame = blame_current();
	int code = error->sqlerrcode;

	if (code == ERRCODE_SUPERSEDED)
		return REMEDY_START_OVER;
	if (breadth_is_to_blame(error))
		return REMEDY_FEWER_TABLES;
	if (blame->table == NULL)
		return error_is_transient(error) || error_is_conflict(error) ? REMEDY_RECONNECT :
																	   REMEDY_STOP;
	if (code == ERRCODE_NEEDS_MEND)
		return REMEDY_MEND;
	if (code == ERRCODE_NEEDS_DEFINITION)
		return REMEDY_REDEFINE;

	if (error_is_conflict(error) || is_from_target_server(blame, code))
		return REMEDY_LATER;

	/* "Disk full" may refer to dynamic shared memory, which only the direct writer uses. */
	if (blame->writing && code == ERRCODE_DISK_FULL && care == WRITE_QUICKLY)
		return REMEDY_MORE_CARE;
	if (error_is_transient(error))
		return REMEDY_RECONNECT;
	return blame->writing && care < WRITE_ONE_BY_ONE ? REMEDY_MORE_CARE : REMEDY_STOP;
}

TimestampTz
failure_retry_time(void)
{
	return TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS);
}

/*
 * progress.c
 *		The NOTICEs by which a long call says how far it has come.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "report/progress.h"

/* Totals are estimates, and a call that is still running is not done. */
#define MAX_PERCENT 99

int progress_interval_ms = 10000;

static Share task;
static TimestampTz task_started_at;
static TimestampTz task_noticed_at;

bool
progress_is_due(TimestampTz *noticed_at, TimestampTz now)
{
	if (progress_interval_ms == 0 ||
		!TimestampDifferenceExceeds(*noticed_at, now, progress_interval_ms))
		return false;
	*noticed_at = now;
	return true;
}

static const char *
time_left(Share share)
{
	double seconds;

	if (share.rate <= 0)
		return "no progress";
	seconds = share.left / share.rate;
	if (seconds < 2 * SECS_PER_MINUTE)
		return psprintf("about %.0f s left", Max(seconds, 1));
	if (seconds < 2 * SECS_PER_HOUR)
		return psprintf("about %.0f min left", seconds / SECS_PER_MINUTE);
	return psprintf("about %.1f h left", seconds / SECS_PER_HOUR);
}

void
progress_notice(Share share)
{
	double percent = share.done > 0 ? 100 * share.done / (share.done + share.left) : 0;

	ereport(NOTICE,
			errmsg("%s: %.0f%% done, %.*f %s/s, %s", share.work, Min(percent, MAX_PERCENT),
				   share.rate > 0 && share.rate < 10 ? 1 : 0, share.rate, share.unit,
				   time_left(share)),
			share.obstacle ? errdetail_internal("%s", share.obstacle) : 0, errhidecontext(true));
}

void
progress_start(const char *work, const char *unit, double total)
{
	task = (Share){.work = work, .unit = unit, .left = total};
	task_started_at = task_noticed_at = GetCurrentTimestamp();
}

void
progress_advance(double amount)
{
	if (task.work == NULL)
		return;
	task.done += amount;
	task.left = Max(task.left - amount, 0);
	if (!progress_is_due(&task_noticed_at, GetCurrentTimestamp()))
		return;
	task.rate = task.done * USECS_PER_SEC / (double) (task_noticed_at - task_started_at);
	progress_notice(task);
}

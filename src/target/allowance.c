/*
 * allowance.c
 *		How long the stream worker may spend on one target, while all its other tables wait.
 *
 * We cannot tell in advance whether DDL will be slow.  That depends on Postgres, and on the user's
 * indexes, constraints, views and event triggers.  So the stream worker simply begins, and a timer
 * cancels the work if it takes too long.  The table is then left to an alter worker.
 *
 * Thirty statements in a row must not stall the stream thirty times as long as one.  So failed lock
 * waits and work on large targets all draw on one allowance of time, which grows back slowly.  Work
 * on a small target has its own generous limit instead, since on a busy machine any work can take a
 * while.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/oids.h"
#include "catalog/sql.h"
#include "target/allowance.h"
#include "target/locks.h"
#include "target/time_limit.h"

#define FULL_ALLOWANCE_MS 250

/* One millisecond of the allowance grows back in this many milliseconds. */
#define REGROWTH 10

/* These minimums apply even when the allowance is used up. */
#define LEAST_WORK_MS 20
#define LEAST_ROWS_WAIT_MS 10
#define SMALL_TARGET_MS 700

typedef struct Trial
{
	Oid target;
	void (*work)(void *arg);
	void *arg;
	bool is_large;
} Trial;

static bool is_imposed;

/* When the allowance will be full again. */
static TimestampTz full_at;

void
allowance_impose(void)
{
	is_imposed = true;
}

bool
allowance_is_imposed(void)
{
	return is_imposed;
}

static int
allowance_ms(void)
{
	return FULL_ALLOWANCE_MS -
		   (int) TimestampDifferenceMilliseconds(GetCurrentTimestamp(), full_at) / REGROWTH;
}

static void
spend(long milliseconds)
{
	long spent = Min(FULL_ALLOWANCE_MS - allowance_ms() + milliseconds, FULL_ALLOWANCE_MS);

	full_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), spent * REGROWTH);
}

static void
run_with_timer(void *arg)
{
	Trial *trial = arg;

	limit_lock_waits(allowance_for_ddl_ms());
	trial->is_large =
		relation_lock_if_exists(trial->target, AccessShareLock) && relation_is_large(trial->target);
	time_limit_start(trial->is_large ? Max(allowance_ms(), LEAST_WORK_MS) : SMALL_TARGET_MS);
	trial->work(trial->arg);
	time_limit_stop();
	limit_lock_waits_for_ddl();
}

ErrorData *
allowance_try(Oid target, void (*work)(void *arg), void *arg)
{
	Trial trial = {target, work, arg};
	TimestampTz started = GetCurrentTimestamp();
	ErrorData *error;
	bool time_is_up;

	if (!allowance_is_imposed())
	{
		work(arg);
		return NULL;
	}
	error = sql_attempt(run_with_timer, &trial);
	time_is_up = time_limit_stop();
	if (error != NULL || trial.is_large)
		spend(TimestampDifferenceMilliseconds(started, GetCurrentTimestamp()));
	if (error != NULL && !time_is_up && !error_is_conflict(error))
		ReThrowError(error);
	return error;
}

int
allowance_for_ddl_ms(void)
{
	return Max(Min(allowance_ms(), DDL_LOCK_WAIT_MS), 1);
}

/* No reader queues up behind this wait, so it may be longer than a wait for DDL's lock. */
int
allowance_for_rows_ms(void)
{
	return Max(2 * allowance_ms(), LEAST_ROWS_WAIT_MS);
}

void
allowance_note_vain_wait(void)
{
	spend(FULL_ALLOWANCE_MS);
}

/*
 * time_limit.c
 *		Cancels a piece of work that lasts too long, as statement_timeout does a whole statement.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/timeout.h"

#include "target/time_limit.h"

static TimeoutId timer = MAX_TIMEOUTS; /* until it is first needed */
static volatile sig_atomic_t time_is_up;

/* Runs in a signal handler. */
static void
cancel_work(void)
{
	time_is_up = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
}

void
time_limit_start(long milliseconds)
{
	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_work);
	enable_timeout_after(timer, (int) milliseconds);
}

bool
time_limit_stop(void)
{
	bool ran_out;

	if (timer != MAX_TIMEOUTS)
		disable_timeout(timer, false);
	ran_out = time_is_up;
	time_is_up = false;
	if (ran_out)
		QueryCancelPending = false;
	return ran_out;
}

/*
 * watchdog.c
 *		Breaks a blocking call of the client library, on an interrupt or on a silent link.
 *
 * Both libraries read ahead, so waiting on the socket before a call would strand what they have
 * buffered.  We block inside them instead.  They resume after a signal, and their own read timeout
 * misfires under TLS, so a periodic Postgres timeout looks in on the call and, when it has to end,
 * shuts the socket down.  The call then fails at once, and its caller serves the interrupt.
 */
#include "postgres.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "mysql/watchdog.h"
#include "report/waiting.h"

#define TICK_MS 250

static TimeoutId timeout_id = MAX_TIMEOUTS; /* until it is registered */

static volatile sig_atomic_t watched_socket = PGINVALID_SOCKET;
static volatile sig_atomic_t patience_ms;
static volatile sig_atomic_t waited_ms;
static volatile sig_atomic_t timed_out;

/* A large packet on a slow link keeps one call busy for long; the kernel knows that it moves. */
static bool
received_lately(void)
{
#ifdef __linux__
	struct tcp_info info;
	socklen_t size = sizeof(info);

	if (getsockopt(watched_socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0)
		return info.tcpi_last_data_recv < (uint32) patience_ms;
#endif
	return false;
}

static bool
interrupt_ends_call(void)
{
#if PG_VERSION_NUM >= 170000
	if (TransactionTimeoutPending)
		return true;
#endif
	return QueryCancelPending || ProcDiePending;
}

/* Runs in a signal handler. */
static void
tick(void)
{
	int saved_errno = errno;

	if (watched_socket == PGINVALID_SOCKET)
		return;
	if (waited_ms < patience_ms)
		waited_ms += TICK_MS;
	else if (!received_lately())
		timed_out = true;
	if (timed_out || interrupt_ends_call())
		shutdown(watched_socket, SHUT_RDWR);
	errno = saved_errno;
}

void
watchdog_enter(pgsocket socket, int patience_seconds)
{
	if (unlikely(timeout_id == MAX_TIMEOUTS))
		timeout_id = RegisterTimeout(USER_TIMEOUT, tick);

	/* Ask each time, since error recovery cancels all timeouts. */
	if (!get_timeout_active(timeout_id))
		enable_timeout_every(timeout_id,
							 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TICK_MS), TICK_MS);

	patience_ms = patience_seconds * 1000;
	waited_ms = 0;
	timed_out = false;
	watched_socket = socket;
	pgstat_report_wait_start(waiting_event(WAITING_QUERY));
}

bool
watchdog_leave(void)
{
	watched_socket = PGINVALID_SOCKET;
	pgstat_report_wait_end();
	return timed_out;
}

void
watchdog_rest(void)
{
	if (timeout_id != MAX_TIMEOUTS && get_timeout_active(timeout_id))
		disable_timeout(timeout_id, false);
}

/*
 * watchdog.c
 *		Breaks a blocking call of the client library, on an interrupt or on a silent link.
 *
 * The usual way to wait in Postgres, on the latch and the socket together, does not work here.
 * Both client libraries read ahead into a buffer, so we could wait on an empty socket while the
 * data that we want is already in the library.  We therefore block inside the library.
 *
 * That leaves us needing a way out.  A signal does not provide one, because the libraries resume
 * their read, and their own read timeout is unreliable under TLS.  So a Postgres timeout fires
 * every TICK_MS while a call is in progress.  If an interrupt is pending, or the server has been
 * silent for too long, its handler shuts the socket down.  The call then fails at once, and the
 * caller processes the interrupt.  The connection is lost in either case.
 *
 * The handler runs in a signal handler, and shares only the sig_atomic_t variables below with the
 * main code.  `watched_socket` is set last and cleared first, so a tick between two calls does
 * nothing.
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

/*
 * Whether any data has arrived within the time limit.  A large packet on a slow link can keep one
 * call busy for longer than that limit, without the server being silent.
 */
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

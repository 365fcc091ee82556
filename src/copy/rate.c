/*
 * rate.c
 *		Keeping the bulk reads of a source under mysql_cdc.max_copy_rate, and its lock waits rare.
 *
 * A process first reads and then waits to make up for it, so that no snapshot is open during the
 * wait.  All processes that read from a source share one timestamp, which says when the next read
 * is allowed.  A paused source has no slot in shared memory, so each process then counts only its
 * own reads.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/shared.h"
#include "copy/rate.h"
#include "report/waiting.h"

/* Up to this much of the time that a read took counts toward the wait after it. */
#define CREDIT_MS 100

/* So that a waiting process soon notices if its work is no longer wanted. */
#define MAX_SLEEP_MS 100

/*
 * After we have blocked MySQL's writers without getting our lock, we do not block them again for
 * this long.
 */
#define MS_BETWEEN_STALLS 60000

int max_copy_rate = 0;

static TimestampTz own_reads_paid_at;

static TimestampTz
after_paying(TimestampTz paid_at, size_t bytes)
{
	TimestampTz earliest = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), -CREDIT_MS);

	if (max_copy_rate == 0)
		return 0;
	return Max(paid_at, earliest) + (int64) ((double) bytes * USECS_PER_SEC / 1024 / max_copy_rate);
}

void
rate_charge(int source_id, size_t bytes)
{
	SourceSlot *slot = shared_lock_slot(source_id);
	TimestampTz *paid_at = slot != NULL ? &slot->reads_paid_at : &own_reads_paid_at;

	if (slot != NULL)
		slot->bytes_copied += bytes;
	*paid_at = after_paying(*paid_at, bytes);
	shared_unlock();
	shared_note_read(bytes);
}

long
rate_delay(int source_id)
{
	if (max_copy_rate == 0)
		return 0;
	return TimestampDifferenceMilliseconds(
		GetCurrentTimestamp(), Max(own_reads_paid_at, shared_read(source_id).reads_paid_at));
}

bool
rate_await(int source_id)
{
	long delay = rate_delay(source_id);

	if (delay > 0)
		waiting_sleep(WAITING_SLEEP, Min(delay, MAX_SLEEP_MS));
	return delay == 0;
}

void
rate_note_stall(int source_id)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	if (slot != NULL)
		slot->stalled_at = GetCurrentTimestamp();
	shared_unlock();
}

bool
rate_allows_stall(int source_id)
{
	return TimestampDifferenceExceeds(shared_read(source_id).stalled_at, GetCurrentTimestamp(),
									  MS_BETWEEN_STALLS);
}

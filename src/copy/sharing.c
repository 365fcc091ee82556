/*
 * sharing.c
 *		Deciding when a worker hands a piece of a large table to the others.
 *
 * One copy worker keeps the range of keys that has no upper bound.  It cuts pieces off the start of
 * that range, so that each of the other workers has a piece and one more piece is waiting.
 *
 * Sharing has a price.  Unless the key is an integer, MySQL has to count the rows of each piece.
 * And rows that are loaded out of order take longer to index.  If the workers merely compete for
 * the processors or the network, sharing gains nothing in return.  So where pieces have to be
 * counted, the worker that cuts them compares its speed with the speed that it had alone, and stops
 * sharing for a while if it has lost too much.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/shared.h"
#include "copy/sharing.h"

/* With fewer reads to go, starting another worker costs more than it saves. */
#define MIN_READS_TO_SHARE 4

/*
 * Sharing puts rows out of order and so slows the index builds.  If MySQL also has to count rows
 * for it, it is not tried when less than this much reading is left.
 */
#define MIN_MS_LEFT_TO_TRY 5000

/*
 * After this many shared reads, sharing pauses unless we still have this share of the speed that we
 * had alone.
 */
#define TRIAL_READS 2
#define MIN_SPEED_SHARE 0.7

#define PAUSE_MS 30000

/*
 * MySQL's estimate of the rows may be far too low, so we assume that at least as many are left as
 * have been read.
 */
static bool
has_enough_left(const TableRecord *table, const TableScan *scan, long ms_per_read)
{
	int64 rows_left = Max(table->rows_estimated - table->rows_copied, table->rows_copied);
	int64 reads_left = rows_left / scan->limit;

	/* While the reads are still growing fast, their size says little. */
	return scan->limit < 2 * scan->rows && reads_left >= MIN_READS_TO_SHARE &&
		   (!scan_split_needs_count(scan) || reads_left * ms_per_read >= MIN_MS_LEFT_TO_TRY);
}

static bool
is_slowed_down(const Sharing *sharing)
{
	return sharing->shared_reads >= TRIAL_READS &&
		   sharing->shared_bytes < MIN_SPEED_SHARE * sharing->speed_alone * sharing->shared_time;
}

List *
sharing_next_piece(Sharing *sharing, const TableRecord *table, TableScan *scan, TimestampTz started)
{
	TimestampTz now = GetCurrentTimestamp();
	double time = (double) Max(now - started, 1);
	int pieces = ranges_count(table->id) - 1;

	/* This includes the commit, and any wait for max_copy_rate. */
	long ms_per_read =
		TimestampDifferenceMilliseconds(sharing->read_at ? sharing->read_at : started, now);

	if (pieces == 0)
		*sharing = (Sharing){(double) scan->bytes / time, .paused_until = sharing->paused_until};
	else
	{
		sharing->shared_reads++;
		sharing->shared_bytes += (double) scan->bytes;
		sharing->shared_time += time;
	}
	sharing->read_at = now;
	if (scan_split_needs_count(scan) && is_slowed_down(sharing))
		sharing->paused_until = TimestampTzPlusMilliseconds(now, PAUSE_MS);

	/* Until sharing has proved useful, cut no more pieces than there are workers to take them. */
	if (max_copy_workers == 1 || now < sharing->paused_until ||
		!has_enough_left(table, scan, ms_per_read) ||
		pieces >= max_copy_workers - (sharing->shared_reads < TRIAL_READS))
		return NIL;
	return scan_find_split(scan, max_copy_workers);
}

/*
 * stream.c
 *		What the parts of a stream worker all need: its transactions, and when to do housekeeping.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/counts.h"
#include "source/echo.h"
#include "worker/process.h"
#include "worker/stream.h"

/*
 * How often to check which server the source's address leads to, normally and after a failed check.
 */
#define PROBE_MS 5000
#define FAILED_PROBE_MS 30000

#define COUNTS_SAVE_MS 1000
#define COUNTS_YIELD_MICROSECONDS 500

void
stream_begin_unmarked(Stream *stream)
{
	process_begin_unmarked(stream->source_id);
	if (source_running_generation(stream->source_id) != stream->upstream->source->generation)
		raise_superseded();
}

void
stream_begin(Stream *stream)
{
	stream_begin_unmarked(stream);
	echo_mark_transaction();
}

static void
connect_to_upstream(void *arg)
{
	upstream_connect(arg);
}

void
stream_connect(Stream *stream)
{
	Upstream *upstream = stream->upstream;
	ErrorData *error = process_try(connect_to_upstream, upstream);

	if (error == NULL)
		return;
	if (upstream->restore_command == NULL || upstream->source->server_identity == NULL)
		ReThrowError(error);
	stream->outage = error;
	stream_begin(stream);
	upstream_recall(upstream);
	process_commit();
}

void
stream_save_position(Stream *stream, const SourcePosition *position)
{
	if (!point_is_valid(position->point))
		return;
	source_save_position(stream->source_id, stream->upstream->server->identity, position,
						 stream->report.current_as_of);
	stream->saved = position->point;
	stream->saved_at = GetCurrentTimestamp();
}

void
stream_save_counts(Stream *stream)
{
	TimestampTz now = GetCurrentTimestamp();

	if (!stream->has_unsaved_counts ||
		!TimestampDifferenceExceeds(stream->counts_saved_at, now, COUNTS_SAVE_MS))
		return;

	/*
	 * We come here right after a commit.  A session that wants to read the new rows may be queued
	 * for our processor, so we let it run first, unless more changes are waiting.
	 */
	if (!reader_has_input(stream->main.reader))
		pg_usleep(COUNTS_YIELD_MICROSECONDS);
	stream_begin_unmarked(stream);
	counts_save(stream->source_id, stream->counts_saved_at);
	process_commit();
	stream->has_unsaved_counts = false;
	stream->counts_saved_at = now;
}

void
stream_save_replica_state(Stream *stream, ReplicaState replica)
{
	static TimestampTz asked_at;

	stream_begin_unmarked(stream);
	source_save_replica_state(stream->source_id, &replica, asked_at);
	process_commit();
	asked_at = GetCurrentTimestamp();
}

static void
probe_address(void *arg)
{
	Stream *stream = arg;
	ReplicaState replica;

	if (upstream_probe_address(stream->upstream, &replica))
		stream->probe_due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PROBE_MS);
	stream_save_replica_state(stream, replica);
}

void
stream_watch_address(Stream *stream)
{
	TimestampTz now = GetCurrentTimestamp();

	if (stream->probe_due == 0)
		stream->probe_due = TimestampTzPlusMilliseconds(now, PROBE_MS);
	if (!stream->upstream->online || now < stream->probe_due)
		return;
	stream->probe_due = TimestampTzPlusMilliseconds(now, FAILED_PROBE_MS);

	/* Ignore errors: if the server refuses new connections, our open ones may still be fine. */
	(void) process_try(probe_address, stream);
}

void
stream_tend_soon(Stream *stream)
{
	stream->housekeeping_due = GetCurrentTimestamp();
}

/*
 * A copy worker asks for a review as it exits, but may still count as running during that review.
 * The postmaster sets our latch once it is gone.  A worker that dies while starting up asks for no
 * review, and is not replaced at once, or we would fork without a pause.
 */
static bool
copy_worker_has_exited(const Stream *stream)
{
	pid_t pid;

	for (int i = 0; stream->last_review_was_requested && i < max_copy_workers; i++)
		if (stream->copy_workers[i] != NULL &&
			GetBackgroundWorkerPid(stream->copy_workers[i], &pid) == BGWH_STOPPED)
			return true;
	return false;
}

bool
stream_tending_is_due(const Stream *stream)
{
	return stream->review_requests != shared_peek(&stream->slot->review_requests) ||
		   copy_worker_has_exited(stream) ||
		   (point_is_valid(stream->housekeeping_place) &&
			point_compare(stream->main.applied.point, stream->housekeeping_place) >= 0) ||
		   (stream->housekeeping_due != 0 && stream->housekeeping_due <= GetCurrentTimestamp());
}

bool
stream_has_passed(Stream *stream, LogPoint point)
{
	if (point_compare(stream->main.applied.point, point) >= 0)
		return true;
	if (!point_is_valid(stream->housekeeping_place) ||
		point_compare(point, stream->housekeeping_place) < 0)
		stream->housekeeping_place = point;
	return false;
}

bool
stream_may_advance(const Stream *stream, const Table *table)
{
	return table->lane == LANE_MAIN || !upstream_has_log(stream->upstream);
}

Stamp
stream_stamp(const Stream *stream, const TableRecord *table)
{
	const SourcePosition *applied = &stream->main.applied;

	return stamp_of_mend(table, applied->point, applied->file_name);
}

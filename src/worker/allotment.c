/*
 * allotment.c
 *		Sharing max_worker_processes among the sources, when there are too few for all.
 *
 * A stream worker runs for good, so sources could take every process and leave none to copy their
 * tables.  The launcher therefore admits a source only if one process is then still left for copy
 * workers.  A source stays admitted while its worker starts over, and loses that right when it is
 * paused or keeps failing.
 *
 * Copy workers use whatever is left, and take turns if that is not enough.  They can stop between
 * two steps at no loss, since their ranges are in the catalog.  A free process goes first to an
 * admitted source that lacks its stream worker, and then to the source that has waited longest for
 * a copy worker.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/timestamp.h"

#include "catalog/source.h"
#include "worker/allotment.h"

#define KEPT_FOR_COPIES 1
#define TURN_MS 2000

/*
 * A claim on the next free process lapses after this long, since the stream worker that made it may
 * be busy with a long batch, and would block the others' turns.
 */
#define NEED_LASTS_MS 1500

/*
 * Counts the workers of other extensions and of logical replication.  Like stream workers, they may
 * never exit.
 */
static int
count_foreign_workers(void)
{
	int count = 0;

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		pid_t pid = ProcGlobal->allProcs[i].pid;
		const char *type = pid != 0 ? GetBackgroundWorkerTypeByPid(pid) : NULL;

		count += type != NULL && strcmp(type, "parallel worker") != 0 &&
				 strncmp(type, EXTENSION_NAME " ", strlen(EXTENSION_NAME " ")) != 0;
	}
	return count;
}

bool
allotment_admit(SourceSlot *slot)
{
	int beside_launcher = max_worker_processes - count_foreign_workers() - 1;
	SourceSlot *slots = shared_lock(true);
	int others = 0;
	bool admitted;

	for (int i = 0; i < MAX_SOURCES; i++)
		others += slots[i].admitted;

	/*
	 * The first source is always admitted: streaming its loaded tables is better than doing
	 * nothing.
	 */
	admitted = slot->admitted = others == 0 || others + 1 + KEPT_FOR_COPIES <= beside_launcher;
	shared_unlock();
	return admitted;
}

void
allotment_note_need(SourceSlot *slot, bool lacks_copy_worker)
{
	TimestampTz now = GetCurrentTimestamp();

	shared_lock(true);
	if (!lacks_copy_worker)
		slot->copy_needed_since = 0;
	else if (slot->copy_needed_since == 0)
		slot->copy_needed_since = now;
	slot->copy_needed_at = now;
	shared_unlock();
}

static bool
has_waited_longer(const SourceSlot *other, const SourceSlot *slot, TimestampTz now)
{
	return other->copy_needed_since != 0 &&
		   !TimestampDifferenceExceeds(other->copy_needed_at, now, NEED_LASTS_MS) &&
		   (slot->copy_needed_since == 0 || other->copy_needed_since < slot->copy_needed_since);
}

bool
allotment_is_due_to_others(const SourceSlot *slot)
{
	TimestampTz now = GetCurrentTimestamp();
	const SourceSlot *slots = shared_lock(false);
	bool is_due = false;

	for (const SourceSlot *other = slots; other < slots + MAX_SOURCES && !is_due; other++)
		is_due =
			(other->admitted && other->lacks_stream_worker) || has_waited_longer(other, slot, now);
	shared_unlock();
	return is_due;
}

bool
allotment_turn_is_over(const SourceSlot *slot)
{
	return TimestampDifferenceExceeds(MyStartTimestamp, GetCurrentTimestamp(), TURN_MS) &&
		   allotment_is_due_to_others(slot);
}

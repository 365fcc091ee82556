/*
 * standstill.c
 *		Stopping a source's stream for an instant, to see the targets as of a place in the log.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/standstill.h"
#include "report/waiting.h"

#define STANDSTILL_MS 1000
#define POLL_MS 1

void
standstill_begin(int source_id)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	if (slot != NULL)
		slot->standstill =
			(Standstill){TimestampTzPlusMilliseconds(GetCurrentTimestamp(), STANDSTILL_MS)};
	shared_unlock();
}

bool
standstill_lasts(int source_id)
{
	return shared_read(source_id).standstill.ends_at > GetCurrentTimestamp();
}

void
standstill_move_to(int source_id, LogPoint place)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	if (slot != NULL)
		slot->standstill.place = place;
	shared_unlock();
	while (point_compare(shared_read(source_id).report.applied, place) < 0 &&
		   standstill_lasts(source_id))
		waiting_sleep(WAITING_SLEEP, POLL_MS);
}

void
standstill_end(int source_id)
{
	SourceSlot *slot = shared_lock_slot(source_id);

	if (slot != NULL)
		slot->standstill = (Standstill){0};
	shared_unlock();
}

LogPoint
standstill_observe(const SourceSlot *slot, LogPoint applied, LogPoint until)
{
	for (;;)
	{
		Standstill standstill;

		shared_lock(false);
		standstill = slot->standstill;
		shared_unlock();
		if (standstill.ends_at == 0 || standstill.ends_at <= GetCurrentTimestamp())
			return until;
		if (point_compare(applied, standstill.place) < 0)
			return point_is_valid(until) && point_compare(until, standstill.place) < 0 ?
					   until :
					   standstill.place;
		waiting_sleep(WAITING_SLEEP, POLL_MS);
	}
}

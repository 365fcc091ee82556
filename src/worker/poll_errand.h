/*
 * poll_errand.h
 *		Visits to polled tables that are made by a process of their own.
 */
#ifndef WORKER_POLL_ERRAND_H
#define WORKER_POLL_ERRAND_H

#include "worker/poll_visit.h"

typedef enum Dispatch
{
	ERRAND_SENT,
	ERRAND_LATER,	  /* try again when another errand has ended */
	ERRAND_IMPOSSIBLE /* Postgres has no process for it */
} Dispatch;

/* These are for the stream worker, which must leave a table alone while an errand has it. */
extern Dispatch errand_send(Stream *stream, const PolledTable *table, VisitKind kind);
extern bool errand_has_table(const SourceSlot *slot, int table_id);

/* Reloads the tables whose errands have ended.  Returns whether there were any. */
extern bool errands_reap(Stream *stream);

#endif

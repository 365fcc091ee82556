/*
 * write_behind.h
 *		Leaving the writing of our WAL to the WAL writer.
 *
 * The WAL writer is woken by asynchronous commits.  A long transaction makes none, so it fills the
 * WAL buffers and then has to write and sync them itself.
 */
#ifndef WRITE_WRITE_BEHIND_H
#define WRITE_WRITE_BEHIND_H

#include "access/xlog.h"

#define WRITE_BEHIND_BYTES ((XLogRecPtr) 1024 * 1024)

/*
 * Wakes the WAL writer once for every WRITE_BEHIND_BYTES of WAL.  Cheap enough to call for every
 * row.
 */
static inline void
write_behind(void)
{
	static XLogRecPtr asked;

	if (likely(XactLastRecEnd < asked + WRITE_BEHIND_BYTES))
		return;
	XLogSetAsyncXactLSN(XactLastRecEnd);
	asked = XactLastRecEnd;
}

#endif
